package conformance

import (
	"context"
	"database/sql"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/schema"
)

// dump returns the statements of a fixture: those that make the occ_ tables, and those that fill the database.
func (w *world) dump(format string) (tables, data []string) {
	text, err := os.ReadFile("testdata/" + format + "/" + w.schemaName() + ".sql")
	w.ok(err)
	all := strings.Split(strings.TrimSuffix(string(text), ";\n"), ";\n")
	at := slices.IndexFunc(all, func(s string) bool { return strings.Contains(s, "DELETE FROM accounts") })
	return all[:at], all[at:]
}

func (w *world) restore(format string) {
	tables, data := w.dump(format)
	w.sql(tables...)
	w.load(data)
}

// load runs a fixture's data before the triggers are there, as the restore of a backup does.
func (w *world) load(data []string) {
	w.reshape(noTrigger)
	w.sql(data...)
	w.reshape(suiteShape())
}

// findsFormatOne checks that a service can use each kind of record in the fixture of format 1.
func (w *world) findsFormatOne(v *service) {
	w.Helper()
	ctx := occ.WithActor(w.ctx, occ.Actor{ID: "agent"})
	w.equal("the replay", w.replayed(v.accounts.Update(ctx, 2, w.never, occ.Idempotent("update", map[string]any{"amount": 5, "to": "é"}))), true)
	w.equal("the history", w.trail(v.accounts.History(ctx, 2, occ.Page{})), "[update 1-2]")
	answer, _, err := v.Once(ctx, "answered", 1, answering("again"))
	w.ok(err)
	w.equal("the answer", string(answer), "answer")
	w.ok(failedOnce(v.Once(ctx, "failed", 1, func(ctx context.Context) ([]byte, error) {
		return nil, failed(v.accounts.Update(ctx, 3, w.never, occ.Step("first")))
	})))
	open := w.reviewIDs(ctx, v, occ.ReviewOpen)
	w.equal("the open reviews", len(open), 1)
	w.ok(v.Approve(ctx, open[0], occ.Approval{Reviewer: "reviewer", Version: 2}))
	w.equal("the approved request", w.replayed(v.accounts.Update(ctx, 1, w.never, occ.Idempotent("review", nil))), true)
}

// storesAsFormatOne checks that a write is stored where a replica of the first release looks for it.
func (w *world) storesAsFormatOne(v *service) {
	w.Helper()
	w.ok(failed(v.accounts.Update(w.ctx, 2, add(1), as("newer"), occ.Idempotent("newer", nil))))
	w.rows("occ_audit WHERE table_name = 'accounts' AND row_key = '2' AND actor = 'newer'", 1)
	w.equal("the keys", w.number("SELECT count(*) FROM occ_keys WHERE idem_key = "+w.bytesOf("knewer")), 1)
}

func (w *world) bytesOf(text string) string {
	if w.schemaName() == "sqlite" {
		return "CAST('" + text + "' AS BLOB)"
	}
	return "'" + text + "'"
}

// A release starts if occ_schema holds no format above its own.
func TestTheFirstReleaseCanGoOnBesideThisOne(t *testing.T) {
	each(t, func(w *world) {
		tables, data := w.dump("v1")
		w.sql(tables...)
		v := w.desk(setup{}).service
		w.equal("the oldest format", w.number("SELECT max(version) FROM occ_schema"), 1)
		w.load(data) // with the columns that it knows
		w.findsFormatOne(v)
		w.storesAsFormatOne(v)
	})
}

func TestThisReleaseRunsOnALaterFormatUnlessThatNeedsALaterRelease(t *testing.T) {
	each(t, func(w *world) {
		w.open(setup{})
		w.sql("INSERT INTO occ_migrations VALUES (100)")
		w.ok(failed(w.open(setup{}).accounts.Update(w.ctx, 1, add(1))))
		w.sql("INSERT INTO occ_schema VALUES (100)")
		w.says(w.connect(setup{}).Migrate(w.ctx), "upgrade occkit")
	}, "pgx", "mysql", "sqlite")
}

