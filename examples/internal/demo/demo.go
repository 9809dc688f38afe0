// Package demo sets up the database of an example.
package demo

import (
	"context"
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A Database is a pool, with occ opened on it.
type Database struct {
	DB     *occ.DB
	Pool   *sql.DB
	Engine dburl.Engine

	tempDir string // holds a temporary SQLite file, or is empty
}

// Open connects to a URL or, if that is empty, to a temporary SQLite file. It drops
// the example's tables, children first, with all that occ knows of them, and makes
// them again from schema/ENGINE.sql.
func Open(ctx context.Context, url string, config occ.Config, schema fs.FS, tables ...string) (*Database, error) {
	d := &Database{}
	if err := d.connect(ctx, url, config); err != nil {
		d.Close()
		return nil, err
	}
	if err := d.reset(ctx, schema, tables); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Database) connect(ctx context.Context, url string, config occ.Config) (err error) {
	if url == "" {
		d.tempDir, err = os.MkdirTemp("", "occ-example-")
		if err != nil {
			return err
		}
		url = "sqlite:" + filepath.Join(d.tempDir, "example.db")
	}
	source, err := dburl.Parse(url)
	if err != nil {
		return err
	}
	d.Engine = source.Engine
	d.Pool, err = source.Open()
	if err != nil {
		return err
	}
	d.DB, err = source.Connect(ctx, d.Pool, config)
	if err != nil {
		return err
	}
	return d.DB.Migrate(ctx)
}

func (d *Database) reset(ctx context.Context, schema fs.FS, tables []string) error {
	for _, table := range tables {
		if err := d.drop(ctx, table); err != nil {
			return err
		}
	}
	engine := strings.Replace(string(d.Engine), "postgresql", "postgres", 1)
	script, err := fs.ReadFile(schema, "schema/"+engine+".sql")
	if err != nil {
		return err
	}
	return d.Exec(ctx, strings.Split(string(script), ";")...)
}

// drop removes a table, and the records that an earlier run of the example has left about it.
func (d *Database) drop(ctx context.Context, table string) error {
	// In the audit log, a tenant's name and a unit separator come before the table's name.
	ofAnyTenant := "%\x1f" + strings.ReplaceAll(table, "_", "!_")
	return d.Exec(ctx,
		"DROP TABLE IF EXISTS "+table,
		"DELETE FROM occ_audit WHERE table_name = '"+table+"' OR table_name LIKE '"+ofAnyTenant+"' ESCAPE '!'",
		"DELETE FROM occ_leases WHERE table_name = '"+table+"'",
		"DELETE FROM occ_reviews WHERE table_name = '"+table+"'",
	)
}

// Exec runs some statements on the pool, and skips those that are blank.
func (d *Database) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if strings.TrimSpace(statement) == "" {
			continue
		}
		if _, err := d.Pool.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the database, and removes it if it is temporary.
func (d *Database) Close() {
	if d.DB != nil {
		_ = d.DB.Close()
	}
	if d.Pool != nil {
		_ = d.Pool.Close()
	}
	if d.tempDir != "" {
		_ = os.RemoveAll(d.tempDir)
	}
}
