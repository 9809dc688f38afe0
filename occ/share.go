package occ

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/share"
	"github.com/occkit/occkit/occ/internal/validity"
)

// attemptShared is one attempt of an update on a table that shares commits. The calls in a
// row's line decide one after another, each on the row as the one before will leave it, and
// pass the turn on without waiting for their commit.
func (c *call) attemptShared(ctx context.Context, ch row.Change, lost *loss, decide decider) (err error) {
	given := ch.ID
	on, err := c.lineUp(ctx, &ch)
	if err == nil && on == nil {
		ch, err = c.read(ctx, ch)
	}
	if err != nil {
		return err
	}
	d, refusal := c.propose(ctx, &ch, lost, decide)
	if refusal == nil && ch.Writes() {
		return c.commitShared(ctx, d, ch, given, on)
	}
	if on != nil { // No answer may rest on a row that was not stored.
		c.passTurn(on)
		select {
		case <-on.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
		if c.leaveTurns(ctx); !c.foresaw(ctx, &ch, on) {
			return &loss{call: c, rows: []commit.Conflict{{Change: ch}}, foreseen: true}
		}
		ch.Seen, ch.Basis = ch.Table.Clone(on.Stored()), row.Stored
	}
	if refusal != nil {
		return refusal
	}
	return c.commit(ctx, d, ch)
}

// lineUp takes the row's turn in this process. If the write before is still on its way, it
// returns that, and gives the change the row that it foresees. Only a first attempt that has
// another to fall back on does so.
func (c *call) lineUp(ctx context.Context, ch *row.Change) (on *share.Link, err error) {
	t, q := ch.Table, c.queueOf(ch)
	if c.attempts > 0 || c.turnFirst {
		return nil, nil // the read takes a turn, if the call has none
	}
	if len(t.Ignore) > 0 && ch.Depends == nil && c.queues.Lines.Slow(q, c.session.Circle, 2*slowDecision) {
		return nil, nil // it may be a heartbeat
	}
	if !c.queues.TakeFree(ctx, q) {
		if err := c.awaitTurns(ctx, true, []*row.Change{ch}); err != nil {
			return nil, err
		}
	}
	on, _ = c.queues.Tip().(*share.Link)
	// Under row security that no tenant names, the row may be one that this caller cannot read.
	if on != nil && on.Given == ch.ID && c.maxAttempts > 1 && time.Now().UnixNano() > t.Unforeseeable.Load() &&
		(!t.Catalog.Secured || c.session.Scope.Tenant() != "" || c.session.Settings != nil) {
		if foreseen, ok := on.Foreseen(); ok {
			before := &on.Unit.Changes[0]
			ch.Seen, ch.Basis, ch.ReadAt, ch.ID = foreseen, row.Speculative, before.ReadAt, before.ID
			return on, c.checkKeyToWait(ctx, true)
		}
	}
	c.queues.Settle(ctx)
	return nil, nil
}

func (c *call) commitShared(ctx context.Context, d *decision, ch row.Change, given row.ID, on *share.Link) error {
	if err := c.giveWay(ctx, &ch); err != nil {
		return err
	}
	ch.Proposed = ch.Table.Clone(ch.Proposed) // the next decisions read it, whatever this one has kept
	u, err := c.unit(ctx, d, ch)
	if err != nil {
		return err
	}
	lane := share.Lane{Circle: c.session.Circle, Row: ch.ID}
	if c.session.Traits.OneWriter {
		lane.Row = row.ID{}
	}
	link := c.db.groups.Add(ctx, c.session, lane, given, u, on)
	c.passTurn(link)
	o := link.Wait()
	if o.Verdict != commit.Committed {
		c.leaveTurns(ctx)
	}
	if o.Verdict == commit.Stale && on != nil {
		c.foresaw(ctx, &ch, on)
	}
	_, err = c.conclude(ctx, u, o)
	if c.result.row.IsValid() { // the link keeps the stored one
		c.result.row = ch.Table.Clone(c.result.row)
	}
	return err
}

func (c *call) passTurn(tip *share.Link) {
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	c.queues.Pass(tip)
}

// foresaw reports whether a write that is done has stored the row that a change saw. Where the
// database makes something else of a write, foresight only wastes decisions, and rests a while.
func (c *call) foresaw(ctx context.Context, ch *row.Change, on *share.Link) bool {
	stored := on.Stored()
	answer, _ := validity.Check(ctx, nil, ch, stored) // only a read of the log can fail
	alike := answer.Verdict == validity.Unchanged
	if stored.IsValid() && !alike {
		ch.Table.Unforeseeable.Store(time.Now().Add(5 * time.Second).UnixNano())
	}
	return alike
}
