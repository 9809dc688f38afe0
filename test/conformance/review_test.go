package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// A desk is a service with review turned on.
type desk struct {
	*service
	w    *world
	told []occ.Review
}

func (w *world) desk(s setup) *desk {
	d := &desk{w: w}
	s.config.OnReview = func(_ context.Context, r occ.Review) { d.told = append(d.told, r) }
	d.service = w.open(s)
	return d
}

// propose loses an update of account 1 to a writer of its balance.
func (d *desk) propose(decide decision, options ...occ.Option) occ.Review {
	d.w.Helper()
	err := failed(d.accounts.Update(d.w.ctx, 1, d.w.losing(1, decide), append(options, occ.MaxAttempts(1))...))
	d.w.is(err, occ.ErrNeedsReview)
	d.w.is(err, occ.ErrConflict)
	e, _ := errors.AsType[*occ.ConflictError](err)
	return d.show(e.ReviewID)
}

func (d *desk) show(id string) occ.Review {
	d.w.Helper()
	r, err := d.Review(d.w.ctx, id)
	d.w.ok(err)
	return r
}

func (d *desk) approve(r occ.Review, overwrite ...string) error {
	return d.Approve(d.w.ctx, r.ID, occ.Approval{Reviewer: "reviewer", Version: r.Version, Overwrite: overwrite})
}

func TestAReviewShowsThreeSidesAndWhoWroteBetween(t *testing.T) {
	eachDriver(t, func(w *world) {
		d := w.desk(setup{})
		r := d.propose(func(ctx context.Context, a *account) error {
			occ.Explain(ctx, "why")
			a.Status = "held"
			return failed(d.accounts.Update(w.ctx, 1, add(10), as("rival")))
		}, as("agent"))
		w.equal("what the hook was told", d.told, []occ.Review{r})
		w.equal("the review", []any{r.State, r.Table, r.Key, r.Op, r.Actor.ID, r.Reason, r.SeenVersion, r.Version},
			[]any{occ.ReviewOpen, "accounts", "1", occ.OpUpdate, "agent", "why", 1, 3})
		var marked []any
		for _, c := range r.Columns {
			if c.Writes || c.Moved {
				marked = append(marked, []any{c.Name, c.Seen, c.Proposed, c.Current, c.Writes, c.Moved})
			}
		}
		w.equal("the columns", marked, []any{
			[]any{"status", "new", "held", "new", true, false},
			[]any{"balance", 100, 100, 111, false, true},
		})
		w.equal("the writes between", []any{steps(r.Since), r.Since[0].Actor.ID}, []any{"[update 2-3 outside 1-2]", "rival"})

		w.is(failed(d.accounts.Update(w.ctx, 1, w.never, occ.IfVersion(1))), occ.ErrConflict)
		w.is(failed(d.accounts.Update(w.ctx, 1, w.losing(1, add(1)), occ.IfVersion(3))), occ.ErrConflict)
		w.rows("occ_reviews", 1)
		w.is(failed(d.Review(w.ctx, "nonsense")), occ.ErrNotFound)
	})
}

func TestApprovalAppliesWhatWasShownOnTheVersionThatWasShownOnce(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		r := d.propose(status("held"), as("agent"))
		w.interfere(1)
		w.is(d.approve(r), occ.ErrConflict)

		r = d.show(r.ID)
		errs := together(4, func(int) error { return d.approve(r) })
		w.equal("approvals and latecomers", []int{count(errs, nil), count(errs, occ.ErrReviewClosed)}, []int{1, 3})
		w.holds(1, 102, 4)
		w.rows("accounts WHERE status = 'held'", 1)
		e := w.history(d.service, 1)[0]
		w.equal("the audit", []any{e.Actor.ID, e.Reviewer, e.Columns}, []any{"agent", "reviewer", []string{"status"}})

		r = d.show(r.ID)
		w.equal("the closed review", []any{r.State, r.Reviewer, len(r.Columns)}, []any{occ.ReviewApproved, "reviewer", 0})
		w.rows("occ_reviews WHERE length(proposal) > 0", 0)
	})
}

func TestAProposalOnAStaleValueNeedsAnExplicitOverwrite(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		r := d.propose(status("paid"))
		w.sql("UPDATE accounts SET status = 'held', version = 9 WHERE id = 1")
		r = d.show(r.ID)
		err := d.approve(r, "balance")
		w.is(err, occ.ErrConflict)
		w.says(err, `"status"`, "Overwrite")
		w.holds(1, 101, 9)
		w.ok(d.approve(r, "status"))
		w.rows("accounts WHERE status = 'paid' AND version = 10", 1)

		// No confirmation overwrites a number.
		err = d.approve(d.propose(add(-10)), "balance")
		w.is(err, occ.ErrConflict)
		w.says(err, `"balance"`, "no longer be approved")
		w.holds(1, 102, 11)

		const rename = "UPDATE accounts SET name = 'deux', version = version + 1 WHERE id = 2"
		w.is(failed(d.accounts.Delete(w.ctx, 2, w.overtaken(add(0), rename), occ.MaxAttempts(1))), occ.ErrNeedsReview)
		w.is(d.approve(d.told[2]), occ.ErrConflict)
		w.ok(d.approve(d.told[2], "name"))
		w.rows("accounts", 2)
	})
}

