package migration_test

import (
	"testing"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ/driver"
)

func TestATriggerThatHoldsOccsStatementButMaySkipOrUndoItIsAGap(t *testing.T) {
	const (
		mysql  = "CREATE TRIGGER occ_items_update BEFORE UPDATE ON items FOR EACH ROW BEGIN "
		raise  = "SET NEW.version = GREATEST(NEW.version, OLD.version + 1); "
		sqlite = "CREATE TRIGGER occ_items_update AFTER UPDATE ON items WHEN NEW.version <= OLD.version BEGIN " +
			"UPDATE items SET version = OLD.version + 1 WHERE NEW.id = items.id AND "
	)
	replacements := map[dburl.Engine][]string{
		dburl.MySQL: {
			mysql + "IF @quiet IS NULL THEN " + raise + "END IF; END",
			mysql + raise + "IF @quiet THEN SET NEW.version = OLD.version; END IF; END",
		},
		dburl.SQLite: {
			sqlite + "n < 5 AND version <= OLD.version; END",
			sqlite + "version <= OLD.version AND n < 5; END",
		},
	}
	eachAdopted(t, func(a adopted) {
		if a.engine == dburl.Postgres {
			a.Skip("TestATriggerThatIsOffOrDoesSomethingElseIsAGap replaces its function")
		}
		for _, replacement := range replacements[a.engine] {
			a.exec("DROP TRIGGER occ_items_update", replacement)
			a.gap(a.watch(), "does not fit")
		}
	})
}

func TestARenamedTriggerIsKnownByItsBody(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine != dburl.Postgres {
			a.Skip("only PostgreSQL can rename a trigger")
		}
		a.exec("ALTER TRIGGER occ_items_update ON items RENAME TO a_update", "ALTER TRIGGER occ_items_insert ON items RENAME TO a_insert")
		a.sees(a.watch(), a.whole())
	})
}

func TestATriggerOfTheUsersIsNotTakenForOccsByItsName(t *testing.T) {
	triggers := map[dburl.Engine]string{
		dburl.Postgres: `CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER occ_log_update AFTER UPDATE ON items FOR EACH ROW EXECUTE FUNCTION f()`,
		dburl.MySQL:  "CREATE TRIGGER occ_log_update AFTER UPDATE ON items FOR EACH ROW SET @n = 1",
		dburl.SQLite: "CREATE TRIGGER occ_log_update AFTER UPDATE ON items BEGIN SELECT 1; END",
	}
	eachAdopted(t, func(a adopted) {
		a.exec(triggers[a.engine])
		spec := driver.Spec{Name: "items", Columns: []string{"id", "version"}, Key: []int{0}, Version: 1}
		table, err := catalogs[a.engine].Inspect(a.Context(), catalog.SQL(a.db), spec)
		if err != nil || !table.HasTriggers || table.ReturningIsFinal {
			a.Errorf("got Triggers %t, Returning %t and %v", table.HasTriggers, table.ReturningIsFinal, err)
		}
		a.sees(table.Versioning, a.whole())
	})
}
