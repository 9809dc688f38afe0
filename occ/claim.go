package occ

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/row"
)

// Claim takes a row that nobody holds, and runs a function under a lease on it. Candidates is
// your query for the keys of up to limit rows that need work, best first. It is asked for more
// while all are taken, and once more when the lease is held, when it must still list the row.
// If every row that it lists is taken, the error is [ErrNothingToClaim]. A connection may be held
// while candidates runs, so it must query through tx, and not through the pool.
//
// The lease holds no connection, and is renewed while run runs: see [LeaseFor] and [HoldFor].
// It keeps out other claims, not other writers. As with a fencing token, each write made with run's
// context commits only while no other holder has taken the lease. After that it is [ErrLeaseLost], and the
// context is cancelled. Claim returns that error too, even if run has returned nil.
//
// If run fails, panics, dies or passes its deadline, the claim counts as [Lease.Unfinished]. If it
// fails because ctx was cancelled or the DB was closed, as at shutdown, it does not. Nor does
// it if one of its writes waits in a [Review]. The row is then not claimed again until that has
// closed, and [Lease.Review] tells the next holder how.
func (t *Table[Row, Key, DBTX]) Claim(
	ctx context.Context, candidates func(ctx context.Context, tx DBTX, limit int) ([]Key, error),
	run func(ctx context.Context, row Row) error, options ...Option,
) error {
	c := t.claimCall()
	claim, err := c.claim(ctx, t.lister(candidates), options, false)
	if err != nil {
		return err
	}
	defer c.db.notifyWaiters(c.session, c.ref.ID)
	maxHold := cmp.Or(c.holdFor, &c.db.config.MaxHold)
	return claim.Run(ctx, c.session, *maxHold, func(ctx context.Context) error { return run(ctx, rowOf[Row](claim.Row)) })
}

// Acquire is [Table.Claim] for a holder that is elsewhere, such as an agent over HTTP. It returns
// the row and its lease, which the holder renews with [DB.Renew], writes under with [WithLease],
// and ends with [DB.Release]. With [Idempotent], a repeat gets the same row and token while
// the lease is held, and then [ErrLeaseLost].
func (t *Table[Row, Key, DBTX]) Acquire(
	ctx context.Context, candidates func(ctx context.Context, tx DBTX, limit int) ([]Key, error), options ...Option,
) (Row, Lease, error) {
	claim, err := t.claimCall().claim(ctx, t.lister(candidates), options, true)
	if err != nil {
		var none Row
		return none, Lease{}, err
	}
	return rowOf[Row](claim.Row), leaseOfClaim(claim), nil
}

func (t *Table[Row, Key, DBTX]) claimCall() *call {
	return &call{db: t.db, op: OpClaim, ref: row.Ref{ID: row.ID{Table: t.def}}}
}

// lister returns the user's query for candidates, without its types.
func (t *Table[Row, Key, DBTX]) lister(candidates func(context.Context, DBTX, int) ([]Key, error)) claims.List {
	return func(ctx context.Context, tx any, limit int) (refs []row.Ref, _ error) {
		handle, _ := tx.(DBTX) // nil if the query takes its own connections
		keys, err := candidates(ctx, handle, limit)
		for _, key := range keys {
			refs = append(refs, t.def.Ref(key))
		}
		return refs, err
	}
}

// defaultLease is how long a claim lasts without renewal, unless it has LeaseFor.
const defaultLease = 30 * time.Second

// claim takes a lease, and waits for one if it was told to. Remote says that it is for Acquire.
func (c *call) claim(ctx context.Context, list claims.List, options []Option, remote bool) (_ *claims.Claim, err error) {
	ctx, endSpan := c.trace(ctx, SpanCall)
	defer func() { endSpan(outcomeOfWait(ctx, err)) }()
	ownReads := lease.OwnReads(ctx)
	if ownReads {
		ctx = lease.WithOwnReads(ctx, false) // or it would hold for any claim that the query makes
	}
	if err := c.begin(c.db.withoutRequestAndClaims(ctx), options); err != nil {
		return nil, err
	}
	if err := c.checkClaimOptions(remote); err != nil {
		return nil, err
	}
	search := &claims.Search{
		Service:  c.db.claims,
		Session:  c.session,
		Table:    c.ref.Table,
		Actor:    c.actor.ID,
		TTL:      *cmp.Or(c.leaseFor, new(defaultLease)),
		Request:  c.request,
		Reviews:  reviewsOfClaims{db: c.db, session: c.session},
		List:     list,
		OwnReads: ownReads,
	}
	if c.waitToClaim {
		return c.db.waitToClaim(ctx, search)
	}
	return search.Take(ctx)
}

func (c *call) checkClaimOptions(remote bool) error {
	if c.db.joined {
		return failure.Invalid("a claim cannot be part of your own transaction: start that inside its function")
	}
	claimHasKey := !remote && c.keyed
	acquireHasHoldFor := remote && c.holdFor != nil
	if claimHasKey || acquireHasHoldFor {
		return failure.Invalid("Idempotent applies only to Acquire, and HoldFor only to Claim")
	}
	return nil
}

// waitToClaim searches until it has a claim: at each poll, and when this process writes the table or
// closes a review.
func (db *DB) waitToClaim(ctx context.Context, search *claims.Search) (claim *claims.Claim, _ error) {
	var backoff time.Duration
	for {
		// It listens before it searches, so that no write between the search and the pause is missed.
		err := db.listening(ctx, notificationKey{table: search.Table}, func(woken context.Context) (err error) {
			claim, err = search.Take(ctx)
			if errors.Is(err, ErrNothingToClaim) {
				backoff = db.pauseSearch(ctx, woken, search, backoff)
			}
			return err
		})
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, errors.Join(ErrNothingToClaim, ctx.Err())
		case !errors.Is(err, ErrNothingToClaim):
			return claim, err
		case db.poller.Closed():
			return nil, ErrClosed
		}
		search.Idle = true
	}
}

// firstSearchBackoff is the least pause of a search that has been woken for nothing.
const firstSearchBackoff = 5 * time.Millisecond

// pauseSearch waits for the next poll, or until woken ends, but at least for the backoff. It returns
// the next backoff. That grows while the search keeps being woken, or a busy table would keep it busy.
func (db *DB) pauseSearch(ctx, woken context.Context, search *claims.Search, backoff time.Duration) time.Duration {
	poll.Sleep(ctx, backoff, nil)
	poll.Sleep(woken, pollEvery-backoff, nil)
	db.poller.AwaitIdleTurn(woken, costOfSearch(search.Session, search.Table))
	if woken.Err() == nil {
		return 0
	}
	return min(2*backoff+firstSearchBackoff, pollEvery)
}
