package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// revertible is a setup in which both tables are.
func revertible(rules ...occ.Rule[account]) setup {
	return setup{
		accounts: occ.TableConfig[account]{Revertible: true, Rules: rules},
		items:    occ.TableConfig[item]{Revertible: true},
	}
}

func (w *world) planFor(v *service, actor string) occ.RevertPlan {
	w.Helper()
	plan, err := v.PlanRevert(w.ctx, occ.HistoryQuery{Actor: actor})
	w.ok(err)
	return plan
}

func (w *world) revert(v *service, plan occ.RevertPlan, options ...occ.Option) occ.RevertReport {
	w.Helper()
	report, err := v.Revert(w.ctx, plan, append([]occ.Option{as("boss")}, options...)...)
	w.ok(err)
	return report
}

// statuses spells the status of each operation, with who is in its way and in which columns.
func statuses(operations []occ.RevertOperation) string {
	var all []string
	for _, op := range operations {
		text := string(op.Status)
		switch {
		case op.Blocker != nil && op.Blocker.Op == occ.OpOutside:
			text += " by SQL"
		case op.Blocker != nil:
			text += " by " + op.Blocker.Actor.ID
		}
		all = append(all, strings.Join(slices.Concat([]string{text}, op.Columns, op.Rules), " "))
	}
	return strings.Join(all, ", ")
}

// revertsAs plans and reverts an actor's writes. The report must be as wanted, and the plan must have foreseen it.
func (w *world) revertsAs(v *service, actor, want string) {
	w.Helper()
	plan := w.planFor(v, actor)
	w.equal("the report", statuses(w.revert(v, plan).Operations), want)
	foreseen := regexp.MustCompile(`\bready`).ReplaceAllString(statuses(plan.Operations), "reverted")
	w.equal("the plan", foreseen, want)
}

func (w *world) writeAs(v *service, actor string, id int64, decide decision) {
	w.Helper()
	w.ok(failed(v.accounts.Update(w.ctx, id, decide, as(actor))))
}

func (w *world) accountOf(v *service, id int64) account {
	w.Helper()
	a, err := v.accounts.Get(w.ctx, id)
	w.ok(err)
	return a
}

func (w *world) balances(v *service) (all []int64) {
	w.Helper()
	for id := int64(1); id <= 3; id++ {
		all = append(all, w.accountOf(v, id).Balance)
	}
	return all
}

func moveMoney(ctx context.Context, v *service, from, to, amount int64, options ...occ.Option) error {
	return failed(v.Work(ctx, func(ctx context.Context, work *occ.Work) error {
		rows, err := v.accounts.In(work).GetMany(ctx, []int64{from, to})
		if err != nil {
			return err
		}
		rows[0].Balance -= amount
		rows[1].Balance += amount
		return nil
	}, options...))
}

// needsAddedColumn skips a test of plain SQL on a table where that cannot be told from a new row.
func (w *world) needsAddedColumn() {
	if w.shapeOf("accounts") != addedColumn {
		w.Skip("it needs the default triggers")
	}
}

func TestARevertIsAnAuditedWriteThatCanItselfBeReverted(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 1, set(func(a *account) { a.Balance, a.Note = 5, new("secret") }))
		w.writeAs(v, "ann", 1, status("open"))
		bad := w.history(v, 1)[1]

		plan := w.planFor(v, "bot")
		w.equal("the plan's entries", plan.Operations[0].Entries, []occ.Entry{bad})
		w.equal("the values that it shows", len(bad.Old)+len(bad.New), 0)
		w.equal("the report", statuses(w.revert(v, plan, occ.Override("incident 12")).Operations), "reverted")
		a := w.accountOf(v, 1)
		w.equal("the row", []any{a.Balance, a.Note != nil, a.Status, a.Version}, []any{100, false, "open", 4})
		e := w.history(v, 1)[0]
		w.equal("its entry", []any{e.Reverts, e.Actor.ID, e.Reason, e.Columns}, []any{bad.Commit, "boss", "incident 12", []string{"balance", "note"}})
		w.equal("the same plan again", statuses(w.revert(v, plan).Operations), "already_reverted by boss")

		w.revertsAs(v, "boss", "reverted")
		w.equal("the note", *w.accountOf(v, 1).Note, "secret")
		w.revertsAs(v, "bot", "reverted")
		w.holds(1, 100, 6)

		// A query that also selects the reverts does not undo those.
		all, err := v.PlanRevert(w.ctx, occ.HistoryQuery{Table: "accounts"})
		w.ok(err)
		w.equal("a plan for the table", statuses(all.Operations), "ready, already_reverted by boss")
	})
}

