package conformance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// A resend sends a request under a key, and reports whether it was replayed.
type resend func(g *gate, key string, decide decision) (replayed bool, err error)

func keyedUpdate(options ...occ.Option) resend {
	return func(g *gate, key string, decide decision) (bool, error) {
		res, err := g.accounts.Update(g.w.ctx, 1, decide, append(options, as("agent"), occ.Idempotent(key, "request"))...)
		return res.Replayed, err
	}
}

var resends = map[string]resend{
	"update": keyedUpdate(),
	"lock":   keyedUpdate(occ.Lock(time.Minute)),
	"turn":   keyedUpdate(occ.TakeTurn()),
	"work": func(g *gate, key string, decide decision) (bool, error) {
		res, err := g.Work(g.w.ctx, func(ctx context.Context, work *occ.Work) error {
			a, err := g.accounts.In(work).Get(ctx, 1)
			if err != nil {
				return err
			}
			return decide(ctx, a)
		}, as("agent"), occ.Idempotent(key, "request"))
		return res.Replayed, err
	},
	"once": func(g *gate, key string, decide decision) (replayed bool, err error) {
		_, _, err = g.Once(occ.WithActor(g.w.ctx, occ.Actor{ID: "agent"}), key, "request", func(ctx context.Context) ([]byte, error) {
			res, err := g.accounts.Update(ctx, 1, decide)
			replayed = res.Replayed
			return []byte("done"), err
		})
		return replayed, err
	},
}

func TestAHeldRequestSentAgainFindsItsReviewAndThenItsReplay(t *testing.T) {
	each(t, func(w *world) {
		g, replica := w.gate(setup{}), w.gate(setup{})
		for path, send := range resends {
			w.Log(path)
			r := g.held(failed(send(g, path, add(-60))))
			again := g.held(failed(send(replica, path, w.never)))
			w.equal("the review", []any{again.ID, again.Rules}, []any{r.ID, []string{"large debit"}})
			w.ok(g.approve(r))
			replayed, err := send(replica, path, w.never)
			w.ok(err)
			w.equal("replayed", replayed, true)
		}
		n := int64(len(resends))
		w.holds(1, 100-60*n, 1+n)
		w.equal("reviews told of", []int64{g.heard.Load(), replica.heard.Load()}, []int64{n, 0})
	})
}

func TestARejectedRequestSentAgainLearnsWhy(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		for path, send := range resends {
			w.Log(path)
			r := g.held(failed(send(g, path, add(-60))))
			w.ok(g.Reject(w.ctx, r.ID, "reviewer", "too much"))
			for range 2 {
				err := failed(send(g, path, w.never))
				w.is(err, occ.ErrReviewClosed)
				e, _ := errors.AsType[*occ.RejectedError](err)
				w.equal("the rejection", e, &occ.RejectedError{ReviewID: r.ID, Reviewer: "reviewer", Reason: "too much"})
			}
		}
		w.untouched()
		w.rows("occ_reviews", int64(len(resends)))
	})
}

func TestARequestWhoseReviewExpiredIsDecidedAfresh(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		for path, send := range resends {
			w.Log(path)
			r := g.held(failed(send(g, path, add(-60))))
			w.sql("UPDATE occ_reviews SET expires_at = created_at - 1")
			fresh := g.held(failed(send(g, path, add(-70))))
			w.is(g.approve(r), occ.ErrReviewClosed)
			w.equal("the old review", []any{g.show(r.ID).State, fresh.ID == r.ID}, []any{occ.ReviewExpired, false})
			w.ok(g.approve(fresh))
		}
		w.holds(1, 100-70*int64(len(resends)), 1+int64(len(resends)))
	})
}

func TestAHeldRequestsKeyIsNotForAnotherRequest(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		r := g.held(g.update(1, add(-60), as("agent"), occ.Idempotent("k", "request")))
		w.is(g.update(1, w.never, as("agent"), occ.Idempotent("k", "another")), occ.ErrKeyReused)
		w.is(g.update(1, w.never, as("other"), occ.Idempotent("k", "request")), occ.ErrKeyReused)
		w.is(g.update(2, w.never, as("agent"), occ.Idempotent("k", "request")), occ.ErrKeyReused)
		w.ok(g.approve(r))
		w.holds(1, 40, 2)
	})
}

func TestCopiesOfARequestThatAreHeldAtOnceShareOneReview(t *testing.T) {
	each(t, func(w *world) {
		replicas := []*gate{w.gate(setup{}), w.gate(setup{})}
		errs := together(8, func(i int) error { return replicas[i%2].update(1, add(-60), occ.Idempotent("k", nil)) })
		for _, err := range errs {
			w.equal("the review", replicas[0].held(err).ID, replicas[0].held(errs[0]).ID)
		}
		w.rows("occ_reviews", 1)
		w.equal("reviews told of", replicas[0].heard.Load()+replicas[1].heard.Load(), 1)
	})
}

func TestACopyThatWasStillDecidingCannotGetRoundTheReview(t *testing.T) {
	each(t, func(w *world) {
		g, replica := w.gate(setup{}), w.gate(setup{})
		key := occ.Idempotent("rejected", nil)
		slow := w.pause(replica.service, 1, add(-50), key, occ.NoTurn()) // which no gate would hold
		w.ok(g.Reject(w.ctx, g.held(g.update(1, add(-60), key, occ.NoTurn())).ID, "reviewer", "no"))
		w.is(slow(), occ.ErrReviewClosed)
		w.untouched()

		key = occ.Idempotent("approved", nil)
		slow = w.pause(replica.service, 1, add(-70), key, occ.NoTurn())
		w.ok(g.approve(g.held(g.update(1, add(-60), key, occ.NoTurn()))))
		w.ok(slow())
		w.holds(1, 40, 2)
		w.rows("occ_reviews WHERE state = 'open'", 0)
	})
}

func TestKeylessCallsEachGetAReviewOfTheirOwn(t *testing.T) {
	each(t, func(w *world) {
		g := w.gate(setup{})
		first, second := g.held(g.update(1, add(-60), as("agent"))), g.held(g.update(1, add(-60), as("agent")))
		w.equal("one review", first.ID == second.ID, false)
		w.equal("reviews told of", g.heard.Load(), 2)
	})
}
