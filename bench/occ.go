package main

import (
	"context"

	mysqlstore "github.com/occkit/occkit/bench/store/mysql"
	pgstore "github.com/occkit/occkit/bench/store/postgres"
	sqlitestore "github.com/occkit/occkit/bench/store/sqlite"
	occmysql "github.com/occkit/occkit/dialects/mysql"
	occpostgres "github.com/occkit/occkit/dialects/postgres"
	occsqlite "github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// guarded is the generated table of any engine.
type guarded interface {
	// deposit adds 1 to a balance. Each decision calls think first, unless it is nil.
	deposit(ctx context.Context, id int64, think func(), options ...occ.Option) error
	// depositAll does so for accounts 1 to n, in one Work.
	depositAll(ctx context.Context, n int) error
	History(context.Context, occ.HistoryQuery) (occ.History, error)
}

func (c *client) openOcc(ctx context.Context) (*occ.DB, error) {
	switch c.engine {
	case dburl.Postgres:
		return occpostgres.Open(ctx, c.pgx, occ.Config{})
	case dburl.MySQL:
		return occmysql.Open(ctx, c.sql, occ.Config{})
	default:
		return occsqlite.Open(ctx, c.sql, occ.Config{})
	}
}

// guard opens the table on a DB of its own, since a DB takes one definition of it.
func (c *client) guard(ctx context.Context, w writes) (guarded, error) {
	db, err := c.openOcc(ctx)
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, db.Close)
	switch c.engine {
	case dburl.Postgres:
		return define(ctx, db, w, pgstore.NewAccountTable)
	case dburl.MySQL:
		return define(ctx, db, w, mysqlstore.NewAccountTable)
	default:
		return define(ctx, db, w, sqlitestore.NewAccountTable)
	}
}

type accountTable[Row ~account, DBTX any] struct {
	*occ.DB
	table *occ.Table[Row, int64, DBTX]
}

func define[Row ~account, DBTX any](
	ctx context.Context, db *occ.DB, w writes,
	newTable func(context.Context, *occ.DB, occ.TableConfig[Row]) (*occ.Table[Row, int64, DBTX], error),
) (guarded, error) {
	table, err := newTable(ctx, db, occ.TableConfig[Row]{NoAudit: !w.audit})
	return accountTable[Row, DBTX]{db, table}, err
}

func (t accountTable[Row, DBTX]) deposit(ctx context.Context, id int64, think func(), options ...occ.Option) error {
	_, err := t.table.Update(ctx, id, func(_ context.Context, row *Row) error {
		if think != nil {
			think()
		}
		credit(row)
		return nil
	}, options...)
	return err
}

func (t accountTable[Row, DBTX]) depositAll(ctx context.Context, n int) error {
	_, err := t.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		for id := range int64(n) {
			row, err := t.table.In(w).Get(ctx, id+1)
			if err != nil {
				return err
			}
			credit(row)
		}
		return nil
	}, occ.As(actor))
	return err
}

func credit[Row ~account](row *Row) {
	a := account(*row)
	a.Balance++
	*row = Row(a)
}

// withOcc is occ with its default settings.
func withOcc(db *database, w writes) contender {
	return contender{"occ", db, 1, w, func(ctx context.Context, c *client) (operation, error) {
		table, err := c.guard(ctx, w)
		return func(ctx context.Context, id int64) error {
			switch {
			case w.key:
				return table.deposit(ctx, id, nil, occ.As(actor), occ.Idempotent(newKey(), request{id, 1}))
			case w.audit:
				return table.deposit(ctx, id, nil, occ.As(actor))
			default:
				return table.deposit(ctx, id, nil)
			}
		}, err
	}}
}
