// Package sqlite connects occ to SQLite, through modernc.org/sqlite,
// github.com/mattn/go-sqlite3 or github.com/ncruces/go-sqlite3, wrapped or not.
// Importing it registers the first as the "sqlite" driver of database/sql.
package sqlite

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/dialects/internal/store"
	gen "github.com/occkit/occkit/gen/sqlite"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/retry"
	"github.com/occkit/occkit/schema"
)

// Open returns a DB on a pool, which stays the caller's to close. It refuses one
// with no journal. Once a write has found the database busy, connections that have no busy_timeout
// are given one of five seconds.
func Open(ctx context.Context, pool *sql.DB, config occ.Config) (*occ.DB, error) {
	if err := checkDriver(ctx, pool); err != nil {
		return nil, err
	}
	if err := checkShared(ctx, pool); err != nil {
		return nil, err
	}
	if err := checkJournal(ctx, pool); err != nil {
		return nil, err
	}
	w, e := &writers{first: make(chan struct{}, 1)}, engine
	e.Enter, e.Isolation, e.Begin = w.enter, w.isolation, w.begin
	e.Traits.NoHooks = sqldb.Unhooked(ctx, pool, drivers...)
	return occ.Open(sqldb.New(pool, e), config)
}

const (
	busyTimeout = 5 * time.Second
	// Any write takes the database's one write lock, even if it touches no row.
	takeWriteLock = "DELETE FROM occ_schema WHERE 0"
)

// There are no locking reads: a writer locks everything.
var syntax = &statement.Syntax{
	FindSchema: "SELECT schema FROM pragma_table_list(?) ORDER BY schema <> 'temp', schema <> 'main' LIMIT 1",
}

var engine = sqldb.Engine{
	Traits: driver.Traits{OneWriter: true, Skips: true},
	// With _txlock, the driver's own BEGIN would wait for as long as the connection does.
	BeginLocking: "BEGIN",
	Syntax:       syntax,
	Values:       values,
	Catalog:      catalog.SQLite,
	Store:        func(db sqldb.DBTX) driver.Store { return store.New(gen.New(db)) },
	Diagnose:     diagnose,
	Prepare:      true,
	LimitWait: func(ctx context.Context, tx sqldb.DBTX, wait time.Duration) (statement.Query, error) {
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		poll := retry.Policy{Attempts: math.MaxInt, Base: time.Millisecond, Cap: 25 * time.Millisecond}
		return statement.Query{}, poll.Do(waiting, isBusy, func() error { return tryWriteLock(context.WithoutCancel(ctx), tx) })
	},
	Alive: func(ctx context.Context, tx sqldb.DBTX) error {
		err := sqldb.Exec(ctx, tx, "BEGIN")
		if err == nil {
			return errors.Join(sqldb.ErrEnded, sqldb.Exec(context.WithoutCancel(ctx), tx, "ROLLBACK"))
		}
		if fault, _ := diagnose(err); fault == driver.Refused {
			return nil // "cannot start a transaction within a transaction"
		}
		return err
	},
	Migrate: func(ctx context.Context, pool *sql.DB, from int64, _ map[string]string) error {
		migrations, err := schema.Migrations("sqlite")
		if err != nil {
			return err
		}
		// Of two that race, one is busy, and occ starts it over.
		tx, err := pool.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		duplicate := func(err error) bool { return strings.Contains(err.Error(), "duplicate column name") }
		if err := sqldb.Upgrade(ctx, tx, strings.Split(strings.Join(migrations[from:], "")+"SELECT 1", ";\n"), duplicate); err != nil {
			return err
		}
		return tx.Commit()
	},
}

// tryWriteLock takes the write lock if it is free. The connection's timeout is off
// only for that moment, so that a cancelled wait does not leave it changed.
func tryWriteLock(ctx context.Context, tx sqldb.DBTX) error {
	ms, err := timeout(ctx, tx)
	if err != nil {
		return err
	}
	return cmp.Or(sqldb.Exec(ctx, tx, setTimeout(0), takeWriteLock), sqldb.Exec(ctx, tx, setTimeout(ms)))
}

