package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

func isDone(a account) bool { return a.Status == "done" }

// awaitDone starts to wait for an account, and returns once that has seen it.
func (w *world) awaitDone(ctx context.Context, v *service, id int64) (wait func() error) {
	looked := make(chan struct{})
	started := sync.OnceFunc(func() { close(looked) })
	wait = start(func() error {
		defer started()
		a, err := v.accounts.Wait(ctx, id, func(a account) bool { started(); return isDone(a) })
		if isDone(a) != (err == nil) {
			return fmt.Errorf("got the status %q with error %w", a.Status, err)
		}
		return err
	})
	receive(w, looked)
	return wait
}

func TestAWaitEndsWithAnyWriteThatSatisfiesItOrRemovesItsRow(t *testing.T) {
	eachDriver(t, func(w *world) {
		for name, alter := range map[string]func(*accountSpec){"generated": nil, "wired by hand": func(s *accountSpec) { s.Layout = 0 }} {
			v, other := w.open(setup{spec: alter, poolSize: 1}), w.open(setup{})
			for _, finish := range []func(){
				func() { w.ok(failed(v.accounts.Update(w.ctx, 1, status("done")))) },
				func() { w.ok(failed(other.accounts.Update(w.ctx, 1, status("done")))) },
				func() { w.sql("UPDATE accounts SET status = 'done', version = version + 1 WHERE id = 1") },
			} {
				w.ok(failed(v.accounts.Update(w.ctx, 1, status(name))))
				wait := w.awaitDone(w.ctx, v, 1)
				w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
				finish()
				w.ok(wait())
			}
			w.ok(w.awaitDone(w.ctx, v, 1)())

			w.sql("INSERT INTO accounts (id, name) VALUES (4, 'four')")
			wait := w.awaitDone(w.ctx, v, 4)
			w.sql("DELETE FROM accounts WHERE id = 4")
			w.is(wait(), occ.ErrNotFound)
			w.is(w.awaitDone(w.ctx, v, 4)(), occ.ErrNotFound)
		}
	})
}

func TestAWaitEndsWithItsContextOrItsDB(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		ctx, cancel := context.WithCancel(w.ctx)
		first, second := w.awaitDone(ctx, v, 1), w.awaitDone(w.ctx, v, 1)
		cancel()
		w.is(first(), context.Canceled)
		w.sql("UPDATE accounts SET status = 'done', version = version + 1 WHERE id = 1")
		w.ok(second())

		tx, _ := v.begin(0)
		w.is(failed(v.accounts.WithTx(tx).Wait(w.ctx, 1, isDone)), occ.ErrInvalid)

		brief, cancel := context.WithTimeout(w.ctx, 500*time.Millisecond)
		defer cancel()
		none, _ := w.lookingFor("id < 0")
		err := v.accounts.Claim(brief, none, w.unclaimable, occ.WaitToClaim())
		w.is(err, context.DeadlineExceeded)
		w.is(err, occ.ErrNothingToClaim)

		none, looked := w.lookingFor("id < 0")
		row, claim := w.awaitDone(w.ctx, v, 2), start(func() error { return v.accounts.Claim(w.ctx, none, w.unclaimable, occ.WaitToClaim()) })
		receive(w, looked)
		w.ok(v.Close())
		w.says(row(), "closed")
		w.says(claim(), "closed")
	})
}

// lookingFor is listing, with a channel that is closed once the query has run.
func (w *world) lookingFor(condition string) (candidates, <-chan struct{}) {
	looked := make(chan struct{})
	started := sync.OnceFunc(func() { close(looked) })
	return func(ctx context.Context, tx any, limit int) ([]int64, error) {
		defer started()
		return listing(condition)(ctx, tx, limit)
	}, looked
}

