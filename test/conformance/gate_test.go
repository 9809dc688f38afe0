package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// largeDebit holds a write that takes more than 50 out of an account, as a delete does.
var largeDebit = occ.RequireApproval("large debit", func(c occ.Change[account]) bool {
	return c.Old != nil && (c.New == nil || c.Old.Balance-c.New.Balance > 50)
})

// A gate is a service whose accounts have the rule largeDebit, after any others.
type gate struct {
	*service
	w     *world
	heard atomic.Int64 // calls of OnReview
}

func (w *world) gate(s setup) *gate {
	w.Helper()
	g := &gate{w: w}
	s.config.OnReview = func(context.Context, occ.Review) { g.heard.Add(1) }
	s.accounts.Rules = append(slices.Clip(s.accounts.Rules), largeDebit)
	g.service = w.open(s)
	return g
}

func (g *gate) update(id int64, decide decision, options ...occ.Option) error {
	return failed(g.accounts.Update(g.w.ctx, id, decide, options...))
}

// transfer moves an amount from account 1 to account 2, having looked at account 3.
func (g *gate) transfer(ctx context.Context, amount int64, also func(context.Context, *occ.Work), options ...occ.Option) error {
	return failed(g.Work(ctx, func(ctx context.Context, work *occ.Work) error {
		from, err1 := g.accounts.In(work).Get(ctx, 1)
		to, err2 := g.accounts.In(work).Get(ctx, 2)
		if err := errors.Join(err1, err2, failed(g.accounts.In(work).Get(ctx, 3))); err != nil {
			return err
		}
		from.Balance, to.Balance = from.Balance-amount, to.Balance+amount
		if also != nil {
			also(ctx, work)
		}
		return nil
	}, options...))
}

// held checks that a call is waiting for a person, and returns its review.
func (g *gate) held(err error) occ.Review {
	g.w.Helper()
	g.w.is(err, occ.ErrNeedsReview)
	e, ok := errors.AsType[*occ.HeldError](err)
	if !ok || errors.Is(err, occ.ErrConflict) || errors.Is(err, occ.ErrViolation) {
		g.w.Fatalf("got %#v, want a HeldError that is no conflict and no violation", err)
	}
	r := g.show(e.ReviewID)
	g.w.equal("the review", []any{r.State, r.Held, strings.Join(r.Rules, ",")}, []any{occ.ReviewOpen, true, strings.Join(e.Rules, ",")})
	return r
}

func (g *gate) show(id string) occ.Review {
	g.w.Helper()
	r, err := g.Review(g.w.ctx, id)
	g.w.ok(err)
	return r
}

// approve consents to a review as it was shown.
func (g *gate) approve(r occ.Review, overwrite ...string) error {
	a := occ.Approval{Reviewer: "reviewer", Version: r.Version, Overwrite: overwrite}
	if r.Op == occ.OpWork {
		for _, row := range r.Rows {
			a.Versions = append(a.Versions, row.Version)
		}
	}
	return g.Approve(g.w.ctx, r.ID, a)
}

// confirmations returns all that a review needs in Approval.Overwrite.
func confirmations(r occ.Review) (all []string) {
	for _, row := range r.Rows {
		for _, c := range row.Columns {
			if c.Confirm != "" {
				all = append(all, c.Confirm)
			}
		}
	}
	return all
}

func (w *world) untouched() {
	w.Helper()
	w.rows("accounts", 3)
	w.rows("accounts WHERE balance = 100 AND version = 1", 3)
	w.rows("occ_audit", 0)
	w.rows("outbox", 0)
}

