package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// cutAt cuts the nth message from now. It reports whether there were that many.
func cutAt(p *netfault.Proxy, n int64, fault netfault.Fault) (happened func() bool) {
	var messages atomic.Int64
	p.Intercept(func() netfault.Fault {
		if messages.Add(1) == n {
			return fault
		}
		return netfault.Fault{}
	})
	return func() bool {
		p.Intercept(nil)
		return messages.Load() >= n
	}
}

// late is a cut whose message reaches the server when the call has returned, or
// after 30 ms if the call is waiting for it.
func late() (fault netfault.Fault, deliver func()) {
	after := make(chan struct{})
	deliver = sync.OnceFunc(func() { close(after) })
	time.AfterFunc(30*time.Millisecond, deliver)
	return netfault.Fault{Cut: true, Deliver: true, After: after}, deliver
}

func TestACutAtAnyMessageOfACommitAppliesItOnce(t *testing.T) {
	eachDriver(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		serial := 0
		update := func(options ...occ.Option) func(func()) error {
			return func(arm func()) error {
				res, err := v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Balance++; arm() }), options...)
				if err == nil && (res.Attempts != 1 || res.Replayed || res.Row.Version != res.Version || res.Row.Balance != res.Version+99) {
					return fmt.Errorf("a wrong result: %+v", res)
				}
				return err
			}
		}
		touch := func(options ...occ.Option) func(func()) error {
			return func(arm func()) error {
				return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
					defer arm()
					return failed(v.accounts.In(work).Touch(ctx, 2))
				}, options...))
			}
		}
		for name, call := range map[string]func(arm func()) error{
			"update":     update(),
			"locked":     update(occ.Lock(time.Minute)),
			"depends on": update(occ.DependsOn()),
			"keyed":      func(arm func()) error { return update(occ.Idempotent(fmt.Sprint(serial), nil))(arm) },
			"insert": func(arm func()) error {
				arm()
				res, err := v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
					return newAccount(fmt.Sprint("n", rand.Uint64()))(ctx, tx) // nothing but occ keeps it from landing twice
				})
				return errors.Join(err, failed(v.accounts.Get(w.ctx, res.Row.ID)))
			},
			"work":        touch(),
			"locked work": touch(occ.Lock(time.Minute)),
		} {
			for _, kind := range []string{"before", "after", "late"} {
				for n, more := int64(1), true; more; n++ {
					serial++
					audited := w.number("SELECT count(*) FROM occ_audit")
					var happened func() bool
					deliver := func() {}
					err := call(sync.OnceFunc(func() {
						fault := netfault.Fault{Cut: true, Deliver: kind == "after"}
						if kind == "late" {
							fault, deliver = late()
						}
						happened = cutAt(proxy, n, fault)
					}))
					more = happened()
					deliver()
					proxy.Settle()
					if got := w.number("SELECT count(*) FROM occ_audit") - audited; err != nil || got != 1 {
						w.Fatalf("%s, cut %s message %d: %d writes, error %v", name, kind, n, got, err)
					}
				}
			}
		}
		updates := w.number("SELECT sum(version - 1) FROM accounts WHERE id <= 3")
		inserts := w.number("SELECT count(*) FROM accounts WHERE id > 3")
		w.equal("writes", updates+inserts, w.number("SELECT count(*) FROM occ_audit"))
		w.equal("the sum of the new rows' versions, less those that they were inserted with",
			w.number("SELECT (SELECT sum(version) FROM accounts WHERE id > 3) - sum(version_after) FROM occ_audit WHERE operation = 'insert'"), 0)
	}, servers...)
}