func timeout(ctx context.Context, tx sqldb.DBTX) (ms int64, err error) {
	err = tx.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&ms)
	return ms, err
}

func setTimeout(ms int64) string { return fmt.Sprint("PRAGMA busy_timeout = ", ms) }

// writers lines this process's writers up. SQLite's own wait polls, and can
// pass over one writer again and again.
type writers struct {
	first   chan struct{}
	crowded atomic.Bool // a write has failed as busy, so connections need a timeout
}

func (w *writers) enter(ctx context.Context, mode driver.Mode) (leave func(error), _ error) {
	switch mode {
	case driver.Read:
		return nil, nil
	case driver.Locking: // which waits in Conn.Lock, for as long as it was told to
		return w.note, nil
	}
	select {
	case w.first <- struct{}{}:
		return w.leave, nil
	default: // only a wait needs the timer
	}
	select {
	case w.first <- struct{}{}:
		return w.leave, nil
	case <-time.After(busyTimeout):
		return nil, errBusy
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *writers) leave(err error) {
	w.note(err)
	<-w.first
}

func (w *writers) note(err error) {
	if err != nil && isBusy(err) {
		w.crowded.Store(true)
	}
}

func (w *writers) isolation(mode driver.Mode) (sql.IsolationLevel, bool) {
	return sql.LevelDefault, mode > driver.Write || mode == driver.Write && w.crowded.Load()
}

func (w *writers) begin(ctx context.Context, tx sqldb.DBTX, mode driver.Mode) error {
	// Without a timeout, any reader makes a commit fail in rollback-journal mode. That
	// would cost a locked decision its lock, so it takes no chance.
	if w.crowded.Load() || mode == driver.Locking {
		ms, err := timeout(ctx, tx)
		if err == nil && ms == 0 {
			err = sqldb.Exec(ctx, tx, setTimeout(busyTimeout.Milliseconds()))
		}
		if err != nil {
			return err
		}
	}
	// A transaction that has read cannot wait for the write lock: it fails at once.
	if mode == driver.Isolated {
		return sqldb.Exec(ctx, tx, takeWriteLock)
	}
	return nil
}

// checkJournal refuses a pool whose transactions cannot be rolled back.
func checkJournal(ctx context.Context, pool *sql.DB) error {
	var mode string
	if err := pool.QueryRowContext(ctx, "PRAGMA journal_mode").Scan(&mode); err != nil && !isBusy(err) {
		return fmt.Errorf("occ: open SQLite: %w", err)
	}
	if mode == "off" {
		return errors.New("occ: with journal_mode off, SQLite cannot roll back a write that is refused: choose another, such as wal")
	}
	return nil
}

// checkShared refuses a pool whose connections each have a database of their own.
func checkShared(ctx context.Context, pool *sql.DB) error {
	first, err := pool.Conn(ctx)
	if err != nil {
		return fmt.Errorf("occ: open SQLite: %w", err)
	}
	defer first.Close()
	var (
		number     int
		name, file string
	)
	if err := first.QueryRowContext(ctx, "PRAGMA database_list").Scan(&number, &name, &file); err != nil {
		return fmt.Errorf("occ: open SQLite: %w", err)
	}
	if file != "" || pool.Stats().MaxOpenConnections == 1 {
		return nil
	}
	probe := "occ_probe_" + rand.Text()
	if err := sqldb.Exec(ctx, first, "CREATE TABLE "+probe+" (x)"); err != nil {
		return fmt.Errorf("occ: open SQLite: %w", err)
	}
	unseen := sqldb.Exec(ctx, pool, "SELECT x FROM "+probe)
	if err := sqldb.Exec(ctx, first, "DROP TABLE "+probe); err != nil || unseen == nil {
		return err
	}
	return errors.New("occ: an in-memory SQLite database is a different one on each connection: " +
		"use a file, or call SetMaxOpenConns(1) on the pool")
}
