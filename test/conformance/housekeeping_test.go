package conformance

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ"
)

// On SQLite, a statement that occ sends between the service's calls can fail one of the service's
// own with "database is locked". These tests run on fake time, so they see all that a timer would start.

// writesPerSweep is how many writes start a sweep.
const writesPerSweep = 500

// staysIdle lets time pass, and fails if the service's DB wants a connection meanwhile.
func (w *world) staysIdle(v *service, d time.Duration) {
	w.Helper()
	pool := v.pool.(*sql.DB)
	pool.SetMaxOpenConns(1)
	only, err := pool.Conn(w.ctx)
	w.ok(err)
	defer only.Close()

	before := pool.Stats().WaitCount
	time.Sleep(d)
	synctest.Wait()
	w.equal("the connections that were asked for between calls", pool.Stats().WaitCount-before, 0)
}

// inOwnTransaction runs fn in a transaction of the service's, and commits that.
func (w *world) inOwnTransaction(v *service, fn func(tx any) error) {
	w.Helper()
	tx, end := v.begin(sql.LevelDefault)
	w.ok(errors.Join(fn(tx), end(true)))
}

// expireAKey leaves one idempotency key that a sweep has to delete.
func (w *world) expireAKey(v *service) {
	w.Helper()
	w.ok(failed(v.accounts.Update(w.ctx, 3, add(1), occ.Idempotent("old", nil))))
	w.sql("UPDATE occ_keys SET expires_at = 1")
}

// withSweepDue opens a service whose next sweep is due, and has one key to delete.
func (w *world) withSweepDue() *service {
	v := w.open(setup{})
	w.expireAKey(v)
	time.Sleep(time.Minute + time.Second)
	return v
}

// bothWays runs a test with an update on the pool, and with one in the service's own transaction.
func bothWays(t *testing.T, test func(w *world, v *service, update func())) {
	t.Run("on the pool", func(t *testing.T) {
		onFakeTime(t, "sqlite", func(w *world) {
			v := w.open(setup{})
			test(w, v, func() { w.ok(failed(v.accounts.Update(w.ctx, 2, add(1)))) })
		})
	})
	t.Run("in a transaction", func(t *testing.T) {
		onFakeTime(t, "sqlite", func(w *world) {
			v := w.open(setup{})
			test(w, v, func() {
				w.inOwnTransaction(v, func(tx any) error { return failed(v.accounts.WithTx(tx).Update(w.ctx, 2, add(1))) })
			})
		})
	})
}

func TestALoopOfCallsAndPlainSQLNeverFindsSQLiteLocked(t *testing.T) {
	bothWays(t, func(w *world, v *service, update func()) {
		w.expireAKey(v)
		for range writesPerSweep + 50 {
			update()
			w.inOwnTransaction(v, func(tx any) error {
				var balance int64
				return errors.Join(
					scan(w.ctx, tx, "SELECT balance FROM accounts WHERE id = 1", &balance),
					w.execute(w.ctx, tx, "UPDATE accounts SET balance = ? WHERE id = 1", balance+1),
				)
			})
		}
		w.rows("occ_keys", 0)
	})
}

func TestOnSQLiteTheSweepOfEachMinuteWaitsForTheNextCall(t *testing.T) {
	bothWays(t, func(w *world, v *service, update func()) {
		w.expireAKey(v)
		w.staysIdle(v, 2*time.Minute)
		w.rows("occ_keys", 1)
		update()
		w.rows("occ_keys", 0)
	})
}

func TestHousekeepingInTheCallersTransactionDoesNotLockSQLiteDuringADecision(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(setup{})
		w.loseTo(w.ctx, v, 1, add(1), add(1))
		time.Sleep(time.Minute + time.Second) // so that a report and a sweep are due

		takeWriteLock := func(ctx context.Context, _ *account) error {
			other, end := v.begin(sql.LevelDefault)
			return errors.Join(w.execute(ctx, other, "DELETE FROM outbox"), end(false))
		}
		w.inOwnTransaction(v, func(tx any) error {
			return errors.Join(
				failed(v.accounts.WithTx(tx).Update(w.ctx, 2, takeWriteLock)),
				failed(v.accounts.WithTx(tx).Update(w.ctx, 2, takeWriteLock)), // the first has changed nothing
			)
		})
	})
}

