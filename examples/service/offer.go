package main

import (
	"context"
	"time"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ/occoffer"
)

type discount struct {
	Cents int64 `occ:"editable" jsonschema:"How much to take off the total."`
}

// offers say what callers may do with each table, over HTTP and MCP alike. Callers never learn of
// a column that is not listed in Read, such as tenant_id or a customer's email.
type offers struct {
	orders    *offer[store.Order]
	customers *offer[store.Customer]
	tickets   *offer[store.Ticket]
	refunds   *offer[store.Refund]
}

type offer[Row any] = occoffer.Offer[Row, int64, store.DBTX]

func newOffers(s *shop, lease time.Duration) offers {
	customer, ticket, refund := store.CustomerColumns, store.TicketColumns, store.RefundColumns
	return offers{
		orders: offerOrders(s.Store, lease),
		// These have no Write, so only the refund changes them.
		customers: occoffer.New(s.support.Customers, customer.ID, customer.CreditCents),
		tickets:   occoffer.New(s.support.Tickets, ticket.ID, ticket.CustomerID, ticket.Status),
		refunds:   occoffer.New(s.support.Refunds, refund.ID, refund.TicketID, refund.Cents),
	}
}

func offerOrders(shop *store.Store, lease time.Duration) *offer[store.Order] {
	column := store.OrderColumns
	orders := occoffer.New(shop.Orders, column.ID, column.Status, column.TotalCents, column.Version)
	orders.Write = []string{column.Status, column.TotalCents}
	orders.Delete = true
	orders.LeaseFor = lease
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
