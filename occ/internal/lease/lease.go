// Package lease gives one holder a name for a limited time, by the database's clock.
//
// A lock would need a connection for as long as it is held. A lease is a row with a holder and an
// expiry instead, so it costs nothing while its holder calls a model, and runs out by itself if that
// dies. There are three kinds, each in a table of its own: see [Kind].
//
//	take → renew, renew, … → release
//
// A holder that has only paused may wake after its lease has passed to another. So each of its commits
// includes [Lease.Fence], which does the job of a fencing token: the commit fails unless the row
// still names that holder.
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
	Ticket  Kind = iota // a place in a row's queue, in occ_turns
	Request             // the idempotency key of a run of DB.Once, in occ_requests
	Claim               // a worker's hold on one of the service's rows, in occ_leases
)

// ShortTTL is how long a ticket or a request's key lasts without renewal. It limits how long
// others wait for a holder that has died.
const ShortTTL = 5 * time.Second

// A Lease is one holder's hold on a name. It lasts for TTL after each renewal.
type Lease struct {
	Kind         Kind
	Name, Holder []byte
	TTL          time.Duration
}

// Fence is for a commit that is made under a request or a claim. It fails with sql.ErrNoRows if the
// lease has passed to another holder. Otherwise it locks the lease, which then cannot pass on until
// the commit has ended.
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

// renew renews leases of one kind and TTL, and reports which were still held. The database says only
// how many were. If that is neither all nor none, the list is halved until each part is one or the other.
func renew(ctx context.Context, s session.Session, leases []Lease) (held []bool, _ error) {
	if len(leases) <= driver.MaxList {
		renewed, err := sendRenewal(ctx, s, leases)
		if err != nil {
			return nil, err
		}
		if renewed == 0 || renewed == int64(len(leases)) {
			return slices.Repeat([]bool{renewed > 0}, len(leases)), nil
		}
	}

	half := (len(leases) + 1) / 2
	for part := range slices.Chunk(leases, min(half, driver.MaxList)) {
		heldOfPart, err := renew(ctx, s, part)
		if err != nil {
			return nil, err
		}
		held = append(held, heldOfPart...)
	}
	return held, nil
}

// sendRenewal renews leases with one statement, and counts those that were still held.
func sendRenewal(ctx context.Context, s session.Session, leases []Lease) (int64, error) {
	ttl := leases[0].TTL
	names, holders := Lists(leases)
	ctx = session.WithPoolTimeout(ctx, min(ttl/10, session.LeasePoolTimeout))
	return session.Query(ctx, s, driver.Write, func(store driver.Store) (int64, error) {
		switch leases[0].Kind {
		case Ticket:
			return store.RenewTickets(ctx, ttl.Microseconds(), names, holders)
		case Request:
			return store.RenewRequests(ctx, ttl.Microseconds(), names, holders)
		}
		return store.RenewLeases(ctx, ttl.Microseconds(), names, holders)
	})
}

// Lists returns the names and the holders of leases.
func Lists(leases []Lease) (names, holders [][]byte) {
	for _, l := range leases {
		names = append(names, l.Name)
		holders = append(holders, l.Holder)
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
