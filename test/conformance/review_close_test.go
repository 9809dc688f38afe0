package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// postEnding is an effect that tells the outbox how a review has ended.
func postEnding(ctx context.Context, tx any, r occ.Review) error {
	return exec(ctx, tx, fmt.Sprintf("INSERT INTO outbox VALUES ('%s %s')", r.ID, r.State))
}

// withEffect returns a setup in which reviews run an effect when they close.
func withEffect(s setup, effect func(context.Context, any, occ.Review) error) setup {
	s.config.OnReviewClose = occ.EffectOnClose(effect)
	return withReviews(s)
}

// ended checks that a review is stored in a state, and that postEnding has committed for it just once.
func (w *world) ended(id string, state occ.ReviewState) {
	w.Helper()
	w.rows(fmt.Sprintf("outbox WHERE message LIKE '%s%%'", id), 1)
	w.rows(fmt.Sprintf("outbox WHERE message = '%s %s'", id, state), 1)
	w.equal("the stored state", w.isStoredAs(id, state), true)
}

func (w *world) isStoredAs(id string, state occ.ReviewState) bool {
	w.Helper()
	return w.number(fmt.Sprintf("SELECT count(*) FROM occ_reviews WHERE %s AND state = '%s'", w.hasID(id), state)) == 1
}

// hasID is the condition that selects a review.
func (w *world) hasID(id string) string {
	if w.schemaName() == "postgres" {
		return `id = '\x` + id + `'`
	}
	return "id = x'" + id + "'"
}

func (w *world) expire(ids ...string) {
	for _, id := range ids {
		w.sql("UPDATE occ_reviews SET expires_at = created_at - 1 WHERE " + w.hasID(id))
	}
}

// sweepNow has a service start a sweep that no time limit cuts short, unless one is under way. On SQLite
// that takes a few more calls, which each try to finish it first.
func (w *world) sweepNow(ctx context.Context, v *service) {
	unspellable := occ.Idempotent("key", func() {}) // such a call counts as a write, and is refused before it reads
	for range writesPerSweep + 10 {
		w.is(failed(v.accounts.Update(ctx, 2, w.never, unspellable)), occ.ErrInvalid)
	}
}

// superseded returns a review whose request has been sent again, and has committed.
func (w *world) superseded(v *service, key string) string {
	w.Helper()
	id := w.reviewID(failed(v.accounts.Update(w.ctx, 3, w.losing(1, add(1)), occ.MaxAttempts(1), occ.Idempotent(key, nil))))
	w.ok(failed(v.accounts.Update(w.ctx, 3, add(1), occ.Idempotent(key, nil))))
	return id
}

func (w *world) approveAsShown(ctx context.Context, v *service, id string) error {
	w.Helper()
	r, err := v.Review(ctx, id)
	w.ok(err)
	return v.Approve(ctx, id, r.Approval("ann"))
}

func TestARequestWhoseReviewIsSentBackDecidesAgainOnFreshRows(t *testing.T) {
	each(t, func(w *world) {
		v, key := w.open(withReviews(setup{})), occ.Idempotent("k", nil)
		id := w.holdUpdate(v, 1, add(800), key)
		w.is(v.SendBack(w.ctx, id, "ann", " \n"), occ.ErrInvalid)
		w.is(v.SendBack(w.ctx, id, "", "less"), occ.ErrInvalid)
		w.ok(v.SendBack(w.ctx, id, "ann", "less"))
		w.is(v.SendBack(w.ctx, id, "bob", "more"), occ.ErrReviewClosed)
		w.is(v.Reject(w.ctx, id, "bob", "no"), occ.ErrReviewClosed)

		r, err := v.WaitForReview(w.ctx, id)
		w.ok(err)
		w.equal("the review", []any{r.State, r.Reviewer, r.Note}, []any{occ.ReviewSentBack, "ann", "less"})
		w.equal("the list", w.reviewIDs(w.ctx, v, occ.ReviewSentBack), []string{id})
		w.rows("occ_reviews WHERE length(proposal) > 0", 0)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, as("another agent"), key)), occ.ErrKeyReused)

		w.interfere(1)
		w.ok(failed(v.accounts.Update(w.ctx, 1, func(ctx context.Context, a *account) error {
			w.equal("what the agent is told", occ.AttemptFrom(ctx).SentBack, &occ.SentBack{ReviewID: id, Reviewer: "ann", Note: "less"})
			a.Balance += 5
			return nil
		}, key)))
		w.equal("a third send", w.replayed(v.accounts.Update(w.ctx, 1, w.never, key)), true)
		w.holds(1, 106, 3)
	})
}

