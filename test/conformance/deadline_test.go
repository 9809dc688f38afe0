package conformance

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// The tests here block the database until the calls have returned, so a call that ignores
// its context does not return at all. Only SQLite gives up by itself, after tooLate at the least.
const tooLate = 5 * time.Second

// A namedCalls holds calls by their names.
type namedCalls map[string]func(ctx context.Context) error

// readsOf returns each call that only reads.
func (w *world) readsOf(g *gate, review occ.Review) namedCalls {
	return namedCalls{
		"Get": func(ctx context.Context) error { return failed(g.accounts.Get(ctx, 1)) },
		"Find": func(ctx context.Context) error {
			return failed(g.accounts.Find(ctx, func(ctx context.Context, tx any) ([]account, error) {
				return nil, failed(openTasks(ctx, tx, 1))
			}))
		},
		"Wait": func(ctx context.Context) error {
			return failed(g.accounts.Wait(ctx, 1, func(account) bool { return false }))
		},
		"WaitForReview": func(ctx context.Context) error { return failed(g.WaitForReview(ctx, review.ID)) },
		"Review":        func(ctx context.Context) error { return failed(g.Review(ctx, review.ID)) },
		"Reviews":       func(ctx context.Context) error { return failed(g.Reviews(ctx, occ.ReviewQuery{})) },
		"Leases":        func(ctx context.Context) error { return failed(g.Leases(ctx, occ.LeaseQuery{})) },
		"History":       func(ctx context.Context) error { return failed(g.accounts.History(ctx, 1, occ.Page{})) },
		"Migrate":       g.Migrate,
		"NewTable": func(ctx context.Context) error {
			return failed(occ.NewTable(ctx, g.DB, w.accountSpec(), occ.TableConfig[account]{}))
		},
	}
}

// writesOf returns each call that writes.
func (w *world) writesOf(g *gate, review occ.Review) namedCalls {
	update := func(options ...occ.Option) func(context.Context) error {
		return func(ctx context.Context) error { return failed(g.accounts.Update(ctx, 1, add(1), options...)) }
	}
	return namedCalls{
		"Update":        update(),
		"Idempotent":    update(occ.Idempotent("k", nil)),
		"Lock":          update(occ.Lock(time.Hour)),
		"TakeTurn":      update(occ.TakeTurn()),
		"Insert":        func(ctx context.Context) error { return failed(g.accounts.Insert(ctx, newAccount("four"))) },
		"Delete":        func(ctx context.Context) error { return failed(g.accounts.Delete(ctx, 3, nil)) },
		"Work":          func(ctx context.Context) error { return g.transfer(ctx, 1, nil) },
		"a locked Work": func(ctx context.Context) error { return g.transfer(ctx, 1, nil, occ.Lock(time.Hour)) },
		"Claim":         func(ctx context.Context) error { return g.accounts.Claim(ctx, openTasks, w.unclaimable) },
		"Once": func(ctx context.Context) error {
			return failedOnce(g.Once(actor(ctx, "agent"), "k", nil, func(context.Context) ([]byte, error) { return nil, nil }))
		},
		"Approve": func(ctx context.Context) error {
			return g.Approve(ctx, review.ID, occ.Approval{Reviewer: "reviewer", Version: review.Version})
		},
		"Reject":      func(ctx context.Context) error { return g.Reject(ctx, review.ID, "reviewer", "no") },
		"EraseTenant": func(ctx context.Context) error { return failed(g.EraseTenant(occ.WithTenant(ctx, "acme"))) },
	}
}

// openingOf returns the call that opens another DB on a service's pool.
func (w *world) openingOf(v *service) namedCalls {
	return namedCalls{"Open": func(ctx context.Context) error {
		if pool, ok := v.pool.(*pgxpool.Pool); ok {
			return failed(postgres.Open(ctx, pool, occ.Config{}))
		}
		source, err := dburl.Parse(w.url)
		if err != nil {
			return err
		}
		return failed(source.Connect(ctx, v.pool.(*sql.DB), occ.Config{}))
	}}
}