func TestAWriteThatSomebodyHasBuiltOnIsLeftAndSoIsAllOfItsCommit(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 1, add(1)) // which only the transfer rests on
		w.ok(moveMoney(w.ctx, v, 1, 2, 30, as("bot")))
		w.writeAs(v, "ann", 2, add(5))
		w.writeAs(v, "ann", 2, add(-5)) // which leaves the value that the bot wrote
		w.writeAs(v, "bot", 3, add(1))
		w.writeAs(v, "bot", 3, add(1))
		w.revertsAs(v, "bot", "reverted, reverted, changed by ann balance, changed by bot balance")
		w.equal("the balances", w.balances(v), []int64{71, 130, 100})

		w.revertsAs(v, "ann", "reverted, reverted")
		w.revertsAs(v, "bot", "already_reverted by boss, already_reverted by boss, reverted, reverted")
		w.equal("the balances", w.balances(v), []int64{100, 100, 100})
	})
}

func TestAQueryForOneRowRevertsBothHalvesOfATransfer(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.ok(moveMoney(w.ctx, v, 1, 2, 30, as("bot")))
		w.ok(moveMoney(w.ctx, v, 3, 1, 7))
		plan, err := v.PlanRevert(w.ctx, occ.HistoryQuery{Table: "accounts", Key: "1"})
		w.ok(err)
		w.equal("the report", statuses(w.revert(v, plan).Operations), "reverted, reverted")
		w.equal("the balances", w.balances(v), []int64{100, 100, 100})
	})
}

func TestAfterPlainSQLTheValueMustStillBeTheOneThatWasWritten(t *testing.T) {
	each(t, func(w *world) {
		w.needsAddedColumn()
		v := w.open(revertible())
		for id := int64(1); id <= 3; id++ {
			w.writeAs(v, "bot", id, add(1))
		}
		made, err := v.accounts.Insert(w.ctx, newAccount("four"), as("bot"))
		w.ok(err)
		w.sql("UPDATE accounts SET balance = 7 WHERE id = 1", "UPDATE accounts SET beat = 7 WHERE id > 1")
		w.writeAs(v, "ann", 1, status("open")) // so that the gap is not the last thing in the history
		w.sql("DELETE FROM accounts WHERE id = 3", "INSERT INTO accounts (id, name, balance) VALUES (3, 'another', 101)")
		w.revertsAs(v, "bot", "changed by SQL beat, recreated by SQL, reverted, changed by SQL balance")
		w.equal("the balances", w.balances(v), []int64{7, 100, 101})
		w.equal("the beats", []int64{w.accountOf(v, 2).Beat, w.accountOf(v, made.Row.ID).Beat}, []int64{7, 7})
	})
}

