package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// holding is a worker's function whose write is held for a person.
func holding(v *service, options ...occ.Option) func(context.Context, account) error {
	return func(ctx context.Context, a account) error {
		return failed(v.accounts.Update(ctx, a.ID, asking(add(1)), options...))
	}
}

// waitsForAPerson checks that task one cannot be claimed, even once every lease has run out.
func (w *world) waitsForAPerson(v *service) {
	w.Helper()
	w.lapse()
	w.is(v.accounts.Claim(w.ctx, taskOne, w.unclaimable), occ.ErrNothingToClaim)
	_, _, err := v.accounts.Acquire(w.ctx, taskOne)
	w.is(err, occ.ErrNothingToClaim)
}

// nextLease claims task one, ends that claim with an error or nil, and returns its lease.
func (w *world) nextLease(v *service, result error) (l occ.Lease) {
	w.Helper()
	err := v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, _ account) error {
		l = occ.LeaseFrom(ctx)
		return result
	})
	w.is(err, result)
	return l
}

func TestARowIsLeftAloneUntilItsReviewClosesHoweverItsClaimEnded(t *testing.T) {
	eachDriver(t, func(w *world) {
		v, other := w.open(withReviews(setup{})), w.open(setup{})
		local := func(end func(cancel func(), held error) error) func() string {
			return func() (id string) {
				ctx, cancel := context.WithCancel(w.ctx)
				defer cancel()
				err := v.accounts.Claim(ctx, taskOne, func(ctx context.Context, a account) error {
					held := holding(v)(ctx, a)
					id = w.reviewID(held)
					return end(cancel, held)
				})
				w.equal("the lease was lost", errors.Is(err, occ.ErrLeaseLost), false)
				return id
			}
		}
		remote := func(end func(token string) error) func() string {
			return func() string {
				token := w.acquire(w.ctx, other, taskOne).Token
				id := w.heldFor(occ.WithLease(w.ctx, token), v, 1)
				w.ok(end(token))
				return id
			}
		}
		for name, claim := range map[string]func() string{
			"with the error": local(func(_ func(), held error) error { return held }),
			"with nil":       local(func(func(), error) error { return nil }),
			"at a shutdown":  local(func(cancel func(), held error) error { cancel(); return held }),
			"finished":       remote(func(token string) error { return other.Release(w.ctx, token, true) }),
			"unfinished":     remote(func(token string) error { return other.Release(w.ctx, token, false) }),
			"by dying":       remote(func(string) error { return nil }),
			"out of attempts": func() string {
				return w.reviewID(v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, a account) error {
					return failed(v.accounts.Update(ctx, a.ID, w.losing(1, add(1)), occ.MaxAttempts(1)))
				}))
			},
		} {
			id := claim()
			w.waitsForAPerson(other)
			w.equal("another row", w.acquire(w.ctx, other, openTasks).Key, "2")

			w.ok(v.SendBack(w.ctx, id, "ann", name))
			l := w.nextLease(other, nil)
			w.equal("after a claim that ended "+name, []any{l.Unfinished, l.Review},
				[]any{0, &occ.ClosedReview{ID: id, State: occ.ReviewSentBack, Reviewer: "ann", Note: name}})
			w.rows("occ_leases WHERE row_key = '1'", 0)
		}
	})
}

func TestEachHolderLearnsHowTheReviewsEndedUntilOneFinishes(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		w.nextLease(v, errRefused)
		var first, second string
		w.is(v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, _ account) error {
			first = w.heldFor(ctx, v, 2, occ.Idempotent("k", nil))
			w.heldFor(ctx, v, 2, occ.Idempotent("k", nil))
			second = w.heldFor(ctx, v, 3)
			return errRefused
		}), errRefused)

		w.ok(v.Reject(w.ctx, second, "ann", "no"))
		w.waitsForAPerson(v)
		w.ok(w.approveAsShown(w.ctx, v, first))
		want := &occ.ClosedReview{
			ID: second, State: occ.ReviewRejected, Reviewer: "ann", Note: "no",
			Earlier: []occ.ClosedReview{{ID: first, State: occ.ReviewApproved, Reviewer: "ann"}},
		}

		l := w.nextLease(v, errRefused)
		w.equal("the next holder", []any{l.Unfinished, l.Review}, []any{1, want})
		l = w.acquire(w.ctx, v, taskOne, occ.Idempotent("acquire", nil))
		w.equal("the one after", []any{l.Unfinished, l.Review}, []any{2, want})
		w.equal("its repeat", w.acquire(w.ctx, v, taskOne, occ.Idempotent("acquire", nil)).Review, want)
		renewed, err := v.Renew(w.ctx, l.Token)
		w.equal("its renewal", []any{renewed.Review, err}, []any{want, nil})

		w.ok(v.Release(w.ctx, l.Token, true))
		w.equal("after one has finished", w.nextLease(v, nil).Review == nil, true)
	})
}

func TestAClaimThatMeetsItsRequestsOpenReviewWaitsForItToo(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		for name, send := range map[string]func(context.Context) error{
			"held": func(ctx context.Context) error { return holding(v, occ.Idempotent("held", nil))(ctx, account{ID: 1}) },
			"out of attempts": func(ctx context.Context) error {
				return failed(v.accounts.Update(ctx, 1, w.losing(1, add(1)), occ.MaxAttempts(1), occ.Idempotent("lost", nil)))
			},
		} {
			id := w.reviewID(send(w.ctx))
			again := v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, _ account) error { return send(ctx) })
			w.equal("the review of a request that was "+name, w.reviewID(again), id)
			w.waitsForAPerson(v)
			w.ok(v.Reject(w.ctx, id, "ann", "no"))
		}
	})
}