// endWithTheirContexts makes each call twice, with a deadline and with a cancellation. Each
// must return its context's error.
func (w *world) endWithTheirContexts(all ...namedCalls) {
	w.Helper()
	const soon = 200 * time.Millisecond
	var waits []func() error
	check := func(ctx context.Context, want error, name string, call func(context.Context) error) {
		waits = append(waits, start(func() error {
			began := time.Now()
			err := call(ctx)
			if took := time.Since(began); took >= tooLate {
				w.Errorf("%s took %v", name, took)
			}
			if !errors.Is(err, want) { // a dial can see the deadline pass before ctx.Err does
				w.Errorf("%s: got %v, want %v", name, err, want)
			}
			return nil
		}))
	}
	expiring, cancelExpiring := context.WithTimeout(context.Background(), soon)
	defer cancelExpiring()
	cancelled, cancel := context.WithCancel(context.Background())
	defer time.AfterFunc(soon, cancel).Stop()
	for _, calls := range all {
		for name, call := range calls {
			check(expiring, context.DeadlineExceeded, name, call)
			check(cancelled, context.Canceled, name, call)
		}
	}
	for _, wait := range waits {
		w.ok(wait())
	}
}

func TestEveryCallEndsWithItsContextWhileThePoolIsFull(t *testing.T) {
	eachDriver(t, func(w *world) {
		g := w.gate(setup{poolSize: 2})
		review := g.held(g.update(2, add(-60)))
		w.occupy(g.service, 2)
		w.endWithTheirContexts(w.readsOf(g, review), w.writesOf(g, review), w.openingOf(g.service))
	})
}

func TestEveryCallEndsWithItsContextWhileTheTablesAreLocked(t *testing.T) {
	eachDriver(t, func(w *world) {
		g := w.gate(setup{poolSize: 12})
		review := g.held(g.update(2, add(-60)))
		tables := []string{"accounts", "occ_schema", "occ_requests", "occ_reviews", "occ_leases", "occ_audit"}
		if w.on(dburl.MySQL) {
			w.lockWith("UNLOCK TABLES", "LOCK TABLES "+strings.Join(tables, " WRITE, ")+" WRITE")
		} else {
			w.lockWith("ROLLBACK", "BEGIN", "LOCK TABLE "+strings.Join(tables, ", "))
		}
		reads := w.readsOf(g, review)
		delete(reads, "NewTable") // which can make do with the catalog
		w.endWithTheirContexts(reads, w.writesOf(g, review))
	}, servers...)
}

// lockWith runs statements on a connection of their own, and the first of them when the test
// or the returned function says so.
func (w *world) lockWith(unlock string, lock ...string) func() {
	w.Helper()
	conn, err := w.raw.Conn(w.ctx)
	w.ok(err)
	for _, statement := range lock {
		w.ok(failed(conn.ExecContext(w.ctx, statement)))
	}
	release := func() {
		_, _ = conn.ExecContext(context.Background(), unlock) // a second call finds it closed
		_ = conn.Close()
	}
	w.Cleanup(release)
	return release
}

// patientURL returns the URL of a SQLite database whose connections wait 20 seconds for a lock.
func (w *world) patientURL() string {
	if w.name == "mattn" {
		return w.with("_busy_timeout", "20000")
	}
	return w.with("_pragma", "busy_timeout(20000)")
}

