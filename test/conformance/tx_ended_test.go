package conformance

import (
	"database/sql"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestNothingRunsInACallersTransactionThatInnoDBHasEnded(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		for _, call := range []func(tx any) error{
			func(tx any) error { return failed(v.accounts.WithTx(tx).Update(w.ctx, 1, w.never)) },
			func(tx any) error { return failed(v.accounts.WithTx(tx).Update(w.ctx, 1, w.never, occ.Lock(0))) },
			func(tx any) error { return failed(v.accounts.WithTx(tx).Insert(w.ctx, newAccount("four"))) },
		} {
			tx, end := v.begin(sql.LevelDefault)
			w.ok(exec(w.ctx, tx, "ROLLBACK")) // as after a deadlock whose error was ignored
			w.is(call(tx), occ.ErrConflict)
			w.equal("the commit fails", end(true) != nil, true)
		}
		w.rows("accounts", 3)
	}, "mysql")
}
