package occ

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Lease is one holder's claim on a row.
type Lease struct {
	Table, Key string // as in [Entry]
	Tenant     string // that of the context, so none under [AcrossTenants]
	Actor      string // an [Actor.ID]
	// Unfinished counts the claims of the row before this one, since the last that finished,
	// whose holders failed, died or ran out of time. A row that kills its workers can be set aside by it.
	Unfinished int
	// Expires is when it runs out unless it is renewed, by the database's clock.
	Expires time.Time
	// Token stands for the lease in the hands of its actor and tenant, on any replica. A list
	// does not show it.
	Token string
}

func leaseOf(s session.Session, l driver.Lease, token lease.Token) Lease {
	shown := Lease{
		Table: l.TableName, Key: l.RowKey, Tenant: s.Scope.Tenant(), Actor: l.Actor,
		Unfinished: int(l.Claims - 1), Expires: time.UnixMicro(l.HeldUntil).UTC(),
	}
	if token != (lease.Token{}) {
		shown.Token = token.String()
	}
	return shown
}

// A claim is a lease that writes are made under. One from WithLease has only its Token.
type claim struct {
	Lease
	outer *claim

	db     *shared
	lease  lease.Lease
	token  lease.Token
	ref    row.Ref
	row    reflect.Value
	lapsed []string
	first  bool   // nothing was stored of its row before
	lose   func() // cancels the context of Claim's function
	// released says that Claim's function has ended the lease itself.
	released atomic.Bool
}

type claimKey struct{}

// LeaseFrom returns the lease, as it was taken, that the context of [Table.Claim]'s function
// is under, or the zero Lease.
func LeaseFrom(ctx context.Context) Lease {
	if cl, ok := ctx.Value(claimKey{}).(*claim); ok {
		return cl.Lease
	}
	return Lease{}
}

// WithLease returns a context whose writes commit only while the lease of a token from
// [Table.Acquire] has not passed on. After that they are [ErrLeaseLost].
func WithLease(ctx context.Context, token string) context.Context {
	outer, _ := ctx.Value(claimKey{}).(*claim)
	return context.WithValue(ctx, claimKey{}, &claim{Lease: Lease{Token: token}, outer: outer})
}

// leasesOf returns the claims on this DB that a context is under. A token counts as in the
// hands of the given actor.
func (db *DB) leasesOf(ctx context.Context, scope ident.Scope, actor Actor) (claims []*claim, _ error) {
	for cl, _ := ctx.Value(claimKey{}).(*claim); cl != nil; cl = cl.outer {
		switch cl.db {
		case nil:
			token, err := lease.ParseToken(cl.Token)
			if err != nil {
				return nil, err
			}
			claims = append(claims, &claim{lease: token.Lease(scope, actor.ID)})
		case db.shared:
			claims = append(claims, cl)
		}
	}
	return claims, nil
}

// fencesOf returns the fences of a context's leases, for a write that is made in another's name.
func (db *DB) fencesOf(ctx context.Context) (fences []commit.Fence, _ error) {
	if ctx.Value(claimKey{}) == nil {
		return nil, nil
	}
	s, err := db.session(ctx)
	if err != nil {
		return nil, err
	}
	claims, err := db.leasesOf(ctx, s.Scope, ActorFrom(ctx))
	for _, cl := range claims {
		fences = append(fences, cl.fence())
	}
	return fences, err
}

func (cl *claim) fence() commit.Fence {
	return commit.Fence{Query: cl.lease.Hold, Pin: cl.lease.Drop, Lost: lostLeaseError{lease.ErrLost, cl}}
}

// A lostLeaseError is the error of one claim's fence.
type lostLeaseError struct {
	error
	claim *claim
}

func (e lostLeaseError) Unwrap() error { return e.error }

