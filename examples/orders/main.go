// Orders shows agents racing for one order, without occkit and with it.
//
//	go run ./examples/orders [--db URL]
//
// It drops and creates the table example_orders.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

func main() {
	url := flag.String("db", "", "postgres://…, mysql://user:password@host:port/name or sqlite:FILE (default: a temporary SQLite file)")
	flag.Parse()
	if err := run(context.Background(), *url, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// A tour is the example's scenes, in the order of run.
type tour struct {
	*store.Store
	out    io.Writer
	review occ.Review // the last that a person was told of
}

func run(ctx context.Context, url string, out io.Writer) (err error) {
	t := &tour{out: out}
	t.Store, err = store.Open(ctx, url,
		occ.Config{OnReview: func(_ context.Context, r occ.Review) { t.review = r }},
		store.OrderConfig{AuditValues: []string{store.OrderColumns.Status, store.OrderColumns.TotalCents}})
	if err != nil {
		return err
	}
	defer t.Close()
	scenes := []func(context.Context) error{t.lostUpdate, t.conflict, t.duplicate, t.approval, t.history, t.crowd}
	for _, scene := range scenes {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *tour) sayf(format string, args ...any) { _, _ = fmt.Fprintf(t.out, format+"\n", args...) }

func agent(id string) occ.Option { return occ.As(occ.Actor{ID: id, Model: "example-model"}) }

func (t *tour) lostUpdate(ctx context.Context) error {
	t.sayf("Without occkit")
	q := t.New(t.Pool)
	err := errors.Join(
		q.CreateOrder(ctx, 100, "pending", 12_000),
		// Both agents have read the pending order, and now write what they decided.
		q.SetStatus(ctx, "approved", "agent-a", 100),
		q.SetStatus(ctx, "cancelled", "agent-b", 100),
	)
	if err != nil {
		return err
	}
	o, err := t.Orders.Get(ctx, 100)
	t.sayf("  agent-a approves pending order 100, and agent-b, who also saw it pending, cancels it")
	t.sayf("  order 100 is %s: agent-a's approval is lost, and nobody was told", o.Status)
	return err
}

var errTooLate = errors.New("the order is no longer pending")

func (t *tour) conflict(ctx context.Context) error {
	t.sayf("\nWith occkit")
	_, err := t.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		attempt := occ.AttemptFrom(decision)
		t.sayf("  agent-b, attempt %d: order 101 is %s at version %d", attempt.Number, o.Status, o.Version)
		if o.Status != "pending" {
			t.sayf("  agent-b's cancellation conflicted, and it is told what changed: %s", strings.Join(attempt.Changed, ", "))
			return errTooLate
		}
		o.Status = "cancelled"
		o.UpdatedBy = "agent-b"
		return t.approve(ctx) // agent-a gets there while agent-b is still thinking
	}, agent("agent-b"))
	if !errors.Is(err, errTooLate) {
		return fmt.Errorf("agent-b should have stood down: %w", err)
	}
	t.sayf("  agent-b stands down: %v", err)
	return nil
}

func (t *tour) approve(ctx context.Context) error {
	res, err := t.Orders.Update(ctx, 101, func(ctx context.Context, o *store.Order) error {
		o.Status = "approved"
		o.UpdatedBy = "agent-a"
		occ.Explain(ctx, "payment cleared")
		return nil
	}, agent("agent-a"))
	t.sayf("  agent-a approves it, and commits version %d", res.Version)
	return err
}

func (t *tour) duplicate(ctx context.Context) error {
	t.sayf("\nOne request, sent twice")
	key := rand.Text()
	request := struct{ DiscountCents int64 }{500}
	for range 2 {
		res, err := t.Orders.Update(ctx, 101, func(_ context.Context, o *store.Order) error {
			o.TotalCents -= request.DiscountCents
			return nil
		}, agent("agent-c"), occ.Idempotent(key, request))
		if err != nil {
			return err
		}
		t.sayf("  agent-c takes 500 off: total %d, version %d, replayed: %t", res.Row.TotalCents, res.Version, res.Replayed)
	}
	return nil
}

func (t *tour) approval(ctx context.Context) error {
	t.sayf("\nA write that keeps losing goes to a person")
	_, err := t.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		o.Status = "shipped"
		occ.Explain(decision, "the parcel has left")
		// A writer that takes no turn gets in each time.
		_, err := t.Orders.Update(ctx, 101, func(_ context.Context, o *store.Order) error {
			o.TotalCents += 100
			return nil
		}, agent("pricing"), occ.NoTurn())
		return err
	}, agent("agent-d"), occ.MaxAttempts(2))
	if !errors.Is(err, occ.ErrNeedsReview) {
		return fmt.Errorf("agent-d should have needed a review: %w", err)
	}
	t.sayf("  %v", err)
	for _, c := range t.review.Columns {
		if c.Writes || c.Moved {
			t.sayf("  %-12s seen %-9v proposed %-9v now %v", c.Name, c.Seen, c.Proposed, c.Current)
		}
	}
	if err := t.DB.Approve(ctx, t.review.ID, t.review.Approval("on-call")); err != nil {
		return err
	}
	o, err := t.Orders.Get(ctx, 101)
	t.sayf("  on-call approves: order 101 is %s, total %d, version %d", o.Status, o.TotalCents, o.Version)
	return err
}

func (t *tour) history(ctx context.Context) error {
	t.sayf("\nThe history of order 101")
	h, err := t.Orders.History(ctx, 101, occ.Page{})
	for _, e := range slices.Backward(h.Entries) {
		line := fmt.Sprintf("  version %d by %s:", e.VersionAfter, e.Actor.ID)
		for _, column := range e.Columns {
			if e.New[column] != nil {
				line += fmt.Sprintf(" %s %s → %s", column, e.Old[column], e.New[column])
			}
		}
		if e.Reason != "" {
			line += " (" + e.Reason + ")"
		}
		if e.Reviewer != "" {
			line += ", approved by " + e.Reviewer
		}
		t.sayf("%s", line)
	}
	return err
}

func (t *tour) crowd(ctx context.Context) error {
	const agents = 8
	t.sayf("\n%d agents each add 100 to order 102 at once", agents)
	if err := t.New(t.Pool).CreateOrder(ctx, 102, "pending", 0); err != nil {
		return err
	}
	results := make([]occ.Result[store.Order], agents)
	errs := make([]error, agents)
	var wg sync.WaitGroup
	for i := range agents {
		wg.Go(func() {
			results[i], errs[i] = t.Orders.Update(ctx, 102, func(_ context.Context, o *store.Order) error {
				time.Sleep(20 * time.Millisecond) // the model thinks
				o.TotalCents += 100
				return nil
			}, agent(fmt.Sprint("agent-", i+1)))
		})
	}
	wg.Wait()
	for i, res := range results {
		t.sayf("  agent-%d commits version %d on attempt %d", i+1, res.Version, res.Attempts)
	}
	o, err := t.Orders.Get(ctx, 102)
	t.sayf("  the total is %d", o.TotalCents)
	return errors.Join(append(errs, err)...)
}
