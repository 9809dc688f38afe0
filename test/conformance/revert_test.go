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
