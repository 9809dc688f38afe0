package occ

import (
	"cmp"
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// The limits that a query for candidates is given.
	minCandidates, maxCandidates = 16, 1 << 16
	// maxSpread is how far down the free candidates a claimer may go, to avoid others.
	maxSpread = 48
)

// claims is what the claimers of one DB share, to keep out of each other's way.
type claims struct {
	taking sync.Map // the names that one of them is trying for
	crowds sync.Map // by table
}

// A crowd is what is known of the other claimers of a table. It is only a hint.
type crowd struct {
	held   atomic.Int64 // candidates, at the last look
	spread atomic.Int64 // rises when claimers meet at a row, and sinks to 0 while they do not
}

// A search is one claimer's way through the candidates.
type search struct {
	*claimer
	*crowd
	limit  int
	passed map[row.ID]bool // the rows that others were quicker for
	// vets has it read rows before it tries for them: to learn their tenant, or because the
	// query lists some that the caller cannot read.
	vets bool
}

// An offer is a row whose lease nobody held at a time, by the database's clock.
type offer struct {
	row.Ref
	name   []byte
	before *driver.Lease // what is left of the last claim, or nil
	now    int64
}

// search takes one of the best candidates that nobody holds.
func (c *claimer) search(ctx context.Context) (*claim, error) {
	t := c.ref.Table
	known, _ := c.db.claims.crowds.LoadOrStore(t, new(crowd))
	s := &search{claimer: c, crowd: known.(*crowd), passed: map[row.ID]bool{}, vets: c.session.Operator && t.Tenant >= 0}
	for s.limit = min(minCandidates+int(s.held.Load()+s.spread.Load()), maxCandidates); ; {
		var (
			free        []offer
			full, stale bool
		)
		if err := c.look(ctx, func() error {
			refs, err := s.candidates(ctx)
			if full = len(refs) >= s.limit; err == nil {
				free, err = s.offers(ctx, refs)
			}
			return err
		}); err != nil {
			return nil, err
		}
		for len(free) > 0 {
			spread := s.spread.Load()
			at := rand.N(min(len(free), 1+int(spread)))
			cl, listed, err := s.try(ctx, free[at])
			if cl != nil || err != nil {
				s.spread.Store(spread * 15 / 16)
				return cl, err
			}
			s.spread.Store(min(spread+8, maxSpread))
			if free = slices.Delete(free, at, at+1); listed != nil {
				free, stale = slices.DeleteFunc(free, func(o offer) bool { return !listed[o.ID] }), true
			}
		}
		switch {
		case !full && !stale:
			return nil, failure.New(ErrNothingToClaim, "no row of %s is free to claim", t.Name)
		case full && s.limit == maxCandidates:
			return nil, failure.Invalid("none of the first %d candidates of %s can be claimed: narrow the query, and give it an order", maxCandidates, t.Name)
		case full:
			s.limit = min(4*s.limit, maxCandidates)
		}
	}
}

func (s *search) candidates(ctx context.Context) (refs []row.Ref, err error) {
	if s.ownReads {
		return s.list(ctx, nil, s.limit)
	}
	err = s.session.Do(ctx, driver.Read, func(t *session.Txn) error {
		t.Use(s.ref.Table)
		return t.Run(nil, func(tx any) (err error) {
			refs, err = s.list(ctx, tx, s.limit)
			return err
		})
	})
	return refs, failure.Own(err)
}

// leaseName returns the name of a row's lease, which is its tenant's even if an operator holds it.
func (c *call) leaseName(ref row.Ref, found reflect.Value) []byte {
	return c.session.Owning(ref.Table, found).Scope.Name(ref.Table.Name, ref.Text)
}

// offers returns the candidates that nobody holds.
func (s *search) offers(ctx context.Context, refs []row.Ref) (free []offer, err error) {
	rows := make([]reflect.Value, len(refs))
	if s.vets {
		if rows, err = s.session.GetAll(ctx, refs); err != nil {
			return nil, err
		}
	}
	names := make([][]byte, len(refs))
	for i, ref := range refs {
		names[i] = s.leaseName(ref, rows[i])
	}
	stored, now, err := lease.Claims(ctx, s.session, names...)
	for i, l := range stored {
		if (l == nil || l.HeldUntil < now) && !s.passed[refs[i].ID] && s.vets == rows[i].IsValid() {
			free = append(free, offer{refs[i], names[i], l, now})
		}
	}
	s.held.Store(int64(len(refs) - len(free)))
	return free, err
}

// try takes an offer, and makes sure that the row still needs work. If it does not, try returns
// the candidates that are still worth a try.
func (s *search) try(ctx context.Context, o offer) (cl *claim, listed map[row.ID]bool, err error) {
	s.passed[o.ID] = true
	if _, rival := s.db.claims.taking.LoadOrStore(string(o.name), true); rival {
		return nil, nil, nil
	}
	defer s.db.claims.taking.Delete(string(o.name))

	token, began := lease.NewToken(o.name), time.Now()
	l := token.Lease(s.session.Scope, s.actor.ID)
	l.Life = *cmp.Or(s.leaseFor, new(30*time.Second))
	stored := driver.Lease{
		Name: l.Name, Holder: l.Holder, TableName: o.Table.Name, RowKey: o.Text, Actor: s.actor.ID,
		Life: l.Life.Microseconds(), HeldUntil: o.now + l.Life.Microseconds(),
	}
	taken, err := lease.Take(ctx, s.session, &stored, o.before)
	if !taken && err == nil {
		return nil, nil, nil
	}
	defer func() {
		if cl == nil {
			s.db.warn(ctx, "release a claim", l.Withdraw(ctx, s.session, o.before == nil))
		}
	}()
	if err != nil {
		return nil, nil, err
	}
	delete(s.passed, o.ID)
	refs, err := s.candidates(ctx)
	listed = make(map[row.ID]bool, len(refs))
	for _, ref := range refs {
		listed[ref.ID] = true
	}
	if err != nil || !listed[o.ID] {
		return nil, listed, err
	}
	found, err := s.session.Get(ctx, o.Ref, driver.Statement{})
	switch {
	case err != nil || !found.IsValid():
		s.vets = true
		return nil, map[row.ID]bool{}, err
	case o.Found(found).Text != o.Text:
		return nil, nil, failure.Invalid("the candidates of %s must give each key as it is stored: select the key's own columns", o.Table.Name)
	case time.Since(began) > l.Life/4: // too much of the lease is gone to count on it
		if taken, err = l.Renew(ctx, s.session); !taken {
			return nil, listed, err
		}
	}
	return &claim{
		Lease: leaseOf(s.session, stored, token), db: s.db.shared, lease: l, token: token, ref: o.Ref, row: found, lapsed: lease.Lapsed(stored),
		first: o.before == nil,
	}, nil, nil
}
