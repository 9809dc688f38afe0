//go:build unix

package cluster

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
)

// A node is a service on one node of the cluster.
type node struct {
	*occ.DB
	accounts *accounts
	pool     *sql.DB
	// committing is called in each commit, once its rows are locked, checked and written.
	committing func()
}

func (n *node) config() occ.TableConfig[account] {
	return occ.TableConfig[account]{Rules: []occ.Rule[account]{
		occ.Check("hook", func(c occ.Change[account]) error {
			if n.committing(); c.New.Balance < 0 {
				return errors.New("it would be negative")
			}
			return nil
		}),
	}}
}

func TestGalera(t *testing.T) {
	t.Parallel()
	_, urls := start(t, "galera", "galera2")
	const causal = "?wsrep_sync_wait=7"
	databases := 0
	run := func(name string, test func(t *testing.T, nodes [2]*node)) {
		t.Run(name, func(t *testing.T) {
			databases++
			dbtest.Exec(t, dbtest.Open(t, urls[0]), fmt.Sprint("CREATE DATABASE mysql", databases))
			var nodes [2]*node
			for i := range nodes {
				n := &node{pool: dbtest.Open(t, fmt.Sprint(urls[i], databases, causal)), committing: func() {}}
				eventually(t, func() error { return n.pool.PingContext(t.Context()) })
				var err error
				n.DB, err = mysql.Open(t.Context(), n.pool, occ.Config{OnReview: func(context.Context, occ.Review) {}, Logger: slog.New(slog.DiscardHandler)})
				ok(t, err)
				t.Cleanup(func() { _ = n.Close() })
				nodes[i] = n
			}
			dbtest.Exec(t, nodes[0].pool, schema(t, dburl.MySQL, "INSERT INTO accounts (id, name) VALUES (1, 'one'), (2, 'two')")...)
			ok(t, errors.Join(onBoth(nodes, func(_ int, n *node) error { return n.Migrate(t.Context()) })...))
			for _, n := range nodes {
				n.accounts = define(t, n.DB, mysqlstore.AccountSpec(), n.config())
			}
			test(t, nodes)
		})
	}

	t.Run("a pool that could read the past is refused", func(t *testing.T) {
		for _, setting := range []string{"", "?wsrep_sync_wait=1"} {
			says(t, failed(mysql.Open(t.Context(), dbtest.Open(t, urls[0]+setting), occ.Config{})), "Galera", "wsrep_sync_wait=7")
		}
	})
	run("Lock is refused", func(t *testing.T, nodes [2]*node) {
		err := failed(nodes[0].accounts.Update(t.Context(), 1, add(1), occ.Lock(time.Second)))
		if says(t, err, "one node", "TakeTurn"); !errors.Is(err, occ.ErrInvalid) {
			t.Errorf("%v is not ErrInvalid", err)
		}
	})
	run("of two works that each read the other's row, one sees the other's write", func(t *testing.T, nodes [2]*node) {
		for range rounds {
			dbtest.Exec(t, nodes[0].pool, "UPDATE accounts SET balance = 0, version = version + 1")
			meet(nodes)
			ok(t, errors.Join(onBoth(nodes, func(i int, n *node) error { return n.takeUnlessOtherHas(t.Context(), i) })...))
			if got := count(t, nodes[0], "accounts WHERE balance = 1"); got != 1 {
				t.Fatalf("%d rows were taken, want 1", got)
			}
		}
	})
	run("a row that was only read keeps its version and its history", func(t *testing.T, nodes [2]*node) {
		nodes[0].pool.SetMaxIdleConns(0) // a connection that has never written is a case of its own
		ok(t, nodes[0].takeUnlessOtherHas(t.Context(), 0))
		for _, n := range nodes {
			if count(t, n, "accounts WHERE id = 2 AND version = 1") != 1 || count(t, n, "occ_audit") != 1 {
				t.Error("the read has left a trace")
			}
		}
	})
	run("a write that is refused in the caller's transaction reaches no node", func(t *testing.T, nodes [2]*node) {
		unsafe, err := nodes[0].pool.BeginTx(t.Context(), nil)
		ok(t, err)
		defer unsafe.Rollback()
		says(t, failed(nodes[0].accounts.WithTx(unsafe).Update(t.Context(), 1, add(1))), "Galera", "autocommit=0")

		pool := dbtest.Open(t, fmt.Sprint(urls[0], databases, causal, "&autocommit=0"))
		pool.SetMaxIdleConns(0)
		db, err := mysql.Open(t.Context(), pool, occ.Config{})
		ok(t, err)
		defer db.Close()
		table := define(t, db, mysqlstore.AccountSpec(), nodes[0].config())
		tx, err := pool.BeginTx(t.Context(), nil)
		ok(t, err)
		defer tx.Rollback()
		says(t, failed(table.WithTx(tx).Update(t.Context(), 1, add(-1))), "negative")
		ok(t, failed(table.WithTx(tx).Update(t.Context(), 2, add(1))))
		ok(t, tx.Commit())
		for i, n := range nodes {
			if count(t, n, "accounts WHERE balance = id - 1") != 2 {
				t.Errorf("node %d does not have just the second write", i)
			}
		}
	})
	run("of two such works in review, one is approved", func(t *testing.T, nodes [2]*node) {
		for range rounds {
			dbtest.Exec(t, nodes[0].pool, "UPDATE accounts SET balance = 0, version = version + 1")
			var reviews [2]occ.Review
			for i, n := range nodes {
				err := n.takeUnlessOtherHas(context.WithValue(t.Context(), asks{}, true), i)
				held, is := errors.AsType[*occ.HeldError](err)
				if !is {
					t.Fatalf("the work was not held: %v", err)
				}
				reviews[1-i], err = nodes[1-i].Review(t.Context(), held.ReviewID)
				ok(t, err)
			}
			meet(nodes)
			errs := onBoth(nodes, func(i int, n *node) error {
				r := reviews[i]
				return n.Approve(t.Context(), r.ID, occ.Approval{Reviewer: "reviewer", Versions: []int64{r.Rows[0].Version, r.Rows[1].Version}})
			})
			if !slices.Contains(errs, nil) || !errors.Is(errors.Join(errs...), occ.ErrConflict) {
				t.Fatalf("got %v, want one approval and one conflict", errs)
			}
		}
	})
	run("a key that is sent to both nodes applies once, and history is in order", func(t *testing.T, nodes [2]*node) {
		for round := range rounds {
			meet(nodes)
			ok(t, errors.Join(onBoth(nodes, func(_ int, n *node) error {
				return failed(n.accounts.Update(t.Context(), 1, add(1), occ.Idempotent(fmt.Sprint(round), nil)))
			})...))
		}
		history, err := nodes[1].accounts.History(t.Context(), 1, occ.Page{Limit: 100})
		ok(t, err)
		for i, e := range history.Entries[:rounds] {
			if e.VersionAfter != int64(rounds+1-i) {
				t.Fatalf("entry %d made version %d, want %d", i, e.VersionAfter, rounds+1-i)
			}
		}
	})
	run("a write under a lease lands before the next holder reads, or not at all", func(t *testing.T, nodes [2]*node) {
		first := func(context.Context, any, int) ([]int64, error) { return []int64{1}, nil }
		for round := range 5 * rounds {
			_, lease, err := nodes[0].accounts.Acquire(t.Context(), first)
			ok(t, err)
			// The lease passes on in a transaction, so that its commit can meet that of the write.
			tx, err := nodes[1].pool.BeginTx(t.Context(), nil)
			ok(t, err)
			ok(t, failed(tx.ExecContext(t.Context(), "DELETE FROM occ_leases")))
			meet(nodes)
			var next account
			errs := onBoth(nodes, func(i int, n *node) error {
				if i == 0 {
					return failed(n.accounts.Update(occ.WithLease(t.Context(), lease.Token), 1, add(1)))
				}
				n.committing()
				time.Sleep(time.Duration(round) * 20 * time.Microsecond) // the write has further to go
				err := tx.Commit()
				if err == nil {
					next, err = n.accounts.Get(t.Context(), 1)
				}
				return err
			})
			if errs[1] == nil && count(t, nodes[0], fmt.Sprint("accounts WHERE id = 1 AND version > ", next.Version)) > 0 {
				t.Fatal("the write has landed after its lease had ended")
			} else if errs[0] != nil && !errors.Is(errs[0], occ.ErrLeaseLost) {
				t.Fatal(errs[0])
			}
			ok(t, nodes[0].Release(t.Context(), lease.Token, true))
		}
	})
}

