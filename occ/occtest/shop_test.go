package occtest_test

import (
	"context"
	"database/sql"
	"log/slog"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/occ"
)

type Order struct {
	ID      int64
	Status  string
	Version int64
}

type DBTX interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// A shop has the pending orders 101 and 102, and the same again in an archive.
type shop struct {
	pool            *sql.DB
	db              *occ.DB
	orders, archive *occ.Table[Order, int64, DBTX]
}

func openShop(config occ.Config) *shop {
	ctx := context.Background()
	s := &shop{pool: must(sql.Open("sqlite", ":memory:"))}
	s.pool.SetMaxOpenConns(1)
	config.Logger = slog.New(slog.DiscardHandler)
	s.db = must(sqlite.Open(ctx, s.pool, config))
	must(0, s.db.Migrate(ctx))
	s.orders, s.archive = s.create(ctx, "orders"), s.create(ctx, "archive")
	return s
}

func (s *shop) create(ctx context.Context, name string) *occ.Table[Order, int64, DBTX] {
	must(s.pool.ExecContext(ctx, "CREATE TABLE "+name+" (id INTEGER PRIMARY KEY, status TEXT NOT NULL, version INTEGER NOT NULL);"+
		"INSERT INTO "+name+" VALUES (101, 'pending', 1), (102, 'pending', 1)"))
	scan := func(row *sql.Row) (o Order, err error) {
		err = row.Scan(&o.ID, &o.Status, &o.Version)
		return o, err
	}
	return must(occ.NewTable(ctx, s.db, occ.Spec[Order, int64, DBTX]{
		Name: name, Columns: []string{"id", "status", "version"},
		Key: []string{"id"}, Version: "version", Writes: []string{"status"},
		Get: func(ctx context.Context, tx DBTX, id int64) (Order, error) {
			return scan(tx.QueryRowContext(ctx, "SELECT * FROM "+name+" WHERE id = ?", id))
		},
		Update: func(ctx context.Context, tx DBTX, o Order) (Order, error) {
			return scan(tx.QueryRowContext(ctx, "UPDATE "+name+" SET status = ?, version = version + 1 "+
				"WHERE id = ? AND version = ? RETURNING *", o.Status, o.ID, o.Version))
		},
	}, occ.TableConfig[Order]{}))
}

func (s *shop) Close() {
	must(0, s.db.Close())
	must(0, s.pool.Close())
}

func set(status string) func(context.Context, *Order) error {
	return func(_ context.Context, o *Order) error {
		o.Status = status
		return nil
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
