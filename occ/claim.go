package occ

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// Claim takes a row that nobody holds, and runs a function under a lease on it. Candidates is
// your query for the keys of up to limit rows that need work, best first. It is asked for more
// while all are taken, and once more when the lease is held, when it must still list the row.
// If every row that it lists is taken, the error is [ErrNothingToClaim]. A connection may be held
// while candidates runs, so it must query through tx, and not through the pool.
//
// The lease holds no connection, and is renewed while run runs: see [LeaseFor] and [HoldFor].
// It keeps out other claims, not other writers. Each write made with run's context commits
// only while the lease has not passed on. After that it is [ErrLeaseLost], and the context
// is cancelled. Claim returns that error too, even if run has returned nil.
//
// If run fails, panics, dies or passes its deadline, the claim counts as [Lease.Unfinished]. If it
// fails because ctx was cancelled or the DB was closed, as at shutdown, it does not.
func (t *Table[Row, Key, DBTX]) Claim(
	ctx context.Context, candidates func(ctx context.Context, tx DBTX, limit int) ([]Key, error),
	run func(ctx context.Context, row Row) error, options ...Option,
) error {
	c := t.claimer(candidates)
	cl, err := c.claim(ctx, options, false)
	if err != nil {
		return err
	}
	return c.runUnder(ctx, cl, func(ctx context.Context) error { return run(ctx, rowOf[Row](cl.row)) })
}

// runUnder runs a function under a claim, which it keeps meanwhile and then ends.
func (c *claimer) runUnder(ctx context.Context, cl *claim, run func(context.Context) error) (err error) {
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cl.lose = func() { cancel(lease.ErrLost) }
	cl.outer, _ = ctx.Value(claimKey{}).(*claim)
	stopRenewing := c.db.keeper.Keep(ctx, c.session, cl.lease, *cmp.Or(c.holdFor, &c.db.config.MaxHold), cl.lose)

	end := cl.lease.Fail // if run panics
	defer func() {
		stopRenewing()
		ended := end(ctx, c.session)
		if !errors.Is(ended, ErrLeaseLost) {
			c.db.warn(ctx, "release a claim", ended)
		} else if !cl.released.Load() {
			err = ended
		}
		c.db.announce(c.session, c.ref.ID)
	}()
	err = run(context.WithValue(running, claimKey{}, cl))
	switch {
	case err == nil:
		end = cl.lease.Finish
	case c.stopped(ctx, running):
		end = cl.lease.Stop
	}
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(running), ErrLeaseLost) {
		return lease.ErrLost
	}
	return err
}

// stopped reports whether a claim's function was told to stop for a reason that says nothing of
// its row: the caller has cancelled ctx, or has closed the DB. Running is the function's context.
func (c *claimer) stopped(ctx, running context.Context) bool {
	if c.db.poller.Closed() {
		return true
	}
	cause := context.Cause(running)
	ranOut := errors.Is(cause, context.DeadlineExceeded) || errors.Is(cause, ErrLeaseLost)
	return errors.Is(ctx.Err(), context.Canceled) && !ranOut
}

// Acquire is [Table.Claim] for a holder that is elsewhere, such as an agent over HTTP. It returns
// the row and its lease, which the holder renews with [DB.Renew], writes under with [WithLease],
// and ends with [DB.Release]. With [Idempotent], a repeat gets the same row and token while
// the lease is held, and then [ErrLeaseLost].
func (t *Table[Row, Key, DBTX]) Acquire(
	ctx context.Context, candidates func(ctx context.Context, tx DBTX, limit int) ([]Key, error), options ...Option,
) (Row, Lease, error) {
	cl, err := t.claimer(candidates).claim(ctx, options, true)
	if err != nil {
		cl = new(claim)
	}
	return rowOf[Row](cl.row), cl.Lease, err
}

// A claimer is a call that takes a lease.
type claimer struct {
	call
	list   func(ctx context.Context, tx any, limit int) ([]row.Ref, error)
	waited bool // it has found nothing before, and now looks as part of the poller
	// ownReads says that list takes its own connections: see lease.WithOwnReads.
	ownReads bool
}

func (t *Table[Row, Key, DBTX]) claimer(candidates func(context.Context, DBTX, int) ([]Key, error)) *claimer {
	return &claimer{
		call: call{db: t.db, op: OpClaim, ref: row.Ref{ID: row.ID{Table: t.def}}},
		list: func(ctx context.Context, tx any, limit int) (refs []row.Ref, _ error) {
			handle, _ := tx.(DBTX) // nil with ownReads
			keys, err := candidates(ctx, handle, limit)
			for _, key := range keys {
				refs = append(refs, t.def.Ref(key))
			}
			return refs, err
		},
	}
}

