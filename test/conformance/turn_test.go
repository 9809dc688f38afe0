package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// patient returns a config whose calls report each wait for a turn.
func patient() (config occ.Config, waits chan struct{}) {
	waits = make(chan struct{}, 1000)
	return onSpan(occ.SpanWait, func() { waits <- struct{}{} }), waits
}

func TestSixteenAgentsInFourProcessesAllCommitWithinTwoDecisions(t *testing.T) {
	each(t, func(w *world) {
		var services [4]*service
		for i := range services {
			services[i] = w.open(setup{})
		}
		var decisions atomic.Int64
		meet, queued := barrier(16), sync.OnceFunc(func() { w.until("SELECT count(*) FROM occ_turns", 4) })
		w.ok(errors.Join(together(16, func(i int) error {
			return failed(services[i%4].accounts.Update(w.ctx, 1, func(ctx context.Context, a *account) error {
				if meet(); occ.AttemptFrom(ctx).Number > 1 {
					queued() // the decision is slow: all the others have lost by its end
				}
				decisions.Add(1)
				a.Balance++
				return nil
			}))
		})...))
		w.holds(1, 116, 17)
		w.equal("decisions", decisions.Load(), 31)
		w.rows("occ_turns", 0)
	})
}

func TestACallThatFindsAQueueJoinsItBeforeItDecidesAndInOrder(t *testing.T) {
	eachDriver(t, func(w *world) {
		var services [4]*service
		for i := range services {
			services[i] = w.open(setup{})
		}
		holder := w.pause(services[0], 1, add(1), occ.TakeTurn())
		results, waits := make([]occ.Result[account], 4), make([]func() error, 4)
		for i := 1; i < 4; i++ {
			waits[i] = start(func() (err error) {
				results[i], err = services[i].accounts.Update(w.ctx, 1, add(1))
				return err
			})
			w.until("SELECT count(*) FROM occ_turns", int64(i+1))
		}
		w.ok(holder())
		for i := 1; i < 4; i++ {
			w.ok(waits[i]())
			w.equal("attempts and version", []any{results[i].Attempts, results[i].Version}, []any{1, i + 2})
		}
	})
}

func TestASlowAgentCommitsBesideAFastWriter(t *testing.T) {
	each(t, func(w *world) {
		config, waits := patient()
		slow, fast := w.open(setup{}), w.open(setup{config: config})
		var wait func() error
		res, err := slow.accounts.Update(w.ctx, 1, func(ctx context.Context, a *account) error {
			// During each decision the fast writer either commits or has to wait.
			wait = start(func() error { return failed(fast.accounts.Update(w.ctx, 1, add(1))) })
			if a.Status = "slow"; occ.AttemptFrom(ctx).Number == 1 {
				return wait()
			}
			receive(w, waits)
			return nil
		})
		w.ok(errors.Join(err, wait()))
		w.equal("attempts", res.Attempts, 2)
		w.holds(1, 102, 4)
	})
}

func TestSomeCallsNeverWait(t *testing.T) {
	each(t, func(w *world) {
		config, waits := patient()
		v := w.open(setup{config: config})
		quiet := w.pause(v, 1, add(0)) // until a row has had a conflict, nobody waits on it
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("k", nil))))
		w.ok(quiet())
		w.equal("waits", len(waits), 0)

		res, err := v.accounts.Update(w.ctx, 1, func(ctx context.Context, a *account) error {
			if occ.AttemptFrom(ctx).Number > 1 {
				return nil
			}
			a.Beat++
			return errors.Join(
				aside(func() error {
					return errors.Join(
						failed(v.accounts.Update(w.ctx, 1, add(1), occ.IfVersion(2))),
						failed(v.accounts.Update(w.ctx, 1, add(1), occ.NoTurn())),
						failed(v.accounts.Update(w.ctx, 1, w.never, occ.Idempotent("k", nil))),
						failed(v.accounts.Update(w.ctx, 2, add(1))),
						failed(v.accounts.Update(ctx, 1, w.losing(1, add(1)))), // with the holder's context
					)
				}),
				failed(v.accounts.Update(w.ctx, 1, w.losing(1, add(1)))), // on the holder's goroutine
				failed(v.both(w.ctx, 1, 2, move)),
			)
		}, occ.TakeTurn())
		w.ok(err)
		w.equal("waits and attempts", []int{len(waits), res.Attempts}, []int{1, 2})
	})
}

