package conformance

import (
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// backlog is how many reviews these tests store: enough to tell a page from all of them.
const backlog = 2048

// copyReview fills occ_reviews with copies of its one review. They sort after it, by their number.
func (w *world) copyReview() {
	w.sql("CREATE TABLE numbers (n bigint)", "INSERT INTO numbers VALUES (1000000000000000)")
	for n := 1; n < backlog; n *= 2 {
		w.sql(fmt.Sprintf("INSERT INTO numbers SELECT n + %d FROM numbers", n))
	}
	const columns = "tenant, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, " +
		"heading, proposal, state, reviewer, note, created_at, expires_at"
	id := map[dburl.Engine]string{dburl.Postgres: "convert_to(n::text, 'UTF8')", dburl.MySQL: "concat(n)", dburl.SQLite: "CAST(n AS BLOB)"}
	w.sql(fmt.Sprintf("INSERT INTO occ_reviews (id, request, %s) SELECT %s, %[2]s, %[1]s FROM occ_reviews, numbers", columns, id[w.server.Engine]))
}

// copiesBefore is the condition that selects the original review and its first n copies.
func (w *world) copiesBefore(n int) string {
	return "id < " + w.bytesOf(fmt.Sprint(1000000000000000+n))
}

func TestAPageOfReviewsReadsAPage(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		w.holdUpdate(v, 1, add(1), as("agent"))
		w.copyReview()
		w.sql("UPDATE occ_reviews SET expires_at = 1 WHERE "+w.copiesBefore(60), // the first to expire, and not yet swept
			"UPDATE occ_reviews SET state = 'approved', expires_at = created_at * 2 WHERE "+w.copiesBefore(40),
			"UPDATE occ_reviews SET state = 'rejected' WHERE "+w.copiesBefore(20))

		readsPages := func() {
			tx, end := v.begin(sql.LevelDefault)
			defer func() { w.ok(end(false)) }()
			for _, reader := range []string{"nobody", "an operator"} {
				ctx := w.ctx
				if reader == "an operator" {
					ctx = occ.AcrossTenants(ctx, "a test")
				}
				for _, q := range []occ.ReviewQuery{
					{}, {Table: "accounts"}, {Actor: "agent"}, {Table: "accounts", Actor: "agent"},
					{Page: occ.Page{Cursor: fmt.Sprintf("%x", "1000000000001000")}},
					{State: occ.ReviewApproved}, {State: occ.ReviewRejected}, {State: occ.ReviewExpired},
				} {
					q.Limit = 10
					before := w.rowsRead(tx)
					list, err := v.WithTx(tx).Reviews(ctx, q)
					w.ok(err)
					if read := w.rowsRead(tx) - before; len(list.Reviews) != 10 || read > 200 {
						w.Errorf("for %s, %+v gave %d reviews and read %d rows", reader, q, len(list.Reviews), read)
					}
				}
			}
		}
		readsPages()
		w.alter(dialects{postgres: []string{"ANALYZE"}, mysql: []string{"ANALYZE TABLE occ_reviews"}})
		readsPages()
	}, "pgx", "mysql", "mariadb")
}

// SQLite does not count the rows that it reads, but gives its plans.
func TestAPageOfReviewsComesInTheOrderOfAnIndexOnSQLite(t *testing.T) {
	each(t, func(w *world) {
		w.holdUpdate(w.open(withReviews(setup{})), 1, add(1))
		w.copyReview()
		text, err := os.ReadFile("../../queries/sqlite/review_lists.sql")
		w.ok(err)
		for _, statistics := range []string{"SELECT 1", "ANALYZE"} {
			w.sql(statistics)
			for name, index := range map[string]string{
				"NewestReviews":          "(state=? AND id>? AND id<?)",
				"OldestReviews":          "(state=? AND id>? AND id<?)",
				"NewestTenantReviews":    "(tenant=? AND state=? AND id>? AND id<?)",
				"OldestTenantReviews":    "(tenant=? AND state=? AND id>? AND id<?)",
				"NewestIndexedReviews":   "(term=? AND state=? AND review_id>? AND review_id<?)",
				"OldestIndexedReviews":   "(term=? AND state=? AND review_id>? AND review_id<?)",
				"NewestUnindexedReviews": "(indexed_state=? AND state=? AND id>? AND id<?)",
				"OldestUnindexedReviews": "(indexed_state=? AND state=? AND id>? AND id<?)",
				"OverdueReviews":         "(state=? AND expires_at<?)",
			} {
				query := regexp.MustCompile(`(?s)name: ` + name + ` :many(.*?);`).FindStringSubmatch(string(text))[1]
				rows, err := catalog.SQL(w.raw)(w.ctx, "EXPLAIN QUERY PLAN "+strings.ReplaceAll(query, "?", "abs(1)"))
				w.ok(err)
				if plan := fmt.Sprint(rows); !strings.Contains(plan, index) || strings.Contains(plan, "B-TREE") {
					w.Errorf("%s: %s", name, plan)
				}
			}
		}
	}, "sqlite")
}