func TestOnSQLiteAConflictIsReportedByTheNextCall(t *testing.T) {
	bothWays(t, func(w *world, v *service, update func()) {
		w.loseTo(w.ctx, v, 1, add(1), add(1))
		w.staysIdle(v, 10*time.Second)
		w.rows("occ_contention", 0)
		update()
		hot := w.hotRows(w.ctx, w.open(setup{}), occ.HotRowQuery{})
		w.equal("the hot rows that another process sees", len(hot), 1)
	})
}

func TestAReportThatIsStoredLateDoesNotMakeItsConflictsRecent(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(setup{})
		w.loseTo(w.ctx, v, 1, add(1), add(1))
		time.Sleep(150 * time.Second)
		w.equal("those of the last minute", len(w.hotRows(w.ctx, v, occ.HotRowQuery{Period: time.Minute})), 0)
		w.equal("those of the last hour", len(w.hotRows(w.ctx, v, occ.HotRowQuery{Period: time.Hour})), 1)
	})
}

func TestAConflictAfterAnIdleTimeIsRecent(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(setup{})
		lose := func(id int64) {
			w.is(failed(v.accounts.Update(w.ctx, id, w.losing(1, add(1)), occ.MaxAttempts(1))), occ.ErrConflict)
		}
		lose(1)
		time.Sleep(150 * time.Second)
		lose(2)
		hot := w.hotRows(w.ctx, v, occ.HotRowQuery{Period: time.Minute})
		if len(hot) != 1 || hot[0].Key != "2" {
			w.Errorf("the hot rows of the last minute are %+v", hot)
		}
		w.equal("those of the last hour", len(w.hotRows(w.ctx, v, occ.HotRowQuery{Period: time.Hour})), 2)
	})
}

func TestOnSQLiteASweepDoesNotOutlastTheWaitForALock(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.withSweepDue()

		other, end := v.begin(sql.LevelDefault)
		w.ok(w.execute(w.ctx, other, "DELETE FROM outbox"))
		began := time.Now()
		w.is(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Lock(0))), occ.ErrLocked)
		w.equal("the wait", time.Since(began), time.Duration(0))
		w.ok(end(false))

		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Lock(0))))
		w.rows("occ_keys", 0)
	})
}

func TestOnSQLiteASweepForWhichNoCallHasTheTimeGoesOnInTheBackground(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		slowEffect := occ.EffectOnClose(func(ctx context.Context, _ any, _ occ.Review) error {
			select {
			case <-time.After(2 * time.Second):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		v := w.open(withReviews(setup{config: occ.Config{OnReviewClose: slowEffect}}))
		w.holdUpdate(v, 1, add(1))
		w.sql("UPDATE occ_reviews SET expires_at = created_at - 1")
		for range writesPerSweep + 10 {
			ctx, cancel := context.WithTimeout(w.ctx, 4*time.Second)
			w.ok(failed(v.accounts.Update(ctx, 2, add(0))))
			cancel()
		}
		time.Sleep(3 * time.Second)
		w.rows("occ_reviews WHERE state = 'expired'", 1)
	})
}

func TestOnSQLiteBriefTurnsAndLeasesSendNothingBetweenCalls(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(setup{accounts: occ.TableConfig[account]{ShareCommits: true}})
		ctx := occ.WithActor(w.ctx, occ.Actor{ID: "a"})
		brief := func(context.Context, *account) error {
			w.staysIdle(v, 700*time.Millisecond) // so that the second spans a round of reports
			return nil
		}
		for range 2 {
			w.ok(failed(v.accounts.Update(ctx, 1, brief, occ.TakeTurn())))
		}
		w.ok(failed(v.accounts.Update(ctx, 1, add(1))))
		w.ok(failedOnce(v.Once(ctx, "k", nil, func(ctx context.Context) ([]byte, error) {
			return nil, failed(v.accounts.Update(ctx, 1, add(1)))
		})))
		w.staysIdle(v, 2*time.Minute)
	})
}

