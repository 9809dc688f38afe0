package occ_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

// A result lists the rows that were written, so a replay still tells which row was inserted.
func ExampleTable_KeyOf() {
	s, split := openWithSplit()
	defer s.Close()

	input := Split{Order: 101, NewOrder: 102, Cents: 100}
	must(split.Run(ctx, input, occ.Idempotent("split-1", nil)))
	replay := must(split.Run(ctx, input, occ.Idempotent("split-1", nil)))
	for _, written := range replay.Rows {
		if id, isOrder := s.Orders.KeyOf(written); isOrder {
			fmt.Println(replay.Replayed, written.Op, id)
		}
	}
	// Output:
	// true update 101
	// true insert 102
}

func ExampleExec() {
	s := open(occ.Config{})
	defer s.Close()
	must(s.Pool.ExecContext(ctx, "CREATE TABLE outbox (message TEXT)"))

	// The message is stored if the approval is, and only then.
	must(s.DB.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		order, err := s.Orders.In(w).Get(ctx, 101)
		if err != nil {
			return err
		}
		order.Status = "approved"
		occ.Exec(w, func(ctx context.Context, tx store.DBTX) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO outbox VALUES ('101 is approved')")
			return err
		})
		return nil
	}))

	var message string
	must(0, s.Pool.QueryRowContext(ctx, "SELECT message FROM outbox").Scan(&message))
	fmt.Println(message)
	// Output: 101 is approved
}

func ExampleAction_WithTx() {
	s, split := openWithSplit()
	defer s.Close()

	tx := must(s.Pool.BeginTx(ctx, nil))
	result := must(split.WithTx(tx).Run(ctx, Split{Order: 101, NewOrder: 102, Cents: 100}))
	fmt.Println(len(result.Rows), "rows written")

	must(0, tx.Rollback())
	fmt.Println(must(s.Orders.Get(ctx, 101)).TotalCents)
	// Output:
	// 2 rows written
	// 12000
}

// A handler that was written for sqlc's own queries needs no change.
func ExampleTable_Get_notFound() {
	s := open(occ.Config{})
	defer s.Close()

	_, err := s.Orders.Get(ctx, 404)
	fmt.Println(errors.Is(err, occ.ErrNotFound), errors.Is(err, sql.ErrNoRows))
	// Output: true true
}