func TestAPageOfReviewsTakesFewRoundTripsInEveryState(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(withReviews(setup{url: proxy.URL, poolSize: 1}))
		w.holdUpdate(v, 1, add(1))
		w.copyReview()
		for _, expiry := range []string{"expires_at", "1"} {
			w.sql("UPDATE occ_reviews SET expires_at = " + expiry)
			for _, state := range []occ.ReviewState{occ.ReviewOpen, occ.ReviewExpired, occ.ReviewSuperseded, occ.ReviewApproved} {
				list := func() { w.reviewIDs(w.ctx, v, state) }
				list() // which prepares its statements
				if trips := proxy.Measure(list).Trips; trips > 8 {
					w.Errorf("a page of %s reviews took %d round trips", state, trips)
				}
			}
		}
	}, "pgx", "mysql")
}

// sweepReviews has a new service sweep until no review is open. The sweep of its first write is cut
// short after a second, so it needs another.
func (w *world) sweepReviews() {
	w.sweepNow(w.ctx, w.open(setup{}))
	w.until("SELECT count(*) FROM occ_reviews WHERE state = 'open'", 0)
}

func TestExpiredReviewsCloseInBatchesInTurnWithOtherDeletes(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		id := w.holdUpdate(v, 1, add(1))
		w.ok(failed(v.accounts.Update(w.ctx, 2, add(1), occ.Idempotent("old", nil))))
		w.copyReview()
		w.sql("UPDATE occ_reviews SET expires_at = created_at - 1", "UPDATE occ_keys SET expires_at = 1")
		// A trigger notes how many reviews were still open when the key was deleted.
		const note = "INSERT INTO outbox SELECT count(*) FROM occ_reviews WHERE state = 'open'"
		w.alter(dialects{
			postgres: plpgsql("AFTER DELETE ON occ_keys", note+"; RETURN NULL"),
			mysql:    []string{"CREATE TRIGGER t AFTER DELETE ON occ_keys FOR EACH ROW " + note},
			sqlite:   []string{"CREATE TRIGGER t AFTER DELETE ON occ_keys BEGIN " + note + "; END"},
		})

		w.sweepReviews()
		w.until("SELECT count(*) FROM occ_keys", 0)
		if open := w.number("SELECT message FROM outbox"); open < backlog/4 {
			w.Errorf("the key was deleted only when %d reviews were left", open)
		}
		if statements := w.number("SELECT count(DISTINCT closed_at) FROM occ_reviews"); statements > backlog/100 {
			w.Errorf("the reviews were closed at %d moments", statements)
		}
		w.rows("occ_reviews WHERE state <> 'expired' OR length(proposal) > 0 OR request <> id", 0)
		var heading []byte
		w.ok(w.raw.QueryRowContext(w.ctx, "SELECT heading FROM occ_reviews LIMIT 1").Scan(&heading))
		w.equal("the reason is kept", strings.Contains(string(heading), "unsure"), false)
		r, err := v.Review(w.ctx, id)
		w.ok(err)
		w.equal("the review", []any{r.State, r.Held, r.Rows[0].Proposed}, []any{occ.ReviewExpired, true, []string{"balance"}})
	}, "pgx", "libpq", "mysql", "mariadb", "sqlite")
}

func TestAHeadingThatTheDatabaseCannotEditKeepsNoReviewOpen(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		w.holdUpdate(v, 1, add(1))
		w.reviewID(failed(v.accounts.Update(occ.WithRoles(w.ctx, "a\x00b"), 1, asking(add(1)))))
		w.sql("UPDATE occ_reviews SET expires_at = created_at - 1")
		w.sweepReviews()
	}, "pgx")
}
