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

// updateLocked runs an Update or a Delete with Lock, which is pessimistic locking: the read, the decision
// and the commit share one transaction. If that fails, the write alone is sent again, without the lock.
func (c *call) updateLocked(ctx context.Context, ch row.Change, fn decider) error {
	if c.session.Traits.MultiPrimary {
		return failure.Invalid("Lock would hold %s on only one node of the cluster: use TakeTurn, which holds on all", ch.Ref)
	}
	if err := c.request.Check(ctx, c.session); err != nil {
		return err
	}
	return c.inAttemptSpan(ctx, func(ctx context.Context) error {
		t, err := awaitLock(ctx, c.session, &ch, c.lockWait)
		if err != nil {
			return err
		}
		defer t.Close()
		c.session = c.session.Holding(t)
		// Whoever had the lock before may have run this same request. That takes a statement of its own
		// to find out: a locking read that has waited sees their row, but its subqueries miss their key.
		if err := c.request.Check(ctx, c.session); err != nil {
			return err
		}
		// The caller's transaction keeps the lock when our savepoint ends. The decision may use
		// that transaction, and nothing that it does there is ours to undo.
		if c.session.Joined {
			if err := t.Commit(); err != nil {
				return err
			}
		}
		d, err := c.propose(ctx, &ch, nil, fn)
		if err != nil {
			return err
		}
		_, err = c.commit(ctx, d, ch)
		return err
	})
}

// awaitLock returns a transaction that holds a change's row, which it has read.
func awaitLock(ctx context.Context, s session.Session, ch *row.Change, limit time.Duration) (*session.Txn, error) {
	start := time.Now()
	for failures := 1; ; failures++ {
		left := max(limit-time.Since(start), 0)
		t, err := tryLock(ctx, s, ch, min(left, maxLockWait))
		if err == nil {
			return t, nil
		}
		worthRetrying := failure.IsTransient(err) && time.Since(start) < session.RetryFor
		if errors.Is(err, ErrLocked) { // an engine may give up on a lock before the caller would
			worthRetrying = time.Since(start) < limit
		}
		if !worthRetrying || s.Joined {
			return nil, err
		}
		if ended := session.Backoff.Wait(ctx, failures); ended != nil {
			return nil, errors.Join(ended, err)
		}
	}
}

// tryLock is one try of awaitLock, in a new transaction.
func tryLock(ctx context.Context, s session.Session, ch *row.Change, wait time.Duration) (*session.Txn, error) {
	t, err := s.Begin(ctx, driver.Locking)
	if err != nil {
		return nil, err
	}
	locked := false
	defer func() { // also if the function of a guard panics
		if !locked {
			t.Close()
		}
	}()
	how := driver.Statement{Lock: driver.Exclusive, NoWait: wait == 0}
	err = t.WithLockTimeout(wait, func() error { return lockWithGuards(ctx, t, ch, how) })
	if err != nil {
		return nil, err
	}
	locked = true
	return t, nil
}

// lockWithGuards locks a change's row together with its guards, in the order of every commit.
func lockWithGuards(ctx context.Context, t *session.Txn, ch *row.Change, how driver.Statement) (err error) {
	refs := []row.Ref{ch.Ref}
	// It has to look first to learn the guards, or so as not to wait for another tenant's row.
	if ch.Table.Guarded() || ch.Table.Tenant >= 0 {
		ch.Seen, err = t.Get(ctx, ch.Ref, driver.Statement{})
		if err != nil || !ch.Seen.IsValid() {
			return err
		}
		refs = append(refs, ch.Table.Guards(ch.Seen)...)
		slices.SortFunc(refs, func(a, b row.Ref) int { return a.Compare(b.ID) })
	}
	ch.ReadAt = time.Now()
	for _, ref := range refs {
		if ref.ID == ch.ID {
			ch.Seen, err = lockRow(ctx, t, ref, how)
		} else {
			err = lockGuard(ctx, t, ref, how)
		}
		if err != nil {
			return err
		}
	}
	ch.Ref = ch.WithStoredKey(ch.Seen)
	return nil
}

// lockGuard locks a guard, unless that is another tenant's.
func lockGuard(ctx context.Context, t *session.Txn, guard row.Ref, how driver.Statement) error {
	if guard.Table.Tenant >= 0 {
		found, err := t.Get(ctx, guard, driver.Statement{})
		if err != nil || !found.IsValid() {
			return err
		}
	}
	_, err := lockRow(ctx, t, guard, how)
	return err
}

// lockRow locks a row and returns it. On PostgreSQL a locking read may miss a row that was deleted and
// inserted again while it waited, so there it looks again.
func lockRow(ctx context.Context, t *session.Txn, ref row.Ref, how driver.Statement) (reflect.Value, error) {
	locked, err := t.Get(ctx, ref, how)
	if err == nil && !locked.IsValid() && t.Traits.MaySkipRows {
		return t.Relock(ref, how)
	}
	return locked, err
}