func TestTablesOfFormatOneAreRefusedUntilTheUpgradeIsApplied(t *testing.T) {
	each(t, func(w *world) {
		w.restore("v1")
		v := w.connect(setup{})
		w.says(failed(v.Reviews(w.ctx, occ.ReviewQuery{})), "out of date", "occ schema")
		migrations, err := schema.Migrations(string(w.server.Engine))
		w.ok(err)
		w.sql(strings.Split(strings.TrimSuffix(strings.Join(migrations[1:], ""), ";\n"), ";\n")...)
		w.equal("the open reviews", len(w.reviewIDs(w.ctx, v, occ.ReviewOpen)), 1)
	}, "pgx", "mysql", "sqlite")
}

func TestManyReplicasCanFinishAnUpgradeThatWasCutShort(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.restore("v1")
		w.open(setup{})
		w.sql("DELETE FROM occ_migrations")
		replicas := []*service{w.connect(setup{}), w.connect(setup{}), w.connect(setup{}), w.connect(setup{})}
		for _, err := range together(len(replicas), func(n int) error { return replicas[n].Migrate(w.ctx) }) {
			w.ok(err)
		}
		w.findsFormatOne(w.desk(setup{}).service)
	}, "pgx", "libpq", "pgbouncer", "mysql", "sqlite")
}

func TestTheUpgradeHoldsNobodyUpBehindALongTransaction(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.restore("v1")
		v := w.connect(setup{})
		tx, end := w.connect(setup{}).begin(sql.LevelDefault)
		w.ok(scan(w.ctx, tx, "SELECT count(*) FROM occ_reviews", new(int64)))
		migrated := start(func() error { return v.Migrate(w.ctx) })
		switch w.name {
		case "mysql":
			w.until("SELECT count(*) FROM performance_schema.metadata_locks WHERE object_schema = DATABASE() AND lock_status = 'PENDING'", 1)
		case "mariadb":
			w.until("SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE '%metadata lock'", 1)
		default:
			w.awaitBlocked(1)
		}
		w.sql("UPDATE occ_reviews SET note = 'written meanwhile'")
		w.ok(end(true))
		w.ok(migrated())
	}, "pgx", "libpq", "mysql")
}

func TestAServiceWithAnotherSchemaAheadOfTheOccTablesGoesOnAsBefore(t *testing.T) {
	each(t, func(w *world) {
		w.restore("v1")
		w.sql("CREATE SCHEMA app", "ALTER TABLE accounts SET SCHEMA app")
		v := w.desk(setup{url: w.onPath("app,public")}).service
		w.rows("pg_tables WHERE schemaname = 'app'", 1)
		w.findsFormatOne(v)
		w.storesAsFormatOne(v)

		w.sql("CREATE SCHEMA later", "CREATE TABLE later.accounts (LIKE app.accounts INCLUDING ALL)", "INSERT INTO later.accounts SELECT * FROM app.accounts")
		w.adoptIn("later")
		later := w.open(setup{url: w.onPath("later,public")})
		w.equal("a later schema's history", w.trail(later.accounts.History(w.ctx, 2, occ.Page{})), "[]")
		v = w.open(setup{url: w.onPath("app,public")})
		w.equal("the first one's", w.trail(v.accounts.History(w.ctx, 2, occ.Page{})), "[update 2-3 update 1-2]")
	}, "pgx", "libpq")
}

