package frontend

import (
	"context"
	"testing"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/internal/dbtest"
)

// The write has committed by itself, so neither a preview nor the approval may run the function again.
func TestAnOffersActionThatWritesByItselfIsHeldAsValues(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) {
		shop := openOrders(t, server, dbConfig())
		runs := 0
		cutAndOpenAnother := func(ctx context.Context, o *store.Order, in cut) error {
			runs++
			_, err := shop.Orders.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) {
				return shop.CreateOrder(ctx, tx, store.CreateOrderParams{TenantID: "acme", TotalCents: 1})
			})
			if err != nil {
				return err
			}
			return cutPrice(ctx, o, in)
		}
		s := serve(t, "orders", offerWith(shop, cutAndOpenAnother))

		review := reviewOf(t, shop.DB, s.send("acme", "POST /orders/101/cut", cutAll))
		if review.Action != "" {
			t.Errorf("the review is of the action %q, and not of values", review.Action)
		}
		must(t, shop.DB.Approve(inAcme(t), review.ID, review.Approval("ann")))
		wantOrder(t, shop, 0, "acme")
		if runs != 1 {
			t.Errorf("the function has run %d times", runs)
		}
	})
}
