package occ_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

// pending stands for a query of your own, which sqlc would write.
func pending(ctx context.Context, tx store.DBTX, limit int) (ids []int64, _ error) {
	rows, err := tx.QueryContext(ctx, "SELECT id FROM example_orders WHERE status = 'pending' ORDER BY id LIMIT ?", limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		ids = append(ids, 0)
		err = rows.Scan(&ids[len(ids)-1])
	}
	return ids, errors.Join(err, rows.Err())
}

func ExampleTable_Claim() {
	s := open(occ.Config{})
	defer s.Close()

	for range 3 {
		err := s.Orders.Claim(ctx, pending, func(ctx context.Context, o store.Order) error {
			if occ.LeaseFrom(ctx).Unfinished == 0 {
				return errors.New("the model is down")
			}
			_, err := s.Orders.Update(ctx, o.ID, approve) // commits only under the lease
			return err
		})
		fmt.Println(err)
	}
	// Output:
	// the model is down
	// <nil>
	// occ: no row of example_orders is free to claim
}

func ExampleTable_Acquire() {
	s := open(occ.Config{})
	defer s.Close()
	agent := occ.WithActor(ctx, occ.Actor{ID: "agent"})

	order, first, err := s.Orders.Acquire(agent, pending, occ.LeaseFor(100*time.Millisecond))
	fmt.Println(order.ID, err)
	// It is not renewed, so the row passes on.
	_, second, err := s.Orders.Acquire(agent, pending, occ.WaitToClaim())
	fmt.Println(second.Key, second.Unfinished, err)

	for _, lease := range []occ.Lease{first, second} {
		_, err = s.Orders.Update(occ.WithLease(agent, lease.Token), order.ID, approve)
		fmt.Println("lost:", errors.Is(err, occ.ErrLeaseLost))
	}
	fmt.Println(s.DB.Release(agent, second.Token, true))
	// Output:
	// 101 <nil>
	// 101 1 <nil>
	// lost: true
	// lost: false
	// <nil>
}

func ExampleDB_Leases() {
	s := open(occ.Config{})
	defer s.Close()

	err := s.Orders.Claim(occ.WithActor(ctx, occ.Actor{ID: "worker-7"}), pending, func(context.Context, store.Order) error {
		list, err := s.DB.Leases(ctx, occ.LeaseQuery{Table: s.Orders.Name()})
		for _, l := range list.Leases {
			fmt.Println(l.Actor, "holds", l.Key)
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// worker-7 holds 101
	// <nil>
}

func ExampleTable_Wait() {
	s := open(occ.Config{})
	defer s.Close()

	approved := make(chan occ.Result[store.Order])
	go func() { approved <- must(s.Orders.Update(ctx, 101, approve)) }()

	order, err := s.Orders.Wait(ctx, 101, func(o store.Order) bool { return o.Status != "pending" })
	fmt.Println(order.Status, order.Version == (<-approved).Version, err)
	// Output: approved true <nil>
}

func ExampleDB_WaitForReview() {
	inbox := make(chan occ.Review, 1)
	s := open(occ.Config{OnReview: func(_ context.Context, r occ.Review) { inbox <- r }})
	defer s.Close()

	rejected := make(chan error)
	go func() { rejected <- s.DB.Reject(ctx, (<-inbox).ID, "reviewer", "too generous") }()

	_, err := s.Orders.Update(ctx, 101, func(ctx context.Context, o *store.Order) error {
		occ.AskForApproval(ctx, "a first discount")
		return discount(ctx, o)
	})
	if held, ok := errors.AsType[*occ.HeldError](err); ok {
		review, err := s.DB.WaitForReview(ctx, held.ReviewID)
		fmt.Println(review.State, err, <-rejected)
	}
	// Output: rejected <nil> <nil>
}
