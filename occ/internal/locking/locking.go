// Package locking locks rows before a decision sees them, for the option Lock.
//
// An optimistic decision loses to every write that comes between its read and its commit. Writers that
// use occ take turns, but plain SQL does not, so on a row that it keeps busy a decision may never win.
// With Lock, the reads, the decision and the commit share one transaction, and each read is a
// SELECT … FOR UPDATE.
//
// Every commit takes its locks in one order, by table and key, so that no two deadlock. A unit of work
// asks for its rows in any order it likes. So a [Set] does not wait for a row that comes before one which
// it holds. If that row is taken, it fails with [ErrMustRestart], and its caller releases the set and
// starts another with all the rows that it now knows of:
//
//	attempt 1:  lock 7, and try 3, which is taken   release 7
//	attempt 2:  wait for 3, and then for 7          decide and commit
package locking

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// maxWait is the longest wait that is handed to an engine, whose timeouts have limits of their own.
const maxWait = time.Hour

// ErrMustRestart means that a lock is not to be had while the set holds its others.
var ErrMustRestart = errors.New("occ: the locks have to be taken again, in their order")

var errClosed = failure.Invalid("a row cannot be locked once its decision has returned")

// Options say how a Set waits.
type Options struct {
	// Wait is the longest wait for one lock.
	Wait time.Duration
	// MayRestart says that the caller can act on ErrMustRestart. Otherwise the set waits for its locks in
	// any order, and leaves it to the database to find a deadlock.
	MayRestart bool
	// HasGuards says that some table of the DB has a rule with a guard.
	HasGuards bool
}

// A Set is the locks of one attempt. It is safe for concurrent use.
type Set struct {
	Options
	// ctx is that of the transaction, which outlasts the context of any one read.
	ctx    context.Context
	cancel context.CancelFunc

	mu sync.Mutex
	// txn holds the locks. It is nil before the first, and once the caller's transaction has them.
	txn *session.Txn
	// rows holds those that have been locked for the decision, which leaves out guards.
	rows map[row.ID]bool
	// last is the locked row or guard that comes last in the order of locks. It has no table at first.
	last   row.ID
	closed bool
}

// NewSet returns a set with no locks, which the caller must release.
func NewSet(ctx context.Context, options Options) *Set {
	l := &Set{Options: options, rows: map[row.ID]bool{}}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

// Read locks the rows of some changes, with their guards, and fills in what it finds. After an error
// the set holds no lock of its own, and takes no more.
func (l *Set) Read(ctx context.Context, s session.Session, changes []row.Change) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errClosed
	}
	stop := context.AfterFunc(ctx, l.cancel)
	err := l.read(s, changes)
	interrupted := !stop()
	if interrupted {
		err = ctx.Err()
	}
	if err != nil {
		l.closed = true
		l.rollBack()
	}
	return err
}

func (l *Set) read(s session.Session, changes []row.Change) error {
	if l.txn == nil {
		return l.readFirst(s, changes)
	}
	return l.readMore(changes)
}

// readFirst takes locks in a new transaction. It has none to lose, so it can try again by itself.
func (l *Set) readFirst(s session.Session, changes []row.Change) (err error) {
	start := time.Now()
	for failures := 1; ; failures++ {
		l.txn, err = s.Begin(l.ctx, driver.Locking)
		if err == nil {
			err = l.lock(changes, max(l.Wait-time.Since(start), 0))
		}
		if err == nil {
			return nil
		}
		l.rollBack()
		if s.Joined || !l.isWorthRetrying(err, start) {
			return err
		}
		if ended := session.Backoff.Wait(l.ctx, failures); ended != nil {
			return errors.Join(ended, err)
		}
	}
}

// readMore takes locks in the transaction that holds the others. A failure ends that.
func (l *Set) readMore(changes []row.Change) error {
	start := time.Now()
	err := l.lock(changes, l.Wait)
	if err == nil || l.txn.Joined {
		return err
	}
	if l.MayRestart && l.isWorthRetrying(err, start) {
		return ErrMustRestart
	}
	if failure.FaultOf(err) == driver.Transient {
		return failure.New(failure.ErrLocked, "the last attempt has met a deadlock: lock the rows with one GetMany, or raise MaxAttempts")
	}
	return err
}

// isWorthRetrying reports whether a new transaction may get the locks that one has failed to.
func (l *Set) isWorthRetrying(err error, start time.Time) bool {
	if errors.Is(err, failure.ErrLocked) { // it was out of order, or the engine gives up sooner than the caller
		return time.Since(start) < l.Wait
	}
	return failure.IsTransient(err) && time.Since(start) < session.RetryFor
}

// PassToCaller leaves the locks to the caller's transaction, if they were taken in one, by releasing
// their savepoint. It must come before the user's code runs: that may use the same transaction, and
// nothing that it does there is occ's to undo.
func (l *Set) PassToCaller() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.txn == nil || !l.txn.Joined {
		return nil
	}
	defer l.rollBack()
	return l.txn.Commit()
}

// Hold returns a session whose reads and whose commit run under the locks. The set takes no more.
func (l *Set) Hold(s session.Session) session.Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return s.Holding(l.txn).WithLockedRows(l.rows)
}

// Release rolls back what has not been committed, and with that gives the locks up.
func (l *Set) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.rollBack()
	l.cancel()
}

func (l *Set) rollBack() {
	if l.txn != nil {
		l.txn.Close()
	}
	l.txn, l.last = nil, row.ID{}
}
