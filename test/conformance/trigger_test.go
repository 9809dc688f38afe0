package conformance

import (
	"context"
	"testing"

	"github.com/occkit/occkit/internal/dbtest/adopted"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
	"github.com/occkit/occkit/occ"
)

// triggered returns the shape of a column that was there, or of one that occ added.
func triggered(existing bool) shape {
	if existing {
		return existingColumn
	}
	return addedColumn
}

// adoptedAccounts returns accounts as the command line sees them.
func (w *world) adoptedAccounts(existing bool) project.Located {
	return adopted.Locate(w, w.server.Engine, w.schemaText(w.schemaName()), triggered(existing).entry("accounts"))
}

// guardAccounts gives accounts the triggers of a column that was there, or of one that occ added.
func (w *world) guardAccounts(existing bool) {
	w.Helper()
	w.reshape(triggered(existing), "accounts")
}

func (w *world) upgradeAccounts(existing bool) {
	w.Helper()
	script, err := migration.NewUpgrade(w.adoptedAccounts(existing), "")
	w.ok(err)
	w.sql(script.Guards...)
}

var withTriggers = setup{spec: func(s *accountSpec) { s.Triggers = true }}

func (w *world) refusesTriggers(words ...string) {
	w.Helper()
	spec := w.accountSpec()
	spec.Triggers = true
	w.says(failed(occ.NewTable(w.ctx, w.connect(setup{}).DB, spec, occ.TableConfig[account]{})), words...)
}

// overtaken is decide, with plain SQL run during its first attempt.
func (w *world) overtaken(decide decision, statements ...string) decision {
	return func(ctx context.Context, a *account) error {
		if occ.AttemptFrom(ctx).Number == 1 {
			w.sql(statements...)
		}
		return decide(ctx, a)
	}
}

func TestATableWhoseVersionDoesNotMoveIsRefusedUntilItIsUpgraded(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.reshape(noTrigger, "accounts")
		w.open(setup{}) // a Spec that does not ask goes on as it is
		w.refusesTriggers("accounts", "occ_accounts_update is missing", "occ upgrade")

		w.guardAccounts(false)
		w.open(withTriggers)
		drop := []string{"DROP TRIGGER occ_accounts_update"}
		w.alter(dialects{[]string{"ALTER TABLE accounts DISABLE TRIGGER occ_accounts_update"}, drop, drop})
		w.refusesTriggers("occ_accounts_update is missing or disabled")

		w.upgradeAccounts(false)
		res, err := w.open(withTriggers).accounts.Update(w.ctx, 1, w.overtaken(add(1), "UPDATE accounts SET balance = balance + 50"))
		w.ok(err)
		w.equal("the balance", res.Row.Balance, 151)
	})
}

func TestAWriteToAChildTableIsSeen(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.reshape(noTrigger, "accounts")
		w.sql("CREATE TABLE trucks () INHERITS (accounts)", "INSERT INTO trucks (id, name, balance) VALUES (7, 'truck', 100)")
		w.guardAccounts(true)
		res, err := w.open(withTriggers).accounts.Update(w.ctx, 7, w.overtaken(add(1), "UPDATE accounts SET balance = balance + 50"))
		w.ok(err)
		w.equal("the balance", res.Row.Balance, 151)

		w.sql("CREATE TABLE vans () INHERITS (trucks)")
		w.refusesTriggers("child table vans", "occ upgrade")
		w.upgradeAccounts(true)
		w.open(withTriggers)
	}, "postgresql")
}

func TestTriggersThatStillNameTheKeyFromBeforeARenameAreRefused(t *testing.T) {
	eachDriver(t, func(w *world) {
		schema := sqlscan.Schema{Engine: w.server.Engine}
		schema.Read("", "CREATE TABLE accounts (number BIGINT PRIMARY KEY, version BIGINT)")
		before := project.Table{Name: "accounts", Key: []string{"number"}, Column: "version", Existing: true}
		script, err := migration.NewScript(project.Located{Table: before, Def: schema.Tables[0]}, false)
		w.ok(err)
		w.reshape(noTrigger, "accounts")
		w.sql("ALTER TABLE accounts RENAME COLUMN id TO number")
		w.sql(script.Guards...)
		w.sql("ALTER TABLE accounts RENAME COLUMN number TO id")
		w.refusesTriggers("as after a rename", "occ upgrade")

		w.upgradeAccounts(true)
		w.ok(failed(w.open(withTriggers).accounts.Insert(w.ctx, newAccount("four"))))
	}, servers...)
}

func TestAUniqueIndexThatSQLitesTriggersDoNotKnowIsRefused(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.guardAccounts(false)
		w.sql("CREATE UNIQUE INDEX by_note ON accounts (note)")
		w.refusesTriggers("unique indexes", "occ upgrade")
	}, "sqlite")
}

// MySQL fires no trigger for what a foreign key does, so the version stays.
func TestARowThatAForeignKeyChangedIsDecidedAgain(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE TABLE owners (name VARCHAR(400) PRIMARY KEY)", "INSERT INTO owners VALUES ('ann')", "UPDATE accounts SET note = 'ann'",
			"ALTER TABLE accounts ADD FOREIGN KEY (note) REFERENCES owners (name) ON DELETE SET NULL")
		w.guardAccounts(false)
		payOwner := set(func(a *account) {
			if a.Note != nil {
				a.Balance = 0
			}
		})
		res, err := w.open(withTriggers).accounts.Update(w.ctx, 1, w.overtaken(payOwner, "DELETE FROM owners"))
		w.ok(err)
		w.equal("the attempts and the balance", []any{res.Attempts, res.Row.Balance}, []any{2, 100})
	}, servers...)
}
