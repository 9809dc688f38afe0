package lease

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/session"
)

// stopWait is the longest that the end of a lease waits for a renewal that is under way.
const stopWait = 100 * time.Millisecond

// maxLoneRenewals limits the leases that are renewed alone at one time, while they have time to spare.
const maxLoneRenewals = 4

// A Renewer renews a DB's leases, together where it can. Renewals wait neither for the DB's other
// background queries nor, for long, for a pool that is full.
type Renewer struct {
	renewals poll.Batcher[Lease, bool]
	// loneRenewals has an element for each of those that maxLoneRenewals limits.
	loneRenewals chan struct{}
	// Warn reports a failure that no call has to fail for.
	Warn func(ctx context.Context, doing string, err error)
}

// NewRenewer returns a Renewer that works until a poller is closed.
func NewRenewer(p *poll.Poller, warn func(context.Context, string, error)) *Renewer {
	return &Renewer{
		Warn:         warn,
		loneRenewals: make(chan struct{}, maxLoneRenewals),
		renewals: poll.Batcher[Lease, bool]{
			Poller: p.Sibling(),
			Limit:  time.Second,
			Linger: stopWait,
			Pause:  func(leases []Lease) time.Duration { return leases[0].TTL / 10 },
		},
	}
}

// renewalInterval leaves time for several renewals to fail before the lease runs out.
func (l Lease) renewalInterval() time.Duration { return l.TTL / 5 }

// KeepAlive renews a lease, with the values of ctx, until stop is called or maxHold has passed.
// Lost, if not nil, is called once the lease has passed on, has run out, or can be kept no more.
//
// Stop waits a moment for a renewal that is under way, so that none comes after the release.
func (r *Renewer) KeepAlive(ctx context.Context, s session.Session, l Lease, maxHold time.Duration, lost func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	taken := time.Now()
	ended := make(chan struct{})

	// Most leases end before their first renewal is due, and so cost no goroutine.
	firstRenewal := time.AfterFunc(l.renewalInterval(), func() {
		defer close(ended)
		r.renewals.Run(ctx, func(ctx context.Context) { r.renewUntil(ctx, s.Pooled(), l, taken, taken.Add(maxHold)) })
		wasStopped := ctx.Err() != nil
		if !wasStopped && lost != nil {
			lost()
		}
	})
	return sync.OnceFunc(func() {
		hasStarted := !firstRenewal.Stop()
		cancel()
		if hasStarted {
			poll.Sleep(context.Background(), stopWait, ended)
		}
	})
}

// renewUntil renews a lease up to a deadline. It returns when the lease is over, or ctx has ended.
func (r *Renewer) renewUntil(ctx context.Context, s session.Session, l Lease, lastRenewal, deadline time.Time) {
	timeLeft := func() time.Duration { return l.TTL - time.Since(lastRenewal) }

	var dueIn time.Duration // the first renewal is due at once
	for time.Now().Before(deadline) {
		held, err := r.renewTogether(ctx, s, l, dueIn)
		if err != nil && ctx.Err() == nil {
			// The batch may be waiting for a lock on another lease, which must not cost this one.
			release, admitted := r.admitLoneRenewal(ctx, l, timeLeft())
			if !admitted {
				dueIn = 0
				continue
			}
			held, err = renewAlone(ctx, s, l, timeLeft())
			release()
		}
		r.Warn(ctx, "renew a lease", err)

		switch {
		case held:
			lastRenewal = time.Now()
		case err == nil: // it has passed on
			return
		case ctx.Err() != nil:
			return
		case l.Kind == Claim && timeLeft() <= 0: // the database is out of reach, and another worker may have the row
			return
		}
		dueIn = l.renewalInterval()
	}
	poll.Sleep(ctx, timeLeft(), nil) // the last renewal still holds for that long
}

// renewTogether renews a lease by the time that it is due, in one statement with others.
func (r *Renewer) renewTogether(ctx context.Context, s session.Session, l Lease, dueIn time.Duration) (held bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, dueIn+l.TTL/4)
	defer cancel()
	return r.renewals.Do(ctx, poll.Request[Lease, bool]{
		BatchKey: fmt.Sprintf("%d %d %s", l.Kind, l.TTL, s.BatchKey),
		Item:     l,
		Within:   dueIn,
		Query:    func(ctx context.Context, leases []Lease) ([]bool, error) { return renew(ctx, s, leases) },
	})
}

// admitLoneRenewal says whether a lease whose batch has failed is to be renewed alone, or in a batch again.
//
// If the batch met a lock, the lone renewals of the other leases are quick, and each soon gets its
// turn. If the database is overloaded they are slow. A statement for every lease would then add to
// the load, and make the next batch late as well. Only a lease that is about to run out needs no turn.
func (r *Renewer) admitLoneRenewal(ctx context.Context, l Lease, timeLeft time.Duration) (release func(), admitted bool) {
	if timeLeft < l.TTL/3 {
		return func() {}, true
	}
	ctx, cancel := context.WithTimeout(ctx, l.TTL/10)
	defer cancel()
	select {
	case r.loneRenewals <- struct{}{}:
		return func() { <-r.loneRenewals }, true
	case <-ctx.Done():
		return nil, false
	}
}

func renewAlone(ctx context.Context, s session.Session, l Lease, timeLeft time.Duration) (held bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, max(timeLeft, time.Second))
	defer cancel()
	return l.Renew(ctx, s)
}
