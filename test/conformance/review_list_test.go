package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
)

// lists checks that a query selects just some reviews, given oldest first: in both orders, in pages
// of two, and in a count.
func (w *world) lists(ctx context.Context, v *service, q occ.ReviewQuery, want ...string) {
	w.Helper()
	n, err := v.CountReviews(ctx, q)
	w.equal(fmt.Sprintf("the count of %+v", q), []any{n, err}, []any{len(want), nil})
	for _, q.OldestFirst = range []bool{true, false} {
		var got []string
		for q.Page = (occ.Page{Limit: 2}); ; {
			list, err := v.Reviews(ctx, q)
			w.ok(err)
			for _, r := range list.Reviews {
				got = append(got, r.ID)
			}
			if list.Next == "" {
				break
			}
			q.Cursor = list.Next
		}
		if !q.OldestFirst {
			slices.Reverse(got)
		}
		w.equal(fmt.Sprintf("the list of %+v", q), got, want)
	}
}

// indexReviews waits for a sweep to bring the index of reviews up to date.
func (w *world) indexReviews() {
	w.sweepNow(w.ctx, w.open(setup{}))
	w.until("SELECT count(*) FROM occ_reviews WHERE indexed_state <> state", 0)
}

func TestReviewsAreFoundByRowRuleAndActionWhetherOrNotTheyAreIndexed(t *testing.T) {
	eachDriver(t, func(w *world) {
		r := w.refunder(setup{})
		v := r.service
		asked := w.holdUpdate(v, 1, add(1), as("ada"))
		gated := w.reviewID(failed(v.accounts.Update(w.ctx, 2, add(-60), as("bo"))))
		refunded := r.hold(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 80}, as("ada")).ID
		work := w.holdWork(v, []int64{3, 1}, func(_ *occ.Work, rows []*account) { rows[0].Balance++ })
		inserts := newAction(w, v, "stock", func(ctx context.Context, work *occ.Work, _ struct{}) error {
			v.items.In(work).Insert(newItem(1, "new", 1))
			occ.AskForApproval(ctx, "unsure")
			return nil
		})
		stocked := w.reviewID(failed(inserts.Run(w.ctx, struct{}{}, as("ada"))))

		findsAll := func(state occ.ReviewState) {
			w.Helper()
			for q, want := range map[occ.ReviewQuery][]string{
				{}:                                {asked, gated, refunded, work, stocked},
				{Table: "accounts"}:               {asked, gated, refunded, work},
				{Table: "items"}:                  {stocked},
				{Actor: "ada"}:                    {asked, refunded, stocked},
				{Table: "accounts", Actor: "ada"}: {asked, refunded},
				{Table: "accounts", Key: "1"}:     {asked, refunded, work},
				{Table: "items", Key: "1"}:        nil,
				{Table: "accounts", Key: "2", Actor: "bo"}: {gated},
				{Rule: "large debit"}:                      {gated, refunded},
				{Rule: "large debit", Actor: "bo"}:         {gated},
				{Action: "refund"}:                         {refunded},
				{Action: "stock", Rule: "large debit"}:     nil,
				{Rule: "a\x00\xff"}:                        nil,
			} {
				q.State = state
				w.lists(w.ctx, v, q, want...)
			}
		}
		findsAll(occ.ReviewOpen)

		w.expire(asked, gated, refunded, work, stocked)
		findsAll(occ.ReviewExpired)
		w.ok(failed(v.Review(w.ctx, refunded))) // which closes it, and leaves it in the index as open
		w.sql("UPDATE occ_reviews SET indexed_state = '' WHERE "+w.hasID(gated), "DELETE FROM occ_review_index WHERE review_"+w.hasID(gated))
		w.ok(failed(v.Review(w.ctx, gated)))
		findsAll(occ.ReviewExpired)

		w.sweepReviews()
		w.indexReviews()
		findsAll(occ.ReviewExpired)
		w.rows("occ_review_index WHERE state <> 'expired'", 0)
		w.lists(w.ctx, v, occ.ReviewQuery{Actor: "ada"})
	}, "pgx", "libpq", "mysql", "mariadb", "sqlite")
}

func TestACountStopsAtItsLimitAndABadQueryIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		w.holdUpdate(v, 1, add(1))
		w.copyReview()
		for limit, want := range map[int]int{0: backlog + 1, 1: 1, 1500: 1500, 5000: backlog + 1} {
			n, err := v.CountReviews(w.ctx, occ.ReviewQuery{Page: occ.Page{Limit: limit}})
			w.equal(fmt.Sprint("the count up to ", limit), []any{n, err}, []any{want, nil})
		}
		w.is(failed(v.CountReviews(w.ctx, occ.ReviewQuery{Page: occ.Page{Limit: -1}})), occ.ErrInvalid)
		w.is(failed(v.CountReviews(w.ctx, occ.ReviewQuery{Key: "1"})), occ.ErrInvalid)
		w.is(failed(v.Reviews(w.ctx, occ.ReviewQuery{Key: "1"})), occ.ErrInvalid)
	})
}

