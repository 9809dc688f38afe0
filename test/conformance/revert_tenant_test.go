package conformance

import (
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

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
