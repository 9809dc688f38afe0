package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestOfTwentyApprovalsAtOnceOneIsApplied(t *testing.T) {
	each(t, func(w *world) {
		replicas := []*gate{w.gate(posting()), w.gate(posting())}
		for i, path := range []string{"update", "work"} {
			r, meet := replicas[0].held(debits[path](replicas[0])), barrier(20)
			errs := together(20, func(i int) error { meet(); return replicas[i%2].approve(r) })
			w.equal("approvals and latecomers", []int{count(errs, nil), count(errs, occ.ErrReviewClosed)}, []int{1, 19})
			w.holds(1, int64(40-60*i), int64(2+i))
		}
		w.holds(2, 160, 2)
		w.rows("outbox", 3)
	})
}

func TestAnApprovalAndARejectionAtOnceAgreeOnTheOutcome(t *testing.T) {
	each(t, func(w *world) {
		g, balance := w.gate(setup{}), int64(100)
		for range 5 {
			r, meet := g.held(g.update(1, add(-60))), barrier(2)
			errs := together(2, func(i int) error {
				if meet(); i == 0 {
					return g.approve(r)
				}
				return g.Reject(w.ctx, r.ID, "other", "no")
			})
			w.equal("winners and latecomers", []int{count(errs, nil), count(errs, occ.ErrReviewClosed)}, []int{1, 1})
			state := occ.ReviewRejected
			if errs[0] == nil {
				state, balance = occ.ReviewApproved, balance-60
			}
			w.equal("the outcome", []any{g.show(r.ID).State, w.number("SELECT balance FROM accounts WHERE id = 1")}, []any{state, balance})
		}
	})
}

func TestARowThatMovedAfterItWasHeldIsNotOverwrittenUnseen(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		r := g.held(g.update(1, set(func(a *account) { a.Balance, a.Status = 40, "paid" })))
		w.ok(g.update(1, status("held")))
		w.is(g.approve(r, "status"), occ.ErrConflict)
		r = g.show(r.ID)
		w.equal("what needs consent", confirmations(r), []string{"status"})
		w.is(g.approve(r), occ.ErrConflict)
		w.holds(1, 100, 2)
		w.ok(g.approve(r, "status"))
		w.holds(1, 40, 3)

		r = g.held(g.update(2, add(-60)))
		w.sql("DELETE FROM accounts WHERE id = 2")
		w.is(g.approve(g.show(r.ID)), occ.ErrNotFound)
	})
}

func TestAColumnThatOthersSetToTheProposedValueIsHarmlessUnlessItIsAnAmount(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		r := g.held(g.update(1, set(func(a *account) { a.Balance, a.Status = 40, "open" })))
		w.ok(g.update(1, status("open")))
		r = g.show(r.ID)
		w.equal("what needs consent", len(confirmations(r)), 0)
		w.ok(g.approve(r))
		w.holds(1, 40, 3)

		r = g.held(g.update(2, add(-60)))
		w.sql("UPDATE accounts SET balance = 40, version = 2 WHERE id = 2")
		w.is(g.approve(g.show(r.ID), "balance"), occ.ErrConflict) // two equal debits leave what one does
		w.equal("the state", g.show(r.ID).State, occ.ReviewOpen)
		w.rows("accounts WHERE id = 2 AND balance = 40", 1)
	})
}

func TestTheOtherRulesJudgeAnApprovalAgain(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(rules(owned))
		w.ok(g.update(1, owner("agent"), as("agent")))
		r := g.held(g.update(1, add(-60), as("agent")))
		w.ok(g.update(1, owner("heir"), as("agent")))
		w.is(g.approve(g.show(r.ID)), occ.ErrViolation)
		w.equal("the state", g.show(r.ID).State, occ.ReviewOpen)
		w.holds(1, 100, 3)
	})
}

func TestNobodyApprovesTheirOwnWrite(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		for _, path := range []string{"update", "work"} {
			r := g.held(debits[path](g, as("reviewer")))
			w.is(g.approve(r), occ.ErrInvalid)
			w.ok(g.Reject(w.ctx, r.ID, "reviewer", "I withdraw it"))
		}
		w.untouched()
	})
}

func TestAClosedReviewSaysWhenAndWhatWasProposedButKeepsNoValue(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		r := g.held(g.update(1, set(func(a *account) { a.Balance, a.Status = 40, "secret" })))
		w.is(g.Reject(w.ctx, r.ID, "reviewer", "\u200b"), occ.ErrInvalid)
		w.ok(g.Reject(w.ctx, r.ID, "reviewer", "no"))
		r = g.show(r.ID)
		w.equal("the review", []any{r.Held, r.Rules, r.Rows[0].Proposed, len(r.Rows[0].Columns), r.Closed.Before(r.Created)},
			[]any{true, []string{"large debit"}, []string{"status", "balance"}, 0, false})
		w.equal("a value is kept", strings.Contains(fmt.Sprintf("%#v", r), "secret"), false)
		w.rows("occ_reviews WHERE length(proposal) > 0", 0)
	})
}

