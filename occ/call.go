package occ

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/action"
	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/turns"
)

// defaultAttempts is how often a decision runs at most, unless the call has MaxAttempts.
const defaultAttempts = 3

// A call is one Update, Delete, Insert, Work, action or Approve, across all its attempts. It keeps the loop:
// read, decide, commit, and after a conflict, again. Each feature joins that through one field.
type call struct {
	db *DB
	op Op
	// ref is zero for a work, and has no key for an insert.
	ref row.Ref
	options
	// function identifies the code of the user's decision.
	function uintptr

	// session says where the call's statements run, and for whom.
	session session.Session
	// savepoint is the first that the call sets in the caller's transaction, or nil.
	savepoint *session.Savepoint
	// decidesFirst marks a call whose decision may run before any of its statements. Then
	// resolveLate may hold the rest of begin.
	decidesFirst bool
	resolveLate  func() error
	// request is the idempotency key, or nil.
	request *idempotency.Request
	// claims are the leases that the call is made under.
	claims claims.Held
	turns  turns.Call
	// action is set if the call runs one.
	action *actionCall
	// approval is set if the call completes one that has waited for a person.
	approval *approval
	// sentBack is set if a reviewer has asked for the call's request to be decided again.
	sentBack *SentBack

	// attempts counts the decisions so far, and deciding reports that one is running.
	attempts int
	deciding bool
	// refusal is the error that the last decision returned.
	refusal error

	result struct {
		row             reflect.Value
		version         int64
		replayed, wrote bool
		rows            []WrittenRow // of a unit of work
		edited          *Edited
		review          *Review // to tell Config.OnReview of
	}
}

// run does what every kind of call does before and after its body.
func (c *call) run(ctx context.Context, options []Option, body func(context.Context) error) error {
	ctx, endSpan := c.trace(ctx, SpanCall)
	outcome := OutcomeFailed // if something panics
	if c.db.joined {
		c.savepoint = new(session.Savepoint)
	}
	defer func() {
		c.savepoint.Close(ctx)
		c.turns.Leave(ctx)
		c.request.Finish(endingOf(outcome))
		c.db.noteEndOfCall(ctx, c.session, outcome)
		endSpan(outcome)
	}()

	err := c.begin(ctx, options)
	if err == nil {
		err = c.runOrReplay(ctx, body)
	}
	err = claims.NoteLoss(ctx, err)
	outcome = c.outcome(err)
	c.log(ctx, outcome)
	if r := c.result.review; r != nil {
		c.turns.Leave(ctx)
		ctx := action.WithVisible(c.db.withoutRequestAndClaims(ctx), nil) // the service sees every row
		c.db.config.OnReview(context.WithoutCancel(ctx), *r)
	}
	return err
}

// begin refuses a bad call before any work, and resolves what its context and its options say.
func (c *call) begin(ctx context.Context, options []Option) (err error) {
	if err := c.readOptions(ctx, c.op, c.db.joined, options); err != nil {
		return err
	}
	if err := c.admitNested(ctx); err != nil {
		return err
	}
	if c.session, err = c.db.rowSession(ctx); err != nil {
		return err
	}
	if t := c.ref.Table; t != nil {
		if err := c.session.RequireTenant(t); err != nil {
			return err
		}
	}
	// In the caller's transaction, the schema is asked for with the call's first statement. A work
	// without a key sends none until its decision reads, which may come after statements of its own.
	hasKey := c.keyed || c.db.requests.InOnce(ctx)
	if c.decidesFirst && c.db.joined && !hasKey {
		c.resolveLate = sync.OnceValue(func() error { return c.resolve(ctx) })
		return nil
	}
	return c.resolve(ctx)
}

// ready is resolve for a call that has put that off, and does nothing for any other.
func (c *call) ready() error {
	if c.resolveLate == nil {
		return nil
	}
	return c.resolveLate()
}

// resolve finds the call's scopes, and all that is named by them.
func (c *call) resolve(ctx context.Context) (err error) {
	if c.session, err = c.db.locate(ctx, c.session.WithSavepoint(c.savepoint)); err != nil {
		return err
	}
	if c.locking {
		c.db.countWrite(ctx, c.session)
	} else {
		c.db.noteWrite(ctx, c.session)
	}
	if c.claims, err = c.db.claims.HeldBy(ctx, c.session, c.actor.ID); err != nil {
		return err
	}
	if c.request, err = c.newRequest(ctx); err != nil {
		return err
	}
	if c.request != nil && c.claims != nil {
		c.request.PreviousHolders = func(ctx context.Context) ([]string, error) { return c.claims.PreviousHolders(ctx, c.session) }
	}
	c.turns.Begin(c.db.turns, c.session, turns.Options{
		Op:          row.Op(c.op),
		First:       c.turnFirst,
		Never:       c.noTurn,
		MaxAttempts: c.maxAttempts,
		DependsOn:   c.dependsOn,
		Decision:    c.function,
		Request:     c.request,
		Caller:      c,
	})
	return nil
}

