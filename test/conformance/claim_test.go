package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	sqlitestore "github.com/occkit/occkit/test/conformance/store/sqlite"
)

type candidates = func(ctx context.Context, tx any, limit int) ([]int64, error)

// listing returns the query for the accounts that meet a condition, lowest first.
func listing(condition string) candidates {
	return func(ctx context.Context, tx any, limit int) (ids []int64, _ error) {
		query := fmt.Sprintf("SELECT id FROM accounts WHERE %s ORDER BY id LIMIT %d", condition, limit)
		if db, ok := tx.(pgxstore.DBTX); ok {
			rows, _ := db.Query(ctx, query) // its error is in rows too
			return pgx.CollectRows(rows, pgx.RowTo[int64])
		}
		rows, err := tx.(sqlitestore.DBTX).QueryContext(ctx, query)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		for rows.Next() {
			ids = append(ids, 0)
			if err := rows.Scan(&ids[len(ids)-1]); err != nil {
				return nil, err
			}
		}
		return ids, rows.Err()
	}
}

// The tasks of these tests are the accounts that are new.
var openTasks, taskOne = listing("status = 'new'"), listing("status = 'new' AND id = 1")

// addTasks brings the accounts from 3 to n.
func (w *world) addTasks(n int) {
	w.Helper()
	var rows []string
	for id := 4; id <= n; id++ {
		rows = append(rows, fmt.Sprintf("(%d, 'task %[1]d', 100)", id))
	}
	w.sql("INSERT INTO accounts (id, name, balance) VALUES " + strings.Join(rows, ", "))
}

func (w *world) unclaimable(_ context.Context, a account) error {
	w.Errorf("account %d was claimed, and should not have been", a.ID)
	return errRefused
}

func idle(context.Context, account) error { return nil }

func actor(ctx context.Context, id string) context.Context {
	return occ.WithActor(ctx, occ.Actor{ID: id})
}

// acquire takes a lease that nobody renews.
func (w *world) acquire(ctx context.Context, v *service, from candidates, options ...occ.Option) occ.Lease {
	w.Helper()
	_, l, err := v.accounts.Acquire(ctx, from, options...)
	w.ok(err)
	return l
}

// lapse makes every lease run out.
func (w *world) lapse() { w.sql("UPDATE occ_leases SET held_until = 1") }

func (w *world) leased(ctx context.Context, v *service) (keys []string) {
	w.Helper()
	list, err := v.Leases(ctx, occ.LeaseQuery{})
	w.ok(err)
	for _, l := range list.Leases {
		keys = append(keys, l.Key)
	}
	slices.Sort(keys)
	return keys
}

func TestThirtyTwoWorkersOnFourDBsRunTwoThousandTasksOnceEach(t *testing.T) {
	const tasks = 2000
	eachUnderLoad(t, func(w *world) {
		w.addTasks(tasks)
		w.beforeAdoption("accounts", "UPDATE accounts SET version = 1")
		var (
			replicas        [4]*service
			runs, decisions atomic.Int64
		)
		for i := range replicas {
			replicas[i] = w.open(setup{poolSize: 2})
		}
		errs := together(32, func(i int) (err error) {
			for v := replicas[i%4]; err == nil; {
				err = v.accounts.Claim(w.ctx, openTasks, func(ctx context.Context, a account) error {
					runs.Add(1)
					return failed(v.accounts.Update(ctx, a.ID, set(func(a *account) {
						decisions.Add(1)
						a.Status, a.Balance = "done", a.Balance+1
					})))
				})
			}
			return err
		})
		if count(errs, occ.ErrNothingToClaim) != 32 {
			w.Fatal(errors.Join(errs...))
		}
		w.equal("runs and decisions", []int64{runs.Load(), decisions.Load()}, []int64{tasks, tasks})
		w.rows("accounts WHERE status = 'done' AND balance = 101 AND version = 2", tasks)
		w.rows("occ_leases", 0)
	})
}

