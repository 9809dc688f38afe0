package occ

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// maxLockWait is the longest wait that is handed to an engine, whose timeouts
// have limits of their own.
const maxLockWait = time.Hour

// updateLocked is the life of an Update or a Delete with Lock: the read, the decision and
// the commit share one transaction. If that fails, the write alone is redone, without the lock.
func (c *call) updateLocked(ctx context.Context, ch row.Change, decide decider) error {
	if c.session.Traits.Primaries {
		return failure.Invalid("Lock would hold %s on only one node of the cluster: use TakeTurn, which holds on all", ch.Ref)
	}
	if err := c.checkKey(ctx); err != nil {
		return err
	}
	return c.attempt(ctx, func(ctx context.Context) error {
		t, err := c.awaitLock(ctx, &ch)
		if err != nil {
			return err
		}
		defer t.Close()
		c.session = c.session.Holding(t)
		// In a statement of its own: a locking read that waited sees the winner's
		// row, but its subqueries do not see the winner's key.
		if err := c.checkKey(ctx); err != nil {
			return err
		}
		// The caller's transaction keeps the lock when our savepoint ends. The decision may use
		// that transaction, and nothing that it does there is ours to undo.
		if c.session.Joined {
			if err := t.Commit(); err != nil {
				return err
			}
		}
		d, err := c.propose(ctx, &ch, nil, decide)
		if err != nil {
			return err
		}
		return c.commit(ctx, d, ch)
	})
}

// awaitLock returns a transaction that holds the change's row, which it has read.
func (c *call) awaitLock(ctx context.Context, ch *row.Change) (*session.Txn, error) {
	start := time.Now()
	for failures := 1; ; failures++ {
		wait := min(max(c.lockWait-time.Since(start), 0), maxLockWait)
		t, err := c.session.Begin(ctx, driver.Locking)
		if err == nil {
			if err = t.Limit(wait, func() error { return lockRow(ctx, t, ch, wait) }); err == nil {
				return t, nil
			}
			t.Close()
		}
		// An engine may give up on a lock before the caller would.
		early := errors.Is(err, ErrLocked) && time.Since(start) < c.lockWait
		passing := failure.Passing(err) && !errors.Is(err, ErrLocked) && time.Since(start) < session.RedoFor
		if !early && !passing || c.session.Joined {
			return nil, err
		}
		if ended := session.Backoff.Wait(ctx, failures); ended != nil {
			return nil, errors.Join(ended, err)
		}
	}
}

// lockRow locks a row together with its guards, in the order of every commit. It looks first
// where a lock could be on another tenant's row.
func lockRow(ctx context.Context, t *session.Txn, ch *row.Change, wait time.Duration) (err error) {
	how, refs := driver.Statement{Lock: driver.Exclusive, NoWait: wait == 0}, []row.Ref{ch.Ref}
	if ch.Table.Guarded() || ch.Table.Tenant >= 0 {
		if ch.Seen, err = t.Get(ctx, ch.Ref, driver.Statement{}); err != nil || !ch.Seen.IsValid() {
			return err
		}
		refs = append(refs, ch.Table.Guards(ch.Seen)...)
		slices.SortFunc(refs, func(a, b row.Ref) int { return a.Compare(b.ID) })
	}
	ch.ReadAt = time.Now()
	for _, ref := range refs {
		var locked reflect.Value
		if ref.ID != ch.ID && ref.Table.Tenant >= 0 {
			if locked, err = t.Get(ctx, ref, driver.Statement{}); err != nil {
				return err
			} else if !locked.IsValid() {
				continue
			}
		}
		if locked, err = t.Get(ctx, ref, how); err == nil && !locked.IsValid() && t.Traits.Skips {
			locked, err = t.Relock(ref, how)
		}
		if err != nil {
			return err
		} else if ref.ID == ch.ID {
			ch.Seen = locked
		}
	}
	ch.Ref = ch.Found(ch.Seen)
	return nil
}
