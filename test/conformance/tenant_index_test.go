package conformance

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

var strangers = flag.Int64("strangers", 8000, "the entries of other tenants among which a tenant's first pages are read")

// crowdOut buries acme's records under later ones of globex's: entries, and a quarter as many reviews.
func (w *world) crowdOut() {
	w.sql("CREATE TABLE numbers (n bigint)", "INSERT INTO numbers VALUES (0)")
	for n := int64(1); n < *strangers; n *= 2 {
		w.sql(fmt.Sprintf("INSERT INTO numbers SELECT n + %d FROM numbers WHERE n + %[1]d < %d", n, *strangers))
	}
	const (
		entry = "op_id, table_name, row_key, operation, version_before, version_after, actor, model, " +
			"reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at"
		review = "tenant, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at"
	)
	id := map[dburl.Engine]string{dburl.Postgres: "convert_to('z' || n, 'UTF8')", dburl.MySQL: "concat('z', n)", dburl.SQLite: "CAST('z' || n AS BLOB)"}
	w.sql("INSERT INTO occ_audit ("+entry+") SELECT "+entry+" FROM occ_audit, numbers WHERE row_key = '2'",
		fmt.Sprintf("INSERT INTO occ_reviews (id, request, %s) SELECT %s, %[2]s, %[1]s FROM occ_reviews, numbers WHERE row_key = '2' AND n < %[3]d",
			review, id[w.server.Engine], *strangers/4))
	w.alter(dialects{postgres: []string{"ANALYZE"}, mysql: []string{"ANALYZE TABLE occ_audit, occ_reviews"}, sqlite: []string{"ANALYZE"}})
}

// rowsRead returns how many rows a server's transaction has read so far.
func (w *world) rowsRead(tx any) (total int64) {
	if w.on(dburl.Postgres) {
		w.ok(scan(w.ctx, tx, "SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE relname LIKE 'occ%'", &total))
		return total
	}
	for _, name := range []string{"Handler_read_next", "Handler_read_prev", "Handler_read_rnd_next"} {
		var n int64
		w.ok(scan(w.ctx, tx, "SHOW SESSION STATUS LIKE '"+name+"'", &name, &n))
		total += n
	}
	return total
}

func TestATenantsFirstPagesReadNoneOfTheOthersRecords(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		w.ok(failed(v.accounts.Update(e.acme, 1, add(1))))
		w.ok(failed(v.accounts.Update(e.globex, 2, add(1))))
		id := w.heldFor(e.acme, v, 1)
		w.heldFor(e.globex, v, 2)
		w.crowdOut()

		tx, _ := v.begin(sql.LevelDefault)
		joined := &service{DB: v.WithTx(tx)}
		for range 8 { // PostgreSQL comes to plan a statement without its values
			before := w.rowsRead(tx)
			w.equal("by row", w.trail(v.accounts.WithTx(tx).History(e.acme, 1, occ.Page{})), "[update 1-2]")
			w.equal("by actor", w.trail(joined.History(e.acme, occ.HistoryQuery{Actor: "agent"})), "[update 1-2]")
			w.equal("the reviews", w.reviewIDs(e.acme, joined, occ.ReviewOpen), []string{id})
			if read := w.rowsRead(tx) - before; read > 100 {
				w.Fatalf("three pages of one item have read %d rows", read)
			}
		}
	}, "pgx", "mysql")
}

// SQLite does not count the rows that it reads, but gives its plans.
func TestATenantsFirstPagesComeFromAnIndexOnSQLite(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		w.ok(failed(v.accounts.Update(e.globex, 2, add(1))))
		w.heldFor(e.globex, v, 2)
		w.crowdOut()
		for _, q := range []struct{ file, name, index string }{
			{"audit", "RowEntries", "(table_name=? AND row_key=?"}, {"audit", "ActorEntries", "(actor=?"},
			{"review_lists", "NewestTenantReviews", "(tenant=? AND state=?"},
		} {
			text, err := os.ReadFile("../../queries/sqlite/" + q.file + ".sql")
			w.ok(err)
			query := regexp.MustCompile(`(?s)name: ` + q.name + ` :many(.*?);`).FindStringSubmatch(string(text))[1]
			var (
				step int
				plan string
			)
			w.ok(scan(w.ctx, w.raw, "EXPLAIN QUERY PLAN "+regexp.MustCompile(`\?|@\w+|sqlc\.arg\(\w+\)`).ReplaceAllString(query, "1"), &step, &step, &step, &plan))
			if !strings.Contains(plan, q.index) {
				w.Errorf("%s: %s", q.name, plan)
			}
		}
	}, "sqlite")
}
