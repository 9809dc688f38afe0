package occ

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/review"
)

// This file hands a call to a person: one that a gate has held, or one whose attempts have run out.

const codeCannotWait = "an Insert or an Exec cannot wait for one, except in an action: define the decision with occ.NewAction"

func (c *call) cannotHold(rules []string, why string) error {
	return failure.Invalid("%s for %s, but %s", asking(rules), c.use(), why)
}

// hold stores a unit that was held, as it would have been committed.
func (c *call) hold(ctx context.Context, u *commit.Unit, o commit.Outcome) error {
	var why string
	switch {
	case c.db.config.OnReview == nil:
		why = "nobody would be told: set Config.OnReview"
	case c.session.Joined:
		why = "a write in your own transaction cannot wait for one: make it outside the transaction"
	case !review.Storable(u):
		why = codeCannotWait
	}
	if why != "" {
		return c.cannotHold(o.Rules, why)
	}
	held := *u
	held.Changes = o.HeldChanges(u)
	id, _, err := c.storeReview(ctx, &held, review.Heading{Held: true, Rules: o.Rules})
	if errors.Is(err, ErrDuplicate) {
		return idempotency.ErrKeyTaken
	}
	if err != nil {
		return err
	}
	c.notifyReviewers(ctx, id, Review{Held: true, Rules: o.Rules, Reason: u.Author.Reason})
	return &HeldError{ReviewID: hex.EncodeToString(id), Rules: o.Rules, SentBack: c.sentBack}
}

// storeReview stores the call's unit for a person, and ties the call's leases to that review. It
// fails with ErrLeaseLost if one of those has passed on.
func (c *call) storeReview(ctx context.Context, u *commit.Unit, h review.Heading) (id []byte, isNew bool, _ error) {
	// This comes first, so that no crash leaves a review that outlasts its request's keys.
	if err := c.request.AwaitReview(ctx); err != nil {
		return nil, false, err
	}
	h.HasEffect = c.db.config.OnReviewClose != nil
	return c.reviewWriter().Store(ctx, u, h)
}

// escalate hands a conflict to a person, with the last proposal if that can be stored. It returns the
// call's error, which is the conflict unless the call turns out to have lost its lease.
func (c *call) escalate(ctx context.Context, lost *conflict, e *ConflictError) error {
	outline := Review{Table: e.Table, Key: e.Key, SeenVersion: e.Expected, Version: e.Found}
	u := lost.unit
	if u == nil || !review.Storable(u) || !writes(u) {
		c.notifyReviewers(ctx, nil, outline)
		return e
	}
	outline.Reason = u.Author.Reason
	id, isNew, err := c.storeReview(ctx, u, review.Heading{})
	if errors.Is(err, ErrLeaseLost) { // the row is another holder's to decide on
		return err
	}
	if err != nil {
		c.db.warn(ctx, "store a proposal for review", err)
		c.notifyReviewers(ctx, nil, outline)
		return e
	}
	e.ReviewID = hex.EncodeToString(id)
	if isNew {
		c.notifyReviewers(ctx, id, outline)
	}
	return e
}

// notifyReviewers has Config.OnReview told of a review or, if that cannot be read, of its outline.
func (c *call) notifyReviewers(ctx context.Context, id []byte, r Review) {
	r.Tenant = c.session.Scope.Tenant()
	r.Op = c.op
	r.Actor = c.actor
	r.Attempts = c.attempts
	r.Override = c.override
	if c.action != nil {
		r.Action = c.action.name
	}
	if id != nil {
		r.ID, r.State = hex.EncodeToString(id), ReviewOpen
		if full, err := c.db.review(ctx, r.ID, reviewOptions{storedBy: c.action}); err == nil {
			r = full
		}
	}
	c.result.review = &r
}

// replayHeld answers a request whose key is held. If its review has come to nothing, it frees
// the key, and reports that the request is to run again.
func (c *call) replayHeld(ctx context.Context, key *driver.Key) (again bool, _ error) {
	s := c.session
	r, err := c.reviewWriter().Replay(ctx, key, func(r *review.Review) error {
		filter := c.db.visibility(s)
		shown, err := r.IsVisible(ctx, s, filter)
		if err != nil || shown {
			return err
		}
		if !filter.IsAuthorOf(r.ForFilter()) {
			return c.request.ErrReused()
		}
		r.Note = "" // the reviewer may have quoted a row that the caller can no longer read
		return nil
	})
	switch {
	case r == nil:
		return err == nil, err
	case r.State == review.SentBack:
		c.sentBack = &SentBack{ReviewID: hex.EncodeToString(r.ID), Reviewer: r.Reviewer, Note: r.Note}
		return true, nil
	case r.State == review.Rejected:
		return false, &RejectedError{hex.EncodeToString(r.ID), r.Reviewer, r.Note}
	}
	return false, cmp.Or[error](c.request.AwaitReview(ctx), &HeldError{ReviewID: hex.EncodeToString(r.ID), Rules: r.Rules})
}
