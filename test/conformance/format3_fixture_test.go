package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// A formatThree is a service on the fixture of format 3, whose records are all the tenant acme's.
type formatThree struct {
	*refunder
	agent, boss context.Context
}

func TestADatabaseOfFormatThreeOpensWhole(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.restore("v3")
		acme := occ.WithTenant(w.ctx, "acme")
		f := formatThree{
			refunder: w.refunder(revertible()),
			agent:    occ.WithActor(acme, occ.Actor{ID: "agent"}),
			boss:     occ.WithActor(acme, occ.Actor{ID: "boss"}),
		}
		f.findsClosedReviews()
		f.approvesTheOpenAction()
		f.revertsKeptValues()
		f.revertsACallersTransactionWhole()
		f.findsWhatOperatorsDid()
	})
}

func (f formatThree) findsClosedReviews() {
	w := f.w
	replay, err := f.refund.Run(f.agent, refund{Customer: 4, Ticket: 5, Cents: 80}, occ.Idempotent("edited", nil))
	w.ok(err)
	w.equal("the replayed rows", written(replay.Rows), []string{"update accounts 4", "update accounts 5", "insert items 4,refund 5"})
	edits := []occ.Edit{{Field: "Cents", From: json.RawMessage("80"), To: json.RawMessage("60")}}
	w.equal("the edits", replay.Edited, &occ.Edited{Reviewer: "boss", Edits: edits})
	entry := w.lastEntry(f.boss, f.service, 4)
	w.equal("the action's entry", []any{entry.Action, entry.Reviewer, entry.Edits}, []any{"refund", "boss", edits})

	var sentBack *occ.SentBack
	w.ok(failed(f.accounts.Update(f.agent, 6, func(ctx context.Context, _ *account) error {
		sentBack = occ.AttemptFrom(ctx).SentBack
		return nil
	}, occ.Idempotent("sent back", nil))))
	id := w.reviewIDs(f.boss, f.service, occ.ReviewSentBack)[0]
	w.equal("the note", sentBack, &occ.SentBack{ReviewID: id, Reviewer: "boss", Note: "less"})
}

// The action was held under a claim of account 1, which waits for it.
func (f formatThree) approvesTheOpenAction() {
	w := f.w
	id := w.reviewIDs(f.boss, f.service, occ.ReviewOpen)[0]
	for _, query := range []occ.ReviewQuery{{Action: "refund"}, {Rule: "large debit"}, {Table: "accounts", Key: "6"}} {
		w.lists(f.boss, f.service, query, id)
	}
	w.is(f.accounts.Claim(f.agent, offering(1), w.unclaimable), occ.ErrNothingToClaim)

	review, err := f.Review(f.boss, id)
	w.ok(err)
	w.equal("the input", string(review.Input), `{"Customer":1,"Ticket":6,"Cents":80,"Memo":"late"}`)
	w.ok(f.Approve(f.boss, id, review.Approval("boss")))
	w.holds(1, 20, 2)

	_, lease, err := f.accounts.Acquire(f.agent, offering(1))
	w.ok(err)
	w.equal("how the claim's review ended", lease.Review, &occ.ClosedReview{ID: id, State: occ.ReviewApproved, Reviewer: "boss"})
}

// The actor rogue has made a transfer, deleted an item, inserted another, and changed a status.
func (f formatThree) revertsKeptValues() {
	w := f.w
	transfer := w.lastEntry(f.boss, f.service, 2)
	w.equal("the entries of one commit", w.trail(f.History(f.boss, occ.HistoryQuery{Commit: transfer.Commit})), "[update 1-2 update 1-2]")

	plan, err := f.PlanRevert(f.boss, occ.HistoryQuery{Actor: "rogue"})
	w.ok(err)
	w.equal("the plan knows of the pruning", plan.PrunedBefore.IsZero(), false)
	report, err := f.Revert(f.boss, plan)
	w.ok(err)
	w.equal("the report", statuses(report.Operations), "reverted, reverted, reverted, reverted")
	w.rows("accounts WHERE id IN (2, 3) AND balance = 100 AND status = 'new'", 2)
	w.rows("items WHERE account_id = 3", 1)
	w.rows("items WHERE account_id = 3 AND name = 'old' AND amount = 7", 1)

	earlier, err := f.PlanRevert(f.boss, occ.HistoryQuery{Actor: "undone"})
	w.ok(err)
	w.equal("a write that was reverted before", statuses(earlier.Operations), "already_reverted by boss")
}

// In one transaction of the service's, clerk has debited account 11, and agent has credited account 12.
func (f formatThree) revertsACallersTransactionWhole() {
	w := f.w
	plan, err := f.PlanRevert(f.boss, occ.HistoryQuery{Actor: "clerk"})
	w.ok(err)
	report, err := f.Revert(f.boss, plan)
	w.ok(err)
	w.equal("the report", statuses(report.Operations), "reverted")
	w.holds(11, 100, 3)
	w.holds(12, 100, 3)
}

func (f formatThree) findsWhatOperatorsDid() {
	w := f.w
	eviction := w.lastEntry(f.boss, f.service, 7)
	w.equal("the eviction", []any{eviction.Op, eviction.Actor.ID}, []any{occ.OpTouch, "boss"})
	_, lease, err := f.accounts.Acquire(f.agent, offering(7))
	w.ok(err)
	w.equal("the unfinished claims", lease.Unfinished, 1)

	hot, err := f.HotRows(f.boss, occ.HotRowQuery{Period: time.Hour})
	w.ok(err)
	w.equal("the hot rows", len(hot), 1)
	w.equal("the hot row", fmt.Sprintf("%s %s %d %s", hot[0].Table, hot[0].Key, hot[0].Conflicts, hot[0].Actors), "accounts 10 1 [agent]")

	w.equal("the entry is erased", w.lastEntry(f.boss, f.service, 8).Erased, true)
	w.is(failedOnce(f.Once(f.agent, "erased", 1, answering("again"))), occ.ErrErased)

	// The entry of a write leads to the answer of its request.
	w.ok(failed(f.accounts.EraseRecords(f.boss, 10)))
	w.is(failedOnce(f.Once(f.agent, "answered", 1, answering("again"))), occ.ErrErased)
}
