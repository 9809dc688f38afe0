package conformance

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/occ"
)

// These tests are about calls that share a commit, and must fare as they would have alone.

func TestAGuardsFunctionThatEndsOneCallTakesNoOtherWithIt(t *testing.T) {
	for name, stop := range map[string]func(){"a panic": func() { panic("a bug") }, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			each(t, func(w *world) {
				c := w.crowd(rules(occ.Guarded("guarded", func(a account) occ.Ref {
					if a.Status == "poison" && a.Balance == 111 { // not as those who come after it see the row
						stop()
					}
					return occ.Ref{}
				}, func(context.Context, any, occ.Change[account]) error { return nil })))
				c.join(w.ctx, add(10))
				c.join(w.ctx, status("poison"))
				c.join(w.ctx, set(func(a *account) { a.Status, a.Balance = "well", a.Balance+100 }))
				c.gather()
				errs := c.finish()
				w.ok(errs[0])
				w.equal("whether the call with the bug failed", errs[1] != nil, true)
				w.ok(errs[2])
				w.rows("accounts WHERE id = 1 AND balance = 211 AND status = 'well'", 1)
			})
		})
	}
}

func TestCallsThatAreUnderWayAtCloseFinishWhetherOrNotTheyShare(t *testing.T) {
	each(t, func(w *world) {
		var holdAttempts atomic.Bool
		begun, closed := make(chan struct{}), make(chan struct{})
		c := w.crowd(setup{config: onSpan(occ.SpanAttempt, func() {
			if holdAttempts.Load() {
				begun <- struct{}{}
				<-closed
			}
		})})
		holdAttempts.Store(true)
		for n, id := range []int64{2, 1, 1, 1} { // the first is alone on its row
			c.calls = append(c.calls, start(func() error {
				return failed(c.accounts.Update(w.ctx, id, add(10), occ.Idempotent(fmt.Sprint(n), nil), occ.MaxAttempts(10)))
			}))
			receive(w, begun)
		}
		holdAttempts.Store(false)
		w.ok(c.Close())
		close(closed)
		w.until("SELECT balance FROM accounts WHERE id = 2", 110)
		w.ok(errors.Join(c.finish()...))
		w.rows("accounts WHERE id = 1 AND balance = 131", 1)
	}, servers...)
}
