package conformance

import (
	"context"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestADatabaseOfTheFirstReleaseOpensWhole(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.restore("v1")
		d := w.desk(setup{})
		ctx := occ.WithActor(w.ctx, occ.Actor{ID: "agent"})

		updated, err := d.accounts.Update(ctx, 2, w.never, occ.Idempotent("update", map[string]any{"amount": 5, "to": "é"}))
		w.ok(err)
		inserted, err := d.items.Insert(ctx, newItem(1, "a,b", 7), occ.Idempotent("insert", nil))
		w.ok(err)
		w.equal("the replays", []any{updated.Replayed, updated.Version, inserted.Replayed, inserted.Row},
			[]any{true, 2, true, item{AccountID: 1, Name: "a,b", Amount: 7, Version: 1}})

		e := w.history(d.service, 2)[0]
		w.equal("the entry", fmt.Sprintf("%s %s %s %s %s %s", e.Actor, e.Reason, e.IdempotencyKey, e.Columns, e.Old, e.New),
			"{agent model} why update [balance] map[balance:100] map[balance:105]")
		h, err := d.items.History(ctx, itemKey{AccountID: 1, Name: "a,b"}, occ.Page{})
		w.ok(err)
		w.equal("the history of a composite key", steps(h.Entries), "[insert 0-1]")

		answer, _, err := d.Once(ctx, "answered", 1, nil)
		w.ok(err)
		w.equal("the answer", string(answer), "answer")
		w.ok(failedOnce(d.Once(ctx, "failed", 1, func(ctx context.Context) ([]byte, error) {
			return nil, failed(d.accounts.Update(ctx, 3, w.never, occ.Step("first")))
		})))

		open, err := d.Reviews(ctx, occ.ReviewQuery{})
		w.ok(err)
		w.ok(d.approve(d.show(open.Reviews[0].ID)))
		w.rows("accounts WHERE status = 'held' AND note = 'note'", 1)
		w.ok(failed(d.accounts.Update(ctx, 1, w.never, occ.Idempotent("review", nil))))
	})
}
