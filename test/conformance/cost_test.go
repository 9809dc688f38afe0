package conformance

import (
	"cmp"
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

// No call starves, overruns its context, or reads or keeps more than its job needs.

// slow is a decision's time beside that of a write.
const slow = 300 * time.Millisecond

// keepWriting makes a write again and again. Stop returns the first error.
func (w *world) keepWriting(write func(n int) error) (stop func() error) {
	var stopped atomic.Bool
	wait := start(func() (err error) {
		for n := 0; err == nil && !stopped.Load(); n++ {
			err = slowly(slow/20, func(context.Context, *account) error { return write(n) })(w.ctx, nil)
		}
		return err
	})
	stop = sync.OnceValue(func() error {
		stopped.Store(true)
		return wait()
	})
	w.Cleanup(func() { _ = stop() })
	return stop
}

func TestASlowDecisionOnAGuardFinishesWhileItsChildrenAreWritten(t *testing.T) {
	each(t, func(w *world) {
		agent, other := w.capped(setup{}), w.capped(setup{})
		w.ok(failed(other.items.Insert(w.ctx, newItem(1, "a", 0))))
		for name, write := range map[string]func(int) error{
			"inserted": func(n int) error { return failed(other.items.Insert(w.ctx, newItem(1, fmt.Sprint(n), 0))) },
			"updated": func(int) error {
				return failed(other.items.Update(w.ctx, itemKey{AccountID: 1, Name: "a"}, func(_ context.Context, i *item) error {
					i.Amount = 1 - i.Amount
					return nil
				}))
			},
		} {
			stop := w.keepWriting(write)
			w.ok(errors.Join(failed(agent.accounts.Update(w.ctx, 1, slowly(slow, status(name)), occ.MaxAttempts(5))), stop()))
		}
	}, "pgx", "mysql", "sqlite")
}

func (w *world) addAccounts(upTo int) {
	for id := 4; id <= upTo; id++ {
		w.sql(fmt.Sprintf("INSERT INTO accounts (id, name) VALUES (%d, '%[1]d')", id))
	}
}

// across runs a decision on the last of accounts 1 to n, having read them all.
func (v *service) across(ctx context.Context, n int64, decide decision, options ...occ.Option) error {
	return failed(v.Work(ctx, func(ctx context.Context, work *occ.Work) (err error) {
		var a *account
		for id := int64(1); id <= n; id++ {
			if a, err = v.accounts.In(work).Get(ctx, id); err != nil {
				return err
			}
		}
		return decide(ctx, a)
	}, options...))
}

func TestAWorkOnManyRowsFinishesThoughItsLastAreBusy(t *testing.T) {
	each(t, func(w *world) {
		w.addAccounts(40)
		agent, other := w.open(setup{}), w.open(setup{})
		busy := func(id int64) func() error {
			return w.keepWriting(func(int) error { return failed(other.accounts.Update(w.ctx, id, add(1))) })
		}
		stop39, stop40 := busy(39), busy(40)
		w.ok(errors.Join(agent.across(w.ctx, 40, slowly(slow, status("done")), occ.MaxAttempts(5)), stop39(), stop40()))
	}, "pgx", "mysql", "sqlite")
}

func TestAWorkWithManyTurnsEndsWithItsContextThoughThePoolIsExhausted(t *testing.T) {
	each(t, func(w *world) {
		w.addAccounts(12)
		v := w.open(setup{poolSize: 1})
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		var (
			release func(bool) error
			ended   time.Time
		)
		w.is(v.across(ctx, 12, func(ctx context.Context, a *account) error {
			_, release = v.begin(0)
			cancel()
			ended = time.Now()
			return add(1)(ctx, a)
		}, occ.TakeTurn()), context.Canceled)
		w.equal("it was many seconds late", time.Since(ended) > 10*time.Second, false)
		w.ok(release(false))
	}, "pgx", "mysql", "sqlite")
}

func TestACallFarDownADecisionsStackDoesNotWaitForIt(t *testing.T) {
	each(t, func(w *world) {
		config, waits := patient()
		config.MaxHold = 2 * time.Second
		v := w.open(setup{config: config})
		var descend func(depth int) error
		descend = func(depth int) error {
			if depth > 0 {
				return descend(depth - 1)
			}
			return failed(v.accounts.Update(w.ctx, 1, add(1)))
		}
		for _, depth := range []int{300, 20_000} {
			w.ok(failed(v.accounts.Update(w.ctx, 1, func(context.Context, *account) error { return descend(depth) }, occ.TakeTurn())))
		}
		w.equal("waits, but for the holders' own turns", len(waits)-2, 0)
	}, "sqlite")
}

func TestGoroutinesOfOneWorkReadSideBySide(t *testing.T) {
	each(t, func(w *world) {
		var duringRead atomic.Pointer[func() error]
		v := w.open(setup{spec: func(s *accountSpec) {
			get := s.Get
			s.Get = func(ctx context.Context, tx any, id int64) (account, error) {
				if fn := duringRead.Swap(nil); fn != nil {
					if err := (*fn)(); err != nil {
						return account{}, err
					}
				}
				return get(ctx, tx, id)
			}
		}})
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			done := make(chan error, 1)
			duringRead.Store(new(func() error {
				go func() { done <- failed(v.accounts.In(work).Get(ctx, 2)) }()
				select {
				case err := <-done:
					return err
				case <-time.After(20 * time.Second):
					return errors.New("the other read waits for this one")
				}
			}))
			w.ok(failed(v.accounts.In(work).Get(ctx, 1)))

			// And those that ask for one row at once get the same.
			rows := make([]*account, 8)
			w.ok(errors.Join(together(len(rows), func(i int) (err error) {
				rows[i], err = v.accounts.In(work).Get(ctx, 3)
				return err
			})...))
			for _, a := range rows {
				a.Balance++
			}
			return nil
		})))
		w.holds(3, 108, 2)
	}, "pgx", "mysql", "sqlite")
}

