package occ

import (
	"context"
	"errors"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/locking"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file has the calls with Lock, which is pessimistic locking: the reads, the decision and the commit
// share one transaction. If that fails, the writes alone are sent again, without the locks.

// lockedWorkAttempts is the default of MaxAttempts for a work with Lock. Its decision is quick, and
// runs again each time that it has to give its locks up.
const lockedWorkAttempts = 10

// newLocks returns the locks of the call's next attempt, which the caller must release.
func (c *call) newLocks(ctx context.Context) (*locking.Set, error) {
	if c.session.Traits.MultiPrimary {
		return nil, failure.Invalid("Lock would hold rows on only one node of the cluster: use TakeTurn, which holds on all")
	}
	return locking.NewSet(ctx, locking.Options{
		Wait:       c.lockWait,
		MayRestart: c.attempts+1 < c.maxAttempts,
		HasGuards:  c.db.hasGuards.Load(),
	}), nil
}

// updateLocked runs an Update or a Delete with Lock.
func (c *call) updateLocked(ctx context.Context, wanted row.Change, fn decider) error {
	if err := c.request.Check(ctx, c.session); err != nil {
		return err
	}
	return c.inAttemptSpan(ctx, func(ctx context.Context) error {
		locks, err := c.newLocks(ctx)
		if err != nil {
			return err
		}
		defer locks.Release()
		changes := []row.Change{wanted}
		if err := locks.Read(ctx, c.session, changes); err != nil {
			return err
		}
		c.session = locks.Hold(c.session)
		// Whoever had the lock before may have run this same request. That takes a statement of its own
		// to find out: a locking read that has waited sees their row, but its subqueries miss their key.
		if err := c.request.Check(ctx, c.session); err != nil {
			return err
		}
		if err := locks.PassToCaller(); err != nil {
			return err
		}
		d, err := c.propose(ctx, &changes[0], nil, fn)
		if err != nil {
			return err
		}
		_, err = c.commit(ctx, d, changes...)
		return err
	})
}

// lockKnownRows starts an attempt of a work with the locks that the one before it has asked for. Taken
// together they come in their order, whichever order the decision has.
func (w *Work) lockKnownRows(ctx context.Context) error {
	if w.previous == nil {
		return nil
	}
	var known []row.Change
	for _, r := range w.previous.rows {
		known = append(known, row.Change{Ref: r.Ref})
	}
	for _, ch := range w.previous.read {
		if ch.Run == nil {
			known = append(known, row.Change{Ref: ch.Ref})
		}
	}
	return w.locks.Read(ctx, w.call.session, known)
}

// readLocked locks and reads rows for the decision of a work. If the locks have to be taken again, that
// is a conflict on these rows, and the next attempt begins with them.
func (w *Work) readLocked(ctx context.Context, changes []row.Change) error {
	err := w.locks.Read(ctx, w.callSession(), changes)
	if errors.Is(err, locking.ErrMustRestart) {
		lost := &conflict{call: w.call}
		for _, ch := range changes {
			lost.rows = append(lost.rows, commit.Conflict{Change: ch})
		}
		return lost
	}
	if err != nil {
		return err
	}
	return w.locks.PassToCaller()
}

// callSession returns the call's session, which changes when the decision returns.
func (w *Work) callSession() session.Session {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.call.session
}
