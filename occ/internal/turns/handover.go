package turns

import (
	"context"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/groupcommit"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/validity"
)

// A handover is the last write in a row's line. It spares the next call in line its read.
//
// Usually the write has committed. On a table that shares commits it may still be on its way, and
// the row is then speculative: the one that the write should leave.
type handover struct {
	// given is the row's key as the writer spelled it. Only the same spelling is sure to be the same row.
	given row.ID
	id    row.ID
	row   reflect.Value
	// readAt stands for the time at which the row was read.
	readAt time.Time

	// entry is the write, if it was handed over before it had committed. Otherwise committed says when it did.
	entry     *groupcommit.Entry
	committed time.Time
}

// speculationPause is how long a table's calls do without speculative rows, once the database has
// stored another row than a decision proposed. Each would only waste a decision.
const speculationPause = 5 * time.Second

var alreadyDone = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

// Done is closed once the write has ended.
func (h *handover) Done() <-chan struct{} {
	if h.entry == nil {
		return alreadyDone
	}
	return h.entry.Done()
}

// receiveRow gives a change the row that the call before has handed over, and reports whether it
// could. Came is when the call began to wait.
func (c *Call) receiveRow(ch *row.Change, came time.Time) bool {
	h, _ := c.holder.LastWrite().(*handover)
	if h == nil || h.given != ch.ID {
		return false
	}
	if h.entry == nil {
		// A row that was stored while the call waited, and just now, is as good as a read.
		if !h.readAt.After(came) || time.Since(h.committed) >= quickDecision {
			return false
		}
	} else {
		if !h.entry.MayCommit() || !c.maySpeculate(ch.Table) {
			return false
		}
		ch.Basis = row.Speculative
		c.pending = h
	}
	ch.Seen = h.row
	ch.ReadAt = h.readAt
	ch.ID = h.id
	return true
}

// maySpeculate reports whether the call may decide on a row that is not yet stored. Only a first
// attempt does, and only if it has another to fall back on.
func (c *Call) maySpeculate(t *row.Table) bool {
	if !c.sharesCommit(t) || c.decisions > 0 || c.MaxAttempts == 1 {
		return false
	}
	return c.session.BatchSeesSameRows(t) && time.Now().UnixNano() > t.NoSpeculationUntil.Load()
}

// handOverCommitted leaves the row of a committed update for the next in line. A slow decision is
// worth its own read, which finds a key that has been used meanwhile.
func (c *Call) handOverCommitted(r *commit.Result, sent time.Time) {
	if c.holder.Count() != 1 || c.took >= quickDecision {
		return
	}
	isPlainUpdate := r.Op == row.Update && r.Depends == nil
	if !isPlainUpdate || !staysAsStored(r.Table) || !c.session.MayHandOverRows(r.Table) {
		return
	}
	c.holder.HandOver(&handover{given: c.given, id: r.ID, row: r.Table.Clone(r.Stored), readAt: sent, committed: time.Now()})
}

// staysAsStored reports whether the row that a commit has read back is still the table's row just
// after that commit. A deferred trigger may change it later, and so may a write of ignored columns,
// which does not queue.
func staysAsStored(t *row.Table) bool {
	return t.Generated() && !t.Catalog.HasDeferredChecks && len(t.Ignore) == 0
}

// Confirm is for a decision that has refused, or has changed nothing. If its row was speculative,
// it waits for that to be stored, and reports whether it was. The change then has the stored row.
func (c *Call) Confirm(ctx context.Context, ch *row.Change) (stored bool, _ error) {
	if c.pending == nil {
		return true, nil
	}
	c.holder.Pass()
	select {
	case <-c.pending.Done():
	case <-ctx.Done():
		return false, ctx.Err()
	}
	c.Leave(ctx)
	if !c.speculationHeld(ctx, ch) {
		return false, nil
	}
	ch.Seen = ch.Table.Clone(c.pending.entry.Stored())
	ch.Basis = row.Stored
	return true, nil
}

// speculationHeld reports whether the pending write, which has ended, has stored the row that a
// change was decided on.
func (c *Call) speculationHeld(ctx context.Context, ch *row.Change) bool {
	stored := c.pending.entry.Stored()
	answer, _ := validity.Check(ctx, nil, ch, stored) // only a read of the log can fail
	held := answer.Verdict == validity.Unchanged
	if stored.IsValid() && !held {
		ch.Table.NoSpeculationUntil.Store(time.Now().Add(speculationPause).UnixNano())
	}
	return held
}
