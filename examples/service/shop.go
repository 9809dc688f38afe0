package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

var rules = []occ.Rule[store.Order]{
	occ.Lifecycle[store.Order, string]{
		State:    func(o store.Order) string { return o.Status },
		Initial:  []string{"pending"},
		Next:     map[string][]string{"pending": {"approved", "cancelled"}, "approved": {"shipped", "cancelled"}},
		Terminal: []string{"shipped", "cancelled"},
	},
	occ.Check("total", func(c occ.Change[store.Order]) error {
		if c.New != nil && c.New.TotalCents < 0 {
			return errors.New("total_cents must not be negative")
		}
		return nil
	}),
}

// openShop returns a store with order 101 pending, and a review waiting on order 102.
func openShop(ctx context.Context, url string) (*store.Store, error) {
	shop, err := store.Open(ctx, url,
		// A service would page someone here. The log has the review already.
		occ.Config{OnReview: func(context.Context, occ.Review) {}},
		occ.TableConfig[store.Order]{Rules: rules, AuditValues: []string{"status", "total_cents"}})
	if err != nil {
		return nil, err
	}
	if err := leaveReview(ctx, shop); err != nil {
		shop.Close()
		return nil, err
	}
	return shop, nil
}

// leaveReview has an agent lose each of its attempts to a writer that takes no turn.
func leaveReview(ctx context.Context, shop *store.Store) error {
	if err := shop.New(shop.Pool).CreateOrder(ctx, 102, "pending", 48_000); err != nil {
		return err
	}
	_, err := shop.Orders.Update(ctx, 102, func(decision context.Context, o *store.Order) error {
		o.Status, o.UpdatedBy = "approved", "agent-b"
		occ.Explain(decision, "The payment has cleared, and the address matches the card's.")
		_, err := shop.Orders.Update(ctx, 102, func(ctx context.Context, o *store.Order) error {
			o.TotalCents += 250
			occ.Explain(ctx, "The carrier has raised its rate.")
			return nil
		}, occ.As(occ.Actor{ID: "pricing"}), occ.NoTurn())
		return err
	}, occ.As(occ.Actor{ID: "agent-b", Model: "example-model"}))
	if !errors.Is(err, occ.ErrNeedsReview) {
		return fmt.Errorf("agent-b should have needed a review: %w", err)
	}
	return nil
}