// large is the size of a value beside which all else that a call reads is little.
const large = 100_000

func largeNote(n int) decision {
	return set(func(a *account) { a.Note = new(fmt.Sprint(n, strings.Repeat("x", large))) })
}

// metered returns a setup with room for large notes, and a check of how many of them a call receives.
func (w *world) metered() (s setup, proxy *netfault.Proxy, readsAtMost func(what string, values int64, call func() error)) {
	w.alter(dialects{mysql: []string{"ALTER TABLE accounts MODIFY note LONGTEXT"}})
	proxy = netfault.New(w, w.url)
	s = setup{url: proxy.URL, accounts: occ.TableConfig[account]{AuditValues: []string{"note"}}}
	return s, proxy, func(what string, values int64, call func() error) {
		w.Helper()
		if got := proxy.Measure(func() { w.ok(call()) }).Received; got > values*large+large/2 {
			w.Errorf("%s received %d large values, want at most %d", what, got/large, values)
		}
	}
}

func TestALongHistoryOfLargeValuesIsNotReadForNothing(t *testing.T) {
	each(t, func(w *world) {
		s, proxy, readsAtMost := w.metered()
		v := w.capped(s)
		for n := range 30 {
			w.ok(failed(v.accounts.Update(w.ctx, 1, largeNote(n), as("a"))))
		}
		// An entry has two values, and PostgreSQL may send it in hex.
		readsAtMost("a stale IfVersion", 6, func() error {
			e, _ := errors.AsType[*occ.ConflictError](failed(v.accounts.Update(w.ctx, 1, w.never, occ.IfVersion(1))))
			w.equal("the winner", e.Winner.Actor.ID, "a")
			return nil
		})
		readsAtMost("one entry of a row", 10, func() error { return failed(v.accounts.History(w.ctx, 1, occ.Page{Limit: 1})) })
		readsAtMost("one entry of an actor", 8, func() error { return failed(v.History(w.ctx, occ.HistoryQuery{Actor: "a", Page: occ.Page{Limit: 1}})) })
		readsAtMost("a child in the caller's transaction", 8, func() error {
			tx, end := v.begin(0)
			return errors.Join(failed(v.items.WithTx(tx).Insert(w.ctx, newItem(1, "a", 1))), end(true))
		})
		for n, more := int64(1), true; more; n++ {
			readsAtMost("an update whose reply is lost", 15, func() error {
				var happened func() bool
				defer func() { more = happened() }()
				return failed(v.accounts.Update(w.ctx, 1, set(func(a *account) {
					a.Balance++
					happened = cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: true})
				})))
			})
		}
		d := w.desk(s)
		r := d.propose(status("held"))
		readsAtMost("a review with one write since", 10, func() error { return failed(d.Review(w.ctx, r.ID)) })
	}, "pgx", "libpq", "mysql")
}