func TestARevertOverwritesNoWriteThatCameAfterItsPlan(t *testing.T) {
	each(t, func(w *world) {
		w.needsAddedColumn()
		s := revertible()
		s.accounts.Ignore = []string{"beat"}
		v := w.open(s)
		made, err := v.accounts.Insert(w.ctx, newAccount("four"), as("bot"))
		w.ok(err)
		for _, id := range []int64{1, 2, 3, 3} {
			w.writeAs(v, "bot", id, add(1))
		}
		plan := w.planFor(v, "bot")
		w.equal("ready", plan.Count(occ.RevertReady), 5)

		// These come after the revert has read its rows, too.
		report := w.revert(v, plan, occ.OnProgress(func(p occ.RevertProgress) {
			if p.Done == 1 {
				w.writeAs(v, "ann", 3, status("open"))
				w.writeAs(v, "ann", 2, add(5))
				w.writeAs(v, "ann", 2, add(-5))
				w.interfere(1)
				w.writeAs(v, "ann", made.Row.ID, set(func(a *account) { a.Beat++ }))
			}
		}))
		w.equal("the report", statuses(report.Operations), "reverted, reverted, changed by ann balance, changed by SQL balance, changed by ann beat")
		w.equal("the balances", w.balances(v), []int64{102, 101, 100})
		w.equal("the status", w.accountOf(v, 3).Status, "open")
	})
}

func TestInsertsAndDeletesAreUndoneUnlessAnotherRowHasHadTheKey(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 1, add(1))
		stale := w.accountOf(v, 1)
		for id := int64(1); id <= 3; id++ {
			w.ok(failed(v.accounts.Delete(w.ctx, id, nil, as("bot"))))
		}
		w.ok(failed(v.accounts.Insert(w.ctx, ownAccount(2), as("ann"))))
		w.ok(failed(v.accounts.Insert(w.ctx, ownAccount(3), as("bot"))))
		w.ok(failed(v.items.Insert(w.ctx, newItem(2, "a,b", 5), as("bot"))))

		w.revertsAs(v, "bot", "reverted, reverted, reverted, recreated by ann, reverted, reverted")
		w.rows("items", 0)
		one := w.accountOf(v, 1)
		w.equal("the names", []string{one.Name, w.accountOf(v, 2).Name, w.accountOf(v, 3).Name}, []string{"one", "n2", "three"})
		w.equal("the balance", one.Balance, 100)
		w.equal("the version has risen past the deleted row's", one.Version > stale.Version+1, true)
	})
}

func TestAWorkThatReplacesARowIsUndone(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			err := v.accounts.In(work).Delete(ctx, 1)
			v.accounts.In(work).Insert(ownAccount(1))
			return err
		}, as("bot"))))
		w.revertsAs(v, "bot", "reverted")
		w.equal("the name", w.accountOf(v, 1).Name, "one")
		w.revertsAs(v, "boss", "reverted")
		w.equal("the name", w.accountOf(v, 1).Name, "n1")
	})
}

// createCards makes a table whose rows go with their account.
const createCards = "CREATE TABLE cards (account_id BIGINT NOT NULL, FOREIGN KEY (account_id) REFERENCES accounts (id) ON DELETE CASCADE)"

func (w *world) enforcingForeignKeys(s setup) setup {
	if w.on(dburl.SQLite) {
		s.url = w.with("_pragma", "foreign_keys(1)")
	}
	return s
}

// withCascade makes the table of cards, and opens a service.
func (w *world) withCascade() *service {
	w.sql(createCards)
	return w.open(w.enforcingForeignKeys(revertible()))
}

func TestARowThatOthersReferToIsNotDeletedAndACascadeIsReported(t *testing.T) {
	each(t, func(w *world) {
		v := w.withCascade()
		w.ok(failed(v.accounts.Delete(w.ctx, 1, nil, as("bot"))))
		for id := int64(7); id <= 9; id++ {
			w.ok(failed(v.accounts.Insert(w.ctx, ownAccount(id), as("bot"))))
		}
		w.ok(failed(v.items.Insert(w.ctx, newItem(9, "own", 1), as("bot"))))
		w.sql("INSERT INTO cards VALUES (7)")

		plan := w.planFor(v, "bot")
		w.equal("the plan", statuses(plan.Operations), "ready, ready, ready, referenced, ready")
		w.equal("the caveats of the delete", plan.Operations[4].Caveats, []string{"rows of cards that its delete cascaded to are not restored"})
		w.sql("INSERT INTO cards VALUES (8)")
		w.equal("the report", statuses(w.revert(v, plan).Operations), "reverted, reverted, referenced, referenced, reverted")
		w.rows("cards", 2)
	}, "postgresql", "mysql", "sqlite", "mariadb", "libpq")
}

