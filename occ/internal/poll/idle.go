package poll

import (
	"context"
	"sync"
	"time"
)

const (
	// idleRate is the most round trips a second that a Poller spends on idle queries which cannot be
	// batched. It leaves room, below the documented 100, for those that can.
	idleRate = 80
	// idleBurst is how much of that rate can be saved up, so that a few queries need not be spaced out.
	idleBurst = 200 * time.Millisecond
)

// A Cost describes an idle query to the rate limit.
type Cost struct {
	// RoundTrips is how many the query takes at most. With 0 it is exempt.
	RoundTrips int
	// Group names queries of one kind, such as the searches for something to claim in one table.
	// Groups go in rotation, so a large one does not hold up a small one. It must come from a small
	// set, since the Poller keeps a lock for each.
	Group string
}

// An idleLimiter is a token bucket whose waiters go in order. It reserves nothing ahead of time, so
// any number of them can give up, as they do on each write, at no cost to those who remain.
type idleLimiter struct {
	// groups has a fairLock for each Cost.Group, which the first of that group holds.
	groups sync.Map
	// front is held by the query that goes next. It guards paidUntil.
	front fairLock
	// paidUntil is the time by which idleRate will have paid for all queries so far.
	paidUntil time.Time
}

// AwaitIdleTurn waits until the rate limit allows one more idle query: one that only asks whether
// another process has changed something. It reports false if ctx ends or the Poller is closed first.
func (p *Poller) AwaitIdleTurn(ctx context.Context, cost Cost) bool {
	if cost.RoundTrips == 0 {
		return true
	}
	ctx, cancel := p.untilClosed(ctx)
	defer cancel()
	return p.idle.wait(ctx, cost)
}

func (l *idleLimiter) wait(ctx context.Context, cost Cost) bool {
	stored, _ := l.groups.LoadOrStore(cost.Group, newFairLock())
	group := stored.(fairLock)
	if !group.lock(ctx) {
		return false
	}
	defer group.unlock()
	if !l.front.lock(ctx) {
		return false
	}
	defer l.front.unlock()

	Sleep(ctx, time.Until(l.paidUntil), nil)
	if ctx.Err() != nil {
		return false
	}
	oldestCredit := time.Now().Add(-idleBurst)
	if l.paidUntil.Before(oldestCredit) {
		l.paidUntil = oldestCredit
	}
	l.paidUntil = l.paidUntil.Add(time.Duration(cost.RoundTrips) * time.Second / idleRate)
	return true
}
