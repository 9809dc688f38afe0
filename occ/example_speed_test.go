package occ_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

func ExampleTableConfig_shareCommits() {
	s := must(store.Open(ctx, "", occ.Config{}, store.OrderConfig{ShareCommits: true}))
	defer s.Close()

	// Calls that come while a commit is on its way go into the next one together.
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { must(s.Orders.Update(ctx, 101, discount)) })
	}
	calls.Wait()
	fmt.Println(must(s.Orders.Get(ctx, 101)).TotalCents)
	// Output: 2000
}

func ExampleRows_GetMany() {
	s := open(occ.Config{})
	defer s.Close()

	_, err := s.DB.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		orders, err := s.Orders.In(w).GetMany(ctx, []int64{101, 404})
		for _, o := range orders {
			if o != nil { // there is no order 404
				o.Status = "shipped"
			}
		}
		return err
	})
	fmt.Println(must(s.Orders.Get(ctx, 101)).Status, err)
	// Output: shipped <nil>
}
