package migration_test

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
)

// stamped returns an adopted SQLite table that has a version, and triggers, of the user's own.
func stamped(t *testing.T, triggers string) adopted {
	t.Helper()
	a := adopted{T: t, url: dbtest.SQLite.NewURL(t), engine: dburl.SQLite, existing: true}
	a.db = dbtest.Open(t, a.url)
	a.ddl = `CREATE TABLE items (id INTEGER PRIMARY KEY, code INTEGER UNIQUE, n INTEGER,
  updated_at TEXT, seen INTEGER, version INTEGER NOT NULL DEFAULT 1);` + triggers
	a.table = project.Table{Name: "items", Key: []string{"id"}, Column: "version", Existing: true}
	a.script = script(t, a.engine, a.ddl, a.table, false)
	a.exec(a.ddl, insert)
	a.exec(a.script.Guards...)
	return a
}

const usualStamp = `CREATE TRIGGER touch AFTER UPDATE ON items
BEGIN UPDATE items SET updated_at = CURRENT_TIMESTAMP WHERE id = NEW.id; END;`

var stampingTriggers = map[string]string{
	"the usual one": usualStamp,
	"with a condition": `CREATE TRIGGER touch AFTER UPDATE ON items FOR EACH ROW WHEN NEW.updated_at IS OLD.updated_at
BEGIN UPDATE "items" SET "updated_at" = strftime('%Y-%m-%d %H:%M:%f', 'now') WHERE rowid = OLD.rowid; END;`,
	"of some columns, and with text for an integer": `CREATE TRIGGER touch AFTER UPDATE OF n, code ON items
BEGIN UPDATE items SET updated_at = datetime('now', 'localtime'), seen = strftime('%s', 'now') WHERE NEW.id = items.id; END;`,
	"at an insert too": usualStamp + `CREATE TRIGGER born AFTER INSERT ON items
BEGIN UPDATE items SET updated_at = unixepoch(), seen = unixepoch() WHERE id = NEW.id; END;`,
}

func TestATriggerThatStampsItsRowWithTheTimeDoesNotRaiseTheVersionAgain(t *testing.T) {
	for name, triggers := range stampingTriggers {
		t.Run(name, func(t *testing.T) {
			a := stamped(t, triggers)
			for range 2 {
				returned := a.number("UPDATE items SET n = n + 1, version = version + 1 WHERE id = 1 RETURNING version")
				if a.version() != returned {
					t.Fatalf("the update returned version %d, and the row has %d", returned, a.version())
				}
			}
			if a.number("SELECT updated_at IS NOT NULL FROM items") != 1 {
				t.Error("the row was not stamped")
			}
			before := a.version()
			a.exec(update)
			if a.version() != before+1 {
				t.Errorf("a plain update took the version from %d to %d", before, a.version())
			}
			a.exec("INSERT INTO items (id) VALUES (2)")
			if version := a.number("SELECT version FROM items WHERE id = 2"); version != 1 {
				t.Errorf("a new row is at version %d", version)
			}
		})
	}
}

func TestEveryOtherWriteToAStampedRowStillRaisesTheVersion(t *testing.T) {
	for name, triggers := range stampingTriggers {
		t.Run(name, func(t *testing.T) {
			a := stamped(t, triggers)
			a.rises("UPDATE items SET updated_at = '2001-01-01'")
			a.rises("UPDATE items SET seen = 5")
			a.rises("UPDATE items SET code = 2, updated_at = CURRENT_TIMESTAMP")
			a.rises("UPDATE items SET version = 0")
			a.leaps(remove, insert)

			// A write that only sets the time is just like the trigger's, so occ must compare rows.
			want := a.whole()
			want.MayMissWrites = true
			a.sees(a.watch(), want)
		})
	}
}

func TestAColumnThatIsAddedToAStampedTableIsAGapUntilTheUpgrade(t *testing.T) {
	a := stamped(t, usualStamp)
	const addColumn = "ALTER TABLE items ADD COLUMN note TEXT;"
	a.exec(addColumn)
	a.gap(a.watch(), "column note")

	a.ddl += addColumn
	upgrade := a.upgrade(a.table, "")
	if gap := a.watch().Problem; gap != "" {
		t.Error(gap)
	}
	a.rises("UPDATE items SET note = 'x'")

	a.exec(upgrade.Down...)
	a.rises("UPDATE items SET updated_at = '2001-01-01'")
	a.exec(a.script.Down...)
	if n := a.number("SELECT count(*) FROM sqlite_schema WHERE name LIKE 'occ%'"); n != 0 {
		t.Errorf("the way back left %d objects", n)
	}
}

func TestAStampedTableThatLacksTheTriggerForItsStampsIsAGap(t *testing.T) {
	a := stamped(t, usualStamp)
	a.exec("DROP TRIGGER IF EXISTS occ_items_stamp")
	if gap := a.watch().Problem; !strings.Contains(gap, "column updated_at") {
		t.Errorf("the gap is %q", gap)
	}
}
