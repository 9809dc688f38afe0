package claims

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// minCandidates and maxCandidates bound the limit that the user's query is given.
	minCandidates, maxCandidates = 16, 1 << 16
	// maxSpread is how far down the free candidates a search may go, to avoid other searches.
	maxSpread = 48
)

// contention is what a process knows of the other searches on a table. It is only a hint.
type contention struct {
	// held counts the candidates that were taken, at the last look.
	held atomic.Int64
	// spread rises when searches meet at a row, and sinks to 0 while they do not.
	spread atomic.Int64
	// closeFailedAt is when a search last failed to close a review, in microseconds since 1970.
	closeFailedAt atomic.Int64
}

// A List is the user's query for up to limit candidates, best first.
type List func(ctx context.Context, tx any, limit int) ([]row.Ref, error)

// A Search says which rows a caller wants to claim one of.
type Search struct {
	Service *Service
	Session session.Session
	Table   *row.Table
	Actor   string
	// TTL is how long the lease lasts without renewal.
	TTL time.Duration
	// Request is the idempotency key, or nil.
	Request *idempotency.Request

	Reviews Reviews

	List List
	// OwnReads reports that List takes its own connections: see lease.WithOwnReads.
	OwnReads bool
	// Idle reports that the caller has found nothing before. Its queries then take turns with the
	// DB's other background work, so that waiting workers cannot fill the pool.
	Idle bool

	contention *contention
	// limit is the number of candidates to ask for.
	limit int
	// passed holds the rows for which another search was quicker.
	passed map[row.ID]bool
	// readsFirst has the rows read before their leases are tried for: to learn their tenant, or
	// because the query lists some that the caller cannot read.
	readsFirst bool
}

// A candidate is a row whose lease nobody held at a time, by the database's clock.
type candidate struct {
	row.Ref
	name []byte
	// before is what is left of the row's last claim, or nil.
	before *driver.Lease
	now    int64
	// dueReviews are reviews of that claim which have ended, and have yet to be stored as closed.
	dueReviews []*review.Review
}

// Take claims one of the best candidates that nobody holds.
func (s *Search) Take(ctx context.Context) (*Claim, error) {
	if s.Request != nil {
		return s.takeOnce(ctx)
	}
	return s.take(ctx)
}

func (s *Search) take(ctx context.Context) (*Claim, error) {
	known, _ := s.Service.contention.LoadOrStore(s.Table, new(contention))
	s.contention = known.(*contention)
	s.passed = map[row.ID]bool{}
	s.readsFirst = s.Session.Operator && s.Table.Tenant >= 0
	s.limit = min(minCandidates+int(s.contention.held.Load()+s.contention.spread.Load()), maxCandidates)
	for {
		free, listIsFull, err := s.findFree(ctx)
		if err != nil {
			return nil, err
		}
		claim, listChanged, err := s.tryEach(ctx, free)
		switch {
		case claim != nil, err != nil:
			return claim, err
		case listIsFull && s.limit == maxCandidates:
			return nil, failure.Invalid("none of the first %d candidates of %s can be claimed: narrow the query, and give it an order",
				maxCandidates, s.Table.Name)
		case listIsFull:
			s.limit = min(4*s.limit, maxCandidates)
		case !listChanged:
			return nil, failure.New(failure.ErrNothingToClaim, "no row of %s is free to claim", s.Table.Name)
		}
	}
}

// look runs queries that may well find nothing.
func (s *Search) look(ctx context.Context, queries func() error) error {
	if s.Idle {
		return s.Service.poller.RunUserQuery(ctx, queries)
	}
	return queries()
}

// list runs the user's query.
func (s *Search) list(ctx context.Context) (refs []row.Ref, err error) {
	if s.OwnReads {
		return s.List(ctx, nil, s.limit)
	}
	err = s.Session.Do(ctx, driver.Read, func(t *session.Txn) error {
		t.Use(s.Table)
		return t.RunUserCode(nil, func(tx any) (err error) {
			refs, err = s.List(ctx, tx, s.limit)
			return err
		})
	})
	return refs, failure.UnwrapUserError(err)
}

// findFree returns the candidates that nobody holds, and reports whether the query may have more.
func (s *Search) findFree(ctx context.Context) (free []candidate, listIsFull bool, err error) {
	err = s.look(ctx, func() error {
		refs, err := s.list(ctx)
		if err != nil {
			return err
		}
		listIsFull = len(refs) >= s.limit
		free, err = s.unheld(ctx, refs)
		return err
	})
	return free, listIsFull, err
}

