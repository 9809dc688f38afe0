//go:build unix

package cluster

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/lib/pq"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	pgstore "github.com/occkit/occkit/test/conformance/store/postgres"
)

// A pair is a primary and its synchronous standby. Account n is for the nth driver.
type pair struct {
	*testing.T
	dir              string
	urls             []string
	primary, standby *sql.DB
	tables           []*accounts // by driver, on pools that know both hosts
}

var drivers = []string{"pgxpool", "pgx", "postgres"}

func newPair(t *testing.T) *pair {
	t.Parallel()
	p := &pair{T: t}
	p.dir, p.urls = start(t, "primary", "standby")
	p.primary, p.standby = dbtest.Open(t, p.urls[0]), dbtest.Open(t, p.urls[1])
	dbtest.Exec(t, p.primary, schema(t, dburl.Postgres, "INSERT INTO accounts (id, name) VALUES (0, 'a'), (1, 'b'), (2, 'c')")...)
	var ports []string
	for _, text := range p.urls {
		u, err := url.Parse(text)
		ok(t, err)
		ports = append(ports, u.Port())
	}
	either := "user=postgres host=127.0.0.1,127.0.0.1 sslmode=disable target_session_attrs=read-write port=" + strings.Join(ports, ",")
	for _, driver := range drivers {
		p.tables = append(p.tables, p.open(driver, either))
	}
	return p
}

func (p *pair) open(driver, dsn string) (table *accounts) {
	if driver == "pgxpool" {
		pool, err := pgxpool.New(p.Context(), dsn)
		ok(p.T, err)
		p.Cleanup(pool.Close)
		db, err := postgres.Open(p.Context(), pool, occ.Config{})
		ok(p.T, err)
		table = define(p.T, db, pgxstore.AccountSpec(), occ.TableConfig[account]{})
	} else {
		pool, err := sql.Open(driver, dsn)
		ok(p.T, err)
		p.Cleanup(func() { _ = pool.Close() })
		db, err := postgres.OpenSQL(p.Context(), pool, occ.Config{})
		ok(p.T, err)
		table = define(p.T, db, pgstore.AccountSpec(), occ.TableConfig[account]{})
	}
	p.Cleanup(func() { _ = table.DB().Close() })
	ok(p.T, table.DB().Migrate(p.Context()))
	return table
}

// await waits until a query's one value is true.
func (p *pair) await(db *sql.DB, query string) {
	p.Helper()
	eventually(p.T, func() error {
		var is bool
		if err := db.QueryRowContext(p.Context(), query).Scan(&is); err != nil || is {
			return err
		}
		return errors.New("still not true: " + query)
	})
}