func TestAWriteInTheSameProcessWakesAWaiterWithoutThePoller(t *testing.T) {
	each(t, func(w *world) {
		var polls atomic.Int64
		stuck, unstick := make(chan struct{}), make(chan struct{})
		type mark struct{}
		v := w.open(setup{spec: func(s *accountSpec) {
			get := s.Get
			s.Layout, s.Get = 0, func(ctx context.Context, tx any, id int64) (account, error) {
				if ctx.Value(mark{}) != nil && polls.Add(1) == 2 { // the first is the waiter's own read
					close(stuck)
					<-unstick
				}
				return get(ctx, tx, id)
			}
		}})
		defer close(unstick)
		w.awaitDone(context.WithValue(w.ctx, mark{}, true), v, 3)
		receive(w, stuck)

		ctx, cancel := context.WithTimeout(w.ctx, 20*time.Second)
		defer cancel()
		wait := w.awaitDone(ctx, v, 1)
		w.ok(failed(v.accounts.Update(w.ctx, 1, status("done"))))
		w.ok(wait())
	})
}

func TestAWaiterSeesOnlyItsOwnTenantsRows(t *testing.T) {
	each(t, func(w *world) {
		w.sql("UPDATE accounts SET owner = name")
		v := w.open(setup{accounts: occ.TableConfig[account]{TenantColumn: "owner"}})
		one, two := occ.WithTenant(w.ctx, "one"), occ.WithTenant(w.ctx, "two")
		w.is(w.awaitDone(w.ctx, v, 1)(), occ.ErrInvalid)
		w.is(w.awaitDone(two, v, 1)(), occ.ErrNotFound)
		first, second := w.awaitDone(one, v, 1), w.awaitDone(two, v, 2)
		w.sql("UPDATE accounts SET status = 'done', owner = 'one', version = version + 1")
		w.ok(first())
		w.is(second(), occ.ErrNotFound)
	})
}

func TestAWaiterSeesAChangeThatLeavesTheVersion(t *testing.T) {
	each(t, func(w *world) {
		w.sql("CREATE TABLE states (name varchar(255) PRIMARY KEY)", "ALTER TABLE accounts MODIFY status varchar(255) NOT NULL",
			"INSERT INTO states VALUES ('new')", "ALTER TABLE accounts ADD FOREIGN KEY (status) REFERENCES states (name) ON UPDATE CASCADE")
		ctx, cancel := context.WithTimeout(w.ctx, 20*time.Second)
		defer cancel()
		wait := w.awaitDone(ctx, w.open(setup{}), 1)
		w.sql("UPDATE states SET name = 'done'")
		w.ok(wait())
	}, "mysql")
}

func TestAWaitForAReviewEndsHoweverThatCloses(t *testing.T) {
	each(t, func(w *world) {
		waiting := make(chan struct{}, 1)
		d, other := w.desk(setup{config: occ.Config{Trace: func(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
			if span.Op == occ.OpWait {
				waiting <- struct{}{}
			}
			return ctx, func(occ.Outcome) {}
		}}}), w.desk(setup{})
		for i, c := range []struct {
			want   occ.ReviewState
			settle func(occ.Review) error
		}{
			{occ.ReviewApproved, func(r occ.Review) error { return d.approve(r) }},
			{occ.ReviewApproved, func(r occ.Review) error { return other.approve(r) }},
			{occ.ReviewRejected, func(r occ.Review) error { return other.Reject(w.ctx, r.ID, "reviewer", "no") }},
			{occ.ReviewExpired, func(occ.Review) error { w.sql("UPDATE occ_reviews SET expires_at = 1"); return nil }},
		} {
			r := d.propose(status(fmt.Sprint(i)))
			var closed occ.Review
			wait := start(func() (err error) {
				closed, err = d.WaitForReview(w.ctx, strings.ToUpper(r.ID))
				return err
			})
			receive(w, waiting)
			w.ok(c.settle(d.show(r.ID)))
			w.ok(wait())
			w.equal("the review", []any{closed.ID, closed.State}, []any{r.ID, c.want})
		}
		r := other.propose(status("open"))
		w.is(failed(other.WaitForReview(occ.WithTenant(w.ctx, "stranger"), r.ID)), occ.ErrNotFound)
		w.is(failed(other.WaitForReview(w.ctx, strings.Repeat("0", len(r.ID)))), occ.ErrNotFound)
		brief, cancel := context.WithTimeout(w.ctx, 300*time.Millisecond)
		defer cancel()
		w.is(failed(other.WaitForReview(brief, r.ID)), context.DeadlineExceeded)
	})
}

