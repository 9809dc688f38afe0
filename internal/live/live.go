// Package live reads a running database's catalog for the command line.
package live

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/driver"
)

// A DB is the database that --db names.
type DB struct {
	dburl.Source
	pool *sql.DB
}

// Open connects to a database. It does not create a SQLite file.
func Open(ctx context.Context, url string) (*DB, error) {
	source, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	if source.Engine == dburl.SQLite {
		file, _, _ := strings.Cut(strings.TrimPrefix(source.DSN, "file:"), "?")
		if _, err := os.Stat(file); err != nil {
			return nil, fmt.Errorf("cannot open the database: %w", err)
		}
	}
	pool, err := source.Open()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if err := pool.PingContext(ctx); err != nil {
		_ = pool.Close()
		return nil, fmt.Errorf("cannot connect to the database: %w", err)
	}
	return &DB{source, pool}, nil
}

// Close closes the connections.
func (db *DB) Close() error { return db.pool.Close() }

// Library returns the library's view of the database.
func (db *DB) Library(ctx context.Context) (*occ.DB, error) {
	return db.Connect(ctx, db.pool, occ.Config{})
}

// Describe reads a table's columns and keys.
func (db *DB) Describe(ctx context.Context, schema, name string) (driver.Table, error) {
	return engines[db.Engine].Describe(ctx, catalog.SQL(db.pool), schema, name)
}

// IsUnique reports whether key includes one of the unique sets of columns.
func IsUnique(unique [][]string, key []string) bool {
	return slices.ContainsFunc(unique, func(set []string) bool {
		return !slices.ContainsFunc(set, func(column string) bool { return !Contains(key, column) })
	})
}

// Contains reports whether a column is among names, in any letter case.
func Contains(names []string, column string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column) })
}

// Triggers returns the names of a table's triggers that are enabled.
func (db *DB) Triggers(ctx context.Context, schema, name string) ([]string, error) {
	rows, err := catalog.SQL(db.pool)(ctx, engines[db.Engine].triggers, schema, name)
	return slices.Concat(rows...), err
}

// Default returns the expression that a column has for its default.
func (db *DB) Default(ctx context.Context, schema, name, column string) (string, error) {
	rows, err := catalog.SQL(db.pool)(ctx, engines[db.Engine].fallback, schema, name, column)
	return strings.Join(slices.Concat(rows...), ""), err
}

// A ForeignKey is a constraint whose actions, such as "SET NULL", fire no trigger.
type ForeignKey struct{ Name, OnUpdate, OnDelete string }

// SilentKeys returns a table's foreign keys, on the engine where they fire no trigger.
func (db *DB) SilentKeys(ctx context.Context, schema, name string) (keys []ForeignKey, _ error) {
	if db.Engine != dburl.MySQL {
		return nil, nil
	}
	rows, err := catalog.SQL(db.pool)(ctx, `
SELECT constraint_name, update_rule, delete_rule FROM information_schema.referential_constraints
WHERE constraint_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ? ORDER BY 1`, schema, name)
	for _, r := range rows {
		keys = append(keys, ForeignKey{r[0], r[1], r[2]})
	}
	return keys, err
}

// SchemaVersion returns the version of the occ_ tables, or 0 if there are none.
func (db *DB) SchemaVersion(ctx context.Context) (version int, _ error) {
	if table, err := db.Describe(ctx, "", "occ_schema"); err != nil || len(table.Columns) == 0 {
		return 0, err
	}
	err := db.pool.QueryRowContext(ctx, "SELECT coalesce(max(version), 0) FROM occ_schema").Scan(&version)
	return version, err
}

const postgresTable = `to_regclass(concat(quote_ident(nullif($1::text, '')) || '.', quote_ident($2::text)))`

var engines = map[dburl.Engine]struct {
	catalog.Engine
	triggers, fallback string
}{
	dburl.Postgres: {
		catalog.Postgres,
		`SELECT tgname::text FROM pg_trigger WHERE tgrelid = ` + postgresTable + ` AND tgenabled IN ('O', 'A')`,
		`SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
WHERE adrelid = ` + postgresTable + ` AND attname = $3::text`,
	},
	dburl.MySQL: {
		catalog.MySQL,
		`SELECT trigger_name FROM information_schema.triggers
WHERE event_object_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND event_object_table = ?`,
		`SELECT column_default FROM information_schema.columns
WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ? AND column_name = ?`,
	},
	dburl.SQLite: {
		catalog.SQLite,
		`SELECT name FROM sqlite_schema WHERE type = 'trigger' AND ?1 IN ('', 'main') AND tbl_name = ?2 COLLATE NOCASE`,
		`SELECT dflt_value FROM pragma_table_info(?2, coalesce(nullif(?1, ''), 'main')) WHERE name = ?3`,
	},
}
