package claims

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// minCandidates and maxCandidates bound the limit that the user's query is given.
const minCandidates, maxCandidates = 16, 1 << 16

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
	// skipped holds the rows whose leases this search has tried for in vain.
	skipped map[row.ID]bool
	// readsFirst has the rows read before their leases are tried for. An operator needs that to learn
	// their tenants. Anybody needs it once the query has listed a row that they cannot read.
	readsFirst bool
	// usesCache lets it pass over the rows of a long list that were taken a moment ago, and passedOver
	// reports that it has done so with the last list.
	usesCache, passedOver bool
}

// A candidate is a row whose lease nobody held at a time, by the database's clock.
type candidate struct {
	row.Ref
	name []byte
	// unseen marks a candidate whose lease has not been read, and is only expected not to exist.
	unseen bool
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

// take lists the candidates and tries the free ones. It lists again, and asks for more, until it has a
// claim or has seen the end of a list that has not changed meanwhile.
func (s *Search) take(ctx context.Context) (*Claim, error) {
	known, _ := s.Service.contention.LoadOrStore(s.Table, new(contention))
	s.contention = known.(*contention)
	s.skipped = map[row.ID]bool{}
	s.readsFirst = s.Session.Operator && s.Table.Tenant >= 0
	s.limit = s.contention.firstLimit()
	s.usesCache = !s.Idle // an idle search expects to find nothing, of which it would have to make sure
	if s.expectsFreeRow() {
		claim, err := s.tryBest(ctx)
		if claim != nil || err != nil {
			return claim, err
		}
	}
	for {
		free, listIsFull, err := s.findFree(ctx)
		if err != nil {
			return nil, err
		}
		claim, listChanged, err := s.tryEach(ctx, free)
		switch {
		case claim != nil, err != nil:
			return claim, err
		case listIsFull && s.limit < maxCandidates:
			s.limit = min(4*s.limit, maxCandidates)
		case s.passedOver: // one of those rows may have come free
			s.usesCache = false
		case listIsFull:
			return nil, failure.Invalid("none of the first %d candidates of %s can be claimed: narrow the query, and give it an order",
				maxCandidates, s.Table.Name)
		case !listChanged:
			return nil, s.errNothingToClaim()
		}
	}
}

func (s *Search) errNothingToClaim() error {
	return failure.New(failure.ErrNothingToClaim, "no row of %s is free to claim", s.Table.Name)
}

// expectsFreeRow reports whether tryBest is likely to save a round trip.
func (s *Search) expectsFreeRow() bool {
	return s.Session.Traits.Pipelines && s.contention.isQuiet() && !s.Idle && !s.readsFirst
}

// tryBest tries for the best candidate without reading any lease first. It returns no claim if anything is
// stored of that row's lease.
func (s *Search) tryBest(ctx context.Context) (*Claim, error) {
	refs, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	if len(refs) == 0 {
		return nil, s.errNothingToClaim()
	}
	best := candidate{Ref: refs[0], name: s.Session.LeaseName(refs[0], reflect.Value{}), unseen: true}
	result, err := s.try(ctx, best)
	delete(s.skipped, best.ID) // its lease may only have run out
	return result.claim, err
}

// runIdly runs queries that may well find nothing: see Search.Idle.
func (s *Search) runIdly(ctx context.Context, queries func() error) error {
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
	err = s.runIdly(ctx, func() error {
		refs, err := s.list(ctx)
		if err != nil {
			return err
		}
		listIsFull = len(refs) >= s.limit
		free, err = s.freeAmong(ctx, refs)
		return err
	})
	return free, listIsFull, err
}

// freeAmong is unheld with the cache of taken rows, for a list whose leases one query cannot read.
func (s *Search) freeAmong(ctx context.Context, listed []row.Ref) ([]candidate, error) {
	isLong := len(listed) > driver.MaxList
	unknown := listed
	if isLong && s.usesCache {
		unknown = s.contention.taken.others(s.Session.Scope, listed)
	}
	s.passedOver = len(unknown) < len(listed)
	free, taken, err := s.unheld(ctx, unknown)
	if err != nil {
		return nil, err
	}
	if isLong {
		s.contention.taken.add(s.Session.Scope, taken)
	}
	s.contention.held.Store(int64(len(listed) - len(free)))
	return free, nil
}

// unheld returns those of some rows that are neither leased nor waiting for a review, and those that are.
func (s *Search) unheld(ctx context.Context, refs []row.Ref) (free []candidate, taken []row.ID, err error) {
	rows := make([]reflect.Value, len(refs))
	if s.readsFirst {
		rows, err = s.Session.GetAll(ctx, refs)
		if err != nil {
			return nil, nil, err
		}
	}
	names := make([][]byte, len(refs))
	for i, ref := range refs {
		names[i] = s.Session.LeaseName(ref, rows[i])
	}
	leases, now, err := lease.Claims(ctx, s.Session, names...)
	if err != nil {
		return nil, nil, err
	}
	for i, l := range leases {
		hidden := s.readsFirst && !rows[i].IsValid()
		switch {
		case l != nil && l.HeldUntil >= now:
			taken = append(taken, refs[i].ID)
		case !hidden && !s.skipped[refs[i].ID]:
			free = append(free, candidate{Ref: refs[i], name: names[i], before: l, now: now})
		}
	}
	free, waiting, err := s.withoutOpenReviews(ctx, free)
	return free, append(taken, waiting...), err
}

// tryEach tries free candidates until it has one. If it gets none, it reports whether it has found the
// user's list to have changed meanwhile.
func (s *Search) tryEach(ctx context.Context, free []candidate) (_ *Claim, listChanged bool, _ error) {
	for len(free) > 0 {
		at := s.contention.choose(len(free))
		result, err := s.try(ctx, free[at])
		if err != nil {
			return nil, false, err
		}
		if result.claim != nil {
			s.contention.noteWin()
			return result.claim, false, nil
		}

		s.contention.noteLoss()
		free = slices.Delete(free, at, at+1)
		if result.listChanged {
			listChanged = true
			free = slices.DeleteFunc(free, func(c candidate) bool { return !result.stillListed[c.ID] })
		}
	}
	return nil, listChanged, nil
}

// A tryResult is what came of the try for one candidate. Its zero value says that another search was quicker.
type tryResult struct {
	claim *Claim
	// listChanged reports that the lease was taken and given back, since the list that had the candidate
	// is out of date. Of that list's other candidates, only those in stillListed are worth a try.
	listChanged bool
	stillListed map[row.ID]bool
}

// givenBack returns the result of a try that has taken a lease in vain, and has then listed some rows.
func givenBack(listed []row.Ref) tryResult {
	result := tryResult{listChanged: true, stillListed: make(map[row.ID]bool, len(listed))}
	for _, ref := range listed {
		result.stillListed[ref.ID] = true
	}
	return result
}

// try takes a candidate's lease, and keeps it if the row still needs work.
func (s *Search) try(ctx context.Context, c candidate) (result tryResult, _ error) {
	s.skipped[c.ID] = true
	_, otherIsTaking := s.Service.taking.LoadOrStore(string(c.name), true)
	if otherIsTaking {
		return tryResult{}, nil
	}
	defer s.Service.taking.Delete(string(c.name))

	if !s.closeDueReviews(ctx, c) {
		return tryResult{}, nil
	}
	began := time.Now()
	claim := s.newClaim(c)
	taken, err := s.takeLease(ctx, claim, c)
	if !taken && err == nil {
		return tryResult{}, nil
	}
	// From here the lease may be stored, even if Take has failed. It is given back unless it is
	// returned, and so also if the user's query panics.
	defer func() {
		if result.claim == nil {
			claim.withdraw(ctx, s.Session)
		}
	}()
	if err != nil {
		return tryResult{}, err
	}
	delete(s.skipped, c.ID)

	claim.PastReviews, err = s.Reviews.Past(ctx, claim.Stored)
	if err != nil {
		return tryResult{}, err
	}
	return s.confirm(ctx, claim, began)
}

// takeLease takes a candidate's lease for a claim. Where that saves a round trip, it reads the claim's row too.
func (s *Search) takeLease(ctx context.Context, claim *Claim, c candidate) (taken bool, _ error) {
	var readRow func(*session.Txn)
	if s.Session.Traits.Pipelines && s.Table.Generated() {
		readRow = func(t *session.Txn) { t.Read(c.Ref, driver.Statement{}, &claim.Row) }
	}
	if c.unseen {
		return lease.TakeUnseen(ctx, s.Session, &claim.Stored, readRow)
	}
	return lease.Take(ctx, s.Session, &claim.Stored, c.before, readRow)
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

// confirm checks that the row of a new claim still needs work, and reads it if takeLease has not. The last
// holder may have finished the row between the user's query and the taking of the lease, so the query
// runs again.
func (s *Search) confirm(ctx context.Context, c *Claim, takenAt time.Time) (tryResult, error) {
	refs, err := s.list(ctx)
	if err != nil {
		return tryResult{}, err
	}
	isOwnRow := func(ref row.Ref) bool { return ref.ID == c.Ref.ID }
	if !slices.ContainsFunc(refs, isOwnRow) {
		return givenBack(refs), nil
	}

	if !c.Row.IsValid() {
		c.Row, err = s.Session.Get(ctx, c.Ref, driver.Statement{})
		if err != nil {
			return tryResult{}, err
		}
	}
	if !c.Row.IsValid() {
		// The query lists rows that the caller cannot read. Start again, and leave all of those out.
		s.readsFirst = true
		return tryResult{listChanged: true}, nil
	}
	// Two spellings of one key would have two leases.
	if c.Ref.WithStoredKey(c.Row).Text != c.Ref.Text {
		return tryResult{}, failure.Invalid("the candidates of %s must give each key as it is stored: select the key's own columns", s.Table.Name)
	}

	// The holder counts on a lease of about its full length.
	if time.Since(takenAt) > s.TTL/4 {
		held, err := c.lease.Renew(ctx, s.Session)
		if !held {
			return givenBack(refs), err
		}
	}
	return tryResult{claim: c}, nil
}
