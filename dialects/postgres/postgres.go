// Package postgres connects occ to PostgreSQL: through pgx with [Open], or through
// database/sql with [OpenSQL]. Use the one that your sqlc config's sql_package names.
//
// Nothing is kept in the session, so both work through PgBouncer in transaction mode. There,
// give pgx default_query_exec_mode=cache_describe, and lib/pq binary_parameters=yes.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/internal/deadline"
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
	d := newDialect(pool)
	var standby bool
	if err := pool.QueryRow(ctx, hasStandby).Scan(&standby); err != nil {
		return nil, cannotOpen(deadline.Cause(ctx, err))
	}
	d.standby.Note(standby)
	return occ.Open(d, config)
}

// OpenSQL returns a DB on a pool of pgx's stdlib driver or of lib/pq. The pool
// stays the caller's to close.
func OpenSQL(ctx context.Context, pool *sql.DB, config occ.Config) (*occ.DB, error) {
	e := engine
	types := new(schemaTypes)
	e.Tag = types.tag
	e.Described = types.learn
	var (
		splits, standby bool
		err             error
	)
	e.Traits.Hooks = readsContext(ctx, func(ctx context.Context) {
		splits, err = splitsStatements(ctx, pool)
		if err == nil {
			err = pool.QueryRowContext(ctx, hasStandby).Scan(&standby)
		}
	})
	if err != nil {
		return nil, cannotOpen(deadline.Cause(ctx, err))
	}
	e.Traits.Standby = new(driver.Standby)
	e.Traits.Standby.Note(standby)
	e.Isolation = func(mode driver.Mode) (sql.IsolationLevel, bool) {
		return sql.LevelReadCommitted, mode >= driver.Atomic || splits
	}
	return occ.Open(sqldb.New(pool, e), config)
}

// cannotOpen adds the way out, if occ knows one.
func cannotOpen(err error) error {
	if e, ok := errors.AsType[serverError](err); ok && unprepared[e.SQLState()] {
		return fmt.Errorf("occ: open PostgreSQL: %s: %w", poolerAdvice, err)
	}
	return fmt.Errorf("occ: open PostgreSQL: %w", err)
}

const hasStandby = "SELECT current_setting('synchronous_standby_names') <> ''"

// FOR NO KEY UPDATE lets others insert rows that refer to the locked one.
var syntax = &statement.Syntax{
	Numbered:   true,
	Shared:     "FOR SHARE",
	Exclusive:  "FOR NO KEY UPDATE",
	NoWait:     "NOWAIT",
	AsText:     "::text",
	Exact:      exactSyntax{},
	FindSchema: "SELECT nspname::text FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid WHERE c.oid = to_regclass(quote_ident($1::text))",
}

const checkDeferred = "SET CONSTRAINTS ALL IMMEDIATE"

var engine = sqldb.Engine{
	Traits:        driver.Traits{WritableCTEs: true, Settings: true, MaySkipRows: true},
	Syntax:        syntax,
	Catalog:       catalog.Postgres,
	Store:         func(db sqldb.DBTX) driver.Store { return store.New(gen.New(db)) },
	Diagnose:      diagnose,
	CheckDeferred: checkDeferred,
	CheckPath:     checkPath,
	Encode:        jsonAsText,
	Values:        sqlValues,
	LimitWait: func(ctx context.Context, tx sqldb.DBTX, wait time.Duration) (statement.Query, error) {
		return set(ctx, catalog.SQL(tx), lockTimeout(wait), true)
	},
	Set: func(ctx context.Context, tx sqldb.DBTX, settings map[string]string, restore bool) (statement.Query, error) {
		if err := checkSettingLengths(settings); err != nil {
			return statement.Query{}, err
		}
		return set(ctx, catalog.SQL(tx), settings, restore)
	},
	Migrate: func(ctx context.Context, pool *sql.DB, from int64, settings map[string]string) error {
		script, err := migration(from, settings)
		if err != nil {
			return err
		}
		return sqldb.Exec(ctx, pool, script)
	},
}

// migration returns a script, which the server runs as one transaction. The lock's number
// spells "occkit". A statement that waits for a table makes its writers wait too, so it
// soon gives up, and occ tries again.
func migration(from int64, settings map[string]string) (string, error) {
	migrations, err := schema.Migrations("postgresql")
	if err != nil {
		return "", err
	}
	script := "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;\n"
	if path, ok := settings["search_path"]; ok { // but not the role, which may not change the schema
		script += fmt.Sprintf("SELECT set_config('search_path', convert_from(decode('%x', 'hex'), 'UTF8'), true);\n", path)
	}
	return script + `SELECT pg_advisory_xact_lock(x'6f63636b6974'::bigint);
SET LOCAL lock_timeout = '500ms';
-- New tables go beside the old, wherever on the path those are.
SELECT set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class WHERE oid = to_regclass('occ_schema');
` + strings.Join(migrations[from:], ""), nil
}
