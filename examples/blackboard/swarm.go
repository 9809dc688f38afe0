package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/occkit/occkit/examples/blackboard/store"
	"github.com/occkit/occkit/examples/blackboard/task"
	"github.com/occkit/occkit/occ"
)

var errTaken = errors.New("another agent has the task")

// swarm has agents work a board to its end, though one of them dies with a task in hand.
func (b *board) swarm(ctx context.Context) error {
	var ids []string
	for n := 201; n <= 208; n++ {
		ids = append(ids, fmt.Sprint("TASK-", n))
		if err := b.post(ctx, ids[len(ids)-1]); err != nil {
			return err
		}
	}
	b.sayf("\nA swarm works through %d tasks", len(ids))
	orphan := ids[2]
	// The calls run in the order in which they are written.
	err := errors.Join(
		b.expect("agent-0 claims "+orphan+", and dies", b.edit(ctx, "agent-0", orphan, claim("agent-0")), nil),
		b.shift(ctx, ids),
		b.expect("the supervisor frees "+orphan, b.edit(ctx, "supervisor", orphan,
			func(d *task.Document) { d.Owner, d.State = "", task.Todo }, occ.Override("agent-0 has gone silent")), nil),
		b.expect("a late write from agent-0 arrives",
			b.edit(ctx, "agent-0", orphan, func(d *task.Document) { d.Completed++ }), occ.ErrViolation),
		b.shift(ctx, ids),
	)
	done := 0
	for _, id := range ids {
		t, getErr := b.Tasks.Get(ctx, id)
		if err = errors.Join(err, getErr); t.Doc.State == task.Done {
			done++
		}
	}
	b.sayf("  %d of %d tasks are DONE", done, len(ids))
	return err
}

// shift has three agents each try for every task.
func (b *board) shift(ctx context.Context, ids []string) error {
	var (
		wg   sync.WaitGroup
		errs [3]error
	)
	for i := range errs {
		wg.Go(func() {
			for _, id := range ids {
				if err := b.work(ctx, fmt.Sprint("agent-", i+1), id); !errors.Is(err, errTaken) {
					errs[i] = errors.Join(errs[i], err)
				}
			}
		})
	}
	wg.Wait()
	return errors.Join(errs[:]...)
}

// work claims a task, if it is free, and takes it to DONE.
func (b *board) work(ctx context.Context, agent, id string) error {
	res, err := b.Tasks.Update(ctx, id, func(_ context.Context, t *store.Task) error {
		if t.Doc.Owner != "" {
			return errTaken
		}
		claim(agent)(&t.Doc)
		return nil
	}, occ.As(occ.Actor{ID: agent}))
	if err != nil {
		return err
	}
	for range res.Row.Doc.Subtasks {
		if err := b.edit(ctx, agent, id, func(d *task.Document) { d.Completed++ }); err != nil {
			return err
		}
	}
	for _, state := range []task.State{task.Testing, task.Done} {
		if err := b.edit(ctx, agent, id, func(d *task.Document) { d.State = state }); err != nil {
			return err
		}
	}
	b.sayf("  %s finishes %s", agent, id)
	return nil
}
