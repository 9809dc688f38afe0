// Package mysql connects occ to MySQL and MariaDB, through
// github.com/go-sql-driver/mysql. Importing it registers the "mysql" driver of
// database/sql.
//
// [Connect] opens a pool of occ's own, on which many statements share a round trip. [Open] uses a
// pool that the service has, one statement at a time. Both give the same results.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/dialects/internal/store"
	gen "github.com/occkit/occkit/gen/mysql"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/schema"
)

// Open returns a DB on a pool, which stays the caller's to close. Each statement there is a round
// trip, so prefer [Connect].
func Open(ctx context.Context, pool *sql.DB, config occ.Config) (*occ.DB, error) {
	engine, _, err := newEngine(ctx, pool)
	if err != nil {
		return nil, fmt.Errorf("occ: open MySQL: %w", err)
	}
	engine.Traits.NoHooks = sqldb.Unhooked(ctx, pool, "github.com/go-sql-driver/mysql")

	var d *sqldb.Dialect
	// The dialect gives its prepared statements up when the server has run out of them.
	shed := func(err error) {
		if number(err) == tooManyStatements {
			d.Shed()
		}
	}
	engine.Prepare = true
	engine.Enter = func(context.Context, driver.Mode) (func(error), error) { return shed, nil }
	d = sqldb.New(pool, engine)
	return occ.Open(d, config)
}

// newEngine inspects a pool, and returns what Open and Connect have in common.
func newEngine(ctx context.Context, pool *sql.DB) (sqldb.Engine, session, error) {
	s, err := inspect(ctx, pool)
	if err != nil {
		return sqldb.Engine{}, s, err
	}
	galera, err := inspectCluster(ctx, pool)
	if err != nil {
		return sqldb.Engine{}, s, err
	}
	return sqldb.Engine{
		Traits:             driver.Traits{LocksPastSnapshot: true, MultiPrimary: galera},
		Syntax:             syntax,
		Catalog:            catalog.MySQL,
		Store:              func(db sqldb.DBTX) driver.Store { return store.New(gen.New(db)) },
		Diagnose:           diagnose,
		Migrate:            migrate,
		Isolation:          s.isolation,
		LimitQuery:         s.limitQuery,
		Begin:              s.begin,
		Watched:            s.watched(galera),
		Alive:              alive,
		IsMissingSavepoint: isMissingSavepoint,
		CheckSpec:          s.checkSpec,
		Values:             s.values(),
	}, s, nil
}

// MariaDB has no FOR SHARE.
var syntax = &statement.Syntax{
	Backslashes: true,
	ForceIndex:  true,
	Exact:       exactSyntax{},
	Shared:      "LOCK IN SHARE MODE",
	Exclusive:   "FOR UPDATE",
	NoWait:      "NOWAIT",
	FindSchema:  "SELECT DATABASE() FROM DUAL WHERE ? IS NOT NULL",
}

// alive relies on a savepoint not outlasting its statement outside a transaction.
func alive(ctx context.Context, tx sqldb.DBTX) error {
	return probe(ctx, tx, "SAVEPOINT occ_alive", "RELEASE SAVEPOINT occ_alive")
}

// probe runs statements that miss their savepoint if the transaction has ended.
func probe(ctx context.Context, tx sqldb.DBTX, statements ...string) error {
	err := sqldb.Exec(ctx, tx, statements...)
	if isMissingSavepoint(err) {
		return sqldb.ErrEnded
	}
	return err
}

func isMissingSavepoint(err error) bool { return number(err) == noSuchSavepoint }

func migrate(ctx context.Context, pool *sql.DB, from int64, _ map[string]string) (err error) {
	migrations, err := schema.Migrations("mysql")
	if err != nil {
		return err
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// DDL commits by itself, so the lock is the session's. Its name is server-wide.
	const name = "CONCAT('occ_', LEFT(DATABASE(), 60))"
	var locked sql.NullBool
	if err := conn.QueryRowContext(ctx, "SELECT GET_LOCK("+name+", 600)").Scan(&locked); err != nil {
		return err
	}
	if !locked.Bool {
		return errors.New("occ: another process has been migrating the occ_ tables for ten minutes")
	}
	defer func() {
		err = errors.Join(err, sqldb.Exec(context.WithoutCancel(ctx), conn, "DO RELEASE_LOCK("+name+")"))
	}()
	// A statement that waits for a table makes its other users wait too, so it soon gives up,
	// and occ tries again.
	if err := sqldb.Exec(ctx, conn, "SET @occ_wait = @@lock_wait_timeout, lock_wait_timeout = 1"); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, sqldb.Exec(context.WithoutCancel(ctx), conn, "SET lock_wait_timeout = @occ_wait"))
	}()
	script := strings.Join(migrations[from:], "") + "COMMIT"
	return sqldb.Upgrade(ctx, conn, strings.Split(script, ";\n"), func(err error) bool { return number(err) == duplicateColumn })
}