func TestTheEffectCommitsOnceHoweverAReviewCloses(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(withEffect(setup{poolSize: 1}, postEnding))
		hold := func(options ...occ.Option) string { return w.holdUpdate(v, 1, add(1), options...) }

		id := hold()
		w.ok(w.approveAsShown(w.ctx, v, id))
		w.ended(id, occ.ReviewApproved)
		id = hold()
		w.ok(v.Reject(w.ctx, id, "ann", "no"))
		w.is(v.Reject(w.ctx, id, "ann", "no"), occ.ErrReviewClosed)
		w.ended(id, occ.ReviewRejected)
		id = hold()
		w.ok(v.SendBack(w.ctx, id, "ann", "again"))
		w.ended(id, occ.ReviewSentBack)

		// By a read.
		id = hold()
		w.expire(id)
		w.ok(failed(v.Review(w.ctx, id)))
		w.ended(id, occ.ReviewExpired)
		id = w.superseded(v, "read")
		w.ok(failed(v.Review(w.ctx, id)))
		w.ended(id, occ.ReviewSuperseded)

		// By its request, held or out of attempts.
		id = hold(occ.Idempotent("held", nil))
		w.expire(id)
		hold(occ.Idempotent("held", nil))
		w.ended(id, occ.ReviewExpired)
		lose := func() string {
			return w.reviewID(failed(v.accounts.Update(w.ctx, 2, w.losing(1, add(1)), occ.MaxAttempts(1), occ.Idempotent("lost", nil))))
		}
		id = lose()
		w.expire(id)
		lose()
		w.ended(id, occ.ReviewExpired)

		// By the sweeps of two replicas.
		expired, superseded := hold(), w.superseded(v, "swept")
		w.expire(expired)
		replicas := []*service{w.open(withEffect(setup{}, postEnding)), v}
		together(2, func(n int) error { w.sweepNow(w.ctx, replicas[n]); return nil })
		w.until("SELECT count(*) FROM outbox", 9)
		w.ended(expired, occ.ReviewExpired)
		w.ended(superseded, occ.ReviewSuperseded)
	})
}

func TestTheEffectGetsTheClosedReviewWithAnActionsInput(t *testing.T) {
	each(t, func(w *world) {
		var got occ.Review
		r := w.refunder(withEffect(setup{}, func(_ context.Context, _ any, closed occ.Review) error { got = closed; return nil }))
		in := refund{Customer: 1, Ticket: 2, Cents: 80}
		gets := func(state occ.ReviewState, reviewer, note string, cents int) {
			w.Helper()
			var rows []string
			for _, of := range got.Rows {
				rows = append(rows, of.Table+" "+of.Key)
			}
			w.equal("the review", []any{got.State, got.Reviewer, got.Note, got.Action, rows, string(got.Input)}, []any{
				state, reviewer, note, "refund", []string{"accounts 1", "accounts 2", "items "},
				fmt.Sprintf(`{"Customer":1,"Ticket":2,"Cents":%d,"Memo":""}`, cents),
			})
		}

		w.ok(r.Reject(w.ctx, r.hold(w.ctx, in).ID, "ann", "no"))
		gets(occ.ReviewRejected, "ann", "no", 80)
		id := r.hold(w.ctx, in).ID
		w.expire(id)
		w.ok(failed(r.Review(w.ctx, id)))
		gets(occ.ReviewExpired, "", "", 80)

		id = r.hold(w.ctx, in).ID
		in.Cents = 60
		edited, err := r.ReviewWith(w.ctx, id, in)
		w.ok(err)
		approval := edited.Approval("bob")
		approval.Note = "less"
		w.ok(r.Approve(w.ctx, id, approval))
		gets(occ.ReviewApproved, "bob", "less", 60)

		in.Customer = 3
		id = r.hold(w.ctx, in).ID
		w.sql("UPDATE occ_reviews SET proposal = " + w.bytesOf("damaged") + " WHERE " + w.hasID(id))
		w.ok(r.Reject(w.ctx, id, "ann", "damaged"))
		w.equal("a damaged review", []any{got.ID, len(got.Input)}, []any{id, 0})
	})
}