func TestSQLiteEndsEveryCallWithItsContextWhileAnotherProcessHoldsALock(t *testing.T) {
	eachDriver(t, func(w *world) {
		plain, patient := w.gate(setup{}), w.gate(setup{url: w.patientURL()})
		review := plain.held(plain.update(2, add(-60)))
		for _, g := range []*gate{plain, patient} {
			unlock := w.lockWith("ROLLBACK", "BEGIN IMMEDIATE")
			w.endWithTheirContexts(w.writesOf(g, review))
			unlock()

			unlock = w.lockWith("ROLLBACK", "BEGIN EXCLUSIVE")
			w.endWithTheirContexts(w.readsOf(g, review), w.writesOf(g, review))
			unlock()

			// With a rollback journal, a reader keeps a writer from committing.
			unlock = w.lockWith("ROLLBACK", "BEGIN", "SELECT count(*) FROM accounts")
			writes := w.writesOf(g, review)
			w.endWithTheirContexts(namedCalls{"Update": writes["Update"], "Once": writes["Once"]})
			w.endWithTheirContexts(namedCalls{"Lock": writes["Lock"]})
			unlock()
		}
		w.holds(1, 100, 1)

		// The service's own queries wait for as long as they did before.
		var timeout int64
		w.ok(scan(w.ctx, patient.pool, "PRAGMA busy_timeout", &timeout))
		w.equal("the connection's timeout", timeout, 20000)
	}, "sqlite")
}

func TestSQLiteOpensAndMigratesWithinADeadlineWhileAnotherProcessHoldsALock(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.connect(setup{url: w.patientURL()})
		unlock := w.lockWith("ROLLBACK", "BEGIN IMMEDIATE")
		w.endWithTheirContexts(namedCalls{"Migrate": v.Migrate})
		unlock()

		w.lockWith("ROLLBACK", "BEGIN EXCLUSIVE")
		_, unused := w.sqlPool(w.driver, w.patientURL()) // its first connection has yet to read the schema
		w.endWithTheirContexts(w.openingOf(&service{pool: unused}))
	}, "sqlite")
}

func TestSQLiteKeepsADeadlineInsideTheCallersTransaction(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{url: w.patientURL() + "&_txlock=deferred"})
		tx, _ := v.begin(sql.LevelDefault)
		w.lockWith("ROLLBACK", "BEGIN IMMEDIATE")
		ctx, cancel := context.WithTimeout(w.ctx, 200*time.Millisecond)
		defer cancel()
		began := time.Now()
		w.is(aside(func() error { return failed(v.accounts.WithTx(tx).Insert(ctx, newAccount("four"))) }), context.DeadlineExceeded)
		w.equal("it returned before SQLite gave up", time.Since(began) < tooLate, true)
	}, "sqlite")
}

func TestACallEndsWithItsContextWhicheverMessageGoesUnanswered(t *testing.T) {
	eachDriver(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		for _, message := range []string{"UPDATE", "COMMIT", "ROLLBACK"} {
			ctx, cancel := context.WithCancel(w.ctx)
			returned := make(chan struct{})
			proxy.InterceptMessages(func(sent []byte) netfault.Fault {
				if strings.Contains(strings.ToUpper(string(sent)), message) {
					cancel()
				}
				if ctx.Err() != nil {
					<-returned
				}
				return netfault.Fault{}
			})
			wait := start(func() error {
				return failed(v.accounts.Insert(ctx, func(ctx context.Context, tx any) (int64, error) {
					if err := exec(ctx, tx, "UPDATE accounts SET beat = 1 WHERE id = 0"); err != nil || message == "ROLLBACK" {
						return 0, errors.Join(err, errRefused)
					}
					return newAccount(message)(ctx, tx)
				}))
			})
			done := make(chan error, 1)
			go func() { done <- wait() }()
			select {
			case err := <-done:
				w.equal(message+": it failed", err != nil, true)
			case <-time.After(3 * tooLate):
				w.Errorf("%s: the call has not returned", message)
			}
			close(returned)
			proxy.InterceptMessages(nil)
			cancel()
		}
	}, "pgx", "pgx-stdlib", "mysql")
}

func TestMigrateReportsItsContextsErrorWhileItWaitsForAnother(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		w.sql("DELETE FROM occ_migrations")
		if w.on(dburl.MySQL) {
			w.lockWith("UNLOCK TABLES", "LOCK TABLES occ_reviews WRITE")
		} else {
			w.lockWith("ROLLBACK", "BEGIN", "LOCK TABLE occ_reviews")
		}
		w.endWithTheirContexts(namedCalls{"Migrate": v.Migrate})
	}, servers...)
}
