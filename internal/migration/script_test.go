package migration_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// An adopted is a table items, with row 1, that has been through its migration.
type adopted struct {
	*testing.T
	db       *sql.DB
	engine   dburl.Engine
	existing bool
	script   migration.Script
	url, ddl string
	table    project.Table
}

// eachAdopted runs a test on each server, for an added and for an existing column.
func eachAdopted(t *testing.T, test func(a adopted)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		for name, column := range map[string]string{"added": "", "existing": ", version INTEGER NOT NULL DEFAULT 1"} {
			t.Run(name, func(t *testing.T) {
				a := adopted{T: t, url: s.NewURL(t), engine: s.Engine, existing: column != ""}
				a.db = dbtest.Open(t, a.url)
				a.ddl = "CREATE TABLE items (id INTEGER PRIMARY KEY, code INTEGER UNIQUE, n INTEGER" + column + ")"
				a.table = project.Table{Name: "items", Key: []string{"id"}, Column: "version", Existing: a.existing}
				a.script = script(t, s.Engine, a.ddl, a.table, false)
				a.exec(a.ddl, "INSERT INTO items (id, code, n) VALUES (1, 1, 0)")
				a.exec(slices.Concat(a.script.Column, a.script.Guards)...)
				test(a)
			})
		}
	})
}

func script(t *testing.T, engine dburl.Engine, ddl string, table project.Table, repeatable bool) migration.Script {
	t.Helper()
	schema := sqlscan.Schema{Engine: engine}
	schema.Read("schema.sql", ddl)
	s, err := migration.NewScript(project.Located{Table: table, Def: schema.Tables[0]}, repeatable)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// upgrade applies the upgrade of a table whose triggers were named for former.
func (a adopted) upgrade(table project.Table, former string) migration.Script {
	a.Helper()
	schema := sqlscan.Schema{Engine: a.engine}
	schema.Read("schema.sql", a.ddl)
	s, err := migration.NewUpgrade(project.Located{Table: table, Def: schema.Tables[0]}, former)
	if err != nil {
		a.Fatal(err)
	}
	a.exec(s.Guards...)
	return s
}

func (a adopted) exec(statements ...string) {
	a.Helper()
	dbtest.Exec(a.T, a.db, statements...)
}

func (a adopted) number(query string) (n int64) {
	a.Helper()
	if err := a.db.QueryRowContext(a.Context(), query).Scan(&n); err != nil {
		a.Fatalf("%s: %v", query, err)
	}
	return n
}

func (a adopted) version() int64 {
	a.Helper()
	return a.number("SELECT version FROM items WHERE id = 1")
}

// rises runs statements and requires row 1 to end above where it was.
func (a adopted) rises(statements ...string) {
	a.Helper()
	before := a.version()
	a.exec(statements...)
	if after := a.version(); after <= before || after >= 1<<53 {
		a.Errorf("%q took the version from %d to %d", statements, before, after)
	}
}

func (a adopted) begin(level sql.IsolationLevel) *sql.Tx {
	a.Helper()
	tx, err := a.db.BeginTx(a.Context(), &sql.TxOptions{Isolation: level})
	if err != nil {
		a.Fatal(err)
	}
	a.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func (a adopted) in(tx *sql.Tx, statements ...string) {
	a.Helper()
	for _, s := range statements {
		if _, err := tx.ExecContext(a.Context(), s); err != nil {
			a.Fatalf("%s: %v", s, err)
		}
	}
}

const (
	insert = "INSERT INTO items (id, code, n) VALUES (1, 1, 0)"
	update = "UPDATE items SET n = n + 1 WHERE id = 1"
	remove = "DELETE FROM items WHERE id = 1"
)

func TestEveryUpdateRaisesTheVersionAndNoneTwice(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		upsert := insert + " ON CONFLICT (id) DO UPDATE SET n = 9"
		if a.engine == dburl.MySQL {
			upsert = insert + " ON DUPLICATE KEY UPDATE n = 9"
		}
		for i, statement := range []string{
			"SELECT 1", update, upsert, "UPDATE items SET n = n",
			"UPDATE items SET version = version + 1", "UPDATE items SET version = 0",
		} {
			if a.exec(statement); a.version() != int64(i+1) {
				a.Fatalf("after %s the version is %d, want %d", statement, a.version(), i+1)
			}
		}
	})
}

func TestARowThatIsCreatedAgainNeverRepeatsAVersion(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		for range 3 {
			a.rises(remove, insert)
			a.rises(update, update, "DELETE FROM items", insert)
			if a.existing { // old code names the version
				a.rises(remove, "INSERT INTO items (id, version) VALUES (1, 1)")
			}
			if a.engine != dburl.Postgres {
				a.rises("REPLACE INTO items (id, code) VALUES (1, 1)")
				a.rises("REPLACE INTO items (id, code) VALUES (2, 1)", "INSERT INTO items (id) VALUES (1)", "DELETE FROM items WHERE id = 2")
			}
		}
	})
}

