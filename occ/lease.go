package occ

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/paging"
	"github.com/occkit/occkit/occ/internal/review"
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
	// Review is not nil if one of those claims ended in a review, and says how that was closed. Of
	// several such claims it is about the last. A list does not show it.
	Review *ClosedReview
	// Since is when it was taken, by the database's clock. Only a list and a [RowStatus] show it.
	Since time.Time
	// Expires is when it runs out unless it is renewed, by the database's clock.
	Expires time.Time
	// Token is the lease's fencing token: see [WithLease]. It is good only for its actor and tenant,
	// on any replica. A list does not show it.
	Token string
}

// A ClosedReview is the outcome of a [Review] that the holder of a lease opened.
type ClosedReview struct {
	ID    string
	State ReviewState
	// Reviewer and Note are as in [Review]. They are empty for a holder who may not read the review.
	Reviewer, Note string
	// Earlier has the reviews that the same claim stored before this one, oldest first.
	Earlier []ClosedReview
}

// closedReviewOf returns the last of a claim's reviews, with the others in it. It is nil if there are none.
func closedReviewOf(reviews []review.Review) *ClosedReview {
	if len(reviews) == 0 {
		return nil
	}
	all := make([]ClosedReview, len(reviews))
	for i, r := range reviews {
		all[i] = ClosedReview{ID: hex.EncodeToString(r.ID), State: ReviewState(r.State), Reviewer: r.Reviewer, Note: r.Note}
	}
	last := all[len(all)-1]
	if len(all) > 1 {
		last.Earlier = all[:len(all)-1]
	}
	return &last
}

func leaseOf(stored driver.Lease, tenant, token string) Lease {
	return Lease{
		Table:      stored.TableName,
		Key:        stored.RowKey,
		Tenant:     tenant,
		Actor:      stored.Actor,
		Unfinished: int(stored.Claims - 1),
		Expires:    time.UnixMicro(stored.HeldUntil).UTC(),
		Token:      token,
	}
}

// listedLease returns a lease as others than its holder see it.
func listedLease(stored driver.Lease, tenant string) Lease {
	l := leaseOf(stored, tenant, "")
	l.Since = time.UnixMicro(lease.TakenAt(stored)).UTC()
	return l
}

func leaseOfClaim(c *claims.Claim) Lease {
	switch {
	case c == nil:
		return Lease{}
	case c.Stored.Name == nil: // from WithLease
		return Lease{Token: c.Token}
	}
	l := leaseOf(c.Stored, c.Tenant, c.Token)
	l.Review = closedReviewOf(c.PastReviews)
	return l
}

// LeaseFrom returns the lease, as it was taken, that the context of [Table.Claim]'s function
// is under, or the zero Lease.
func LeaseFrom(ctx context.Context) Lease { return leaseOfClaim(claims.From(ctx)) }

// WithLease returns a context whose writes commit only while no other holder has taken the lease of a
// token from [Table.Acquire]. After that they are [ErrLeaseLost].
func WithLease(ctx context.Context, token string) context.Context {
	return claims.WithToken(ctx, token)
}

// fencesOf returns the fences of a context's leases, for a write that is made in another's name.
func (db *DB) fencesOf(ctx context.Context) ([]commit.Fence, error) {
	if claims.From(ctx) == nil {
		return nil, nil
	}
	s, err := db.session(ctx)
	if err != nil {
		return nil, err
	}
	held, err := db.claims.HeldBy(ctx, s, ActorFrom(ctx).ID)
	return held.Fences(), err
}

// Renew gives a lease from [Table.Acquire] its full time again. It returns [ErrLeaseLost] if
// that has ended, has another holder, or is not of the actor and the tenant on ctx.
func (db *DB) Renew(ctx context.Context, token string) (Lease, error) {
	ctx = session.WithPoolTimeout(ctx, claims.PoolWait)
	s, parsed, err := db.readToken(ctx, token)
	if err != nil {
		return Lease{}, err
	}
	stored, err := claims.Renew(ctx, s, ActorFrom(ctx).ID, parsed)
	if err != nil {
		return Lease{}, err
	}
	pastReviews, err := reviewsOfClaims{db: db.pooled(), session: s}.Past(ctx, stored)
	if err != nil {
		return Lease{}, err
	}
	renewed := leaseOf(stored, s.Scope.Tenant(), token)
	renewed.Review = closedReviewOf(pastReviews)
	return renewed, nil
}

// Release ends a lease from [Table.Acquire]. Unless its work is finished, it counts as
// [Lease.Unfinished]. For a lease that has ended or is another's, it does nothing.
func (db *DB) Release(ctx context.Context, token string, finished bool) error {
	ctx = session.WithPoolTimeout(ctx, claims.PoolWait)
	s, parsed, err := db.readToken(ctx, token)
	if err != nil {
		return err
	}
	table, err := claims.Release(ctx, s, ActorFrom(ctx).ID, parsed, finished)
	if table != "" {
		db.notifyWaiters(s, row.ID{Table: db.table(table)})
	}
	return err
}

// readToken parses a token, and returns the session in which to look for its lease.
func (db *DB) readToken(ctx context.Context, text string) (s session.Session, token lease.Token, err error) {
	token, err = lease.ParseToken(text)
	if err != nil {
		return s, token, err
	}
	s, err = db.pooled().session(ctx)
	return s, token, err
}

// A LeaseQuery selects leases. An empty Table matches all, and one that does not exist is [ErrInvalid].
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
	s, err := db.querySession(ctx)
	if err != nil {
		return list, err
	}
	defer s.CloseSavepoint(ctx)
	after, end := s.LeaseNames()
	if q.Cursor != "" {
		after, err = hex.DecodeString(q.Cursor)
		if err != nil || !s.HasLeaseName(after) {
			return list, errCursor
		}
	}

	read := func(size int) ([]driver.Lease, bool, error) {
		size = max(size, maxPage+1) // they are small, and some may be of other tables
		rows, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.Lease, error) {
			return store.ListLeases(ctx, after, end, size)
		})
		if len(rows) > 0 {
			after = rows[len(rows)-1].Name
		}
		return rows, len(rows) == size, err
	}
	filter := db.visibility(s)
	keep := func(l *driver.Lease) (bool, error) {
		if q.Table != "" && q.Table != l.TableName {
			return false, nil
		}
		return filter.ShowsLease(ctx, *l, lease.TakenAt(*l))
	}
	leases, next, err := paging.Fill(limit, read, keep)
	if err == nil && len(leases) == 0 {
		return list, db.checkTableName(ctx, s, q.Table)
	}

	for _, l := range leases {
		list.Leases = append(list.Leases, listedLease(l, s.Scope.Tenant()))
	}
	if next != nil {
		list.Next = hex.EncodeToString(leases[limit-1].Name)
	}
	return list, err
}
