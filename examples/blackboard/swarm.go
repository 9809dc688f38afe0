package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/occkit/occkit/examples/blackboard/store"
	"github.com/occkit/occkit/examples/blackboard/task"
	"github.com/occkit/occkit/occ"
)

// swarm has agents work a board to its end, though one of them dies with a task in hand.
func (b *board) swarm(ctx context.Context) error {
	ids := []string{"TASK-201", "TASK-202", "TASK-203", "TASK-204", "TASK-205", "TASK-206", "TASK-207", "TASK-208"}
	b.sayf("\nA swarm works through %d tasks", len(ids))
	if err := b.post(ctx, ids...); err != nil {
		return err
	}
	// Nobody renews this lease, so it runs out.
	orphan, lease, err := b.Tasks.Acquire(ctx, b.OpenTasks, occ.As(occ.Actor{ID: "agent-0"}), occ.LeaseFor(500*time.Millisecond))
	if err != nil {
		return err
	}
	dead := occ.WithLease(ctx, lease.Token)
	return errors.Join( // The calls run in the order in which they are written.
		b.expect("agent-0 claims "+orphan.ID+", and dies", b.edit(dead, "agent-0", orphan.ID, claim("agent-0")), nil),
		b.runAgents(ctx, ids),
		b.expect("a late write from agent-0 arrives",
			b.edit(dead, "agent-0", orphan.ID, func(d *task.Document) { d.Completed = 1 }), occ.ErrLeaseLost),
	)
}

// runAgents keeps three agents at work until every task is DONE.
func (b *board) runAgents(ctx context.Context, ids []string) error {
	var agents sync.WaitGroup
	defer agents.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for n := 1; n <= 3; n++ {
		agent := occ.Actor{ID: fmt.Sprint("agent-", n)}
		agents.Go(func() {
			for ctx.Err() == nil {
				err := b.Tasks.Claim(ctx, b.OpenTasks, b.work, occ.As(agent), occ.WaitToClaim())
				if err != nil {
					stop(err)
				}
			}
		})
	}
	for _, id := range ids {
		t, err := b.Tasks.Wait(ctx, id, func(t store.Task) bool { return t.Doc.State == task.Done })
		if err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		b.sayf("  %s has finished %s", t.Doc.Owner, id)
	}
	return nil
}

// work takes a task to DONE. Its lease lets it take that over from a dead owner.
func (b *board) work(ctx context.Context, t store.Task) error {
	agent := occ.LeaseFrom(ctx).Actor
	return errors.Join(
		b.edit(ctx, agent, t.ID, claim(agent)),
		b.edit(ctx, agent, t.ID, func(d *task.Document) { d.Completed, d.State = len(d.Subtasks), task.Testing }),
		b.edit(ctx, agent, t.ID, func(d *task.Document) { d.State = task.Done }),
	)
}
