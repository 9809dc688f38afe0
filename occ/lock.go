package occ

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// maxLockWait is the longest wait that is handed to an engine, whose timeouts
// have limits of their own.
const maxLockWait = time.Hour

// updateLocked is the life of an Update or a Delete with Lock: one transaction
// around the read, the decision and the write.
func (c *call) updateLocked(ctx context.Context) error {
	if err := c.checkKey(ctx); err != nil {
		return err
	}
	return c.attempt(ctx, func(ctx context.Context) error {
		start := time.Now()
		for failures := 1; ; failures++ {
			m, err := c.decideLocked(ctx, min(max(c.lockWait-time.Since(start), 0), maxLockWait))
			if m != nil {
				// If the transaction failed, the write alone is redone, without the lock.
				return m.settle(ctx, err)
			}
			// An engine may give up on a lock before the caller would.
			fault := faultOf(err)
			early := errors.Is(err, ErrLocked) && time.Since(start) < c.lockWait
			again := early || (fault == driver.Transient || fault == driver.Broken) && failures < reconnects
			if !again || c.attempts > 0 || c.db.joined || redoPolicy.Wait(ctx, failures) != nil {
				return err
			}
		}
	})
}

// decideLocked returns the commit, if the decision came to one, and how it went.
func (c *call) decideLocked(ctx context.Context, wait time.Duration) (m *commit, err error) {
	var refusal error // the decision's own error, which is not the database's to explain
	err = c.db.run(ctx, driver.Locking, func(conn driver.Conn) error {
		var row reflect.Value
		err := conn.Lock(ctx, wait, func() (err error) {
			row, err = c.lockRow(ctx, conn, driver.Statement{Lock: driver.Exclusive, NoWait: wait == 0})
			return err
		})
		if err != nil {
			return err
		}
		// In a statement of its own: a locking read that waited sees the winner's
		// row, but its subqueries do not see the winner's key.
		if c.receipt != nil {
			if stored, err := findKey(ctx, conn.Store(), c.receipt.key); err != nil {
				return err
			} else if stored != nil {
				return errKeyTaken
			}
		}
		d, ch, err := c.propose(ctx, row, nil)
		if refusal = err; err != nil {
			return err
		}
		m = c.newCommit(d, []change{ch})
		return m.newSend().apply(ctx, conn)
	})
	if refusal != nil {
		return nil, refusal
	}
	if m != nil && m.last.idle() && inDoubt(err) {
		err = nil // there was nothing to commit
	}
	return m, err
}

// lockRow locks the call's row together with its guards, in the order of every commit.
func (c *call) lockRow(ctx context.Context, conn driver.Conn, s driver.Statement) (row reflect.Value, err error) {
	refs := []Ref{c.ref}
	if c.ref.table.guarded {
		if row, err = c.db.get(ctx, conn, c.ref, driver.Statement{}); err != nil {
			return row, err
		}
		refs = append(refs, (&change{Ref: c.ref, op: c.op, seen: row}).guards()...)
		slices.SortFunc(refs, Ref.compare)
	}
	for _, ref := range refs {
		locked, err := c.db.getLocked(ctx, conn, ref, s)
		if err != nil {
			return row, err
		}
		if ref.id() == c.ref.id() {
			row = locked
		}
	}
	return row, nil
}
