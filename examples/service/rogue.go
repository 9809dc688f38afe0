package main

import (
	"context"
	"errors"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
)

// The rogue agent has misread its prompt, which said to give 40% off one late order. To clean up after it,
// search for bot-7 on the review page's tab Activity and revert its writes. Then evict it on the tab Contention.
var rogue = occ.Actor{ID: "bot-7", Model: "example-model"}

// rogueOrders is how many orders the rogue agent finds.
const rogueOrders = 12

// letRogueLoose places some orders, and has the rogue agent damage them while others work on them too.
// The agent then hangs on the last, until it is evicted or ctx ends.
func letRogueLoose(ctx context.Context, s *shop) error {
	ctx = occ.WithTenant(ctx, "acme")
	var ids []int64
	for n := range int64(rogueOrders) {
		placed, err := s.placeOrder(occ.WithActor(ctx, occ.Actor{ID: "checkout"}), 5_000+500*n)
		if err != nil {
			return err
		}
		ids = append(ids, placed.Row.ID)
	}
	if err := s.doDamage(occ.WithActor(ctx, rogue), ids); err != nil {
		return err
	}

	// A revert leaves this approval alone, and restores the total beside it.
	_, approveErr := s.Orders.Update(ctx, ids[0], approveOrder, occ.As(occ.Actor{ID: "agent-a"}))
	// This write builds on a wrong total, so that one cannot be reverted.
	_, repriceErr := s.Orders.Update(ctx, ids[1], func(ctx context.Context, o *store.Order) error {
		o.TotalCents += 250
		occ.Explain(ctx, "The carrier has raised its rate.")
		return nil
	}, occ.As(occ.Actor{ID: "pricing"}))
	return errors.Join(approveErr, repriceErr, s.hangOn(ctx, ids[rogueOrders-1]))
}

func (s *shop) placeOrder(ctx context.Context, cents int64) (occ.Result[store.Order], error) {
	return s.Orders.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) {
		return s.CreateOrder(ctx, tx, store.CreateOrderParams{TenantID: occ.TenantFrom(ctx), TotalCents: cents})
	})
}

func approveOrder(_ context.Context, o *store.Order) error {
	o.Status = "approved"
	return nil
}

// doDamage discounts eight orders, cancels two, deletes one and places one. Each write passes the rules.
func (s *shop) doDamage(ctx context.Context, ids []int64) error {
	var errs []error
	for _, id := range ids[:8] {
		_, err := s.Orders.Update(ctx, id, func(ctx context.Context, o *store.Order) error {
			o.TotalCents -= o.TotalCents * 40 / 100
			occ.Explain(ctx, "Orders get 40% off.")
			return nil
		})
		errs = append(errs, err)
	}
	// Cancelled is the end of the lifecycle, so to revert these takes an override.
	for _, id := range ids[8:10] {
		_, err := s.Orders.Update(ctx, id, func(ctx context.Context, o *store.Order) error {
			o.Status = "cancelled"
			occ.Explain(ctx, "The order is late.")
			return nil
		})
		errs = append(errs, err)
	}
	_, deleteErr := s.Orders.Delete(ctx, ids[10], nil)
	_, placeErr := s.placeOrder(ctx, 1)
	return errors.Join(append(errs, deleteErr, placeErr)...)
}

// hangOn has the rogue agent claim an order and take its turn, and never finish. Another agent waits behind it.
func (s *shop) hangOn(ctx context.Context, id int64) error {
	hanging := make(chan error, 2)
	hang := func(ctx context.Context, _ *store.Order) error {
		if occ.AttemptFrom(ctx).Number == 1 {
			hanging <- nil
		}
		<-ctx.Done()
		return ctx.Err()
	}
	onlyThatOrder := func(context.Context, store.DBTX, int) ([]int64, error) { return []int64{id}, nil }
	go func() {
		hanging <- s.Orders.Claim(occ.WithActor(ctx, rogue), onlyThatOrder, func(ctx context.Context, _ store.Order) error {
			_, err := s.Orders.Update(ctx, id, hang, occ.TakeTurn())
			return err
		})
	}()
	if err := <-hanging; err != nil {
		return err
	}
	go func() {
		_, _ = s.Orders.Update(ctx, id, approveOrder, occ.As(occ.Actor{ID: "agent-a"})) // it fails if the service stops first
	}()
	return nil
}
