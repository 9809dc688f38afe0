package migration_test

import (
	"slices"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
)

// leaps runs statements that put another row under key 1. It must start a whole
// leap above the row before or, where the clock rules, at the clock.
func (a adopted) leaps(statements ...string) {
	a.Helper()
	least := a.version() + a.whole().RecreationGap
	if a.whole().StartsAtClock {
		least = a.number(map[dburl.Engine]string{
			dburl.Postgres: "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint",
			dburl.MySQL:    "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
		}[a.engine])
	}
	if a.exec(statements...); a.version() < least {
		a.Errorf("after %q the version is %d, want at least %d", statements, a.version(), least)
	}
}

func TestARowThatTakesOverAKeyLeaps(t *testing.T) {
	const other = "INSERT INTO items (id, code) VALUES (2, 2)"
	eachAdopted(t, func(a adopted) {
		truncate := "TRUNCATE TABLE items"
		if a.engine == dburl.SQLite {
			truncate = "DELETE FROM items"
		}
		a.leaps(truncate, insert) // the row is older than the triggers
		a.leaps(remove, insert)
		a.leaps(remove, "INSERT INTO items (id, version) VALUES (1, 1)")
		a.leaps("UPDATE items SET id = 9", "INSERT INTO items (id) VALUES (1)", "DELETE FROM items WHERE id = 9")
		a.leaps(other, remove, "UPDATE items SET id = 1 WHERE id = 2", "UPDATE items SET code = 1")
		a.leaps(other, "UPDATE items SET id = 3 WHERE id = 1", "UPDATE items SET id = 1 WHERE id = 2", "UPDATE items SET id = 2 WHERE id = 3")
		if a.existing {
			a.exec("UPDATE items SET version = version + 50000")
			a.leaps(truncate, insert)
			a.leaps("UPDATE items SET n = 1", remove, "INSERT INTO items (id, version) VALUES (1, 60000)")
		}
		a.leaps(truncate, insert)
		if a.engine != dburl.Postgres {
			a.leaps("REPLACE INTO items (id, code, version) VALUES (1, 1, 1)")
		}
		if a.engine == dburl.SQLite {
			a.leaps(other, "UPDATE OR REPLACE items SET code = 1 WHERE id = 2", "INSERT INTO items (id) VALUES (1)", "DELETE FROM items WHERE id = 2")
			a.leaps(other, "UPDATE OR REPLACE items SET rowid = 1 WHERE id = 2")
		}
	})
}

func TestARowThatACascadeDeletedLeapsWhenItIsCreatedAgain(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine != dburl.MySQL {
			a.Skip("elsewhere a cascade fires triggers")
		}
		a.exec("CREATE TABLE owners (id INTEGER PRIMARY KEY)", "INSERT INTO owners VALUES (1)",
			"ALTER TABLE items ADD FOREIGN KEY (code) REFERENCES owners (id) ON DELETE CASCADE")
		for range 2 {
			a.leaps("DELETE FROM owners", "INSERT INTO owners VALUES (1)", insert)
		}
	})
}

func TestTheLeapSuitsTheColumnsWidth(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		for kind, leap := range map[string]int64{"BIGINT": 1_000_000, "INT": 4096, "SMALLINT": 1} {
			if s.Engine == dburl.SQLite {
				leap = max(leap, 4096) // all its integers are wide
			}
			a := adopted{T: t, db: dbtest.Open(t, s.NewURL(t)), engine: s.Engine}
			ddl := "CREATE TABLE items (id INTEGER PRIMARY KEY, code INTEGER, n INTEGER, version " + kind + " NOT NULL DEFAULT 1)"
			a.exec(ddl)
			a.exec(script(t, s.Engine, ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "version", Existing: true}, false).Guards...)
			if a.exec(insert, remove, insert); a.version() != 1+leap || a.watch().RecreationGap != leap {
				t.Errorf("a %s is at %d, with %+v; want a leap of %d", kind, a.version(), a.watch(), leap)
			}
		}
	})
}