func TestAClaimThatWaitsGetsARowThatIsAddedOrReleased(t *testing.T) {
	each(t, func(w *world) {
		v, other := w.open(setup{}), w.open(setup{})
		w.sql("UPDATE accounts SET status = 'done' WHERE id > 1")
		held := w.acquire(w.ctx, other, taskOne)
		for name, offer := range map[string]func(){
			"inserted": func() { w.ok(failed(v.accounts.Insert(w.ctx, newAccount("inserted")))) },
			"plain":    func() { w.sql("INSERT INTO accounts (name) VALUES ('plain')") },
			"one":      func() { w.ok(other.Release(w.ctx, held.Token, false)) },
		} {
			tasks, looked := w.lookingFor("status = 'new'")
			wait := start(func() error {
				return v.accounts.Claim(w.ctx, tasks, func(ctx context.Context, a account) error {
					w.equal("the row", a.Name, name)
					return failed(v.accounts.Update(ctx, a.ID, status("done")))
				}, occ.WaitToClaim())
			})
			receive(w, looked)
			offer()
			w.ok(wait())
		}
	})
}

func TestIdleWorkersLookOneAtATimeAndABusyTableDoesNotHurryThem(t *testing.T) {
	each(t, func(w *world) {
		const workers = 8
		v := w.open(setup{})
		ctx, cancel := context.WithCancel(w.ctx)
		var looking, overlaps, looks atomic.Int64
		idling := barrier(workers + 1)
		wait := start(func() error {
			return errors.Join(together(workers, func(int) error {
				asked := 0
				return v.accounts.Claim(ctx, func(context.Context, any, int) ([]int64, error) {
					if asked++; asked == 1 {
						idling()
						return nil, nil
					}
					looks.Add(1)
					if looking.Add(1) > 1 {
						overlaps.Add(1)
					}
					defer looking.Add(-1)
					return nil, slowly(time.Millisecond, add(0))(w.ctx, &account{})
				}, w.unclaimable, occ.WaitToClaim())
			})...)
		})
		idling()
		began := time.Now()
		for time.Since(began) < time.Second {
			w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
		}
		cancel()
		w.is(wait(), occ.ErrNothingToClaim)
		w.equal("looks that overlapped", overlaps.Load(), 0)
		if each := float64(looks.Load()) / workers / time.Since(began).Seconds(); each > 20 {
			w.Fatalf("each looked %.0f times a second", each)
		}
	}, "pgx", "sqlite")
}

// rate returns the messages a second that pass through a proxy.
func rate(proxy *netfault.Proxy) float64 {
	began := time.Now()
	return float64(proxy.Measure(func() { time.Sleep(time.Second) }).Messages) / time.Since(began).Seconds()
}

// watchPool has the proxy note the most connections that a service uses at once.
func watchPool(proxy *netfault.Proxy, v *service) *atomic.Int64 {
	var most atomic.Int64
	proxy.Intercept(func() netfault.Fault {
		if n := int64(v.inUse()); n > most.Load() {
			most.Store(n)
		}
		return netfault.Fault{}
	})
	return &most
}

// staysCheap checks that a service's waiters settle at 100 round trips a second on one connection.
func (w *world) staysCheap(proxy *netfault.Proxy, v *service) {
	w.Helper()
	var trips float64
	var most *atomic.Int64
	// The waiters' own first reads and the sweep have to end, which takes long on a slow machine.
	for began := time.Now(); most == nil || time.Since(began) < patience/3; {
		most = watchPool(proxy, v)
		if trips = rate(proxy); trips > 0 && trips <= 100 && most.Load() <= 1 {
			w.Logf("%.0f round trips a second", trips)
			return
		}
	}
	w.Fatalf("%.0f round trips a second, on %d connections", trips, most.Load())
}

