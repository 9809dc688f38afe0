package migration_test

import (
	"crypto/rand"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ/driver"
)

var catalogs = map[dburl.Engine]catalog.Engine{dburl.Postgres: catalog.Postgres, dburl.MySQL: catalog.MySQL, dburl.SQLite: catalog.SQLite}

func (a adopted) watchOf(table, key, version string) driver.Versioning {
	a.Helper()
	guards, err := catalogs[a.engine].Probing(a.db).Guards(a.Context(), catalog.SQL(a.db), "", table, []string{key}, version)
	if err != nil {
		a.Fatal(err)
	}
	return guards.Versioning
}

func (a adopted) watch() driver.Versioning {
	a.Helper()
	return a.watchOf("items", "id", "version")
}

// whole is the Watch of a table that has all of today's triggers.
func (a adopted) whole() driver.Versioning {
	switch {
	case a.existing:
		return driver.Versioning{RecreationGap: 4096}
	case a.engine == dburl.SQLite:
		return driver.Versioning{RecreationGap: 1_000_000}
	}
	return driver.Versioning{StartsAtClock: true}
}

func (a adopted) sees(got, want driver.Versioning) {
	a.Helper()
	if got != want {
		a.Errorf("got %+v, want %+v", got, want)
	}
}

func (a adopted) gap(got driver.Versioning, text string) {
	a.Helper()
	if !strings.Contains(got.Problem, text) {
		a.Errorf("got %+v, want a gap with %q", got, text)
	}
}

// released puts the first release's triggers in the place of today's, and returns their way back.
func (a adopted) released() (down []string) {
	a.Helper()
	return a.install(a.fixtureOf("v1"))
}

// fixtureOf returns the name of the fixture that has a release's migration for this kind of table.
func (a adopted) fixtureOf(release string) string {
	kind := map[bool]string{false: "_added", true: "_existing"}[a.existing]
	return release + "/" + string(a.engine) + kind
}

// install puts a fixture's triggers in the place of today's, and returns their way back.
func (a adopted) install(fixture string) (down []string) {
	a.Helper()
	text, err := os.ReadFile("testdata/" + fixture + ".sql")
	if err != nil {
		a.Fatal(err)
	}
	up, back, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n\n-- down\n")
	a.exec(slices.Concat(a.script.Down, strings.Split(up, "\n\n"))...)
	return strings.Split(back, "\n\n")
}

func TestWatchKnowsTodaysTriggersAndTheFirstReleases(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		want := a.whole()
		a.sees(a.watch(), want)
		if a.released(); a.existing {
			want.RecreationGap = 1
		}
		a.sees(a.watch(), want)
	})
}

func TestWatchKnowsTheTriggersOfFormatsTwoAndThree(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		for _, release := range []string{"v2", "v3"} {
			a.install(a.fixtureOf(release))
			a.sees(a.watch(), a.whole())
			a.rises(update)
		}
	})
	t.Run("stamped", func(t *testing.T) {
		a := stamped(t, usualStamp)
		want := a.watch()
		a.install("v3/sqlite_stamped")
		a.sees(a.watch(), want)
		a.rises(update)
	})
}

// asWriter returns a as a MySQL user who may read and write rows, and no more.
func (a adopted) asWriter() adopted {
	a.Helper()
	u, _ := url.Parse(a.url)
	name := "occ_test_" + strings.ToLower(rand.Text()[:12])
	user := "'" + name + "'@'127.0.0.1'"
	a.exec("CREATE USER "+user, "GRANT SELECT, INSERT, UPDATE, DELETE ON "+u.Path[1:]+".* TO "+user)
	admin := a
	a.Cleanup(func() { admin.exec("DROP USER " + user) })
	u.User = url.User(name)
	a.db = dbtest.Open(a.T, u.String())
	return a
}

func TestAMigrationThatStoppedIsAGapEvenWherePrivilegesHideTriggers(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		writer := a
		if a.engine == dburl.MySQL {
			writer = a.asWriter()
		}
		a.exec(slices.Concat(a.script.Down, a.script.Column)...)
		for _, statement := range a.script.Guards {
			// A step that is left may only add to a guard which is whole without it.
			if w := writer.watch(); w.Problem == "" {
				a.rises(update)
				a.rises(remove, insert)
			} else {
				a.gap(w, "occ upgrade")
			}
			if a.engine == dburl.MySQL {
				a.gap(writer.watch(), "sees no triggers")
			}
			a.exec(statement)
		}
		a.sees(writer.watch(), a.whole())
		a.released()
		if w := writer.watch(); w.Problem != "" {
			a.Errorf("the first release's table has the gap %q", w.Problem)
		}
	})
}

