// Package sqldb is the dialect for every engine that is reached through
// database/sql: MySQL, SQLite, and PostgreSQL with lib/pq or pgx's stdlib driver.
//
// It implements transactions, savepoints, the statement cache and the steps of package driver
// once. An [Engine] holds what differs, which is mostly SQL:
//
//	db, err := occ.Open(sqldb.New(pool, sqldb.Engine{Syntax: …, Diagnose: …}), config)
//
// database/sql cannot pipeline, so each step is a round trip. To save some, neighbouring gets of
// one table become one SELECT, and neighbouring records one INSERT. A pool of occ's own may have a
// [Pipeline], which takes a whole batch of steps to the server at once.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"slices"
	"sync"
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
	Traits   driver.Traits
	Syntax   *statement.Syntax
	Catalog  catalog.Engine
	Store    func(DBTX) driver.Store
	Diagnose func(error) (driver.Fault, string)
	// Migrate runs the statements under a lock that other processes respect.
	Migrate func(ctx context.Context, pool *sql.DB, from int64, settings map[string]string) error
	// Isolation gives the level for a mode, or false if it needs no transaction.
	Isolation func(driver.Mode) (sql.IsolationLevel, bool)
	// LimitWait makes the locking reads that follow wait at most for the given time. It
	// returns the statement that undoes this, if any. A rollback must undo it too,
	// since database/sql may return the connection to the pool at any moment.
	LimitWait func(ctx context.Context, tx DBTX, wait time.Duration) (undo statement.Query, err error)
	// LimitQuery is instead of LimitWait, where the limit can be part of the read.
	LimitQuery func(query string, wait time.Duration) string

	// Prepare turns the statement cache on.
	Prepare bool
	// Pipeline sends the steps of a batch together, except in the caller's transaction. It is for an
	// engine with no Set, Tag, LockWaits, Begin or Watched.
	Pipeline Pipeline
	// Enter waits until a Conn may take a connection. Leave is called when it
	// has given that back, with its last failure.
	Enter func(ctx context.Context, mode driver.Mode) (leave func(error), err error)
	// LockWaits keeps the waits for locks within the context, where the driver does not. It is for
	// an engine with one isolation level, no Set and no Tag: a conn that uses it applies none of those.
	LockWaits LockWaits
	// NoSpare says that a connection from outside the pool could not reach the same data.
	NoSpare bool
	// Begin runs first in each transaction of ours, except in those that Watched begins.
	Begin func(ctx context.Context, tx DBTX, mode driver.Mode) error
	// Watched, if set, runs each transaction of ours that writes. It is for an engine with no Set.
	Watched *Watched
	// BeginLocking starts a Locking transaction, where the driver's own way may wait. It needs LockWaits.
	BeginLocking string
	// Alive fails if the transaction has ended. It is for engines that end one
	// without notice, and then commit each statement that follows.
	Alive func(ctx context.Context, tx DBTX) error
	// IsMissingSavepoint recognizes the error for a savepoint that does not exist. It is for an engine
	// that forgets at once a savepoint which is set outside a transaction. Where occ sets one anyway,
	// that is a cheaper test than Alive.
	IsMissingSavepoint func(error) bool
	// Set applies settings until the transaction ends. With restore, it returns the
	// statement that sets them back sooner.
	Set func(ctx context.Context, tx DBTX, settings map[string]string, restore bool) (undo statement.Query, err error)
	// CheckDeferred is the statement of a driver.Step that has that set.
	CheckDeferred string
	// CheckPath returns the statement of a driver.Step that has one.
	CheckPath func(settings map[string]string, check *driver.PathCheck) statement.Query
	// Tag returns a comment to end each statement of a Conn with, or nothing. It keeps apart
	// what the driver would prepare only once.
	Tag func(driver.Access) string
	// Described is told of each table that has been read from the catalog.
	Described func(context.Context, catalog.Query, driver.Table) error
	// CheckSpec says why the pool cannot serve a table, if it cannot.
	CheckSpec func(driver.Spec) error
	// Encode is for statement.Builder.
	Encode func(driver.Column, any) any
	// Values guards arguments, and explains their refusal.
	Values Values
}

