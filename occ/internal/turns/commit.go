package turns

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/groupcommit"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// GiveWay is called between a lone write's decision and its commit. It joins a queue that the read
// has passed, or that has formed meanwhile: to commit now would make the call that has the turn
// decide again.
func (c *Call) GiveWay(ctx context.Context, ch *row.Change) error {
	c.noteHabit(ch)
	worthLooking := c.took >= slowDecision || c.passedQueue
	lastChance := c.decisions == c.MaxAttempts
	if !worthLooking || lastChance {
		return nil
	}
	q, joins := c.queueToJoin(ch)
	if !joins || !c.busyAnywhere(ctx, q) {
		return nil
	}
	return c.takeTurns(ctx, false, *ch)
}

// Commit commits the call's unit in a session, and hands its row to the next in line. It waits
// for the turn of a guard on which others queue, so the verdict is never MustQueue.
func (c *Call) Commit(ctx context.Context, s session.Session, u *commit.Unit) (commit.Outcome, error) {
	var outcome commit.Outcome
	if !u.IsWork && c.sharesCommit(u.Changes[0].Table) && u.Changes[0].Writes() {
		outcome = c.commitInGroup(ctx, u)
	} else {
		outcome = c.commitAlone(ctx, s, u)
	}
	for outcome.Verdict == commit.MustQueue {
		if err := c.takeTurns(ctx, false, outcome.Guards...); err != nil {
			return outcome, err
		}
		outcome = c.commitAlone(ctx, s, u)
	}
	return outcome, nil
}

// attach tells a unit in which queues its call is first.
func (c *Call) attach(u *commit.Unit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	u.RespectsQueues = c.joinsMore()
	u.Turns = c.holder.Queues()
}

func (c *Call) commitAlone(ctx context.Context, s session.Session, u *commit.Unit) commit.Outcome {
	c.attach(u)
	sent := time.Now()
	outcome := commit.Commit(ctx, s, u)
	if outcome.Verdict == commit.Committed && c.Op == row.Update {
		c.handOverCommitted(&outcome.Results[0], sent)
	}
	return outcome
}

// With shared commits, the calls in a row's line decide one after another, each on the row as the
// one before will leave it, and pass the turn on without waiting for their commit.

func (c *Call) sharesCommit(t *row.Table) bool {
	return t.SharesCommits && c.Op == row.Update && !c.Never
}

// lineUp takes the row's turn in this process. If the write before is still on its way, it gives
// the change the speculative row.
func (c *Call) lineUp(ctx context.Context, ch *row.Change) error {
	if c.decisions > 0 || c.First {
		return nil // the read takes a turn, if the call has none
	}
	q := c.queueOf(ch)
	lines := c.service.lines
	if c.mayBeHeartbeat(ch) && lines.Slow(q, c.session.BatchKey, 2*slowDecision) {
		return nil // a heartbeat must not wait for a slow decision
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.holder.TakeFree(ctx, q) {
		if c.session.MayHide(ch.Table) && !lines.Visible(q, c.session.BatchKey) {
			return nil // it reads first, so as not to wait for another tenant's row
		}
		if err := c.awaitTurns(ctx, true, *ch); err != nil {
			return err
		}
	}
	if c.receiveRow(ch, time.Now()) {
		return c.Request.CheckInBatch(ctx, c.session, 0)
	}
	c.holder.AwaitWrites(ctx)
	return nil
}

// commitInGroup queues the unit for a shared commit, and passes the turn on at once, with the row that
// the unit should leave. It then waits for the outcome.
func (c *Call) commitInGroup(ctx context.Context, u *commit.Unit) commit.Outcome {
	c.attach(u)
	ch := &u.Changes[0]
	t := ch.Table
	ch.Proposed = t.Clone(ch.Proposed) // the next decisions read it, whatever this one has kept

	key := groupcommit.BatchKey{CallerKey: c.session.BatchKey, Row: ch.ID}
	if c.session.Traits.SingleWriter {
		key.Row = row.ID{}
	}
	var restsOn *groupcommit.Entry
	if c.pending != nil {
		restsOn = c.pending.entry
	}
	entry := c.service.groups.Add(ctx, c.session, key, u, restsOn)
	expected := t.WithVersion(ch.Proposed, t.Version(ch.Seen)+1)
	c.holder.HandOver(&handover{given: c.given, id: ch.ID, row: expected, readAt: ch.ReadAt, entry: entry})
	c.holder.Pass()

	outcome := entry.Wait()
	if outcome.Verdict != commit.Committed {
		c.Leave(ctx)
		if outcome.Verdict == commit.Stale && c.pending != nil {
			c.speculationHeld(ctx, ch) // to learn whether speculating pays
		}
		return outcome
	}
	// The entry keeps the stored row for those that rest on it, so the caller gets a copy.
	outcome.Results = slices.Clone(outcome.Results)
	own := &outcome.Results[0]
	own.Stored = t.Clone(own.Stored)
	if !own.Stored.IsValid() {
		own.Seen = t.Clone(own.Seen)
	}
	return outcome
}
