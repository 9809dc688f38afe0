package conformance

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/occkit/occkit/occ"
)

// These tests change the schema, or what the caller may see of it, between a write and its revert.

func TestAValueThatChangedWithoutItsVersionIsNotOverwritten(t *testing.T) {
	each(t, func(w *world) {
		w.needsAddedColumn()
		v := w.open(revertible())
		w.writeAs(v, "bot", 1, add(1))
		made, err := v.accounts.Insert(w.ctx, newAccount("four"), as("bot"))
		w.ok(err)
		w.sql("ALTER TABLE accounts DISABLE TRIGGER USER", "UPDATE accounts SET balance = balance + 1000", "ALTER TABLE accounts ENABLE TRIGGER USER")

		w.revertsAs(v, "bot", "changed balance, changed balance")
		w.equal("the balances", []int64{w.accountOf(v, 1).Balance, w.accountOf(v, made.Row.ID).Balance}, []int64{1101, 1000})
	}, "postgresql")
}

func TestAValueIsNotRestoredIntoAColumnOfAnotherType(t *testing.T) {
	each(t, func(w *world) {
		w.sql("ALTER TABLE accounts ALTER COLUMN balance TYPE integer", "ALTER TABLE accounts ALTER COLUMN status TYPE varchar(10)")
		inDollars := w.open(revertible())
		w.writeAs(inDollars, "bot", 1, add(-100))
		w.writeAs(inDollars, "bot", 2, status("open"))
		w.ok(failed(inDollars.accounts.Delete(w.ctx, 3, nil, as("bot"))))
		w.sql("ALTER TABLE accounts ALTER COLUMN balance TYPE bigint USING balance * 100", "ALTER TABLE accounts ALTER COLUMN status TYPE varchar(20)")

		w.revertsAs(w.open(revertible()), "bot", "not_kept, reverted, not_kept")
	}, "postgresql")
}

func TestARowIsNotRestoredWithoutAColumnThatItsDeleterDidNotKnow(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.ok(failed(v.accounts.Delete(w.ctx, 3, nil, as("bot"))))
		// The entry is now as from a process that was started before the column was added.
		var details string
		w.ok(w.raw.QueryRowContext(w.ctx, "SELECT changed_values FROM occ_audit").Scan(&details))
		w.sql("UPDATE occ_audit SET changed_values = '" + w.withoutKeptColumn(details, "beat") + "'")
		w.revertsAs(v, "bot", "not_kept")

		w.ok(failed(v.accounts.Delete(w.ctx, 2, nil, as("ann"))))
		w.sql("ALTER TABLE accounts ADD COLUMN unknown_to_go INTEGER")
		w.revertsAs(w.open(revertible()), "ann", "not_kept")
	}, "sqlite")
}

func TestAForeignKeyThatIsNewerThanTheProcessKeepsARowFromBeingDeleted(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(w.enforcingForeignKeys(revertible()))
		w.ok(failed(v.accounts.Insert(w.ctx, ownAccount(7), as("bot"))))
		earlier := w.planFor(v, "bot")
		w.sql(createCards, "INSERT INTO cards VALUES (7)")
		w.equal("the plan", statuses(w.planFor(v, "bot").Operations), "referenced")
		w.equal("the earlier plan", statuses(w.revert(v, earlier).Operations), "referenced")
		w.rows("cards", 1)
	})
}

func TestADeleteDoesNotCascadeToRowsThatRowSecurityHides(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		w.sql(createCards, "ALTER TABLE cards ENABLE ROW LEVEL SECURITY")
		v := e.serve(revertible())
		w.ok(failed(v.accounts.Insert(e.acme, ownAccount(7))))
		w.sql("INSERT INTO cards VALUES (7)")

		plan, err := v.PlanRevert(e.acme, occ.HistoryQuery{Actor: "agent"})
		w.ok(err)
		report, err := v.Revert(e.acme, plan)
		w.ok(err)
		w.equal("the plan and the report", []string{statuses(plan.Operations), statuses(report.Operations)}, []string{"referenced", "referenced"})
		w.rows("cards", 1)

		// A role to which the policies do not apply can tell.
		w.sql("DELETE FROM cards")
		owner := w.open(revertible())
		plan, err = owner.PlanRevert(e.acme, occ.HistoryQuery{Actor: "agent"})
		w.ok(err)
		report, err = owner.Revert(e.acme, plan)
		w.equal("the owner's report", []any{statuses(report.Operations), err}, []any{"reverted", nil})
	}, "postgresql")
}

// withoutKeptColumn returns the details of an audit entry, less one of the columns that they keep.
func (w *world) withoutKeptColumn(details, name string) string {
	var parsed map[string]map[string]any
	w.ok(json.Unmarshal([]byte(details), &parsed))
	isNamed := func(column any) bool { return column.(map[string]any)["name"] == name }
	parsed["kept"]["columns"] = slices.DeleteFunc(parsed["kept"]["columns"].([]any), isNamed)
	text, err := json.Marshal(parsed)
	w.ok(err)
	return string(text)
}