func TestARowThatComesToReferDuringTheRevertIsNotLost(t *testing.T) {
	each(t, func(w *world) {
		v := w.withCascade()
		w.ok(failed(v.accounts.Insert(w.ctx, ownAccount(7), as("bot"))))
		plan := w.planFor(v, "bot")
		tx, end := v.begin(sql.LevelDefault)
		w.ok(exec(w.ctx, tx, "INSERT INTO cards VALUES (7)"))
		var report occ.RevertReport
		wait := w.overtake(func() (err error) {
			report, err = v.Revert(w.ctx, plan, as("boss"))
			return err
		})
		w.ok(end(true))
		w.ok(wait())
		w.equal("the report", statuses(report.Operations), "referenced")
		w.rows("cards", 1)
	}, servers...)
}

func TestRulesJudgeARevertAndSomeGiveWayToOverride(t *testing.T) {
	each(t, func(w *world) {
		before := w.open(revertible())
		w.writeAs(before, "ann", 1, add(-150))
		w.writeAs(before, "bot", 1, add(60))
		w.writeAs(before, "bot", 2, status("open"))
		w.writeAs(before, "bot", 3, owner("bot"))
		w.writeAs(before, "bot", 2, add(5000))

		open := owned
		open.WhileFree = func(occ.Change[account]) bool { return true }
		s := revertible(solvent, lifecycle, open, largeDebit)
		s.config.OnReview = func(context.Context, occ.Review) { w.Error("a revert has opened a review") }
		effects := 0
		s.accounts.Effects = append(s.accounts.Effects, occ.Effect("count", func(context.Context, any, occ.Change[account]) error {
			effects++
			return nil
		}))
		v := w.open(s)
		plan := w.planFor(v, "bot")
		const planned = "needs_override large debit, needs_override ownership, needs_override lifecycle, refused solvent"
		w.equal("the plan", statuses(plan.Operations), planned)
		w.is(plan.Operations[3].Err, errOverdrawn)
		w.is(plan.Operations[3].Err, occ.ErrViolation)
		w.equal("with no override", statuses(w.revert(v, plan).Operations), planned)
		w.equal("effects", effects, 0)

		report := w.revert(v, plan, as("clerk"), occ.Override("incident"))
		w.equal("by a clerk", statuses(report.Operations), "reverted large debit, refused ownership, reverted lifecycle, refused solvent")
		report = w.revert(v, plan, occ.Override("incident"))
		w.equal("by a supervisor", statuses(report.Operations[1:2]), "reverted ownership")
		w.equal("effects have run", effects >= 3, true)
		w.equal("the balances", w.balances(v), []int64{10, 100, 100})
	})
}

func TestOverrideLiftsOnlyWhatThePlanHasShown(t *testing.T) {
	each(t, func(w *world) {
		open := owned
		open.WhileFree = func(occ.Change[account]) bool { return true }
		v := w.open(revertible(open))
		w.writeAs(v, "bot", 1, add(1))
		plan := w.planFor(v, "bot")
		w.writeAs(v, "ann", 1, owner("ann"))
		w.equal("the report", statuses(w.revert(v, plan, occ.Override("incident")).Operations), "needs_override ownership")
		w.holds(1, 101, 3)
	})
}