// A sharedLog is a log that a test can read while sweeps write it.
type sharedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func TestAnEffectThatFailsKeepsItsReviewUnclosedAndHoldsUpNoOther(t *testing.T) {
	each(t, func(w *world) {
		var (
			mended atomic.Bool
			log    sharedLog
		)
		s := withEffect(setup{}, func(ctx context.Context, tx any, r occ.Review) error {
			err := postEnding(ctx, tx, r)
			switch {
			case err != nil, mended.Load(), r.Actor.ID == "sound":
				return err
			case r.Actor.ID == "panics":
				panic("a secret")
			case r.Actor.ID == "swallows":
				_ = exec(ctx, tx, "INSERT INTO no_such_table VALUES (1)")
				return nil
			}
			return errRefused
		})
		s.config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		v, key := w.open(s), occ.Idempotent("k", nil)

		fails := w.holdUpdate(v, 1, add(1), key)
		w.is(v.Reject(w.ctx, fails, "ann", "no"), errRefused)
		w.is(v.SendBack(w.ctx, fails, "ann", "no"), errRefused)
		w.is(w.approveAsShown(w.ctx, v, fails), errRefused)
		w.holds(1, 100, 1)

		superseded := w.superseded(v, "resent")
		panics, swallows := w.holdUpdate(v, 1, add(1), as("panics")), w.holdUpdate(v, 1, add(1), as("swallows"))
		sound := w.holdUpdate(v, 1, add(1), as("sound"))
		w.expire(fails, panics, swallows, sound)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, key)), errRefused)
		r, err := v.Review(w.ctx, panics)
		w.equal("a read", []any{r.State, err}, []any{occ.ReviewExpired, nil})

		w.sql("UPDATE occ_keys SET expires_at = 1")
		w.sweepNow(w.ctx, v)
		w.until("SELECT count(*) FROM occ_keys WHERE idem_key = "+w.bytesOf("kk"), 0) // which the sweep deletes last
		w.ended(sound, occ.ReviewExpired)
		w.rows("outbox", 1)
		w.rows("occ_reviews WHERE state = 'open'", 4)
		w.equal("the log", []bool{log.has(fails), log.has(panics), log.has("a secret")}, []bool{true, true, false})
		// Without its key it would be open again, and could be applied a second time.
		w.is(v.Approve(w.ctx, superseded, occ.Approval{Reviewer: "ann"}), occ.ErrReviewClosed)

		mended.Store(true)
		w.sweepNow(w.ctx, w.open(s))
		w.until("SELECT count(*) FROM outbox", 5)
		w.ended(superseded, occ.ReviewSuperseded)
		w.ended(panics, occ.ReviewExpired)
	})
}

func TestACutAtAnyMessageOfARejectionRunsTheEffectOnce(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(withEffect(setup{url: proxy.URL}, postEnding))
		for _, deliver := range []bool{false, true} {
			for n, more := int64(1), true; more; n++ {
				id := w.holdUpdate(v, 1, add(1))
				happened := cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: deliver})
				err := v.Reject(w.ctx, id, "ann", "no")
				more = happened()
				proxy.Settle()
				if errors.Is(err, occ.ErrUnknownOutcome) {
					err = v.Reject(w.ctx, id, "ann", "no")
				}
				if !errors.Is(err, occ.ErrReviewClosed) {
					w.ok(err)
				}
				w.ended(id, occ.ReviewRejected)
			}
		}
	}, "pgx", "mysql")
}

func TestOfRacingReviewersOneClosesAReviewAndRunsTheEffect(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withEffect(setup{}, postEnding))
		for range 5 {
			r, err := v.Review(w.ctx, w.holdUpdate(v, 1, add(1)))
			w.ok(err)
			closes := []func() error{
				func() error { return v.Approve(w.ctx, r.ID, r.Approval("ann")) },
				func() error { return v.Reject(w.ctx, r.ID, "bob", "no") },
				func() error { return v.SendBack(w.ctx, r.ID, "cy", "again") },
			}
			errs := together(6, func(n int) error { return closes[n%3]() })
			w.equal("those who came too late", count(errs, occ.ErrReviewClosed), 5)
			closed, err := v.Review(w.ctx, r.ID)
			w.ok(err)
			w.ended(r.ID, closed.State)
		}
	})
}

