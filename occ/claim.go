package occ

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// The limits that a query for candidates is given.
const minCandidates, maxCandidates = 16, 1 << 16

// Claim takes a row that nobody holds, and runs a function under a lease on it. Candidates is
// your query for the keys of up to limit rows that need work, best first. It is asked for more
// while all are taken, and once more when the lease is held, when it must still list the row.
// If every row that it lists is taken, the error is [ErrNothingToClaim].
//
// The lease holds no connection, and is renewed while run runs: see [LeaseFor] and [HoldFor].
// It keeps out other claims, not other writers. Each write made with run's context commits
// only while the lease has not passed on. After that it is [ErrLeaseLost], and the context
// is cancelled. If run fails, panics or dies, the claim counts as [Lease.Unfinished].
func (t *Table[Row, Key, DBTX]) Claim(
	ctx context.Context, candidates func(ctx context.Context, tx DBTX, limit int) ([]Key, error),
	run func(ctx context.Context, row Row) error, options ...Option,
) (err error) {
	c := t.claimer(candidates)
	cl, found, err := c.claim(ctx, options, false)
	if err != nil {
		return err
	}
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cl.lose = func() { cancel(lease.ErrLost) }
	cl.outer, _ = ctx.Value(claimKey{}).(*claim)
	stop := c.db.keeper.Keep(ctx, c.session, cl.lease, *cmp.Or(c.holdFor, &c.db.config.MaxHold), cl.lose)
	finished := false
	defer func() {
		stop()
		c.db.warn(ctx, "release a claim", cl.lease.Release(ctx, c.session, finished))
		c.db.announce(c.session, c.ref.ID)
	}()
	err = run(context.WithValue(running, claimKey{}, cl), rowOf[Row](found))
	if finished = err == nil; errors.Is(err, context.Canceled) && errors.Is(context.Cause(running), ErrLeaseLost) {
		return lease.ErrLost
	}
	return err
}

// Acquire is [Table.Claim] for a holder that is elsewhere, such as an agent over HTTP. It returns
// the row and its lease, which the holder renews with [DB.Renew], writes under with [WithLease],
// and ends with [DB.Release]. With [Idempotent], a repeat gets the same row and token while
// the lease is held, and then [ErrLeaseLost].
func (t *Table[Row, Key, DBTX]) Acquire(
	ctx context.Context, candidates func(ctx context.Context, tx DBTX, limit int) ([]Key, error), options ...Option,
) (Row, Lease, error) {
	cl, found, err := t.claimer(candidates).claim(ctx, options, true)
	if err != nil {
		return rowOf[Row](reflect.Value{}), Lease{}, err
	}
	return rowOf[Row](found), cl.Lease, nil
}

// A claimer is a call that takes a lease.
type claimer struct {
	*call
	list func(ctx context.Context, tx any, limit int) ([]row.Ref, error)
}

func (t *Table[Row, Key, DBTX]) claimer(candidates func(context.Context, DBTX, int) ([]Key, error)) claimer {
	return claimer{
		&call{db: t.db, op: OpClaim, ref: row.Ref{ID: row.ID{Table: t.def}}},
		func(ctx context.Context, tx any, limit int) (refs []row.Ref, _ error) {
			keys, err := candidates(ctx, tx.(DBTX), limit)
			for _, key := range keys {
				refs = append(refs, t.def.Ref(key))
			}
			return refs, err
		},
	}
}

// claims is what the claimers of one DB share, to keep out of each other's way.
type claims struct {
	taking sync.Map // the names that one of them is trying for
	limits sync.Map // by table: the limit that last found a free row
}

// claim takes a lease, and waits for one if it was told to.
func (c claimer) claim(ctx context.Context, options []Option, remote bool) (cl *claim, found reflect.Value, err error) {
	ctx, end := c.trace(ctx, SpanCall)
	defer func() { end(outcomeOfWait(ctx, err)) }()
	switch err = c.begin(c.db.apart(ctx), options); {
	case err != nil:
		return nil, found, err
	case c.db.joined:
		return nil, found, failure.Invalid("a claim cannot be part of your own transaction: start that inside its function")
	case c.keyed && !remote, c.holdFor != nil && remote:
		return nil, found, failure.Invalid("Idempotent applies only to Acquire, and HoldFor only to Claim")
	}
	for waited := false; ; waited = true {
		err = c.db.listening(ctx, bell{table: c.ref.Table}, func(woken context.Context) (err error) {
			if cl, found, err = c.claimOnce(ctx); errors.Is(err, ErrNothingToClaim) && c.waitToClaim {
				poll.Sleep(woken, pollEvery/2+rand.N(pollEvery/2), nil)
				poll.Sleep(ctx, rand.N(5*time.Millisecond), nil) // or one write would have all waiters ask at once
			}
			return err
		})
		switch nothing := errors.Is(err, ErrNothingToClaim); {
		case !c.waitToClaim || err == nil:
			return cl, found, err
		case ctx.Err() != nil && (nothing || waited):
			return nil, found, errors.Join(ErrNothingToClaim, ctx.Err())
		case !nothing:
			return nil, found, err
		case c.db.poller.Closed():
			return nil, found, failure.ErrClosed
		}
	}
}