// rounds is how often a race is run. Nothing can hold two commits between their nodes, but
// without its safeguard each of these races is lost within a few rounds.
const rounds = 20

type asks struct{}

// takeUnlessOtherHas sets the balance of one of two rows, unless the other's is set.
func (n *node) takeUnlessOtherHas(ctx context.Context, mine int) error {
	return failed(n.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		rows, err := n.accounts.In(w).GetMany(ctx, []int64{1, 2})
		if err == nil && rows[1-mine].Balance == 0 {
			rows[mine].Balance = 1
		}
		if ctx.Value(asks{}) != nil {
			occ.AskForApproval(ctx, "to be sure")
		}
		return err
	}))
}

// meet has the next commit on each node wait for that on the other.
func meet(nodes [2]*node) {
	var arrived atomic.Int32
	both := make(chan struct{})
	for _, n := range nodes {
		n.committing = sync.OnceFunc(func() {
			if arrived.Add(1) == 2 {
				close(both)
			}
			select {
			case <-both:
			case <-time.After(patience):
			}
		})
	}
}

func onBoth(nodes [2]*node, fn func(i int, n *node) error) []error {
	errs := make([]error, len(nodes))
	var running sync.WaitGroup
	for i, n := range nodes {
		running.Go(func() { errs[i] = fn(i, n) })
	}
	running.Wait()
	return errs
}

func count(t *testing.T, n *node, from string) (rows int) {
	t.Helper()
	ok(t, n.pool.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+from).Scan(&rows))
	return rows
}

func TestGroupReplicationIsRefusedWithSeveralPrimaries(t *testing.T) {
	t.Parallel()
	_, urls := start(t, "mysql")
	pool := dbtest.Open(t, urls[0])
	dbtest.Exec(t, pool, "INSTALL PLUGIN group_replication SONAME 'group_replication.so'",
		"SET GLOBAL group_replication_group_name = UUID()")
	db, err := mysql.Open(t.Context(), pool, occ.Config{})
	ok(t, err)
	ok(t, db.Close())

	dbtest.Exec(t, pool, "SET GLOBAL group_replication_single_primary_mode = OFF")
	says(t, failed(mysql.Open(t.Context(), pool, occ.Config{})), "group replication", "single-primary")
}
