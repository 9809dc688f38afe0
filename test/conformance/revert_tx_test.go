package conformance

import (
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/occkit/occkit/occ"
)

// inOwnTx makes some calls in one transaction of the service's own.
func (w *world) inOwnTx(v *service, calls func(tx any)) {
	w.Helper()
	tx, end := v.begin(sql.LevelDefault)
	calls(tx)
	w.ok(end(true))
}

// transferInOwnTx moves money by two calls. The credit is made as the bank.
func (w *world) transferInOwnTx(v *service, from, to, amount int64) {
	w.Helper()
	w.inOwnTx(v, func(tx any) {
		w.ok(failed(v.accounts.WithTx(tx).Update(w.ctx, from, add(-amount), as("bot"))))
		w.ok(failed(v.accounts.WithTx(tx).Update(w.ctx, to, add(amount), as("bank"))))
	})
}

func TestTheCallsOfOneOwnTransactionAreRevertedWholeOrNotAtAll(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.transferInOwnTx(v, 1, 2, 30)
		w.writeAs(v, "ann", 2, add(5))
		w.revertsAs(v, "bot", "changed by ann balance")
		w.equal("the balances", w.balances(v), []int64{70, 135, 100})
		w.equal("the commit", w.history(v, 1)[0].Commit, w.history(v, 2)[1].Commit)

		w.revertsAs(v, "ann", "reverted")
		w.transferInOwnTx(v, 3, 1, 7)
		w.equal("the caveats", w.planFor(v, "bank").Operations[0].Caveats,
			[]string{"it was part of the service's own transaction, whose other statements are not undone"})
		w.revertsAs(v, "bank", "reverted, reverted")
		w.equal("the balances", w.balances(v), []int64{100, 100, 100})

		h, err := v.History(w.ctx, occ.HistoryQuery{Actor: "bot"})
		w.equal("the bot's history", []any{len(h.Entries), err}, []any{2, nil})
		commit := h.Entries[0].Commit
		for q, want := range map[occ.HistoryQuery]int{{Commit: commit}: 2, {Commit: commit, Actor: "bot"}: 1, {Commit: commit, Actor: "ann"}: 0} {
			h, err = v.History(w.ctx, q)
			w.equal("the commit's history", []any{len(h.Entries), err}, []any{want, nil})
		}
	})
}

func TestCallsInNestedAndWrappedTransactionsAreOfOneCommit(t *testing.T) {
	type wrapped struct{ pgx.Tx }
	each(t, func(w *world) {
		v := w.open(revertible())
		credit := func(tx pgx.Tx, id int64) error {
			return failed(v.accounts.WithTx(tx).Update(w.ctx, id, add(1), as("bot")))
		}
		w.inOwnTx(v, func(own any) {
			tx := own.(pgx.Tx)
			w.is(pgx.BeginFunc(w.ctx, tx, func(nested pgx.Tx) error { return errors.Join(credit(nested, 1), errRefused) }), errRefused)
			w.ok(credit(tx, 1))
			w.ok(pgx.BeginFunc(w.ctx, tx, func(nested pgx.Tx) error { return credit(nested, 2) }))
			w.ok(credit(wrapped{tx}, 3))
		})
		w.inOwnTx(v, func(next any) { w.ok(credit(next.(pgx.Tx), 1)) })
		w.revertsAs(v, "bot", "reverted, reverted")
		w.equal("the balances", w.balances(v), []int64{100, 100, 100})
	}, "pgx")
}

func TestAnOwnTransactionThatWritesARowSeveralTimesIsReverted(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		bot := actor(w.ctx, "bot")
		w.inOwnTx(v, func(tx any) {
			accounts := v.accounts.WithTx(tx)
			w.ok(failed(accounts.Update(bot, 1, add(1))))
			w.ok(failed(accounts.Update(bot, 1, status("open"))))
			w.ok(failed(accounts.Update(bot, 1, add(2))))
			w.ok(failed(accounts.Update(bot, 2, add(1))))
			w.ok(failed(accounts.Delete(bot, 2, nil)))
			w.ok(failed(accounts.Insert(bot, ownAccount(7))))
			w.ok(failed(accounts.Update(bot, 7, add(1))))
			w.ok(failed(accounts.Insert(bot, ownAccount(8))))
			w.ok(failed(accounts.Delete(bot, 8, nil)))
			w.is(failed(accounts.Delete(bot, 9, nil)), occ.ErrNotFound)
		})
		w.revertsAs(v, "bot", "reverted")
		w.rows("accounts", 3)
		w.equal("the rows", []any{w.balances(v), w.accountOf(v, 1).Status}, []any{[]int64{100, 100, 100}, "new"})

		w.revertsAs(v, "boss", "reverted")
		w.rows("accounts", 3)
		w.equal("the balances", []int64{w.accountOf(v, 1).Balance, w.accountOf(v, 7).Balance}, []int64{103, 1})
	})
}

func TestAnOwnTransactionIsNotRevertedFromWhatIsLeftOfIt(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.transferInOwnTx(v, 1, 2, 30)
		w.ageHistory(2*time.Hour, "actor = 'bot'")
		w.ok(failed(v.PruneHistory(w.ctx, time.Hour)))
		w.revertsAs(v, "bank", "pruned")
	})
}

func TestAnOwnTransactionOfTwoTenantsIsNotRevertedInPart(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(revertible())
		w.inOwnTx(v, func(tx any) {
			w.ok(failed(v.accounts.WithTx(tx).Update(e.acme, 1, add(-30))))
			w.ok(failed(v.accounts.WithTx(tx).Update(e.globex, 2, add(30))))
		})
		w.inOwnTx(v, func(tx any) { w.ok(failed(v.accounts.WithTx(tx).Update(e.acme, 3, add(1)))) })
		plan, err := v.PlanRevert(e.acme, occ.HistoryQuery{Actor: "agent"})
		w.ok(err)
		w.equal("the plan", []any{statuses(plan.Operations), len(plan.Operations[1].Entries)}, []any{"ready, hidden", 1})

		w.ok(failed(v.EraseTenant(e.acme)))
		w.ok(failed(v.EraseTenant(e.globex)))
		w.rows("occ_audit", 0)
	})
}
