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
		case nil: // from WithToken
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

// Attach has a unit commit only while the claims are held. For each claimed row that the unit updates,
// it also notes whose claims on that row ended unfinished. An ownership rule lets the present holder
// take the row over from them.
func (h Held) Attach(ctx context.Context, s session.Session, u *commit.Unit) error {
	u.Fences = append(u.Fences, h.Fences()...)
	for _, c := range h {
		for i := range u.Changes {
			ch := &u.Changes[i]
			if !hasRuleOnActor(ch) {
				continue
			}
			isClaimedRow := bytes.Equal(c.lease.Name, s.LeaseName(ch.Ref, ch.Seen))
			if !isClaimedRow {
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

// hasRuleOnActor reports whether a change is an update that some rule judges by who makes it.
func hasRuleOnActor(ch *row.Change) bool {
	return ch.Op == row.Update && slices.ContainsFunc(ch.Table.Rules, func(r row.Rule) bool { return r.ChecksActor })
}

// stored returns the claim's lease, which has to be read if this process did not take it.
func (c *Claim) stored(ctx context.Context, s session.Session) (driver.Lease, error) {
	if c.service != nil {
		return c.Stored, nil
	}
	return c.lease.Stored(ctx, s.Inside())
}

// Check fails if one of the claims has passed on. A call asks after a conflict, so as not to pay for
// another decision that could never commit. It is only a saving: the fences keep a commit safe.
//
// It does nothing in the caller's transaction, whose snapshot may be older than the lease.
func (h Held) Check(ctx context.Context, s session.Session) error {
	if s.Joined {
		return nil
	}
	for _, c := range h {
		_, err := c.lease.Stored(ctx, s)
		if errors.Is(err, failure.ErrLeaseLost) {
			return lostError{c}
		}
	}
	return nil
}

// NoteLoss takes the error of a call, and returns the one for its caller. If a fence has failed, it
// cancels the function of that claim. If the call was itself cancelled in that way, it says why.
func NoteLoss(ctx context.Context, err error) error {
	lost, fenceFailed := errors.AsType[lostError](err)
	if fenceFailed && lost.claim.lose != nil {
		lost.claim.lose()
		return err
	}
	if cancelledByLoss(ctx, err) {
		return lease.ErrLost
	}
	return err
}