// debits are the ways to take 60 out of account 1.
var debits = map[string]func(g *gate, options ...occ.Option) error{
	"update": func(g *gate, o ...occ.Option) error { return g.update(1, add(-60), o...) },
	"lock": func(g *gate, o ...occ.Option) error {
		return g.update(1, add(-60), append(o, occ.Lock(time.Minute))...)
	},
	"turn": func(g *gate, o ...occ.Option) error { return g.update(1, add(-60), append(o, occ.TakeTurn())...) },
	"if version": func(g *gate, o ...occ.Option) error {
		return g.update(1, add(-60), append(o, occ.IfVersion(g.w.number("SELECT version FROM accounts WHERE id = 1")))...)
	},
	"depends on": func(g *gate, o ...occ.Option) error {
		return g.update(1, add(-60), append(o, occ.DependsOn("balance"))...)
	},
	"override": func(g *gate, o ...occ.Option) error {
		return g.update(1, add(-60), append(o, occ.Override("it is urgent"))...)
	},
	"work": func(g *gate, o ...occ.Option) error { return g.transfer(g.w.ctx, 60, nil, o...) },
}

func TestAGatedWriteWaitsOnEveryPathAndIsAppliedOnceOnApproval(t *testing.T) {
	each(t, func(w *world) {
		for _, share := range []bool{false, true} {
			g := w.gate(setup{accounts: occ.TableConfig[account]{ShareCommits: share}})
			for path, debit := range debits {
				w.Log(path)
				before, err := g.accounts.Get(w.ctx, 1)
				w.ok(err)
				entries, heard := w.number("SELECT count(*) FROM occ_audit"), g.heard.Load()
				r := g.held(debit(g, as("agent")))
				w.equal("the review", []any{r.Rules, r.Actor.ID, r.Table, r.Key, r.Closed.IsZero(), g.heard.Load() - heard},
					[]any{[]string{"large debit"}, "agent", "accounts", "1", true, 1})
				w.holds(1, before.Balance, before.Version)
				w.rows("occ_audit", entries)

				w.ok(g.approve(r))
				w.is(g.approve(r), occ.ErrReviewClosed)
				w.holds(1, before.Balance-60, before.Version+1)
				e := w.history(g.service, 1)[0]
				w.equal("the audit", []any{e.Actor.ID, e.Reviewer, e.Override}, []any{"agent", "reviewer", path == "override"})
			}
			w.ok(g.update(1, add(-50)))
		}
	})
}

func TestAGatedDeleteWaits(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		reviews := []occ.Review{
			g.held(failed(g.accounts.Delete(w.ctx, 1, nil))),
			g.held(failed(g.accounts.Delete(w.ctx, 2, nil, occ.Lock(time.Minute)))),
			g.held(failed(g.Work(w.ctx, func(ctx context.Context, work *occ.Work) error { return g.accounts.In(work).Delete(ctx, 3) }))),
		}
		w.untouched()
		for i, r := range reviews {
			w.equal("the operation", r.Rows[0].Op, occ.OpDelete)
			w.ok(g.approve(r))
			w.is(g.approve(r), occ.ErrReviewClosed)
			w.rows("accounts", int64(2-i))
		}
	})
}

func TestAGateHoldsAWriteUnderALeaseAndOneThatWasMerged(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		var inside error
		_ = g.accounts.Claim(w.ctx, func(context.Context, any, int) ([]int64, error) { return []int64{1}, nil },
			func(ctx context.Context, a account) error {
				inside = failed(g.accounts.Update(ctx, a.ID, add(-60)))
				return inside
			})
		w.ok(g.approve(g.held(inside))) // though the lease has ended
		w.holds(1, 40, 2)

		// The gate judges the change on the fresh row, from which it takes 51.
		r := g.held(g.update(2, func(ctx context.Context, a *account) error {
			if occ.AttemptFrom(ctx).Number == 1 {
				w.sql("UPDATE accounts SET beat = 1, version = 2 WHERE id = 2")
			}
			a.Balance = 49
			return nil
		}, occ.DependsOn("status")))
		w.ok(g.approve(r))
		w.rows("accounts WHERE id = 2 AND balance = 49 AND beat = 1", 1)
	})
}

func TestHeldWritesDoNotLandWithOthersThatShareTheirCommit(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{accounts: occ.TableConfig[account]{ShareCommits: true}})
		errs := together(24, func(i int) error { return g.update(1, add([]int64{1, -60}[i%2]), occ.MaxAttempts(100)) })
		w.equal("commits and holds", []int{count(errs, nil), count(errs, occ.ErrNeedsReview), count(errs, occ.ErrConflict)}, []int{12, 12, 0})
		w.holds(1, 112, 13)
		w.rows("occ_reviews", 12)
	})
}