func TestAGuardedRuleJudgesARevertAndItsGuardIsTouched(t *testing.T) {
	each(t, func(w *world) {
		v := w.capped(revertible())
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "first", 80))))
		w.ok(failed(v.items.Delete(w.ctx, itemKey{AccountID: 1, Name: "first"}, nil, as("bot"))))
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "second", 80), as("ann"))))
		report := w.revert(v, w.planFor(v, "bot"))
		w.equal("the report", statuses(report.Operations), "refused cap")
		w.is(report.Operations[0].Err, errOverdrawn)

		w.revertsAs(v, "ann", "reverted")
		w.revertsAs(v, "bot", "reverted")
		w.holds(1, 100, 6)
		w.equal("the amount", w.number("SELECT amount FROM items WHERE name = 'first'"), 80)
	})
}

func TestTheRevertOfAWorkTouchesWhatThatTouchedAndReportsItsExec(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			v.items.In(work).Insert(newItem(1, "a", 1))
			occ.Exec(work, func(ctx context.Context, tx any) error { return exec(ctx, tx, "INSERT INTO outbox VALUES ('sent')") })
			return failed(v.accounts.In(work).Touch(ctx, 1))
		}, as("bot"))))
		w.equal("the caveats", w.planFor(v, "bot").Operations[0].Caveats, []string{"what its Exec did is not undone"})
		w.revertsAs(v, "bot", "reverted")
		w.holds(1, 100, 3)
		w.rows("items", 0)
		w.rows("outbox", 1)
	})
}

func TestACommitThatWasNotAllKeptIsNotRevertedInPart(t *testing.T) {
	each(t, func(w *world) {
		for n, items := range []occ.TableConfig[item]{{}, {NoAudit: true}} {
			s := revertible()
			s.items = items
			v := w.open(s)
			actor := fmt.Sprint("bot", n)
			w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				v.items.In(work).Insert(newItem(1, actor, 1))
				a, err := v.accounts.In(work).Get(ctx, 1)
				a.Balance++
				return err
			}, as(actor))))
			w.revertsAs(v, actor, "not_kept")
		}
		w.holds(1, 102, 3)

		w.writeAs(w.open(setup{}), "earlier", 2, add(1))
		w.equal("what other tables store", w.number("SELECT count(*) FROM occ_audit WHERE row_key = '2' AND changed_values = ''"), 1)
		w.revertsAs(w.open(revertible()), "earlier", "not_kept")

		w.sql("ALTER TABLE accounts ADD COLUMN unknown_to_go INTEGER")
		v := w.open(revertible())
		w.ok(failed(v.accounts.Delete(w.ctx, 3, nil, as("deleter"))))
		w.revertsAs(v, "deleter", "not_kept")
	})
}

func (w *world) ageHistory(by time.Duration, where string) {
	w.Helper()
	w.sql(fmt.Sprintf("UPDATE occ_audit SET created_at = created_at - %d WHERE %s", by.Microseconds(), where))
}

func TestPruningTakesTheKeptValuesAndThePlanSaysSo(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 3, add(1))
		w.ok(moveMoney(w.ctx, v, 1, 2, 30, as("bot")))
		earlier := w.planFor(v, "bot")
		w.equal("pruned before", earlier.PrunedBefore.IsZero(), true)

		w.ageHistory(2*time.Hour, "row_key <> '2'")
		w.ok(failed(v.PruneHistory(w.ctx, time.Hour)))
		plan := w.planFor(v, "bot")
		w.equal("the plan", []any{statuses(plan.Operations), plan.PrunedBefore.IsZero()}, []any{"pruned", false})
		w.equal("the earlier plan", statuses(w.revert(v, earlier).Operations), "pruned, pruned")
		w.equal("the balances", w.balances(v), []int64{70, 130, 101})
	})
}