func TestSchemasThatSharedFormatOneKeepItAndAreApartFromThenOn(t *testing.T) {
	each(t, func(w *world) {
		w.restore("v1")
		for _, schema := range []string{"acme", "globex"} {
			w.sql("CREATE SCHEMA "+schema, "CREATE TABLE "+schema+".accounts (LIKE public.accounts INCLUDING ALL)",
				"INSERT INTO "+schema+".accounts SELECT * FROM public.accounts")
			w.adoptIn(schema)
		}
		acme, globex := w.desk(setup{url: w.onPath("acme,public")}).service, w.open(setup{url: w.onPath("globex,public")})
		w.findsFormatOne(acme)
		for _, v := range []*service{acme, globex} {
			w.equal("a replay", w.replayed(v.accounts.Update(w.ctx, 2, add(1), as("newer"), occ.Idempotent("newer", nil))), false)
			w.equal("the history", w.trail(v.History(w.ctx, occ.HistoryQuery{Actor: "newer"})), "[update 2-3]")
		}
		w.rows("occ_keys WHERE idem_key = 'knewer'", 1) // for a replica of the first release
	}, "pgx")
}

func TestADatabaseOfFormatTwoOpensWhole(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.restore("v2")
		e := &estate{world: w}
		v, acme, globex := e.serve(setup{}), e.as("acme"), e.as("globex")

		w.equal("the update", w.replayed(v.accounts.Update(acme, 1, w.never, occ.Idempotent("update", map[string]any{"amount": 5}))), true)
		inserted, err := v.accounts.Insert(globex, ownAccount(5), occ.Idempotent("update", nil))
		w.equal("the insert", []any{w.replayed(inserted, err), inserted.Row.ID}, []any{true, 4})
		answer, _, err := v.Once(acme, "answered", 1, answering("again"))
		w.ok(err)
		w.equal("the answer", string(answer), "answer")
		h, err := v.History(acme, occ.HistoryQuery{Actor: "agent"})
		w.equal("the history", []any{w.trail(h, err), h.Entries[0].Tenant, string(h.Entries[0].New["balance"])}, []any{"[update 1-2]", "acme", "105"})

		row, lease, err := v.accounts.Acquire(globex, offering(), occ.Idempotent("acquire", nil))
		w.ok(err)
		w.equal("the lease", []any{row.ID, lease.Key, lease.Tenant}, []any{2, "2", "globex"})
		w.is(v.accounts.Claim(globex, offering(2), nil), occ.ErrNothingToClaim)
		w.ok(failed(v.accounts.Update(occ.WithLease(globex, lease.Token), 2, add(1))))

		_, err = v.accounts.Update(globex, 2, w.never, occ.Idempotent("rejected", nil))
		w.says(err, "rejected")
		closed, err := v.Review(globex, w.reviewIDs(globex, v, occ.ReviewRejected)[0])
		w.ok(err)
		w.equal("the closed review", []any{closed.Note, closed.Closed.IsZero(), closed.Rows[0].Proposed}, []any{"too much", false, []string{"balance"}})

		open := w.reviewIDs(acme, v, occ.ReviewOpen)
		w.equal("the held request", w.heldFor(acme, v, 1, occ.Idempotent("held", nil)), open[1])
		work, err := v.Review(acme, open[0])
		w.ok(err)
		w.equal("the work", []any{work.Op, work.Held, work.Reason, len(work.Rows)}, []any{occ.OpWork, true, "a transfer", 2})
		w.ok(v.Approve(acme, work.ID, occ.Approval{Reviewer: "reviewer", Versions: []int64{2, 1}}))
		w.holds(1, 95, 3)
		w.holds(3, 110, 2)
		// The other was decided on the balance that the work has now changed, and stands once that is back.
		w.is(v.Approve(acme, open[1], occ.Approval{Reviewer: "reviewer", Version: 3, Overwrite: []string{"balance"}}), occ.ErrConflict)
		w.sql("UPDATE accounts SET balance = 105, version = 4 WHERE id = 1", "DELETE FROM occ_audit")
		w.ok(v.Approve(acme, open[1], occ.Approval{Reviewer: "reviewer", Version: 4}))
		w.holds(1, 1105, 5)
	})
}
