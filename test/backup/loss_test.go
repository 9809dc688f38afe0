package backup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dbtest"
)

// rowsOnly is what a MySQL service's user usually holds. Without TRIGGER, it sees no trigger.
const rowsOnly = "SELECT, INSERT, UPDATE, DELETE"

func TestADumpWithoutTriggersIsRefusedByAUserWhoCannotSeeTriggers(t *testing.T) {
	onInnoDB(t, func(t *testing.T, server dbtest.Server) {
		p, source := adoptedProject(t, server, goose)
		for _, args := range [][]string{{"--skip-triggers"}, {"--skip-triggers", "--no-data"}} {
			user, _ := source.restored(args...).asNewUser(rowsOnly)
			for _, name := range tables {
				user.refuses(name, "trigger", "occ upgrade")
			}
			p.says(p.occ(1, "check", "--db", user.url), "error: orders: ", "error: items: ")
		}

		restored := source.restored("--skip-triggers")
		p.upgrade(restored)
		user, _ := restored.asNewUser(rowsOnly)
		for _, name := range tables {
			user.protects(name)
		}
	})
}

func TestATableThatIsRestoredWithoutItsTableOfDeletedRowsIsRefused(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		p, db := adoptedProject(t, server, goose)
		db.exec("DROP TABLE occ_items_deleted")
		db.refuses("items", "occ_items_deleted", "occ upgrade")
		p.upgrade(db)
		db.works()
	})
}

func TestCheckFindsAnOccTableThatARestoreLeftOut(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		p, db := adoptedProject(t, server, goose)
		db.exec("DROP TABLE occ_keys")
		p.says(p.occ(1, "check", "--db", db.url), "error: table occ_keys is missing")
	})
}

func TestCheckShowsTheDefinerAndFindsOneThatWasDropped(t *testing.T) {
	onInnoDB(t, func(t *testing.T, server dbtest.Server) {
		p := newProject(t, server, goose, createOrders+createItems)
		db := p.newDatabase()
		p.says(p.occ(0, "adopt", "orders", "--no-generate"), "user that will last")
		p.occ(0, "adopt", "items", "--existing", "--no-generate")
		deployer, account := db.asNewUser("ALL")
		p.migrate(deployer)
		p.ok(db.connect().Migrate(t.Context()))
		db.exec("INSERT INTO orders (id, n) VALUES (1, 0)", "INSERT INTO items (id, n) VALUES (1, 0)")
		p.says(p.occ(0, "check", "--strict", "--db", db.url), "The triggers of orders run as "+account)
		p.says(p.occ(0, "check", "--json", "--db", deployer.url), `"user": "`+account+`"`)

		db.exec("DROP USER " + strings.Replace(account, "127.0.0.1", "'127.0.0.1'", 1))
		p.says(p.occ(1, "check", "--db", db.url), "error: orders: ", account, "no longer exists")
		db.refuses("orders", account, "no longer exists")
		user, _ := db.asNewUser(rowsOnly)
		user.refuses("orders", "no longer exists")

		p.upgrade(db)
		db.works()
	})
}

