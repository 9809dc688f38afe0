package occ_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

func ignoreReview(context.Context, occ.Review) {}

// heldIn returns the review in which a call's write waits.
func heldIn(_ occ.Result[store.Order], err error) string {
	held, _ := errors.AsType[*occ.HeldError](err)
	return held.ReviewID
}

func ExampleDB_SendBack() {
	s := open(occ.Config{OnReview: ignoreReview}, largeDiscount)
	defer s.Close()
	decide := func(ctx context.Context, o *store.Order) error {
		if sentBack := occ.AttemptFrom(ctx).SentBack; sentBack != nil {
			fmt.Println(sentBack.Reviewer, "says:", sentBack.Note)
			return discount(ctx, o)
		}
		return halve(ctx, o)
	}
	key := occ.Idempotent("request-1", nil)

	id := heldIn(s.Orders.Update(ctx, 101, decide, key))
	must(0, s.DB.SendBack(ctx, id, "dana", "offer 5.00"))
	fmt.Println(must(s.Orders.Update(ctx, 101, decide, key)).Row.TotalCents)
	// Output:
	// dana says: offer 5.00
	// 11500
}

func ExampleEffectOnClose() {
	markDeclined := func(ctx context.Context, tx store.DBTX, r occ.Review) error {
		if r.State != occ.ReviewRejected && r.State != occ.ReviewExpired {
			return nil
		}
		_, err := tx.ExecContext(ctx, "UPDATE example_orders SET status = 'declined', version = version + 1 WHERE id = ?", r.Key)
		return err
	}
	s := open(occ.Config{OnReview: ignoreReview, OnReviewClose: occ.EffectOnClose(markDeclined)}, largeDiscount)
	defer s.Close()

	id := heldIn(s.Orders.Update(ctx, 101, halve))
	must(0, s.DB.Reject(ctx, id, "dana", "too generous"))
	fmt.Println(must(s.Orders.Get(ctx, 101)).Status)
	// Output: declined
}

func ExampleDB_CountReviews() {
	s := open(occ.Config{OnReview: ignoreReview}, largeDiscount)
	defer s.Close()
	for range 3 {
		heldIn(s.Orders.Update(ctx, 101, halve))
	}

	fmt.Println(must(s.DB.CountReviews(ctx, occ.ReviewQuery{Table: "example_orders", Key: "101"})))
	fmt.Println(must(s.DB.CountReviews(ctx, occ.ReviewQuery{Rule: "large discount", Page: occ.Page{Limit: 2}})), "or more")
	// Output:
	// 3
	// 2 or more
}

func ExampleClosedReview() {
	s := open(occ.Config{OnReview: ignoreReview}, largeDiscount)
	defer s.Close()
	var id string
	work := func(ctx context.Context, o store.Order) error {
		if closed := occ.LeaseFrom(ctx).Review; closed != nil {
			fmt.Println("the last proposal was", closed.State+":", closed.Note)
			return nil
		}
		id = heldIn(s.Orders.Update(ctx, o.ID, halve))
		return nil
	}

	must(0, s.Orders.Claim(ctx, pending, work))
	fmt.Println(s.Orders.Claim(ctx, pending, work))
	must(0, s.DB.Reject(ctx, id, "dana", "too generous"))
	must(0, s.Orders.Claim(ctx, pending, work))
	// Output:
	// occ: no row of example_orders is free to claim
	// the last proposal was rejected: too generous
}
