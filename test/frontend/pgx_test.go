package frontend

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dbtest/adopted"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occoffer"
	store "github.com/occkit/occkit/test/conformance/store/pgx"
)

// openPgx returns a DB on one connection, with the accounts 1 and 2.
func openPgx(t *testing.T) (*occ.DB, *netfault.Proxy) {
	t.Helper()
	url := dbtest.Postgres.NewURL(t)
	schema, err := os.ReadFile("../conformance/store/schema/postgres.sql")
	must(t, err)
	admin := dbtest.Open(t, url)
	dbtest.Exec(t, admin, string(schema), "INSERT INTO accounts (id, name) VALUES (1, 'a'), (2, 'b')")
	dbtest.Exec(t, admin, adopted.Triggers(t, dburl.Postgres, string(schema), "accounts", "id")...)
	dbtest.Exec(t, admin, adopted.Triggers(t, dburl.Postgres, string(schema), "items", "account_id", "name")...)
	proxy := netfault.New(t, url)
	config, err := pgxpool.ParseConfig(proxy.URL)
	must(t, err)
	config.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(pool.Close)
	db, err := postgres.Open(t.Context(), pool, dbConfig())
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	must(t, db.Migrate(t.Context()))
	return db, proxy
}

func TestAKeyedPatchTakesAtMostSixRoundTrips(t *testing.T) {
	for name, config := range map[string]occ.TableConfig[store.Account]{
		"plain": {},
		"with rules and audited values": {
			AuditValues: []string{"balance"},
			Rules:       []occ.Rule[store.Account]{occ.Check("any", func(occ.Change[store.Account]) error { return nil })},
		},
	} {
		t.Run(name, func(t *testing.T) {
			db, proxy := openPgx(t)
			accounts, err := store.NewAccountTable(t.Context(), db, config)
			must(t, err)
			s := serve(t, "accounts", &occoffer.Offer[store.Account, int64, store.DBTX]{
				Table: accounts, Read: []string{"balance"}, Write: []string{"balance"},
				Visible: func(context.Context, store.Account) bool { return true },
			})
			// The first prepares its statements, and housekeeping may fall into any other.
			var trips []int64
			for version := 1; version <= 5; version++ {
				trips = append(trips, proxy.Measure(func() {
					s.want("200", "acme", "PATCH /accounts/1", fmt.Sprintf(`{"balance":%d}`, version),
						fmt.Sprintf(`If-Match: "%d"`, version), fmt.Sprint("Idempotency-Key: ", version))
				}).Messages)
			}
			if t.Log(trips); slices.Min(trips) > 6 {
				t.Errorf("the patches took %v round trips", trips)
			}
		})
	}
}

func TestAKeyMayHaveSeveralColumnsOfWhichOneIsTheTenant(t *testing.T) {
	db, _ := openPgx(t)
	items, err := store.NewItemTable(t.Context(), db, occ.TableConfig[store.Item]{TenantColumn: "account_id"})
	must(t, err)
	offer := &occoffer.Offer[store.Item, store.ItemKey, store.DBTX]{Table: items, Read: []string{"account_id", "name", "amount"}}
	occoffer.AddCreate(offer, "", func(ctx context.Context, tx store.DBTX, key store.ItemKey) (store.ItemKey, error) {
		_, err := tx.Exec(ctx, "INSERT INTO items (account_id, name, amount) VALUES ($1, $2, 0)", key.AccountID, key.Name)
		return key, err
	})
	type params struct {
		AccountID int64
		AfterName pgtype.Text
		Limit     int32
	}
	list := func(ctx context.Context, tx store.DBTX, p params) ([]store.Item, error) {
		rows, _ := tx.Query(ctx, `SELECT * FROM items WHERE account_id = $1 AND ($2::text IS NULL OR name COLLATE "C" > $2)
			ORDER BY name COLLATE "C" LIMIT $3`, p.AccountID, p.AfterName, p.Limit)
		return pgx.CollectRows(rows, pgx.RowToStructByPos[store.Item])
	}
	occoffer.AddFind(offer, "list", "", list)
	occoffer.AddClaim(offer, "", list)
	s := serve(t, "items", offer)

	for name, segment := range map[string]string{"..": "%2E%2E", "a/b é": "a%2Fb%20%C3%A9", "history": "history"} {
		s.want("201 /items/1/"+segment+"{", "1", "POST /items", `{"name":"`+name+`"}`)
		s.want(`"name":"`+name, "1", "GET /items/1/"+segment, "")
	}
	s.want(`no parameter \"account_id\"`, "2", "POST /items", `{"name":"x","account_id":1}`)
	s.want(`{"rows":[]}`, "2", "items_list", `{}`)
	cursor := member(t, s.want(`"name":"a/b é"`, "1", "items_list", `{"limit":2}`), "next_cursor")
	last, err := items.Get(occ.WithTenant(t.Context(), "1"), store.ItemKey{AccountID: 1, Name: "history"})
	must(t, err)
	rest := fmt.Sprintf(`{"rows":[{"version":%d,"row":{"account_id":1,"name":"history","amount":0}}]}`, last.Version)
	s.want(rest, "1", "GET /items?cursor="+cursor, "")
	s.want(`"name":".."`, "1", "POST /items/claim", "")
}