func TestARevertKeepsToItsTenant(t *testing.T) {
	eachStyle(t, func(e *estate) {
		v := e.serve(revertible())
		e.ok(failed(v.accounts.Update(e.acme, 1, add(1))))
		e.ok(failed(v.accounts.Update(e.globex, 2, add(1))))
		e.ok(failed(v.accounts.Delete(e.acme, 3, nil)))

		for _, q := range []occ.HistoryQuery{{Actor: "agent"}, {Table: "accounts"}, {Since: time.Unix(1, 0)}} {
			plan, err := v.PlanRevert(e.globex, q)
			e.ok(err)
			e.equal("globex's plan", []any{statuses(plan.Operations), plan.Operations[0].Entries[0].Key}, []any{"ready", "2"})
			h, err := v.History(e.globex, q)
			e.ok(err)
			e.equal("globex's history", len(h.Entries), 1)
		}
		_, err := v.accounts.At(e.globex, 3, time.Now().Add(-time.Millisecond))
		e.is(err, occ.ErrNotFound)

		plan, err := v.PlanRevert(e.acme, occ.HistoryQuery{Actor: "agent"})
		e.ok(err)
		report, err := v.Revert(e.globex, plan)
		e.equal("what globex has reverted of acme's plan", report.Count(occ.RevertDone), 0)
		if err != nil {
			e.is(err, occ.ErrInvalid)
		}
		report, err = v.Revert(e.acme, plan)
		e.ok(err)
		e.equal("the report", statuses(report.Operations), "reverted, reverted")
		e.equal("acme's money", e.number("SELECT sum(balance) FROM "+e.accountsOf("acme")+" WHERE owner = 'acme'"), 200)
		e.equal("globex's money", e.number("SELECT balance FROM "+e.accountsOf("globex")+" WHERE id = 2"), 101)
	})
}

func TestAnOperatorsWorkAcrossTenantsIsNotRevertedInPart(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(revertible())
		operator := occ.AcrossTenants(w.ctx, "a merger")
		w.ok(moveMoney(operator, v, 1, 2, 30, as("root")))
		plan, err := v.PlanRevert(e.acme, occ.HistoryQuery{Actor: "root"})
		w.ok(err)
		w.equal("the plan", []any{statuses(plan.Operations), len(plan.Operations[0].Entries)}, []any{"hidden", 1})
		w.is(failed(v.PlanRevert(operator, occ.HistoryQuery{Actor: "root"})), occ.ErrInvalid)

		w.ok(failed(v.EraseTenant(e.acme)))
		w.rows("occ_audit", 1)
	})
}

func TestARevertThatIsCalledWronglyIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 1, add(1))
		plan := w.planFor(v, "bot")
		w.says(failed(v.Revert(w.ctx, plan)), "needs an actor")
		for _, option := range []occ.Option{occ.Idempotent("k", nil), occ.Lock(0), occ.MaxAttempts(2), occ.Override(" ")} {
			w.is(failed(v.Revert(w.ctx, plan, as("boss"), option)), occ.ErrInvalid)
		}
		byHand := occ.RevertPlan{Operations: []occ.RevertOperation{{Commit: plan.Operations[0].Commit, Status: occ.RevertReady}}}
		twice := occ.RevertPlan{Operations: slices.Repeat(plan.Operations, 2)}
		for _, bad := range []occ.RevertPlan{byHand, twice, w.planFor(w.open(revertible()), "bot")} {
			w.is(failed(v.Revert(w.ctx, bad, as("boss"))), occ.ErrInvalid)
		}
		for _, q := range []occ.HistoryQuery{{}, {Key: "1"}, {Actor: "bot", Page: occ.Page{Limit: 1}}, {Commit: "abc"}, {Op: occ.OpOutside}} {
			w.is(failed(v.PlanRevert(w.ctx, q)), occ.ErrInvalid)
		}
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.OnProgress(func(occ.RevertProgress) {}))), occ.ErrInvalid)
		tx, end := v.begin(sql.LevelDefault)
		w.is(failed(v.WithTx(tx).Revert(w.ctx, plan, as("boss"))), occ.ErrInvalid)
		w.ok(end(false))
		_, err := occ.NewTable(w.ctx, w.connect(setup{}).DB, w.accountSpec(), occ.TableConfig[account]{Revertible: true, NoAudit: true})
		w.says(err, "Revertible", "NoAudit")
		w.holds(1, 101, 2)
	}, "sqlite")
}

