package occ_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/occkit/occkit/examples/orders/store"
	queries "github.com/occkit/occkit/examples/orders/store/sqlite"
	"github.com/occkit/occkit/occ"
)

func ExampleQuery_With() {
	s := open(occ.Config{})
	defer s.Close()

	place := queries.Query((*queries.Queries).PlaceOrder) // any method of sqlc's with one parameter
	res, err := s.Orders.Insert(ctx, place.With(700))
	fmt.Println(res.Row.ID, res.Row.TotalCents, err)
	// Output: 102 700 <nil>
}

func ExampleChange_IsUpdate() {
	s := open(occ.Config{}, occ.Check("no discount", func(c store.OrderChange) error {
		if c.IsUpdate() && c.New.TotalCents < c.Old.TotalCents {
			return errors.New("the total may only rise")
		}
		return nil
	}))
	defer s.Close()

	_, err := s.Orders.Update(ctx, 101, discount)
	fmt.Println(errors.Is(err, occ.ErrViolation))
	_, err = s.Orders.Delete(ctx, 101, nil)
	fmt.Println(err)
	// Output:
	// true
	// <nil>
}

// Status is an enum. For one that the database has, occ generates the method.
type Status string

func (Status) EnumValues() []string { return []string{"pending", "shipped", "returned"} }

func ExampleEnum() {
	lifecycle := occ.Lifecycle[store.Order, Status]{
		State:    func(o store.Order) Status { return Status(o.Status) },
		Initial:  []Status{"pending"},
		Next:     map[Status][]Status{"pending": {"shipped"}},
		Terminal: []Status{"shipped"},
	}
	onlyTheProblem := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key != "problem" {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: onlyTheProblem}))

	s := must(store.Open(ctx, "", occ.Config{Logger: logger}, store.OrderConfig{Rules: []store.OrderRule{lifecycle}}))
	defer s.Close()
	// Output:
	// problem="it lacks the value \"returned\" of occ_test.Status, so no row can enter or leave that state: list it in Next or Terminal"
}
