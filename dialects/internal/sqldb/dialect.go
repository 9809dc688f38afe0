// Package sqldb is the dialect for every engine that is reached through
// database/sql. An [Engine] holds what differs between them.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// DBTX is the interface that sqlc generates for database/sql.
type DBTX interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	PrepareContext(context.Context, string) (*sql.Stmt, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// An Engine describes one database. The fields from Prepare on are optional.
type Engine struct {
	Syntax   *statement.Syntax
	Catalog  catalog.Engine
	Store    func(DBTX) driver.Store
	Diagnose func(error) (driver.Fault, string)
	// Migrate runs the statements under a lock that other processes respect.
	Migrate func(ctx context.Context, pool *sql.DB, from int64) error
	// Isolation gives the level for a mode, or false if it needs no transaction.
	Isolation func(driver.Mode) (sql.IsolationLevel, bool)
	// LimitWait makes the locking reads that follow wait at most for the given time. It
	// returns the statement that undoes this, if any. A rollback must undo it too,
	// since database/sql may return the connection to the pool at any moment.
	LimitWait func(ctx context.Context, tx DBTX, wait time.Duration) (undo string, err error)
	// LimitQuery is instead of LimitWait, where the limit can be part of the read.
	LimitQuery func(query string, wait time.Duration) string

	// Prepare turns the statement cache on.
	Prepare bool
	// Begin runs first in each transaction of ours.
	Begin func(ctx context.Context, tx DBTX, mode driver.Mode) error
	// Alive fails if the transaction has ended. It is for engines that end one
	// without notice, and then commit each statement that follows.
	Alive func(ctx context.Context, tx DBTX) error
}

// ErrEnded is what Engine.Alive returns.
var ErrEnded = errors.New("the database has rolled the transaction back")

// undoTimeout bounds a rollback, which must run even after ctx has ended.
const undoTimeout = 5 * time.Second

// A Dialect implements driver.Dialect.
type Dialect struct {
	engine Engine
	pool   *sql.DB
	cache  *cache // nil without Engine.Prepare
}

// New returns the dialect of an engine on a pool.
func New(pool *sql.DB, engine Engine) *Dialect {
	d := &Dialect{engine: engine, pool: pool}
	if engine.Prepare {
		d.cache = &cache{pool: pool, entries: map[string]*entry{}}
	}
	return d
}

// Run implements driver.Dialect.
func (d *Dialect) Run(ctx context.Context, mode driver.Mode, fn func(driver.Conn) error) error {
	c := &conn{Dialect: d, raw: d.pool}
	var err error
	if level, ok := d.engine.Isolation(mode); ok {
		err = c.transact(ctx, level, mode, fn)
	} else if mode == driver.Write {
		err = c.writeOnce(ctx, fn)
	} else {
		err = fn(c)
	}
	if err == nil {
		// Preparing takes a connection, so it waits until ours is back in the pool.
		for _, query := range c.unprepared {
			d.cache.prepare(ctx, query)
		}
	}
	return err
}

func (c *conn) transact(ctx context.Context, level sql.IsolationLevel, mode driver.Mode, fn func(driver.Conn) error) error {
	tx, err := c.pool.BeginTx(ctx, &sql.TxOptions{Isolation: level})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	c.raw, c.tx = tx, tx
	if c.engine.Begin != nil {
		if err := c.engine.Begin(ctx, tx, mode); err != nil {
			return err
		}
	}
	if err := fn(c); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil && mode != driver.Read {
		return c.doubt(err)
	}
	return nil
}

// writeOnce runs one statement on a connection of its own. On the pool,
// database/sql would send it again whenever the driver reports a bad connection,
// which lib/pq does even after the statement has gone out.
func (c *conn) writeOnce(ctx context.Context, fn func(driver.Conn) error) error {
	if c.cache != nil { // its statements belong to the pool, and their drivers know better
		return c.doubt(fn(c))
	}
	own, err := c.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer own.Close()
	c.raw = own
	err = fn(c)
	if fault, _ := c.Diagnose(err); fault == driver.Unrelated && c.refused && own.PingContext(ctx) == nil {
		return err // the connection is healthy, so it was an argument that never left
	}
	return c.doubt(err)
}

// doubt marks the failure of a commit, unless it is the server's own refusal.
func (d *Dialect) doubt(err error) error {
	if err == nil || errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if fault, _ := d.Diagnose(err); fault == driver.Unrelated || fault == driver.Broken {
		return &driver.DoubtError{Err: err}
	}
	return err
}

var savepoints atomic.Uint64

// Join implements driver.Dialect.
func (d *Dialect) Join(ctx context.Context, callers any, fn func(driver.Conn) error) error {
	tx, ok := callers.(*sql.Tx)
	if !ok || tx == nil {
		return fmt.Errorf("occ: WithTx needs a *sql.Tx on this DB, not %T", callers)
	}
	if err := d.alive(ctx, tx); err != nil {
		return err
	}
	// On InnoDB, a savepoint replaces any outer one of the same name.
	savepoint := fmt.Sprint("SAVEPOINT occ_", savepoints.Add(1))
	if _, err := tx.ExecContext(ctx, savepoint); err != nil {
		return err
	}
	released := false
	defer func() {
		if released {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		if Exec(ctx, tx, "ROLLBACK TO "+savepoint, "RELEASE "+savepoint) != nil {
			// The transaction is gone. Closing it makes the caller's Commit say so.
			_ = tx.Rollback()
		}
	}()
	if err := fn(&conn{Dialect: d, raw: tx, joined: true}); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "RELEASE "+savepoint)
	released = err == nil
	return err
}

func (d *Dialect) alive(ctx context.Context, tx DBTX) error {
	if d.engine.Alive == nil {
		return nil
	}
	return d.engine.Alive(ctx, tx)
}

// Diagnose implements driver.Dialect.
func (d *Dialect) Diagnose(err error) (driver.Fault, string) {
	if errors.Is(err, ErrEnded) {
		return driver.Transient, ErrEnded.Error()
	}
	return d.engine.Diagnose(err)
}

// Watch implements driver.Dialect.
func (d *Dialect) Watch(ctx context.Context, schema, name string, key []string, version string) (driver.Watch, error) {
	return d.engine.Catalog.Watch(ctx, catalog.SQL(d.pool), schema, name, key, version)
}

// Describe implements driver.Dialect.
func (d *Dialect) Describe(ctx context.Context, schema, name string) (driver.Table, error) {
	t, err := d.engine.Catalog.Describe(ctx, catalog.SQL(d.pool), schema, name)
	t.Recording = d.engine.Syntax.Record != nil
	return t, err
}

// Migrate implements driver.Dialect.
func (d *Dialect) Migrate(ctx context.Context, from int64) error {
	return d.engine.Migrate(ctx, d.pool, from)
}

// Shed gives the cached statements back to the server, and prepares no more for a while.
func (d *Dialect) Shed() {
	// Not at once, since another call may have just taken one from the cache.
	time.AfterFunc(time.Second, d.cache.clear(time.Now().Add(cacheIdle)))
}

// Close implements driver.Dialect.
func (d *Dialect) Close() error {
	if d.cache != nil {
		d.cache.clear(time.Now().AddDate(100, 0, 0))()
	}
	return nil
}

// Exec runs statements in order, up to the first that fails.
func Exec(ctx context.Context, db DBTX, statements ...string) error {
	for _, s := range statements {
		if _, err := db.ExecContext(ctx, s); err != nil {
			return err
		}
	}
	return nil
}
