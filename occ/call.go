package occ

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/retry"
)

// A call is one Update, Delete, Insert, Work or Approve, across all its attempts. It
// reads, lets the user decide, and hands a unit to package commit.
type call struct {
	db  *DB
	op  Op
	ref row.Ref // zero for Work; without a key for Insert
	options

	session session.Session
	request *request // nil if the call has no idempotency key
	leases  []*claim // that it is made under
	queues  queues

	attempts int           // decisions so far
	took     time.Duration // by the last of them
	deciding bool          // one is running
	refused  error         // what that returned

	result struct {
		row             reflect.Value
		version         int64
		replayed, wrote bool
		review          *Review // to tell Config.OnReview of
	}
}

// run does what every kind of call does before and after its body.
func (c *call) run(ctx context.Context, options []Option, body func(context.Context) error) (err error) {
	ctx, end := c.trace(ctx, SpanCall)
	outcome := OutcomeFailed // if something panics
	defer func() {
		c.leaveTurns(ctx)
		c.request.finish(c, outcome)
		end(outcome)
	}()

	err = c.begin(ctx, options)
	for again := err == nil; again; {
		err = body(ctx)
		if lost := c.lost(err); lost != nil {
			err = c.giveUp(ctx, lost)
		}
		again, err = c.orReplay(ctx, err)
	}
	err = noteLostLease(ctx, err)
	outcome = c.outcome(err)
	c.log(ctx, outcome)
	if r := c.result.review; r != nil {
		c.leaveTurns(ctx)
		c.db.config.OnReview(context.WithoutCancel(c.db.apart(ctx)), *r)
	}
	return err
}

// begin refuses a bad call before any work.
func (c *call) begin(ctx context.Context, options []Option) (err error) {
	c.actor, c.maxAttempts = ActorFrom(ctx), 3
	for _, option := range options {
		if option == nil {
			return failure.Invalid("an Option is nil: leave it out")
		}
		option(&c.options)
	}
	if err := c.validate(c.op, c.db.joined); err != nil {
		return err
	}
	if tenancyOf(ctx).operator && c.actor.ID == "" {
		return failure.Invalid("a write across tenants needs an actor, for the audit trail")
	}
	if c.pinned || c.locking || c.db.joined {
		c.maxAttempts, c.noTurn = 1, true
	}
	// A call from inside a decision might be waiting for that decision's own turn.
	c.noTurn = c.noTurn || decisionFrom(ctx) != nil
	if c.session, err = c.db.writer(ctx); err != nil {
		return err
	}
	c.queues.Lines, c.queues.Session = c.db.lines, c.session
	if t := c.ref.Table; t != nil {
		if err := c.session.Admit(t); err != nil {
			return err
		}
	}
	if c.leases, err = c.db.leasesOf(ctx, c.session.Scope, c.actor); err != nil {
		return err
	}
	return c.identify(ctx)
}

// retry makes attempts until one does not lose, or none is left. Each is told of the
// loss before it.
func (c *call) retry(ctx context.Context, attempt func(context.Context, *loss) error) error {
	var lost *loss
	for {
		err := c.attempt(ctx, func(ctx context.Context) error { return attempt(ctx, lost) })
		if lost = c.lost(err); lost == nil {
			return err
		}
		if over := c.checkLeases(ctx); over != nil || c.pinned || c.attempts >= c.maxAttempts {
			return cmp.Or(over, err)
		}
		if err := c.stepBack(ctx, lost); err != nil {
			return err
		}
	}
}

// stepBack makes the next attempt likelier to commit than the last: it takes a
// turn on the contested rows or, failing that, waits a random time.
func (c *call) stepBack(ctx context.Context, lost *loss) error {
	if !c.noTurn && !c.queues.off {
		return c.takeTurns(ctx, lost.foreseen, lost.contested()...)
	}
	// A few milliseconds separate nobody whose decision takes seconds.
	base := max(c.took, 2*time.Millisecond)
	return retry.Policy{Attempts: c.maxAttempts, Base: base, Cap: 16 * base}.Wait(ctx, c.attempts)
}

// unit returns what a decision wants committed.
func (c *call) unit(ctx context.Context, d *decision, changes ...row.Change) (*commit.Unit, error) {
	u := &commit.Unit{
		Author:          c.author(ctx, d),
		Changes:         changes,
		IsWork:          c.op == OpWork,
		KeyTTL:          c.db.config.KeyTTL,
		AsksForApproval: d.asks.Load(),
		AlwaysAudit:     c.session.Operator,
	}
	u.Turns, u.RespectsQueues = c.turnsHeld()
	c.request.join(c, u)
	return u, c.fence(ctx, u)
}

