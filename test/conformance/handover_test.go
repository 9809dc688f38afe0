package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ"
)

// onFakeTime runs a test on one of SQLite's drivers, where nothing but a sleep takes time.
func onFakeTime(t *testing.T, name string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		test(newWorld(t, targets[slices.IndexFunc(targets, func(t target) bool { return t.name == name })]))
	})
}

func TestOnlyAQuickCallOnAPlainPoolHandsItsRowToTheNext(t *testing.T) {
	for _, c := range []struct {
		driver   string
		decision time.Duration
		saw      []int64
	}{
		{"sqlite", time.Microsecond, []int64{101, 102}},
		{"mattn", time.Microsecond, []int64{101, 102}},
		{"ncruces", time.Microsecond, []int64{101, 102}},
		{"sqlite", 5 * time.Millisecond, []int64{102}},
		{"otelsql", time.Microsecond, []int64{102}},
	} {
		t.Run(fmt.Sprint(c.driver, " ", c.decision), func(t *testing.T) {
			onFakeTime(t, c.driver, func(w *world) {
				var afterWait func()
				v := w.open(setup{config: occ.Config{Trace: func(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
					if span.Kind != occ.SpanWait || afterWait == nil {
						return ctx, func(occ.Outcome) {}
					}
					return ctx, func(occ.Outcome) { afterWait() }
				}}})
				holder := w.pause(v, 1, add(1), occ.TakeTurn())
				afterWait = func() { w.interfere(1) } // which only a read shows
				var saw []int64
				next := start(func() error {
					return failed(v.accounts.Update(w.ctx, 1, func(_ context.Context, a *account) error {
						saw = append(saw, a.Balance)
						a.Balance += 10
						return nil
					}))
				})
				time.Sleep(c.decision)
				w.ok(errors.Join(holder(), next()))
				w.equal("the balances that the next saw", saw, c.saw)
				w.holds(1, 112, 4)
			})
		})
	}
}

func TestAReplayDoesNotWaitAtTheEndOfALongLine(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(setup{})
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("old", nil))))
		waits := []func() error{w.pause(v, 1, add(1), occ.TakeTurn())}
		for i := range 20 {
			waits = append(waits, start(func() error { return failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent(fmt.Sprint(i), nil))) }))
			synctest.Wait()
		}
		res, err := v.accounts.Update(w.ctx, 1, w.never, occ.Idempotent("old", nil))
		w.equal("the replay", []any{err, res.Replayed, res.Row.Balance}, []any{nil, true, 101})
		for _, wait := range waits {
			w.ok(wait())
		}
		w.holds(1, 122, 23)
	})
}
