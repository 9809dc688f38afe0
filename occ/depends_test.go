package occ_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

// withWorkOf runs a unit of work that has read some number of orders. It gives decide a
// function that calls DependsOn for each of them.
func withWorkOf(t *testing.T, rows int64, decide func(w *occ.Work, dependOnEach func())) {
	t.Helper()
	s := open(occ.Config{})
	defer s.Close()

	const insert = `WITH RECURSIVE ids (id) AS (SELECT 1001 UNION ALL SELECT id + 1 FROM ids WHERE id < 1000 + %d)
		INSERT INTO example_orders (id, status, total_cents) SELECT id, 'pending', 1 FROM ids`
	must(s.DB.Work(ctx, func(_ context.Context, w *occ.Work) error {
		occ.Exec(w, func(ctx context.Context, tx store.DBTX) error {
			_, err := tx.ExecContext(ctx, fmt.Sprintf(insert, rows))
			return err
		})
		return nil
	}))
	var keys []int64
	for i := range rows {
		keys = append(keys, 1001+i)
	}

	_, err := s.DB.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		orders := must(s.Orders.In(w).GetMany(ctx, keys))
		decide(w, func() {
			for _, order := range orders {
				s.Orders.In(w).DependsOn(order, "status")
			}
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// A search through the rows would be quadratic and yet allocate nothing, so no count shows it.
func TestDependsOnFindsItsRowWithoutGoingThroughTheOthers(t *testing.T) {
	withWorkOf(t, 3, (*occ.Work).WithoutOtherRows)
}

func TestDependsOnAllocatesNoMoreForEachRowOfALargeWork(t *testing.T) {
	bytesForEachOf := func(rows int64) int64 {
		var before, after runtime.MemStats
		withWorkOf(t, rows, func(_ *occ.Work, dependOnEach func()) {
			runtime.ReadMemStats(&before)
			dependOnEach()
			runtime.ReadMemStats(&after)
		})
		return int64(after.TotalAlloc-before.TotalAlloc) / rows
	}
	small, large := bytesForEachOf(50), bytesForEachOf(1000)
	if large > 3*small {
		t.Errorf("a call allocates %d bytes among 50 rows, and %d among 1,000", small, large)
	}
}
