// Package livedb reads a running database's catalog for the command line.
//
// A project's files say what a database should hold, and not what it does hold: a migration
// may never have run, or someone may have changed a table by hand. So commands that are given
// --db ask the database itself. This package opens it, and runs the queries of package catalog,
// which are those that the library runs when it opens a table.
package livedb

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

// connectTimeout limits how long Open waits for a server to answer.
const connectTimeout = 15 * time.Second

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
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := pool.PingContext(ctx); err != nil {
		_ = pool.Close()
		return nil, fmt.Errorf("cannot connect to the database: %w", err)
	}
	return &DB{Source: source, pool: pool}, nil
}

// Close closes the connections.
func (db *DB) Close() error { return db.pool.Close() }

// Library opens an [occ.DB] on the same connections.
func (db *DB) Library(ctx context.Context) (*occ.DB, error) {
	return db.Connect(ctx, db.pool, occ.Config{})
}

// Describe reads a table's columns and keys.
func (db *DB) Describe(ctx context.Context, schema, name string) (driver.Table, error) {
	table, err := engines[db.Engine].Describe(ctx, catalog.SQL(db.pool), schema, name)
	// A part of an index that is an expression has no name.
	table.Unique = slices.DeleteFunc(table.Unique, func(set []string) bool { return slices.Contains(set, "") })
	return table, err
}

// IsUnique reports whether key includes one of the unique sets of columns.
func IsUnique(unique [][]string, key []string) bool {
	return slices.ContainsFunc(unique, func(set []string) bool { return ContainsAll(key, set) })
}

// ContainsAll reports whether each of the columns is among names, in any letter case.
func ContainsAll(names, columns []string) bool {
	for _, column := range columns {
		if !Contains(names, column) {
			return false
		}
	}
	return true
}

// Contains reports whether a column is among names, in any letter case.
func Contains(names []string, column string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column) })
}

// Guards reads the triggers and the default that keep a table's version rising.
func (db *DB) Guards(ctx context.Context, schema, name string, key []string, version string) (catalog.Guards, error) {
	return engines[db.Engine].Guards(ctx, catalog.SQL(db.pool), schema, name, key, version)
}

// Formats returns the format of the occ_ tables, and the oldest that a release must know to
// use them. Both are 0 if there are none.
func (db *DB) Formats(ctx context.Context) (applied, oldest int, err error) {
	applied, err = db.highestVersion(ctx, "occ_migrations")
	if err != nil {
		return 0, 0, err
	}
	oldest, err = db.highestVersion(ctx, "occ_schema")
	if err != nil {
		return 0, 0, err
	}
	return max(applied, oldest), oldest, nil
}

// highestVersion returns the highest version in one of occ's tables, or 0 if that is empty or missing.
func (db *DB) highestVersion(ctx context.Context, name string) (int, error) {
	table, err := db.Describe(ctx, "", name)
	if err != nil || len(table.Columns) == 0 {
		return 0, err
	}
	var version int
	err = db.pool.QueryRowContext(ctx, "SELECT coalesce(max(version), 0) FROM "+name).Scan(&version)
	return version, err
}

// An AuditSequence is the sequence that numbers PostgreSQL's occ_audit.
type AuditSequence struct {
	Name     string // as a statement spells it
	Readable bool   // whether this user may read both it and the table
	Behind   bool   // whether it would give out a number that is not above every entry's
}

// AuditSequence compares the sequence with the entries. It reads the whole of the table's index.
func (db *DB) AuditSequence(ctx context.Context) (s AuditSequence, err error) {
	err = db.pool.QueryRowContext(ctx, `
SELECT name, has_sequence_privilege(name, 'SELECT') AND has_table_privilege('occ_audit', 'SELECT')
FROM pg_get_serial_sequence('occ_audit', 'id') name`).Scan(&s.Name, &s.Readable)
	if err != nil || !s.Readable {
		return s, err
	}
	// The entries come first, or one that is written in between would seem to be ahead.
	var highest, next int64
	if err := db.pool.QueryRowContext(ctx, "SELECT coalesce(max(id), 0) FROM occ_audit").Scan(&highest); err != nil {
		return s, err
	}
	err = db.pool.QueryRowContext(ctx, "SELECT last_value + is_called::int FROM "+s.Name).Scan(&next)
	s.Behind = next <= highest
	return s, err
}

var engines = map[dburl.Engine]catalog.Engine{
	dburl.Postgres: catalog.Postgres,
	dburl.MySQL:    catalog.MySQL,
	dburl.SQLite:   catalog.SQLite,
}
