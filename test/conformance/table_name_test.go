package conformance

import (
	"testing"

	"github.com/occkit/occkit/occ"
)

// queriesOf makes each query that takes a table by its name, and returns their errors.
func (w *world) queriesOf(v *service, table string) []error {
	return []error{
		failed(v.History(w.ctx, occ.HistoryQuery{Table: table})),
		failed(v.History(w.ctx, occ.HistoryQuery{Table: table, Key: "1"})),
		failed(v.PlanRevert(w.ctx, occ.HistoryQuery{Table: table})),
		failed(v.Reviews(w.ctx, occ.ReviewQuery{Table: table})),
		failed(v.CountReviews(w.ctx, occ.ReviewQuery{Table: table, Key: "1"})),
		failed(v.Leases(w.ctx, occ.LeaseQuery{Table: table})),
		failed(v.HotRows(w.ctx, occ.HotRowQuery{Table: table})),
	}
}

func TestAQueryForATableThatDoesNotExistIsRefused(t *testing.T) {
	each(t, func(w *world) {
		w.sql("CREATE TABLE undefined_here (id INTEGER PRIMARY KEY)")
		v := w.open(setup{})
		for _, quiet := range []string{"accounts", "undefined_here"} {
			for _, err := range w.queriesOf(v, quiet) {
				w.ok(err)
			}
		}
		// SQLite finds accounts by the name Accounts too, but its records are not kept under that.
		for _, wrong := range []string{"acounts", "Accounts", "nowhere.accounts", "accounts.", "ledger\U0001F4D2"} {
			for _, err := range w.queriesOf(v, wrong) {
				w.is(err, occ.ErrInvalid)
				w.says(err, wrong)
			}
		}
	})
}
