package conformance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// found follows a query through pages of two, and spells each entry by its actor, operation and key.
func (w *world) found(v *service, q occ.HistoryQuery) string {
	w.Helper()
	var all []string
	q.Limit = 2
	for {
		h, err := v.History(w.ctx, q)
		w.ok(err)
		for _, e := range h.Entries {
			all = append(all, fmt.Sprint(e.Actor.ID, " ", e.Op, " ", e.Key))
		}
		if h.Next == "" {
			return strings.Join(all, ", ")
		}
		q.Cursor = h.Next
	}
}

// fillHistory copies the audit log's entries until it has at least n, all of other rows and long ago.
func (w *world) fillHistory(n int64) {
	w.Helper()
	const columns = "op_id, table_name, operation, version_before, version_after, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason"
	for w.number("SELECT count(*) FROM occ_audit") < n {
		w.sql("INSERT INTO occ_audit (row_key, actor, created_at, " + columns + ") SELECT '0', 'filler', 5, " + columns + " FROM occ_audit")
	}
}

func TestHistoryIsAskedByActorTableTimeOperationAndCommit(t *testing.T) {
	eachDriver(t, func(w *world) {
		p := w.past(setup{})
		v := p.v
		p.next(failed(v.accounts.Update(w.ctx, 1, add(1), as("ann"))))
		p.next(moveMoney(w.ctx, v, 1, 2, 5, as("bot")))
		p.next(failed(v.items.Insert(w.ctx, newItem(1, "a", 1), as("bot"))))
		p.next(failed(v.accounts.Delete(w.ctx, 3, nil, as("bot"))))
		p.next(failed(v.accounts.Update(w.ctx, 1, add(1), as("ann"))))
		transfer := w.history(v, 2)[0].Commit
		w.equal("the commit of the other half", w.history(v, 1)[1].Commit, transfer)

		check := func() {
			w.Helper()
			for _, c := range []struct {
				query occ.HistoryQuery
				want  string
			}{
				{occ.HistoryQuery{Actor: "bot", Since: p.hour(3)}, "bot delete 3, bot insert 1,a"},
				{occ.HistoryQuery{Actor: "bot", Table: "accounts", Until: p.hour(4)}, "bot update 2, bot update 1"},
				{occ.HistoryQuery{Table: "accounts", Since: p.hour(1)}, "ann update 1, bot delete 3, bot update 2, bot update 1, ann update 1"},
				{occ.HistoryQuery{Table: "items", Since: p.hour(0)}, "bot insert 1,a"},
				{occ.HistoryQuery{Since: p.hour(2), Until: p.hour(4)}, "bot insert 1,a, bot update 2, bot update 1"},
				{occ.HistoryQuery{Op: occ.OpDelete, Since: p.hour(0)}, "bot delete 3"},
				{occ.HistoryQuery{Table: "accounts", Key: "1", Actor: "ann"}, "ann update 1, ann update 1"},
				{occ.HistoryQuery{Commit: transfer, Since: p.hour(0)}, "bot update 2, bot update 1"},
				{occ.HistoryQuery{Commit: transfer, Actor: "ann"}, ""},
				{occ.HistoryQuery{Commit: strings.Repeat("0", 30)}, ""},
				{occ.HistoryQuery{Table: "a\x00b"}, ""},
			} {
				w.equal(fmt.Sprintf("the entries of %+v", c.query), w.found(v, c.query), c.want)
			}
		}
		check()
		if w.isMain() {
			w.fillHistory(10_000) // so that the table is no longer rare
			check()
		}
		w.is(failed(v.History(w.ctx, occ.HistoryQuery{Since: p.hour(2), Until: p.hour(1)})), occ.ErrInvalid)
		w.is(failed(v.History(w.ctx, occ.HistoryQuery{Table: "items", Page: occ.Page{Cursor: "x"}})), occ.ErrInvalid)
	})
}

func TestAWriteJustAfterSinceIsFoundOnACoarseClock(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for n := range 20 {
			since, actor := time.Now(), fmt.Sprint("bot", n)
			w.writeAs(v, actor, 1, add(1))
			w.equal("the entries", w.found(v, occ.HistoryQuery{Actor: actor, Since: since}), actor+" update 1")
		}
	}, "sqlite")
}

func TestAPlanPastItsSizeIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.writeAs(v, "bot", 1, add(1))
		w.fillHistory(50_002)
		_, err := v.PlanRevert(w.ctx, occ.HistoryQuery{Actor: "filler"})
		w.is(err, occ.ErrInvalid)
		w.says(err, "at most 50000 writes")
	}, "sqlite")
}
