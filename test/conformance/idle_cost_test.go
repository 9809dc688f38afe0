package conformance

import (
	"context"
	"fmt"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// idleTenants is enough waiters for ten times the limit, if each were to poll for itself.
const idleTenants = 200

// addTenants gives each of the tenants t0, t1 and so on one account, whose id is 10 more than its number.
func (w *world) addTenants() {
	w.sql(fmt.Sprintf("INSERT INTO accounts (id, name, owner) SELECT 10 + i, i, 't' || i FROM generate_series(0, %d) i", idleTenants-1))
}

func TestIdleWaitersOnATableWiredByHandShareAHundredRoundTripsASecond(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		w.addTenants()
		proxy := netfault.New(w, e.url)
		v := e.serve(setup{url: proxy.URL, spec: func(s *accountSpec) { s.Layout = 0 }})
		var waits []func() error
		for i := range int64(idleTenants) {
			waits = append(waits, w.awaitDone(e.as(fmt.Sprint("t", i)), v, 10+i))
		}
		w.staysCheap(proxy, v)

		for i, wait := range waits {
			w.ok(failed(v.accounts.Update(e.as(fmt.Sprint("t", i)), int64(10+i), status("done"))))
			w.ok(wait())
		}
	}, "pgx")
}

func TestIdleWorkersShareAHundredRoundTripsASecond(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		w.addTenants()
		proxy := netfault.New(w, e.url)
		v := e.serve(setup{url: proxy.URL})
		var waits []func() error
		for i := range idleTenants {
			tasks, looked := w.lookingFor("status = 'ready'")
			waits = append(waits, start(func() error {
				return v.accounts.Claim(e.as(fmt.Sprint("t", i)), tasks, func(context.Context, account) error { return nil }, occ.WaitToClaim())
			}))
			receive(w, looked)
		}
		w.staysCheap(proxy, v)

		// One write in this process sends them all to look.
		w.sql("UPDATE accounts SET status = 'ready', version = version + 1")
		w.ok(failed(v.accounts.Update(e.as("t0"), 10, add(1))))
		for _, wait := range waits {
			w.ok(wait())
		}
	}, "pgx")
}

func TestTenantsWithoutSettingsShareThePollsOfATableWithNoTenantColumn(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(idleTenants)
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		var waits []func() error
		for i := range int64(idleTenants) {
			waits = append(waits, w.awaitDone(occ.WithTenant(w.ctx, fmt.Sprint("t", i)), v, i+1))
		}
		w.staysCheap(proxy, v)
		if trips := rate(proxy); trips > 40 { // polls of their own would use all of the limit
			w.Fatalf("%.0f round trips a second", trips)
		}
		w.sql("UPDATE accounts SET status = 'done', version = version + 1")
		for _, wait := range waits {
			w.ok(wait())
		}
	}, "pgx", "mysql")
}
