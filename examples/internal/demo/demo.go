// Package demo sets up the database of an example.
package demo

import (
	"context"
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A Database is a pool, with occ opened on it.
type Database struct {
	DB     *occ.DB
	Pool   *sql.DB
	Engine dburl.Engine

	temporary string
}

// Open connects to a URL or, if that is empty, to a temporary SQLite file. It drops
// the example's tables, children first, with all that occ knows of them, and makes
// them again from schema/ENGINE.sql.
func Open(ctx context.Context, url string, config occ.Config, schema fs.FS, tables ...string) (*Database, error) {
	d := &Database{}
	err := d.connect(ctx, url, config)
	if err == nil {
		err = d.reset(ctx, schema, tables)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Database) connect(ctx context.Context, url string, config occ.Config) (err error) {
	if url == "" {
		if d.temporary, err = os.MkdirTemp("", "occ-example-"); err != nil {
			return err
		}
		url = "sqlite:" + filepath.Join(d.temporary, "example.db")
	}
	source, err := dburl.Parse(url)
	if err != nil {
		return err
	}
	if d.Pool, err = source.Open(); err != nil {
		return err
	}
	d.Engine = source.Engine
	if d.DB, err = source.Connect(ctx, d.Pool, config); err != nil {
		return err
	}
	return d.DB.Migrate(ctx)
}

func (d *Database) reset(ctx context.Context, schema fs.FS, tables []string) error {
	script, err := fs.ReadFile(schema, "schema/"+strings.Replace(string(d.Engine), "postgresql", "postgres", 1)+".sql")
	if err != nil {
		return err
	}
	var statements []string
	for _, table := range tables {
		statements = append(statements, "DROP TABLE IF EXISTS "+table,
			"DELETE FROM occ_audit WHERE table_name = '"+table+"'",
			"DELETE FROM occ_leases WHERE table_name = '"+table+"'",
			"DELETE FROM occ_reviews WHERE table_name = '"+table+"'")
	}
	for _, statement := range slices.AppendSeq(statements, strings.SplitSeq(string(script), ";")) {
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
	if d.temporary != "" {
		_ = os.RemoveAll(d.temporary)
	}
}
