package occ_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/examples/orders/store"
	queries "github.com/occkit/occkit/examples/orders/store/sqlite"
	"github.com/occkit/occkit/occ"
)

var ctx = context.Background()

// open returns a new database in which order 101 is pending, with a total of 12000.
func open(config occ.Config, rules ...store.OrderRule) *store.Store {
	config.Logger = slog.New(slog.DiscardHandler)
	return must(store.Open(ctx, "", config, store.OrderConfig{Rules: rules}))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func approve(_ context.Context, o *store.Order) error {
	o.Status = "approved"
	return nil
}

func discount(_ context.Context, o *store.Order) error {
	o.TotalCents -= 500
	return nil
}

func ExampleTable_Find() {
	s := open(occ.Config{})
	defer s.Close()

	orders, err := s.Orders.Find(ctx, func(ctx context.Context, tx store.DBTX) ([]store.Order, error) {
		order, err := queries.New(tx).OccGetOrder(ctx, 101) // any query of yours
		return []store.Order{order}, err
	})
	fmt.Println(orders[0].Status, err)
	// Output: pending <nil>
}

func ExampleTable_Update() {
	s := open(occ.Config{})
	defer s.Close()

	res, err := s.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		attempt := occ.AttemptFrom(decision)
		fmt.Println("attempt", attempt.Number, "sees", o.TotalCents, attempt.Changed)
		if attempt.Number == 1 {
			must(s.Orders.Update(ctx, 101, discount)) // someone else gets there first
		}
		o.TotalCents *= 2
		return nil
	})
	fmt.Println(res.Row.TotalCents, res.Version, err)
	// Output:
	// attempt 1 sees 12000 []
	// attempt 2 sees 11500 [total_cents]
	// 23000 3 <nil>
}

func ExampleTable_Insert() {
	s := open(occ.Config{})
	defer s.Close()

	res, err := s.Orders.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) {
		return 102, s.New(tx).CreateOrder(ctx, 102, "pending", 900)
	})
	fmt.Println(res.Row.ID, res.Row.Status, err)
	// Output: 102 pending <nil>
}

func ExampleTable_Delete() {
	s := open(occ.Config{})
	defer s.Close()

	must(s.Orders.Delete(ctx, 101, func(_ context.Context, o *store.Order) error {
		if o.Status != "pending" {
			return errors.New("too late")
		}
		return nil
	}))
	_, err := s.Orders.Get(ctx, 101)
	fmt.Println(err)
	// Output: occ: example_orders 101 was not found
}

func ExampleIfVersion() {
	s := open(occ.Config{})
	defer s.Close()

	must(s.Orders.Update(ctx, 101, approve, occ.As(occ.Actor{ID: "agent-a"})))
	_, err := s.Orders.Update(ctx, 101, discount, occ.IfVersion(1))
	_, _, current := occ.ConflictRows[store.Order](err)
	fmt.Println(err)
	fmt.Println(current.Status)
	// Output:
	// occ: conflict on example_orders 101: expected version 1, found 2, written by "agent-a"; read it and decide again
	// approved
}

func ExampleIdempotent() {
	s := open(occ.Config{})
	defer s.Close()

	for range 2 {
		res := must(s.Orders.Update(ctx, 101, discount, occ.Idempotent("request-7", map[string]int{"cents": 500})))
		fmt.Println(res.Row.TotalCents, res.Replayed)
	}
	// Output:
	// 11500 false
	// 11500 true
}

func ExampleDB_Once() {
	s := open(occ.Config{})
	defer s.Close()

	ctx := occ.WithActor(ctx, occ.Actor{ID: "billing"})
	for range 2 {
		answer, replayed, err := s.DB.Once(ctx, "message-7", "approve 101", func(ctx context.Context) ([]byte, error) {
			must(s.Orders.Update(ctx, 101, discount, occ.Step("discount")))
			res, err := s.Orders.Update(ctx, 101, approve, occ.Step("approve"))
			return fmt.Append(nil, "approved at ", res.Row.TotalCents), err
		})
		fmt.Println(string(answer), replayed, err)
	}
	// Output:
	// approved at 11500 false <nil>
	// approved at 11500 true <nil>
}

