package conformance

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

func TestSchemasThatAHookOfDatabaseSQLChoosesAreApartIfAllAreMadeAfterStartUp(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, true)
		config, err := pgx.ParseConfig(w.url)
		w.ok(err)
		choose := func(ctx context.Context, conn *pgx.Conn) error {
			return failed(conn.Exec(ctx, "SELECT set_config('search_path', $1, false)", cmp.Or(ownTenant(ctx), "public")+", public"))
		}
		pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(choose), stdlib.OptionResetSession(choose))
		defer pool.Close()
		db, err := postgres.OpenSQL(w.ctx, pool, occ.Config{})
		w.ok(err)
		defer db.Close()
		w.ok(db.Migrate(w.ctx))
		accounts, err := occ.NewTable(w.ctx, db, w.accountSpec(), occ.TableConfig[account]{})
		w.ok(err)
		w.ok(failed(accounts.Update(w.ctx, 1, add(1))))

		w.sql("UPDATE accounts SET owner = 'acme'")
		w.newSchema("acme")
		w.sql("UPDATE accounts SET owner = 'globex'")
		w.newSchema("globex")
		for _, ctx := range []context.Context{e.acme, e.globex} {
			w.equal("a replay", w.replayed(accounts.Update(ctx, 2, add(1), occ.Idempotent("key", nil))), false)
			w.equal("a repeat", w.replayed(accounts.Update(ctx, 2, w.never, occ.Idempotent("key", nil))), true)
			answer, _, err := db.Once(ctx, "key", nil, answering(ownTenant(ctx)))
			w.ok(err)
			w.equal("the answer", string(answer), ownTenant(ctx))
			h, err := db.History(ctx, occ.HistoryQuery{Actor: "agent"})
			w.ok(err)
			w.equal("the entries", len(h.Entries), 1)
			w.rows(ownTenant(ctx)+".accounts WHERE id = 2 AND balance = 101", 1)
		}
	}, "pgx-stdlib")
}

// fewestTrips measures a call a few times: the first prepares, and a pool may ping an idle connection.
func (w *world) fewestTrips(proxy *netfault.Proxy, call func() error) int64 {
	w.Helper()
	fewest := int64(1 << 30)
	for range 4 {
		fewest = min(fewest, proxy.Measure(func() { w.ok(call()) }).Trips)
	}
	return fewest
}

func TestAPoolWithNoHookIsNotAskedForItsSchema(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL, poolSize: 1})
		trips := func(ctx context.Context) int64 {
			return w.fewestTrips(proxy, func() error { return failed(v.accounts.Update(ctx, 1, add(1))) })
		}
		w.equal("the round trips with no tenant", trips(w.ctx), trips(occ.WithTenant(w.ctx, "acme")))
	}, "pgx", "pgx-stdlib", "libpq")
}

func TestAWriteInACallersTransactionLearnsItsSchemaWithoutARoundTrip(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		tx, end := v.begin(sql.LevelDefault)
		accounts, serial := v.accounts.WithTx(tx), 0
		key := func() occ.Option {
			serial++
			return occ.Idempotent(fmt.Sprint(serial), nil)
		}
		work := crediting(v, occ.Explain, 1, 2)
		for name, call := range map[string]func(context.Context) error{
			"an update":       func(ctx context.Context) error { return failed(accounts.Update(ctx, 1, add(1))) },
			"a keyed update":  func(ctx context.Context) error { return failed(accounts.Update(ctx, 1, add(1), key())) },
			"a locked update": func(ctx context.Context) error { return failed(accounts.Update(ctx, 1, add(1), occ.Lock(0))) },
			"a work":          func(ctx context.Context) error { return failed(v.WithTx(tx).Work(ctx, work)) },
			"a keyed work":    func(ctx context.Context) error { return failed(v.WithTx(tx).Work(ctx, work, key())) },
			"an insert": func(ctx context.Context) error {
				return failed(accounts.Insert(ctx, func(ctx context.Context, tx any) (id int64, err error) {
					err = scan(ctx, tx, "INSERT INTO accounts (name) VALUES (md5(random()::text)) RETURNING id", &id)
					return id, err
				}))
			},
		} {
			unnamed := w.fewestTrips(proxy, func() error { return call(w.ctx) })
			named := w.fewestTrips(proxy, func() error { return call(occ.WithTenant(w.ctx, "acme")) })
			w.equal("the round trips of "+name+" with no tenant", unnamed, named)
		}
		w.ok(end(true))
	}, "pgx")
}

func TestAReadInACallersTransactionLearnsItsSchemaWithoutARoundTrip(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		tx, end := v.begin(sql.LevelDefault)
		db := v.WithTx(tx)
		for name, call := range map[string]func(context.Context) error{
			"a row's history":    func(ctx context.Context) error { return failed(v.accounts.WithTx(tx).History(ctx, 1, occ.Page{})) },
			"an actor's history": func(ctx context.Context) error { return failed(db.History(ctx, occ.HistoryQuery{Actor: "agent"})) },
			"Reviews":            func(ctx context.Context) error { return failed(db.Reviews(ctx, occ.ReviewQuery{})) },
			"CountReviews":       func(ctx context.Context) error { return failed(db.CountReviews(ctx, occ.ReviewQuery{})) },
			"Leases":             func(ctx context.Context) error { return failed(db.Leases(ctx, occ.LeaseQuery{})) },
			"Review": func(ctx context.Context) error {
				w.is(failed(db.Review(ctx, fmt.Sprintf("%032x", 1))), occ.ErrNotFound)
				return nil
			},
		} {
			unnamed := w.fewestTrips(proxy, func() error { return call(w.ctx) })
			named := w.fewestTrips(proxy, func() error { return call(occ.WithTenant(w.ctx, "acme")) })
			w.equal("the round trips of "+name+" with no tenant", unnamed, named)
		}

		// This returns before its first query.
		w.is(failed(db.Leases(w.ctx, occ.LeaseQuery{Page: occ.Page{Cursor: "?"}})), occ.ErrInvalid)
		w.equal("a savepoint is left", exec(w.ctx, tx, "RELEASE SAVEPOINT occ") == nil, false)
		w.ok(end(false))
	}, "pgx")
}

