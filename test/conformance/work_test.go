package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// both runs a decision on two accounts.
func (v *service) both(ctx context.Context, x, y int64, decide func(x, y *account) error, options ...occ.Option) (occ.WorkResult, error) {
	return v.Work(ctx, func(ctx context.Context, work *occ.Work) error {
		a, err1 := v.accounts.In(work).Get(ctx, x)
		b, err2 := v.accounts.In(work).Get(ctx, y)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		return decide(a, b)
	}, options...)
}

func move(from, to *account) error {
	from.Balance, to.Balance = from.Balance-1, to.Balance+1
	return nil
}

func post(work *occ.Work, message string) {
	occ.Exec(work, func(ctx context.Context, tx any) error {
		return exec(ctx, tx, "INSERT INTO outbox (message) VALUES ('"+message+"')")
	})
}

func TestWorkCommitsAllItsWritesAsOneOperation(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		var (
			kept        *occ.Work
			one, opened *account
		)
		for _, again := range []bool{false, true} {
			res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) (err error) {
				accounts := v.accounts.In(work)
				kept, opened = work, accounts.Insert(newAccount("four"))
				one, err = accounts.Get(ctx, 1)
				w.ok(err)
				one.Balance++
				same, err := accounts.Get(ctx, 1)
				w.equal("the row, got again", same == one && err == nil, true)
				w.ok(accounts.Delete(ctx, 3))
				w.is(failed(accounts.Get(ctx, 3)), occ.ErrNotFound)
				w.is(failed(accounts.Get(ctx, 77)), occ.ErrNotFound)
				v.items.In(work).Insert(newItem(1, "a", 1))
				post(work, "done")
				return failed(accounts.Get(ctx, 2))
			}, occ.Idempotent("k", nil), as("a"))
			w.ok(err)
			w.equal("replayed", res.Replayed, again)
		}
		w.equal("the rows after the commit", []any{one.Version, opened.Name}, []any{2, "four"})
		w.holds(1, 101, 2)
		w.holds(2, 100, 1)
		w.rows("outbox", 1)
		w.rows("occ_audit WHERE actor = 'a'", 4)
		w.equal("operations", w.number("SELECT count(DISTINCT op_id) FROM occ_audit"), 1)
		w.is(failed(v.accounts.In(kept).Get(w.ctx, 2)), occ.ErrInvalid)
	})
}

func TestOneStaleRowMeansNothingIsWritten(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.sql("INSERT INTO items (account_id, name, amount) VALUES (1, 'a', 1), (1, 'b', 1)")
		var changed []string
		res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			changed = occ.AttemptFrom(ctx).Changed
			post(work, "saved")
			a, err := v.accounts.In(work).Get(ctx, 1)
			a.Balance++
			for _, name := range []string{"a", "b"} {
				i, _ := v.items.In(work).Get(ctx, itemKey{AccountID: 1, Name: name})
				i.Amount = 100
			}
			w.sql("UPDATE items SET amount = amount + 1, version = version + 1 WHERE name = 'b'")
			return err
		})
		w.is(err, occ.ErrConflict)
		w.equal("attempts, and what changed", []any{res.Attempts, changed}, []any{3, []string{"items.amount"}})
		w.holds(1, 100, 1)
		w.rows("items WHERE amount = 100", 0)
		w.rows("outbox", 0)
	})
}

func TestTwoDoctorsOnCallCannotBothSignOff(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for range 10 {
			w.sql("UPDATE accounts SET status = 'on'")
			meet := barrier(2)
			errs := together(2, func(i int) error {
				return failed(v.both(w.ctx, int64(1+i), int64(2-i), func(me, other *account) error {
					if meet(); other.Status != "on" {
						return errRefused
					}
					me.Status = "off"
					return nil
				}))
			})
			w.equal("commits and refusals", []int{count(errs, nil), count(errs, errRefused)}, []int{1, 1})
			w.rows("accounts WHERE status = 'off'", 1)
		}
	})
}

func TestARowThatWasOnlyReadStaysLockedUntilTheCommit(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			occ.Exec(work, func(context.Context, any) error {
				w.is(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Lock(0))), occ.ErrLocked)
				return nil
			})
			return failed(v.accounts.In(work).Get(ctx, 1))
		})))
	})
}

