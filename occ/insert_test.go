package occ_test

import (
	"context"
	"errors"
	"testing"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

func TestWhatAnInsertSaysOfItselfIsHeard(t *testing.T) {
	s := open(occ.Config{OnReview: func(context.Context, occ.Review) {}})
	defer s.Close()
	insert := func(id int64, say func(context.Context, string)) error {
		_, err := s.Orders.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) {
			say(ctx, "by phone")
			return id, s.New(tx).CreateOrder(ctx, id, "pending", 1)
		})
		return err
	}
	err := insert(1, occ.Explain)
	if h := must(s.Orders.History(ctx, 1, occ.Page{})); err != nil || h.Entries[0].Reason != "by phone" {
		t.Errorf("the history is %+v, after %v", h, err)
	}
	err = insert(2, occ.AskForApproval)
	if _, missing := s.Orders.Get(ctx, 2); !errors.Is(err, occ.ErrInvalid) || !errors.Is(missing, occ.ErrNotFound) {
		t.Errorf("an insert that asked for a person gives %v, and its row %v", err, missing)
	}
}
