package occ

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/turn"
)

const (
	// spareTurns is how many turns a work takes that it is not known to need.
	spareTurns = 32
	// slowDecision is the time beside which one more read costs nothing to speak of.
	slowDecision = 10 * time.Millisecond
	// quickDecision is the time beside which it counts.
	quickDecision = time.Millisecond
	// longLine is so many calls that the next has such a time to spare.
	longLine = 8
)

// queues is a call's part in the queues of its rows. A work's goroutines share it.
type queues struct {
	mu sync.Mutex
	turn.Holder
	until time.Time // when the call stops waiting
	off   bool      // it has stopped, or is inside a decision
	found bool      // its read has passed a queue, in case the call is a heartbeat
}

// queueOf returns the queue that a change waits in. Those that cannot cost each other a
// decision wait apart: by what they depend on, and as writers of ignored columns.
func (c *call) queueOf(ch *row.Change) turn.Queue {
	var kind string
	switch t := ch.Table; {
	case ch.Depends != nil && c.op != OpWork:
		kind = fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(c.dependsOn))))
	case ch.Op == row.Update && len(ch.Columns) > 0 && t.Ignores(ch.Columns...):
		kind = "ignored"
	}
	return c.session.QueueOf(ch.Ref, ch.Seen, kind)
}

// queueToJoin returns a change's queue, unless the call is in it or does not queue.
func (c *call) queueToJoin(ch *row.Change) (q turn.Queue, joins bool) {
	if c.noTurn {
		return q, false
	}
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	q = c.queueOf(ch)
	beats := c.op != OpWork && c.queues.Count() > 0 && len(ch.Table.Ignore) > 0 && c.attempts > 0 // it has the turn that it lost in
	return q, !c.queues.off && !beats && !c.queues.Has(q) && c.queues.Count() < turn.Max
}

// turnsHeld returns the queues in which the call is first, and whether it would join another.
func (c *call) turnsHeld() (held []turn.Queue, joinsMore bool) {
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	return c.queues.Queues(), !c.noTurn && !c.queues.off && c.queues.Count() < turn.Max
}

func pointers(changes []row.Change) (all []*row.Change) {
	for i := range changes {
		all = append(all, &changes[i])
	}
	return all
}

// busy reports whether others in this process hold or await a turn.
func (c *call) busy(q turn.Queue) bool {
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	return c.queues.Busy(q)
}

// queued reports whether anyone holds or awaits a turn.
func (c *call) queued(ctx context.Context, q turn.Queue) bool {
	tickets, err := turn.List(ctx, c.session, []turn.Queue{q})
	c.db.warn(ctx, "read a queue", err)
	return turn.Live(tickets[0])
}

// giveWay joins a queue that the call's read has passed, or that has formed while it was
// deciding. To commit now would cost the holder of the turn a second decision.
func (c *call) giveWay(ctx context.Context, ch *row.Change) error {
	if !ch.Writes() || c.took < slowDecision && !c.queues.found || c.attempts == c.maxAttempts {
		return nil
	}
	if q, joins := c.queueToJoin(ch); joins && (c.busy(q) || c.queued(ctx, q)) {
		return c.takeTurns(ctx, false, ch)
	}
	return nil
}

// takeTurns waits for the turns of some changes, and for the writes ahead of them to land.
// If the wait runs out, the call goes on without turns.
func (c *call) takeTurns(ctx context.Context, casual bool, changes ...*row.Change) error {
	err := c.awaitTurns(ctx, casual, changes)
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	c.queues.Settle(ctx)
	return err
}

func (c *call) awaitTurns(ctx context.Context, casual bool, changes []*row.Change) error {
	qs := &c.queues
	qs.mu.Lock()
	defer qs.mu.Unlock()
	var wanted []turn.Queue
	for _, ch := range changes {
		if q := c.queueOf(ch); !qs.Has(q) && qs.Count()+len(wanted) < turn.Max {
			wanted = append(wanted, q)
		}
	}
	if len(wanted) == 0 || qs.off {
		return nil
	}
	if qs.off = c.nested(); qs.off {
		return nil
	}
	if err := c.checkKeyToWait(ctx, qs.Lines.Length(wanted[0], c.session.Circle) >= longLine); err != nil { // a replay need not wait
		return err
	}
	ctx, end := c.trace(ctx, SpanWait)
	wait, cancel := context.WithDeadline(ctx, c.waitDeadline(ctx))
	defer cancel()
	if qs.Take(wait, casual, wanted...) {
		end(OutcomeDone)
		return nil
	}
	qs.off = true
	qs.Leave(ctx)
	end(OutcomeFailed)
	return ctx.Err()
}

// waitDeadline leaves time to decide and commit before the context's deadline: for
// two decisions like the last or, if none has run, half of what is left.
func (c *call) waitDeadline(ctx context.Context) time.Time {
	if c.queues.until.IsZero() {
		c.queues.until = time.Now().Add(c.db.config.MaxWait)
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		return c.queues.until
	}
	left := time.Until(deadline)
	reserve := left / 2
	if c.took > 0 {
		reserve = max(2*c.took, left/4)
	}
	if deadline = deadline.Add(-reserve); deadline.Before(c.queues.until) {
		return deadline
	}
	return c.queues.until
}

func (c *call) leaveTurns(ctx context.Context) {
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	c.queues.Leave(ctx)
}