func ExampleTable_History() {
	s := open(occ.Config{})
	defer s.Close()

	must(s.Orders.Update(ctx, 101, func(ctx context.Context, o *store.Order) error {
		occ.Explain(ctx, "payment cleared")
		return approve(ctx, o)
	}, occ.As(occ.Actor{ID: "agent-a", Model: "m-1"})))
	for _, e := range must(s.Orders.History(ctx, 101, occ.Page{})).Entries {
		fmt.Println(e.Op, e.VersionBefore, e.VersionAfter, e.Actor, e.Columns, e.Reason)
	}
	// Output: update 1 2 {agent-a m-1} [status] payment cleared
}

func ExampleDB_Approve() {
	var review occ.Review
	s := open(occ.Config{OnReview: func(_ context.Context, r occ.Review) { review = r }})
	defer s.Close()

	_, err := s.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		must(s.Orders.Update(decision, 101, discount)) // it loses every time
		return approve(decision, o)
	})
	fmt.Println(errors.Is(err, occ.ErrNeedsReview))

	err = s.DB.Approve(ctx, review.ID, occ.Approval{Reviewer: "on-call", Version: review.Version})
	fmt.Println(must(s.Orders.Get(ctx, 101)).Status, err)
	// Output:
	// true
	// approved <nil>
}

func ExampleLifecycle() {
	lifecycle := occ.Lifecycle[store.Order, string]{
		State:    func(o store.Order) string { return o.Status },
		Initial:  []string{"pending"},
		Next:     map[string][]string{"pending": {"paid"}, "paid": {"approved"}},
		Terminal: []string{"approved"},
	}
	s := open(occ.Config{}, lifecycle)
	defer s.Close()

	_, err := s.Orders.Update(ctx, 101, approve)
	fmt.Println(err)
	fmt.Print(lifecycle.Mermaid())
	// Output:
	// occ: example_orders 101 breaks rule "lifecycle": from its current state it may only go to paid
	// stateDiagram-v2
	//     state "approved" as s0
	//     state "paid" as s1
	//     state "pending" as s2
	//     [*] --> s2
	//     s1 --> s0
	//     s2 --> s1
	//     s0 --> [*]
}

func ExampleOwnership() {
	s := open(occ.Config{}, occ.Ownership[store.Order]{Owner: func(o store.Order) string { return o.UpdatedBy }})
	defer s.Close()

	for _, agent := range []string{"agent-a", "agent-b"} {
		_, err := s.Orders.Update(ctx, 101, func(_ context.Context, o *store.Order) error {
			o.UpdatedBy = agent
			return nil
		}, occ.As(occ.Actor{ID: agent}))
		fmt.Println(agent, "is refused:", errors.Is(err, occ.ErrViolation))
	}
	// Output:
	// agent-a is refused: false
	// agent-b is refused: true
}

func ExampleCheck() {
	s := open(occ.Config{}, occ.Check("frozen total", func(c store.OrderChange) error {
		if c.IsUpdate() && c.New.TotalCents != c.Old.TotalCents && c.Actor.ID != "pricing" {
			return errors.New("only pricing may change the total")
		}
		return nil
	}))
	defer s.Close()

	_, err := s.Orders.Update(ctx, 101, discount)
	fmt.Println(err)
	// Output: occ: example_orders 101 breaks rule "frozen total": only pricing may change the total
}

