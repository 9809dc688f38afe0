// Package mysql connects occ to MySQL and MariaDB, through
// github.com/go-sql-driver/mysql. Importing it registers the "mysql" driver of
// database/sql.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/dialects/internal/store"
	gen "github.com/occkit/occkit/gen/mysql"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/schema"
)

// Open returns a DB on a pool, which stays the caller's to close.
func Open(ctx context.Context, pool *sql.DB, config occ.Config) (*occ.DB, error) {
	s, err := inspect(ctx, pool)
	if err != nil {
		return nil, fmt.Errorf("occ: open MySQL: %w", err)
	}
	var d *sqldb.Dialect
	// The dialect gives its prepared statements up when the server has run out of them.
	shed := func(err error) {
		if number(err) == tooManyStatements {
			d.Shed()
		}
	}
	d = sqldb.New(pool, sqldb.Engine{
		Traits:     driver.Traits{Snapshots: true},
		Syntax:     syntax,
		Catalog:    catalog.MySQL,
		Store:      func(db sqldb.DBTX) driver.Store { return store.New(gen.New(db)) },
		Diagnose:   diagnose,
		Migrate:    migrate,
		Isolation:  s.isolation,
		LimitQuery: s.limitQuery,
		Prepare:    true,
		Begin:      s.begin,
		Alive:      alive,
		Enter:      func(context.Context, driver.Mode) (func(error), error) { return shed, nil },
	})
	return occ.Open(d, config)
}

// MariaDB has no FOR SHARE.
var syntax = &statement.Syntax{Backslashes: true, ForceIndex: true, Shared: "LOCK IN SHARE MODE", Exclusive: "FOR UPDATE", NoWait: "NOWAIT"}

// A session is what the pool's connections are like.
type session struct {
	mariaDB bool
	dirty   bool // a statement outside a transaction reads uncommitted data
	manual  bool // autocommit is off, so any statement starts a transaction
}

func inspect(ctx context.Context, pool *sql.DB) (session, error) {
	rows, err := catalog.SQL(pool)(ctx,
		"SHOW VARIABLES WHERE Variable_name IN ('version', 'autocommit', 'transaction_isolation', 'tx_isolation')")
	var s session
	for _, row := range rows {
		s.mariaDB = s.mariaDB || strings.Contains(row[1], "MariaDB")
		s.dirty = s.dirty || row[1] == "READ-UNCOMMITTED"
		s.manual = s.manual || row[1] == "OFF"
	}
	return s, err
}

func (s session) isolation(mode driver.Mode) (sql.IsolationLevel, bool) {
	if s.manual {
		return sql.LevelDefault, true // begin sets it
	}
	if mode > driver.Atomic || s.dirty {
		return sql.LevelReadCommitted, true
	}
	// Naming a level costs a round trip, and a transaction that starts by writing
	// its row behaves alike under all of them.
	return sql.LevelDefault, mode == driver.Atomic
}

// begin starts over on a connection that may have come with a transaction open,
// in which the level cannot be set.
func (s session) begin(ctx context.Context, tx sqldb.DBTX, _ driver.Mode) error {
	if !s.manual {
		return nil
	}
	return sqldb.Exec(ctx, tx, "ROLLBACK", "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION")
}

// firstSelect matches a query up to its first word, after any comments.
var firstSelect = regexp.MustCompile(`(?is)^(\s|--[^\n]*\n|/\*.*?\*/)*select`)

// limitQuery limits the statement's time, since innodb_lock_wait_timeout counts
// whole seconds. That timeout still holds, and occ then waits again.
func (s session) limitQuery(query string, wait time.Duration) string {
	ms := max(wait.Milliseconds(), 1)
	if s.mariaDB {
		return fmt.Sprintf("SET STATEMENT max_statement_time = %.3f FOR %s", float64(ms)/1000, query)
	}
	return firstSelect.ReplaceAllString(query, fmt.Sprintf("$0 /*+ MAX_EXECUTION_TIME(%d) */", ms))
}

// alive relies on a savepoint not outlasting its statement outside a transaction.
func alive(ctx context.Context, tx sqldb.DBTX) error {
	err := sqldb.Exec(ctx, tx, "SAVEPOINT occ_alive", "RELEASE SAVEPOINT occ_alive")
	if number(err) == noSuchSavepoint {
		return sqldb.ErrEnded
	}
	return err
}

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
	script := strings.Join(migrations[from:], "") + "COMMIT"
	return sqldb.Upgrade(ctx, conn, strings.Split(script, ";\n"), func(err error) bool { return number(err) == duplicateColumn })
}
