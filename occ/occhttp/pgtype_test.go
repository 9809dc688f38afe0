package occhttp_test

import (
	"context"
	"net/http"
	"net/netip"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occhttp"
)

// An invoice has the types that sqlc generates for pgx.
type invoice struct {
	Tenant  pgtype.UUID
	Name    string
	Total   pgtype.Numeric
	Due     pgtype.Date
	Sent    pgtype.Timestamp
	Tags    []string
	Host    *netip.Addr
	Meta    []byte
	Version int32
}

type invoiceKey struct {
	Tenant pgtype.UUID
	Name   string
}

type pgxDBTX interface {
	Query(context.Context, string, ...any) (pgx.Rows, error)
}

func queryInvoice(ctx context.Context, tx pgxDBTX, query string, args ...any) (invoice, error) {
	rows, err := tx.Query(ctx, query, args...)
	if err != nil {
		return invoice{}, err
	}
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[invoice])
}

func TestPgxTypesAndACompositeKeyArePlain(t *testing.T) {
	const tenant = "0190b1c2-aaaa-7bbb-8ccc-0123456789ab"
	url := dbtest.Postgres.NewURL(t)
	dbtest.Exec(t, dbtest.Open(t, url),
		`CREATE TABLE invoices (tenant uuid, name text, total numeric NOT NULL, due date, sent timestamp, tags text[],
			host inet, meta jsonb, version int NOT NULL DEFAULT 1, PRIMARY KEY (tenant, name))`,
		`INSERT INTO invoices (tenant, name, total) VALUES ('`+tenant+`', '2026/1 é', 0)`)
	pool, err := pgxpool.New(t.Context(), url)
	fixture.Must(t, err)
	defer pool.Close()
	db, err := postgres.Open(t.Context(), pool, occ.Config{})
	fixture.Must(t, err)
	defer func() { _ = db.Close() }()
	fixture.Must(t, db.Migrate(t.Context()))

	columns := []string{"tenant", "name", "total", "due", "sent", "tags", "host", "meta", "version"}
	table, err := occ.NewTable(t.Context(), db, occ.Spec[invoice, invoiceKey, pgxDBTX]{
		Name: "invoices", Columns: columns, Key: columns[:2], Version: "version", Writes: columns[2:8],
		Get: func(ctx context.Context, tx pgxDBTX, k invoiceKey) (invoice, error) {
			return queryInvoice(ctx, tx, "SELECT * FROM invoices WHERE tenant = $1 AND name = $2", k.Tenant, k.Name)
		},
		Update: func(ctx context.Context, tx pgxDBTX, i invoice) (invoice, error) {
			return queryInvoice(ctx, tx, `UPDATE invoices SET total = $3, due = $4, sent = $5, tags = $6, host = $7, meta = $8,
				version = version + 1 WHERE tenant = $1 AND name = $2 AND version = $9 RETURNING *`,
				i.Tenant, i.Name, i.Total, i.Due, i.Sent, i.Tags, i.Host, i.Meta, i.Version)
		},
	}, occ.TableConfig[invoice]{})
	fixture.Must(t, err)
	m, err := occhttp.New(db, occhttp.Config{Caller: bearer})
	fixture.Must(t, err)
	invoices, err := occhttp.NewResource(m, table, occhttp.ResourceConfig{Read: columns, Write: columns[2:8]})
	fixture.Must(t, err)
	a := &api{t: t, mux: http.NewServeMux()}
	openapitest.Checking(t, a.mux).Handle("/{tenant}/{name}", invoices)

	const path = "/" + tenant + "/2026%2F1%20%C3%A9"
	a.serve(a.request(http.MethodPatch, path, `{"total":null}`, `If-Match: "1"`)).is(422, "cannot be null")
	a.serve(a.request(http.MethodPatch, path, `{"total":12345678901234567890.10,"due":"2026-01-31",
		"sent":"2026-01-31T09:30:00+02:00","tags":["a,b"],"host":"192.0.2.1","meta":{"n":0.10}}`, `If-Match: "1"`)).is(200)
	a.serve(a.request(http.MethodGet, path, "")).is(200, `{"tenant":"`+tenant+`","name":"2026/1 é","total":"12345678901234567890.10",`+
		`"due":"2026-01-31","sent":"2026-01-31T07:30:00Z","tags":["a,b"],"host":"192.0.2.1","meta":{"n":0.10},"version":2}`)
}