func TestReplaceCountsBeforeAnyRowWasDeleted(t *testing.T) {
	for _, statements := range [][]string{
		{"REPLACE INTO items (id) VALUES (1)"},
		{"REPLACE INTO items (id, code) VALUES (2, 1)", "INSERT INTO items (id) VALUES (1)"},
	} {
		eachAdopted(t, func(a adopted) {
			if a.engine == dburl.Postgres {
				a.Skip("PostgreSQL has no REPLACE")
			}
			a.rises(statements...)
		})
	}
}

func TestSQLitesTriggersFollowTheIndexesThatATableHas(t *testing.T) {
	const ddl = `CREATE TABLE items (id INTEGER PRIMARY KEY, a TEXT, b TEXT, was TEXT, d TEXT, old TEXT, UNIQUE (a COLLATE NOCASE));
CREATE UNIQUE INDEX by_b ON items ("b" COLLATE NOCASE DESC);
CREATE UNIQUE INDEX by_c ON items (lower(was||'.'));
CREATE UNIQUE INDEX by_d ON items (d COLLATE NOCASE) WHERE items.id>=0.5 AND d IS NOT NULL;
CREATE UNIQUE INDEX by_old ON items (old);
CREATE UNIQUE INDEX IF NOT EXISTS by_old ON items (old);
DROP INDEX by_old;
ALTER TABLE items RENAME was TO c;`
	s := script(t, dburl.SQLite, ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "version"}, false)
	for _, column := range []string{"a", "b", "c", "d"} {
		a := adopted{T: t, db: dbtest.Open(t, dbtest.SQLite.NewURL(t))}
		a.exec(ddl, "INSERT INTO items (id, "+column+") VALUES (1, 'ann')")
		a.exec(slices.Concat(s.Column, s.Guards)...)
		a.rises("REPLACE INTO items (id, "+column+") VALUES (2, 'ANN')", "INSERT INTO items (id) VALUES (1)")
		// A trigger that still compared it would scan the table on each insert.
		a.exec("ALTER TABLE items DROP COLUMN old")
	}
}

func TestAKeyThatTheDatabaseHandsOutAgainDoesNotRepeatAVersion(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine != dburl.SQLite {
			a.Skip("only SQLite reuses row ids")
		}
		a.rises(remove, "INSERT INTO items (n) VALUES (0)")
	})
}

func TestANewKeyKeepsTheVersionThatItsInsertGives(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.existing {
			a.exec(remove)
		} else if a.engine != dburl.SQLite {
			a.Skip("the clock rules")
		}
		a.exec("INSERT INTO items (id, version) VALUES (2, 1)")
		if v := a.number("SELECT version FROM items WHERE id = 2"); v != 1 {
			a.Errorf("the version is %d", v)
		}
	})
}

func TestAnInsertWithAnOldSnapshotFailsOrStartsHigher(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine == dburl.SQLite {
			a.Skip("a write on SQLite has no old snapshot")
		}
		if a.exec(remove); a.existing {
			a.exec("DELETE FROM occ_items_deleted") // the snapshot knows nothing of the key
		}
		late := a.begin(sql.LevelRepeatableRead)
		a.in(late, "SELECT count(*) FROM items")
		a.exec(insert, update, update)
		seen := a.version()
		a.exec(remove)

		if _, err := late.ExecContext(a.Context(), insert); err != nil {
			if !a.existing || !strings.Contains(err.Error(), "40001") && !strings.Contains(err.Error(), "1020") {
				a.Fatal(err)
			}
			_ = late.Rollback()
			a.exec(insert)
		} else if err := late.Commit(); err != nil {
			a.Fatal(err)
		}
		if v := a.version(); v <= seen {
			a.Errorf("the new row is at %d, and the old one was seen at %d", v, seen)
		}
	})
}

func TestTransactionsOnDifferentKeysDoNotWaitForEachOther(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine == dburl.SQLite {
			a.Skip("SQLite has one writer")
		}
		// One goroutine, so a wait would end in a lock timeout.
		one, two := a.begin(sql.LevelRepeatableRead), a.begin(sql.LevelRepeatableRead)
		a.in(one, "INSERT INTO items (id) VALUES (10)")
		a.in(two, "INSERT INTO items (id) VALUES (11)", "DELETE FROM items WHERE id = 1")
		a.in(one, "INSERT INTO items (id) VALUES (12)", "DELETE FROM items WHERE id = 10")
		a.in(two, "INSERT INTO items (id) VALUES (9)")
	})
}