func TestAClaimTakesTheBestRowAndHoldsNeitherAConnectionNorAVersion(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{poolSize: 1})
		w.ok(v.accounts.Claim(actor(w.ctx, "worker"), openTasks, func(ctx context.Context, a account) error {
			l := occ.LeaseFrom(ctx)
			w.equal("the row and its lease", []any{a.Name, l.Table, l.Key, l.Actor, l.Unfinished}, []any{"one", "accounts", "1", "worker", 0})
			w.equal("it lasts for half a minute", time.Until(l.Expires).Round(30*time.Second), 30*time.Second)
			w.equal("leases, read with the pool's one connection", w.leased(w.ctx, v), []string{"1"})
			w.is(v.accounts.Claim(w.ctx, taskOne, w.unclaimable), occ.ErrNothingToClaim)
			w.holds(1, 100, 1)
			return failed(v.accounts.Update(w.ctx, 1, status("cancelled"), as("a person")))
		}))
		w.rows("occ_leases", 0)
		w.equal("the lease of any other context", occ.LeaseFrom(w.ctx), occ.Lease{})
	})
}

func TestAClaimAsksForMoreCandidatesUntilAllAreTaken(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(70)
		v := w.open(setup{})
		for id := 1; id < 70; id++ {
			w.equal("the next lease", w.acquire(w.ctx, v, openTasks).Key, fmt.Sprint(id))
		}
		w.equal("what a newcomer gets", w.acquire(w.ctx, w.open(setup{}), openTasks).Key, "70")
		w.is(w.open(setup{}).accounts.Claim(w.ctx, openTasks, w.unclaimable), occ.ErrNothingToClaim)
	})
}

func TestARowThatIsDoneByTheTimeItsLeaseIsHeldIsNotRun(t *testing.T) {
	each(t, func(w *world) {
		v, other := w.open(setup{}), w.open(setup{})
		finish := sync.OnceFunc(func() {
			w.ok(other.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, a account) error {
				return failed(other.accounts.Update(ctx, a.ID, status("done")))
			}))
		})
		l := w.acquire(w.ctx, v, func(ctx context.Context, tx any, limit int) ([]int64, error) {
			defer finish()
			return listing("status = 'new' AND id < 3")(ctx, tx, limit)
		})
		w.equal("the claim", l.Key, "2")
		w.rows("occ_leases", 1)
	})
}

func TestAClaimWhoseLeasePassesOnBeforeItsFunctionStartsDoesNotRun(t *testing.T) {
	each(t, func(w *world) {
		v, other, asked := w.open(setup{}), w.open(setup{}), 0
		w.is(v.accounts.Claim(w.ctx, func(ctx context.Context, tx any, limit int) ([]int64, error) {
			if asked++; asked == 2 { // a query that is slower than the lease
				w.acquire(w.ctx, other, taskOne, occ.WaitToClaim())
			}
			return taskOne(ctx, tx, limit)
		}, w.unclaimable, occ.LeaseFor(100*time.Millisecond)), occ.ErrNothingToClaim)
	})
}

func TestClaimsThatFailPanicOrLapseAreCountedUntilOneFinishes(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var counts []int
		claim := func(end func() error) error {
			return v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, _ account) error {
				counts = append(counts, occ.LeaseFrom(ctx).Unfinished)
				return end()
			})
		}
		w.is(claim(func() error { return errRefused }), errRefused)
		func() {
			defer func() { w.equal("the panic", recover(), "poison") }()
			w.ok(claim(func() error { panic("poison") }))
		}()
		counts = append(counts, w.acquire(w.ctx, v, taskOne).Unfinished)
		w.lapse()

		asked := 0 // A claim that is given up before its function runs does not count.
		w.is(v.accounts.Claim(w.ctx, func(ctx context.Context, tx any, limit int) ([]int64, error) {
			if asked++; asked == 2 {
				return nil, errRefused
			}
			return taskOne(ctx, tx, limit)
		}, w.unclaimable), errRefused)

		w.ok(claim(func() error { return nil }))
		w.ok(claim(func() error { return nil }))
		w.equal("the counts", counts, []int{0, 1, 2, 3, 0})
	})
}

func TestAClaimEndsItsLeaseThoughItsContextHasEnded(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		ctx, cancel := context.WithCancel(w.ctx)
		err := v.accounts.Claim(ctx, taskOne, func(ctx context.Context, _ account) error {
			cancel()
			return ctx.Err()
		})
		w.equal("the error", err, context.Canceled)
		w.equal("leases", w.leased(w.ctx, v), []string(nil))
	})
}

