// Package lease acquires, renews, fences and releases what one holder has for a time, by
// the database's clock: a ticket in a queue, the key of a request, or a claim on a row.
package lease

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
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

// ShortTTL is the life of a ticket and of a request's key, so that the dead are passed over
// within seconds.
const ShortTTL = 5 * time.Second

// A Lease is one holder's hold on a name. It lasts for Life after each renewal.
type Lease struct {
	Kind         Kind
	Name, Holder []byte
	TTL          time.Duration
}

// Fence is the fence of a request or a claim. In a commit it fails with sql.ErrNoRows if the
// lease has passed on, and otherwise keeps it from doing so until the commit has ended.
func (l Lease) Fence(ctx context.Context, store driver.Store) error {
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
		_, err := store.DeleteLease(ctx, l.Name, l.Holder)
		return err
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
		ctx := session.WithPoolTimeout(ctx, min(leases[0].TTL/10, session.LeasePoolTimeout))
		n, err := session.Query(ctx, s, driver.Write, func(store driver.Store) (int64, error) {
			return query(store, ctx, leases[0].TTL.Microseconds(), names, holders)
		})
		if err != nil || n == 0 || n == int64(len(leases)) {
			return slices.Repeat([]bool{n > 0}, len(leases)), err
		}
	}
	for part := range slices.Chunk(leases, min((len(leases)+1)/2, driver.MaxList)) {
		some, err := renew(ctx, s, part)
		held = append(held, some...)
		if err != nil {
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

// sendRelease sends a write that ends a lease, and is safe to repeat, until it is known to have been
// made. If that fails for good, the lease runs out.
func sendRelease(ctx context.Context, s session.Session, write func(context.Context, driver.Store) error) error {
	return session.Cleanup(ctx, func(ctx context.Context) error {
		_, err := session.Resend(ctx, func() error {
			return s.Exec(ctx, driver.Write, func(store driver.Store) error { return write(ctx, store) })
		})
		return err
	})
}

// sendCounted sends a write that is safe to repeat until its outcome is known, and reports whether it
// found its row. Resent is as for session.Resend.
func sendCounted(ctx context.Context, s session.Session, write func(driver.Store) (int64, error)) (found, resent bool, err error) {
	var rows int64
	resent, err = session.Resend(ctx, func() (err error) {
		rows, err = session.Query(ctx, s, driver.Write, write)
		return err
	})
	return err == nil && rows > 0, resent, err
}