func TestASweepRunsTheEffectAsTheReviewsTenantWhoeverStartedIt(t *testing.T) {
	eachStyle(t, func(e *estate) {
		v := e.serve(withEffect(setup{}, func(ctx context.Context, tx any, r occ.Review) error {
			if ownTenant(ctx) != "" || occ.TenantFrom(ctx) != r.Tenant {
				e.Errorf("the effect of %q runs as %q, with the values of %q", r.Tenant, occ.TenantFrom(ctx), ownTenant(ctx))
			}
			// Under row security or a search path, this finds the row only with its tenant's settings.
			return exec(ctx, tx, "INSERT INTO outbox SELECT owner FROM accounts WHERE id = "+r.Key)
		}))
		if e.style == bySchema {
			e.sql("DELETE FROM public.accounts")
		}
		e.expire(e.heldFor(e.acme, v, 1), e.heldFor(e.globex, v, 2))
		e.sweepNow(e.globex, v)
		e.until("SELECT count(*) FROM occ_reviews WHERE state = 'expired'", 2)
		e.rows("outbox WHERE message = 'acme'", 1)
		e.rows("outbox WHERE message = 'globex'", 1)

		var heading []byte
		e.ok(e.raw.QueryRowContext(e.ctx, "SELECT heading FROM occ_reviews LIMIT 1").Scan(&heading))
		e.equal("the settings are kept", bytes.Contains(heading, []byte(`"settings"`)), false)
	})
}

func TestSettingsThatPanicWithoutTheServicesOwnValueStopNeitherAHoldNorASweep(t *testing.T) {
	each(t, func(w *world) {
		config := occ.Config{Settings: func(ctx context.Context) map[string]string {
			return map[string]string{"app.tenant": ctx.Value(ownTenantKey{}).(string)}
		}}
		w.ctx = context.WithValue(w.ctx, ownTenantKey{}, "acme")
		before := w.holdUpdate(w.open(withReviews(setup{config: config})), 1, add(1)) // has no settings stored
		v := w.open(withEffect(setup{config: config}, postEnding))
		id := w.holdUpdate(v, 1, add(1))
		w.expire(before, id)

		w.sweepNow(w.ctx, v)
		w.until("SELECT count(*) FROM outbox", 1)
		w.ended(id, occ.ReviewExpired)
		w.ok(failed(v.Review(w.ctx, before)))
		w.ended(before, occ.ReviewExpired)
	}, "pgx")
}

func TestTheEffectRunsInTheRoleOfTheServicesOwnQueries(t *testing.T) {
	each(t, func(w *world) {
		r := w.followManual()
		v := r.open(withEffect(setup{}, func(ctx context.Context, tx any, _ occ.Review) error {
			return exec(ctx, tx, "INSERT INTO outbox SELECT current_user || ' ' || current_setting('app.tenant')")
		}))
		w.ok(v.Reject(r.operator(), w.heldFor(r.acme, v, 1), "ann", "no"))
		w.rows("outbox WHERE message = '"+r.support+" acme'", 1)

		w.expire(w.heldFor(r.acme, v, 1), w.heldFor(r.operator(), v, 2))
		w.sweepNow(r.globex, v)
		w.until("SELECT count(*) FROM outbox", 3)
		w.rows("outbox WHERE message = '"+r.app+" acme'", 1)
		w.rows("outbox WHERE message = '"+r.support+" '", 1)
	}, "pgx", "libpq")
}

func TestAProcessWithoutTheEffectLeavesAReviewToOneThatHasIt(t *testing.T) {
	each(t, func(w *world) {
		v, script := w.open(withEffect(setup{}, postEnding)), w.open(withReviews(setup{}))
		recent, forgotten := w.holdUpdate(v, 1, add(1)), w.holdUpdate(v, 1, add(1))
		w.says(w.approveAsShown(w.ctx, script, recent), "OnReviewClose")
		w.says(script.Reject(w.ctx, recent, "ann", "no"), "OnReviewClose")
		w.expire(recent)
		w.sql(fmt.Sprintf("UPDATE occ_reviews SET expires_at = created_at - %d WHERE %s", (2 * oneDay).Microseconds(), w.hasID(forgotten)))

		w.ok(failed(script.Review(w.ctx, recent)))
		w.sweepNow(w.ctx, script)
		w.until("SELECT count(*) FROM occ_reviews WHERE state = 'open'", 1)
		w.ok(failed(v.Review(w.ctx, recent)))
		w.ended(recent, occ.ReviewExpired)
	})
}

func TestAnEffectThatCouldNeverRunIsRefusedAtStartUp(t *testing.T) {
	each(t, func(w *world) {
		wrongType := occ.EffectOnClose(func(context.Context, *strings.Builder, occ.Review) error { return nil })
		w.says(w.connect(setup{config: occ.Config{OnReviewClose: wrongType}}).Migrate(w.ctx), "OnReviewClose", "DBTX")
	})
}