func TestTransfersInAllDirectionsKeepTheTotalAndDoNotDeadlock(t *testing.T) {
	each(t, func(w *world) {
		services := []*service{w.open(setup{}), w.open(setup{})}
		var commits atomic.Int64
		w.ok(errors.Join(together(8, func(worker int) error {
			random := rand.New(rand.NewPCG(uint64(worker), 5))
			v := services[worker%2]
			for range 15 {
				ids := random.Perm(3)
				err := failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
					// A deadlock would have this run again.
					occ.Exec(work, func(context.Context, any) error { commits.Add(1); return nil })
					from, err1 := v.accounts.In(work).Get(ctx, int64(ids[0]+1))
					to, err2 := v.accounts.In(work).Get(ctx, int64(ids[1]+1))
					if err := errors.Join(err1, err2); err != nil {
						return err
					}
					return move(from, to)
				}, occ.MaxAttempts(20)))
				if err != nil {
					return err
				}
			}
			return nil
		})...))
		w.equal("the total", w.number("SELECT sum(balance) FROM accounts"), 300)
		w.rows("occ_audit", 240)
		if !w.on(dburl.SQLite) { // which has no deadlocks, but redoes a commit that finds it busy
			w.equal("transactions that got as far as writing", commits.Load(), 120)
		}
	})
}

func TestAnAnswerFromRowsThatWereNeverCurrentTogetherIsAConflict(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, answer := range []error{errRefused, nil} {
			var sums []int64
			res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				a, _ := v.accounts.In(work).Get(ctx, 1)
				if len(sums) == 0 {
					w.ok(failed(v.both(w.ctx, 1, 2, move)))
				}
				b, _ := v.accounts.In(work).Get(ctx, 2)
				sums = append(sums, a.Balance+b.Balance)
				return answer
			})
			w.is(err, answer)
			w.equal("attempts and sums", []any{res.Attempts, sums}, []any{2, []int64{201, 200}})
		}
	})
}

func TestARowThatWasAbsentMustStayAbsent(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.is(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			w.is(failed(v.accounts.In(work).Get(ctx, 9)), occ.ErrNotFound)
			w.sql("INSERT INTO accounts (id, name) VALUES (9, 'nine')")
			post(work, "there is no 9")
			return nil
		}, occ.MaxAttempts(1))), occ.ErrConflict)
		w.rows("outbox", 0)
	})
}

func TestAParentsVersionGuardsTheSetOfItsChildren(t *testing.T) {
	each(t, func(w *world) {
		v, meet := w.open(setup{}), barrier(4)
		errs := together(4, func(i int) error {
			return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				w.ok(failed(v.accounts.In(work).Touch(ctx, 1)))
				children := w.number("SELECT count(*) FROM items")
				if meet(); children == 2 {
					return errRefused
				}
				v.items.In(work).Insert(newItem(1, fmt.Sprint(i), 1))
				return nil
			}))
		})
		w.equal("commits and refusals", []int{count(errs, nil), count(errs, errRefused)}, []int{2, 2})
		w.holds(1, 100, 3)
	})
}

func TestARowThatTheCommitItselfMovesIsStillWritten(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			occ.Exec(work, func(ctx context.Context, tx any) error { // as a trigger that keeps a count would
				return exec(ctx, tx, "UPDATE accounts SET beat = 7, version = version + 1 WHERE id = 1")
			})
			a, err := v.accounts.In(work).Get(ctx, 1)
			a.Balance++
			return err
		})))
		w.holds(1, 101, 3)
		w.rows("accounts WHERE beat = 7", 1)
	})
}

func TestTwoSpellingsOfAKeyAreOneRow(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		made, err := v.items.Insert(w.ctx, newItem(1, "abc", 0))
		w.ok(err)
		first := w.firstVersion("items", made.Version)
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			for _, name := range []string{"ABC", "abc", "Abc"} {
				i, err := v.items.In(work).Get(ctx, itemKey{AccountID: 1, Name: name})
				w.ok(err)
				i.Amount++
			}
			return nil
		})))
		h, err := v.items.History(w.ctx, itemKey{AccountID: 1, Name: "aBC"}, occ.Page{})
		w.ok(err)
		w.equal("the amount", w.number("SELECT amount FROM items"), 3)
		w.equal("the history", steps(h.Entries), fmt.Sprintf("[update %d-%d insert 0-%[1]d]", first, first+1))
	}, "mysql")
}

