package occ_test

import (
	"context"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

func ExampleTable_EraseRecords() {
	s := open(occ.Config{})
	defer s.Close()
	_, _ = s.Orders.Update(ctx, 101, func(ctx context.Context, o *store.Order) error {
		o.Status = "approved"
		occ.Explain(ctx, "confirmed by phone on 555-0100")
		return nil
	}, occ.As(occ.Actor{ID: "agent"}))

	fmt.Println(s.Orders.EraseRecords(occ.WithActor(ctx, occ.Actor{ID: "privacy"}), 101))

	history, _ := s.Orders.History(ctx, 101, occ.Page{})
	e := history.Entries[0]
	fmt.Printf("%s wrote %s, reason %q, erased: %t\n", e.Actor.ID, e.Columns, e.Reason, e.Erased)
	// Output:
	// 1 <nil>
	// agent wrote [status], reason "", erased: true
}