func TestALostReplyThatLeftNoTraceIsAnUnknownOutcome(t *testing.T) {
	eachDriver(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL, accounts: occ.TableConfig[account]{NoAudit: true}})
		unknown := 0
		for n, more, balance := int64(1), true, int64(100); more || n < 4; n++ {
			w.ok(failed(v.accounts.Update(w.ctx, 2, add(1)))) // so that the messages are the same each time
			var happened func() bool
			err := failed(v.accounts.Update(w.ctx, 1, set(func(a *account) {
				a.Balance++
				happened = cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: true})
			})))
			if more = happened(); err != nil {
				w.is(err, occ.ErrUnknownOutcome)
				unknown++
			}
			balance++
			w.holds(1, balance, balance-99)
		}
		w.equal("some outcome was unknown", unknown > 0, true)
	}, servers...)
}

func TestAnOutcomeThatCannotBeFoundOutIsUnknownAndTheKeySettlesIt(t *testing.T) {
	eachDriver(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		for n := int64(1); ; n++ {
			w.ok(failed(v.accounts.Update(w.ctx, 2, add(1), occ.Idempotent(fmt.Sprint("warm", n), nil))))
			ctx, cancel := context.WithCancel(w.ctx)
			var messages atomic.Int64
			key := occ.Idempotent(fmt.Sprint(n), nil)
			err := failed(v.accounts.Update(ctx, 1, set(func(a *account) {
				a.Balance++
				proxy.Intercept(func() netfault.Fault { // the network goes down for good at message n
					m := messages.Add(1)
					if m > n {
						cancel()
					}
					return netfault.Fault{Cut: m >= n, Deliver: m == n}
				})
			}), key))
			cancel()
			proxy.Intercept(nil)
			proxy.Settle()
			written := w.number("SELECT balance FROM accounts WHERE id = 1") == 100+n
			if written {
				w.is(err, occ.ErrUnknownOutcome)
				w.equal("it passes for a cancellation", errors.Is(err, context.Canceled), false)
			}
			res, err := v.accounts.Update(w.ctx, 1, add(1), key)
			w.ok(err)
			w.equal("replayed", res.Replayed, written)
			if w.holds(1, 100+n, 1+n); written {
				return
			}
		}
	}, servers...)
}

func TestAThousandDepositsThroughABadNetworkApplyExactlyOnce(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		var (
			mu     sync.Mutex
			random = rand.New(rand.NewPCG(1, 2))
			cuts   int
		)
		proxy.Intercept(func() (fault netfault.Fault) {
			mu.Lock()
			defer mu.Unlock()
			switch random.IntN(120) {
			case 0:
				fault = netfault.Fault{Cut: true}
			case 1:
				fault = netfault.Fault{Cut: true, Deliver: true}
			case 2:
				fault, _ = late()
			default:
				return fault
			}
			cuts++
			return fault
		})
		w.ok(errors.Join(together(8, func(worker int) error {
			for i := worker; i < 1000; i += 8 {
				for tries := 0; ; tries++ {
					_, err := v.accounts.Update(w.ctx, int64(1+i%3), add(1), occ.Idempotent(fmt.Sprint(i), 1))
					if err == nil {
						break
					} else if tries == 50 {
						return err
					}
				}
			}
			return nil
		})...))
		proxy.Intercept(nil)
		proxy.Settle()
		w.equal("the money", w.number("SELECT sum(balance) FROM accounts"), 1300)
		w.rows("occ_audit", 1000)
		mu.Lock()
		defer mu.Unlock()
		w.equal("there were cuts", cuts > 20, true)
	}, servers...)
}

func TestAQuietUpdateWithKeyAndAuditIsTwoRoundTrips(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL, poolSize: 1})
		fewest := int64(99) // the first prepares, and a pool may ping an idle connection
		for i := range 4 {
			var messages atomic.Int64
			proxy.Intercept(func() netfault.Fault { messages.Add(1); return netfault.Fault{} })
			w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent(fmt.Sprint(i), i))))
			fewest = min(fewest, messages.Load())
		}
		w.equal("round trips", fewest, 2)
		w.rows("occ_audit", 4)
		w.rows("occ_keys", 4)
	}, "pgx", "pgx-stdlib", "pgbouncer")
}