func TestAGatedWriteThatCannotBeStoredIsRefusedWithTheWayOut(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{items: occ.TableConfig[item]{Rules: []occ.Rule[item]{
			occ.RequireApproval("large item", func(c occ.Change[item]) bool { return c.New != nil && c.New.Amount > 50 }),
		}}})
		joined := func(write func(tx any) error) error {
			tx, end := g.begin(0)
			err := write(tx)
			w.ok(end(true)) // a caller who ignores the error commits nothing of the write
			return err
		}
		asks := func(ctx context.Context, a *account) error {
			occ.AskForApproval(ctx, "unsure")
			return add(1)(ctx, a)
		}
		for _, c := range []struct {
			err  error
			says []string
		}{
			{failed(g.items.Insert(w.ctx, newItem(1, "a", 60))), []string{"large item", "nsert"}},
			{failed(g.items.Insert(w.ctx, func(ctx context.Context, tx any) (itemKey, error) {
				occ.AskForApproval(ctx, "unsure")
				return newItem(1, "a", 1)(ctx, tx)
			})), []string{"the decision asks", "occ.NewAction"}},
			{g.transfer(w.ctx, 1, func(_ context.Context, work *occ.Work) { g.items.In(work).Insert(newItem(1, "a", 60)) }), []string{"large item", "nsert"}},
			{g.transfer(w.ctx, 60, func(_ context.Context, work *occ.Work) { g.items.In(work).Insert(newItem(1, "a", 1)) }), []string{"large debit", "nsert"}},
			{g.transfer(w.ctx, 60, func(_ context.Context, work *occ.Work) { post(work, "sent") }), []string{"large debit", "Exec", "occ.NewAction"}},
			{g.transfer(w.ctx, 1, func(ctx context.Context, work *occ.Work) { occ.AskForApproval(ctx, "unsure"); post(work, "sent") }), []string{"Exec"}},
			{joined(func(tx any) error { return failed(g.accounts.WithTx(tx).Update(w.ctx, 1, add(-60))) }), []string{"large debit", "transaction"}},
			{joined(func(tx any) error { return failed(g.accounts.WithTx(tx).Delete(w.ctx, 1, nil)) }), []string{"large debit", "transaction"}},
			{joined(func(tx any) error { return failed(g.accounts.WithTx(tx).Update(w.ctx, 1, asks)) }), []string{"transaction"}},
			{joined(func(tx any) error {
				return failed(g.WithTx(tx).Work(w.ctx, func(ctx context.Context, work *occ.Work) error { return g.accounts.In(work).Delete(ctx, 1) }))
			}), []string{"large debit", "transaction"}},
		} {
			w.says(c.err, c.says...)
			w.is(c.err, occ.ErrInvalid)
			w.equal("needs review", errors.Is(c.err, occ.ErrNeedsReview), false)
		}
		w.untouched()
		w.rows("items", 0)
		w.rows("occ_reviews", 0)

		// Another way out for a new row: insert it small, and gate the step after.
		w.ok(failed(g.items.Insert(w.ctx, newItem(1, "a", 0))))
		w.ok(g.approve(g.held(failed(g.items.Update(w.ctx, itemKey{AccountID: 1, Name: "a"}, func(_ context.Context, i *item) error {
			i.Amount = 60
			return nil
		})))))
		w.rows("items WHERE amount = 60", 1)
	})
}

func TestAGateNeedsSomebodyToTell(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.says(failed(occ.NewTable(w.ctx, w.connect(setup{}).DB, w.accountSpec(), rules(largeDebit).accounts)), "large debit", "OnReview")
		w.says(failed(v.accounts.Update(w.ctx, 1, func(ctx context.Context, a *account) error {
			occ.AskForApproval(ctx, "unsure")
			return add(1)(ctx, a)
		})), "OnReview")
		w.untouched()
	})
}