func TestWorkPastItsLimitIsRefusedEvenIfTheDecisionIgnoresThat(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, extra := range []int{1, 0} {
			_, err := v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
				post(work, "once")
				for range 10_000 - 1 + extra {
					occ.Exec(work, func(context.Context, any) error { return nil })
				}
				return nil
			})
			w.equal("refused", errors.Is(err, occ.ErrInvalid), extra == 1)
		}
		w.rows("outbox", 1)
		w.says(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			return failed(w.open(setup{}).accounts.In(work).Get(ctx, 1))
		})), "another DB")
	}, "sqlite")
}

func TestNothingIsCommittedAfterASwallowedDeadlock(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		for name, lock := range map[string]func(context.Context, any) error{
			"exec": func(ctx context.Context, tx any) error {
				return exec(ctx, tx, "UPDATE accounts SET beat = 1 WHERE id = 2")
			},
			// This error comes while the rows are read, where database/sql hides it from occ.
			"query": func(ctx context.Context, tx any) error {
				return scan(ctx, tx, "SELECT id FROM accounts WHERE id >= 2 ORDER BY id DESC FOR UPDATE", new(int64))
			},
		} {
			w.sql("DELETE FROM outbox")
			// The rival has written more, so InnoDB spares it.
			rival, end := v.begin(0)
			for range 20 {
				w.ok(exec(w.ctx, rival, "UPDATE accounts SET beat = beat + 1 WHERE id = 2"))
			}
			var runs atomic.Int64
			var swallowed, later error
			holding := make(chan struct{})
			wait := start(func() error {
				return failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
					occ.Exec(work, func(ctx context.Context, tx any) error {
						if runs.Add(1) > 1 {
							return errRefused
						}
						_ = exec(ctx, tx, "UPDATE accounts SET beat = 1 WHERE id = 1")
						close(holding)
						swallowed = lock(ctx, tx)
						later = exec(ctx, tx, "INSERT INTO outbox VALUES ('after')")
						_ = scan(ctx, tx, "SELECT 1", new(int64))
						return nil
					})
					return nil
				}))
			})
			receive(w, holding)
			w.ok(exec(w.ctx, rival, "UPDATE accounts SET beat = 2 WHERE id = 1"))
			w.ok(end(false))
			w.is(wait(), errRefused) // the write was redone
			w.equal(name+": the deadlock was met, and the next statement refused", []bool{swallowed != nil, later != nil}, []bool{true, true})
			w.rows("outbox", 0)
		}
	}, "mysql")
}

func TestNothingIsCommittedAfterAnySwallowedError(t *testing.T) {
	eachDriver(t, func(w *world) {
		v, duplicate := w.open(setup{}), "INSERT INTO accounts (id, name) VALUES (1, 'x')"
		if w.on(dburl.SQLite) { // this ends the transaction, as a deadlock does on InnoDB
			duplicate = "INSERT OR ROLLBACK INTO accounts (id, name) VALUES (1, 'x')"
		}
		var kept any
		err := failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
			post(work, "before")
			occ.Exec(work, func(ctx context.Context, tx any) error {
				kept = tx
				_ = exec(ctx, tx, duplicate)
				_ = exec(ctx, tx, "INSERT INTO outbox VALUES ('after')")
				return nil
			})
			return nil
		}))
		w.equal("the work failed", err != nil, true)
		w.equal("the handle is dead", scan(w.ctx, kept, "SELECT 1", new(int64)) != nil, true)
		w.rows("outbox", 0)
	})
}

func TestRowsAreLockedInOneOrderWhateverTheDecisionsOrder(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		tx, end := v.begin(0)
		w.ok(exec(w.ctx, tx, "UPDATE accounts SET beat = 1 WHERE id = 1"))
		wait := start(func() error { return failed(v.both(w.ctx, 2, 1, move)) })
		w.awaitBlocked(1)
		w.ok(failed(v.accounts.Update(w.ctx, 2, add(0), occ.Lock(0)))) // it waits for 1 without holding 2
		w.ok(errors.Join(end(false), wait()))
	}, "pgx", "libpq")
}
