package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

func (w *world) hotRows(ctx context.Context, v *service, q occ.HotRowQuery) []occ.HotRow {
	w.Helper()
	hot, err := v.HotRows(ctx, q)
	w.ok(err)
	return hot
}

// loseTo makes an update that loses its only attempt to another.
func (w *world) loseTo(ctx context.Context, v *service, id int64, loser, winner decision, options ...occ.Option) {
	w.Helper()
	w.is(failed(v.accounts.Update(ctx, id, func(decision context.Context, a *account) error {
		return errors.Join(failed(v.accounts.Update(ctx, id, winner, occ.NoTurn())), loser(decision, a))
	}, append(options, occ.MaxAttempts(1))...)), occ.ErrConflict)
}

func TestHotRowsCountTheCallsOfAllProcessesEvenThoseThatNeverCommit(t *testing.T) {
	each(t, func(w *world) {
		first, second, onCall := w.open(setup{}), w.open(setup{}), w.open(setup{})
		w.ok(failed(first.items.Insert(w.ctx, newItem(1, "9f1c2d3e-0000-4000-8000-00000000002a", 1))))
		w.ok(failed(first.accounts.Update(w.ctx, 3, add(1))))
		w.equal("the hot rows of quiet writes", w.hotRows(w.ctx, first, occ.HotRowQuery{}), []occ.HotRow{})
		w.rows("occ_contention", 0)

		beat := set(func(a *account) { a.Beat++ })
		w.loseTo(w.ctx, first, 1, status("a"), beat, as("planner"))
		w.loseTo(w.ctx, first, 1, status("b"), beat, as("planner"))
		w.loseTo(w.ctx, second, 1, status("c"), beat, as("critic"))
		key := itemKey{AccountID: 1, Name: "9f1c2d3e-0000-4000-8000-00000000002a"}
		raise := func(_ context.Context, i *item) error { i.Amount++; return nil }
		w.ok(failed(second.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			got, err := second.items.In(work).Get(ctx, key)
			if err == nil && occ.AttemptFrom(ctx).Number == 1 {
				err = failed(second.items.Update(w.ctx, key, raise))
			}
			return errors.Join(err, raise(ctx, got))
		}, as("clerk"))))
		w.ok(errors.Join(first.Close(), second.Close())) // which leaves nothing unreported

		account := occ.HotRow{
			Table: "accounts", Key: "1", Conflicts: 3,
			Actors: []string{"planner", "critic"}, Columns: []string{"beat"}, Remedy: occ.RemedyIgnore,
		}
		item := occ.HotRow{Table: "items", Key: "1," + key.Name, Conflicts: 1, Actors: []string{"clerk"}, Columns: []string{"amount"}}
		w.equal("the hot rows", w.hotRows(w.ctx, onCall, occ.HotRowQuery{}), []occ.HotRow{account, item})
		w.equal("the hottest", w.hotRows(w.ctx, onCall, occ.HotRowQuery{Limit: 1}), []occ.HotRow{account})
		w.equal("those of a table", w.hotRows(w.ctx, onCall, occ.HotRowQuery{Table: "items"}), []occ.HotRow{item})

		w.sql(fmt.Sprint("UPDATE occ_contention SET expires_at = expires_at - ", (20 * time.Minute).Microseconds()))
		w.equal("those of the last 15 minutes", len(w.hotRows(w.ctx, onCall, occ.HotRowQuery{})), 0)
		w.equal("those of the last hour", len(w.hotRows(w.ctx, onCall, occ.HotRowQuery{Period: time.Hour})), 2)
		w.is(failed(onCall.HotRows(w.ctx, occ.HotRowQuery{Period: 2 * time.Hour})), occ.ErrInvalid)

		w.sql("UPDATE occ_contention SET expires_at = 1")
		w.open(setup{}) // which sweeps
		w.until("SELECT count(*) FROM occ_contention", 0)
	})
}

func TestAHotRowCountsWaitsAndIsReportedWhileItsProcessRuns(t *testing.T) {
	each(t, func(w *world) {
		config, waits := patient()
		holder, waiter, onCall := w.open(setup{}), w.open(setup{config: config}), w.open(setup{})
		resume := w.pause(holder, 1, add(1), occ.TakeTurn(), as("first"))
		wait := start(func() error { return failed(waiter.accounts.Update(w.ctx, 1, add(1), as("second"))) })
		receive(w, waits)
		w.eventually("the turn", func() any { return w.turnOf(onCall) }, []any{"first", 1})
		w.ok(errors.Join(resume(), wait()))
		w.eventually("the hot rows", func() any {
			var counts []any
			for _, hot := range w.hotRows(w.ctx, onCall, occ.HotRowQuery{}) {
				counts = append(counts, hot.Key, hot.Conflicts, hot.Waits, hot.Actors)
			}
			return counts
		}, []any{"1", 0, 1, []string{"second"}})
	})
}

func TestDecisionsThatLoseToEachOtherOnDifferentColumnsAreToldOfDependsOn(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for round := range 2 {
			w.loseTo(w.ctx, v, 1, add(1), status(fmt.Sprint("round ", round)))
			w.loseTo(w.ctx, v, 1, status("lost"), add(1))
		}
		w.loseTo(w.ctx, v, 2, slowly(20*time.Millisecond, add(1)), add(1))
		hot := w.hotRows(w.ctx, v, occ.HotRowQuery{})
		w.equal("the remedies", []occ.Remedy{hot[0].Remedy, hot[1].Remedy}, []occ.Remedy{occ.RemedyDependsOn, ""})
		w.equal("the columns", hot[0].Columns, []string{"balance", "status"})
	}, "sqlite")
}

func TestHotRowsAreATenantsOwnAndAreErasedWithIt(t *testing.T) {
	eachStyle(t, func(e *estate) {
		v := e.serve(setup{})
		e.loseTo(e.acme, v, 1, add(1), add(1))
		e.equal("acme's hot rows", len(e.hotRows(e.acme, v, occ.HotRowQuery{})), 1)
		e.equal("globex's hot rows", len(e.hotRows(e.globex, v, occ.HotRowQuery{})), 0)
		if e.unnamed {
			return
		}
		if e.style == byColumn {
			e.equal("whose the operator's is", e.hotRows(occ.AcrossTenants(e.ctx, "why"), v, occ.HotRowQuery{})[0].Tenant, "acme")
		}
		e.loseTo(e.acme, v, 1, add(1), add(1))
		e.ok(failed(v.EraseTenant(e.acme)))
		e.ok(v.Close())
		e.rows("occ_contention", 0)
	})
}
