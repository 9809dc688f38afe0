package conformance

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest/adopted"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
)

// A shape is one of the ways in which `occ adopt` can give a table its version.
type shape string

const (
	// addedColumn is the default: occ adds the column and its triggers. On PostgreSQL and
	// MySQL a new row starts at the clock, and not at version 1.
	addedColumn shape = "added"
	// existingColumn is --existing: the column was there, and occ adds its triggers.
	existingColumn shape = "existing"
	// noTrigger is --existing --no-trigger: a write from outside has to move the version itself.
	noTrigger shape = "no_trigger"
)

// suiteShape returns the shape in which accounts and items start. OCC_TEST_SHAPE chooses another
// than the default for a whole run. A test that depends on the shape calls reshape.
func suiteShape() shape {
	switch chosen := shape(os.Getenv("OCC_TEST_SHAPE")); chosen {
	case "":
		return addedColumn
	case addedColumn, existingColumn, noTrigger:
		return chosen
	default:
		panic(fmt.Sprintf("OCC_TEST_SHAPE is %q, and not added, existing or no_trigger", chosen))
	}
}

// adoptedKeys has the key of each table that a world adopts.
var adoptedKeys = map[string][]string{"accounts": {"id"}, "items": {"account_id", "name"}}

// entry returns the entry that occ.yaml would have for a table of this shape.
func (s shape) entry(table string) project.Table {
	return project.Table{
		Name: table, Key: adoptedKeys[table], Column: "version",
		Existing: s != addedColumn, NoTrigger: s == noTrigger,
	}
}

func (w *world) shapeOf(table string) shape {
	if changed, ok := w.reshaped[table]; ok {
		return changed
	}
	return suiteShape()
}

// adopt installs the triggers of a shape on a table that has none.
func (w *world) adopt(table string, s shape) {
	w.Helper()
	w.sql(w.adoption(table, s).Guards...)
}

// adoptions holds the migration.Script for each engine, table and shape, since every world needs some.
var adoptions sync.Map

// adoption returns the migration that gives a table a shape.
func (w *world) adoption(table string, s shape) migration.Script {
	w.Helper()
	key := fmt.Sprintln(w.server.Engine, table, s)
	if known, ok := adoptions.Load(key); ok {
		return known.(migration.Script)
	}
	script := adopted.Script(w, w.server.Engine, w.schemaText(w.schemaName()), s.entry(table))
	adoptions.Store(key, script)
	return script
}

// adoptIn gives the copy of accounts in another PostgreSQL schema the shape of the original.
func (w *world) adoptIn(schema string) {
	w.Helper()
	entry := w.shapeOf("accounts").entry("accounts")
	entry.Schema = schema
	text := strings.Replace(w.schemaText("postgres"), "CREATE TABLE accounts", "CREATE TABLE "+schema+".accounts", 1)
	w.sql(adopted.Script(w, dburl.Postgres, text, entry).Guards...)
}

// dropTriggers undoes the adoption of a table, but keeps its version column and what that holds.
func (w *world) dropTriggers(table string) {
	w.Helper()
	from := w.shapeOf(table)
	for _, statement := range w.adoption(table, from).Down {
		if !strings.Contains(statement, "DROP COLUMN") {
			w.sql(statement)
		}
	}
	if from == addedColumn && !w.on(dburl.SQLite) {
		w.sql("ALTER TABLE " + table + " ALTER COLUMN version SET DEFAULT 1")
	}
}

// reshape gives the named tables, or both accounts and items, another shape. Their rows
// keep their versions. Call it before open.
func (w *world) reshape(to shape, tables ...string) {
	w.Helper()
	if len(tables) == 0 {
		tables = []string{"accounts", "items"}
	}
	for _, table := range tables {
		if w.shapeOf(table) == to {
			continue
		}
		w.dropTriggers(table)
		w.adopt(table, to)
		w.reshaped[table] = to
	}
}

// eachShape is each, once for each of the given shapes.
func eachShape(t *testing.T, shapes []shape, test func(w *world), only ...string) {
	t.Parallel()
	for _, s := range shapes {
		t.Run(string(s), func(t *testing.T) {
			each(t, func(w *world) {
				w.reshape(s)
				test(w)
			}, only...)
		})
	}
}

// beforeAdoption runs statements while a table has no triggers, as if they had run before it
// was adopted. A row that they insert is at version 1, and one that they update keeps its version.
func (w *world) beforeAdoption(table string, statements ...string) {
	w.Helper()
	was := w.shapeOf(table)
	w.reshape(noTrigger, table)
	w.sql(statements...)
	w.reshape(was, table)
}

// firstVersion checks the version of a row that was just inserted under a key that no row has had
// before, in a table from which none has been deleted, and returns it.
func (w *world) firstVersion(table string, version int64) int64 {
	w.Helper()
	if w.shapeOf(table) != addedColumn || w.on(dburl.SQLite) {
		w.equal("the version of a new row", version, 1)
	} else if age := time.Since(time.UnixMicro(version)); age.Abs() > patience {
		w.Fatalf("a new row has version %d, which is not the time in microseconds", version)
	}
	return version
}

// version returns the stored version of an account.
func (w *world) version(id int64) int64 {
	w.Helper()
	return w.number(fmt.Sprint("SELECT version FROM accounts WHERE id = ", id))
}

func TestEachShapeTreatsAWriteFromOutsideAsItsMigrationSays(t *testing.T) {
	eachDriver(t, func(w *world) {
		for i, s := range []shape{addedColumn, existingColumn, noTrigger} {
			w.reshape(s)
			w.open(setup{}) // which refuses a table whose triggers are missing
			before := w.version(1)
			w.sql("UPDATE accounts SET beat = beat + 1 WHERE id = 1")
			w.equal(fmt.Sprint(s, ": whether the update moved the version"), w.version(1) > before, s != noTrigger)

			id := int64(10 + i)
			w.sql(fmt.Sprintf("INSERT INTO accounts (id, name) VALUES (%d, '%s')", id, s))
			w.firstVersion("accounts", w.version(id))
		}
	})
}