func TestAThousandWaitersCostAHundredRoundTripsASecondAtMostAndNoneCostNothing(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(1000)
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		var waits []func() error
		for id := range int64(1000) {
			waits = append(waits, w.awaitDone(w.ctx, v, id+1))
		}
		w.staysCheap(proxy, v)
		w.sql("UPDATE accounts SET status = 'done', version = version + 1")
		for _, wait := range waits {
			w.ok(wait())
		}
		w.equal("round trips a second once all have gone", rate(proxy), 0.0)
	}, servers...)
}

func TestAThousandWaitersOnSQLiteAreAllWoken(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(1000)
		v := w.open(setup{})
		var waits []func() error
		for id := range int64(1000) {
			waits = append(waits, w.awaitDone(w.ctx, v, id+1))
		}
		w.sql("UPDATE accounts SET status = 'done', version = version + 1")
		for _, wait := range waits {
			w.ok(wait())
		}
	}, "sqlite")
}

// holdTurns has another process add 1 to accounts 1 to n, and hold their turns until release is
// called. The tickets need no renewal, so they last however slow the machine is.
func (w *world) holdTurns(n int64) (release func()) {
	w.Helper()
	other := w.open(setup{})
	w.sql("CREATE TABLE tickets AS SELECT * FROM occ_turns")
	for id := range n {
		w.ok(failed(other.accounts.Update(w.ctx, id+1, func(_ context.Context, a *account) error {
			w.sql("INSERT INTO tickets SELECT * FROM occ_turns WHERE queue NOT IN (SELECT queue FROM tickets)")
			a.Balance++
			return nil
		}, occ.TakeTurn())))
	}
	w.rows("tickets", n)

	farOff := fmt.Sprint(time.Now().Add(time.Hour).UnixMicro())
	w.sql("UPDATE tickets SET expires_at = "+farOff, "DELETE FROM occ_turns", "INSERT INTO occ_turns SELECT * FROM tickets")
	return func() { w.sql("DELETE FROM occ_turns WHERE holder IN (SELECT holder FROM tickets)") }
}

func TestWaitersForTheTurnsOfTwoHundredRowsCostAHundredRoundTripsASecondAtMost(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(200)
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		release := w.holdTurns(200)

		// A call whose look at the queue fails, or takes many seconds, goes on without its turn.
		// Such a call starts again here, so that all 200 are waiting when the cost is measured.
		var released atomic.Bool
		deposit := func(_ context.Context, a *account) error {
			if !released.Load() {
				return errRefused
			}
			a.Balance++
			return nil
		}
		wait := start(func() error {
			return errors.Join(together(200, func(i int) error {
				for {
					_, err := v.accounts.Update(w.ctx, int64(i+1), deposit)
					if !errors.Is(err, errRefused) {
						return err
					}
				}
			})...)
		})
		w.until("SELECT count(*) FROM occ_turns", 400)
		w.staysCheap(proxy, v)

		released.Store(true)
		release()
		w.ok(wait())
		w.rows("accounts WHERE balance = 102", 200)
	}, servers...)
}

func TestTheLeasesOfManyWorkersAreRenewedTogether(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(200)
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		running, finish := make(chan struct{}), make(chan struct{})
		var waits []func() error
		for range 200 {
			waits = append(waits, start(func() error {
				return v.accounts.Claim(w.ctx, openTasks, func(ctx context.Context, _ account) error {
					running <- struct{}{}
					select {
					case <-finish:
					case <-ctx.Done():
					}
					return ctx.Err()
				}, occ.LeaseFor(4*time.Second))
			}))
			receive(w, running)
		}
		w.staysCheap(proxy, v)
		w.sql("DELETE FROM occ_leases WHERE row_key = '1'")
		w.is(waits[0](), occ.ErrLeaseLost)
		close(finish)
		for _, wait := range waits[1:] {
			w.ok(wait())
		}
	}, "pgx", "mysql")
}
