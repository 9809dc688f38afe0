// Package schema holds the migrations that make occkit's own tables, whose names
// begin with occ_. DB.Migrate applies them, and `occ schema` prints them.
package schema

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

//go:embed */*.sql
var files embed.FS

// Migrations returns an engine's migrations in order; the first makes version 1.
// The engine is "postgresql", "mysql" or "sqlite". Each statement of a migration ends
// with a semicolon and a line break.
func Migrations(engine string) ([]string, error) {
	entries, err := fs.ReadDir(files, engine)
	if err != nil || engine == "." {
		return nil, fmt.Errorf("there is no engine %q: choose postgresql, mysql or sqlite", engine)
	}
	migrations := make([]string, len(entries))
	for i, entry := range entries {
		text, err := files.ReadFile(engine + "/" + entry.Name())
		if err != nil {
			return nil, err
		}
		migrations[i] = string(text)
	}
	return migrations, nil
}

// SQL returns all of an engine's migrations as one script.
func SQL(engine string) (string, error) {
	migrations, err := Migrations(engine)
	return strings.Join(migrations, "\n"), err
}
