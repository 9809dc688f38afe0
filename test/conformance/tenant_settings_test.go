package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// whoAmI is the query for all that the tests' settings set.
const whoAmI = "SELECT concat_ws(' ', current_user, nullif(current_setting('app.tenant', true), ''), current_setting('search_path'))"

func (w *world) whoIs(tx any) (who string) {
	w.Helper()
	w.ok(scan(w.ctx, tx, whoAmI, &who))
	return who
}

// withPath adds a search path to the settings of row security.
func (e *estate) withPath(ctx context.Context) map[string]string {
	settings := e.settings(ctx)
	settings["search_path"] = "public, pg_temp"
	return settings
}

func TestSettingsHoldForTheServicesOwnQueriesAndOutliveNoCall(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		var v *service
		inside := map[string]string{}
		v = e.serve(setup{poolSize: 1, config: occ.Config{Settings: e.withPath}, accounts: occ.TableConfig[account]{
			Rules: []occ.Rule[account]{occ.Guarded("rule", func(a account) occ.Ref { return v.accounts.Ref(a.ID) },
				func(_ context.Context, tx any, _ occ.Change[account]) error { inside["rule"] = w.whoIs(tx); return nil })},
			Effects: []occ.TableEffect[account]{occ.Effect("effect",
				func(_ context.Context, tx any, _ occ.Change[account]) error {
					inside["effect"] = w.whoIs(tx)
					return nil
				})},
		}})
		before := w.whoIs(v.pool)
		outlived := func(err, want error) {
			w.Helper()
			w.is(err, want)
			w.equal("the connection after a call", w.whoIs(v.pool), before)
		}
		outlived(failed(v.accounts.Get(e.acme, 1)), nil)
		outlived(failed(v.accounts.Update(e.acme, 1, func(_ context.Context, a *account) error {
			w.equal("the connections in use during a decision", v.inUse(), 0)
			a.Balance++
			return nil
		})), nil)
		outlived(failed(v.accounts.Update(e.acme, 1, add(1), occ.Lock(0))), nil)
		outlived(failed(v.accounts.Update(e.acme, 1, add(-1e7))), occ.ErrInvalid)
		outlived(failed(v.accounts.Insert(e.acme, func(ctx context.Context, tx any) (int64, error) {
			inside["insert"] = w.whoIs(tx)
			return ownAccount(4)(ctx, tx)
		})), nil)
		outlived(failed(v.Work(e.acme, func(_ context.Context, work *occ.Work) error {
			occ.Exec(work, func(_ context.Context, tx any) error { inside["exec"] = w.whoIs(tx); return errRefused })
			return nil
		})), errRefused)
		outlived(v.accounts.Claim(e.acme, func(_ context.Context, tx any, _ int) ([]int64, error) {
			inside["candidates"] = w.whoIs(tx)
			return nil, nil
		}, nil), occ.ErrNothingToClaim)
		who := e.role + " acme public, pg_temp"
		w.equal("the settings", inside, map[string]string{"rule": who, "effect": who, "insert": who, "exec": who, "candidates": who})
	}, "postgresql")
}

func TestSettingsGiveACallersTransactionItsOwnBack(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		v := e.serve(setup{poolSize: 1, config: occ.Config{Settings: e.withPath}})
		pooled := w.whoIs(v.pool)
		tx, end := v.begin(sql.LevelDefault)
		w.ok(exec(w.ctx, tx, "SET LOCAL app.tenant = 'mine'"))
		accounts, before := v.accounts.WithTx(tx), w.whoIs(tx)
		restored := func(err, want error) {
			w.Helper()
			w.is(err, want)
			w.equal("the transaction after a call", w.whoIs(tx), before)
		}
		restored(failed(accounts.Get(e.acme, 1)), nil)
		restored(failed(accounts.Get(e.globex, 1)), occ.ErrNotFound)
		restored(failed(accounts.Update(e.acme, 1, add(1), occ.Idempotent("key", nil))), nil)
		restored(failed(accounts.Update(e.globex, 2, add(1), occ.Lock(0))), nil)
		restored(failed(accounts.Update(e.globex, 2, add(0), occ.Lock(0))), nil)
		restored(failed(accounts.Update(e.acme, 1, add(-1e7))), occ.ErrInvalid)
		restored(failed(accounts.Insert(e.acme, ownAccount(4))), nil)
		w.ok(end(true))
		w.equal("the connection afterwards", w.whoIs(v.pool), pooled)
		w.holds(1, 101, 2)
		w.holds(2, 101, 2)
	}, "postgresql")
}

