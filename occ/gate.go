package occ

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
)

// RequireApproval returns a rule that holds a write for a person if needs says so. A write that
// breaks no other rule is then rolled back and stored as a [Review], and the error is a
// [*HeldError]. [Override] does not lift it. The DB must have a [Config.OnReview]. Like a [Check],
// needs runs inside the commit, and must not query.
//
// An insert, and a work with an insert or an [Exec], can wait only as part of an [Action]. A write in
// your own transaction cannot wait at all. Those are refused with [ErrInvalid].
func RequireApproval[Row any](name string, needs func(Change[Row]) bool) Rule[Row] {
	return ruleFunc[Row](func(*row.Table) (row.Rule, error) {
		r := row.Rule{Name: name, Gate: func(w *row.Write) bool { return needs(changeOf[Row](w)) }}
		if needs == nil {
			return r, errNilFunc
		}
		return r, nil
	})
}

// AskForApproval has a decision's write held for a person, as by [RequireApproval], and gives
// its reason as [Explain] does. It panics unless ctx is that of a decision that is still
// running, since the write would otherwise land unapproved.
func AskForApproval(ctx context.Context, reason string) {
	d := decisionFrom(ctx)
	if d == nil || d.over.Load() {
		panic("occ: AskForApproval must be called during a decision, with the context that the decision was given")
	}
	d.reason.Store(&reason)
	d.asks.Store(true)
}

// A HeldError says that a write waits for a person. It matches [ErrNeedsReview].
type HeldError struct {
	ReviewID string
	// Rules names the rules that asked. It is empty if only the decision did.
	Rules []string
	// SentBack is as in [Attempt]: the request has been held anew.
	SentBack *SentBack
}

// Error names the review.
func (e *HeldError) Error() string {
	return fmt.Sprintf("occ: %s, and the write waits in review %s", asking(e.Rules), e.ReviewID)
}

// Unwrap returns ErrNeedsReview.
func (e *HeldError) Unwrap() error { return ErrNeedsReview }

func asking(rules []string) string {
	if len(rules) == 0 {
		return "the decision asks for a person's approval"
	}
	return fmt.Sprintf("a person's approval is required by %q", rules)
}

// A RejectedError answers a held request that is sent again with its key after a person has
// rejected it. It matches [ErrReviewClosed].
type RejectedError struct{ ReviewID, Reviewer, Reason string }

// Error leaves out the reason, which may quote a value.
func (e *RejectedError) Error() string {
	return fmt.Sprintf("occ: %q rejected this request in review %s: to ask anew, use another idempotency key", e.Reviewer, e.ReviewID)
}

// Unwrap returns ErrReviewClosed.
func (e *RejectedError) Unwrap() error { return ErrReviewClosed }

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
	} else if err != nil {
		return err
	}
	c.notifyReviewers(ctx, id, Review{Held: true, Rules: o.Rules, Reason: u.Author.Reason})
	return &HeldError{ReviewID: hex.EncodeToString(id), Rules: o.Rules, SentBack: c.sentBack}
}

// storeReview is review.Store for the call's unit.
func (c *call) storeReview(ctx context.Context, u *commit.Unit, h review.Heading) (id []byte, isNew bool, _ error) {
	// This comes first, so that no crash leaves a review that outlasts its request's keys.
	if err := c.request.AwaitReview(ctx); err != nil {
		return nil, false, err
	}
	return review.Store(ctx, c.session, u, h, c.db.config.ReviewTTL)
}

// escalate hands a conflict to a person, with the last proposal if that can be stored.
func (c *call) escalate(ctx context.Context, lost *conflict, e *ConflictError) {
	outline, u := Review{Table: e.Table, Key: e.Key, SeenVersion: e.Expected, Version: e.Found}, lost.unit
	if u == nil || !review.Storable(u) || !writes(u) {
		c.notifyReviewers(ctx, nil, outline)
		return
	}
	outline.Reason = u.Author.Reason
	id, isNew, err := c.storeReview(ctx, u, review.Heading{})
	c.db.warn(ctx, "store a proposal for review", err)
	if err != nil {
		id = nil
	}
	e.ReviewID = hex.EncodeToString(id)
	if isNew || err != nil {
		c.notifyReviewers(ctx, id, outline)
	}
}

// notifyReviewers has Config.OnReview told of a review or, if that cannot be read, of its outline.
func (c *call) notifyReviewers(ctx context.Context, id []byte, r Review) {
	r.Tenant, r.Op, r.Actor, r.Attempts, r.Override = c.session.Scope.Tenant(), c.op, c.actor, c.attempts, c.override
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
	r, err := review.Replay(ctx, s, key, func(r *review.Review) error {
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
	case r.State == review.Rejected:
		return false, &RejectedError{hex.EncodeToString(r.ID), r.Reviewer, r.Note}
	}
	return false, cmp.Or[error](c.request.AwaitReview(ctx), &HeldError{ReviewID: hex.EncodeToString(r.ID), Rules: r.Rules})
}

// Judge asks one rule about a change, with no database: for a test, say. It returns a
// [*ViolationError], a [*HeldError] with no review, or nil. It cannot ask a [Guarded] rule, nor
// an [Ownership] with Columns, which need a table.
func Judge[Row any](rule Rule[Row], c Change[Row]) error {
	r, err := rule.compile(nil, new(row.Table))
	if r.Guard != nil {
		return failure.Invalid("rule %q queries, so it cannot be judged without a database: test it on its table", r.Name)
	} else if err != nil {
		return failure.Invalid("rule %q cannot be judged by itself: %v", r.Name, err)
	}
	w := &row.Write{
		Author: &row.Author{Actor: c.Actor.ID, Model: c.Actor.Model, Roles: c.Roles, Override: c.Override},
		Old:    reflect.ValueOf(c.Old).Elem(), New: reflect.ValueOf(c.New).Elem(),
	}
	if r.Gate != nil {
		if r.Gate(w) {
			return &HeldError{Rules: []string{r.Name}}
		}
		return nil
	}
	if err := r.Check(context.Background(), nil, w); err != nil {
		return &ViolationError{[]Violation{{Rule: r.Name, Err: err}}}
	}
	return nil
}