// claimOnce is search, once for each idempotency key.
func (c claimer) claimOnce(ctx context.Context) (*claim, reflect.Value, error) {
	if c.request == nil {
		return c.search(ctx)
	}
	for {
		if stored, err := c.findKey(ctx); err != nil {
			return nil, reflect.Value{}, err
		} else if stored != nil {
			return c.recall(ctx, stored)
		}
		cl, found, err := c.search(ctx)
		if errors.Is(err, ErrNothingToClaim) && errors.Is(c.checkKey(ctx), errKeyTaken) {
			continue // a duplicate has just taken the last row
		} else if err != nil {
			return nil, found, err
		}
		if kept, err := c.remember(ctx, cl); kept || err != nil {
			return cl, found, err
		}
	}
}

// search takes the first candidate that nobody holds.
func (c claimer) search(ctx context.Context) (*claim, reflect.Value, error) {
	t := c.ref.Table
	known, _ := c.db.claims.limits.Load(t)
	limit, _ := known.(int)
	limit = max(limit, minCandidates)
	refs, err := c.candidates(ctx, limit)
	unfit := map[row.ID]bool{} // rows that it lists, but that the caller cannot read
	for round := 1; err == nil; round++ {
		var free []offer
		if free, err = c.unclaimed(ctx, refs, unfit); err != nil {
			break
		}
		c.db.claims.limits.Store(t, min(2*(len(refs)-len(free)), maxCandidates))
		var listed []row.Ref
		for at := 0; len(free) > 0 && listed == nil && err == nil; at = rand.N(min(max(len(free), 1), minCandidates)) {
			var cl *claim
			if cl, listed, err = c.try(ctx, free[at], limit, unfit); cl != nil {
				return cl, cl.row, nil
			}
			free = slices.Delete(free, at, at+1)
		}
		switch {
		case err != nil:
		case listed != nil && round%4 != 0: // the list has changed meanwhile
			refs = listed
		case listed == nil && len(refs) < limit:
			err = failure.New(ErrNothingToClaim, "no row of %s is free to claim", t.Name)
		case listed == nil && limit >= maxCandidates:
			err = failure.Invalid("the first %d candidates of %s are all taken: narrow the query", maxCandidates, t.Name)
		default:
			limit = min(4*limit, maxCandidates)
			refs, err = c.candidates(ctx, limit)
		}
	}
	return nil, reflect.Value{}, err
}

func (c claimer) candidates(ctx context.Context, limit int) (refs []row.Ref, err error) {
	err = c.session.Do(ctx, driver.Read, func(t *session.Txn) error {
		return t.Run(nil, func(tx any) (err error) {
			refs, err = c.list(ctx, tx, limit)
			return err
		})
	})
	return append([]row.Ref{}, refs...), failure.Own(err)
}

// An offer is a row whose lease nobody held at a time, by the database's clock.
type offer struct {
	ref    row.Ref
	before *driver.Lease // what is left of the last claim, or nil
	now    int64
}

func (c *call) leaseName(ref row.Ref) []byte { return c.session.Scope.Name(ref.Table.Name, ref.Text) }

func (c claimer) unclaimed(ctx context.Context, refs []row.Ref, unfit map[row.ID]bool) (free []offer, _ error) {
	if len(refs) == 0 {
		return nil, nil
	}
	names := make([][]byte, len(refs))
	for i, ref := range refs {
		names[i] = c.leaseName(ref)
	}
	stored, now, err := lease.Claims(ctx, c.session, names...)
	for i, l := range stored {
		if (l == nil || l.HeldUntil < now) && !unfit[refs[i].ID] {
			free = append(free, offer{refs[i], l, now})
		}
	}
	return free, err
}

// try takes an offer, and makes sure that the row still needs work. If it does not, try returns
// the candidates as they are now.
func (c claimer) try(ctx context.Context, o offer, limit int, unfit map[row.ID]bool) (cl *claim, listed []row.Ref, err error) {
	s, name := c.session, c.leaseName(o.ref)
	if _, rival := c.db.claims.taking.LoadOrStore(string(name), true); rival {
		return nil, nil, nil
	}
	defer c.db.claims.taking.Delete(string(name))

	token, life := lease.NewToken(name), *cmp.Or(c.leaseFor, new(30*time.Second))
	l := token.Lease(s.Scope, c.actor.ID)
	l.Life = life
	stored := driver.Lease{
		Name: name, Holder: l.Holder, TableName: o.ref.Table.Name, RowKey: o.ref.Text, Actor: c.actor.ID,
		Life: life.Microseconds(), HeldUntil: o.now + life.Microseconds(),
	}
	taken, err := lease.Take(ctx, s, &stored, o.before)
	if taken || err != nil {
		defer func() {
			if cl == nil {
				c.db.warn(ctx, "release a claim", l.Withdraw(ctx, s, stored.Claims))
			}
		}()
	}
	if !taken {
		return nil, nil, err
	}
	found, err := s.Get(ctx, o.ref, driver.Statement{})
	if err != nil || !found.IsValid() {
		unfit[o.ref.ID] = true
		return nil, nil, err
	}
	if o.ref.Found(found).Text != o.ref.Text {
		return nil, nil, failure.Invalid("the candidates of %s must give each key as it is stored: select the key's own columns", o.ref.Table.Name)
	}
	if listed, err = c.candidates(ctx, limit); err != nil || !slices.ContainsFunc(listed, func(r row.Ref) bool { return r.ID == o.ref.ID }) {
		return nil, listed, err
	}
	return &claim{Lease: leaseOf(s, stored, token), db: c.db.shared, lease: l, token: token, ref: o.ref, row: found, lapsed: lease.Lapsed(stored)}, nil, nil
}
