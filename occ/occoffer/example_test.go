package occoffer_test

import (
	"context"
	"fmt"

	service "github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture/tiny"
	"github.com/occkit/occkit/occ/occoffer"
)

// The examples of occhttp.Mount and occmcp.AddOffer serve such an offer.
func Example() {
	ctx := occ.WithTenant(context.Background(), "acme")
	shop, err := service.Open(ctx, "", occ.Config{}, service.OrderConfig{TenantColumn: service.OrderColumns.TenantID})
	if err != nil {
		panic(err)
	}
	defer shop.Close()

	orders := occoffer.New(shop.Orders, service.OrderColumns.ID, service.OrderColumns.TotalCents)
	orders.Visible = func(_ context.Context, o service.Order) bool { return o.TotalCents < 40_000 }
	occoffer.AddFind(orders, "list", "List the orders that have a status.", shop.ListOrders)
	occoffer.AddAction(orders, "waive", "Charge nothing.", func(_ context.Context, o *service.Order, _ struct{}) error {
		if o.Status != "pending" {
			return occoffer.Refuse("only a pending order can be waived")
		}
		o.TotalCents = 0
		return nil
	})

	for _, order := range []service.Order{{ID: 1, TotalCents: 500}, {ID: 2, TotalCents: 90_000}} {
		shown, err := orders.Encode(ctx, order)
		fmt.Printf("%q %v\n", shown, err)
	}
	// Output:
	// "{\"id\":1,\"total_cents\":500}" <nil>
	// "" occ: not found
}

// An integer that JavaScript would round is shown in quotes.
func ExampleOffer_Encode() {
	shop := tiny.Open(occ.Config{})
	defer shop.Close()

	orders := occoffer.New(shop.Orders, "id", "status")
	for _, id := range []int64{101, 123456789012345678} {
		shown, err := orders.Encode(context.Background(), tiny.Order{ID: id, Status: "pending"})
		fmt.Println(string(shown), err)
	}
	// Output:
	// {"id":101,"status":"pending"} <nil>
	// {"id":"123456789012345678","status":"pending"} <nil>
}