// killPrimary stops it as a crash would.
func (p *pair) killPrimary() {
	text, err := os.ReadFile(filepath.Join(p.dir, "primary", "pid"))
	ok(p.T, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	ok(p.T, errors.Join(err, os.Remove(filepath.Join(p.dir, "primary", "pid"))))
	ok(p.T, syscall.Kill(pid, syscall.SIGQUIT))
	eventually(p.T, func() error {
		if p.primary.PingContext(p.Context()) == nil {
			return errors.New("the primary still answers")
		}
		return nil
	})
}

func (p *pair) promote() {
	dbtest.Exec(p, p.standby, "SELECT pg_promote()")
	eventually(p.T, func() error { return os.RemoveAll(filepath.Join(p.dir, "primary", "data")) })
	servers(p.T, "start", p.dir, "primary")
}

func (p *pair) balance(n int) int64 {
	a, err := p.tables[n].Get(p.Context(), int64(n))
	ok(p.T, err)
	return a.Balance
}

func TestAFailoverUnderLoadLosesNoWriteAndNoDecision(t *testing.T) {
	p := newPair(t)
	var (
		over         atomic.Bool
		workers      sync.WaitGroup
		acknowledged = make([]atomic.Int64, len(drivers))
	)
	update := func(n int, request int64) (occ.Result[account], error) {
		return p.tables[n].Update(t.Context(), int64(n), add(1), occ.Idempotent(fmt.Sprint(n, "-", request), nil))
	}
	stop := func() { over.Store(true); workers.Wait() }
	defer stop()
	for n, driver := range drivers {
		workers.Go(func() {
			for !over.Load() {
				if result, err := update(n, acknowledged[n].Load()); err != nil || result.Attempts != 1 {
					t.Errorf("%s: %d decisions, and the error %v", driver, result.Attempts, err)
					return
				}
				acknowledged[n].Add(1)
			}
		})
	}
	goOn := func() {
		for n := range drivers {
			from := acknowledged[n].Load()
			eventually(t, func() error {
				if acknowledged[n].Load() < from+20 && !t.Failed() {
					return errors.New("no headway")
				}
				return nil
			})
		}
	}
	goOn()
	p.killPrimary()
	p.promote()
	goOn()
	stop()
	for n, driver := range drivers {
		for request := range acknowledged[n].Load() {
			if result, err := update(n, request); err != nil || !result.Replayed {
				t.Fatalf("%s: request %d is not replayed: %v", driver, request, err)
			}
		}
		if got, want := p.balance(n), acknowledged[n].Load(); got != want {
			t.Errorf("%s: the balance is %d after %d writes", driver, got, want)
		}
	}
}

// The primary shows a commit to everyone once its wait for the standby is cancelled.
func TestNothingRestsOnACommitThatTheStandbyLacks(t *testing.T) {
	p := newPair(t)
	dbtest.Exec(t, p.standby, "ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()")
	p.await(p.primary, "SELECT count(*) = 0 FROM pg_stat_replication")

	// givingUp runs a call that is cancelled once it waits for the standby.
	givingUp := func(call func(context.Context) error) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
		p.await(p.primary, "SELECT count(pg_cancel_backend(pid)) = 0"+waiting)
		done := make(chan error, 1)
		go func() { done <- call(ctx) }()
		eventually(t, func() error {
			var n int
			if err := p.primary.QueryRowContext(t.Context(), "SELECT count(*)"+waiting).Scan(&n); err != nil || n > 0 || len(done) > 0 {
				return err
			}
			return errors.New("the call does not wait for the standby")
		})
		cancel()
		return <-done
	}
	for n, driver := range drivers {
		send := func(ctx context.Context) error {
			return failed(p.tables[n].Update(ctx, int64(n), add(1), occ.Idempotent(driver, nil)))
		}
		if err := givingUp(send); !errors.Is(err, occ.ErrUnknownOutcome) {
			t.Fatalf("%s: got %v, want ErrUnknownOutcome", driver, err)
		}
		p.await(p.primary, fmt.Sprint("SELECT balance = 1 FROM accounts WHERE id = ", n))
		if err := givingUp(send); !errors.Is(err, context.Canceled) {
			t.Fatalf("%s: the repeat got %v, want its context's error", driver, err)
		}
	}

	// A decision on the lost write finds its version taken by another.
	result, err := p.tables[0].Update(t.Context(), 0, func(ctx context.Context, a *account) error {
		if occ.AttemptFrom(ctx).Number == 1 {
			p.killPrimary()
			p.promote()
			dbtest.Exec(t, p.standby, "UPDATE accounts SET balance = 100, version = 2 WHERE id = 0")
		}
		return add(10)(ctx, a)
	})
	if ok(t, err); result.Row.Balance != 110 {
		t.Errorf("the balance is %d, want 110", result.Row.Balance)
	}
}

func TestAWriteToAReplicaSaysWhereToSendIt(t *testing.T) {
	p := newPair(t)
	p.await(p.standby, "SELECT count(*) > 0 FROM occ_schema")
	for _, driver := range drivers {
		table := p.open(driver, p.urls[1])
		ok(t, failed(table.Get(t.Context(), 1)))
		for _, options := range [][]occ.Option{nil, {occ.Lock(time.Second)}, {occ.TakeTurn()}} {
			says(t, failed(table.Update(t.Context(), 1, add(1), options...)), "read-only", "primary", "target_session_attrs")
		}
	}
}
