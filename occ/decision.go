package occ

import (
	"context"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// An Attempt tells a decision how its call has fared so far.
type Attempt struct {
	// Number counts from 1.
	Number int
	// Changed names the columns that other writers have changed since the attempt
	// before. In [DB.Work] they are those of the row that made it lose, as
	// "table.column".
	Changed []string
}

// AttemptFrom returns the attempt that a decision's context belongs to, or the
// zero Attempt.
func AttemptFrom(ctx context.Context) Attempt {
	if d := decisionFrom(ctx); d != nil {
		return d.attempt
	}
	return Attempt{}
}

// maxReason bounds a reason. A longer one is cut, since to refuse it would throw
// away a decision that has been paid for.
const maxReason = 4096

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
	call    *call
	attempt Attempt
	reason  atomic.Pointer[string]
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

// think runs the user's function once.
func (c *call) think(ctx context.Context, changed []string, decide func(context.Context) error) (*decision, error) {
	ctx, end := c.trace(ctx, SpanDecision)
	outcome := OutcomeFailed
	defer func() { end(outcome) }()

	c.attempts++
	d := &decision{Context: ctx, call: c, attempt: Attempt{c.attempts, changed}}
	start := time.Now()
	c.deciding = true
	c.refused = decide(d)
	c.deciding = false
	if c.took = time.Since(start); c.refused == nil {
		outcome = OutcomeDone
	}
	return d, c.refused
}

// nested reports whether the call was made from inside another's decision, though not
// with its context. That is an easy slip, and would have the call wait minutes for a
// turn that its own goroutine holds, so before any wait it looks at its stack.
func (c *call) nested() bool {
	own := 0
	if c.deciding {
		own = 1
	}
	think := runtime.FuncForPC(reflect.ValueOf((*call).think).Pointer()).Entry()
	var stack [256]uintptr
	for _, pc := range stack[:runtime.Callers(2, stack[:])] {
		if f := runtime.FuncForPC(pc - 1); f != nil && f.Entry() == think {
			own--
		}
	}
	return own < 0
}

// why returns the reason to record: that of an override, and that of the decision.
func (d *decision) why() string {
	reason := d.call.reason
	if given := d.reason.Load(); given != nil && reason != "" {
		reason += "; " + *given
	} else if given != nil {
		reason = *given
	}
	return storable(reason)
}

// storable makes text fit every engine's text column.
func storable(text string) string {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), maxReason)], "")
}
