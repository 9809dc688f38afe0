package occ_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

var largeDiscount = occ.RequireApproval("large discount", func(c store.OrderChange) bool {
	return c.IsUpdate() && c.Old.TotalCents-c.New.TotalCents > 1000
})

func halve(_ context.Context, o *store.Order) error {
	o.TotalCents /= 2
	return nil
}

func ExampleRequireApproval() {
	s := open(occ.Config{
		OnReview: func(_ context.Context, r occ.Review) { fmt.Println("please review", r.Key, "for", r.Rules) },
	}, largeDiscount)
	defer s.Close()
	send := func() (occ.Result[store.Order], error) {
		return s.Orders.Update(ctx, 101, halve, occ.As(occ.Actor{ID: "agent"}), occ.Idempotent("request-1", "halve"))
	}

	_, err := send()
	if held, ok := errors.AsType[*occ.HeldError](err); ok {
		review := must(s.DB.Review(ctx, held.ReviewID))
		fmt.Println("while it waits:", must(s.Orders.Get(ctx, 101)).TotalCents)
		must(0, s.DB.Approve(ctx, review.ID, occ.Approval{Reviewer: "dana", Version: review.Version}))
	}
	res := must(send())
	fmt.Println("sent again:", res.Row.TotalCents, res.Replayed)
	// Output:
	// please review 101 for [large discount]
	// while it waits: 12000
	// sent again: 6000 true
}

// Outside an action, an insert cannot wait for a person. So a new row goes in as requested, and the step after is gated.
func ExampleRequireApproval_newRow() {
	s := open(occ.Config{OnReview: func(context.Context, occ.Review) {}},
		occ.Lifecycle[store.Order, string]{
			State:   func(o store.Order) string { return o.Status },
			Initial: []string{"requested"}, Next: map[string][]string{"requested": {"approved"}}, Terminal: []string{"approved"},
		},
		occ.RequireApproval("large order", func(c store.OrderChange) bool {
			return c.New != nil && c.New.Status == "approved" && c.New.TotalCents > 50_000
		}))
	defer s.Close()

	must(s.Orders.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) {
		return 102, s.New(tx).CreateOrder(ctx, 102, "requested", 90_000)
	}))
	_, err := s.Orders.Update(ctx, 102, approve)
	fmt.Println(errors.Is(err, occ.ErrNeedsReview), must(s.Orders.Get(ctx, 102)).Status)
	// Output: true requested
}

func ExampleAskForApproval() {
	s := open(occ.Config{OnReview: func(_ context.Context, r occ.Review) { fmt.Println(r.Reason) }})
	defer s.Close()

	_, err := s.Orders.Update(ctx, 101, func(ctx context.Context, o *store.Order) error {
		o.Status = "approved"
		occ.AskForApproval(ctx, "The address does not match the card's.")
		return nil
	})
	fmt.Println(errors.Is(err, occ.ErrNeedsReview))
	// Output:
	// The address does not match the card's.
	// true
}

func ExampleRejectedError() {
	s := open(occ.Config{OnReview: func(context.Context, occ.Review) {}}, largeDiscount)
	defer s.Close()
	key := occ.Idempotent("request-1", "halve")

	_, err := s.Orders.Update(ctx, 101, halve, key)
	if held, ok := errors.AsType[*occ.HeldError](err); ok {
		must(0, s.DB.Reject(ctx, held.ReviewID, "dana", "10% at most"))
	}
	_, err = s.Orders.Update(ctx, 101, halve, key)
	if rejected, ok := errors.AsType[*occ.RejectedError](err); ok {
		fmt.Println(rejected.Reviewer, "said:", rejected.Reason)
	}
	// Output: dana said: 10% at most
}

func ExampleEffect() {
	outbox := occ.Effect("outbox", func(ctx context.Context, tx store.DBTX, c store.OrderChange) error {
		if c.New == nil {
			return nil
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO outbox VALUES (?)", fmt.Sprint("order ", c.New.ID, " is ", c.New.Status))
		return err
	})
	s := must(store.Open(ctx, "", occ.Config{Logger: slog.New(slog.DiscardHandler)},
		store.OrderConfig{Effects: []occ.TableEffect[store.Order]{outbox}}))
	defer s.Close()
	must(s.Pool.ExecContext(ctx, "CREATE TABLE outbox (message TEXT)"))

	must(s.Orders.Update(ctx, 101, approve))
	var message string
	must(0, s.Pool.QueryRowContext(ctx, "SELECT message FROM outbox").Scan(&message))
	fmt.Println(message)
	// Output: order 101 is approved
}

func ExampleWithRoles() {
	s := open(occ.Config{}, occ.Check("pricing only", func(c store.OrderChange) error {
		if c.IsUpdate() && c.New.TotalCents != c.Old.TotalCents && !slices.Contains(c.Roles, "pricing") {
			return errors.New("only pricing may change the total")
		}
		return nil
	}))
	defer s.Close()

	for _, role := range []string{"support", "pricing"} {
		_, err := s.Orders.Update(occ.WithRoles(ctx, role), 101, discount)
		fmt.Println(role, "is refused:", errors.Is(err, occ.ErrViolation))
	}
	// Output:
	// support is refused: true
	// pricing is refused: false
}

func ExampleJudge() {
	for _, total := range []int64{11_000, 10_999} {
		err := occ.Judge(largeDiscount, store.OrderChange{Old: &store.Order{TotalCents: 12_000}, New: &store.Order{TotalCents: total}})
		fmt.Println(total, "needs a person:", errors.Is(err, occ.ErrNeedsReview))
	}
	// Output:
	// 11000 needs a person: false
	// 10999 needs a person: true
}

// Two discounts are held, and each was worked out from the same total. Only one can be approved.
func ExampleReviewObstacle() {
	var ids []string
	s := open(occ.Config{OnReview: func(_ context.Context, r occ.Review) { ids = append(ids, r.ID) }}, largeDiscount)
	defer s.Close()
	for range 2 {
		_, _ = s.Orders.Update(ctx, 101, halve)
	}

	for _, id := range ids {
		review := must(s.DB.Review(ctx, id))
		err := s.DB.Approve(ctx, id, occ.Approval{Reviewer: "dana", Version: review.Version, Overwrite: []string{"total_cents"}})
		fmt.Printf("obstacle %q, refused: %v\n", review.Obstacle, errors.Is(err, occ.ErrConflict))
	}
	// Output:
	// obstacle "", refused: false
	// obstacle "number_changed", refused: true
}
