package backup

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A record is a row of either table.
type record struct {
	ID      int64
	N       int64
	Version int64
}

type dbtx interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

type table = occ.Table[record, int64, dbtx]

// needsApproval is the number from which a person must approve a write.
const needsApproval = 1000

// connect starts a service's DB.
func (db database) connect() *occ.DB {
	db.Helper()
	source, err := dburl.Parse(db.url)
	db.ok(err)
	config := occ.Config{OnReview: func(context.Context, occ.Review) {}, Logger: slog.New(slog.DiscardHandler)}
	service, err := source.Connect(db.Context(), db.pool, config)
	db.ok(err)
	db.Cleanup(func() { db.ok(service.Close()) })
	return service
}

// start starts a service that has one table.
func (db database) start(name string) (*table, error) {
	db.Helper()
	spec := occ.Spec[record, int64, dbtx]{
		Name: name, Columns: []string{"id", "n", "version"}, Key: []string{"id"}, Version: "version", Writes: []string{"n"},
		Triggers: true,
		Get: func(ctx context.Context, tx dbtx, id int64) (r record, err error) {
			query := fmt.Sprintf("SELECT id, n, version FROM %s WHERE id = %d", name, id)
			err = tx.QueryRowContext(ctx, query).Scan(&r.ID, &r.N, &r.Version)
			return r, err
		},
		Update: func(ctx context.Context, tx dbtx, r record) (record, error) {
			const update = "UPDATE %s SET n = %d, version = version + 1 WHERE id = %d AND version = %d"
			_, err := tx.ExecContext(ctx, fmt.Sprintf(update, name, r.N, r.ID, r.Version))
			return r, err
		},
	}
	gate := occ.RequireApproval("large", func(c occ.Change[record]) bool { return c.New.N >= needsApproval })
	return occ.NewTable(db.Context(), db.connect(), spec, occ.TableConfig[record]{Rules: []occ.Rule[record]{gate}})
}

// table is start for a service that has to start.
func (db database) table(name string) *table {
	db.Helper()
	t, err := db.start(name)
	db.ok(err)
	return t
}

// refuses requires that a service does not start, for a reason that has some phrases.
func (db database) refuses(name string, phrases ...string) {
	db.Helper()
	_, err := db.start(name)
	if err == nil {
		db.Fatalf("the service has started with %s", name)
	}
	db.says(err.Error(), phrases...)
}

func add(n int64) func(context.Context, *record) error {
	return func(_ context.Context, r *record) error {
		r.N += n
		return nil
	}
}

// protects requires that no decision on row 1 overwrites what plain SQL does meanwhile.
func (db database) protects(name string) {
	db.Helper()
	t := db.table(name)
	for _, statements := range [][]string{
		{"UPDATE " + name + " SET n = 50 WHERE id = 1"},
		{"DELETE FROM " + name + " WHERE id = 1", "INSERT INTO " + name + " (id, n) VALUES (1, 50)"},
	} {
		before := db.number("SELECT version FROM " + name + " WHERE id = 1")
		result, err := t.Update(db.Context(), 1, func(ctx context.Context, r *record) error {
			if occ.AttemptFrom(ctx).Number == 1 {
				db.exec(statements...)
			}
			r.N++
			return nil
		})
		db.ok(err)
		if result.Row.N != 51 || result.Version < before+2 {
			db.Fatalf("after %q, a row that was at version %d is %+v", statements, before, result.Row)
		}
	}
}

// works requires that both tables are as they should be.
func (db database) works() {
	db.Helper()
	db.passes(db)
	for _, name := range tables {
		db.protects(name)
	}
}
