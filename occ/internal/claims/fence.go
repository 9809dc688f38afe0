package claims

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// Held is the claims that a call is made under.
type Held []*Claim

// HeldBy returns the claims on this DB that a context is under. A token counts as in the hands of
// the given actor.
func (sv *Service) HeldBy(ctx context.Context, s session.Session, actor string) (held Held, _ error) {
	for c := From(ctx); c != nil; c = c.outer {
		switch c.service {
		case sv:
			held = append(held, c)
		case nil:
			token, err := lease.ParseToken(c.Token)
			if err != nil {
				return nil, err
			}
			held = append(held, &Claim{lease: token.Lease(s.Scope, actor)})
		}
	}
	return held, nil
}

// A lostError is the error of one claim's fence.
type lostError struct{ claim *Claim }

func (e lostError) Error() string { return lease.ErrLost.Error() }
func (e lostError) Unwrap() error { return lease.ErrLost }

// Fences returns the fences that keep a commit from going through once a claim has passed on.
func (h Held) Fences() (fences []commit.Fence) {
	for _, c := range h {
		fences = append(fences, commit.Fence{Query: c.lease.Fence, Write: c.lease.Drop, Lost: lostError{c}})
	}
	return fences
}

// Attach has a unit commit only under the claims. It also tells the rules on a claimed row whose
// leases on that have run out, since the holder may take the row from those.
func (h Held) Attach(ctx context.Context, s session.Session, u *commit.Unit) error {
	u.Fences = append(u.Fences, h.Fences()...)
	for _, c := range h {
		for i := range u.Changes {
			ch := &u.Changes[i]
			if !asksWhoWrites(ch) || !bytes.Equal(c.lease.Name, s.LeaseName(ch.Ref, ch.Seen)) {
				continue
			}
			stored, err := c.stored(ctx, s)
			if err != nil {
				return err
			}
			ch.PreviousHolders = lease.PreviousHolders(stored)
		}
	}
	return nil
}

func asksWhoWrites(ch *row.Change) bool {
	return ch.Op == row.Update && slices.ContainsFunc(ch.Table.Rules, func(r row.Rule) bool { return r.ChecksActor })
}

// stored returns the claim's lease, which has to be read if this process did not take it.
func (c *Claim) stored(ctx context.Context, s session.Session) (driver.Lease, error) {
	if c.service != nil {
		return c.Stored, nil
	}
	return c.lease.Stored(ctx, s.Inside())
}

// Check spares a call whose lease has passed on another decision, and a person its review. A call in
// the caller's transaction makes neither, and its snapshot may be older than the lease.
func (h Held) Check(ctx context.Context, s session.Session) error {
	if s.Joined {
		return nil
	}
	for _, c := range h {
		if _, err := c.lease.Stored(ctx, s); errors.Is(err, failure.ErrLeaseLost) {
			return lostError{c}
		}
	}
	return nil
}

// NoteLoss is given the error of each call. If that has lost its lease, it has the error say so,
// and stops the claim's function.
func NoteLoss(ctx context.Context, err error) error {
	if lost, ok := errors.AsType[lostError](err); ok && lost.claim.lose != nil {
		lost.claim.lose()
		return err
	}
	if cancelledByLoss(ctx, err) {
		return lease.ErrLost
	}
	return err
}
