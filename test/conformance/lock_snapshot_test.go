package conformance

import (
	"context"
	"database/sql"
	"testing"

	"github.com/occkit/occkit/occ"
)

// afterSnapshot returns a transaction that has read, so that it does not see what change then commits.
func (w *world) afterSnapshot(v *service, change func()) (tx any, end func(commit bool) error) {
	tx, end = v.begin(sql.LevelRepeatableRead)
	w.ok(scan(w.ctx, tx, "SELECT count(*) FROM accounts", new(int64)))
	change()
	return tx, end
}

func TestALockInAnOldSnapshotDecidesOnTheLockedRow(t *testing.T) {
	each(t, func(w *world) {
		v := w.guardingItems() // so accounts are guards, though nothing touches them here
		changes := []func(){
			func() { w.interfere(1) },
			func() { w.ok(failed(v.accounts.Update(w.ctx, 1, add(1)))) },
		}
		calls := []func(tx any) error{
			func(tx any) error { return failed(v.accounts.WithTx(tx).Update(w.ctx, 1, add(-1), occ.Lock(0))) },
			func(tx any) error { return failed(v.lockedTransfer(w.ctx, v.WithTx(tx), 1, 2, occ.Lock(0))) },
		}
		for _, change := range changes {
			for _, call := range calls {
				tx, end := w.afterSnapshot(v, change)
				w.ok(call(tx))
				w.ok(end(true))
				w.equal("the balance", w.number("SELECT balance FROM accounts WHERE id = 1"), 100)
			}
		}

		tx, end := w.afterSnapshot(v, func() { w.sql("INSERT INTO accounts (id, name) VALUES (4, 'four')") })
		w.ok(failed(v.accounts.WithTx(tx).Delete(w.ctx, 4, nil, occ.Lock(0))))
		w.ok(end(true))
		w.rows("accounts", 3)
	}, "mysql", "mariadb")
}

func TestALockedWorkInAnOldSnapshotLeavesWhatItOnlyReadsAlone(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(rules(solvent))
		tx, end := w.afterSnapshot(v, func() { w.interfere(1) })
		copyBalance := func(refusal error) (occ.WorkResult, error) {
			return v.WithTx(tx).Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				both, err := v.accounts.In(work).GetMany(ctx, []int64{1, 2})
				w.ok(err)
				both[1].Balance = both[0].Balance
				return refusal
			}, occ.Lock(0))
		}
		w.is(failed(copyBalance(errRefused)), errRefused)
		res, err := copyBalance(nil)
		w.ok(err)
		w.ok(end(true))
		w.equal("the rows written", len(res.Rows), 1)
		w.holds(2, 101, 2)
	}, "mysql", "mariadb")
}

func TestALockInAnOldSnapshotKeepsWhatWasSinceAddedToADocument(t *testing.T) {
	each(t, func(w *world) {
		eachPayrolls(w.desk(setup{}), occ.TableConfig[payrollCell]{}, func(w *world, p payrolls) {
			tx, end := w.afterSnapshot(p.desk.service, func() {
				p.plainly(`UPDATE %s SET v = '{"unknown": "kept"}', version = version + 1`)
			})
			pay := editing(func(p *payroll) { p.Paid = []payee{{Name: "Ann"}} })
			w.ok(failed(p.WithTx(tx).Update(w.ctx, 1, pay, occ.Lock(0))))
			w.ok(end(true))
			w.rows(p.Name()+" WHERE v LIKE '%kept%' AND v LIKE '%Ann%'", 1)
		})
	}, "mysql")
}

func TestALockInAnOldSnapshotIsAConflictIfAnUpdateHasTouchedTheRow(t *testing.T) {
	each(t, func(w *world) {
		v := w.guardingItems()
		tx, end := w.afterSnapshot(v, func() {
			w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				v.items.In(work).Insert(newItem(1, "a", 60))
				a, err := v.accounts.In(work).Get(ctx, 1)
				w.ok(err)
				return add(1)(ctx, a)
			})))
			w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
		})
		w.is(failed(v.accounts.WithTx(tx).Update(w.ctx, 1, w.never, occ.Lock(0))), occ.ErrConflict)
		w.ok(end(false))
	}, "mysql", "mariadb")
}
