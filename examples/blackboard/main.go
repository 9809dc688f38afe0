// Blackboard shows rules that hold whatever the agents decide.
//
//	go run ./examples/blackboard [--db URL]
//
// It drops and creates the tables example_tasks, example_budgets and example_lines.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	"github.com/occkit/occkit/examples/blackboard/store"
	"github.com/occkit/occkit/examples/blackboard/task"
	"github.com/occkit/occkit/occ"
)

func main() {
	url := flag.String("db", "", "postgres://…, mysql://user:password@host:port/name or sqlite:FILE (default: a temporary SQLite file)")
	flag.Parse()
	if err := run(context.Background(), *url, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// A board is the example's tables, with the writer that its scenes report to.
type board struct {
	store.Store
	mu  sync.Mutex
	out io.Writer
}

func run(ctx context.Context, url string, out io.Writer) error {
	b := &board{out: out}
	if err := b.open(ctx, url); err != nil {
		return err
	}
	defer b.Close()
	b.sayf("%s", lifecycle.Mermaid())
	for _, scene := range []func(context.Context) error{b.oneTask, b.budget, b.swarm} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *board) sayf(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = fmt.Fprintf(b.out, format+"\n", args...)
}

// expect tells what became of a write, which must be what the scene has in mind.
func (b *board) expect(what string, err, want error) error {
	switch {
	case !errors.Is(err, want):
		return errors.Join(fmt.Errorf("%s: an unexpected result", what), err)
	case err != nil:
		b.sayf("  %s\n    %v", what, err)
	default:
		b.sayf("  %s", what)
	}
	return nil
}

// post puts new tasks on the board.
func (b *board) post(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		doc := task.Document{State: task.Todo, Subtasks: []string{"design", "build", "document"}}
		_, err := b.Tasks.Insert(ctx, func(ctx context.Context, tx store.DBTX) (string, error) {
			return id, b.New(tx).CreateTask(ctx, id, doc)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// edit changes a task's document in an actor's name.
func (b *board) edit(ctx context.Context, actor, id string, change func(*task.Document), options ...occ.Option) error {
	_, err := b.Tasks.Update(occ.WithActor(ctx, occ.Actor{ID: actor}), id, func(_ context.Context, t *store.Task) error {
		change(&t.Doc)
		return nil
	}, options...)
	return err
}

// claim returns the change by which an actor takes a task.
func claim(actor string) func(*task.Document) {
	return func(d *task.Document) {
		d.Owner = actor
		d.State = task.InProgress
	}
}

func (b *board) oneTask(ctx context.Context) error {
	const id = "TASK-100"
	b.sayf("%s has 3 subtasks", id)
	if err := b.post(ctx, id); err != nil {
		return err
	}
	return errors.Join(
		b.expect("agent-a goes from TODO to DONE",
			b.edit(ctx, "agent-a", id, func(d *task.Document) { d.Owner, d.State = "agent-a", task.Done }), occ.ErrViolation),
		b.expect("agent-a claims it, and commits version 2",
			b.edit(ctx, "agent-a", id, claim("agent-a"), occ.IfVersion(1)), nil),
		b.expect("agent-b claims it on version 1",
			b.edit(ctx, "agent-b", id, claim("agent-b"), occ.IfVersion(1)), occ.ErrConflict),
		b.expect("agent-b claims it on version 2",
			b.edit(ctx, "agent-b", id, claim("agent-b"), occ.IfVersion(2)), occ.ErrViolation),
		b.expect("agent-a completes 4 of 3 subtasks",
			b.edit(ctx, "agent-a", id, func(d *task.Document) { d.Completed = 4 }), occ.ErrViolation),
	)
}

func (b *board) budget(ctx context.Context) error {
	b.sayf("\nA budget and its lines")
	_, err := b.Budgets.Insert(ctx, func(ctx context.Context, tx store.DBTX) (int64, error) { return 1, b.New(tx).CreateBudget(ctx, 1) })
	if err != nil {
		return err
	}
	// spend adds a line of so many cents, and raises the budget's total by booked.
	spend := func(name string, cents, booked int64) error {
		_, err := b.DB.Work(ctx, func(ctx context.Context, w *occ.Work) error {
			budget, err := b.Budgets.In(w).Get(ctx, 1)
			if err != nil {
				return err
			}
			budget.TotalCents += booked
			b.Lines.In(w).Insert(func(ctx context.Context, tx store.DBTX) (store.LineKey, error) {
				return store.LineKey{BudgetID: 1, Name: name}, b.New(tx).CreateLine(ctx, 1, name, cents)
			})
			return nil
		})
		return err
	}
	other := make(chan error)
	go func() { other <- spend("compute", 700, 700) }()
	err = errors.Join(
		b.expect("two agents each add a line at once", errors.Join(spend("storage", 300, 300), <-other), nil),
		b.expect("an agent adds a line of 500, and leaves the total alone", spend("travel", 500, 0), occ.ErrViolation),
	)
	budget, getErr := b.Budgets.Get(ctx, 1)
	b.sayf("  the total is %d", budget.TotalCents)
	return errors.Join(err, getErr)
}