func TestPostgreSQLsTriggersReachEveryWayOfWriting(t *testing.T) {
	const columns = "code INTEGER, n INTEGER, version INTEGER NOT NULL DEFAULT 1"
	const plain = "CREATE TABLE items (id INTEGER PRIMARY KEY, " + columns + ")"
	for name, c := range map[string]struct{ before, ddl, after, target string }{
		"a child":     {ddl: plain, after: `CREATE TABLE mid () INHERITS (items); CREATE TABLE "big \ truck" () INHERITS (mid)`, target: `"big \ truck"`},
		"a partition": {ddl: plain + " PARTITION BY RANGE (id)", after: "CREATE TABLE part PARTITION OF items DEFAULT", target: "part"},
		"the second schema of the path": {
			before: "CREATE SCHEMA first", ddl: plain, after: "SET search_path = first, public", target: "items",
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := adopted{T: t, db: dbtest.Open(t, dbtest.Postgres.NewURL(t)), engine: dburl.Postgres, existing: true}
			a.db.SetMaxOpenConns(1)
			create := "INSERT INTO " + c.target + " (id) VALUES (1)"
			a.exec(c.before, c.ddl, c.after, create)
			a.exec(script(t, a.engine, c.ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "version", Existing: true}, false).Guards...)
			a.sees(a.watch(), a.whole())
			a.rises("UPDATE " + c.target + " SET n = 1")
			a.leaps("DELETE FROM "+c.target, create)
			a.leaps("TRUNCATE "+c.target, create)
			a.leaps("TRUNCATE items", create)
		})
	}
}

func TestASessionThatPlaysAReplicaRaisesVersionsAndKeepsThoseItInserts(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine != dburl.Postgres {
			a.Skip("only PostgreSQL has the setting")
		}
		a.db.SetMaxOpenConns(1)
		a.rises("SET session_replication_role = replica", update)
		if a.exec(remove, "INSERT INTO items (id, version) VALUES (1, 7)"); a.version() != 7 {
			a.Errorf("the version is %d, and its source's is 7", a.version())
		}
	})
}

func TestAKeyWhoseTypeIsInAnotherSchemaLeaps(t *testing.T) {
	for kind, again := range map[string]string{"citext": "ANN", "ltree": "ann"} {
		a := adopted{T: t, db: dbtest.Open(t, dbtest.Postgres.NewURL(t)), engine: dburl.Postgres}
		ddl := "CREATE TABLE items (id extensions." + kind + " PRIMARY KEY, version INTEGER NOT NULL DEFAULT 1)"
		a.exec("CREATE SCHEMA extensions", "CREATE EXTENSION "+kind+" SCHEMA extensions", ddl)
		a.exec(script(t, a.engine, ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "version", Existing: true}, false).Guards...)
		a.exec("INSERT INTO items VALUES ('ann')", "DELETE FROM items", "INSERT INTO items VALUES ('"+again+"')")
		if v := a.number("SELECT version FROM items"); v != 4097 {
			t.Errorf("a %s key starts again at %d", kind, v)
		}
	}
}

func TestAComputedKeyLeapsWhenItsInputMoves(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		a := adopted{T: t, db: dbtest.Open(t, s.NewURL(t)), engine: s.Engine}
		const ddl = "CREATE TABLE items (n INTEGER, id INTEGER GENERATED ALWAYS AS (n + 1) STORED UNIQUE)"
		added := script(t, s.Engine, ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "version"}, false)
		a.exec(slices.Concat([]string{ddl, "INSERT INTO items (n) VALUES (0), (5)"}, added.Column, added.Guards)...)
		a.leaps(remove, "UPDATE items SET n = 0")
	})
}

func TestTheMigrationAppliesWhereInnoDBCannotAddAColumnInstantly(t *testing.T) {
	for server, kinds := range map[dbtest.Server][]string{
		dbtest.MariaDB: {"code TEXT UNIQUE)", "code VARCHAR(1000), UNIQUE (code))", "code TEXT, FULLTEXT (code))"},
		dbtest.MySQL: {
			"code TEXT, FULLTEXT (code))",
			"code CHAR(9), KEY ((lower(code))))",
			"code TEXT) ROW_FORMAT=COMPRESSED TABLESPACE=innodb_file_per_table", // whatever the server's default
		},
	} {
		t.Run(server.Name, func(t *testing.T) {
			a := adopted{T: t, db: dbtest.Open(t, server.NewURL(t)), engine: dburl.MySQL}
			for _, kind := range kinds {
				ddl := "CREATE TABLE items (id INTEGER PRIMARY KEY, n INTEGER, " + kind
				added := script(t, a.engine, ddl, project.Table{Name: "items", Key: []string{"id"}, Column: "version"}, false)
				a.exec(slices.Concat([]string{"DROP TABLE IF EXISTS items", ddl, insert}, added.Column, added.Guards)...)
				a.rises(update)
			}
		})
	}
}
