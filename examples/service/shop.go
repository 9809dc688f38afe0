package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
)

var orderRules = []occ.Rule[store.Order]{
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
	// The gate is on the total, so it holds a PATCH as it holds the action.
	occ.RequireApproval("large discount", func(c occ.Change[store.Order]) bool {
		return c.Old != nil && c.New != nil && c.Old.TotalCents-c.New.TotalCents > 5_000
	}),
}

// A shop is the service's tables, and its one action of many rows.
type shop struct {
	*store.Store
	support *store.Support
	refund  *occ.Action[refundInput]
}

// openShop returns a shop in which order 101 is free, and 102 and 103 each have a review waiting.
func openShop(ctx context.Context, url string) (_ *shop, err error) {
	s := &shop{}
	config := occ.Config{
		// A service would page someone here. The log has the review already.
		OnReview:      func(context.Context, occ.Review) {},
		OnReviewClose: occ.EffectOnClose(s.noticeOutcome),
	}
	orders := occ.TableConfig[store.Order]{
		TenantColumn: "tenant_id",
		Rules:        orderRules,
		AuditValues:  []string{"status", "total_cents"},
		Revertible:   true,
	}
	s.Store, err = store.Open(ctx, url, config, orders)
	if err != nil {
		return nil, err
	}
	acme := occ.WithTenant(ctx, "acme")
	err = errors.Join(s.defineRefund(ctx), loseThreeRaces(acme, s.Store), askForLargeDiscount(acme, s.Store))
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// loseThreeRaces has an agent lose each of its attempts to a writer that takes no turn.
func loseThreeRaces(ctx context.Context, shop *store.Store) error {
	_, err := shop.Orders.Update(ctx, 102, func(decision context.Context, o *store.Order) error {
		o.Status = "approved"
		o.UpdatedBy = "agent-b"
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

func askForLargeDiscount(ctx context.Context, shop *store.Store) error {
	_, err := shop.Orders.Update(ctx, 103, func(ctx context.Context, o *store.Order) error {
		o.TotalCents -= 19_000
		o.UpdatedBy = "agent-a"
		occ.Explain(ctx, "The last delivery was nine days late, and support promised a fifth off.")
		return nil
	}, occ.As(occ.Actor{ID: "agent-a", Model: "example-model"}))
	if !errors.Is(err, occ.ErrNeedsReview) {
		return fmt.Errorf("agent-a's discount should have been held: %w", err)
	}
	return nil
}
