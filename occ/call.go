package occ

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/retry"
)

// A call is one Update, Delete, Insert, Work or Approve, across all its attempts.
type call struct {
	db     *DB
	op     Op
	ref    Ref // zero for Work; without a key for Insert
	decide func(context.Context, reflect.Value) error
	options

	depends []int    // the columns of DependsOn; not nil if it applies
	receipt *receipt // the idempotency key, or nil
	claim   *claim   // the Once that the call is part of, or nil
	repeats bool     // that run has already made a write under this step's name

	attempts int           // decisions so far
	took     time.Duration // by the last of them
	deciding bool          // one is running
	refused  error         // what that returned

	contested []Ref // the rows to take turns on after a loss
	turns     []*turn
	waitUntil time.Time

	// The result.
	row        reflect.Value
	rowVersion int64
	replayed   bool
	wrote      bool
	review     *Review // to tell Config.OnReview of
}

// run does what every kind of call does before and after its body.
func (c *call) run(ctx context.Context, options []Option, body func(*call, context.Context) error) (err error) {
	ctx, end := c.trace(ctx, SpanCall)
	outcome := OutcomeFailed // if something panics
	defer func() {
		c.leaveTurns(ctx)
		c.claim.finish(c, outcome)
		end(outcome)
	}()

	if err = c.begin(ctx, options); err == nil {
		err = body(c, ctx)
		if lost := c.lost(err); lost != nil {
			err = c.giveUp(ctx, lost)
		}
		err = c.orReplay(ctx, err)
	}
	outcome = c.outcome(err)
	c.log(ctx, outcome)
	if c.review != nil {
		c.leaveTurns(ctx)
		c.db.config.OnReview(context.WithoutCancel(c.db.withoutClaim(ctx)), *c.review)
	}
	return err
}

// begin refuses a bad call before any work.
func (c *call) begin(ctx context.Context, options []Option) (err error) {
	c.actor, c.maxAttempts = ActorFrom(ctx), 3
	for _, option := range options {
		option(&c.options)
	}
	if err := c.validate(c.op); err != nil {
		return err
	}
	if c.op == OpDelete && c.ref.table.remove == nil {
		return c.ref.table.cannotDelete()
	}
	if c.dependsOn != nil {
		if c.depends, err = c.ref.table.indexes(c.dependsOn); err != nil {
			return invalid("DependsOn, on %s: %v", c.ref.table.name, err)
		}
		slices.Sort(c.depends)
		c.depends = slices.Compact(c.depends)
	}
	if c.pinned {
		c.depends = nil
	}
	if c.pinned || c.locking || c.db.joined {
		c.maxAttempts, c.noTurn = 1, true
	}
	// A call from inside a decision might be waiting for that decision's own turn.
	c.noTurn = c.noTurn || decisionFrom(ctx) != nil
	if err := c.identify(ctx); err != nil {
		return err
	}
	return c.db.prepare(ctx)
}

// retry makes attempts until one does not lose, or none is left. Each is told of the
// loss before it.
func (c *call) retry(ctx context.Context, attempt func(context.Context, *stale) error) error {
	var lost *stale
	for {
		err := c.attempt(ctx, func(ctx context.Context) error { return attempt(ctx, lost) })
		if lost = c.lost(err); lost == nil || c.pinned || c.attempts == c.maxAttempts {
			return err
		}
		if err := c.stepBack(ctx); err != nil {
			return err
		}
	}
}

// stepBack makes the next attempt likelier to commit than the last: it takes a
// turn on the contested rows or, failing that, waits a random time.
func (c *call) stepBack(ctx context.Context) error {
	if !c.noTurn {
		return c.takeTurns(ctx, c.contested...)
	}
	// A few milliseconds separate nobody whose decision takes seconds.
	base := max(c.took, 2*time.Millisecond)
	return retry.Policy{Attempts: c.maxAttempts, Base: base, Cap: 16 * base}.Wait(ctx, c.attempts)
}

// commit commits a decision on one row, and makes that row the result.
func (c *call) commit(ctx context.Context, d *decision, ch change) error {
	m := c.newCommit(d, []change{ch})
	return m.settle(ctx, m.send(ctx))
}

func (c *call) outcome(err error) Outcome {
	switch {
	case err == nil && c.replayed:
		return OutcomeReplayed
	case err == nil && c.wrote:
		return OutcomeCommitted
	case err == nil:
		return OutcomeUnchanged
	case c.refused != nil && errors.Is(err, c.refused): // even if it is another call's conflict
		return OutcomeFailed
	case errors.Is(err, ErrUnknownOutcome):
		return OutcomeUnknown
	case errors.Is(err, ErrNeedsReview):
		return OutcomeReview
	case errors.Is(err, ErrConflict):
		return OutcomeConflict
	case errors.Is(err, ErrViolation):
		return OutcomeViolation
	}
	return OutcomeFailed
}
