package conformance

import (
	"database/sql"
	"testing"

	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
	"github.com/occkit/occkit/occ"
)

// withoutTriggerPrivilege returns a MySQL user who may read and write rows, and so sees no trigger.
func (w *world) withoutTriggerPrivilege() limitedUser {
	w.Helper()
	w.reshape(addedColumn)
	w.open(setup{})
	u := w.newLimitedUser()
	u.grant(allRows, "*")
	return u
}

// replaceUpdateTrigger leaves a trigger that has the name of occ's, and does nothing.
func (w *world) replaceUpdateTrigger() {
	w.sql("DROP TRIGGER occ_accounts_update", "CREATE TRIGGER occ_accounts_update BEFORE UPDATE ON accounts FOR EACH ROW SET @n = 1")
}

func TestAHiddenTriggerIsTestedAndTheTestLeavesNoTrace(t *testing.T) {
	eachDriver(t, func(w *world) {
		u := w.withoutTriggerPrivilege()
		w.sql("CREATE TRIGGER announce AFTER UPDATE ON accounts FOR EACH ROW INSERT INTO outbox VALUES ('changed')")
		users := []limitedUser{u, u}
		users[1].url += "?autocommit=0" // so that the catalog is read in a transaction
		for _, user := range users {
			w.ok(failed(user.start(occ.Config{})))
			w.equal("the sum of the versions", w.number("SELECT sum(version) FROM accounts"), 3)
			w.rows("outbox", 0)
		}

		w.replaceUpdateTrigger()
		for _, user := range users {
			w.says(failed(user.start(occ.Config{})), "did not raise its version", "occ upgrade")
		}
	}, "mysql")
}

func TestWhereAHiddenTriggerCannotBeTestedRowsAreCompared(t *testing.T) {
	eachDriver(t, func(w *world) {
		u := w.withoutTriggerPrivilege()
		w.replaceUpdateTrigger()

		// Every row is locked while the service starts, which does not hold that up.
		tx, err := w.raw.BeginTx(w.ctx, &sql.TxOptions{})
		w.ok(err)
		defer func() { _ = tx.Rollback() }()
		w.ok(exec(w.ctx, tx, "UPDATE accounts SET beat = 1"))
		accounts, err := u.start(occ.Config{})
		w.ok(err)
		w.ok(tx.Rollback())

		result, err := accounts.Update(w.ctx, 1, w.overtaken(add(1), "UPDATE accounts SET balance = balance + 50"))
		w.ok(err)
		w.equal("the balance", result.Row.Balance, 151)
	}, "mysql")
}

func TestAHiddenTriggerThatRemembersDeletedRowsIsMissed(t *testing.T) {
	eachDriver(t, func(w *world) {
		u := w.withoutTriggerPrivilege()
		w.reshape(existingColumn)
		w.ok(failed(u.start(occ.Config{})))
		w.sql("DROP TRIGGER occ_accounts_delete")
		w.says(failed(u.start(occ.Config{})), "occ_accounts_delete is missing")
	}, "mysql")
}

// Such a write looks like that of the user's own trigger, so it leaves the version.
func TestAWriteThatOnlySetsTheTimeOfAStampedRowIsSeen(t *testing.T) {
	each(t, func(w *world) {
		const touch = "CREATE TRIGGER touch AFTER UPDATE ON accounts BEGIN UPDATE accounts SET beat = unixepoch() WHERE id = NEW.id; END"
		w.reshape(existingColumn)
		w.sql(touch)
		w.upgradeWith(touch)
		closeIfIdle := set(func(a *account) {
			if a.Beat == 0 {
				a.Status = "closed"
			}
		})
		result, err := w.open(setup{}).accounts.Update(w.ctx, 1, w.overtaken(closeIfIdle, "UPDATE accounts SET beat = unixepoch()"))
		w.ok(err)
		w.equal("the attempts, the status and the version", []any{result.Attempts, result.Row.Status, result.Row.Version}, []any{2, "new", 1})
	}, "sqlite")
}

// upgradeWith gives accounts the triggers of an existing column that suit a trigger of the user's.
func (w *world) upgradeWith(trigger string) {
	w.Helper()
	text, err := schemas.ReadFile("store/schema/" + w.schemaName() + ".sql")
	w.ok(err)
	schema := sqlscan.Schema{Engine: w.server.Engine}
	schema.Read("", string(text)+trigger)
	script, err := migration.NewUpgrade(project.Located{
		Table: project.Table{Name: "accounts", Key: []string{"id"}, Column: "version", Existing: true},
		Def:   schema.Table("", "accounts"),
	}, "")
	w.ok(err)
	w.sql(script.Guards...)
}
