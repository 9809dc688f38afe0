package revert_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/revert"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPlanIsRefusedOnlyIfItWouldHoldTooManyRowsAtOnce(t *testing.T) {
	const rows, rowSize = 20, 100 << 10
	revert.LimitCarriedBytes(t, rows*rowSize/2)
	ctx := t.Context()
	s, err := store.Open(ctx, "", occ.Config{Logger: slog.New(slog.DiscardHandler)}, store.OrderConfig{Revertible: true})
	must(t, err)
	defer s.Close()
	for id := range int64(rows) {
		must(t, s.New(s.Pool).CreateOrder(ctx, id, strings.Repeat("x", rowSize), 0))
	}
	raise := func(actor string, id int64) {
		_, err := s.Orders.Update(ctx, id, func(_ context.Context, o *store.Order) error {
			o.TotalCents++
			return nil
		}, occ.As(occ.Actor{ID: actor}))
		must(t, err)
	}
	for n := range int64(2 * rows) {
		raise("in two passes", n%rows)
	}
	for n := range int64(2 * rows) {
		raise("row by row", n/2)
	}

	plan, err := s.DB.PlanRevert(ctx, occ.HistoryQuery{Actor: "row by row"})
	must(t, err)
	if ready := plan.Count(occ.RevertReady); ready != 2*rows {
		t.Errorf("%d operations are ready, want %d", ready, 2*rows)
	}
	_, err = s.DB.PlanRevert(ctx, occ.HistoryQuery{Actor: "in two passes"})
	if !errors.Is(err, occ.ErrInvalid) || !strings.Contains(err.Error(), "a shorter time") {
		t.Errorf("got %v, want the plan refused", err)
	}
}
