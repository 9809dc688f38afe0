// Package lease acquires, renews, fences and releases what one holder has for a time, by
// the database's clock: a ticket in a queue, the key of a request, or a claim on a row.
package lease

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Kind says which table a lease is in.
type Kind int

// The kinds.
const (
	Ticket Kind = iota
	Request
	Claim
)

// Brief is the life of a ticket and of a request's key, so that the dead are passed over
// within seconds.
const Brief = 5 * time.Second

// A Lease is one holder's hold on a name. It lasts for Life after each renewal.
type Lease struct {
	Kind         Kind
	Name, Holder []byte
	Life         time.Duration
}

// Hold is the fence of a request or a claim. In a commit it fails with sql.ErrNoRows if the
// lease has passed on, and otherwise keeps it from doing so until the commit has ended.
func (l Lease) Hold(ctx context.Context, store driver.Store) error {
	if l.Kind == Claim {
		_, err := store.HoldLease(ctx, l.Name, l.Holder)
		return err
	}
	answered, err := store.HoldRequest(ctx, l.Name, l.Holder)
	if answered {
		return sql.ErrNoRows
	}
	return err
}

// Renew renews leases of one kind and life, and reports whether all were still held.
func Renew(ctx context.Context, s session.Session, leases ...Lease) (bool, error) {
	renew := [...]func(driver.Store, context.Context, int64, [][]byte, [][]byte) (int64, error){
		Ticket: driver.Store.RenewTickets, Request: driver.Store.RenewRequests, Claim: driver.Store.RenewLeases,
	}[leases[0].Kind]
	missing := len(leases)
	for chunk := range slices.Chunk(leases, driver.MaxList) {
		names, holders := Lists(chunk)
		n, err := session.Query(ctx, s, driver.Write, func(store driver.Store) (int64, error) {
			return renew(store, ctx, chunk[0].Life.Microseconds(), names, holders)
		})
		if err != nil {
			return false, err
		}
		missing -= int(n)
	}
	return missing == 0, nil
}

// Lists returns the names and the holders of leases.
func Lists(leases []Lease) (names, holders [][]byte) {
	for _, l := range leases {
		names, holders = append(names, l.Name), append(holders, l.Holder)
	}
	return names, holders
}

// A Keeper renews a DB's leases, together where it can.
type Keeper struct {
	renewals poll.Topic[Lease, bool]
	// Warn reports a failure that no call has to fail for.
	Warn func(ctx context.Context, doing string, err error)
}

// NewKeeper returns a Keeper that works through a poller.
func NewKeeper(p *poll.Poller, warn func(context.Context, string, error)) *Keeper {
	return &Keeper{Warn: warn, renewals: poll.Topic[Lease, bool]{
		Poller: p, Limit: time.Second, Pause: func(leases []Lease) time.Duration { return leases[0].Life / 10 },
	}}
}

// Keep renews a lease, with the values of ctx, until stop is called or the bound has passed.
// Lost, if not nil, is called once the lease has passed on, or has run out after the bound.
func (k *Keeper) Keep(ctx context.Context, s session.Session, l Lease, bound time.Duration, lost func()) (stop func()) {
	var stopped atomic.Pointer[context.CancelFunc]
	until, nothing := time.Now().Add(bound), context.CancelFunc(func() {})
	first := time.AfterFunc(l.Life/5, func() { // most leases end sooner, and cost no goroutine
		k.renewals.Go(ctx, func(ctx context.Context) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if stopped.CompareAndSwap(nil, &cancel) && !k.keep(ctx, s.Pooled(), l, until) && ctx.Err() == nil && lost != nil {
				lost()
			}
		})
	})
	return func() {
		first.Stop()
		if cancel := stopped.Swap(&nothing); cancel != nil {
			(*cancel)()
		}
	}
}

// keep returns false when the lease is over.
func (k *Keeper) keep(ctx context.Context, s session.Session, l Lease, until time.Time) bool {
	q := poll.Question[Lease, bool]{
		Circle: fmt.Sprint(l.Kind, l.Life, s.Circle), About: l,
		Query: func(ctx context.Context, leases []Lease) ([]bool, error) {
			all, err := Renew(ctx, s, leases...)
			return slices.Repeat([]bool{all}, len(leases)), err
		},
	}
	for ; time.Now().Before(until); q.Within = l.Life / 5 {
		// One lease that is lost or locked must not cost the others theirs, nor keep the poller.
		soon, cancel := context.WithTimeout(ctx, q.Within+l.Life/4)
		held, err := k.renewals.Ask(soon, q)
		cancel()
		if !held && ctx.Err() == nil {
			alone, cancel := context.WithTimeout(ctx, l.Life)
			held, err = Renew(alone, s, l)
			cancel()
		}
		if k.Warn(ctx, "renew a lease", err); ctx.Err() != nil || err == nil && !held {
			return false
		}
	}
	poll.Sleep(ctx, l.Life, nil)
	return false
}

// settle sends a write that is safe to repeat, until it is known to have been made. If
// that fails for good, the lease runs out.
func settle(ctx context.Context, s session.Session, write func(context.Context, driver.Store) error) error {
	ctx, cancel := session.Detached(ctx, 15*time.Second)
	defer cancel()
	return session.Backoff.Do(ctx, failure.InDoubt, func() error {
		return s.Exec(ctx, driver.Write, func(store driver.Store) error { return write(ctx, store) })
	})
}