// author returns who makes the call's write, with all the reasons that have been given for it.
func (c *call) author(ctx context.Context, d *decision) row.Author {
	a := row.Author{Actor: c.actor.ID, Model: c.actor.Model, Override: c.override, Attempts: c.attempts}
	a.Roles, _ = ctx.Value(rolesKey{}).([]string)
	if t := tenancyOf(ctx); t.operator {
		a.OperatorReason = "across tenants: " + t.reason
	}
	reasons := []string{c.reason, a.OperatorReason, d.explained()}
	a.Reason = strings.Join(slices.DeleteFunc(reasons, func(r string) bool { return r == "" }), "; ")
	return a
}

// commit commits a decision.
func (c *call) commit(ctx context.Context, d *decision, changes ...row.Change) error {
	u, err := c.unit(ctx, d, changes...)
	if err == nil {
		_, err = c.conclude(ctx, u, commit.Commit(ctx, c.session, u))
	}
	return err
}

// conclude acts on a unit's outcome, and returns its results if it has landed.
func (c *call) conclude(ctx context.Context, u *commit.Unit, o commit.Outcome) ([]commit.Result, error) {
	for o.Verdict == commit.MustQueue {
		if err := c.takeTurns(ctx, false, pointers(o.Guards)...); err != nil {
			return nil, err
		}
		inTurn := *u
		inTurn.Turns, inTurn.RespectsQueues = c.turnsHeld()
		o = commit.Commit(ctx, c.session, &inTurn)
	}
	switch o.Verdict {
	case commit.Committed:
		c.landed(u, o.Results)
		return o.Results, nil
	case commit.Stale:
		return nil, &loss{call: c, unit: u, rows: o.Conflicts, foreseen: !u.IsWork && u.Changes[0].Basis == row.Speculative}
	case commit.Held:
		return nil, c.hold(ctx, u, o)
	case commit.KeyTaken:
		return nil, errKeyTaken
	case commit.Unknown:
		return nil, c.unknown(u, o.Err)
	case commit.Panicked:
		if o.Panic == nil {
			runtime.Goexit()
		}
		panic(o.Panic)
	}
	if o.Violations == nil {
		return nil, o.Err
	}
	e := new(ViolationError)
	for _, v := range o.Violations {
		e.Violations = append(e.Violations, Violation{Ref{v.Row}, v.Rule, v.Err})
	}
	return nil, e
}

func (c *call) landed(u *commit.Unit, results []commit.Result) {
	for i := range results {
		if r := &results[i]; r.Op != row.Read {
			c.result.wrote = true
			c.db.announce(c.session, r.ID)
		}
	}
	if !u.IsWork {
		r := &results[0]
		if c.result.row, c.result.version = r.Stored, r.Version(); !r.Stored.IsValid() {
			c.result.row = r.Seen
		}
	}
}

// unknown does not wrap its cause, which would pass for an error that promises
// that nothing was written.
func (c *call) unknown(u *commit.Unit, cause error) error {
	next := "read the data to find out"
	if u.Key != nil {
		next = "send the call again with the same key"
	}
	return failure.New(ErrUnknownOutcome, "%s may or may not be committed: %s (%v)", c.subject(), next, cause)
}

// subject names what the call writes.
func (c *call) subject() string {
	if c.op == OpWork {
		return "the work"
	}
	return "the " + string(c.op) + " of " + c.ref.String()
}

func (c *call) outcome(err error) Outcome {
	switch {
	case err == nil && c.result.replayed:
		return OutcomeReplayed
	case err == nil && c.result.wrote:
		return OutcomeCommitted
	case err == nil:
		return OutcomeUnchanged
	case c.refused != nil && errors.Is(err, c.refused): // even if it is another call's conflict
		return OutcomeFailed
	case errors.Is(err, ErrUnknownOutcome):
		return OutcomeUnknown
	case errors.Is(err, ErrNeedsReview) && errors.Is(err, ErrConflict):
		return OutcomeReview
	case errors.Is(err, ErrNeedsReview):
		return OutcomeHeld
	case errors.Is(err, ErrConflict):
		return OutcomeConflict
	case errors.Is(err, ErrViolation):
		return OutcomeViolation
	case errors.Is(err, ErrLeaseLost):
		return OutcomeLeaseLost
	}
	return OutcomeFailed
}
