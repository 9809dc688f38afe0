package occ_test

import (
	"context"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

// openShared returns a new database whose orders belong to tenants. Order 101 is acme's.
func openShared() *store.Store {
	s := must(store.Open(ctx, "", occ.Config{}, store.OrderConfig{TenantColumn: store.OrderColumns.UpdatedBy}))
	must(s.Pool.ExecContext(ctx, "UPDATE example_orders SET updated_by = 'acme'"))
	return s
}

func ExampleWithTenant() {
	s := openShared()
	defer s.Close()

	for _, tenant := range []string{"acme", "globex", ""} {
		_, err := s.Orders.Update(occ.WithTenant(ctx, tenant), 101, approve)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// occ: example_orders 101 was not found
	// occ: the rows of example_orders belong to tenants, and the call names none: use occ.WithTenant
}

func ExampleAcrossTenants() {
	s := openShared()
	defer s.Close()

	must(s.Orders.Update(occ.AcrossTenants(ctx, "ticket 4711"), 101, discount, occ.As(occ.Actor{ID: "support"})))
	entry := must(s.Orders.History(occ.WithTenant(ctx, "acme"), 101, occ.Page{})).Entries[0]
	fmt.Printf("%s, by %s, %s\n", entry.Tenant, entry.Actor.ID, entry.Reason)
	// Output: acme, by support, across tenants: ticket 4711
}

func ExampleIsAcrossTenants() {
	// On PostgreSQL, this is what Config.Settings might be.
	settings := func(ctx context.Context) map[string]string {
		if occ.IsAcrossTenants(ctx) {
			return map[string]string{"role": "support"}
		}
		return map[string]string{"role": "app", "app.tenant": occ.TenantFrom(ctx)}
	}
	fmt.Println(settings(occ.WithTenant(ctx, "acme")))
	fmt.Println(settings(occ.AcrossTenants(ctx, "ticket 4711")))
	// Output:
	// map[app.tenant:acme role:app]
	// map[role:support]
}

func ExampleDB_EraseTenant() {
	s := openShared()
	defer s.Close()

	acme := occ.WithTenant(ctx, "acme")
	must(s.Orders.Delete(acme, 101, nil, occ.Idempotent("request-7", nil)))
	fmt.Println(must(s.DB.EraseTenant(acme)), "records erased")
	fmt.Println(len(must(s.Orders.History(acme, 101, occ.Page{})).Entries), "entries left")
	// Output:
	// 2 records erased
	// 0 entries left
}

func ExampleConfig_inheritRecords() {
	s := open(occ.Config{InheritRecords: true})
	defer s.Close()

	request := occ.Idempotent("request-7", nil)
	must(s.Orders.Update(ctx, 101, discount, request)) // before the service had tenants
	res, err := s.Orders.Update(occ.WithTenant(ctx, "acme"), 101, discount, request)
	fmt.Println(res.Replayed, res.Row.TotalCents, err)
	// Output: true 11500 <nil>
}
