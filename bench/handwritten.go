package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	mysqlstore "github.com/occkit/occkit/bench/store/mysql"
	pgstore "github.com/occkit/occkit/bench/store/postgres"
	sqlitestore "github.com/occkit/occkit/bench/store/sqlite"
	mysqlbooks "github.com/occkit/occkit/gen/mysql"
	pgbooks "github.com/occkit/occkit/gen/pgx"
	sqlitebooks "github.com/occkit/occkit/gen/sqlite"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A method is a way to write an update by hand.
type method int

const (
	versioned method = iota // a read and a versioned update, with no transaction
	readBack                // the same, but it reads the stored row in the update's transaction
	usual                   // each statement in turn, in one transaction, with a key and an audit entry
	forUpdate               // the same, with a locking read
)

// A hand is sqlc code as a service would write it.
type hand interface {
	operation(method) operation
	// depositAll locks and writes accounts 1 to n, row by row, with one key.
	depositAll(ctx context.Context, n int) error
	// claim deposits into an empty account that it has locked, after a thought.
	claim(ctx context.Context, think func()) error
}

// hand returns the code for the client's engine. With prepare, it keeps its
// statements prepared as emit_prepared_queries does; pgx always does.
func (c *client) hand(prepare bool) hand {
	switch c.engine {
	case dburl.Postgres:
		return handwritten[pgstore.Account, pgbooks.OccKey, pgstore.DBTX]{
			pool: c.pgx,
			transact: func(ctx context.Context, fn func(pgstore.DBTX) error) error {
				return pgx.BeginFunc(ctx, c.pgx, func(tx pgx.Tx) error { return fn(tx) })
			},
			accounts: func(tx pgstore.DBTX) accountQueries[pgstore.Account] { return pgstore.New(tx) },
			books:    func(tx pgstore.DBTX) bookQueries[pgbooks.OccKey] { return pgbooks.New(tx) },
		}
	case dburl.MySQL:
		h := onSQL[mysqlstore.Account, mysqlbooks.OccKey](c.sql, prepare)
		h.accounts = func(tx sqlDBTX) accountQueries[mysqlstore.Account] { return mysqlstore.New(tx) }
		h.books = func(tx sqlDBTX) bookQueries[mysqlbooks.OccKey] { return mysqlbooks.New(tx) }
		return h
	default:
		h := onSQL[sqlitestore.Account, sqlitebooks.OccKey](c.sql, prepare)
		h.accounts = func(tx sqlDBTX) accountQueries[sqlitestore.Account] { return sqlitestore.New(tx) }
		h.books = func(tx sqlDBTX) bookQueries[sqlitebooks.OccKey] { return sqlitebooks.New(tx) }
		return h
	}
}

func byHand(name string, db *database, m method, w writes) contender {
	return contender{name, db, 1, w, func(_ context.Context, c *client) (operation, error) { return c.hand(true).operation(m), nil }}
}

type accountQueries[Row any] interface {
	GetAccount(ctx context.Context, id int64) (Row, error)
	LockAccount(ctx context.Context, id int64) (Row, error)
	SetBalance(ctx context.Context, balance, id, version int64) (int64, error)
}

// bookQueries are sqlc's plain queries on occ's own tables, so that both sides
// write the same rows to the same indexes.
type bookQueries[Key any] interface {
	InsertKey(ctx context.Context, key, fingerprint, opID, rowKey []byte, version, ttl int64) error
	InsertEntry(ctx context.Context, opID []byte, table, rowKey, operation string, before, after int64,
		actor, model, reviewer string, overridden bool, attempts int64, key []byte, changed, values, reason string) error
	GetKey(ctx context.Context, key []byte) (Key, error)
}

type handwritten[Row ~account, Key, DBTX any] struct {
	pool     DBTX
	transact func(context.Context, func(DBTX) error) error
	accounts func(DBTX) accountQueries[Row]
	books    func(DBTX) bookQueries[Key]
}

func (h handwritten[Row, Key, DBTX]) operation(m method) operation {
	q := h.accounts(h.pool)
	if m == usual || m == forUpdate {
		return func(ctx context.Context, id int64) error {
			return h.transact(ctx, func(tx DBTX) error { return h.inTurn(ctx, tx, id, id, m) })
		}
	}
	return func(ctx context.Context, id int64) error {
		row, err := q.GetAccount(ctx, id)
		if err != nil {
			return err
		}
		a := account(row)
		if m == versioned {
			return oneRow(q.SetBalance(ctx, a.Balance+1, id, a.Version))
		}
		return h.storeAndRead(ctx, a)
	}
}

