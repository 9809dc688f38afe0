package occ

import (
	"context"
	"reflect"
	"runtime"
	"sync/atomic"
)

// An Attempt tells a decision how its call has fared so far.
type Attempt struct {
	// Number counts from 1.
	Number int
	// Changed names the columns that other writers have changed since the attempt
	// before. In [DB.Work] they are those of the row that made it lose, as
	// "table.column".
	Changed []string
	// SentBack is not nil if this request was held for a person, who sent it back with [DB.SendBack],
	// and this call is the first to come with its idempotency key since. The note also stays in the review.
	SentBack *SentBack
}

// A SentBack is a reviewer's answer that a request should be decided again.
type SentBack struct{ ReviewID, Reviewer, Note string }

// AttemptFrom returns the attempt that a decision's context belongs to, or the
// zero Attempt.
func AttemptFrom(ctx context.Context) Attempt {
	if d := decisionFrom(ctx); d != nil {
		return d.attempt
	}
	return Attempt{}
}

// Previous returns the row that the attempt before saw, and what it proposed, so that a decision
// can repair its answer rather than start again. In [DB.Work] it is the first Row that had moved.
// Both are nil in a first attempt. For a delete, proposed is nil.
func Previous[Row any](ctx context.Context) (seen, proposed *Row) {
	d := decisionFrom(ctx)
	if d == nil || d.previous == nil {
		return nil, nil
	}
	for _, moved := range d.previous.rows {
		seen = pointer[Row](moved.Table.Clone(moved.Seen))
		if seen != nil { // it is a Row, and existed
			return seen, pointer[Row](moved.Table.Clone(moved.Proposed))
		}
	}
	return nil, nil
}

// Explain gives the reason for a decision, from inside it, for the audit trail and
// for a reviewer. The first 4,096 bytes are kept.
func Explain(ctx context.Context, reason string) {
	if d := decisionFrom(ctx); d != nil {
		d.reason.Store(&reason)
	}
}

// A decision is the context of one run of the user's function.
type decision struct {
	context.Context
	attempt  Attempt
	action   *actionCall // if the function is an action's
	previous *conflict   // of the attempt before, or nil
	reason   atomic.Pointer[string]
	asks     atomic.Bool // for a person
	over     atomic.Bool // the function has returned

	replaced replacements
}

type decisionKey struct{}

func (d *decision) Value(key any) any {
	if key == (decisionKey{}) {
		return d
	}
	return d.Context.Value(key)
}

func decisionFrom(ctx context.Context) *decision {
	d, _ := ctx.Value(decisionKey{}).(*decision)
	return d
}

// runningDecisions counts the decisions that are running in this process, on any DB.
var runningDecisions atomic.Int64

// InsideDecision reports whether the call was made from inside another's decision, though not with
// its context. That is an easy slip, and would have the call wait minutes for a turn that its own
// goroutine holds, so before any wait it looks for decisions on its stack.
func (c *call) InsideDecision() bool {
	own := 0
	if c.deciding { // a work reads from inside its own
		own = 1
	}
	if runningDecisions.Load() == int64(own) { // so the stack, which is slow to read, has no other
		return false
	}
	return decisionsOnStack() > own
}

// decisionsOnStack counts the decisions that the calling goroutine is inside.
func decisionsOnStack() (decisions int) {
	decide := runtime.FuncForPC(reflect.ValueOf((*call).decide).Pointer()).Entry()
	for _, pc := range callers() {
		if f := runtime.FuncForPC(pc - 1); f != nil && f.Entry() == decide {
			decisions++
		}
	}
	return decisions
}

// callers returns the whole stack of its caller.
func callers() []uintptr {
	for size := 64; ; size *= 4 {
		stack := make([]uintptr, size)
		if depth := runtime.Callers(2, stack); depth < size {
			return stack[:depth]
		}
	}
}

// explained returns the reason that a decision has given, if there is one.
func (d *decision) explained() string {
	if d == nil || d.reason.Load() == nil {
		return ""
	}
	return *d.reason.Load()
}