func TestLeasesAreListedByTableAndInPagesWithoutTheirTokens(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(5)
		v := w.open(setup{})
		w.acquire(w.ctx, v, listing("id = 5"))
		w.lapse()
		want := map[string]occ.Lease{}
		for range 4 {
			l := w.acquire(w.ctx, v, openTasks, as("worker"))
			l.Token, l.Expires = "", time.Time{}
			want[l.Key] = l
		}
		got, pages := map[string]occ.Lease{}, 0
		for q := (occ.LeaseQuery{Table: "accounts", Page: occ.Page{Limit: 2}}); pages == 0 || q.Cursor != ""; pages++ {
			list, err := v.Leases(w.ctx, q)
			w.ok(err)
			for _, l := range list.Leases {
				w.equal("it is held", l.Expires.After(time.Now().Add(-time.Minute)), true)
				w.equal("it was taken before it runs out", l.Since.Before(l.Expires) && !l.Since.IsZero(), true)
				l.Since, l.Expires = time.Time{}, time.Time{}
				got[l.Key] = l
			}
			q.Cursor = list.Next
		}
		w.equal("the leases and the pages", []any{got, pages}, []any{want, 2})
		list, err := v.Leases(w.ctx, occ.LeaseQuery{Table: "items"})
		w.equal("those of another table", []any{list, err}, []any{occ.LeaseList{}, nil})
		w.is(failed(v.Leases(w.ctx, occ.LeaseQuery{Page: occ.Page{Cursor: "00"}})), occ.ErrInvalid)
	})
}

func TestAnOperatorAndATenantNeverHoldOneRow(t *testing.T) {
	each(t, func(w *world) {
		w.sql("UPDATE accounts SET owner = CASE id WHEN 2 THEN 'b' ELSE 'a' END")
		v := w.open(setup{accounts: occ.TableConfig[account]{TenantColumn: "owner"}})
		a, b := occ.WithTenant(w.ctx, "a"), occ.WithTenant(w.ctx, "b")
		operator := occ.AcrossTenants(actor(w.ctx, "pool"), "it serves all")

		w.is(v.accounts.Claim(w.ctx, openTasks, w.unclaimable), occ.ErrInvalid)
		w.equal("what a query of all rows gives b", w.acquire(b, v, openTasks).Key, "2")
		w.is(v.accounts.Claim(b, openTasks, w.unclaimable), occ.ErrNothingToClaim)
		w.acquire(a, v, taskOne)

		l := w.acquire(operator, v, openTasks)
		w.equal("the operator's lease", l.Key, "3")
		w.is(v.accounts.Claim(a, openTasks, w.unclaimable), occ.ErrNothingToClaim)
		w.equal("what each sees", [][]string{w.leased(a, v), w.leased(b, v), w.leased(operator, v), w.leased(w.ctx, v)},
			[][]string{{"1", "3"}, {"2"}, {"1", "2", "3"}, nil})
		w.ok(failed(v.accounts.Update(occ.WithLease(operator, l.Token), 3, add(1))))
		w.ok(v.Release(operator, l.Token, true))
		w.equal("what is left to a", w.acquire(a, v, openTasks).Key, "3")
	})
}

func TestAClaimRefusesWhatDoesNotApplyToIt(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, option := range []occ.Option{
			occ.LeaseFor(time.Millisecond), occ.LeaseFor(2 * time.Hour), occ.HoldFor(0), occ.Idempotent("k", nil),
			occ.IfVersion(1), occ.Lock(0), occ.MaxAttempts(2), occ.NoTurn(), occ.DependsOn("status"),
		} {
			w.is(v.accounts.Claim(w.ctx, openTasks, w.unclaimable, option), occ.ErrInvalid)
		}
		_, _, err := v.accounts.Acquire(w.ctx, openTasks, occ.HoldFor(time.Hour))
		w.is(err, occ.ErrInvalid)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.WaitToClaim())), occ.ErrInvalid)
		tx, _ := v.begin(0)
		w.is(v.accounts.WithTx(tx).Claim(w.ctx, openTasks, w.unclaimable), occ.ErrInvalid)
		w.rows("occ_leases", 0)
	}, "pgx", "sqlite")
}

func TestACutAtAnyMessageOfAClaimStillRunsItOnce(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		for _, deliver := range []bool{false, true} {
			for n, more := int64(1), true; more; n++ {
				w.ok(v.accounts.Claim(w.ctx, taskOne, idle)) // so that the messages are the same each time
				happened, runs := cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: deliver}), 0
				err := v.accounts.Claim(w.ctx, taskOne, func(context.Context, account) error { runs++; return nil })
				more = happened()
				proxy.Settle()
				w.equal(fmt.Sprint("the error and the runs, with a cut at message ", n), []any{err, runs}, []any{nil, 1})
				w.sql("DELETE FROM occ_leases") // a message that is delivered late may have left one
			}
		}
	}, servers...)
}
