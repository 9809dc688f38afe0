package conformance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// lockedTransfer moves 1 between two accounts, which it gets one after the other. Db may be in a transaction.
func (v *service) lockedTransfer(ctx context.Context, db *occ.DB, from, to int64, options ...occ.Option) (occ.WorkResult, error) {
	view := *v
	view.DB = db
	return view.both(ctx, from, to, move, append([]occ.Option{occ.Lock(time.Minute)}, options...)...)
}

func TestLockedWorksNeverLoseToPlainSQL(t *testing.T) {
	const workers, transfersEach = 5, 6
	each(t, func(w *world) {
		v := w.open(setup{})
		var added atomic.Int64
		var done atomic.Bool
		oldWriters := start(func() error {
			return errors.Join(together(workers, func(i int) error {
				for !done.Load() {
					if err := exec(w.ctx, w.raw, fmt.Sprint("UPDATE accounts SET balance = balance + 1, version = version + 1 WHERE id = ", 1+i%2)); err != nil {
						return err
					}
					added.Add(1)
				}
				return nil
			})...)
		})
		errs := together(workers, func(int) error {
			for n := range int64(transfersEach) {
				if err := failed(v.lockedTransfer(w.ctx, v.DB, 1+n%2, 2-n%2)); err != nil {
					return err
				}
			}
			return nil
		})
		done.Store(true)
		w.ok(oldWriters())
		w.ok(errors.Join(errs...))
		w.equal("the money", w.number("SELECT sum(balance) FROM accounts WHERE id <= 2"), 200+added.Load())
		w.rows("occ_audit", 2*workers*transfersEach)
	})
}

func TestALockedWorkHoldsEachRowThatItHasGot(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		isLocked := func(id int64) bool {
			return errors.Is(aside(func() error { return failed(v.accounts.Update(w.ctx, id, add(0), occ.Lock(0))) }), occ.ErrLocked)
		}
		res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			w.equal("whether 2 is locked before it is got", isLocked(2), false)
			forOneRead, cancel := context.WithCancel(ctx)
			onlyRead, err := v.accounts.In(work).Get(forOneRead, 2)
			cancel()
			w.ok(err)
			more, err := v.accounts.In(work).GetMany(ctx, []int64{9, 1})
			w.ok(err)
			w.equal("what is locked", []bool{isLocked(1), isLocked(2), isLocked(3)}, []bool{true, true, w.on(dburl.SQLite)})
			more[1].Balance += onlyRead.Balance
			v.items.In(work).Insert(newItem(1, "a", 1))
			post(work, "done")
			return nil
		}, occ.Lock(time.Minute))
		w.ok(err)
		w.equal("attempts, rows and connections", []any{res.Attempts, len(res.Rows), v.inUse()}, []any{1, 2, 0})
		w.holds(1, 200, 2)
		w.holds(2, 100, 1)
		w.rows("outbox", 1)
	})
}

func TestALockedWorkGivesItsLocksUpHoweverItEnds(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(rules(solvent))
		end := func(decide func(x, y *account) error) (err error) {
			defer func() {
				if recover() != nil {
					err = errRefused
				}
				w.equal("connections in use", v.inUse(), 0)
			}()
			return failed(v.both(w.ctx, 1, 2, decide, occ.Lock(0)))
		}
		w.is(end(func(_, _ *account) error { return errRefused }), errRefused)
		w.is(end(func(_, _ *account) error { panic("in a decision") }), errRefused)
		w.is(end(func(x, _ *account) error { return add(-500)(w.ctx, x) }), occ.ErrViolation)
		w.is(end(func(x, _ *account) error { x.Version++; return nil }), occ.ErrInvalid)
		w.ok(end(func(_, _ *account) error { return nil }))
		w.untouched()
	})
}

func TestALockedWorkWaitsOnlyAsLongAsItIsTold(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		holder := w.pause(v, 2, add(0), occ.Lock(0))
		for _, wait := range []time.Duration{0, 30 * time.Millisecond} {
			w.is(failed(v.lockedTransfer(w.ctx, v.DB, 1, 2, occ.Lock(wait))), occ.ErrLocked)
			w.is(failed(v.lockedTransfer(w.ctx, v.DB, 3, 2, occ.Lock(wait))), occ.ErrLocked)
		}
		w.is(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			ctx, cancel := context.WithTimeout(ctx, 30*time.Millisecond)
			defer cancel()
			return failed(v.accounts.In(work).Get(ctx, 2))
		}, occ.Lock(time.Hour))), context.DeadlineExceeded)
		w.ok(holder())
		w.untouched()
	})
}