func TestAListOfReviewsReadsNoValues(t *testing.T) {
	each(t, func(w *world) {
		s, _, readsAtMost := w.metered()
		d := w.desk(s)
		for n := range 10 {
			d.propose(largeNote(n))
		}
		for _, q := range []occ.ReviewQuery{{Page: occ.Page{Limit: 1}}, {}, {Table: "items"}, {Actor: "nobody"}} {
			readsAtMost(fmt.Sprintf("%+v", q), 0, func() error { return failed(d.Reviews(w.ctx, q)) })
		}
	}, "pgx", "libpq", "mysql")
}

func TestReviewsAreReadWithoutAWrite(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		expired, superseded := d.propose(status("one")), d.propose(status("two"), occ.Idempotent("k", nil))
		w.ok(failed(d.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("k", nil))))
		open := d.propose(status("three"))
		w.sql(fmt.Sprint("UPDATE occ_reviews SET expires_at = 1 WHERE seen_version = ", expired.SeenVersion))

		readOnly := map[string]string{"pgx": "default_transaction_read_only=on", "mysql": "transaction_read_only=1", "mariadb": "tx_read_only=1"}
		reader := w.connect(setup{url: w.under(cmp.Or(readOnly[w.name], "PRAGMA query_only=on"))})
		for state, want := range map[occ.ReviewState]occ.Review{occ.ReviewOpen: open, occ.ReviewExpired: expired, occ.ReviewSuperseded: superseded} {
			list, err := reader.Reviews(w.ctx, occ.ReviewQuery{State: state})
			w.ok(err)
			w.equal(string(state)+" reviews", len(list.Reviews), 1)
			w.equal("the review", []any{list.Reviews[0].ID, list.Reviews[0].State}, []any{want.ID, state})
		}
	}, "pgx", "mysql", "sqlite")
}

func TestTheKeysOfAShortDailyJobDoNotPileUp(t *testing.T) {
	each(t, func(w *world) {
		const daily = 1500
		for day := range 2 {
			v := w.open(setup{})
			for n := range daily {
				w.ok(failed(v.items.Insert(w.ctx, newItem(1, fmt.Sprint(day, n), 1))))
			}
			w.ok(v.Close())
			w.sql("UPDATE occ_keys SET expires_at = 1")
		}
		if kept := w.number("SELECT count(*) FROM occ_keys"); kept > daily {
			w.Errorf("%d keys are kept, where one day makes %d", kept, daily)
		}
	}, "pgx", "mariadb")
}

func TestASweepSparesAnOldLeaseThatIsTakenMeanwhile(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for id := range int64(2) {
			_, _, err := v.accounts.Acquire(w.ctx, offering(id+1))
			w.ok(err)
		}
		w.sql("UPDATE occ_leases SET held_until = 1, expires_at = 1")
		taker, end := v.begin(0)
		w.ok(exec(w.ctx, taker, "UPDATE occ_leases SET held_until = 9e15, expires_at = 9e15 WHERE row_key = '1'"))
		fresh := w.connect(setup{})
		wait := w.overtake(func() error { return fresh.Migrate(w.ctx) }) // which sweeps
		w.ok(end(true))
		w.ok(wait())
		w.rows("occ_leases WHERE row_key = '1'", 1)
	}, "pgx", "mysql")
}