func TestADecisionCanAskForAPerson(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(rules(solvent))
		asking := func(attempt int, decide decision) decision {
			return func(ctx context.Context, a *account) error {
				if occ.AttemptFrom(ctx).Number == attempt {
					occ.AskForApproval(ctx, "the name looks odd")
				}
				return decide(ctx, a)
			}
		}
		r := g.held(g.update(1, asking(1, add(1))))
		w.equal("the review", []any{len(r.Rules), r.Reason}, []any{0, "the name looks odd"})
		w.equal("the rules", g.held(g.update(1, asking(1, add(-60)), occ.Lock(time.Minute))).Rules, []string{"large debit"})
		g.held(g.transfer(w.ctx, 1, func(ctx context.Context, _ *occ.Work) { occ.AskForApproval(ctx, "unsure") }))
		w.is(g.update(1, asking(1, add(-101))), occ.ErrViolation)
		w.is(g.update(1, asking(1, func(context.Context, *account) error { return errRefused })), errRefused)
		w.untouched()
		w.rows("occ_reviews", 3)
		w.ok(g.approve(r))
		w.holds(1, 101, 2)

		// An attempt that lost takes its request with it.
		w.ok(g.update(2, w.losing(1, asking(1, add(1)))))
		w.holds(2, 102, 3)
	})
}

func TestAskingForAPersonWhereNoneCanBeAskedWritesNothing(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		for name, call := range map[string]func() error{
			"with the caller's context": func() error {
				return g.update(1, set(func(a *account) { occ.AskForApproval(w.ctx, "unsure"); a.Balance++ }))
			},
			"in the commit": func() error {
				return g.transfer(w.ctx, 1, func(decision context.Context, work *occ.Work) {
					occ.Exec(work, func(context.Context, any) error { occ.AskForApproval(decision, "unsure"); return nil })
				})
			},
		} {
			func() {
				defer func() { w.equal("a panic "+name, recover() != nil, true) }()
				_ = call()
			}()
		}
		w.untouched()
	})
}

func TestAWriteThatBreaksARuleIsRefusedAndNotHeld(t *testing.T) {
	each(t, func(w *world) {
		always := occ.RequireApproval("always", func(occ.Change[account]) bool { return true })
		g := w.gate(rules(always, solvent))
		for _, err := range []error{g.update(1, add(-101)), g.transfer(w.ctx, 101, nil), g.transfer(w.ctx, -101, nil)} {
			w.is(err, errOverdrawn)
			w.equal("needs review", errors.Is(err, occ.ErrNeedsReview), false)
		}
		w.rows("occ_reviews", 0)
		w.equal("the rules", g.held(g.transfer(w.ctx, 60, nil)).Rules, []string{"always", "large debit"})
		w.untouched()
	})
}

func TestOneConnectionIsEnoughToHoldAndApprove(t *testing.T) {
	each(t, func(w *world) {
		s := posting()
		s.poolSize = 1
		g := w.gate(s)
		for _, debit := range debits {
			w.ok(g.approve(g.held(debit(g, as("agent")))))
		}
		w.holds(1, 100-60*int64(len(debits)), 1+int64(len(debits)))
	})
}

func TestACutAtAnyMessageOfAHoldOrAnApprovalLeavesOneReviewAndOneWrite(t *testing.T) {
	each(t, func(w *world) {
		proxy, s := netfault.New(w, w.url), posting()
		s.url = proxy.URL
		g, rounds := w.gate(s), int64(0)
		for _, deliver := range []bool{false, true} {
			for n, more := int64(1), true; more; n++ {
				rounds++
				var happened func() bool
				cut := func() { happened = cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: deliver}) }
				err := g.update(1, set(func(a *account) { a.Balance -= 60; cut() }), occ.Idempotent(fmt.Sprint(rounds), nil))
				more = happened()
				proxy.Settle()
				r := g.held(err)

				cut()
				err = g.approve(r)
				more = happened() || more
				proxy.Settle()
				w.ok(err)
				w.holds(1, 100-60*rounds, 1+rounds)
			}
		}
		w.rows("occ_reviews", rounds)
		w.rows("outbox", rounds)
		w.equal("reviews told of", g.heard.Load(), rounds)
	}, "pgx", "mysql")
}