func TestATakerOfAnExpiredLeaseLosesToAReviewThatIsStoredMeanwhile(t *testing.T) {
	each(t, func(w *world) {
		v, taker := w.open(withReviews(setup{})), w.open(setup{})
		late := w.acquire(w.ctx, v, listing("id = 2"))
		w.lapse()

		// The taker has read both leases by the time that it lists again, to confirm row 1.
		lists := 0
		_, _, err := taker.accounts.Acquire(w.ctx, func(context.Context, any, int) ([]int64, error) {
			lists++
			if lists == 1 {
				return []int64{1, 2}, nil
			}
			if lists == 2 {
				w.heldFor(occ.WithLease(w.ctx, late.Token), v, 2)
			}
			return []int64{2}, nil
		})
		w.is(err, occ.ErrNothingToClaim)
	})
}

func TestAHolderWhoseLeasePassesOnBeforeItsReviewIsStoredStoresNone(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		l := w.acquire(w.ctx, v, taskOne)
		// The commit that is held has passed its fence. The lease changes hands as the review goes in.
		const takeOver = "UPDATE occ_leases SET holder = NEW.id"
		w.alter(dialects{
			postgres: plpgsql("AFTER INSERT ON occ_reviews", takeOver+"; RETURN NULL"),
			mysql:    []string{"CREATE TRIGGER t AFTER INSERT ON occ_reviews FOR EACH ROW " + takeOver},
			sqlite:   []string{"CREATE TRIGGER t AFTER INSERT ON occ_reviews BEGIN " + takeOver + "; END"},
		})
		w.is(holding(v, occ.Idempotent("k", nil))(occ.WithLease(w.ctx, l.Token), account{ID: 1}), occ.ErrLeaseLost)
		w.rows("occ_reviews", 0)
		w.rows("occ_keys", 0)
	})
}

func TestTheNextClaimComesAfterTheEffectOfAnExpiredReview(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withEffect(setup{}, func(ctx context.Context, tx any, r occ.Review) error {
			if r.Key == "3" {
				return errRefused
			}
			return exec(ctx, tx, "UPDATE accounts SET status = 'lapsed', version = version + 1 WHERE id = 1 AND id = "+r.Key)
		}))
		var ids []string
		for range 3 {
			ids = append(ids, w.reviewID(v.accounts.Claim(w.ctx, openTasks, holding(v))))
		}
		w.expire(ids...)

		w.is(v.accounts.Claim(w.ctx, taskOne, w.unclaimable), occ.ErrNothingToClaim)
		w.equal("row 2", w.acquire(w.ctx, v, listing("id = 2")).Review, &occ.ClosedReview{ID: ids[1], State: occ.ReviewExpired})
		w.is(v.accounts.Claim(w.ctx, listing("id = 3"), w.unclaimable), occ.ErrNothingToClaim)
		w.rows("occ_reviews WHERE state = 'open'", 1)
	})
}

func TestAWaitingWorkerGetsTheRowWhenItsReviewCloses(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		id := w.reviewID(v.accounts.Claim(w.ctx, taskOne, holding(v)))
		looked := make(chan struct{}, 1)
		waiting := start(func() error {
			return v.accounts.Claim(w.ctx, func(ctx context.Context, tx any, limit int) ([]int64, error) {
				select {
				case looked <- struct{}{}:
				default:
				}
				return taskOne(ctx, tx, limit)
			}, func(ctx context.Context, _ account) error {
				return errors.New(string(occ.LeaseFrom(ctx).Review.State))
			}, occ.WaitToClaim())
		})
		<-looked
		w.ok(v.Reject(w.ctx, id, "ann", "no"))
		w.equal("what it was told", waiting().Error(), "rejected")
	})
}

func TestALeaseOutlastsAReviewThatIsOpenForMonths(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{config: occ.Config{ReviewTTL: 90 * 24 * time.Hour}}))
		w.reviewID(v.accounts.Claim(w.ctx, taskOne, holding(v)))
		w.acquire(w.ctx, v, listing("id = 2"))
		w.sql(fmt.Sprint("UPDATE occ_leases SET held_until = 1, expires_at = 1, waits_until = waits_until - ", (60 * oneDay).Microseconds()))
		w.sweepNow(w.ctx, v)
		w.until("SELECT count(*) FROM occ_leases WHERE row_key = '2'", 0)
		w.waitsForAPerson(v)
	})
}

func TestAHolderIsNotToldTheNoteOfAReviewThatItMayNotRead(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v, operator := e.serve(setup{}), e.operator()
		id := w.reviewID(v.accounts.Claim(operator, taskOne, func(ctx context.Context, _ account) error {
			return failed(v.Work(ctx, crediting(v, occ.AskForApproval, 1, 2)))
		}))
		_, _, err := v.accounts.Acquire(e.acme, taskOne)
		w.is(err, occ.ErrNothingToClaim)
		w.ok(v.Reject(operator, id, "ann", "globex is broke"))
		w.equal("what acme learns", w.acquire(e.acme, v, taskOne).Review, &occ.ClosedReview{ID: id, State: occ.ReviewRejected})
	})
}
