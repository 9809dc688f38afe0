package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	sqlitestore "github.com/occkit/occkit/test/conformance/store/sqlite"
)

// A cell is a row with a key and a value of any types. There are too many pairs of an
// SQL type and a Go type to generate a table for each.
type cell[K, V any] struct {
	K       K
	V       V
	N       int64
	Version int64
}

type cells[K, V any] struct {
	*occ.Table[cell[K, V], K, any]
	w *world
	v *service
}

// newCells creates a table, and wires it with the queries that `occ generate` would write.
func newCells[K, V any](w *world, v *service, keyType, valueType string, config occ.TableConfig[cell[K, V]], alter ...cellEdit[K, V]) cells[K, V] {
	w.Helper()
	name := fmt.Sprint("cells", len(v.Tables()))
	w.sql(fmt.Sprintf("CREATE TABLE %s (k %s NOT NULL PRIMARY KEY, v %s, n BIGINT NOT NULL DEFAULT 0, version BIGINT NOT NULL DEFAULT 1)",
		name, keyType, valueType))
	return wireCells(w, v, name, config, alter...)
}

type cellEdit[K, V any] = func(*occ.Spec[cell[K, V], K, any])

func wireCells[K, V any](w *world, v *service, name string, config occ.TableConfig[cell[K, V]], alter ...cellEdit[K, V]) cells[K, V] {
	w.Helper()
	type row = cell[K, V]
	read := func(ctx context.Context, tx any, query string, args ...any) (r row, err error) {
		err = w.queryRow(ctx, tx, query, args...)(&r.K, &r.V, &r.N, &r.Version)
		return r, err
	}
	spec := occ.Spec[row, K, any]{
		Name: name, Columns: []string{"k", "v", "n", "version"}, Key: []string{"k"}, Version: "version", Writes: []string{"v", "n"}, Layout: 1,
		Get: func(ctx context.Context, tx any, key K) (row, error) {
			return read(ctx, tx, "-- name: OccGetCell :one\nSELECT k, v, n, version FROM "+name+"\nWHERE k = ?\n", key)
		},
		Update: func(ctx context.Context, tx any, r row) (row, error) {
			update := "UPDATE " + name + " SET\n  v = ?,\n  n = ?,\n  version = version + 1\nWHERE k = ?\n  AND version = ?\n"
			if w.on(dburl.MySQL) {
				return r, w.execute(ctx, tx, "-- name: OccUpdateCell :exec\n"+update, r.V, r.N, r.K, r.Version)
			}
			return read(ctx, tx, "-- name: OccUpdateCell :one\n"+update+"RETURNING k, v, n, version\n", r.V, r.N, r.K, r.Version)
		},
		Delete: func(ctx context.Context, tx any, r row) error {
			return w.execute(ctx, tx, "-- name: OccDeleteCell :exec\nDELETE FROM "+name+"\nWHERE k = ?\n  AND version = ?\n", r.K, r.Version)
		},
	}
	for _, edit := range alter {
		edit(&spec)
	}
	table, err := occ.NewTable(w.ctx, v.DB, spec, config)
	w.ok(err)
	return cells[K, V]{table, w, v}
}

var placeholder = regexp.MustCompile(`\?`)

func (w *world) numbered(query string) string {
	if !w.on(dburl.Postgres) {
		return query
	}
	n := 0
	return placeholder.ReplaceAllStringFunc(query, func(string) string { n++; return "$" + strconv.Itoa(n) })
}

func (w *world) execute(ctx context.Context, tx any, query string, args ...any) error {
	if db, ok := tx.(pgxstore.DBTX); ok {
		return failed(db.Exec(ctx, w.numbered(query), args...))
	}
	return failed(tx.(sqlitestore.DBTX).ExecContext(ctx, w.numbered(query), args...))
}

func (w *world) queryRow(ctx context.Context, tx any, query string, args ...any) (scan func(...any) error) {
	if db, ok := tx.(pgxstore.DBTX); ok {
		return db.QueryRow(ctx, w.numbered(query), args...).Scan
	}
	return tx.(sqlitestore.DBTX).QueryRowContext(ctx, w.numbered(query), args...).Scan
}

// plainly runs a statement with the service's own driver, but without occ. %s is the table.
func (c cells[K, V]) plainly(statement string, args ...any) {
	c.w.Helper()
	c.w.ok(c.w.execute(c.w.ctx, c.v.pool, fmt.Sprintf(statement, c.Name()), args...))
}

// text returns an expression's value for a row, as the engine prints it.
func (c cells[K, V]) text(expression string, key K) string {
	c.w.Helper()
	var text sql.NullString
	c.w.ok(c.w.queryRow(c.w.ctx, c.v.pool, "SELECT "+expression+" FROM "+c.Name()+" WHERE k = ?", key)(&text))
	if !text.Valid {
		return "NULL"
	}
	return text.String
}

func (c cells[K, V]) get(key K) cell[K, V] {
	c.w.Helper()
	row, err := c.Get(c.w.ctx, key)
	c.w.ok(err)
	return row
}

func (c cells[K, V]) history(key K) []occ.Entry {
	c.w.Helper()
	h, err := c.History(c.w.ctx, key, occ.Page{})
	c.w.ok(err)
	return h.Entries
}

func (c cells[K, V]) update(key K, change func(*cell[K, V]), options ...occ.Option) (occ.Result[cell[K, V]], error) {
	return c.Update(c.w.ctx, key, func(_ context.Context, row *cell[K, V]) error { change(row); return nil }, options...)
}

// propose makes a change that loses to a plain writer, and returns its review.
func (c cells[K, V]) propose(d *desk, key K, change func(*cell[K, V])) occ.Review {
	c.w.Helper()
	c.w.is(failed(c.update(key, func(row *cell[K, V]) {
		c.plainly("UPDATE %s SET version = version + 1 WHERE k = ?", key)
		change(row)
	}, occ.MaxAttempts(1))), occ.ErrNeedsReview)
	return d.show(d.told[len(d.told)-1].ID)
}

// part runs a part of a test on the same database.
func (d *desk) part(name string, test func(w *world)) {
	whole := d.w
	defer func() { d.w = whole }()
	whole.Run(name, func(t *testing.T) {
		w := *whole
		w.T, d.w = t, &w
		test(&w)
	})
}
