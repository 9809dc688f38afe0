package main

import (
	"context"
	"database/sql"
	"encoding/json"

	mysqldriver "github.com/go-sql-driver/mysql"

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
	// createBoards inserts n boards in one Work, and counts the runs of their functions.
	createBoards(ctx context.Context, first int64, n int) (runs int, err error)
	// post gives a member of the board a new value, after a thought.
	post(ctx context.Context, member string, think func(), options ...occ.Option) error
	// claim deposits into an empty account, under a lease and after a thought.
	claim(ctx context.Context, think func()) error
	History(context.Context, occ.HistoryQuery) (occ.History, error)
	PlanRevert(context.Context, occ.HistoryQuery) (occ.RevertPlan, error)
	Revert(context.Context, occ.RevertPlan, ...occ.Option) (occ.RevertReport, error)
}

func (c *client) openOcc(ctx context.Context, config occ.Config) (*occ.DB, error) {
	switch c.engine {
	case dburl.Postgres:
		return occpostgres.Open(ctx, c.pgx, config)
	case dburl.MySQL:
		return occmysql.ConnectWith(ctx, c.dsn, config, occmysql.PoolConfig{
			Driver: func(driver *mysqldriver.Config) error {
				driver.DialFunc = c.dial
				return nil
			},
			Pool: func(pool *sql.DB) { c.keep(pool) },
		})
	default:
		return occsqlite.Open(ctx, c.sql, config)
	}
}

// guard opens the table on a DB of its own, since a DB takes one definition of it.
func (c *client) guard(ctx context.Context, w writes) (guarded, error) {
	db, err := c.openOcc(ctx, occ.Config{})
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, db.Close)
	switch c.engine {
	case dburl.Postgres:
		return define(ctx, db, w, pgstore.NewAccountTable, pgstore.NewBoardTable, func(ctx context.Context, tx pgstore.DBTX, limit int) ([]int64, error) {
			return pgstore.New(tx).EmptyAccounts(ctx, int32(limit)) //nolint:gosec // occ asks for 65,536 at most
		})
	case dburl.MySQL:
		return define(ctx, db, w, mysqlstore.NewAccountTable, mysqlstore.NewBoardTable, func(ctx context.Context, tx mysqlstore.DBTX, limit int) ([]int64, error) {
			return mysqlstore.New(tx).EmptyAccounts(ctx, int32(limit)) //nolint:gosec // occ asks for 65,536 at most
		})
	default:
		return define(ctx, db, w, sqlitestore.NewAccountTable, sqlitestore.NewBoardTable, nil)
	}
}

type tables[Row ~account, Board ~board, DBTX any] struct {
	*occ.DB
	table  *occ.Table[Row, int64, DBTX]
	boards *occ.Table[Board, int64, DBTX]
	empty  func(context.Context, DBTX, int) ([]int64, error)
}

type constructor[Row, DBTX any] = func(context.Context, *occ.DB, occ.TableConfig[Row]) (*occ.Table[Row, int64, DBTX], error)

func define[Row ~account, Board ~board, DBTX any](
	ctx context.Context, db *occ.DB, w writes, accounts constructor[Row, DBTX], boards constructor[Board, DBTX],
	empty func(context.Context, DBTX, int) ([]int64, error),
) (_ guarded, err error) {
	t := tables[Row, Board, DBTX]{DB: db, empty: empty}
	if t.table, err = accounts(ctx, db, occ.TableConfig[Row]{NoAudit: !w.audit, Revertible: w.oldValues, ShareCommits: w.shared}); err == nil {
		t.boards, err = boards(ctx, db, occ.TableConfig[Board]{})
	}
	return t, err
}

func (t tables[Row, Board, DBTX]) post(ctx context.Context, member string, think func(), options ...occ.Option) error {
	_, err := t.boards.Update(ctx, 1, func(_ context.Context, row *Board) error {
		think()
		b, members := board(*row), map[string]string{}
		if err := json.Unmarshal([]byte(b.Doc), &members); err != nil {
			return err
		}
		members[member] = newKey()
		doc, err := json.Marshal(members)
		b.Doc = string(doc)
		*row = Board(b)
		return err
	}, options...)
	return err
}

func (t tables[Row, Board, DBTX]) claim(ctx context.Context, think func()) error {
	return t.table.Claim(ctx, t.empty, func(ctx context.Context, row Row) error {
		return t.deposit(ctx, account(row).ID, think, occ.As(actor))
	}, occ.As(actor))
}

func (t tables[Row, Board, DBTX]) deposit(ctx context.Context, id int64, think func(), options ...occ.Option) error {
	_, err := t.table.Update(ctx, id, func(_ context.Context, row *Row) error {
		if think != nil {
			think()
		}
		credit(row)
		return nil
	}, options...)
	return err
}

func (t tables[Row, Board, DBTX]) depositAll(ctx context.Context, n int) error {
	_, err := t.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		ids := make([]int64, n)
		for i := range ids {
			ids[i] = int64(i) + 1
		}
		rows, err := t.table.In(w).GetMany(ctx, ids)
		for _, row := range rows {
			credit(row)
		}
		return err
	}, occ.As(actor), occ.Idempotent(newKey(), n))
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

// workOf is one keyed Work on the first n accounts.
func workOf(db *database, n int) contender {
	return contender{"occ", db, n, withAudit, func(ctx context.Context, c *client) (operation, error) {
		accounts, err := c.guard(ctx, withAudit)
		if err != nil {
			return nil, err
		}
		return warmed(ctx, db, n, func(ctx context.Context, rows int) error { return accounts.depositAll(ctx, rows) })
	}}
}

// warmed returns the operation of a keyed write to n accounts, once a smaller one has run.
func warmed(ctx context.Context, db *database, n int, write func(ctx context.Context, rows int) error) (operation, error) {
	few := min(n, 256)
	db.book(few, withAudit)
	db.keys.Add(1)
	return func(ctx context.Context, _ int64) error {
		db.keys.Add(1)
		return write(ctx, n)
	}, write(ctx, few)
}