func TestARevertThatIsCancelledSaysHowFarItCame(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		for range 3 {
			w.writeAs(v, "bot", 1, add(1))
		}
		plan := w.planFor(v, "bot")
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		report, err := v.Revert(ctx, plan, as("boss"), occ.OnProgress(func(occ.RevertProgress) { cancel() }))
		w.is(err, context.Canceled)
		w.equal("the report", statuses(report.Operations), "reverted, ready, ready")
		w.equal("the digest has changed", w.planFor(v, "bot").Digest() != plan.Digest(), true)

		plan.Operations = slices.Delete(plan.Operations, 1, 2)
		w.equal("with one left out", statuses(w.revert(v, plan).Operations), "already_reverted by boss, changed by bot balance")
		w.holds(1, 102, 5)
	})
}

func TestTwoRevertsOfOnePlanUndoEachOperationOnce(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		for range 10 {
			w.ok(moveMoney(w.ctx, v, 1, 2, 1, as("bot")))
		}
		w.ok(failed(v.accounts.Delete(w.ctx, 3, nil, as("bot"))))
		plan := w.planFor(v, "bot")
		var reports [2]occ.RevertReport
		w.ok(errors.Join(together(2, func(i int) (err error) {
			reports[i], err = v.Revert(w.ctx, plan, as("boss"))
			return err
		})...))
		w.equal("reverted", reports[0].Count(occ.RevertDone)+reports[1].Count(occ.RevertDone), 11)
		w.equal("the balances", w.balances(v), []int64{100, 100, 100})
		w.holds(1, 100, 21)
	})
}

func TestARevertThatIsTakenBackWhileItsPlanRunsIsNotOverwritten(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 1, status("void"))
		w.writeAs(v, "bot", 1, status("void again"))
		w.writeAs(v, "bot", 1, status("void"))
		plan := w.planFor(v, "bot")
		report := w.revert(v, plan, occ.OnProgress(func(p occ.RevertProgress) {
			if p.Done == 2 {
				w.equal("taken back", w.revert(v, w.planFor(v, "boss"), as("ann")).Count(occ.RevertDone), 2)
			}
		}))
		w.equal("the report", statuses(report.Operations), "reverted, reverted, changed by bot status")
	})
}

func TestARevertUnderALeaseThatIsLostWritesNothing(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(revertible())
		w.writeAs(v, "bot", 2, add(1))
		worker := actor(w.ctx, "worker")
		underLease := occ.WithLease(worker, w.acquire(worker, v, taskOne).Token)
		w.ok(v.accounts.Evict(actor(w.ctx, "dana"), 1))
		w.is(failed(v.Revert(underLease, w.planFor(v, "bot"))), occ.ErrLeaseLost)
		w.holds(2, 101, 2)
	}, "sqlite")
}

func TestARowIsNotRestoredIfTriggersWouldCountItsChildrenTwice(t *testing.T) {
	each(t, func(w *world) {
		w.alter(dialects{
			postgres: plpgsql("AFTER INSERT ON items", "UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.account_id; RETURN NULL"),
			sqlite: []string{"CREATE TRIGGER t AFTER INSERT ON items BEGIN " +
				"UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.account_id; END"},
		})
		v := w.open(revertible())
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 50))))
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			return errors.Join(v.items.In(work).Delete(ctx, itemKey{AccountID: 1, Name: "a"}), v.accounts.In(work).Delete(ctx, 1))
		}, as("bot"))))
		w.equal("the report", statuses(w.revert(v, w.planFor(v, "bot")).Operations), "refused balance")
		w.rows("accounts", 2)
	}, "postgresql", "sqlite")
}

