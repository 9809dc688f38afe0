package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/retry"
)

// SQLite has one write lock for the whole database. A connection that finds it taken sleeps for
// up to its busy_timeout, and with most drivers a context cannot wake it. So while occ uses such a
// connection it lowers that timeout to shortWait, and does the rest of the waiting itself.

const (
	// busyTimeout is how long a write waits in one try, and what a connection with no timeout is given.
	busyTimeout = 5 * time.Second
	// shortWait is the most by which a wait for a lock outlasts its context.
	shortWait = 50 * time.Millisecond
	// probeWait is the least timeout with which SQLite waits at all.
	probeWait = time.Millisecond

	// Any write takes the write lock, even if it touches no row.
	takeWriteLock = "DELETE FROM occ_schema WHERE 0"
)

// polling spaces the tries for a lock.
var polling = retry.Policy{Attempts: math.MaxInt, Base: time.Millisecond, Cap: 25 * time.Millisecond}

// locks manages one DB's waits for the database's locks. It implements sqldb.LockWaits.
type locks struct {
	// wal says that readers and the writer do not wait for each other.
	wal bool
	// poolHasTimeout says that the pool's connections come with a busy_timeout.
	poolHasTimeout bool
	// wasBusy says that a write has found the database busy. From then on, occ gives a timeout to
	// connections that have none.
	wasBusy atomic.Bool
	// interruptible says that the driver ends a wait for a lock when the statement's context ends.
	interruptible bool
	// writer lines up the writers of this process. SQLite's own wait polls, and can pass over one
	// writer again and again.
	writer chan struct{}
}

// enter waits until no other transaction of this DB writes.
func (l *locks) enter(ctx context.Context, mode driver.Mode) (leave func(error), _ error) {
	switch mode {
	case driver.Read:
		return nil, nil
	case driver.Locking: // which waits in Conn.Lock, for as long as it was told to
		return l.noteBusy, nil
	}
	select {
	case l.writer <- struct{}{}:
		return l.leave, nil
	default: // only a wait needs the timer
	}
	select {
	case l.writer <- struct{}{}:
		return l.leave, nil
	case <-time.After(busyTimeout):
		return nil, errBusy
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *locks) leave(err error) {
	l.noteBusy(err)
	<-l.writer
}

// noteBusy has connections given a timeout from now on, if a write has found the database busy.
func (l *locks) noteBusy(err error) {
	if err != nil && isBusy(err) {
		l.wasBusy.Store(true)
	}
}

func (l *locks) NeedsShortWaits(ctx context.Context, mode driver.Mode) bool {
	switch {
	case mode == driver.Locking: // a locked decision must not lose its lock for want of a timeout
		return true
	case mode == driver.Read && l.wal:
		return false
	case !l.poolHasTimeout:
		return l.wasBusy.Load()
	case ctx.Done() == nil: // no wait can outlast it
		return false
	}
	// With WAL a transaction waits only for its first write. If the driver ends that wait, nothing
	// has been committed. The same error from a COMMIT or a lone write would leave that in doubt.
	waitsBeforeCommitOnly := l.wal && mode != driver.Write
	driverSuffices := l.interruptible && waitsBeforeCommitOnly
	return !driverSuffices
}

func (l *locks) Shorten(ctx context.Context, conn sqldb.DBTX) (undo string, err error) {
	own, err := timeout(ctx, conn)
	if err != nil {
		return "", err
	}
	shouldHaveTimeout := l.poolHasTimeout || l.wasBusy.Load()
	if own <= probeWait && shouldHaveTimeout {
		own = busyTimeout
	}
	return setTimeout(own), sqldb.Exec(ctx, conn, setTimeout(shortWait))
}

func (l *locks) CommitWaits() bool { return !l.wal }

// Commit relies on a COMMIT that is busy leaving its transaction open, and keeping new readers out.
func (l *locks) Commit(ctx context.Context, tx sqldb.DBTX) error {
	waiting, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	return polling.Do(waiting, isBusy, func() error {
		// If it were interrupted, nobody would know whether it had committed.
		err := sqldb.Exec(context.WithoutCancel(ctx), tx, "COMMIT")
		l.noteBusy(err)
		return err
	})
}

// Join takes the write lock in short tries, if the connection's own wait would outlast the deadline.
func (l *locks) Join(ctx context.Context, tx sqldb.DBTX) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		return nil
	}
	own, err := timeout(ctx, tx)
	if err != nil || own < time.Until(deadline) {
		return err
	}
	var began time.Time
	// A transaction that has read may be what the lock's holder is waiting for. SQLite then refuses
	// without waiting at all, and to try again would be of no use. So only a try that waited is repeated.
	waited := func(err error) bool { return isBusy(err) && time.Since(began) >= probeWait }
	return polling.Do(ctx, waited, func() error {
		return withTimeout(context.WithoutCancel(ctx), tx, probeWait, func(ctx context.Context) error {
			began = time.Now()
			return sqldb.Exec(ctx, tx, takeWriteLock)
		})
	})
}

// awaitWriteLock waits for the write lock for at most the given time.
func awaitWriteLock(ctx context.Context, tx sqldb.DBTX, wait time.Duration) (statement.Query, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return statement.Query{}, polling.Do(waiting, isBusy, func() error {
		return withTimeout(context.WithoutCancel(ctx), tx, 0, func(ctx context.Context) error {
			return sqldb.Exec(ctx, tx, takeWriteLock)
		})
	})
}

// withTimeout changes the connection's timeout only while fn runs, since database/sql takes the
// connection of a caller's transaction away as soon as that transaction's context ends.
func withTimeout(ctx context.Context, tx sqldb.DBTX, wait time.Duration, fn func(context.Context) error) error {
	own, err := timeout(ctx, tx)
	if err != nil {
		return err
	}
	err = sqldb.Exec(ctx, tx, setTimeout(wait))
	if err == nil {
		err = fn(ctx)
	}
	return cmp.Or(err, sqldb.Exec(ctx, tx, setTimeout(own)))
}

func timeout(ctx context.Context, conn sqldb.DBTX) (time.Duration, error) {
	var ms int64
	err := conn.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&ms)
	return time.Duration(ms) * time.Millisecond, err
}

func setTimeout(wait time.Duration) string {
	return fmt.Sprint("PRAGMA busy_timeout = ", wait.Milliseconds())
}

// isolation has only a read and a lone write do without a transaction.
func isolation(mode driver.Mode) (sql.IsolationLevel, bool) {
	return sql.LevelDefault, mode > driver.Write
}

// begin takes the write lock for a transaction that starts by reading. Once it has read, it could
// not wait for the lock, and would fail at once.
func begin(ctx context.Context, tx sqldb.DBTX, mode driver.Mode) error {
	if mode != driver.Isolated {
		return nil
	}
	return sqldb.Exec(ctx, tx, takeWriteLock)
}