func TestAHolderThatHangsLosesItsTurnButNotItsSafety(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{config: occ.Config{MaxHold: 50 * time.Millisecond}})
		for _, waiter := range []*service{v, w.open(setup{})} {
			hung := w.pause(v, 1, add(1), occ.TakeTurn())
			w.ok(failed(waiter.accounts.Update(w.ctx, 1, add(10))))
			w.ok(hung())
		}
		w.holds(1, 122, 5)
		w.rows("occ_turns", 0)
	})
}

func TestALivingHoldersLeaseIsRenewed(t *testing.T) {
	each(t, func(w *world) {
		holder := w.pause(w.open(setup{}), 1, add(1), occ.TakeTurn())
		first := w.number("SELECT expires_at FROM occ_turns")
		w.until(fmt.Sprint("SELECT count(*) FROM occ_turns WHERE expires_at > ", first), 1)
		w.ok(holder())
	})
}

func TestAWaitIsBoundedAndLeavesTimeForTheDecision(t *testing.T) {
	each(t, func(w *world) {
		v, hasty := w.open(setup{}), w.open(setup{config: occ.Config{MaxWait: 20 * time.Millisecond}})
		holder := w.pause(v, 1, add(1), occ.TakeTurn())
		w.ok(failed(hasty.accounts.Update(w.ctx, 1, add(10))))

		ctx, cancel := context.WithTimeout(w.ctx, 4*time.Second)
		defer cancel()
		w.is(failed(v.accounts.Update(ctx, 1, func(ctx context.Context, _ *account) error { return cmp.Or(ctx.Err(), errRefused) })), errRefused)
		w.ok(holder())
		w.rows("occ_turns", 0)
	}, "pgx", "sqlite")
}

func TestAWaiterThatIsCancelledLeavesTheQueue(t *testing.T) {
	each(t, func(w *world) {
		config, waits := patient()
		v, elsewhere := w.open(setup{config: config}), w.open(setup{config: config})
		holder := w.pause(v, 1, add(1), occ.TakeTurn())
		receive(w, waits)
		for i, waiter := range []*service{v, elsewhere} {
			ctx, cancel := context.WithCancel(w.ctx)
			wait := start(func() error { return failed(waiter.accounts.Update(ctx, 1, w.never)) })
			receive(w, waits)
			w.until("SELECT count(*) FROM occ_turns", int64(i+1))
			cancel()
			w.is(wait(), context.Canceled)
			w.rows("occ_turns", 1)
		}
		w.ok(holder())
		w.rows("occ_turns", 0)
	})
}

func TestWaitersInOneProcessSendNothingWhileTheyWait(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		config, waits := patient()
		v := w.open(setup{url: proxy.URL, config: config, poolSize: 1})
		holder := w.pause(v, 1, add(1), occ.TakeTurn())
		var messages atomic.Int64
		proxy.Intercept(func() netfault.Fault { messages.Add(1); return netfault.Fault{} })
		wait := start(func() error {
			return errors.Join(together(20, func(int) error { return failed(v.accounts.Update(w.ctx, 1, add(1))) })...)
		})
		for range 21 {
			receive(w, waits)
		}
		first := w.number("SELECT expires_at FROM occ_turns")
		w.until(fmt.Sprint("SELECT count(*) FROM occ_turns WHERE expires_at > ", first), 1)
		if n := messages.Load(); n >= 20 {
			w.Errorf("%d messages, where only the holder's renewal was due", n)
		}
		w.rows("occ_turns", 1)
		w.ok(errors.Join(holder(), wait()))
		w.holds(1, 121, 22)
	}, "pgx")
}

