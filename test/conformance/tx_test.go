package conformance

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

func TestCallsInACallersTransactionShareItsFateAndNeverTouchThePool(t *testing.T) {
	eachDriver(t, func(w *world) {
		s := rules(solvent)
		s.poolSize = 1
		v := w.open(s)
		for _, commit := range []bool{false, true} {
			tx, end := v.begin(0)
			accounts, key := v.accounts.WithTx(tx), occ.Idempotent("k", nil)
			w.ok(failed(accounts.Update(w.ctx, 1, add(1), key)))
			w.ok(failed(accounts.Update(w.ctx, 1, w.never, key)))
			w.ok(failed(accounts.Update(w.ctx, 1, add(1), occ.Lock(time.Second))))
			w.ok(failed(accounts.Insert(w.ctx, newAccount("four"))))
			w.ok(failed(accounts.Delete(w.ctx, 3, nil)))
			w.ok(failed(accounts.History(w.ctx, 1, occ.Page{})))
			a, err := accounts.Get(w.ctx, 1)
			w.ok(err)
			w.equal("its own write", a.Balance, 102)

			// A call that fails undoes its own part, and leaves the transaction usable.
			w.is(failed(accounts.Insert(w.ctx, newAccount("one"))), occ.ErrInvalid)
			w.is(failed(accounts.Update(w.ctx, 1, w.never, occ.IfVersion(1))), occ.ErrConflict)
			for balance, want := range map[int64]error{-1: occ.ErrViolation, 7: nil} {
				w.is(failed(v.WithTx(tx).Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
					post(work, "moved")
					a, err := v.accounts.In(work).Get(ctx, 2)
					a.Balance = balance
					return err
				})), want)
			}
			if w.ok(end(commit)); !commit {
				w.rows("accounts WHERE version = 1", 3)
				w.rows("occ_keys", 0)
				w.rows("occ_audit", 0)
			}
		}
		w.holds(1, 102, 3)
		w.holds(2, 7, 2)
		w.rows("outbox", 1)
		w.rows("occ_audit", 5)
		w.says(failed(v.accounts.WithTx(v.pool).Get(w.ctx, 1)), "WithTx needs")
		w.says(failed(v.accounts.WithTx(nil).Get(w.ctx, 1)), "WithTx needs")
	})
}

func TestAConflictInACallersTransactionGoesToItsOwnerAtOnce(t *testing.T) {
	eachDriver(t, func(w *world) {
		levels := []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead}
		urls := []string{w.url}
		if w.on(dburl.SQLite) {
			w.sql("PRAGMA journal_mode = WAL") // or the reader would keep the rival out
			levels, urls = []sql.IsolationLevel{sql.LevelDefault}, []string{w.with("_txlock", "deferred")}
		} else if w.name == "mariadb" {
			urls = append(urls, w.pools()["snapshot"])
		}
		for _, url := range urls {
			d := w.desk(setup{url: url})
			for _, level := range levels {
				tx, end := d.begin(level)
				res, err := d.accounts.WithTx(tx).Update(w.ctx, 1, w.losing(9, status("x")))
				w.is(err, occ.ErrConflict)
				w.equal("attempts and reviews", []int{res.Attempts, len(d.told)}, []int{1, 0})
				_ = end(true) // the engine may have ended it
				w.rows("accounts WHERE status = 'x'", 0)
			}
		}
	})
}

func TestACallersTransactionThatTheEngineHasEndedIsRefused(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		tx, _ := v.begin(0)
		w.ok(exec(w.ctx, tx, "ROLLBACK")) // what a swallowed deadlock leaves
		w.is(failed(v.accounts.WithTx(tx).Update(w.ctx, 1, add(1))), occ.ErrConflict)
		w.holds(1, 100, 1)
	}, "mysql", "sqlite")
}

func TestALockWaitsTimesOutOrRefusesAtOnce(t *testing.T) {
	eachDriver(t, func(w *world) {
		v, elsewhere := w.open(setup{}), w.open(setup{})
		holder := w.pause(v, 1, add(1), occ.Lock(0))
		for _, other := range []*service{v, elsewhere} {
			w.is(failed(other.accounts.Update(w.ctx, 1, w.never, occ.Lock(0))), occ.ErrLocked)
			w.is(failed(other.accounts.Delete(w.ctx, 1, w.never, occ.Lock(30*time.Millisecond))), occ.ErrLocked)
			ctx, cancel := context.WithTimeout(w.ctx, 30*time.Millisecond)
			w.is(failed(other.accounts.Update(ctx, 1, w.never, occ.Lock(time.Hour))), context.DeadlineExceeded)
			cancel()
		}
		wait := start(func() error {
			return errors.Join(together(6, func(int) error {
				res, err := v.accounts.Update(w.ctx, 1, add(1), occ.Lock(time.Minute))
				if res.Attempts != 1 {
					return errors.Join(err, errRefused)
				}
				return err
			})...)
		})
		w.ok(holder())
		w.ok(wait())
		w.holds(1, 107, 8)
		w.is(failed(v.accounts.Update(w.ctx, 9, w.never, occ.Lock(0))), occ.ErrNotFound)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.Lock(0), occ.IfVersion(1))), occ.ErrConflict)
	})
}

func TestALocksTimeoutDoesNotOutlastIt(t *testing.T) {
	eachDriver(t, func(w *world) {
		setting := map[string]string{"mysql": "SELECT @@max_execution_time", "mariadb": "SELECT @@max_statement_time"}[w.name]
		if w.on(dburl.SQLite) {
			setting = "PRAGMA busy_timeout"
		} else if w.on(dburl.Postgres) {
			setting = "SHOW lock_timeout"
		}
		v := w.open(setup{})
		tx, _ := v.begin(0)
		var before, after string
		w.ok(scan(w.ctx, tx, setting, &before))
		w.ok(failed(v.accounts.WithTx(tx).Update(w.ctx, 1, add(1), occ.Lock(77*time.Second))))
		w.ok(scan(w.ctx, tx, setting, &after))
		w.equal("the setting", after, before)
	})
}
