package occ_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

// An error names the column that the database refuses. The driver's own message may
// quote the value, so only a developer should ask for it.
func ExampleConfig_showDriverMessages() {
	for _, development := range []bool{false, true} {
		s := open(occ.Config{ShowDriverMessages: development})
		_, err := s.Orders.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) {
			_, err := tx.ExecContext(ctx, "INSERT INTO orders (id, total_cents) VALUES (?, ?)", 102, complex(1, 2))
			return 102, err
		})
		fmt.Println(errors.Is(err, occ.ErrInvalid), err)
		s.Close()
	}
	// Output:
	// true occ: table orders, column "total_cents": the driver cannot convert a value for its column: it is out of range, malformed or of another type
	// true occ: table orders, column "total_cents": the driver cannot convert a value for its column: it is out of range, malformed or of another type [sql: converting argument $2 type: unsupported type complex128, a complex128]
}

func ExampleDB_Close() {
	s := open(occ.Config{})
	s.Close()

	_, err := s.Orders.Update(ctx, 101, approve)
	fmt.Println(errors.Is(err, occ.ErrClosed))
	// Output: true
}