func TestRulesSeeTheProposersRolesAgainOnApproval(t *testing.T) {
	each(t, func(w *world) {
		var (
			mu   sync.Mutex
			last []string
		)
		g := w.gate(rules(occ.Check("tellers only", func(c occ.Change[account]) error {
			mu.Lock()
			defer mu.Unlock()
			if last = c.Roles; !slices.Contains(c.Roles, "teller") {
				return errRefused
			}
			return nil
		})))
		teller := occ.WithRoles(w.ctx, "teller", "night shift")
		w.is(g.update(1, add(1)), errRefused)
		w.ok(failed(g.accounts.Update(teller, 3, add(1))))
		r := g.held(failed(g.accounts.Update(teller, 1, add(-60))))
		w.ok(g.Approve(occ.WithRoles(w.ctx, "manager"), r.ID, occ.Approval{Reviewer: "reviewer", Version: r.Version}))
		w.equal("the roles", slices.Sorted(slices.Values(last)), []string{"night shift", "teller"})
		w.ok(g.approve(g.held(g.transfer(teller, 60, nil))))

		// A reviewer's roles are not lent to a proposal that had none.
		lax := w.gate(setup{})
		r = lax.held(lax.update(2, add(-60)))
		w.is(g.Approve(teller, r.ID, occ.Approval{Reviewer: "reviewer", Version: r.Version}), errRefused)
	})
}

func TestARuleIsJudgedOnTwoRowsWithNoDatabase(t *testing.T) {
	before := account{Status: "new", Balance: 100, Owner: "a"}
	with := func(decide decision) occ.Change[account] {
		after := before
		_ = decide(t.Context(), &after)
		return occ.Change[account]{Actor: occ.Actor{ID: "b"}, Old: &before, New: &after}
	}
	for i, c := range []struct{ got, want error }{
		{occ.Judge(largeDebit, with(add(-50))), nil},
		{occ.Judge(largeDebit, with(add(-51))), occ.ErrNeedsReview},
		{occ.Judge(largeDebit, occ.Change[account]{Old: &before}), occ.ErrNeedsReview},
		{occ.Judge(solvent, with(add(-100))), nil},
		{occ.Judge(solvent, with(add(-101))), occ.ErrViolation},
		{occ.Judge(solvent, with(add(-101))), errOverdrawn},
		{occ.Judge[account](lifecycle, with(status("open"))), nil},
		{occ.Judge[account](lifecycle, with(status("closed"))), occ.ErrViolation},
		{occ.Judge[account](owned, with(add(1))), occ.ErrViolation},
		{occ.Judge(occ.Ownership[account]{Owner: owned.Owner, Columns: []string{"status"}}, with(add(1))), occ.ErrInvalid},
		{occ.Judge(occ.RequireApproval[account]("no function", nil), with(add(1))), occ.ErrInvalid},
		{occ.Judge(occ.Guarded("queries", func(account) occ.Ref { return occ.Ref{} },
			func(context.Context, any, occ.Change[account]) error { return nil }), with(add(1))), occ.ErrInvalid},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}

func TestTheHistoryOfAClosedReviewsRowKeepsOutsideWrites(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		w.beforeAdoption("items", "INSERT INTO items (account_id, name, amount) VALUES (1, 'a,b', 1)")
		key := itemKey{AccountID: 1, Name: "a,b"}
		r := g.held(g.transfer(w.ctx, 60, func(ctx context.Context, work *occ.Work) { w.ok(g.items.In(work).Delete(ctx, key)) }))
		q := occ.HistoryQuery{Table: "items", Key: r.Rows[3].Key, Review: r.ID}
		reads := func(want string) {
			w.Helper()
			h, err := g.History(w.ctx, q)
			w.ok(err)
			w.equal("the history", steps(h.Entries), want)
		}
		reads("[]")
		w.sql("UPDATE items SET amount = 2, version = 2")
		w.ok(g.Reject(w.ctx, r.ID, "reviewer", "no"))
		reads("[outside 1-2]")
		w.ok(failed(g.items.Update(w.ctx, key, func(_ context.Context, i *item) error { i.Amount++; return nil })))
		w.sql("UPDATE items SET amount = 4, version = 4")
		reads("[outside 3-4 update 2-3 outside 1-2]")

		w.is(failed(g.History(occ.WithTenant(w.ctx, "another"), q)), occ.ErrNotFound)
		q.Key = "2,c"
		w.is(failed(g.History(w.ctx, q)), occ.ErrInvalid)
	})
}

func TestAReviewNamesEveryGateThatApprovalWouldPass(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		e, _ := errors.AsType[*occ.ConflictError](g.update(1, w.losing(3, add(-60))))
		r := g.show(e.ReviewID)
		w.equal("a write that never got as far as the gate", []any{r.Held, r.Rules}, []any{false, []string{"large debit"}})

		r = g.held(g.update(2, func(ctx context.Context, a *account) error {
			occ.AskForApproval(ctx, "unsure")
			return add(-1)(ctx, a)
		}))
		w.ok(g.update(2, add(900)))
		w.equal("a write that has grown", []any{len(r.Rules), g.show(r.ID).Rules}, []any{0, []string{"large debit"}})
	})
}