func TestOnSQLiteACallTakesTheReportOfItsLongTurnBack(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v, onCall := w.open(setup{}), w.open(setup{})
		resume := w.pause(v, 1, add(1), occ.TakeTurn(), as("slow"))
		time.Sleep(2300 * time.Millisecond)
		w.equal("the turn", w.turnOf(onCall), []any{"slow", 0})
		w.ok(resume())

		turns, err := onCall.Turns(w.ctx)
		w.ok(err)
		w.equal("the turns afterwards", len(turns), 0)
		w.staysIdle(v, 10*time.Second)
	})
}

func TestOnSQLiteALoneCallThatIsGettingItsTicketIsNotReported(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(setup{poolSize: 1})
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.TakeTurn()))) // which starts the rounds
		time.Sleep(900 * time.Millisecond)

		pool := v.pool.(*sql.DB)
		only, err := pool.Conn(w.ctx)
		w.ok(err)
		wait := start(func() error { return failed(v.accounts.Update(w.ctx, 1, add(1), occ.TakeTurn())) })
		time.Sleep(200 * time.Millisecond)
		w.ok(errors.Join(only.Close(), wait()))
		w.staysIdle(v, 10*time.Second)
		w.rows("occ_contention", 0)
	})
}

func TestOnSQLiteACallThatIsCancelledLeavesTheSweepToTheNext(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.withSweepDue()
		cancelled, cancel := context.WithCancel(w.ctx)
		cancel()
		for range 5 {
			w.is(failed(v.accounts.Update(cancelled, 1, add(1))), context.Canceled)
		}
		synctest.Wait()
		w.rows("occ_keys", 1)
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
		w.rows("occ_keys", 0)
	})
}

func TestAReportThatIsRolledBackWithTheCallersTransactionIsStoredAgain(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(setup{})
		w.loseTo(w.ctx, v, 1, add(1), add(1))
		time.Sleep(2 * time.Second)
		tx, end := v.begin(sql.LevelDefault)
		w.ok(errors.Join(failed(v.accounts.WithTx(tx).Update(w.ctx, 2, add(1))), end(false)))
		w.equal("the hot rows", len(w.hotRows(w.ctx, v, occ.HotRowQuery{})), 1)
	})
}

func TestOnSQLiteAReviewStillClosesWhileNobodyWrites(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v := w.open(withReviews(setup{}))
		w.holdUpdate(v, 1, add(1))
		w.sql("UPDATE occ_reviews SET expires_at = created_at - 1")
		time.Sleep(time.Minute)
		synctest.Wait()
		w.rows("occ_reviews WHERE state = 'expired'", 1)
	})
}

func TestASweepInTheCallersTransactionKeepsTheKeyThatHasSupersededAReview(t *testing.T) {
	onFakeTime(t, "sqlite", func(w *world) {
		v, holder := w.open(setup{}), w.open(withReviews(setup{}))
		id := w.superseded(holder, "request")
		w.ok(holder.Close())
		w.expireAKey(v) // and the one that has superseded the review

		time.Sleep(time.Minute + time.Second)
		w.inOwnTransaction(v, func(tx any) error { return failed(v.accounts.WithTx(tx).Update(w.ctx, 2, add(1))) })
		w.rows("occ_keys", 1)
		r, err := v.Review(w.ctx, id)
		w.ok(err)
		w.equal("the state of the review", r.State, occ.ReviewSuperseded)
	})
}