func TestALockedWorkNeverWaitsOutOfOrder(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		old, end := v.begin(0)
		w.ok(exec(w.ctx, old, "UPDATE accounts SET balance = balance + 10, version = version + 1 WHERE id = 1"))
		var res occ.WorkResult
		wait := w.overtake(func() (err error) {
			res, err = v.lockedTransfer(w.ctx, v.DB, 2, 1)
			return err
		})
		// If the work had kept account 2, the old code would now deadlock with it.
		w.ok(scan(w.ctx, old, "SELECT balance FROM accounts WHERE id = 2 FOR UPDATE NOWAIT", new(int64)))
		w.ok(end(true))
		w.ok(wait())
		w.equal("attempts", res.Attempts, 2)
		w.holds(1, 111, 3)
	}, "postgresql", "mysql", "mariadb")
}

func TestOfTwoLockedWorksThatCannotDecideAgainOneLosesADeadlock(t *testing.T) {
	each(t, func(w *world) {
		v, meet := w.open(setup{}), barrier(2)
		errs := together(2, func(i int) error {
			return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				if err := failed(v.accounts.In(work).Touch(ctx, int64(1+i))); err != nil {
					return err
				}
				meet()
				return failed(v.accounts.In(work).Touch(ctx, int64(2-i)))
			}, occ.Lock(time.Minute), occ.MaxAttempts(1)))
		})
		w.equal("those that committed, and that lost", []int{count(errs, nil), count(errs, occ.ErrLocked)}, []int{1, 1})
		w.says(errors.Join(errs...), "deadlock", "GetMany")
		w.holds(1, 100, 2)
	}, "postgresql", "mysql")
}

func TestALockedWorkDecidesAgainIfAnAbsentRowAppears(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		appear := sync.OnceFunc(func() { w.sql("INSERT INTO items (account_id, name, amount) VALUES (1, 'a', 1)") })
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			i, err := v.items.In(work).Get(ctx, itemKey{AccountID: 1, Name: "a"})
			appear()
			if errors.Is(err, occ.ErrNotFound) {
				v.items.In(work).Insert(newItem(1, "a", 1))
				return nil
			}
			w.ok(err)
			i.Amount++
			return nil
		}, occ.Lock(time.Minute))))
		w.equal("the amount", w.number("SELECT amount FROM items"), 2)
	}, servers...)
}

func TestALockedWorkThatWaitedForItsOwnRepeatIsAReplay(t *testing.T) {
	each(t, func(w *world) {
		v, key := w.open(setup{}), occ.Idempotent("key", nil)
		var repeat func() error
		var res occ.WorkResult
		w.ok(failed(v.both(w.ctx, 1, 2, func(from, to *account) error {
			repeat = w.overtake(func() (err error) {
				res, err = v.lockedTransfer(w.ctx, v.DB, 1, 2, key)
				return err
			})
			return move(from, to)
		}, occ.Lock(0), key)))
		w.ok(repeat())
		w.equal("the repeat", []any{res.Replayed, len(res.Rows)}, []any{true, 2})
		w.holds(1, 99, 2)
	}, servers...)
}

func TestALockedActionIsPreviewedHeldAndApproved(t *testing.T) {
	each(t, func(w *world) {
		r, in := w.refunder(setup{}), refund{Customer: 2, Ticket: 1, Cents: 60}
		preview, err := r.refund.Preview(w.ctx, in, occ.Lock(0))
		w.ok(err)
		w.equal("the preview", []any{preview.Held, len(preview.Rows)}, []any{true, 3})
		w.is(failed(r.refund.Run(w.ctx, in, occ.Lock(0))), occ.ErrNeedsReview)
		w.untouched()
		w.ok(r.Approve(w.ctx, r.heard[0].ID, r.heard[0].Approval("reviewer")))
		w.holds(2, 40, 2)
	})
}

func TestALockedWorkDoesNotWaitForAnotherTenantsRow(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		w.lockRows("accounts", "id = 2")
		w.is(failed(v.lockedTransfer(e.acme, v.DB, 1, 2, occ.Lock(time.Hour))), occ.ErrNotFound)
		w.ok(failed(v.lockedTransfer(e.acme, v.DB, 3, 1, occ.Lock(time.Hour))))
	}, servers...)
}