func TestSettingsStayText(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		w.sql(`UPDATE accounts SET owner = 'o''brien\; --' WHERE id = 3`)
		v := e.serve(setup{})
		w.ok(failed(v.accounts.Update(e.as(`o'brien\; --`), 3, add(1))))
		e.role = "nobody_of_that_name"
		if _, err := v.accounts.Get(e.acme, 1); err == nil {
			w.Fatal("a call ran without its role")
		}
	}, "postgresql")
}

func TestOnlyPostgreSQLTakesSettings(t *testing.T) {
	each(t, func(w *world) {
		source, err := dburl.Parse(w.url)
		w.ok(err)
		w.says(failed(source.Connect(w.ctx, w.raw, occ.Config{Settings: func(context.Context) map[string]string { return nil }})), "TenantColumn")
	}, "mysql", "sqlite")
}

func TestSettingsCostNoRoundTripOnPgx(t *testing.T) {
	each(t, func(w *world) {
		e, proxy := w.estate(byPolicy, false), netfault.New(w, w.url)
		plain, secured := w.open(setup{url: proxy.URL, poolSize: 1}), e.serve(setup{url: proxy.URL, poolSize: 1})
		n := int64(10)
		for name, call := range map[string]func(v *service) error{
			"a get": func(v *service) error { return failed(v.accounts.Get(e.acme, 1)) },
			"an update": func(v *service) error {
				return failed(v.accounts.Update(e.acme, 1, add(1), occ.Idempotent(fmt.Sprint(n), nil)))
			},
			"an insert": func(v *service) error { return failed(v.accounts.Insert(e.acme, ownAccount(n))) },
			"a work": func(v *service) error {
				return failed(v.Work(e.acme, func(ctx context.Context, work *occ.Work) error { return failed(v.accounts.In(work).Touch(ctx, 1)) }))
			},
		} {
			trips := func(v *service) int64 {
				least := int64(1000)
				for range 4 { // the first prepares its statements, and the pool pings an idle connection
					n++
					least = min(least, proxy.Measure(func() { w.ok(call(v)) }).Messages)
				}
				return least
			}
			w.equal("the round trips of "+name, trips(secured), trips(plain))
		}
	}, "pgx")
}

// Each tenant has two accounts, and half of all calls go for another's. The pool's connections
// share fewer of the server's.
func TestTenantsThatShareAPoolThroughPgBouncerNeverCross(t *testing.T) {
	const workers, tenants, calls = 32, 8, 10_000
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		w.beforeAdoption("accounts", "DELETE FROM accounts",
			fmt.Sprintf("INSERT INTO accounts (id, name, owner) SELECT i, i, 't' || i / 2 FROM generate_series(0, %d) i", 2*tenants-1))
		v := e.serve(setup{poolSize: 16})
		var (
			credits [2 * tenants]atomic.Int64
			used    sync.Map
			made    atomic.Int64
		)
		for _, err := range together(workers, func(worker int) error {
			tenant, random := fmt.Sprint("t", worker%tenants), rand.New(rand.NewPCG(1, uint64(worker)))
			for ctx := e.as(tenant); made.Add(1) <= calls; {
				id := int64(worker%tenants*2 + random.IntN(2))
				if random.IntN(2) == 0 {
					id = int64(random.IntN(2 * tenants))
				}
				own, owner, err := fmt.Sprint("t", id/2) == tenant, "", error(nil)
				switch random.IntN(8) {
				case 0, 1: // all tenants use the same keys
					var res occ.Result[account]
					key := fmt.Sprint(id%2, " ", random.IntN(100))
					if !own {
						key = "unused"
					}
					res, err = v.accounts.Update(ctx, id, add(1), occ.Idempotent(key, nil), occ.MaxAttempts(100))
					if _, again := used.LoadOrStore(tenant+key, true); own && !again {
						credits[id].Add(1)
					}
					owner = res.Row.Owner
				case 2:
					var h occ.History
					if h, err = v.accounts.History(ctx, id, occ.Page{Limit: 1}); len(h.Entries) == 0 && err == nil {
						continue
					} else if err == nil {
						owner = h.Entries[0].Tenant
					}
				default:
					var a account
					a, err = v.accounts.Get(ctx, id)
					owner = a.Owner
				}
				if own && (err != nil || owner != tenant) || !own && !errors.Is(err, occ.ErrNotFound) {
					return fmt.Errorf("%s got account %d as %q's, with error %w", tenant, id, owner, err)
				}
			}
			return nil
		}) {
			w.ok(err)
		}
		for id := range credits {
			w.holds(int64(id), credits[id].Load(), credits[id].Load()+1)
		}
	}, "pgbouncer")
}
