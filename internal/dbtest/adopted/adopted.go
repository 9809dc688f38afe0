// Package adopted gives a test's table the triggers that `occ adopt` installs. The SQL is
// rendered when the test runs, so it is always that of today's migration.
package adopted

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// Locate returns a table as the command line sees it. The schema is the SQL that creates it.
func Locate(t testing.TB, engine dburl.Engine, schema string, table project.Table) project.Located {
	t.Helper()
	scanned := sqlscan.Schema{Engine: engine}
	scanned.Read("schema.sql", schema)
	definition := scanned.Table(table.Schema, table.Name)
	if definition == nil {
		t.Fatalf("the schema does not create the table %s", table)
	}
	return project.Located{Table: table, Def: definition}
}

// Script returns the migration that adopts a table.
func Script(t testing.TB, engine dburl.Engine, schema string, table project.Table) migration.Script {
	t.Helper()
	script, err := migration.NewScript(Locate(t, engine, schema, table), false)
	if err != nil {
		t.Fatal(err)
	}
	return script
}

// Triggers returns what `occ adopt` runs by default once it has added the column "version".
// The schema declares that column itself, since sqlc has to see it. Rows that are inserted
// before these statements stay at version 1, like the rows of a table that is adopted in use.
//
// A table such as acme.orders is taken for a copy, in that schema, of the one that the SQL creates.
func Triggers(t testing.TB, engine dburl.Engine, schema, table string, key ...string) []string {
	t.Helper()
	entry := project.Table{Name: table, Key: key, Column: "version"}
	if namespace, name, qualified := strings.Cut(table, "."); qualified {
		entry.Schema, entry.Name = namespace, name
		schema = strings.Replace(schema, "CREATE TABLE "+name, "CREATE TABLE "+table, 1)
	}
	return Script(t, engine, schema, entry).Guards
}
