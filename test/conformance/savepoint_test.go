package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

func TestASavepointIsSentOnlyWhereItIsNeeded(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL, poolSize: 1})
		serial := 0
		insertItem := func(ctx context.Context, tx any) (itemKey, error) {
			serial++
			return newItem(1, fmt.Sprint(serial), 1)(ctx, tx)
		}
		// Some columns store a text and the same text with a space after it alike.
		respell := func(a *account) { a.Owner += " " }
		work := func(change func(*account), inserts int) func() error {
			return func() error {
				return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
					a, err := v.accounts.In(work).Get(ctx, 1)
					if err != nil {
						return err
					}
					change(a)
					for range inserts {
						v.items.In(work).Insert(insertItem)
					}
					return nil
				}))
			}
		}
		expect := func(name string, libpq, mysql int64, call func() error) {
			want := map[string]int64{"libpq": libpq, "mysql": mysql}[w.name]
			w.equal("the round trips of "+name, w.fewestTrips(proxy, call), want)
		}
		expect("a work with an insert", 19, 12, work(func(a *account) { a.Balance++ }, 1))
		expect("a work that may change nothing", 10, 8, work(respell, 0))
		expect("a locked update that may change nothing", 10, 8, func() error {
			return failed(v.accounts.Update(w.ctx, 1, set(respell), occ.Lock(0)))
		})
		tx, end := v.begin(sql.LevelDefault)
		expect("a locked update in the caller's transaction", 12, 15, func() error {
			return failed(v.accounts.WithTx(tx).Update(w.ctx, 1, add(1), occ.Lock(0)))
		})
		w.ok(end(true))
	}, "libpq", "mysql-open")
}

func TestAProbeAfterOtherWritesKeepsThemAndTheirLocks(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var rival func() error
		shownRuns, probedRuns := 0, 0
		res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			accounts := v.accounts.In(work)
			before, err := accounts.Get(ctx, 1)
			w.ok(err)
			before.Balance++
			accounts.Insert(countingRuns(&shownRuns, newAccount("shown")))
			accounts.Insert(countingRuns(&probedRuns, func(ctx context.Context, tx any) (int64, error) {
				if rival == nil {
					rival = w.overtake(func() error {
						return exec(w.ctx, w.raw, "UPDATE accounts SET balance = balance * 2, version = version + 1 WHERE id = 1")
					})
				}
				hidden := "INSERT INTO accounts (id, name) SELECT 50, 'probed'"
				if w.on(dburl.Postgres) {
					hidden = "WITH inserted AS (" + hidden + ") SELECT 1"
				}
				return insertClaiming(50, hidden)(ctx, tx)
			}))
			after, err := accounts.Get(ctx, 2)
			w.ok(err)
			after.Balance++
			return nil
		})
		w.ok(err)
		w.ok(rival())
		w.equal("the attempts and the runs", []int{res.Attempts, shownRuns, probedRuns}, []int{1, 1, 2})
		w.holds(1, 202, 3)
		w.holds(2, 101, 2)
		w.rows("accounts", 5)
		w.rows("occ_audit", 4)
	}, servers...)
}
