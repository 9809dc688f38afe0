package conformance

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// These tests are about who shares a row's queue.

// thinking is long enough for occ to count a decision as slow.
const thinking = 15 * time.Millisecond

func TestASlowDecisionQueuesBeforeItRunsThoughItsTableIgnoresAColumn(t *testing.T) {
	each(t, func(w *world) {
		waiting := make(chan struct{}, 8)
		v := w.open(setup{
			config:   onSpan(occ.SpanWait, func() { waiting <- struct{}{} }),
			accounts: occ.TableConfig[account]{Ignore: []string{"beat"}},
		})
		var decisions atomic.Int64
		agent := func(ctx context.Context, a *account) error {
			decisions.Add(1)
			return slowly(thinking, add(1))(ctx, a)
		}
		w.ok(failed(v.accounts.Update(w.ctx, 1, agent))) // which shows what it is

		holder := w.pause(v, 1, add(1), occ.TakeTurn())
		receive(w, waiting)
		var agents []func() error
		for range 3 {
			agents = append(agents, start(func() error { return failed(v.accounts.Update(w.ctx, 1, agent)) }))
			receive(w, waiting)
		}
		w.ok(aside(func() error { return failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Beat++ }))) }))
		w.ok(holder())
		for _, wait := range agents {
			w.ok(wait())
		}
		w.equal("the decisions for four commits", decisions.Load(), 4)
		w.rows("accounts WHERE id = 1 AND balance = 105 AND beat = 1", 1)
	})
}

func TestAnOperatorAndATenantShareARowsQueue(t *testing.T) {
	for name, style := range map[string]style{"a column": byColumn, "row security": byPolicy} {
		only := map[string][]string{"row security": {"pgx"}}[name]
		t.Run(name, func(t *testing.T) {
			each(t, func(w *world) {
				e := w.estate(style, false)
				waiting := make(chan struct{}, 8)
				v := e.serve(setup{config: onSpan(occ.SpanWait, func() { waiting <- struct{}{} })})
				operator := occ.AcrossTenants(e.acme, "a ticket") // whose settings are still acme's
				for _, order := range [][2]context.Context{{operator, e.acme}, {e.acme, operator}} {
					slow, fast := order[0], order[1]
					var rival func() error
					res, err := v.accounts.Update(slow, 1, func(_ context.Context, a *account) error {
						receive(w, waiting) // its own
						ended := make(chan struct{})
						rival = start(func() error {
							defer close(ended)
							return failed(v.accounts.Update(fast, 1, add(1)))
						})
						select {
						case <-waiting:
						case <-ended:
						}
						w.is(aside(func() error { return failed(v.accounts.Update(e.globex, 1, w.never, occ.TakeTurn())) }), occ.ErrNotFound)
						a.Balance++
						return nil
					}, occ.TakeTurn(), occ.MaxAttempts(1))
					w.ok(errors.Join(err, rival()))
					w.equal("the attempts of the first in the queue", res.Attempts, 1)
				}
				w.rows("accounts WHERE id = 1 AND balance = 104", 1)
			}, only...)
		})
	}
}

func TestADecisionOnAGuardThatWritesNothingRestsOnOneState(t *testing.T) {
	each(t, func(w *world) {
		var v *service
		guarded := occ.Guarded("any", func(i item) occ.Ref { return v.accounts.Ref(i.AccountID) },
			func(context.Context, any, occ.Change[item]) error { return nil })
		v = w.open(setup{
			accounts: occ.TableConfig[account]{Ignore: []string{"beat"}},
			items:    occ.TableConfig[item]{Rules: []occ.Rule[item]{guarded}},
		})
		for name, answer := range map[string]error{"no change": nil, "a refusal": errRefused} {
			addItemOnce := func(ctx context.Context, name string) {
				if occ.AttemptFrom(ctx).Number == 1 {
					w.ok(aside(func() error { return failed(v.items.Insert(w.ctx, newItem(1, name, 1))) }))
				}
			}
			res, err := v.accounts.Update(w.ctx, 1, func(ctx context.Context, _ *account) error {
				addItemOnce(ctx, name)
				return answer
			})
			w.is(err, answer)
			w.equal("the attempts of an update with "+name, res.Attempts, 2)

			work, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				w.ok(failed(v.accounts.In(work).Get(ctx, 1)))
				addItemOnce(ctx, name+" in a work")
				return answer
			})
			w.is(err, answer)
			w.equal("the attempts of a work with "+name, work.Attempts, 2)
		}
	})
}
