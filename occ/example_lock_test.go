package occ_test

import (
	"context"
	"fmt"
	"time"

	"github.com/occkit/occkit/occ"
)

// A work with Lock cannot lose to plain SQL, which waits for it.
func ExampleLock_work() {
	s := open(occ.Config{})
	defer s.Close()

	res, err := s.DB.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		order, err := s.Orders.In(w).Get(ctx, 101) // locked from here to the commit
		if err != nil {
			return err
		}
		order.TotalCents -= 500
		return nil
	}, occ.Lock(2*time.Second))
	fmt.Println(res.Attempts, must(s.Orders.Get(ctx, 101)).TotalCents, err)
	// Output: 1 11500 <nil>
}
