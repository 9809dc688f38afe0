package offer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

var errTooManyWaiters = errors.New("occ: too many requests are waiting")

// A WaitLimiter limits how long a request may wait, and how many may wait at once. One caller
// may have a tenth of those, so that it cannot shut out the others.
type WaitLimiter struct {
	// MaxWait is the longest timeout that a caller may ask for.
	MaxWait time.Duration

	maxTotal     int
	maxPerCaller int

	mu        sync.Mutex
	total     int
	perCaller map[callerID]int
}

type callerID struct{ tenant, actor string }

func newWaitLimiter(maxWait time.Duration, maxWaiters int) *WaitLimiter {
	return &WaitLimiter{
		MaxWait:      maxWait,
		maxTotal:     maxWaiters,
		maxPerCaller: max(1, maxWaiters/10),
		perCaller:    map[callerID]int{},
	}
}

// Timeout checks the seconds that a caller has given in a parameter, and returns them as a duration.
func (l *WaitLimiter) Timeout(parameter string, seconds float64) (time.Duration, error) {
	inRange := seconds >= 0 && seconds <= l.MaxWait.Seconds() // false for NaN
	if !inRange {
		return 0, projection.Refuse("%q must be from 0 to %g seconds: ask again to wait longer", parameter, l.MaxWait.Seconds())
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// run calls wait with a timeout, and counts the caller as waiting meanwhile. To run out of that
// time is no error. With a timeout of zero, wait is not called.
func (l *WaitLimiter) run(ctx context.Context, timeout time.Duration, wait func(context.Context) error) (timedOut bool, err error) {
	if timeout == 0 {
		return true, nil
	}
	caller := callerID{tenant: occ.TenantFrom(ctx), actor: occ.ActorFrom(ctx).ID}
	if !l.enter(caller) {
		return false, errTooManyWaiters
	}
	defer l.leave(caller)

	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = wait(waitCtx)

	onlyOurTimeoutPassed := waitCtx.Err() != nil && ctx.Err() == nil
	endedByDeadline := errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, occ.ErrUnknownOutcome)
	if onlyOurTimeoutPassed && endedByDeadline {
		return true, nil
	}
	return false, err
}

// enter counts one more waiter, and reports false if there is no room for it.
func (l *WaitLimiter) enter(caller callerID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total == l.maxTotal || l.perCaller[caller] == l.maxPerCaller {
		return false
	}
	l.total++
	l.perCaller[caller]++
	return true
}

func (l *WaitLimiter) leave(caller callerID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total--
	l.perCaller[caller]--
	if l.perCaller[caller] == 0 {
		delete(l.perCaller, caller)
	}
}

// Wait returns a row once it is past a version, or as it is when the timeout has passed. It ends
// with [occ.ErrNotFound] as soon as the row is hidden from the caller.
func (t *Table[Row, Key, DBTX]) Wait(ctx context.Context, key Key, version int64, timeout time.Duration) (ShownRow, error) {
	movedOrHidden := func(row Row) bool {
		return t.Version(&row) > version || !t.isVisible(ctx, &row)
	}
	var row Row
	timedOut, err := t.Waits.run(ctx, timeout, func(ctx context.Context) (err error) {
		row, err = t.source.Wait(ctx, key, movedOrHidden)
		return err
	})
	if timedOut {
		return t.Get(ctx, key)
	}
	if err != nil {
		return ShownRow{}, err
	}
	return t.Show(ctx, &row)
}