func TestATenantCountsAndFindsOnlyItsOwnReviews(t *testing.T) {
	eachStyle(t, func(e *estate) {
		v := e.serve(setup{})
		first, theirs, second := e.heldFor(e.acme, v, 1), e.heldFor(e.globex, v, 2), e.heldFor(e.acme, v, 3)
		for _, q := range []occ.ReviewQuery{{}, {Table: "accounts"}, {Actor: "agent"}} {
			e.lists(e.acme, v, q, first, second)
			e.lists(e.globex, v, q, theirs)
			if e.style == byColumn {
				e.lists(e.operator(), v, q, first, theirs, second)
			}
		}
		e.lists(e.acme, v, occ.ReviewQuery{Table: "accounts", Key: "2"})
		e.lists(e.globex, v, occ.ReviewQuery{Table: "accounts", Key: "2"}, theirs)
	})
}

func TestTheIndexKeepsNothingOfAnErasedTenantOrOfAnOldReview(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		kept := w.heldFor(e.globex, v, 2)
		w.heldFor(e.acme, v, 1)
		w.reviewID(failed(v.Work(e.operator(), crediting(v, occ.AskForApproval, 1, 2))))
		w.ok(failed(v.EraseTenant(e.acme)))
		w.rows("occ_review_index WHERE NOT review_"+w.hasID(kept), 0)
		w.lists(e.globex, v, occ.ReviewQuery{Actor: "agent"}, kept)

		w.ok(v.Reject(e.globex, kept, "ann", "no"))
		w.indexReviews()
		w.sql("UPDATE occ_reviews SET expires_at = 1", "UPDATE occ_review_index SET expires_at = 1")
		w.sweepNow(w.ctx, w.open(setup{}))
		w.until("SELECT count(*) FROM occ_review_index", 0)
	})
}

func TestAPageOfRareReviewsReadsAPageAmongManyOthers(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		v := r.service
		w.holdUpdate(v, 1, add(1), as("agent"))
		w.copyReview()
		// As in any service that has run for a while, many closed reviews are past their expiry.
		w.sql("UPDATE occ_reviews SET state = 'approved', expires_at = created_at - 1 WHERE " + w.copiesBefore(backlog/2))
		w.indexReviews()
		refunded := r.hold(w.ctx, refund{Customer: 2, Ticket: 3, Cents: 80}, as("rare")).ID
		expired, superseded := w.holdUpdate(v, 2, add(1)), w.superseded(v, "k")
		w.expire(expired)

		readsPages := func() {
			tx, end := v.begin(sql.LevelDefault)
			defer func() { w.ok(end(false)) }()
			for _, ctx := range []context.Context{w.ctx, occ.AcrossTenants(w.ctx, "a test")} {
				for q, want := range map[occ.ReviewQuery]string{
					{Table: "items"}:                                         "",
					{Actor: "rare"}:                                          refunded,
					{Table: "items", Actor: "agent"}:                         "",
					{Table: "accounts", Key: "3"}:                            refunded,
					{Rule: "large debit"}:                                    refunded,
					{Action: "refund"}:                                       refunded,
					{State: occ.ReviewApproved, Actor: "rare"}:               "",
					{State: occ.ReviewExpired}:                               expired,
					{State: occ.ReviewExpired, Actor: "agent"}:               "",
					{State: occ.ReviewSuperseded}:                            superseded,
					{State: occ.ReviewSuperseded, Table: "accounts"}:         superseded,
					{Actor: "agent", Page: occ.Page{Limit: 10}}:              "many",
					{Table: "accounts", Key: "1", Page: occ.Page{Limit: 10}}: "many",
				} {
					for _, q.OldestFirst = range []bool{false, true} {
						before := w.rowsRead(tx)
						list, err := v.WithTx(tx).Reviews(ctx, q)
						w.ok(err)
						read := w.rowsRead(tx) - before
						var ids []string
						for _, found := range list.Reviews {
							ids = append(ids, found.ID)
						}
						isRight := strings.Join(ids, " ") == want || want == "many" && len(ids) == 10
						if !isRight || read > 200 {
							w.Errorf("%+v read %d rows, and gave %d reviews (the right ones: %t)", q, read, len(ids), isRight)
						}
					}
				}
			}
		}
		readsPages()
		w.alter(dialects{postgres: []string{"ANALYZE"}, mysql: []string{"ANALYZE TABLE occ_reviews, occ_review_index"}})
		readsPages()
	}, "pgx", "mysql", "mariadb")
}