// changeOnline does to a table what gh-ost and pt-online-schema-change do: it swaps in a copy, which
// has the triggers under the names that rename gives.
func (db database) changeOnline(table string, rename func(trigger string) string) {
	db.Helper()
	triggers, err := catalog.SQL(db.pool)(db.Context(), `
SELECT trigger_name, action_timing, event_manipulation, action_statement FROM information_schema.triggers
WHERE trigger_schema = DATABASE() AND event_object_table = ? ORDER BY action_order`, table)
	db.ok(err)
	db.exec("CREATE TABLE ghost LIKE "+table, "INSERT INTO ghost SELECT * FROM "+table)
	db.exec("RENAME TABLE "+table+" TO former, ghost TO "+table, "DROP TABLE former")
	for _, t := range triggers {
		db.exec(fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s FOR EACH ROW %s", rename(t[0]), t[1], t[2], table, t[3]))
	}
}

func TestTriggersThatAnOnlineChangeRenamedStillCountAndAnUpgradeLeavesOneSet(t *testing.T) {
	t.Parallel()
	const count = "SELECT count(*) FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
	for name, rename := range map[string]func(string) string{
		"a suffix":              func(trigger string) string { return trigger + "_gho" },
		"a suffix like our own": func(trigger string) string { return trigger + "_update" },
		"a prefix":              func(trigger string) string { return "rt_" + trigger },
	} {
		t.Run(name, func(t *testing.T) {
			onInnoDB(t, func(t *testing.T, server dbtest.Server) {
				p, db := adoptedProject(t, server, goose)
				oneSet := db.number(count)
				user, _ := db.asNewUser(rowsOnly)
				for _, table := range tables {
					db.changeOnline(table, rename)
					db.protects(table)
					user.protects(table)
				}
				p.says(p.occ(0, "check", "--db", db.url), rename("occ_orders_update"), "occ upgrade --db")

				p.upgrade(db)
				if n := db.number(count); n != oneSet {
					t.Errorf("there are %d triggers, want %d", n, oneSet)
				}
				db.works()
			})
		})
	}
}

// With two sets, each insert into items would fail.
func TestAnUpgradeThatDoesNotKnowOfRenamedTriggersStopsBeforeItAddsASecondSet(t *testing.T) {
	onInnoDB(t, func(t *testing.T, server dbtest.Server) {
		p, db := adoptedProject(t, server, golangMigrate)
		db.changeOnline("items", func(trigger string) string { return trigger + "_gho" })
		p.occ(0, "upgrade", "items")
		err := db.load(p.read("migrations/004_occ_items_upgrade.up.sql"), "--delimiter=//")
		p.says(fmt.Sprint(err), "set to the value of 'occ: the triggers have other names")
		db.protects("items")
	})
}

func TestCheckFindsATriggerThatADataOnlyRestoreNoLongerFiresForReplicas(t *testing.T) {
	p, source := adoptedProject(t, dbtest.Postgres, goose)
	target := source.restored("--schema-only")
	p.must(source.dump("--format=custom"), source.client("pg_restore"), "--data-only", "--disable-triggers", "--dbname", target.url)
	p.says(p.occ(1, "check", "--db", target.url), "error: orders: ", "ALTER TABLE orders ENABLE ALWAYS TRIGGER occ_orders_update")

	p.upgrade(target)
	target.works()
}

// Logical replication carries rows, and no sequence.
func TestCheckFindsAnAuditSequenceThatIsBehind(t *testing.T) {
	p, db := adoptedProject(t, dbtest.Postgres, goose)
	db.protects("orders")
	db.exec("ALTER TABLE occ_audit ALTER COLUMN id RESTART")
	report := p.occ(1, "check", "--db", db.url)
	p.says(report, "error: ", "sequence")

	_, remedy, _ := strings.Cut(report, "run: ")
	remedy, _, _ = strings.Cut(remedy, "\n")
	db.exec(remedy)
	db.works()
}

// The function of an existing column runs with a search path of its own.
func TestATableWhoseSchemaWasRenamedIsRefusedUntilItIsUpgraded(t *testing.T) {
	p, db := adoptedProject(t, dbtest.Postgres, goose)
	dump := db.dump()
	db.exec("ALTER SCHEMA public RENAME TO copy", "CREATE SCHEMA public")
	p.ok(db.load(dump)) // the original again, which the copy's triggers would write to
	copied := p.open(db.url + "&search_path=copy")
	copied.protects("orders")
	copied.refuses("items", "schema", "occ upgrade")

	p.upgrade(copied)
	copied.works()
}

func TestASQLiteTableThatWasRebuiltIsRefusedUntilItIsUpgraded(t *testing.T) {
	p, db := adoptedProject(t, dbtest.SQLite, goose)
	db.exec("UPDATE items SET version = 9", "DELETE FROM items WHERE id = 4")
	p.addMigration("004_rebuild", strings.Replace(createItems, "items", "rebuilt", 1)+
		"INSERT INTO rebuilt SELECT * FROM items;\nDROP TABLE items;\nALTER TABLE rebuilt RENAME TO items;\n")
	p.migrate(db)
	db.refuses("items", "missing", "occ upgrade")

	p.upgrade(db)
	db.works()
	db.exec("INSERT INTO items (id, n) VALUES (4, 0)")
	if version := db.number("SELECT version FROM items WHERE id = 4"); version <= 9 {
		t.Errorf("a key that was deleted at version 9 starts again at %d", version)
	}
}

// The table of deleted rows has a copy of the key, which would refuse what the new type allows.
func TestCheckFindsAKeyThatWasWidenedWithoutTheTableOfDeletedRows(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		if server == dbtest.SQLite {
			t.Skip("a column of SQLite's holds any value")
		}
		p, db := adoptedProject(t, server, goose)
		if server == dbtest.Postgres {
			db.exec("DROP TRIGGER occ_items_move ON items", "ALTER TABLE items ALTER COLUMN id TYPE BIGINT",
				`CREATE TRIGGER occ_items_move AFTER UPDATE ON items
FOR EACH ROW WHEN (record_ne(ROW(NEW.id), ROW(OLD.id))) EXECUTE FUNCTION occ_items_recreate()`)
		} else {
			db.exec("ALTER TABLE items MODIFY id BIGINT")
		}
		p.says(p.occ(1, "check", "--db", db.url), "error: items: column id has another type in occ_items_deleted")

		p.upgrade(db)
		db.exec("INSERT INTO items (id) VALUES (5000000000)", "DELETE FROM items WHERE id = 5000000000")
	})
}
