package occ

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// commit commits a decision's changes, and returns what they came to.
func (c *call) commit(ctx context.Context, d *decision, changes ...row.Change) ([]commit.Result, error) {
	if err := c.approval.checkRowsAreThoseShown(ctx, c.session, changes); err != nil {
		return nil, err
	}
	u, err := c.unit(ctx, c.author(ctx, d), changes)
	if err != nil {
		return nil, err
	}
	u.AsksForApproval = d.asks.Load()
	return c.send(ctx, u)
}

// unit returns the unit that makes some changes, with the call's key and under its claims.
func (c *call) unit(ctx context.Context, author row.Author, changes []row.Change) (*commit.Unit, error) {
	u := &commit.Unit{
		Author:      author,
		Changes:     changes,
		IsWork:      c.op == OpWork,
		KeyTTL:      c.db.config.KeyTTL,
		AlwaysAudit: c.session.Operator,
	}
	c.request.Attach(c.session, u)
	c.action.attach(u)
	c.approval.attach(c, u)
	return u, c.claims.Attach(ctx, c.session, u)
}

// author returns who makes the call's write, with all the reasons that have been given for it.
func (c *call) author(ctx context.Context, d *decision) row.Author {
	if c.approval != nil {
		return c.approval.authorOf(d)
	}
	a := row.Author{Actor: c.actor.ID, Model: c.actor.Model, Override: c.override, Attempts: c.attempts}
	a.Roles, _ = ctx.Value(rolesKey{}).([]string)
	if identity := tenancy.From(ctx); identity.Operator {
		a.IsOperator = true
		a.OperatorReason = operatorReason(identity)
	}
	a.Reason = joinReasons(c.reason, a.OperatorReason, c.action.callersReason(), d.explained())
	return a
}

func operatorReason(operator tenancy.Identity) string { return "across tenants: " + operator.Reason }

func joinReasons(reasons ...string) string {
	return strings.Join(slices.DeleteFunc(reasons, func(r string) bool { return r == "" }), "; ")
}

// send commits a unit, and turns its outcome into the call's result or its error.
func (c *call) send(ctx context.Context, u *commit.Unit) ([]commit.Result, error) {
	inCommit := &commitContext{Context: ctx}
	o, err := c.turns.Commit(inCommit, c.session, u)
	inCommit.end()
	if err != nil {
		return nil, err
	}
	switch o.Verdict {
	case commit.Committed:
		c.noteCommitted(u, o.Results)
		return o.Results, nil
	case commit.Stale:
		return nil, &conflict{call: c, unit: u, rows: o.Conflicts}
	case commit.Held:
		c.action.noteHeld(u, &o)
		switch {
		case u.DryRun:
			return o.Results, nil
		case u.Approved:
			return nil, errPreviewChanged
		}
		return nil, c.hold(ctx, u, o)
	case commit.KeyTaken:
		return nil, idempotency.ErrKeyTaken
	case commit.Unknown:
		return nil, c.errUnknown(u, o.Err)
	case commit.Panicked: // on the goroutine of a shared commit
		if o.Panic == nil {
			runtime.Goexit()
		}
		panic(o.Panic)
	}
	if len(o.Violations) > 0 {
		return nil, violationError(o.Violations)
	}
	return nil, o.Err
}

func (c *call) noteCommitted(u *commit.Unit, results []commit.Result) {
	for i := range results {
		if r := &results[i]; r.Op != row.Read {
			c.result.wrote = true
			c.db.notifyWaiters(c.session, r.ID)
		}
	}
	if c.op == OpWork {
		c.result.rows = writtenRows(results[:len(u.Changes)])
		return
	}
	r := &results[0]
	c.result.row, c.result.version = r.Stored, r.Version()
	if !r.Stored.IsValid() { // it was deleted, or left as it was
		c.result.row = r.Seen
	}
}

// errUnknown does not wrap its cause, which would pass for an error that promises that nothing
// was written.
func (c *call) errUnknown(u *commit.Unit, cause error) error {
	next := "read the data to find out"
	if u.Key != nil {
		next = "send the call again with the same key"
	}
	return failure.New(ErrUnknownOutcome, "%s may or may not be committed: %s (%v)", c.use(), next, cause)
}

func violationError(violations []commit.Violation) error {
	e := new(ViolationError)
	for _, v := range violations {
		e.Violations = append(e.Violations, Violation{Ref{v.Row}, v.Rule, v.Err})
	}
	return e
}
