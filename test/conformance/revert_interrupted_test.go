package conformance

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestARevertThatIsCancelledSaysHowFarItCame(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		for range 3 {
			w.writeAs(v, "bot", 1, add(1))
		}
		plan := w.planFor(v, "bot")
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		report, err := v.Revert(ctx, plan, as("boss"), occ.OnProgress(func(occ.RevertProgress) { cancel() }))
		w.is(err, context.Canceled)
		w.equal("the report", statuses(report.Operations), "reverted, ready, ready")
		w.equal("the digest has changed", w.planFor(v, "bot").Digest() != plan.Digest(), true)

		plan.Operations = slices.Delete(plan.Operations, 1, 2)
		w.equal("with one left out", statuses(w.revert(v, plan).Operations), "already_reverted by boss, changed by bot balance")
		w.holds(1, 102, 5)
	})
}

func TestARevertThatIsUnderWayDoesNotRestoreWhatIsErasedMeanwhile(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.ok(failed(v.accounts.Delete(w.ctx, 3, nil, as("bot"))))
		w.writeAs(v, "bot", 2, add(1))
		w.writeAs(v, "bot", 1, add(1))
		privacy := occ.WithActor(w.ctx, occ.Actor{ID: "privacy"})
		report := w.revert(v, w.planFor(v, "bot"), occ.OnProgress(func(p occ.RevertProgress) {
			if p.Done == 1 { // by now it has read the entries of all three
				w.ok(failed(v.accounts.EraseRecords(privacy, 3)))
			}
		}))
		w.equal("the report", statuses(report.Operations), "reverted, reverted, not_kept")
		w.rows("accounts WHERE id = 3", 0)
	})
}

func TestARevertThatIsUnderWayNoticesARowThatComesAndGoes(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		key := itemKey{AccountID: 1, Name: "a"}
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 1))))
		w.ok(failed(v.items.Delete(w.ctx, key, nil, as("bot"))))
		w.writeAs(v, "bot", 2, add(1))
		report := w.revert(v, w.planFor(v, "bot"), occ.OnProgress(func(p occ.RevertProgress) {
			if p.Done == 1 {
				w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 2), as("ann"))))
				w.ok(failed(v.items.Delete(w.ctx, key, nil, as("ann"))))
			}
		}))
		w.equal("the report", statuses(report.Operations), "reverted, recreated by ann")
		w.rows("items", 0)
	})
}

func TestTwoRevertsOfOnePlanUndoEachOperationOnce(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		for range 10 {
			w.ok(moveMoney(w.ctx, v, 1, 2, 1, as("bot")))
		}
		w.ok(failed(v.accounts.Delete(w.ctx, 3, nil, as("bot"))))
		plan := w.planFor(v, "bot")
		var reports [2]occ.RevertReport
		w.ok(errors.Join(together(2, func(i int) (err error) {
			reports[i], err = v.Revert(w.ctx, plan, as("boss"))
			return err
		})...))
		w.equal("reverted", reports[0].Count(occ.RevertDone)+reports[1].Count(occ.RevertDone), 11)
		w.equal("the balances", w.balances(v), []int64{100, 100, 100})
		w.holds(1, 100, 21)
	})
}

func TestARevertThatIsTakenBackWhileItsPlanRunsIsNotOverwritten(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 1, status("void"))
		w.writeAs(v, "bot", 1, status("void again"))
		w.writeAs(v, "bot", 1, status("void"))
		plan := w.planFor(v, "bot")
		report := w.revert(v, plan, occ.OnProgress(func(p occ.RevertProgress) {
			if p.Done == 2 {
				w.equal("taken back", w.revert(v, w.planFor(v, "boss"), as("ann")).Count(occ.RevertDone), 2)
			}
		}))
		w.equal("the report", statuses(report.Operations), "reverted, reverted, changed by bot status")
	})
}

func TestARevertUnderALeaseThatIsLostWritesNothing(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 2, add(1))
		worker := actor(w.ctx, "worker")
		underLease := occ.WithLease(worker, w.acquire(worker, v, taskOne).Token)
		w.ok(v.accounts.Evict(actor(w.ctx, "dana"), 1))
		w.is(failed(v.Revert(underLease, w.planFor(v, "bot"))), occ.ErrLeaseLost)
		w.holds(2, 101, 2)
	}, "sqlite")
}
