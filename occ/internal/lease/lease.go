// Package lease acquires, renews, fences and releases what one holder has for a time, by
// the database's clock: a ticket in a queue, the key of a request, or a claim on a row.
package lease

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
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

// Drop ends the lease of a request or a claim, with one statement.
func (l Lease) Drop(ctx context.Context, store driver.Store) error {
	if l.Kind == Claim {
		return store.DeleteLease(ctx, l.Name, l.Holder)
	}
	return store.ReleaseRequest(ctx, l.Name, l.Holder)
}

// Renew renews a lease, and reports whether it was still held.
func (l Lease) Renew(ctx context.Context, s session.Session) (bool, error) {
	held, err := renew(ctx, s, []Lease{l})
	return err == nil && held[0], err
}

// renew renews leases of one kind and life. The database only counts those that are held, so a
// list with one that is not is halved until that is found.
func renew(ctx context.Context, s session.Session, leases []Lease) (held []bool, _ error) {
	if len(leases) <= driver.MaxList {
		query := [...]func(driver.Store, context.Context, int64, [][]byte, [][]byte) (int64, error){
			Ticket: driver.Store.RenewTickets, Request: driver.Store.RenewRequests, Claim: driver.Store.RenewLeases,
		}[leases[0].Kind]
		names, holders := Lists(leases)
		n, err := session.Query(ctx, s, driver.Write, func(store driver.Store) (int64, error) {
			return query(store, ctx, leases[0].Life.Microseconds(), names, holders)
		})
		if err != nil || n == 0 || n == int64(len(leases)) {
			return slices.Repeat([]bool{n > 0}, len(leases)), err
		}
	}
	for part := range slices.Chunk(leases, min((len(leases)+1)/2, driver.MaxList)) {
		some, err := renew(ctx, s, part)
		if held = append(held, some...); err != nil {
			return nil, err
		}
	}
	return held, nil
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
// Lost, if not nil, is called once the lease has passed on, has run out, or can be kept no more.
func (k *Keeper) Keep(ctx context.Context, s session.Session, l Lease, bound time.Duration, lost func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	taken := time.Now()
	first := time.AfterFunc(l.Life/5, func() { // most leases end sooner, and cost no goroutine
		k.renewals.Run(ctx, func(ctx context.Context) { k.keep(ctx, s.Pooled(), l, taken, taken.Add(bound)) })
		if ctx.Err() == nil && lost != nil {
			lost()
		}
	})
	return func() {
		first.Stop()
		cancel()
	}
}

// keep returns when the lease is over.
func (k *Keeper) keep(ctx context.Context, s session.Session, l Lease, renewed, until time.Time) {
	q := poll.Question[Lease, bool]{
		Circle: fmt.Sprintf("%d %d %s", l.Kind, l.Life, s.Circle), About: l,
		Query: func(ctx context.Context, leases []Lease) ([]bool, error) { return renew(ctx, s, leases) },
	}
	for ; time.Now().Before(until); q.Within = l.Life / 5 {
		soon, cancel := context.WithTimeout(ctx, q.Within+l.Life/4)
		held, err := k.renewals.Ask(soon, q)
		cancel()
		if err != nil && ctx.Err() == nil { // A poller that is held up must not cost anyone a lease.
			alone, cancel := context.WithTimeout(ctx, max(l.Life-time.Since(renewed), time.Second))
			held, err = l.Renew(alone, s)
			cancel()
		}
		switch k.Warn(ctx, "renew a lease", err); {
		case held:
			renewed = time.Now()
		case err == nil, ctx.Err() != nil:
			return
		case l.Kind == Claim && time.Since(renewed) >= l.Life: // for all it knows, another has the row
			return
		}
	}
	poll.Sleep(ctx, l.Life-time.Since(renewed), nil)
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
