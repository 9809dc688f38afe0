package conformance

import (
	"context"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// posting has each write to an account add a message to the outbox, such as "100>40 by agent".
func posting(more ...occ.TableEffect[account]) setup {
	balance := func(a *account) string {
		if a == nil {
			return "none"
		}
		return fmt.Sprint(a.Balance)
	}
	outbox := occ.Effect("outbox", func(ctx context.Context, tx any, c occ.Change[account]) error {
		return exec(ctx, tx, fmt.Sprintf("INSERT INTO outbox (message) VALUES ('%s>%s by %s')", balance(c.Old), balance(c.New), c.Actor.ID))
	})
	return setup{accounts: occ.TableConfig[account]{Effects: append([]occ.TableEffect[account]{outbox}, more...)}}
}

// posted checks that the outbox has just these messages, and empties it.
func (w *world) posted(messages ...string) {
	w.Helper()
	for _, m := range messages {
		w.rows("outbox WHERE message = '"+m+"'", 1)
	}
	w.rows("outbox", int64(len(messages)))
	w.sql("DELETE FROM outbox")
}

func TestAnEffectRunsOnceInTheCommitOfEveryWrite(t *testing.T) {
	each(t, func(w *world) {
		for _, gated := range []bool{false, true} {
			g := &gate{w: w, service: w.open(posting())}
			if gated {
				g = w.gate(posting())
			}
			for path, debit := range debits {
				w.Log(path)
				w.sql("UPDATE accounts SET balance = 100, version = version + 1")
				err := debit(g, as("agent"))
				if gated {
					w.posted()
					err = g.approve(g.held(err))
				}
				if w.ok(err); path == "work" {
					w.posted("100>40 by agent", "100>160 by agent")
				} else {
					w.posted("100>40 by agent")
				}
			}
		}

		v, ctx := w.open(posting()), occ.WithActor(w.ctx, occ.Actor{ID: "a"})
		four, err := v.accounts.Insert(ctx, newAccount("four"))
		w.ok(err)
		w.ok(failed(v.accounts.Delete(ctx, four.Row.ID, nil)))
		w.posted("none>0 by a", "0>none by a")
		w.ok(failed(v.Work(ctx, func(ctx context.Context, work *occ.Work) error {
			v.accounts.In(work).Insert(newAccount("five"))
			return v.accounts.In(work).Delete(ctx, 3)
		})))
		w.posted("none>0 by a", "100>none by a")

		w.sql("UPDATE accounts SET balance = 100, version = version + 1")
		for _, commit := range []bool{false, true} {
			tx, end := v.begin(0)
			w.ok(failed(v.accounts.WithTx(tx).Update(ctx, 1, add(1))))
			w.ok(end(commit))
		}
		w.posted("100>101 by a")
	})
}

func TestAnEffectLeavesNothingOfAWriteThatDidNotLand(t *testing.T) {
	each(t, func(w *world) {
		s := posting()
		s.accounts.Rules = []occ.Rule[account]{solvent}
		g := w.gate(s)
		w.is(g.update(1, add(-101)), occ.ErrViolation)
		w.ok(g.update(1, add(0)))
		w.ok(g.Reject(w.ctx, g.held(g.update(1, add(-60))).ID, "reviewer", "no"))
		w.untouched()
		for range 2 {
			w.ok(g.update(1, w.losing(1, add(5)), as("a"), occ.Idempotent("k", nil)))
		}
		w.posted("101>106 by a")
	})
}

func TestAnEffectThatFailsUndoesTheWriteAndLeavesTheReviewOpen(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(posting(occ.Effect("failing", func(context.Context, any, occ.Change[account]) error { return errRefused })))
		w.is(g.update(1, add(1)), errRefused)
		r := g.held(w.gate(setup{}).update(1, add(-60))) // from a process that has no such effect
		w.is(g.approve(r), errRefused)
		w.equal("the state", g.show(r.ID).State, occ.ReviewOpen)

		v := w.open(posting(occ.Effect("careless", func(ctx context.Context, tx any, _ occ.Change[account]) error {
			_ = exec(ctx, tx, "INSERT INTO nowhere VALUES (1)")
			return nil
		})))
		w.equal("it failed", failed(v.accounts.Update(w.ctx, 1, add(1))) != nil, true)
		w.untouched()
	})
}

func TestEachWriteOfASharedCommitHasItsEffect(t *testing.T) {
	each(t, func(w *world) {
		s := posting()
		s.accounts.ShareCommits = true
		v := w.open(s)
		errs := together(16, func(int) error { return failed(v.accounts.Update(w.ctx, 1, add(1), as("a"), occ.MaxAttempts(100))) })
		w.equal("commits", count(errs, nil), 16)
		var messages []string
		for n := 100; n < 116; n++ {
			messages = append(messages, fmt.Sprintf("%d>%d by a", n, n+1))
		}
		w.posted(messages...)
	})
}
