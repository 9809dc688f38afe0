package claims

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file is for holders that are elsewhere, and have only a token.

// PoolWait is the longest that each query of Renew and Release should wait for a pool that is full.
const PoolWait = 100 * time.Millisecond

// Renew gives the lease of an actor's token its full time again, and returns it.
func Renew(ctx context.Context, s session.Session, actor string, token lease.Token) (driver.Lease, error) {
	l := token.Lease(s.Scope, actor)
	stored, err := l.Stored(ctx, s)
	if err != nil {
		return driver.Lease{}, err
	}
	l.TTL = time.Duration(stored.Life) * time.Microsecond
	if _, err := l.Renew(ctx, s); err != nil {
		return driver.Lease{}, err
	}
	return l.Stored(ctx, s)
}

// Release ends the lease of an actor's token, and returns the name of its table. For a lease that
// has ended or is another's, it does nothing.
func Release(ctx context.Context, s session.Session, actor string, token lease.Token, finished bool) (table string, _ error) {
	l := token.Lease(s.Scope, actor)
	stored, err := l.Stored(ctx, s)
	if errors.Is(err, failure.ErrLeaseLost) {
		return "", nil
	}
	if err != nil {
		return "", err
	}

	// A claim's function may release its own lease, which Run must then not report as lost.
	running := From(ctx)
	if running != nil && running.Token == token.String() {
		running.released.Store(true)
	}
	if finished {
		err = l.Finish(ctx, s)
	} else {
		err = l.Fail(ctx, s)
	}
	if errors.Is(err, failure.ErrLeaseLost) {
		err = nil
	}
	return stored.TableName, err
}

// takeOnce is take, once for the search's idempotency key. A repeat gets the same claim.
//
// The claim is taken first, and then stored under the key. Of two sends that race, the one that loses
// at the key gives its claim back, and returns the other's.
func (s *Search) takeOnce(ctx context.Context) (*Claim, error) {
	keyMayBeStored := !s.Idle // an idle search has already looked, and found none
	for {
		if keyMayBeStored {
			earlier, err := s.recall(ctx)
			if earlier != nil || err != nil {
				return earlier, err
			}
		}
		keyMayBeStored = true

		c, err := s.take(ctx)
		if errors.Is(err, failure.ErrNothingToClaim) && s.keyIsTaken(ctx) {
			continue // a repeat has just taken the last row
		}
		if err != nil {
			return nil, err
		}
		remembered, err := s.remember(ctx, c)
		if remembered {
			return c, nil
		}
		c.withdraw(ctx, s.Session)
		if err != nil {
			return nil, err
		}
	}
}

func (s *Search) keyIsTaken(ctx context.Context) bool {
	err := s.runIdly(ctx, func() error { return s.Request.Check(ctx, s.Session) })
	return errors.Is(err, idempotency.ErrKeyTaken)
}

// remember stores a claim under the idempotency key: its token, and then its row's key. A token
// starts with the name of its lease, by which the sweep knows to leave the key while that is held.
func (s *Search) remember(ctx context.Context, c *Claim) (stored bool, _ error) {
	token, err := lease.ParseToken(c.Token)
	if err != nil {
		return false, err
	}
	key, err := c.Ref.EncodeKey()
	if err != nil {
		return false, err
	}
	return s.Request.Remember(ctx, s.Session, slices.Concat(token[:], key))
}

// recall returns the claim that remember has stored, or nil.
func (s *Search) recall(ctx context.Context) (*Claim, error) {
	remembered, err := s.Request.Recall(ctx, s.Session)
	if remembered == nil {
		return nil, err
	}
	token := lease.Token(remembered)
	c := &Claim{Token: token.String(), Tenant: s.Session.Scope.Tenant()}
	c.Stored, err = token.Lease(s.Session.Scope, s.Actor).Stored(ctx, s.Session)
	if err != nil {
		return nil, err
	}
	c.Ref, err = s.Table.DecodeKey(remembered[len(token):])
	if err != nil {
		return nil, err
	}
	c.Row, err = s.Session.Get(ctx, c.Ref, driver.Statement{})
	if err != nil {
		return nil, err
	}
	if !c.Row.IsValid() {
		return nil, c.Ref.NotFound()
	}
	c.PastReviews, err = s.Reviews.Past(ctx, c.Stored)
	if err != nil {
		return nil, err
	}
	return c, nil
}
