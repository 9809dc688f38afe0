//go:build unix

package cluster

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A manager such as Patroni names the synchronous standby while the service is running.
func TestAStandbyThatIsNamedAfterOpenIsWaitedFor(t *testing.T) {
	t.Parallel()
	p := &pair{T: t}
	p.dir, p.urls = start(t, "postgres")
	p.primary = dbtest.Open(t, p.urls[0])
	dbtest.Exec(t, p.primary, schema(t, dburl.Postgres, "INSERT INTO accounts (id, name) VALUES (0, 'a'), (1, 'b'), (2, 'c')")...)
	var first, second []*accounts
	for _, driver := range drivers {
		first = append(first, p.open(driver, p.urls[0]))
		second = append(second, p.open(driver, p.urls[0]))
	}
	dbtest.Exec(t, p.primary,
		"ALTER SYSTEM SET synchronous_standby_names = 'away'", "ALTER SYSTEM SET synchronous_commit = on", "SELECT pg_reload_conf()")
	p.await(p.primary, "SELECT current_setting('synchronous_standby_names') = 'away'")
	dbtest.Exec(t, p.primary, "CHECKPOINT") // it is the checkpointer that tells the other processes to wait

	for n, driver := range drivers {
		send := func(table *accounts) error {
			return p.cancelOnceItWaits(func(ctx context.Context) error {
				return failed(table.Update(ctx, int64(n), add(1), occ.Idempotent(driver, nil)))
			})
		}
		if err := send(first[n]); !errors.Is(err, occ.ErrUnknownOutcome) {
			t.Errorf("%s: got %v, want ErrUnknownOutcome", driver, err)
		}
		p.await(p.primary, fmt.Sprint("SELECT balance = 1 FROM accounts WHERE id = ", n))
		if err := send(second[n]); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: a repeat in another process got %v, want its context's error", driver, err)
		}

		// After a failover a version may be used twice, so a commit now compares values too.
		dbtest.Exec(t, p.primary, "ALTER SYSTEM SET synchronous_commit = local", "SELECT pg_reload_conf()")
		p.await(p.primary, "SELECT current_setting('synchronous_commit') = 'local'")
		result, err := second[n].Update(t.Context(), int64(n), func(ctx context.Context, a *account) error {
			if occ.AttemptFrom(ctx).Number == 1 {
				dbtest.Exec(t, p.primary, "ALTER TABLE accounts DISABLE TRIGGER USER",
					fmt.Sprint("UPDATE accounts SET balance = 100 WHERE id = ", n), "ALTER TABLE accounts ENABLE TRIGGER USER")
			}
			return add(10)(ctx, a)
		})
		ok(t, err)
		if result.Row.Balance != 110 {
			t.Errorf("%s: the balance is %d, want 110", driver, result.Row.Balance)
		}
		dbtest.Exec(t, p.primary, "ALTER SYSTEM SET synchronous_commit = on", "SELECT pg_reload_conf()")
		p.await(p.primary, "SELECT current_setting('synchronous_commit') = 'on'")
	}
}

// cancelOnceItWaits runs a call, and cancels it as soon as it waits for the standby.
func (p *pair) cancelOnceItWaits(call func(context.Context) error) error {
	ctx, cancel := context.WithCancel(p.Context())
	defer cancel()
	const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	p.await(p.primary, "SELECT count(pg_cancel_backend(pid)) = 0"+waiting)
	done := make(chan error, 1)
	go func() { done <- call(ctx) }()
	eventually(p.T, func() error {
		var n int
		err := p.primary.QueryRowContext(p.Context(), "SELECT count(*)"+waiting).Scan(&n)
		if err != nil || n > 0 || len(done) > 0 {
			return err
		}
		return errors.New("the call does not wait for the standby")
	})
	cancel()
	return <-done
}