func TestWorkThatLosesTakesTurnsOnItsRows(t *testing.T) {
	each(t, func(w *world) {
		services, meet := []*service{w.open(setup{}), w.open(setup{})}, barrier(12)
		w.ok(errors.Join(together(12, func(i int) error {
			return failed(services[i%2].both(w.ctx, int64(1+i/2%2), int64(2-i/2%2), func(from, to *account) error {
				meet()
				return move(from, to)
			}))
		})...))
		w.holds(1, 100, 13)
		w.rows("occ_turns", 0)
	})
}

func TestADecisionThatNamesItsColumnsSurvivesAHeartbeat(t *testing.T) {
	each(t, func(w *world) {
		config, waits := patient()
		v := w.open(setup{config: config})
		beat := set(func(a *account) { a.Beat++ })
		beating := func(_ context.Context, a *account) error {
			a.Status = "done"
			return aside(func() error {
				return errors.Join(failed(v.accounts.Update(w.ctx, 1, beat)), failed(v.accounts.Update(w.ctx, 1, beat)))
			})
		}
		res, err := v.accounts.Update(w.ctx, 1, beating, occ.DependsOn("status", "owner"), occ.TakeTurn())
		w.ok(err)
		w.equal("the result", []any{res.Attempts, res.Row.Status, res.Row.Beat, res.Version}, []any{1, "done", 2, 4})
		w.equal("waits, but for its own turn", len(waits)-1, 0)
		w.equal("the history", steps(w.history(v, 1)), "[update 3-4 update 2-3 update 1-2]")

		holder := w.pause(v, 1, beat, occ.TakeTurn())
		w.ok(failed(v.accounts.Update(w.ctx, 1, status("again"), occ.DependsOn("status"))))
		w.ok(holder())
	})
}

func TestADecisionThatNamesItsColumnsStillConflicts(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(rules(occ.Check("rich", func(c occ.Change[account]) error {
			if c.New.Status == "poor" && c.New.Balance != 100 {
				return errRefused
			}
			return nil
		})))
		once := occ.MaxAttempts(1)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.losing(1, status("poor")), occ.DependsOn())), occ.ErrViolation)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.losing(1, status("x")), occ.DependsOn("balance"), once)), occ.ErrConflict)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.losing(1, add(5)), occ.DependsOn("status"), once)), occ.ErrConflict)
		w.is(failed(v.accounts.Update(w.ctx, 2, w.losing(1, status("x")), occ.DependsOn(), occ.IfVersion(1))), occ.ErrConflict)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.DependsOn("stauts"))), occ.ErrInvalid)

		reborn := w.pause(v, 3, status("x"), occ.DependsOn("status"), once)
		w.sql("DELETE FROM accounts WHERE id = 3", fmt.Sprintf("INSERT INTO accounts (id, name, version) VALUES (3, 'new', %d)", time.Now().UnixMicro()))
		w.is(reborn(), occ.ErrConflict)
		w.rows("accounts WHERE status = 'new'", 3)
	})
}

func TestASlowDecisionDoesNotOvertakeAHolderWhoStartedMeanwhile(t *testing.T) {
	each(t, func(w *world) {
		config, waits := patient()
		v := w.open(setup{})
		slow := w.pause(w.open(setup{config: config}), 1, slowly(20*time.Millisecond, add(1)))
		holder := w.pause(v, 1, add(10), occ.TakeTurn(), occ.MaxAttempts(1))
		done := make(chan error, 1)
		go func() { done <- slow() }()
		select {
		case <-waits:
		case err := <-done: // at the latest when w.ctx ends
			w.Fatalf("it did not give way, and returned %v", err)
		}
		w.ok(errors.Join(holder(), receive(w, done)))
		w.holds(1, 111, 3)
	})
}
