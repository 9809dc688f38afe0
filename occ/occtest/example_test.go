package occtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occtest"
)

var errTooLate = errors.New("too late")

// Ship is the code under test.
func (s *shop) Ship(ctx context.Context, id int64, options ...occ.Option) error {
	_, err := s.orders.Update(ctx, id, func(_ context.Context, o *Order) error {
		if o.Status == "cancelled" {
			return errTooLate
		}
		o.Status = "shipped"
		return nil
	}, options...)
	return err
}

func ExampleConflict() {
	t := &testing.T{} // your test's own
	rival := occtest.NewRival(t)
	shop := openShop(occ.Config{Trace: rival.Trace})
	defer shop.Close()

	occtest.Conflict(rival, shop.orders, 101, func(o *Order) { o.Status = "cancelled" })
	fmt.Println(shop.Ship(context.Background(), 101))
	// Output: too late
}

func ExampleRival_Write() {
	t := &testing.T{} // your test's own
	rival := occtest.NewRival(t)
	shop := openShop(occ.Config{Trace: rival.Trace})
	defer shop.Close()

	rival.Pass() // order 101 ships in peace
	rival.Write(func(ctx context.Context) error {
		_, err := shop.pool.ExecContext(ctx, "DELETE FROM orders WHERE id = 102")
		return err
	})
	fmt.Println(shop.Ship(context.Background(), 101))
	fmt.Println(shop.Ship(context.Background(), 102))
	// Output:
	// <nil>
	// occ: orders 102 was not found
}