func ExampleGuarded() {
	var s *store.Store
	s = open(occ.Config{}, occ.Guarded("credit limit",
		func(store.Order) occ.Ref { return s.Orders.Ref(101) }, // usually a parent, such as the customer
		func(ctx context.Context, tx store.DBTX, _ store.OrderChange) error {
			var sum int64
			err := tx.QueryRowContext(ctx, "SELECT sum(total_cents) FROM example_orders").Scan(&sum)
			if err == nil && sum > 20_000 {
				return errors.New("all orders together may come to 20000 at most")
			}
			return err
		}))
	defer s.Close()

	_, err := s.Orders.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) {
		return 102, s.New(tx).CreateOrder(ctx, 102, "pending", 9000)
	})
	fmt.Println(err)
	// Output: occ: example_orders 102 breaks rule "credit limit": all orders together may come to 20000 at most
}

func ExampleDB_Work() {
	s := open(occ.Config{})
	defer s.Close()

	// Split an order in two, or not at all.
	var first, second *store.Order
	_, err := s.DB.Work(ctx, func(ctx context.Context, w *occ.Work) (err error) {
		if first, err = s.Orders.In(w).Get(ctx, 101); err != nil {
			return err
		}
		half := first.TotalCents / 2
		first.TotalCents -= half
		second = s.Orders.In(w).Insert(func(ctx context.Context, tx store.DBTX) (int64, error) {
			return 102, s.New(tx).CreateOrder(ctx, 102, "pending", half)
		})
		return nil
	})
	fmt.Println(first.TotalCents, second.TotalCents, err)
	// Output: 6000 6000 <nil>
}

func ExampleTable_WithTx() {
	s := open(occ.Config{})
	defer s.Close()

	tx := must(s.Pool.BeginTx(ctx, nil))
	fmt.Println(must(s.Orders.WithTx(tx).Update(ctx, 101, approve)).Row.Status)
	fmt.Println(tx.Rollback(), must(s.Orders.Get(ctx, 101)).Status)
	// Output:
	// approved
	// <nil> pending
}

func ExampleLock() {
	s := open(occ.Config{})
	defer s.Close()

	must(s.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		_, err := s.Orders.Update(ctx, 101, discount, occ.Lock(0))
		fmt.Println("another is refused:", errors.Is(err, occ.ErrLocked))
		return approve(decision, o)
	}, occ.Lock(time.Second)))
	// Output: another is refused: true
}

func ExampleTakeTurn() {
	s := open(occ.Config{})
	defer s.Close()

	attempts := make(chan int)
	for range 3 {
		go func() { attempts <- must(s.Orders.Update(ctx, 101, discount, occ.TakeTurn())).Attempts }()
	}
	fmt.Println(<-attempts, <-attempts, <-attempts)
	// Output: 1 1 1
}

func ExampleDependsOn() {
	s := open(occ.Config{})
	defer s.Close()

	res := must(s.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		must(s.Orders.Update(ctx, 101, discount)) // a write to another column
		return approve(decision, o)
	}, occ.DependsOn(store.OrderColumns.Status)))
	fmt.Println(res.Attempts, res.Row.Status, res.Row.TotalCents)
	// Output: 1 approved 11500
}

// A table can be wired by hand to a get query and a versioned update of your own.
func ExampleNewTable() {
	s := open(occ.Config{})
	defer s.Close()
	db := must(sqlite.Open(ctx, s.Pool, occ.Config{}))
	defer db.Close()

	orders := must(occ.NewTable(ctx, db, occ.Spec[store.Order, int64, store.DBTX]{
		Name: "example_orders", Key: []string{"id"}, Version: "version", Writes: []string{"status"},
		Columns: []string{"id", "status", "total_cents", "updated_by", "version"},
		Get: func(ctx context.Context, tx store.DBTX, id int64) (store.Order, error) {
			return queries.New(tx).OccGetOrder(ctx, id)
		},
		Update: func(ctx context.Context, tx store.DBTX, o store.Order) (store.Order, error) {
			_, err := tx.ExecContext(ctx,
				"UPDATE example_orders SET status = ?, version = version + 1 WHERE id = ? AND version = ?", o.Status, o.ID, o.Version)
			return o, err
		},
	}, store.OrderConfig{}))
	fmt.Println(must(orders.Update(ctx, 101, approve)).Version)
	// Output: 2
}