func TestAReviewAndItsKeyApplyOnceBetweenThem(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		key := occ.Idempotent("approved", nil)
		first, again := d.propose(status("one"), key), d.propose(status("two"), key)
		w.equal("the review of the same request", again.ID, first.ID)
		w.equal("reviews told of", len(d.told), 1)
		w.ok(d.approve(again))
		res, err := d.accounts.Update(w.ctx, 1, w.never, key)
		w.ok(err)
		w.equal("the replay", []any{res.Replayed, res.Version, res.Row.Status}, []any{true, 4, "one"})

		// The other way round, even once the key has expired.
		key = occ.Idempotent("sent again", nil)
		r := d.propose(status("three"), key)
		w.ok(failed(d.accounts.Update(w.ctx, 1, add(0), key)))
		w.sql("UPDATE occ_keys SET expires_at = 1")
		w.open(setup{})
		w.rows("occ_keys", 0)
		w.is(d.approve(r), occ.ErrReviewClosed)
		w.equal("the state", d.show(r.ID).State, occ.ReviewSuperseded)

		one, another := d.propose(status("four")), d.propose(status("four"))
		w.equal("calls with no key share a review", one.ID == another.ID, false)
	})
}

func TestReviewsAreRejectedExpireAndAreListed(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		rejected, expired := d.propose(status("a")), d.propose(status("b"))
		w.is(d.Reject(w.ctx, rejected.ID, "reviewer", " "), occ.ErrInvalid)
		w.is(d.Reject(w.ctx, rejected.ID, "", "no"), occ.ErrInvalid)
		w.ok(d.Reject(w.ctx, rejected.ID, "reviewer", "no"))
		w.sql("UPDATE occ_reviews SET expires_at = created_at - 1")
		w.is(d.approve(rejected), occ.ErrReviewClosed)
		w.is(d.approve(expired), occ.ErrReviewClosed)
		w.equal("the states", []any{d.show(rejected.ID).State, d.show(rejected.ID).Note, d.show(expired.ID).State},
			[]any{occ.ReviewRejected, "no", occ.ReviewExpired})
		w.rows("occ_reviews WHERE length(proposal) > 0", 0)
		w.rows("accounts WHERE status = 'new'", 3)

		var ids []string
		for i := range 5 {
			ids = append(ids, d.propose(status(fmt.Sprint(i)), as(fmt.Sprint(i%2))).ID)
		}
		q := occ.ReviewQuery{Table: "accounts", Actor: "0", Page: occ.Page{Limit: 2}}
		first, err := d.Reviews(w.ctx, q)
		w.ok(err)
		q.Cursor = first.Next
		second, err := d.Reviews(w.ctx, q)
		w.ok(err)
		w.equal("the pages", []any{first.Reviews[0].ID, first.Reviews[1].ID, second.Reviews[0].ID, len(second.Reviews), second.Next},
			[]any{ids[4], ids[2], ids[0], 1, ""})
	})
}

func TestWorkWithAStatementThatKeepsLosingTellsThePersonButStoresNothing(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		err := failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			defer w.interfere(1)
			post(work, "code cannot be stored")
			return failed(d.accounts.In(work).Touch(ctx, 1))
		}))
		w.is(err, occ.ErrConflict)
		w.equal("needs review", errors.Is(err, occ.ErrNeedsReview), false)
		w.equal("what the hook was told", []any{len(d.told), d.told[0].ID, d.told[0].Op, d.told[0].Attempts}, []any{1, "", occ.OpWork, 3})
		w.rows("occ_reviews", 0)
	})
}

// Two withdrawals of one size leave the same balance as one.
func TestAnAmountThatAnotherWriteLeftAsProposedIsNotApproved(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		amount, state := d.propose(add(-10)), d.propose(status("paid"))
		w.sql("UPDATE accounts SET balance = 90, status = 'paid', version = 9 WHERE id = 1")
		w.is(d.approve(d.show(amount.ID), "balance"), occ.ErrConflict)
		w.ok(d.approve(d.show(state.ID)))
	})
}

// The rest of a work may be the price of a change that somebody else has now made.
func TestAWorkIsNotApprovedOverAColumnThatAnotherWriteLeftAsProposed(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		_, err := d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			rows, err := d.accounts.In(work).GetMany(ctx, []int64{1, 2})
			if err == nil {
				rows[0].Status, rows[1].Balance = "paid", rows[1].Balance+10
				w.sql("UPDATE accounts SET status = 'paid', version = 9 WHERE id = 1")
			}
			return err
		}, occ.MaxAttempts(1))
		w.is(err, occ.ErrNeedsReview)
		r := d.told[0]
		w.is(d.Approve(w.ctx, r.ID, occ.Approval{Reviewer: "reviewer", Versions: []int64{r.Rows[0].Version, r.Rows[1].Version}}), occ.ErrConflict)
	})
}