// claim takes a lease, and waits for one if it was told to.
func (c *claimer) claim(ctx context.Context, options []Option, remote bool) (cl *claim, err error) {
	ctx, end := c.trace(ctx, SpanCall)
	defer func() { end(outcomeOfWait(ctx, err)) }()
	if c.ownReads = lease.OwnReads(ctx); c.ownReads {
		ctx = lease.WithOwnReads(ctx, false) // or it would hold for any claim that the function makes
	}
	switch err = c.begin(c.db.apart(ctx), options); {
	case err != nil:
		return nil, err
	case c.db.joined:
		return nil, failure.Invalid("a claim cannot be part of your own transaction: start that inside its function")
	case c.keyed && !remote, c.holdFor != nil && remote:
		return nil, failure.Invalid("Idempotent applies only to Acquire, and HoldFor only to Claim")
	case !c.waitToClaim:
		return c.claimOnce(ctx)
	}
	// Each write that wakes it for nothing makes it slower to wake, or a busy table would keep it busy.
	for deaf := time.Duration(0); ; c.waited = true {
		err = c.db.listening(ctx, bell{table: c.ref.Table}, func(woken context.Context) (err error) {
			if cl, err = c.claimOnce(ctx); errors.Is(err, ErrNothingToClaim) {
				poll.Sleep(ctx, deaf, nil)
				poll.Sleep(woken, pollEvery-deaf, nil)
				if deaf = min(2*deaf+5*time.Millisecond, pollEvery); woken.Err() == nil {
					deaf = 0
				}
			}
			return err
		})
		switch nothing := errors.Is(err, ErrNothingToClaim); {
		case err != nil && ctx.Err() != nil:
			return nil, errors.Join(ErrNothingToClaim, ctx.Err())
		case !nothing:
			return cl, err
		case c.db.poller.Closed():
			return nil, failure.ErrClosed
		}
	}
}

// claimOnce is search, once for each idempotency key.
func (c *claimer) claimOnce(ctx context.Context) (*claim, error) {
	if c.request == nil {
		return c.search(ctx)
	}
	for look := !c.waited; ; look = true {
		if look {
			if stored, err := c.findKey(ctx); err != nil {
				return nil, err
			} else if stored != nil {
				return c.recall(ctx, stored)
			}
		}
		cl, err := c.search(ctx)
		if errors.Is(err, ErrNothingToClaim) && errors.Is(c.look(ctx, func() error { return c.checkKey(ctx) }), errKeyTaken) {
			continue // a duplicate has just taken the last row
		} else if err != nil {
			return nil, err
		}
		if kept, err := c.remember(ctx, cl); kept || err != nil {
			return cl, err
		}
	}
}

// look runs queries that may well find nothing.
func (c *claimer) look(ctx context.Context, queries func() error) error {
	if c.waited {
		return c.db.poller.Visit(ctx, queries)
	}
	return queries()
}

// remember stores a claim under the call's idempotency key. If a duplicate has been quicker,
// it gives the claim up, and reports false.
func (c *claimer) remember(ctx context.Context, cl *claim) (kept bool, err error) {
	kept, err = c.storeKey(ctx, cl)
	if !kept {
		c.db.warn(ctx, "release a claim", cl.lease.Withdraw(ctx, c.session, cl.first))
	}
	return kept, err
}

// storeKey stores the call's key, and reports false if another call has. Its row_key is the
// claim's token and then the row's key. A token starts with the name of its lease, by which the
// sweep knows to leave the key for as long as that is held.
func (c *claimer) storeKey(ctx context.Context, cl *claim) (stored bool, _ error) {
	encoded, err := cl.ref.Encode()
	if err != nil {
		return false, err
	}
	key := driver.Key{
		IdemKey:     c.session.Scope.Key(c.request.key),
		Fingerprint: c.request.fingerprint,
		OpID:        ident.NewOp(),
		RowKey:      slices.Concat(cl.token[:], encoded),
	}
	_, err = session.Resend(ctx, func() error {
		return c.session.Exec(ctx, driver.Write, func(store driver.Store) error {
			return store.InsertKey(ctx, key, c.db.config.KeyTTL.Microseconds())
		})
	})
	if !errors.Is(err, ErrDuplicate) {
		return err == nil, err
	}
	// It may have met its own first send, whose reply was lost.
	found, err := c.findKey(ctx)
	return found != nil && bytes.Equal(found.OpID, key.OpID), err
}

// recall returns the claim that remember has stored.
func (c *claimer) recall(ctx context.Context, key *driver.Key) (*claim, error) {
	if !bytes.Equal(key.Fingerprint, c.request.fingerprint) {
		return nil, c.keyReused()
	}
	s, token := c.session, lease.Token(key.RowKey)
	stored, err := token.Lease(s.Scope, c.actor.ID).Stored(ctx, s)
	if err != nil {
		return nil, err
	}
	cl := &claim{Lease: leaseOf(s, stored, token)}
	if cl.ref, err = c.ref.Table.Decode(key.RowKey[len(token):]); err == nil {
		cl.row, err = s.Get(ctx, cl.ref, driver.Statement{})
	}
	if err == nil && !cl.row.IsValid() {
		err = cl.ref.NotFound()
	}
	return cl, err
}
