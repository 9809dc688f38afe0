package main

import (
	"context"
	"time"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ/occoffer"
)

type discount struct {
	Cents int64 `jsonschema:"How much to take off the total."`
}

// newOffer says what callers may do with orders, over HTTP and MCP alike. They never
// learn of tenant_id or updated_by.
func newOffer(shop *store.Store, lease time.Duration) *orderOffer {
	orders := &orderOffer{
		Table:    shop.Orders,
		Read:     []string{"id", "status", "total_cents", "version"},
		Write:    []string{"status", "total_cents"},
		Delete:   true,
		LeaseFor: lease,
	}
	occoffer.AddFind(orders, "list", "List the orders that have a status.", shop.ListOrders)
	occoffer.AddClaim(orders, "Claim the oldest free order that has a status.", shop.ListOrders)
	occoffer.AddCreate(orders, "Place an order, which starts as pending.", shop.CreateOrder)
	occoffer.AddAction(orders, "discount", "Take money off an order. More than 5,000 cents needs a person's approval.",
		func(_ context.Context, o *store.Order, d discount) error {
			if d.Cents <= 0 {
				return occoffer.Refuse("a discount must be more than 0 cents")
			}
			o.TotalCents -= d.Cents
			return nil
		})
	return orders
}

type orderOffer = occoffer.Offer[store.Order, int64, store.DBTX]
