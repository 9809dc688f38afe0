package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

func rowsOf(r occ.Review) (rows []string) {
	for _, row := range r.Rows {
		rows = append(rows, fmt.Sprint(row.Op, " ", row.Table, " ", row.Key, " ", row.Proposed))
	}
	return rows
}

func TestAHeldWorkIsOneReviewOfAllItsRows(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		w.sql("INSERT INTO items (account_id, name, amount) VALUES (3, 'a', 1)")
		r := g.held(g.transfer(w.ctx, 60, func(ctx context.Context, work *occ.Work) {
			w.ok(g.items.In(work).Delete(ctx, itemKey{AccountID: 3, Name: "a"}))
		}))
		rows := []string{"update accounts 1 [balance]", "update accounts 2 [balance]", "read accounts 3 []"}
		w.equal("the review", []any{r.Op, rowsOf(r)[:3], r.Rows[3].Op, r.Rows[3].Key}, []any{occ.OpWork, rows, occ.OpDelete, "3,a"})
		w.untouched()
		w.rows("occ_reviews", 1)

		for _, versions := range [][]int64{nil, {1, 1, 1}, {1, 1, 1, 1, 1}} {
			w.is(g.Approve(w.ctx, r.ID, occ.Approval{Reviewer: "reviewer", Version: 1, Versions: versions}), occ.ErrInvalid)
		}
		w.ok(g.approve(r))
		w.holds(1, 40, 2)
		w.holds(2, 160, 2)
		w.holds(3, 100, 1)
		w.rows("items", 0)
		w.rows("occ_audit WHERE reviewer = 'reviewer'", 3)
		w.equal("operations", w.number("SELECT count(DISTINCT op_id) FROM occ_audit"), 1)
		w.equal("the closed review", rowsOf(g.show(r.ID)), rowsOf(r))
	})
}

func TestAWorkIsNotApprovedOverAnyRowThatHasChanged(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		for id := int64(1); id <= 3; id++ { // the last is only read
			w.sql("UPDATE accounts SET balance = 100, version = version + 1")
			r := g.held(g.transfer(w.ctx, 60, nil))
			w.interfere(id)
			fresh := g.show(r.ID)
			w.equal("the obstacle, and how much could be confirmed", []any{fresh.Obstacle, len(confirmations(fresh))}, []any{occ.ObstacleRowsChanged, 0})
			confirm := fmt.Sprint(id-1, ".balance")
			w.is(g.approve(r, confirm), occ.ErrConflict)
			w.is(g.approve(fresh, confirm), occ.ErrConflict)
			w.rows("accounts WHERE balance IN (100, 101)", 3)
		}

		// A work of one row asks about each column that has changed, by the row's place.
		id := w.holdWork(g.service, []int64{1}, func(_ *occ.Work, rows []*account) { rows[0].Status = "paid" })
		w.interfere(1)
		w.is(g.approve(g.show(id), "balance"), occ.ErrConflict)
		w.approves(g.service, id, "0.balance")
	})
}

func TestAWorkIsNotApprovedOnceARowThatItReadHasGoneOrCome(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		refused := func(r occ.Review) {
			w.Helper()
			for _, r := range []occ.Review{r, g.show(r.ID)} {
				if err := g.approve(r); !errors.Is(err, occ.ErrConflict) && !errors.Is(err, occ.ErrNotFound) {
					w.Fatalf("got %v, want a conflict", err)
				}
			}
			w.holds(1, 100, 1)
		}
		withoutFour := func(ctx context.Context, work *occ.Work) {
			w.is(failed(g.accounts.In(work).Get(ctx, 4)), occ.ErrNotFound)
		}
		r := g.held(g.transfer(w.ctx, 60, withoutFour))
		w.sql("INSERT INTO accounts (id, name) VALUES (4, 'four')")
		refused(r)
		w.sql("DELETE FROM accounts WHERE id IN (3, 4)")
		refused(r)
		w.sql("INSERT INTO accounts (id, name, balance) VALUES (3, 'three', 100)")
		w.ok(g.approve(g.held(g.transfer(w.ctx, 60, withoutFour))))
		w.holds(1, 40, 2)
	})
}

func TestAWorkIsApprovedWholeOrNotAtAll(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(rules(occ.Check("not when closed", func(c occ.Change[account]) error {
			if c.Old.Status == "closed" {
				return errRefused
			}
			return nil
		})))
		r := g.held(g.transfer(w.ctx, 60, func(ctx context.Context, work *occ.Work) {
			to, err := g.accounts.In(work).Get(ctx, 2)
			w.ok(err)
			g.accounts.In(work).DependsOn(to, "balance")
		}))
		w.ok(g.update(2, status("closed")))
		r = g.show(r.ID)
		w.is(g.approve(r, confirmations(r)...), errRefused)
		w.holds(1, 100, 1)
		w.equal("the state", g.show(r.ID).State, occ.ReviewOpen)
	})
}

func TestAWorkWhoseAttemptsRanOutIsReviewedAsOne(t *testing.T) {
	each(t, func(w *world) {
		g, key := w.gate(setup{}), occ.Idempotent("k", nil)
		err := g.transfer(w.ctx, 10, func(context.Context, *occ.Work) { w.interfere(3) }, key)
		w.is(err, occ.ErrNeedsReview)
		w.is(err, occ.ErrConflict)
		e, _ := errors.AsType[*occ.ConflictError](err)
		r := g.show(e.ReviewID)
		w.equal("the review", []any{r.Op, r.Held, r.Attempts, len(r.Rows), g.heard.Load()}, []any{occ.OpWork, false, 3, 3, 1})
		w.is(g.approve(r), occ.ErrConflict)
		w.sql("UPDATE accounts SET balance = balance - 1, version = version + 1 WHERE id = 3") // as the work last saw it
		w.ok(g.approve(g.show(r.ID)))
		w.ok(g.transfer(w.ctx, 10, func(context.Context, *occ.Work) { w.Error("it decided again") }, key))
		w.holds(1, 90, 2)
		w.holds(2, 110, 2)

		// Code cannot be stored, so that work is a plain conflict.
		err = g.transfer(w.ctx, 10, func(_ context.Context, work *occ.Work) { w.interfere(3); post(work, "sent") })
		w.is(err, occ.ErrConflict)
		w.equal("needs review", errors.Is(err, occ.ErrNeedsReview), false)
		w.rows("occ_reviews", 1)
	})
}

func TestAnApprovedWorkRaisesWhatItTouched(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		r := g.held(g.transfer(w.ctx, 60, func(ctx context.Context, work *occ.Work) { w.ok(failed(g.accounts.In(work).Touch(ctx, 3))) }))
		w.untouched()
		w.ok(g.approve(r))
		w.holds(3, 100, 2)
	})
}