// newRequest returns the call's idempotency key, or nil if it has none.
func (c *call) newRequest(ctx context.Context) (*idempotency.Request, error) {
	requests := c.db.requests
	switch {
	case c.keyed && c.action != nil && !c.action.remote.RequestHasInput:
		return requests.WithActionKey(ctx, c.session, c.use(), c.idemKey, c.requestBody, c.action.name, c.action.input)
	case c.keyed:
		return requests.WithKey(ctx, c.session, c.use(), c.idemKey, c.requestBody)
	case c.op == OpClaim:
		return nil, nil
	}
	return requests.AsStep(ctx, c.session, c.use(), c.step)
}

// use says what the call does, for its idempotency key and for its errors.
func (c *call) use() idempotency.Use {
	return idempotency.Use{Op: row.Op(c.op), Ref: c.ref, Actor: c.actor.ID}
}

// withoutRequestAndClaims returns a context for writes that are made during a request or a claim, but are no
// part of it.
func (db *DB) withoutRequestAndClaims(ctx context.Context) context.Context {
	return claims.Without(db.requests.Without(ctx))
}

// runOrReplay runs the call's body. If that fails, the reason may be that the same request has been sent
// before, so it looks at the call's idempotency key. It answers with the earlier send's result, or with
// the review in which that waits. It runs the body again only if the key is no longer in the way.
func (c *call) runOrReplay(ctx context.Context, body func(context.Context) error) error {
	for {
		err := body(ctx)
		if lost := c.conflictIn(err); lost != nil {
			err = c.reportConflict(ctx, lost)
		}
		if err == nil {
			return nil
		}
		found, err := c.request.AfterFailure(ctx, c.session, err)
		switch {
		case err != nil:
			return err
		case found.Replay != nil:
			return c.replay(ctx, found.Replay)
		case found.Reserved != nil:
			keyIsFree, err := c.replayHeld(ctx, found.Reserved)
			if !keyIsFree {
				return err
			}
		case found.RunAgain:
			continue
		}
	}
}

func (c *call) replay(ctx context.Context, r *idempotency.Replay) error {
	c.result.row, c.result.version = r.Row, r.Version
	c.result.replayed, c.result.review = true, nil
	c.result.rows, c.result.edited = replayedRows(r.Receipt), editedOf(r.Receipt)
	switch {
	case !r.Unconfirmed:
		return nil
	case c.op == OpWork:
		return c.db.visibility(c.session).CheckReplay(ctx, c.db.Tables()...)
	}
	return c.db.visibility(c.session).CheckReplay(ctx, c.ref.Table.Name)
}

// retry makes attempts until one has no conflict, or none is left. Each is told of the conflict
// before it.
func (c *call) retry(ctx context.Context, attempt func(ctx context.Context, previous *conflict) error) error {
	var previous *conflict
	for {
		err := c.inAttemptSpan(ctx, func(ctx context.Context) error { return attempt(ctx, previous) })
		previous = c.conflictIn(err)
		if previous == nil {
			return err
		}
		if lost := c.claims.Check(ctx, c.session); lost != nil {
			return lost
		}
		if c.hasVersion || c.attempts >= c.maxAttempts {
			return err
		}
		if err := c.turns.AfterConflict(ctx, previous.contested()); err != nil {
			return err
		}
	}
}

// decide runs the user's function once. Previous is the conflict of the attempt before, or nil, and
// changed names what caused that.
func (c *call) decide(ctx context.Context, previous *conflict, changed []string, fn func(context.Context) error) (*decision, error) {
	ctx, endSpan := c.trace(ctx, SpanDecision)
	outcome := OutcomeFailed
	defer func() { endSpan(outcome) }()
	runningDecisions.Add(1)
	defer runningDecisions.Add(-1)

	c.attempts++
	d := &decision{Context: ctx, previous: previous, action: c.action, attempt: Attempt{Number: c.attempts, Changed: changed, SentBack: c.sentBack}}
	start := time.Now()
	c.deciding = true
	c.refusal = fn(d)
	c.deciding = false
	d.over.Store(true)
	c.turns.NoteDecision(time.Since(start))
	if c.refusal == nil {
		outcome = OutcomeDone
	}
	return d, c.refusal
}

// outcome returns the outcome of a call, or of one attempt, that has ended in err.
func (c *call) outcome(err error) Outcome {
	switch {
	case err == nil && c.result.replayed:
		return OutcomeReplayed
	case err == nil && c.result.wrote:
		return OutcomeCommitted
	case err == nil:
		return OutcomeUnchanged
	case c.refusal != nil && errors.Is(err, c.refusal): // even if it is another call's conflict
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

func endingOf(outcome Outcome) idempotency.Ending {
	switch outcome {
	case OutcomeCommitted, OutcomeUnchanged:
		return idempotency.Applied
	case OutcomeReplayed:
		return idempotency.Replayed
	case OutcomeConflict:
		return idempotency.Conflicted
	}
	return idempotency.Failed
}