func TestATriggerThatIsOffOrDoesSomethingElseIsAGap(t *testing.T) {
	const later = `CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN %; RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION f()`
	changes := map[dburl.Engine][]struct{ sql, gap string }{
		dburl.Postgres: {
			{"DROP TRIGGER occ_items_update ON items", "missing"},
			{"ALTER TABLE items DISABLE TRIGGER occ_items_update", "disabled"},
			{"ALTER TABLE items ENABLE REPLICA TRIGGER occ_items_update", "disabled"},
			{"CREATE OR REPLACE FUNCTION occ_items_update() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'", "does not fit"},
			{"DROP TRIGGER occ_items_update ON items; CREATE TRIGGER occ_items_update BEFORE UPDATE OF n ON items " +
				"FOR EACH ROW WHEN (NEW.version <= OLD.version) EXECUTE FUNCTION occ_items_update()", "missing"},
			{"CREATE TABLE late () INHERITS (items)", "child table late"},
			{strings.Replace(later, "%", "NEW.version := OLD.version", 1), "touch runs after"},
			{strings.Replace(later, "%", "NEW := OLD; NEW.n := 1", 1), "touch runs after"},
			{strings.Replace(later, "%", "NEW.version = OLD.version + 1", 1), ""},
			{strings.Replace(later, "%", "IF NEW.version = 3 THEN NEW.n := 1; END IF", 1), ""},
		},
		dburl.MySQL: {
			{"DROP TRIGGER occ_items_update", "missing"},
			{"DROP TRIGGER occ_items_update; CREATE TRIGGER occ_items_update BEFORE UPDATE ON items FOR EACH ROW SET @n = 1", "does not fit"},
			{"CREATE TRIGGER touch BEFORE UPDATE ON items FOR EACH ROW SET NEW.version = OLD.version", "touch runs after"},
			{"CREATE TRIGGER touch BEFORE UPDATE ON items FOR EACH ROW PRECEDES occ_items_update SET NEW.version = OLD.version", ""},
			{"CREATE TRIGGER touch BEFORE UPDATE ON items FOR EACH ROW SET NEW.version = OLD.version + 1", ""},
		},
		dburl.SQLite: {
			{"DROP TRIGGER occ_items_update", "missing"},
			{"DROP TRIGGER occ_items_delete", "missing"},
			{"DROP TRIGGER occ_items_update; CREATE TRIGGER occ_items_update AFTER UPDATE ON items BEGIN SELECT 1; END", "does not fit"},
			{"CREATE UNIQUE INDEX by_n ON items (n)", "unique indexes"},
			{"CREATE UNIQUE INDEX by_code ON items (code COLLATE NOCASE)", "unique indexes"},
			{"CREATE INDEX by_n ON items (n)", ""},
			{"CREATE TRIGGER touch AFTER UPDATE ON items BEGIN UPDATE items SET version = OLD.version WHERE id = NEW.id; END", ""},
		},
	}
	eachAdopted(t, func(a adopted) {
		for _, c := range changes[a.engine] {
			a.Log(c.sql)
			if a.engine == dburl.MySQL {
				a.exec(strings.Split(c.sql, "; ")...)
			} else {
				a.exec(c.sql)
			}
			if a.gap(a.watch(), c.gap); c.gap == "" {
				a.sees(a.watch(), a.whole())
				a.rises(update)
			}
			if a.engine == dburl.Postgres {
				a.exec("DROP FUNCTION IF EXISTS f CASCADE", "DROP TABLE IF EXISTS late")
			} else {
				a.exec("DROP TRIGGER IF EXISTS touch")
			}
			if a.engine == dburl.SQLite {
				a.exec("DROP INDEX IF EXISTS by_n", "DROP INDEX IF EXISTS by_code")
			}
			a.upgrade(a.table, "")
			a.sees(a.watch(), a.whole())
		}
	})
}

func TestAnUpgradeMendsARenameAndKeepsTheVersionsOfDeletedRows(t *testing.T) {
	for _, release := range []bool{true, false} {
		eachAdopted(t, func(a adopted) {
			if release {
				a.released()
			}
			a.exec(update, update)
			last := a.version()
			a.exec(remove)
			renames := []string{"ALTER TABLE items RENAME COLUMN id TO number", "ALTER TABLE items RENAME COLUMN version TO rev", "ALTER TABLE items RENAME TO things"}
			table, key, version := "items", "id", "version"
			for i, rename := range renames {
				a.exec(rename)
				*[]*string{&key, &version, &table}[i] = []string{"number", "rev", "things"}[i]
				if w := a.watchOf(table, key, version); w.Problem == "" { // then writes still work
					a.exec("INSERT INTO "+table+" ("+key+") VALUES (7)", "UPDATE "+table+" SET n = 1", "DELETE FROM "+table)
				}
				a.ddl += ";\n" + rename
				next := a.table
				next.Name, next.Key, next.Column = table, []string{key}, version
				a.upgrade(next, "items")
				a.sees(a.watchOf(table, key, version), a.whole())
			}
			a.exec("INSERT INTO things (number) VALUES (1)")
			if v := a.number("SELECT rev FROM things"); v <= last || v-last < a.whole().RecreationGap {
				a.Errorf("the key was at %d, and starts again at %d", last, v)
			}
		})
	}
}

func TestTheFirstReleasesWayBackStillRunsAfterThatOfAnUpgrade(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		down := a.released()
		a.exec(slices.Concat(a.upgrade(a.table, "").Down, down)...)
		a.exec(update, remove, insert)
		a.gap(a.watch(), "missing")
	})
}