func TestAWorkInACallersTransactionHasItsSchemasHistoryAndUndoesNoneOfTheCallersStatements(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.estate(bySchema, true).sql("UPDATE globex.accounts SET id = 1")
		for _, tenant := range []string{"acme", "globex"} {
			tx, end := v.begin(sql.LevelDefault)
			w.ok(exec(w.ctx, tx, "SET LOCAL search_path = "+tenant+", public"))
			db := v.WithTx(tx)
			w.is(failed(db.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				w.ok(exec(ctx, tx, "INSERT INTO outbox VALUES ('mine')"))
				occ.Exec(work, func(context.Context, any) error { return errRefused })
				return nil
			})), errRefused)
			w.ok(failed(db.Work(w.ctx, crediting(v, occ.Explain, 1), as("agent"))))
			h, err := db.History(w.ctx, occ.HistoryQuery{Actor: "agent"})
			w.ok(err)
			w.equal("the entries", len(h.Entries), 1)
			w.ok(end(true))
		}
		w.rows("outbox", 2)
	}, "pgx", "libpq")
}

func TestTheWaitersOfAThousandTenantsShareOnePoll(t *testing.T) {
	const tenants = 1000
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		w.sql(fmt.Sprintf("INSERT INTO accounts (id, name, owner) SELECT 10 + i, i, 't' || i FROM generate_series(1, %d) i", tenants))
		v, traffic := e.serveCounting()
		var rows, reviews []func() error
		for i := range int64(tenants) {
			ctx := e.as(fmt.Sprint("t", i+1))
			rows = append(rows, w.awaitDone(ctx, v, 11+i))
			if i < 50 {
				id := w.heldFor(ctx, v, 11+i)
				reviews = append(reviews, start(func() error { return failed(v.WaitForReview(ctx, id)) }))
			}
		}
		w.pollsCheaply(traffic, tenants)

		// A poll under the wrong settings would wake all, or none.
		w.sql("UPDATE accounts SET status = 'done', version = version + 1", "UPDATE occ_reviews SET state = 'rejected'")
		for _, wait := range append(rows, reviews...) {
			w.ok(wait())
		}
	}, "pgx", "pgbouncer")
}

func TestTheWaitersOfTenantsWithASchemaEachShareOnePoll(t *testing.T) {
	const tenants = 40
	each(t, func(w *world) {
		e := w.estate(bySchema, false)
		v, traffic := e.serveCounting()
		var waits []func() error
		for i := range tenants {
			tenant := fmt.Sprint("t", i)
			w.sql("CREATE SCHEMA "+tenant, "CREATE TABLE "+tenant+".accounts (LIKE accounts INCLUDING ALL)",
				fmt.Sprintf("INSERT INTO %s.accounts (id, name, version) VALUES (1, 'one', %d)", tenant, 10*i+1))
			waits = append(waits, w.awaitDone(e.as(tenant), v, 1))
		}
		w.pollsCheaply(traffic, tenants)
		for i := range waits {
			w.sql(fmt.Sprintf("UPDATE t%d.accounts SET status = 'done', version = version + 1", i))
		}
		for _, wait := range waits {
			w.ok(wait())
		}
	}, "pgx")
}

// traffic is a pgx tracer that counts round trips. It also counts the rows that are asked for.
type traffic struct{ trips, gets atomic.Int64 }

func (c *traffic) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.trips.Add(1)
	return ctx
}

func (c *traffic) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	c.trips.Add(1)
	return ctx
}

func (*traffic) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*traffic) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*traffic) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

// serveCounting is serve, with the service's traffic counted.
func (e *estate) serveCounting() (*service, *traffic) {
	counted := new(traffic)
	config, err := pgxpool.ParseConfig(e.url)
	e.ok(err)
	config.ConnConfig.Tracer = counted
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	e.ok(err)
	e.Cleanup(pool.Close)
	v := &service{pool: pool}
	v.DB, err = postgres.Open(e.ctx, pool, occ.Config{
		Settings: e.settings, OnReview: func(context.Context, occ.Review) {}, Logger: slog.New(slog.DiscardHandler),
	})
	e.ok(err)
	e.Cleanup(func() { e.ok(v.Close()) })
	e.ok(v.Migrate(e.ctx))
	spec := e.accountSpec()
	get := spec.Get
	spec.Get = func(ctx context.Context, tx any, id int64) (account, error) {
		counted.gets.Add(1)
		return get(ctx, tx, id)
	}
	v.accounts, err = occ.NewTable(e.ctx, v.DB, spec, occ.TableConfig[account]{})
	e.ok(err)
	return v, counted
}

// pollsCheaply counts the round trips while each waiter's row is polled a few times. There are five
// polls a second at most, so 20 round trips for each make 100.
func (w *world) pollsCheaply(counted *traffic, waiters int64) {
	w.Helper()
	const polls, mostEach = 3, 20
	var trips int64
	for range 3 { // the waiters' own first reads have to end
		tripsBefore, enough := counted.trips.Load(), counted.gets.Load()+polls*waiters
		w.poll("SELECT 0", func(int64) bool { return counted.gets.Load() >= enough })
		if trips = counted.trips.Load() - tripsBefore; trips <= polls*mostEach {
			return
		}
	}
	w.Fatalf("%d polls took %d round trips", polls, trips)
}
