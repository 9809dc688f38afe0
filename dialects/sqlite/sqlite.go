// Package sqlite connects occ to SQLite, through modernc.org/sqlite,
// github.com/mattn/go-sqlite3 or github.com/ncruces/go-sqlite3, wrapped or not.
// Importing it registers the first as the "sqlite" driver of database/sql.
package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/occkit/occkit/dialects/internal/deadline"
	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/dialects/internal/store"
	gen "github.com/occkit/occkit/gen/sqlite"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/schema"
)

// Open returns a DB on a pool, which stays the caller's to close. It refuses one
// with no journal. Once a write has found the database busy, connections that have no busy_timeout
// are given one of five seconds. A call's wait for a lock ends with its context, whatever that timeout is.
func Open(ctx context.Context, pool *sql.DB, config occ.Config) (*occ.DB, error) {
	// Any of these queries may wait for a lock, for as long as the pool's busy_timeout says.
	e, err := deadline.AwaitValue(ctx, func() (sqldb.Engine, error) { return inspectOnceFree(ctx, pool) }, func(sqldb.Engine) {})
	if err != nil {
		return nil, deadline.Cause(ctx, err)
	}
	return occ.Open(sqldb.New(pool, e), config)
}

// inspectOnceFree is inspect for a pool that may have no busy_timeout. While another process commits,
// such a pool can fail even to open a connection.
func inspectOnceFree(ctx context.Context, pool *sql.DB) (e sqldb.Engine, _ error) {
	waiting, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	err := polling.Do(waiting, isBusy, func() (err error) {
		e, err = inspect(ctx, pool)
		return err
	})
	return e, err
}

// inspect returns the engine as it fits a pool, and refuses a pool on which occ cannot work.
func inspect(ctx context.Context, pool *sql.DB) (sqldb.Engine, error) {
	e := engine
	if err := checkDriver(ctx, pool); err != nil {
		return e, err
	}
	shared, err := checkShared(ctx, pool)
	if err != nil {
		return e, err
	}
	journal, err := checkJournal(ctx, pool)
	if err != nil {
		return e, err
	}
	wait, err := timeout(ctx, pool)
	if err != nil {
		return e, fmt.Errorf("occ: open SQLite: %w", err)
	}
	l := &locks{
		wal:            journal == "wal",
		poolHasTimeout: wait > 0,
		interruptible:  sqldb.Unhooked(ctx, pool, modernc),
		writer:         make(chan struct{}, 1),
	}
	e.Enter = l.enter
	e.LockWaits = l
	e.NoSpare = !shared
	e.Traits.NoHooks = l.interruptible || sqldb.Unhooked(ctx, pool, drivers...)
	return e, nil
}

// There are no locking reads: a writer locks everything.
var syntax = &statement.Syntax{
	Exact: exactSyntax{},
	// RETURNING shows a row before its AFTER triggers have run, and costs more than a SELECT.
	OmitReturning: true,

	FindSchema: "SELECT schema FROM pragma_table_list(?) ORDER BY schema <> 'temp', schema <> 'main' LIMIT 1",
}

var engine = sqldb.Engine{
	Traits: driver.Traits{SingleWriter: true, MaySkipRows: true, ClockStep: time.Millisecond},
	// With _txlock, the driver's own BEGIN would wait for as long as the connection does.
	BeginLocking: "BEGIN",
	Syntax:       syntax,
	Values:       values,
	Catalog:      catalog.SQLite,
	Store:        func(db sqldb.DBTX) driver.Store { return store.New(gen.New(db)) },
	Diagnose:     diagnose,
	Prepare:      true,
	Isolation:    isolation,
	Begin:        begin,
	LimitWait:    awaitWriteLock,
	Alive:        alive,
	Migrate: func(ctx context.Context, pool *sql.DB, from int64, _ map[string]string) error {
		// If it is left waiting for a lock, it rolls back once it has that.
		return deadline.Await(ctx, func() error { return migrate(ctx, pool, from) })
	},
}

// alive tries to begin a transaction, which SQLite refuses for as long as one is open.
func alive(ctx context.Context, tx sqldb.DBTX) error {
	err := sqldb.Exec(ctx, tx, "BEGIN")
	if err == nil {
		return errors.Join(sqldb.ErrEnded, sqldb.Exec(context.WithoutCancel(ctx), tx, "ROLLBACK"))
	}
	if fault, _ := diagnose(err); fault == driver.Refused {
		return nil // "cannot start a transaction within a transaction"
	}
	return err
}

func migrate(ctx context.Context, pool *sql.DB, from int64) error {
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
	statements := strings.Split(strings.Join(migrations[from:], "")+"SELECT 1", ";\n")
	duplicate := func(err error) bool { return strings.Contains(err.Error(), "duplicate column name") }
	if err := sqldb.Upgrade(ctx, tx, statements, duplicate); err != nil {
		return err
	}
	return tx.Commit()
}

// checkJournal returns the journal mode, or "" if the database is busy. It refuses a pool whose
// transactions cannot be rolled back.
func checkJournal(ctx context.Context, pool *sql.DB) (mode string, err error) {
	err = pool.QueryRowContext(ctx, "PRAGMA journal_mode").Scan(&mode)
	if err != nil && !isBusy(err) {
		return "", fmt.Errorf("occ: open SQLite: %w", err)
	}
	if mode == "off" {
		return "", errors.New("occ: with journal_mode off, SQLite cannot roll back a write that is refused: choose another, such as wal")
	}
	return mode, nil
}

// checkShared reports whether a further connection would reach the same database. It refuses a
// pool of several connections that each have a database of their own.
func checkShared(ctx context.Context, pool *sql.DB) (shared bool, err error) {
	first, err := pool.Conn(ctx)
	if err != nil {
		return false, fmt.Errorf("occ: open SQLite: %w", err)
	}
	defer first.Close()
	var (
		number              int
		name, file, locking string
	)
	err = first.QueryRowContext(ctx, "PRAGMA database_list").Scan(&number, &name, &file)
	if err == nil {
		err = first.QueryRowContext(ctx, "PRAGMA locking_mode").Scan(&locking)
	}
	switch {
	case err != nil:
		return false, fmt.Errorf("occ: open SQLite: %w", err)
	case file != "":
		return locking != "exclusive", nil
	case pool.Stats().MaxOpenConnections == 1:
		return false, nil
	}
	probe := "occ_probe_" + rand.Text()
	if err := sqldb.Exec(ctx, first, "CREATE TABLE "+probe+" (x)"); err != nil {
		return false, fmt.Errorf("occ: open SQLite: %w", err)
	}
	unseen := sqldb.Exec(ctx, pool, "SELECT x FROM "+probe)
	if err := sqldb.Exec(ctx, first, "DROP TABLE "+probe); err != nil {
		return false, err
	}
	if unseen != nil {
		return false, errors.New("occ: an in-memory SQLite database is a different one on each connection: " +
			"use a file, or call SetMaxOpenConns(1) on the pool")
	}
	return true, nil
}
