package occ_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

func ExampleTable_Evict() {
	s := open(occ.Config{})
	defer s.Close()
	agent := occ.WithActor(ctx, occ.Actor{ID: "agent"})
	order, stuck, _ := s.Orders.Acquire(agent, pending)

	status, _ := s.Orders.Status(ctx, order.ID)
	fmt.Println("held by", status.Lease.Actor)
	fmt.Println(s.Orders.Evict(occ.WithActor(ctx, occ.Actor{ID: "dana"}), order.ID))

	_, err := s.Orders.Update(occ.WithLease(agent, stuck.Token), order.ID, approve)
	fmt.Println("fenced:", errors.Is(err, occ.ErrLeaseLost))
	history, _ := s.Orders.History(ctx, order.ID, occ.Page{})
	fmt.Println(history.Entries[0].Actor.ID, history.Entries[0].Reason)
	// Output:
	// held by agent
	// <nil>
	// fenced: true
	// dana evicted the lease of "agent"
}

func ExampleDB_Turns() {
	s := open(occ.Config{})
	defer s.Close()

	_, _ = s.Orders.Update(ctx, 101, func(context.Context, *store.Order) error {
		turns, err := s.DB.Turns(ctx)
		fmt.Println(turns[0].Key, turns[0].Actor, turns[0].Waiting, err)
		return nil
	}, occ.TakeTurn(), occ.As(occ.Actor{ID: "agent"}))
	// Output: 101 agent 0 <nil>
}

func ExampleDB_HotRows() {
	s := open(occ.Config{})
	defer s.Close()

	// While the agent decides on the status, a monitor keeps writing another column.
	_, err := s.Orders.Update(ctx, 101, func(_ context.Context, o *store.Order) error {
		o.Status = "approved"
		_, err := s.Orders.Update(ctx, 101, func(_ context.Context, o *store.Order) error {
			o.UpdatedBy += "."
			return nil
		}, occ.NoTurn())
		return err
	}, occ.As(occ.Actor{ID: "agent"}))
	fmt.Println("gave up:", errors.Is(err, occ.ErrConflict))

	hot, _ := s.DB.HotRows(ctx, occ.HotRowQuery{})
	fmt.Println(hot[0].Key, hot[0].Conflicts, hot[0].Actors, hot[0].Columns, hot[0].Remedy)
	// Output:
	// gave up: true
	// 101 3 [agent] [updated_by] Ignore
}
