package conformance

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

const oneDay = 24 * time.Hour

// letPass brings every expiry nearer, as if time had passed, and deletes what has then expired.
// It leaves leases alone: their holders would have renewed them.
func (w *world) letPass(d time.Duration) {
	w.Helper()
	for _, table := range []string{"occ_keys", "occ_requests", "occ_reviews"} {
		w.sql(fmt.Sprintf("UPDATE %s SET expires_at = expires_at - %d", table, d.Microseconds()))
	}
	// A sweep at start-up gives up after a second, so on a slow machine it may take several.
	for swept := false; !swept; {
		v := w.connect(setup{poolSize: 1})
		began := time.Now()
		w.ok(v.Migrate(w.ctx))
		swept = time.Since(began) < time.Second
	}
}

// sendOnce sends the request "k" of the actor "agent".
func (w *world) sendOnce(v *service, handle func(context.Context) error) error {
	return failedOnce(v.Once(actor(w.ctx, "agent"), "k", nil, func(ctx context.Context) ([]byte, error) {
		return []byte("done"), handle(ctx)
	}))
}

func TestTheStepsOfARequestAreAppliedOnceWhileAReviewHoldsOneOfThem(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		send := func() error {
			return w.sendOnce(g.service, func(ctx context.Context) error {
				w.ok(failed(g.accounts.Update(ctx, 1, add(-1), occ.Step("fee"))))
				w.ok(failed(g.accounts.Update(ctx, 1, add(-2), occ.Idempotent("a key of its own", nil))))
				w.ok(failedOnce(g.Once(ctx, "inner", nil, func(ctx context.Context) ([]byte, error) {
					return nil, failed(g.accounts.Update(ctx, 1, add(-4)))
				})))
				held := failed(g.accounts.Update(ctx, 2, add(-60), occ.Step("payment")))
				w.ok(failed(g.accounts.Update(ctx, 1, add(-8), occ.Step("notice"))))
				if held != nil {
					return held
				}
				return failed(g.accounts.Update(ctx, 3, add(-60), occ.Step("second payment")))
			})
		}
		first := g.held(send())
		w.letPass(3 * oneDay)
		w.equal("the review after three days", g.held(send()).ID, first.ID)
		w.holds(1, 85, 5)

		// The sender has been told to wait for the review, and comes back late.
		w.ok(g.approve(first))
		w.letPass(3 * oneDay)
		second := g.held(send())
		w.letPass(6 * oneDay)
		w.ok(g.approve(second))
		w.ok(send())
		w.holds(1, 85, 5)
		w.holds(2, 40, 2)
		w.holds(3, 40, 2)
		w.rows("occ_reviews", 2)

		w.letPass(9 * oneDay)
		w.rows("occ_keys", 0)
		w.rows("occ_requests", 0)
	})
}

func TestAnAnswerLastsAsLongAsTheReviewOfAStepThatKeptLosing(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		w.ok(w.sendOnce(d.service, func(ctx context.Context) error {
			w.ok(failed(d.accounts.Update(ctx, 2, add(-1), occ.Step("fee"))))
			w.is(failed(d.accounts.Update(ctx, 1, w.losing(3, status("paid")), occ.Step("payment"))), occ.ErrNeedsReview)
			return nil
		}))
		w.letPass(6 * oneDay)
		w.ok(w.sendOnce(d.service, func(context.Context) error { return errRefused }))
	})
}

func TestAnApprovedRequestReplaysForAsLongAsItsReviewCouldHaveTaken(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		key := occ.Idempotent("k", nil)
		w.ok(g.approve(g.held(g.update(1, add(-60), key))))
		w.letPass(6 * oneDay)
		w.ok(g.update(1, w.never, key))
	})
}

func TestARejectionLastsAsLongAsItsKey(t *testing.T) {
	each(t, func(w *world) {
		long := setup{config: occ.Config{KeyTTL: math.MaxInt64}}
		g := w.gate(long)
		key := occ.Idempotent("k", nil)
		w.ok(g.Reject(w.ctx, g.held(g.update(1, add(-60), key)).ID, "reviewer", "no"))
		w.sql(fmt.Sprint("UPDATE occ_reviews SET expires_at = expires_at - ", (60 * oneDay).Microseconds()))
		w.is(w.gate(long).update(1, w.never, key), occ.ErrReviewClosed)
	})
}

func TestARunThatOutlastsKeyTTLKeepsItsKeys(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{config: occ.Config{KeyTTL: time.Minute}})
		fee := func(ctx context.Context) { w.ok(failed(v.accounts.Update(ctx, 1, add(-1)))) }
		w.is(w.sendOnce(v, func(ctx context.Context) error {
			fee(ctx)
			w.letPass(4 * time.Minute)
			w.rows("occ_requests", 1)
			w.rows("occ_keys", 1)
			return errRefused
		}), errRefused)

		// Each run that fails gives the sender the whole of KeyTTL again.
		for range 8 {
			w.letPass(40 * time.Second)
			w.is(w.sendOnce(v, func(ctx context.Context) error {
				fee(ctx)
				return errRefused
			}), errRefused)
		}
		w.ok(w.sendOnce(v, func(ctx context.Context) error {
			fee(ctx)
			w.letPass(time.Hour)
			return nil
		}))
		w.holds(1, 99, 2)

		w.letPass(40 * time.Second)
		w.ok(w.sendOnce(v, func(context.Context) error { return errRefused }))
	})
}

func TestTheKeyOfAnAcquireLastsAsLongAsItsLease(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		options := []occ.Option{occ.Idempotent("k", nil), occ.LeaseFor(time.Hour)}
		first := w.acquire(w.ctx, v, openTasks, options...)
		w.letPass(2 * oneDay)
		w.equal("the token of a repeat", w.acquire(w.ctx, v, openTasks, options...).Token, first.Token)

		w.ok(v.Release(w.ctx, first.Token, false))
		w.letPass(0)
		w.rows("occ_keys", 0)
	})
}