func (h handwritten[Row, Key, DBTX]) storeAndRead(ctx context.Context, a account) error {
	return h.transact(ctx, func(tx DBTX) error {
		q := h.accounts(tx)
		if err := oneRow(q.SetBalance(ctx, a.Balance+1, a.ID, a.Version)); err != nil {
			return err
		}
		_, err := q.GetAccount(ctx, a.ID)
		return err
	})
}

// inTurn looks the key up before it reads a row, so as to hold a lock no longer than it must.
func (h handwritten[Row, Key, DBTX]) inTurn(ctx context.Context, tx DBTX, first, last int64, m method) error {
	q, books, key, op := h.accounts(tx), h.books(tx), []byte("k"+newKey()), random16()
	asked, err := json.Marshal(request{first, 1})
	if err != nil {
		return err
	}
	if _, err := books.GetKey(ctx, key); !errors.Is(err, sql.ErrNoRows) {
		return errors.Join(errors.New("a new key was not found to be absent"), err)
	}
	read := q.GetAccount
	if m == forUpdate {
		read = q.LockAccount
	}
	var row Row
	for id := first; id <= last; id++ {
		if row, err = read(ctx, id); err == nil {
			err = h.deposit(ctx, tx, account(row), op[:], key[1:])
		}
		if err != nil {
			return err
		}
	}
	fingerprint := sha256.Sum256(asked)
	return books.InsertKey(ctx, key, fingerprint[:], op[:], []byte{}, account(row).Version+1, (24 * time.Hour).Microseconds())
}

// deposit writes an account and its audit entry.
func (h handwritten[Row, Key, DBTX]) deposit(ctx context.Context, tx DBTX, a account, op, key []byte) error {
	if err := oneRow(h.accounts(tx).SetBalance(ctx, a.Balance+1, a.ID, a.Version)); err != nil {
		return err
	}
	return h.books(tx).InsertEntry(ctx, op, "accounts", strconv.FormatInt(a.ID, 10), "update", a.Version, a.Version+1,
		actor.ID, actor.Model, "", false, 1, key, `["balance"]`, "", "")
}

func (h handwritten[Row, Key, DBTX]) depositAll(ctx context.Context, n int) error {
	return h.transact(ctx, func(tx DBTX) error { return h.inTurn(ctx, tx, 1, int64(n), forUpdate) })
}

func (h handwritten[Row, Key, DBTX]) claim(ctx context.Context, think func()) error {
	return h.transact(ctx, func(tx DBTX) error {
		row, err := h.accounts(tx).(interface {
			LockEmptyAccount(context.Context) (Row, error)
		}).LockEmptyAccount(ctx)
		if errors.Is(err, sql.ErrNoRows) {
			return occ.ErrNothingToClaim
		} else if err != nil {
			return err
		}
		think()
		op := random16()
		return h.deposit(ctx, tx, account(row), op[:], []byte{})
	})
}

type sqlDBTX = sqlitestore.DBTX

func onSQL[Row ~account, Key any](pool *sql.DB, prepare bool) handwritten[Row, Key, sqlDBTX] {
	statements := new(sync.Map)
	wrap := func(db sqlDBTX) sqlDBTX {
		if prepare {
			return prepared{db, pool, statements}
		}
		return db
	}
	return handwritten[Row, Key, sqlDBTX]{
		pool: wrap(pool),
		transact: func(ctx context.Context, fn func(sqlDBTX) error) error {
			tx, err := pool.BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			defer tx.Rollback()
			if err := fn(wrap(tx)); err != nil {
				return err
			}
			return tx.Commit()
		},
	}
}

// prepared runs each query as a prepared statement. Preparing takes a connection,
// so the first operation must run alone.
type prepared struct {
	sqlDBTX
	pool       *sql.DB
	statements *sync.Map
}

func (p prepared) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	cached, ok := p.statements.Load(query)
	if !ok {
		stmt, err := p.pool.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		cached, _ = p.statements.LoadOrStore(query, stmt)
	}
	if tx, ok := p.sqlDBTX.(*sql.Tx); ok {
		return tx.StmtContext(ctx, cached.(*sql.Stmt)), nil
	}
	return cached.(*sql.Stmt), nil
}

func (p prepared) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	stmt, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args...)
}

func (p prepared) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	stmt, err := p.statement(ctx, query)
	if err != nil { // only database/sql can make a Row that holds an error
		return p.sqlDBTX.QueryRowContext(ctx, query, args...)
	}
	return stmt.QueryRowContext(ctx, args...)
}
