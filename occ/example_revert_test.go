package occ_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

// openRevertible is open, with a table that keeps the values which its writes replace.
func openRevertible(rules ...occ.Rule[store.Order]) *store.Store {
	config := occ.Config{Logger: slog.New(slog.DiscardHandler)}
	return must(store.Open(ctx, "", config, occ.TableConfig[store.Order]{Revertible: true, Rules: rules}))
}

var (
	asBot    = occ.As(occ.Actor{ID: "bot-7"})
	asAnn    = occ.As(occ.Actor{ID: "ann"})
	asOnCall = occ.As(occ.Actor{ID: "on-call"})
)

func ExampleHistoryQuery() {
	s := open(occ.Config{})
	defer s.Close()
	must(s.Orders.Update(ctx, 101, approve, asBot))
	must(s.Orders.Update(ctx, 101, discount, asAnn))
	must(s.Orders.Delete(ctx, 101, nil, asBot))

	query := occ.HistoryQuery{Actor: "bot-7", Op: occ.OpUpdate, Since: time.Now().Add(-time.Hour)}
	for _, e := range must(s.DB.History(ctx, query)).Entries {
		fmt.Println(e.Actor.ID, e.Op, e.Key, e.Columns)
	}
	// Output: bot-7 update 101 [status]
}

// Ann has built on the bot's discount, and not on its approval.
func ExampleDB_PlanRevert() {
	s := openRevertible()
	defer s.Close()
	must(s.Orders.Update(ctx, 101, approve, asBot))
	must(s.Orders.Update(ctx, 101, discount, asBot))
	must(s.Orders.Update(ctx, 101, discount, asAnn))

	plan := must(s.DB.PlanRevert(ctx, occ.HistoryQuery{Actor: "bot-7"}))
	for _, op := range plan.Operations {
		fmt.Println(op.Entries[0].Columns, op.Status)
		if op.Blocker != nil {
			fmt.Println(" ", op.Reason, "by", op.Blocker.Actor.ID)
		}
	}
	// Output:
	// [total_cents] changed
	//   example_orders 101 has been changed since by ann
	// [status] ready
}

func ExampleDB_Revert() {
	s := openRevertible()
	defer s.Close()
	must(s.Orders.Update(ctx, 101, approve, asBot))
	must(s.Orders.Update(ctx, 101, discount, asAnn))
	must(s.Orders.Delete(ctx, 101, nil, asBot))

	plan := must(s.DB.PlanRevert(ctx, occ.HistoryQuery{Actor: "bot-7"}))
	report, err := s.DB.Revert(ctx, plan, asOnCall)
	fmt.Println(report.Count(occ.RevertDone), err)

	order := must(s.Orders.Get(ctx, 101))
	fmt.Println(order.Status, order.TotalCents) // with Ann's discount
	// Output:
	// 2 <nil>
	// pending 11500
}

// The lifecycle has no way back from approved.
func ExampleDB_Revert_override() {
	s := openRevertible(occ.Lifecycle[store.Order, string]{
		State:    func(o store.Order) string { return o.Status },
		Initial:  []string{"pending"},
		Next:     map[string][]string{"pending": {"approved"}},
		Terminal: []string{"approved"},
	})
	defer s.Close()
	must(s.Orders.Update(ctx, 101, approve, asBot))

	plan := must(s.DB.PlanRevert(ctx, occ.HistoryQuery{Actor: "bot-7"}))
	fmt.Println(plan.Operations[0].Status, plan.Operations[0].Rules)

	must(s.DB.Revert(ctx, plan, asOnCall, occ.Override("incident 12")))
	fmt.Println(must(s.Orders.Get(ctx, 101)).Status)
	// Output:
	// needs_override [lifecycle]
	// pending
}

// A revert that was stopped goes on where it left off.
func ExampleOnProgress() {
	s := openRevertible()
	defer s.Close()
	for range 2 {
		must(s.Orders.Update(ctx, 101, discount, asBot))
	}
	plan := must(s.DB.PlanRevert(ctx, occ.HistoryQuery{Actor: "bot-7"}))

	stoppable, stop := context.WithCancel(ctx)
	defer stop()
	_, err := s.DB.Revert(stoppable, plan, asOnCall, occ.OnProgress(func(occ.RevertProgress) { stop() }))
	fmt.Println(err)

	must(s.DB.Revert(ctx, plan, asOnCall, occ.OnProgress(func(p occ.RevertProgress) {
		fmt.Println(p.Done, "of", p.Total, p.Operation.Status)
	})))
	// Output:
	// context canceled
	// 1 of 2 already_reverted
	// 2 of 2 reverted
}

func ExampleTable_At() {
	s := openRevertible()
	defer s.Close()
	must(s.Orders.Update(ctx, 101, approve))
	approvedAt := must(s.Orders.History(ctx, 101, occ.Page{})).Entries[0].Time

	time.Sleep(10 * time.Millisecond) // SQLite's clock counts milliseconds
	must(s.Orders.Delete(ctx, 101, nil))

	order, err := s.Orders.At(ctx, 101, approvedAt)
	fmt.Println(order.Status, order.TotalCents, err)

	_, err = s.Orders.At(ctx, 101, approvedAt.Add(-time.Hour)) // before its first entry
	fmt.Println(errors.Is(err, occ.ErrUnknownHistory))
	// Output:
	// approved 12000 <nil>
	// true
}