// fence has a unit commit only under the call's leases, and tells the rules whose have run out.
func (c *call) fence(ctx context.Context, u *commit.Unit) error {
	for _, cl := range c.leases {
		u.Fences = append(u.Fences, cl.fence())
		for i := range u.Changes {
			ch := &u.Changes[i]
			if ch.Op != row.Update || !slices.ContainsFunc(ch.Table.Rules, func(r row.Rule) bool { return r.Personal }) ||
				!bytes.Equal(cl.lease.Name, c.leaseName(ch.Ref, ch.Seen)) {
				continue
			}
			if ch.Lapsed = cl.lapsed; cl.db == nil {
				stored, err := cl.lease.Stored(ctx, c.reader())
				if ch.Lapsed = lease.Lapsed(stored); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkLeases spares a call whose lease has passed on another decision, and a person its review.
// A caller's transaction makes neither, and its snapshot may be older than the lease.
func (c *call) checkLeases(ctx context.Context) error {
	for i := 0; i < len(c.leases) && !c.session.Joined; i++ {
		if _, err := c.leases[i].lease.Stored(ctx, c.session); errors.Is(err, ErrLeaseLost) {
			return c.leases[i].fence().Lost
		}
	}
	return nil
}

// noteLostLease makes a call that has lost its lease say so, and stops the claim's function.
func noteLostLease(ctx context.Context, err error) error {
	if lost, ok := errors.AsType[lostLeaseError](err); ok && lost.claim.lose != nil {
		lost.claim.lose()
	} else if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), ErrLeaseLost) {
		return lease.ErrLost
	}
	return err
}

// remotePoolWait is the longest that each query of Renew and Release waits for a pool that is full.
const remotePoolWait = 100 * time.Millisecond

// held returns the lease that a token stands for, in the hands of the actor on ctx.
func (db *DB) held(ctx context.Context, text string) (s session.Session, token lease.Token, l lease.Lease, err error) {
	if token, err = lease.ParseToken(text); err == nil {
		s, err = db.pooled().session(ctx)
	}
	return s, token, token.Lease(s.Scope, ActorFrom(ctx).ID), err
}

// Renew gives a lease from [Table.Acquire] its full time again. It returns [ErrLeaseLost] if
// that has ended or passed on, or is not of the actor and the tenant on ctx.
func (db *DB) Renew(ctx context.Context, token string) (Lease, error) {
	ctx = session.Urgent(ctx, remotePoolWait)
	s, parsed, l, err := db.held(ctx, token)
	if err != nil {
		return Lease{}, err
	}
	stored, err := l.Stored(ctx, s)
	if l.Life = time.Duration(stored.Life) * time.Microsecond; err == nil {
		_, err = l.Renew(ctx, s)
	}
	if err == nil {
		stored, err = l.Stored(ctx, s)
	}
	if err != nil {
		return Lease{}, err
	}
	return leaseOf(s, stored, parsed), nil
}

// Release ends a lease from [Table.Acquire]. Unless its work is finished, it counts as
// [Lease.Unfinished]. For a lease that has ended or is another's, it does nothing.
func (db *DB) Release(ctx context.Context, token string, finished bool) error {
	ctx = session.Urgent(ctx, remotePoolWait)
	s, _, l, err := db.held(ctx, token)
	if err != nil {
		return err
	}
	stored, err := l.Stored(ctx, s)
	if errors.Is(err, ErrLeaseLost) {
		return nil
	}
	if err != nil {
		return err
	}
	if cl, ok := ctx.Value(claimKey{}).(*claim); ok && cl.Token == token {
		cl.released.Store(true)
	}
	defer db.announce(s, row.ID{Table: db.table(stored.TableName)})
	if !finished {
		return l.Fail(ctx, s)
	}
	if err := l.Finish(ctx, s); !errors.Is(err, ErrLeaseLost) {
		return err
	}
	return nil
}

// A LeaseQuery selects leases. An empty Table matches all.
type LeaseQuery struct {
	Table string
	Page
}

// A LeaseList is one page of leases, in no particular order.
type LeaseList struct {
	Leases []Lease
	// Next is the cursor of the next page. It is empty on the last.
	Next string
}

// Leases lists the leases that are held: those of the tenant on ctx, and all for an operator.
func (db *DB) Leases(ctx context.Context, q LeaseQuery) (list LeaseList, err error) {
	limit, err := q.limit()
	if err != nil {
		return list, err
	}
	s, err := db.session(ctx)
	if err != nil {
		return list, err
	}
	after, end := s.Scope.Names()
	if s.Operator {
		after, end = []byte{}, bytes.Repeat([]byte{0xff}, len(end))
	}
	if q.Cursor != "" {
		if after, err = hex.DecodeString(q.Cursor); err != nil || !s.Operator && !s.Scope.Has(after) {
			return list, errCursor
		}
	}
	for v := db.viewer(s); ; {
		rows, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.Lease, error) {
			return store.ListLeases(ctx, after, end, maxPage+1)
		})
		for _, l := range rows {
			shown := q.Table == "" || q.Table == l.TableName
			if shown {
				shown, _, err = v.shows(ctx, record{table: l.TableName, text: l.RowKey})
			}
			if err != nil {
				break
			}
			if shown && len(list.Leases) == limit {
				list.Next = hex.EncodeToString(after)
				return list, nil
			} else if shown {
				list.Leases = append(list.Leases, leaseOf(s, l, lease.Token{}))
			}
			after = l.Name
		}
		if err != nil || len(rows) <= maxPage {
			return list, err
		}
	}
}
