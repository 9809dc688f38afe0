package occ_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

// A Split moves a part of an order's total to a new order.
type Split struct {
	Order, NewOrder int64
	Cents           int64 `occ:"editable"`
}

// openWithSplit returns a database whose large discounts need a person, and its action "split".
func openWithSplit() (*store.Store, *occ.Action[Split]) {
	s := open(occ.Config{OnReview: func(context.Context, occ.Review) {}}, largeDiscount)
	return s, must(occ.NewAction(s.DB, "split", func(ctx context.Context, w *occ.Work, in Split) error {
		order, err := s.Orders.In(w).Get(ctx, in.Order)
		if err != nil {
			return err
		}
		order.TotalCents -= in.Cents
		s.Orders.In(w).Insert(func(ctx context.Context, tx store.DBTX) (int64, error) {
			return in.NewOrder, s.New(tx).CreateOrder(ctx, in.NewOrder, "pending", in.Cents)
		})
		return nil
	}))
}

func reviewOf(err error) string {
	held, _ := errors.AsType[*occ.HeldError](err)
	return held.ReviewID
}

func ExampleNewAction() {
	s, split := openWithSplit()
	defer s.Close()

	_, err := split.Run(ctx, Split{Order: 101, NewOrder: 102, Cents: 5000})
	review := must(s.DB.Review(ctx, reviewOf(err)))
	fmt.Println(review.Action, string(review.Input))

	// The order moves on while the review waits. Approval runs the action on it as it is then.
	must(s.Orders.Update(ctx, 101, discount))
	must(0, s.DB.Approve(ctx, review.ID, review.Approval("dana")))
	fmt.Println(must(s.Orders.Get(ctx, 101)).TotalCents, must(s.Orders.Get(ctx, 102)).TotalCents)
	// Output:
	// split {"Order":101,"NewOrder":102,"Cents":5000}
	// 6500 5000
}

func ExampleAction_Preview() {
	s, split := openWithSplit()
	defer s.Close()

	preview := must(split.Preview(ctx, Split{Order: 101, NewOrder: 102, Cents: 5000}))
	for _, row := range preview.Rows {
		fmt.Println(row.Op, row.New.(store.Order).TotalCents)
	}
	fmt.Println(preview.Rules, must(s.Orders.Get(ctx, 101)).TotalCents)
	// Output:
	// update 7000
	// insert 5000
	// [large discount] 12000
}

func ExampleDB_ReviewWith() {
	s, split := openWithSplit()
	defer s.Close()
	send := func() (occ.WorkResult, error) {
		return split.Run(ctx, Split{Order: 101, NewOrder: 102, Cents: 5000}, occ.Idempotent("request-1", nil))
	}

	_, err := send()
	review := must(s.DB.ReviewWith(ctx, reviewOf(err), Split{Order: 101, NewOrder: 102, Cents: 3000}))
	must(0, s.DB.Approve(ctx, review.ID, review.Approval("dana")))

	res := must(send())
	edit := res.Edited.Edits[0]
	fmt.Printf("%s changed %s from %s to %s\n", res.Edited.Reviewer, edit.Field, edit.From, edit.To)
	fmt.Println(s.Orders.KeyOf(res.Rows[1]))
	// Output:
	// dana changed Cents from 5000 to 3000
	// 102 true
}

func ExampleNewRowAction() {
	s := open(occ.Config{})
	defer s.Close()

	type Rebate struct{ Percent int64 }
	rebate := must(occ.NewRowAction(s.Orders, "rebate", func(_ context.Context, o *store.Order, in Rebate) error {
		o.TotalCents -= o.TotalCents * in.Percent / 100
		return nil
	}))
	fmt.Println(must(rebate.Run(ctx, 101, Rebate{Percent: 10})).Row.TotalCents)
	// Output: 10800
}