// Each life of the row has its own n, so a version that is seen with two has repeated.
func TestRacingDeletesAndInsertsNeverShowOneVersionForTwoRows(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine == dburl.SQLite {
			a.db.SetMaxOpenConns(1)
		}
		var lives atomic.Int64
		var seen, shared sync.Map
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for i := range 60 {
					create := fmt.Sprintf("INSERT INTO items (id, n) VALUES (1, %d)", lives.Add(1))
					if i%2 == 0 && a.engine != dburl.Postgres {
						create = strings.Replace(create, "INSERT", "REPLACE", 1)
					}
					for _, statement := range []string{create, "UPDATE items SET code = 5", remove} {
						_, _ = a.db.ExecContext(context.Background(), statement) // it may lose the race
						var version, life int64
						if a.db.QueryRowContext(context.Background(), "SELECT version, n FROM items").Scan(&version, &life) != nil {
							continue
						}
						if other, _ := seen.LoadOrStore(version, life); other != life {
							shared.Store([2]any{other, life}, version)
						}
					}
				}
			})
		}
		group.Wait()
		versions := 0
		for range seen.Range {
			versions++
		}
		// A clock gives one version to two inserts that begin in the same microsecond. That
		// happens once in many runs, where a missing guard would show in most pairs of rows.
		chances := 0
		if !a.existing && a.engine != dburl.SQLite {
			chances = 2
		}
		for rows, version := range shared.Range {
			if chances--; chances < 0 {
				a.Errorf("version %d was rows %v", version, rows)
			}
		}
		if versions < 20 {
			a.Errorf("only %d versions were seen", versions)
		}
	})
}

func TestTheWayBackLeavesNothingBehind(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		a.exec(a.script.Down...)
		a.exec(update, remove, insert)
		if a.existing && a.version() != 1 {
			a.Error("a trigger is left")
		}
		a.exec(slices.Concat(a.script.Column, a.script.Guards)...)
	})
}

func TestOddNamesStayNamesAndRepeatableGuardsRunTwice(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		const name, key, version = "o'dd \"t` $$; --", "order", "v' $$ \"`"
		q := func(name string) string { return sqlscan.Quote(s.Engine, name).SQL }
		a := adopted{T: t, db: dbtest.Open(t, s.NewURL(t))}
		ddl := fmt.Sprintf("CREATE TABLE %s (%s INTEGER, r INTEGER, %s INTEGER NOT NULL, PRIMARY KEY (%[2]s, r))", q(name), q(key), q(version))
		guards := script(t, s.Engine, ddl, project.Table{Name: name, Key: []string{key, "r"}, Column: version, Existing: true}, true).Guards
		create := "INSERT INTO " + q(name) + " VALUES (1, 1, 1)"
		a.exec(slices.Concat([]string{ddl}, guards, guards)...)
		a.exec(create, "UPDATE "+q(name)+" SET r = 1", "DELETE FROM "+q(name), create)
		if v := a.number("SELECT " + q(version) + " FROM " + q(name)); v != 2+4096 {
			t.Errorf("the version is %d, want 4098", v)
		}
	})
}

func TestPostgreSQLKeepsTheTablesFileAndNeedsNoNewGrant(t *testing.T) {
	a := adopted{T: t, db: dbtest.Open(t, dbtest.Postgres.NewURL(t))}
	const ddl, file = "CREATE TABLE items (id INTEGER PRIMARY KEY, code INTEGER, n INTEGER, rev INTEGER NOT NULL DEFAULT 1)", "SELECT pg_relation_filenode('items')"
	a.exec(ddl, insert)
	before := a.number(file)
	added := script(t, dburl.Postgres, ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "version"}, false)
	a.exec(slices.Concat(added.Column, added.Guards)...)
	if a.number(file) != before {
		t.Error("the table was rewritten")
	}
	a.exec(added.Down...)

	a.exec(script(t, dburl.Postgres, ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "rev", Existing: true}, false).Guards...)
	tx := a.begin(sql.LevelDefault) // rolled back, and the role with it
	a.in(tx, "CREATE ROLE occ_test_writer", "GRANT ALL ON items TO occ_test_writer", "SET LOCAL ROLE occ_test_writer",
		"SET LOCAL search_path = ''", "DELETE FROM public.items", "INSERT INTO public.items (id) VALUES (1)")
	var rev int
	if err := tx.QueryRowContext(t.Context(), "SELECT rev FROM public.items").Scan(&rev); err != nil || rev != 1+4096 {
		t.Errorf("got %d, %v; want 4097", rev, err)
	}
}
