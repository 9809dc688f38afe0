package occtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture/tiny"
	"github.com/occkit/occkit/occ/occtest"
)

var errTooLate = errors.New("too late")

// ship is the code under test.
func ship(ctx context.Context, s *tiny.Shop, id int64, options ...occ.Option) error {
	_, err := s.Orders.Update(ctx, id, func(_ context.Context, o *tiny.Order) error {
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
	shop := tiny.Open(occ.Config{Trace: rival.Trace})
	defer shop.Close()

	occtest.Conflict(rival, shop.Orders, 101, func(o *tiny.Order) { o.Status = "cancelled" })
	fmt.Println(ship(context.Background(), shop, 101))
	// Output: too late
}

func ExampleRival_Write() {
	t := &testing.T{} // your test's own
	rival := occtest.NewRival(t)
	shop := tiny.Open(occ.Config{Trace: rival.Trace})
	defer shop.Close()

	rival.Pass() // order 101 ships in peace
	rival.Write(func(ctx context.Context) error {
		_, err := shop.Pool.ExecContext(ctx, "DELETE FROM orders WHERE id = 102")
		return err
	})
	fmt.Println(ship(context.Background(), shop, 101))
	fmt.Println(ship(context.Background(), shop, 102))
	// Output:
	// <nil>
	// occ: orders 102 was not found
}
