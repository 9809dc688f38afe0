// Package poll runs the background queries of a DB, so that many waiters cost the database little.
//
// A waiter holds no connection. It asks again and again whether something has changed, and a
// thousand waiters that each did so for themselves would swamp the pool. So:
//
//   - A [Batcher] collects the requests that one query can answer, and runs that query once.
//   - A [Poller] runs those queries one at a time, and ends them when the DB is closed.
//   - Idle queries that cannot be batched share a rate limit: see [Poller.AwaitIdleTurn].
//   - A [Notifier] wakes a waiter at once if the write was made in this process.
package poll

import (
	"context"
	"sync"
	"time"
)

// userQueryHold is the longest that a query of the user's keeps the Poller's other queries waiting.
const userQueryHold = time.Second

// A Poller runs a DB's background jobs. Its queries run one at a time, so it takes one
// connection at most, and it has no goroutine while nobody waits.
type Poller struct {
	*lifetime
	// queryLock is held while a query runs.
	queryLock fairLock
	// userQueryLock is held by the query of the user's that has queryLock, or is next in line for it.
	userQueryLock fairLock
	idle          idleLimiter
}

// A lifetime is what a Poller shares with its siblings.
type lifetime struct {
	alive context.Context // ends on Close
	stop  context.CancelFunc

	mu   sync.Mutex // keeps a job from starting while Close stops them
	jobs sync.WaitGroup
}

// New returns a Poller.
func New() *Poller {
	l := new(lifetime)
	l.alive, l.stop = context.WithCancel(context.Background())
	return l.Sibling()
}

// Sibling returns a Poller that is closed together with this one, but whose queries do not wait
// for this one's.
func (l *lifetime) Sibling() *Poller {
	return &Poller{lifetime: l, queryLock: newFairLock(), userQueryLock: newFairLock(), idle: idleLimiter{front: newFairLock()}}
}

// Close cancels all jobs, and waits for them to end.
func (p *Poller) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.jobs.Wait()
}

// Closed reports whether Close has been called.
func (p *Poller) Closed() bool { return p.alive.Err() != nil }

// Go runs a job in the background. Its context has the values of ctx, and ends when the Poller is
// closed. If that has happened already, the job does not run.
func (p *Poller) Go(ctx context.Context, job func(context.Context)) {
	if p.addJob() {
		go p.runJob(context.WithoutCancel(ctx), job)
	}
}

// Run is like Go, but runs the job on the caller's goroutine, and its context also ends with ctx.
func (p *Poller) Run(ctx context.Context, job func(context.Context)) {
	if p.addJob() {
		p.runJob(ctx, job)
	}
}

// addJob counts a job that Close has to wait for. It reports false if the Poller is closed.
func (p *Poller) addJob() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Closed() {
		return false
	}
	p.jobs.Add(1)
	return true
}

func (p *Poller) runJob(ctx context.Context, job func(context.Context)) {
	defer p.jobs.Done()
	ctx, cancel := p.untilClosed(ctx)
	defer cancel()
	job(ctx)
}

// untilClosed returns a context that also ends when the Poller is closed.
func (p *Poller) untilClosed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.alive, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// RunExclusively runs a query while no other of the Poller's does. The timeout starts with the query.
func (p *Poller) RunExclusively(ctx context.Context, timeout time.Duration, query func(context.Context) error) error {
	if !p.queryLock.lock(ctx) {
		return ctx.Err()
	}
	defer p.queryLock.unlock()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return query(ctx)
}

// RunUserQuery is RunExclusively for a query that the user has written, which may be slow and must
// not be cut short. However many of them wait, a Batcher's query waits for only one, and for a second
// at most. A slower one then goes on beside it.
func (p *Poller) RunUserQuery(ctx context.Context, query func() error) error {
	if !p.userQueryLock.lock(ctx) {
		return ctx.Err()
	}
	if !p.queryLock.lock(ctx) {
		p.userQueryLock.unlock()
		return ctx.Err()
	}
	unlock := sync.OnceFunc(func() {
		p.queryLock.unlock()
		p.userQueryLock.unlock()
	})
	defer unlock()
	timer := time.AfterFunc(userQueryHold, unlock)
	defer timer.Stop()
	return query()
}

// A fairLock is a mutex that is granted in the order of arrival, and whose wait can be cancelled.
type fairLock chan struct{}

func newFairLock() fairLock { return make(fairLock, 1) }

// lock reports false if ctx ends first.
func (l fairLock) lock(ctx context.Context) bool {
	select {
	case l <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l fairLock) unlock() { <-l }

// Sleep waits for a time, or until ctx ends or wake is ready. Wake may be nil.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	// Under testing/synctest, timers that are already due can crash the race detector: see go.dev/issue/78156.
	if d <= 0 {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
}
