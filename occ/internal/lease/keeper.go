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

// A Renewer renews a DB's leases, together where it can. Renewals wait neither for the DB's other
// background queries nor, for long, for a pool that is full.
type Renewer struct {
	renewals poll.Batcher[Lease, bool]
	// Warn reports a failure that no call has to fail for.
	Warn func(ctx context.Context, doing string, err error)
}

// NewRenewer returns a Keeper that works until a poller is closed.
func NewRenewer(p *poll.Poller, warn func(context.Context, string, error)) *Renewer {
	return &Renewer{Warn: warn, renewals: poll.Batcher[Lease, bool]{
		Poller: p.Sibling(),
		Limit:  time.Second,
		Linger: stopWait,
		Pause:  func(leases []Lease) time.Duration { return leases[0].TTL / 10 },
	}}
}

// KeepAlive renews a lease, with the values of ctx, until stop is called or the bound has passed.
// Lost, if not nil, is called once the lease has passed on, has run out, or can be kept no more.
//
// Stop waits a moment for a renewal that is under way, so that none comes after the release.
func (k *Renewer) KeepAlive(ctx context.Context, s session.Session, l Lease, bound time.Duration, lost func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	taken := time.Now()
	ended := make(chan struct{})
	first := time.AfterFunc(l.TTL/5, func() { // most leases end sooner, and cost no goroutine
		defer close(ended)
		k.renewals.Run(ctx, func(ctx context.Context) { k.keepAlive(ctx, s.Pooled(), l, taken, taken.Add(bound)) })
		if ctx.Err() == nil && lost != nil {
			lost()
		}
	})
	return sync.OnceFunc(func() {
		renewing := !first.Stop()
		cancel()
		if renewing {
			poll.Sleep(context.Background(), stopWait, ended)
		}
	})
}

// keepAlive returns when the lease is over.
func (k *Renewer) keepAlive(ctx context.Context, s session.Session, l Lease, renewed, until time.Time) {
	for within := time.Duration(0); time.Now().Before(until); within = l.TTL / 5 {
		held, err := k.renewTogether(ctx, s, l, within)
		if err != nil && ctx.Err() == nil {
			// What holds up the renewal of another lease must not cost this one.
			held, err = renewAlone(ctx, s, l, l.TTL-time.Since(renewed))
		}
		k.Warn(ctx, "renew a lease", err)
		switch {
		case held:
			renewed = time.Now()
		case err == nil, ctx.Err() != nil:
			return
		case l.Kind == Claim && time.Since(renewed) >= l.TTL: // for all it knows, another has the row
			return
		}
	}
	poll.Sleep(ctx, l.TTL-time.Since(renewed), nil)
}

// renewTogether renews a lease within some time, in one statement with others that are due.
func (k *Renewer) renewTogether(ctx context.Context, s session.Session, l Lease, within time.Duration) (held bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, within+l.TTL/4)
	defer cancel()
	return k.renewals.Do(ctx, poll.Request[Lease, bool]{
		BatchKey: fmt.Sprintf("%d %d %s", l.Kind, l.TTL, s.BatchKey),
		Item:     l,
		Within:   within,
		Query:    func(ctx context.Context, leases []Lease) ([]bool, error) { return renew(ctx, s, leases) },
	})
}

func renewAlone(ctx context.Context, s session.Session, l Lease, left time.Duration) (held bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, max(left, time.Second))
	defer cancel()
	return l.Renew(ctx, s)
}