// Watched is how to run a transaction that the server may end between any two statements,
// with no error, as a node of a Galera cluster does. occ watches for that with Intact.
type Watched struct {
	// Begin starts it so that no statement can commit by itself, and Reset undoes that afterwards.
	Begin []string
	Reset string
	// Intact fails with ErrEnded unless it is still the one that began.
	Intact func(ctx context.Context, tx DBTX) error
	// Unjoinable, if set, says why a caller's transaction cannot be written in.
	Unjoinable error
}

// ErrEnded says that the database has ended a transaction without an error at the time.
var ErrEnded = errors.New("the database has rolled the transaction back")

// A Dialect implements driver.Dialect.
type Dialect struct {
	engine Engine
	pool   *sql.DB
	owned  *ownPool // nil if the pool is the service's
	spare  *sql.DB  // nil if there can be none
	cache  *cache   // nil without Engine.Prepare
	echo   *echoPool
	tables describedTables
	// textLayouts holds a *textLayout for each *driver.Layout that has been read in a batch.
	textLayouts sync.Map
	// captureOwn is capture for a query on the occ_ tables.
	captureOwn func(func(driver.Store) error) statement.Query
}

// New returns the dialect of an engine on a pool.
func New(pool *sql.DB, engine Engine) *Dialect {
	d := &Dialect{engine: engine, pool: pool, echo: newEchoPool()}
	d.captureOwn = func(query func(driver.Store) error) statement.Query {
		return d.capture(func(tx any) error { return query(engine.Store(tx.(DBTX))) })
	}
	if engine.Prepare {
		d.cache = &cache{pool: pool, entries: map[string]*entry{}}
	}
	if !engine.NoSpare {
		d.spare = openSpare(pool)
	}
	return d
}

// Unhooked reports whether a pool is known to treat every context alike: it keeps connections
// for whoever comes next, and those are of one of some drivers, with no wrapper around them.
func Unhooked(ctx context.Context, pool *sql.DB, drivers ...string) bool {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return false
	}
	unwrapped := false
	_ = conn.Raw(func(raw any) error {
		t := reflect.TypeOf(raw)
		unwrapped = t.Kind() == reflect.Pointer && slices.Contains(drivers, t.Elem().PkgPath())
		return nil
	})
	droppedBefore := pool.Stats().MaxIdleClosed
	if err := conn.Close(); err != nil {
		return false
	}
	keepsConnections := pool.Stats().MaxIdleClosed == droppedBefore
	return unwrapped && keepsConnections
}

// Traits implements driver.Dialect.
func (d *Dialect) Traits() driver.Traits { return d.engine.Traits }

// Diagnose implements driver.Dialect.
func (d *Dialect) Diagnose(err error) (driver.Fault, string) {
	for _, transient := range []error{ErrEnded, errNewFloat} {
		if errors.Is(err, transient) {
			return driver.Transient, transient.Error()
		}
	}
	return d.engine.Diagnose(err)
}

// Migrate implements driver.Dialect.
func (d *Dialect) Migrate(ctx context.Context, from int64, settings map[string]string) error {
	return d.engine.Migrate(ctx, d.pool, from, settings)
}

// Shed gives the cached statements back to the server, and prepares no more for a while.
func (d *Dialect) Shed() {
	// Not at once, since another call may have just taken one from the cache.
	closeStatements := d.cache.clear(time.Now().Add(cacheIdle))
	time.AfterFunc(time.Second, closeStatements)
}

// Close implements driver.Dialect.
func (d *Dialect) Close() error {
	if d.cache != nil {
		forGood := time.Now().AddDate(100, 0, 0)
		closeStatements := d.cache.clear(forGood)
		closeStatements()
	}
	d.echo.close()
	var errs []error
	if d.spare != nil {
		errs = append(errs, d.spare.Close())
	}
	if d.owned != nil {
		errs = append(errs, d.owned.close())
	}
	return errors.Join(errs...)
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

// Upgrade runs the statements of migrations. It passes over a column that is there
// already, since only PostgreSQL can be told to.
func Upgrade(ctx context.Context, db DBTX, statements []string, duplicateColumn func(error) bool) error {
	for _, s := range statements {
		if err := Exec(ctx, db, s); err != nil && !duplicateColumn(err) {
			return err
		}
	}
	return nil
}
