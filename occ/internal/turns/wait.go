package turns

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/retry"
)

// AfterConflict makes the next attempt likelier to commit than the last. It takes a turn on the
// contested rows or, failing that, waits a random time.
func (c *Call) AfterConflict(ctx context.Context, contested []row.Change) error {
	if !c.Never && !c.gaveUp {
		// A speculative row was wrong because of this process, so no other needs to hear of it.
		return c.takeTurns(ctx, c.pending != nil, contested...)
	}
	// A few milliseconds separate nobody whose decision takes seconds.
	base := max(c.took, 2*time.Millisecond)
	return retry.Policy{Attempts: c.MaxAttempts, Base: base, Cap: 16 * base}.Wait(ctx, c.decisions)
}

// takeTurns waits for the turns of some changes, and for the writes ahead of them to end. If the
// wait runs out, the call goes on without turns. A local turn takes no ticket in the database
// while no other process is known to queue.
func (c *Call) takeTurns(ctx context.Context, local bool, changes ...row.Change) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.awaitTurns(ctx, local, changes...)
	c.holder.AwaitWrites(ctx)
	return err
}

// awaitTurns is takeTurns without the wait for the writes ahead. The caller holds the mutex.
func (c *Call) awaitTurns(ctx context.Context, local bool, changes ...row.Change) error {
	var wanted []dbformat.QueueID
	for i := range changes {
		q := c.queueOf(&changes[i])
		if !c.holder.Has(q) && c.holder.Count()+len(wanted) < queue.MaxTurns {
			wanted = append(wanted, q)
			c.holder.SetRow(q, c.rowOf(&changes[i]))
		}
	}
	if len(wanted) == 0 || c.gaveUp {
		return nil
	}
	if c.Caller.InsideDecision() {
		c.gaveUp = true
		return nil
	}
	if err := c.checkKeyBeforeWait(ctx, changes[0].Table, wanted[0]); err != nil {
		return err
	}

	ctx, end := c.Caller.TraceWait(ctx)
	waiting, cancel := context.WithDeadline(ctx, c.waitDeadline(ctx))
	defer cancel()
	gotTurns := c.holder.Take(waiting, local, wanted...)
	defer end(gotTurns)
	if gotTurns {
		return nil
	}
	c.gaveUp = true
	c.holder.Leave(ctx)
	return ctx.Err()
}

// checkKeyBeforeWait looks for the call's idempotency key, so that a repeated request gets its replay
// without waiting for a turn. Where many calls come at once, one query looks for all their keys.
func (c *Call) checkKeyBeforeWait(ctx context.Context, t *row.Table, q dbformat.QueueID) error {
	switch {
	case c.Request == nil:
		return nil
	case c.isWork(), c.decisions > 0, c.Op == row.Insert: // these look by themselves, below
	case t.SharesCommits:
		return c.Request.CheckInBatch(ctx, c.session, 0)
	case c.session.Traits.NoHooks && c.service.lines.Length(q, c.session.BatchKey) >= longLine:
		return c.Request.CheckInBatch(ctx, c.session, quickDecision) // each of those ahead has a commit to make
	}
	return c.Request.Check(ctx, c.session)
}

// waitDeadline leaves time to decide and commit before the context's deadline: for two decisions
// like the last or, if none has run, half of what is left.
func (c *Call) waitDeadline(ctx context.Context) time.Time {
	if c.until.IsZero() {
		c.until = time.Now().Add(c.service.maxWait)
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		return c.until
	}
	left := time.Until(deadline)
	reserve := left / 2
	if c.took > 0 {
		reserve = max(2*c.took, left/4)
	}
	if latest := deadline.Add(-reserve); latest.Before(c.until) {
		return latest
	}
	return c.until
}
