// Package postgres connects occ to PostgreSQL: through pgx with [Open], or through
// database/sql with [OpenSQL]. Use the one that your sqlc config's sql_package names.
//
// Nothing is kept in the session, so both work through PgBouncer in transaction mode.
package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/dialects/internal/store"
	gen "github.com/occkit/occkit/gen/postgres"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/schema"
)

// Open returns a DB on a pgx pool, which stays the caller's to close.
func Open(ctx context.Context, pool *pgxpool.Pool, config occ.Config) (*occ.DB, error) {
	if err := pool.Ping(ctx); err != nil {
		return nil, fmt.Errorf("occ: open PostgreSQL: %w", err)
	}
	return occ.Open(dialect{pool}, config)
}

// OpenSQL returns a DB on a pool of pgx's stdlib driver or of lib/pq. The pool
// stays the caller's to close.
func OpenSQL(ctx context.Context, pool *sql.DB, config occ.Config) (*occ.DB, error) {
	if err := pool.PingContext(ctx); err != nil {
		return nil, fmt.Errorf("occ: open PostgreSQL: %w", err)
	}
	return occ.Open(sqldb.New(pool, engine), config)
}

// FOR NO KEY UPDATE lets others insert rows that refer to the locked one.
var syntax = &statement.Syntax{
	Numbered: true, Shared: "FOR SHARE", Exclusive: "FOR NO KEY UPDATE", NoWait: "NOWAIT", Record: record,
}

var engine = sqldb.Engine{
	Syntax:   syntax,
	Catalog:  catalog.Postgres,
	Store:    func(db sqldb.DBTX) driver.Store { return store.New(gen.New(db)) },
	Diagnose: diagnose,
	Isolation: func(mode driver.Mode) (sql.IsolationLevel, bool) {
		return sql.LevelReadCommitted, mode >= driver.Atomic
	},
	LimitWait: func(ctx context.Context, tx sqldb.DBTX, wait time.Duration) (string, error) {
		return limitWait(ctx, catalog.SQL(tx), wait)
	},
	Migrate: func(ctx context.Context, pool *sql.DB, from int64) error {
		script, err := migration(from)
		if err != nil {
			return err
		}
		return sqldb.Exec(ctx, pool, script)
	},
}

// limitWait sets lock_timeout, and returns the statement that sets it back: in a
// caller's transaction it would outlast the call.
func limitWait(ctx context.Context, query catalog.Query, wait time.Duration) (undo string, err error) {
	if wait == 0 {
		return "", nil // NOWAIT does it
	}
	rows, err := query(ctx, `
SELECT format('SET LOCAL lock_timeout = %L', current_setting('lock_timeout')), set_config('lock_timeout', $1::text, true)`,
		fmt.Sprint(max(wait.Milliseconds(), 1)))
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// migration returns a script, which the server runs as one transaction. The
// lock's number spells "occkit".
func migration(from int64) (string, error) {
	migrations, err := schema.Migrations("postgresql")
	if err != nil {
		return "", err
	}
	return "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;\nSELECT pg_advisory_xact_lock(x'6f63636b6974'::bigint);\n" +
		strings.Join(migrations[from:], ""), nil
}