// unheld returns those of some rows whose leases are free.
func (s *Search) unheld(ctx context.Context, refs []row.Ref) (free []candidate, err error) {
	rows := make([]reflect.Value, len(refs))
	if s.readsFirst {
		if rows, err = s.Session.GetAll(ctx, refs); err != nil {
			return nil, err
		}
	}
	names := make([][]byte, len(refs))
	for i, ref := range refs {
		names[i] = s.Session.LeaseName(ref, rows[i])
	}
	leases, now, err := lease.Claims(ctx, s.Session, names...)
	if err != nil {
		return nil, err
	}
	for i, l := range leases {
		held := l != nil && l.HeldUntil >= now
		hidden := s.readsFirst && !rows[i].IsValid()
		if !held && !hidden && !s.passed[refs[i].ID] {
			free = append(free, candidate{Ref: refs[i], name: names[i], before: l, now: now})
		}
	}
	free, err = s.withoutOpenReviews(ctx, free)
	if err != nil {
		return nil, err
	}
	s.contention.held.Store(int64(len(refs) - len(free)))
	return free, nil
}

// tryEach tries free candidates until it has one. It reports whether the list has changed meanwhile.
func (s *Search) tryEach(ctx context.Context, free []candidate) (_ *Claim, listChanged bool, _ error) {
	for len(free) > 0 {
		spread := s.contention.spread.Load()
		at := rand.N(min(len(free), 1+int(spread)))
		claim, stillListed, err := s.try(ctx, free[at])
		if claim != nil || err != nil {
			s.contention.spread.Store(spread * 15 / 16)
			return claim, listChanged, err
		}
		s.contention.spread.Store(min(spread+8, maxSpread))
		free = slices.Delete(free, at, at+1)
		if stillListed != nil {
			listChanged = true
			free = slices.DeleteFunc(free, func(c candidate) bool { return !stillListed[c.ID] })
		}
	}
	return nil, listChanged, nil
}

// try takes a candidate's lease, and makes sure that the row still needs work. If it does not, try
// returns the candidates that are still worth a try.
func (s *Search) try(ctx context.Context, c candidate) (_ *Claim, stillListed map[row.ID]bool, _ error) {
	s.passed[c.ID] = true
	if _, rival := s.Service.taking.LoadOrStore(string(c.name), true); rival {
		return nil, nil, nil
	}
	defer s.Service.taking.Delete(string(c.name))

	if !s.closeDueReviews(ctx, c) {
		return nil, nil, nil
	}
	began := time.Now()
	claim := s.newClaim(c)
	taken, err := lease.Take(ctx, s.Session, &claim.Stored, c.before)
	if !taken && err == nil {
		return nil, nil, nil
	}
	usable := false
	defer func() { // also if the user's query panics
		if !usable {
			claim.withdraw(ctx, s.Session)
		}
	}()
	if err != nil {
		return nil, nil, err
	}
	delete(s.passed, c.ID)
	claim.PastReviews, err = s.Reviews.Past(ctx, claim.Stored)
	if err != nil {
		return nil, nil, err
	}
	if usable, stillListed, err = s.confirm(ctx, claim, began); !usable {
		return nil, stillListed, err
	}
	return claim, nil, nil
}

func (s *Search) newClaim(c candidate) *Claim {
	token := lease.NewToken(c.name)
	l := token.Lease(s.Session.Scope, s.Actor)
	l.TTL = s.TTL
	return &Claim{
		Token:  token.String(),
		Tenant: s.Session.Scope.Tenant(),
		Ref:    c.Ref,
		Stored: driver.Lease{
			Name:      l.Name,
			Holder:    l.Holder,
			TableName: c.Table.Name,
			RowKey:    c.Text,
			Actor:     s.Actor,
			Life:      l.TTL.Microseconds(),
			HeldUntil: c.now + l.TTL.Microseconds(),
		},
		service: s.Service,
		lease:   l,
		first:   c.before == nil,
	}
}

// confirm reads the row of a claim that was taken at some time, and reports whether it still needs
// work: the last holder may have finished it after the query ran.
func (s *Search) confirm(ctx context.Context, c *Claim, taken time.Time) (usable bool, stillListed map[row.ID]bool, _ error) {
	refs, err := s.list(ctx)
	stillListed = make(map[row.ID]bool, len(refs))
	for _, ref := range refs {
		stillListed[ref.ID] = true
	}
	if err != nil || !stillListed[c.Ref.ID] {
		return false, stillListed, err
	}
	c.Row, err = s.Session.Get(ctx, c.Ref, driver.Statement{})
	switch {
	case err != nil, !c.Row.IsValid():
		s.readsFirst = true
		return false, map[row.ID]bool{}, err
	case c.Ref.WithStoredKey(c.Row).Text != c.Ref.Text:
		return false, nil, failure.Invalid("the candidates of %s must give each key as it is stored: select the key's own columns", s.Table.Name)
	case time.Since(taken) > s.TTL/4: // too much of the lease is gone to count on it
		usable, err = c.lease.Renew(ctx, s.Session)
		return usable, stillListed, err
	}
	return true, nil, nil
}
