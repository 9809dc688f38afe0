package conformance

import (
	"context"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestRulesJudgeARevertAndSomeGiveWayToOverride(t *testing.T) {
	each(t, func(w *world) {
		before := w.open(revertible())
		w.writeAs(before, "ann", 1, add(-150))
		w.writeAs(before, "bot", 1, add(60))
		w.writeAs(before, "bot", 2, status("open"))
		w.writeAs(before, "bot", 3, owner("bot"))
		w.writeAs(before, "bot", 2, add(5000))

		open := owned
		open.WhileFree = func(occ.Change[account]) bool { return true }
		s := revertible(solvent, lifecycle, open, largeDebit)
		s.config.OnReview = func(context.Context, occ.Review) { w.Error("a revert has opened a review") }
		effects := 0
		s.accounts.Effects = append(s.accounts.Effects, occ.Effect("count", func(context.Context, any, occ.Change[account]) error {
			effects++
			return nil
		}))
		v := w.open(s)
		plan := w.planFor(v, "bot")
		const planned = "needs_override large debit, needs_override ownership, needs_override lifecycle, refused solvent"
		w.equal("the plan", statuses(plan.Operations), planned)
		w.is(plan.Operations[3].Err, errOverdrawn)
		w.is(plan.Operations[3].Err, occ.ErrViolation)
		w.equal("with no override", statuses(w.revert(v, plan).Operations), planned)
		w.equal("effects", effects, 0)

		report := w.revert(v, plan, as("clerk"), occ.Override("incident"))
		w.equal("by a clerk", statuses(report.Operations), "reverted large debit, refused ownership, reverted lifecycle, refused solvent")
		report = w.revert(v, plan, occ.Override("incident"))
		w.equal("by a supervisor", statuses(report.Operations[1:2]), "reverted ownership")
		w.equal("effects have run", effects >= 3, true)
		w.equal("the balances", w.balances(v), []int64{10, 100, 100})
	})
}

func TestOverrideLiftsOnlyWhatThePlanHasShown(t *testing.T) {
	each(t, func(w *world) {
		open := owned
		open.WhileFree = func(occ.Change[account]) bool { return true }
		v := w.open(revertible(open))
		w.writeAs(v, "bot", 1, add(1))
		plan := w.planFor(v, "bot")
		w.writeAs(v, "ann", 1, owner("ann"))
		w.equal("the report", statuses(w.revert(v, plan, occ.Override("incident")).Operations), "needs_override ownership")
		w.holds(1, 101, 3)
	})
}

func TestAGuardedRuleJudgesARevertAndItsGuardIsTouched(t *testing.T) {
	each(t, func(w *world) {
		v := w.capped(revertible())
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "first", 80))))
		w.ok(failed(v.items.Delete(w.ctx, itemKey{AccountID: 1, Name: "first"}, nil, as("bot"))))
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "second", 80), as("ann"))))
		report := w.revert(v, w.planFor(v, "bot"))
		w.equal("the report", statuses(report.Operations), "refused cap")
		w.is(report.Operations[0].Err, errOverdrawn)

		w.revertsAs(v, "ann", "reverted")
		w.revertsAs(v, "bot", "reverted")
		w.holds(1, 100, 6)
		w.equal("the amount", w.number("SELECT amount FROM items WHERE name = 'first'"), 80)
	})
}

func TestTheRevertOfAWorkTouchesWhatThatTouchedAndReportsItsExec(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			v.items.In(work).Insert(newItem(1, "a", 1))
			occ.Exec(work, func(ctx context.Context, tx any) error { return exec(ctx, tx, "INSERT INTO outbox VALUES ('sent')") })
			return failed(v.accounts.In(work).Touch(ctx, 1))
		}, as("bot"))))
		w.equal("the caveats", w.planFor(v, "bot").Operations[0].Caveats, []string{"what its Exec did is not undone"})
		w.revertsAs(v, "bot", "reverted")
		w.holds(1, 100, 3)
		w.rows("items", 0)
		w.rows("outbox", 1)
	})
}