func TestWritesOfEveryPathAreReverted(t *testing.T) {
	each(t, func(w *world) {
		w.needsAddedColumn()
		s := revertible()
		s.accounts.ShareCommits = true
		s.config.OnReview = func(context.Context, occ.Review) {}
		v := w.open(s)
		bot := occ.WithActor(w.ctx, occ.Actor{ID: "bot"})
		w.ok(errors.Join(together(8, func(int) error { return failed(v.accounts.Update(bot, 1, add(1), occ.MaxAttempts(20))) })...))
		w.ok(failed(v.accounts.Update(bot, 1, status("locked"), occ.Lock(time.Minute))))
		w.ok(failed(v.accounts.Update(bot, 2, w.losing(1, status("merged")), occ.DependsOn("status"))))
		tx, end := v.begin(sql.LevelDefault)
		w.ok(failed(v.accounts.WithTx(tx).Update(bot, 3, status("joined"))))
		w.ok(end(true))
		review, err := v.Review(w.ctx, w.heldFor(bot, v, 3))
		w.ok(err)
		w.ok(v.Approve(w.ctx, review.ID, review.Approval("ann")))

		w.equal("reverted", w.revert(v, w.planFor(v, "bot")).Count(occ.RevertDone), 12)
		w.equal("the new accounts", w.number("SELECT count(*) FROM accounts WHERE status = 'new'"), 3)
		w.equal("the balances", w.balances(v), []int64{100, 101, 100})
	})
}

func TestAWriteThatOutlivedOthersIsRevertedToWhatItReallyReplaced(t *testing.T) {
	each(t, func(w *world) {
		s := revertible()
		s.accounts.Ignore = []string{"beat"}
		d := w.desk(s)
		bot := actor(w.ctx, "bot")
		id := w.reviewID(failed(d.accounts.Update(bot, 1, asking(status("void")))))
		w.writeAs(d.service, "ann", 1, status("open"))
		w.ok(d.approve(d.show(id), "status"))

		w.writeAs(d.service, "ann", 2, set(func(a *account) { a.Beat = 7 }))
		w.ok(failed(d.accounts.Update(bot, 2, add(1), occ.IfVersion(1))))

		w.revertsAs(d.service, "bot", "reverted, reverted")
		one, two := w.accountOf(d.service, 1), w.accountOf(d.service, 2)
		w.equal("the rows", []any{one.Status, two.Balance, two.Beat}, []any{"open", 100, 7})
	})
}

func TestRevertibleAddsNoRoundTripToAWriteWithRules(t *testing.T) {
	eachDriver(t, func(w *world) {
		var trips [2][]int64
		for i, s := range []setup{rules(solvent), revertible(solvent)} {
			proxy := netfault.New(w, w.url)
			s.url, s.poolSize = proxy.URL, 1
			v := w.open(s)
			id := int64(100 * (i + 1))
			w.sql(fmt.Sprintf("INSERT INTO accounts (id, name) VALUES (%d, 'a%[1]d'), (%d, 'a%[2]d'), (%d, 'a%[3]d')", id+1, id+2, id+3))
			for _, call := range []func() error{
				func() error {
					return failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Beat, a.Status = a.Beat+1, a.Status+"x" })))
				},
				func() error { return moveMoney(w.ctx, v, 1, 2, 1) },
				func() error {
					id++
					return failed(v.accounts.Delete(w.ctx, id, nil))
				},
			} {
				fewest := int64(1 << 30) // the first ones prepare
				for range 3 {
					fewest = min(fewest, proxy.Measure(func() { w.ok(call()) }).Trips)
				}
				trips[i] = append(trips[i], fewest)
			}
		}
		w.equal("the round trips of an update, a transfer and a delete", trips[1], trips[0])
	}, "pgx", "libpq", "mysql")
}
