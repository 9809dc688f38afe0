package occ

import (
	"context"
	"log/slog"

	"github.com/occkit/occkit/occ/internal/idempotency"
)

// A Span is a stretch of a call, for [Config.Trace]. It holds no key and no value.
type Span struct {
	Kind  SpanKind
	Op    Op
	Table string // empty for [OpWork]
	// Attempt is the number of the attempt that the span is, is part of, or comes
	// before. It is 0 for a call.
	Attempt int
}

// A SpanKind says what a [Span] covers.
type SpanKind string

// The kinds of span. A call holds attempts, and an attempt at most one decision.
// An Insert, an Approve, a claim and a Wait have only the call.
const (
	SpanCall     SpanKind = "call"
	SpanAttempt  SpanKind = "attempt"  // read, decide and commit
	SpanDecision SpanKind = "decision" // the user's function
	SpanWait     SpanKind = "wait"     // for a turn, in or between attempts
)

// An Outcome is how a [Span] ended.
type Outcome string

// The outcomes. A decision and a wait for a turn are either done or failed. A claim and a
// [Table.Wait] may also be idle.
const (
	OutcomeCommitted Outcome = "committed"
	OutcomeUnchanged Outcome = "unchanged" // the decision changed nothing
	OutcomeReplayed  Outcome = "replayed"
	OutcomeConflict  Outcome = "conflict"
	OutcomeReview    Outcome = "review" // a conflict whose proposal is stored
	OutcomeHeld      Outcome = "held"   // for a person, by a rule or by the decision
	OutcomeViolation Outcome = "violation"
	OutcomeUnknown   Outcome = "unknown"
	OutcomeLeaseLost Outcome = "lease_lost"
	OutcomeIdle      Outcome = "idle" // there was nothing to claim, or the context ended first
	OutcomeDone      Outcome = "done"
	OutcomeFailed    Outcome = "failed" // by any other error, or a panic
)

func (c *call) trace(ctx context.Context, kind SpanKind) (context.Context, func(Outcome)) {
	if c.db.config.Trace == nil {
		return ctx, func(Outcome) {}
	}
	span := Span{Kind: kind, Op: c.op, Table: c.tableName()}
	if kind != SpanCall {
		span.Attempt = c.attempts + 1
	}
	return c.db.config.Trace(ctx, span)
}

// TraceWait starts the span of a wait for a turn.
func (c *call) TraceWait(ctx context.Context) (_ context.Context, end func(gotTurn bool)) {
	ctx, endSpan := c.trace(ctx, SpanWait)
	return ctx, func(gotTurn bool) {
		if gotTurn {
			endSpan(OutcomeDone)
		} else {
			endSpan(OutcomeFailed)
		}
	}
}

// inAttemptSpan runs the body of one attempt in its span.
func (c *call) inAttemptSpan(ctx context.Context, body func(context.Context) error) error {
	ctx, end := c.trace(ctx, SpanAttempt)
	outcome := OutcomeFailed
	defer func() { end(outcome) }()
	err := body(ctx)
	c.noteContention(ctx, err)
	outcome = c.outcome(err)
	if err == idempotency.ErrKeyTaken { //nolint:errorlint // this call's own, not a nested one's
		outcome = OutcomeReplayed
	}
	if outcome == OutcomeConflict {
		c.db.config.Logger.LogAttrs(ctx, slog.LevelDebug, "occ: conflict", c.attrs()...)
	}
	return err
}

// log reports the outcomes of a call that someone should know of.
func (c *call) log(ctx context.Context, outcome Outcome) {
	switch {
	case outcome == OutcomeUnknown:
		c.db.config.Logger.LogAttrs(ctx, slog.LevelError, "occ: the outcome of a commit is unknown", c.attrs()...)
	case c.result.review != nil:
		attrs := append(c.attrs(), slog.String("review", c.result.review.ID))
		c.db.config.Logger.LogAttrs(ctx, slog.LevelInfo, "occ: a write needs review", attrs...)
	}
}

// attrs says in a log line which call it is about. A work has no one row to name.
func (c *call) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("op", string(c.op))}
	if c.action != nil {
		attrs = append(attrs, slog.String("action", c.action.name))
	}
	if c.ref.Table != nil {
		attrs = append(attrs, slog.String("row", c.ref.String()))
	}
	return append(attrs, slog.Int("attempts", c.attempts))
}

func (c *call) tableName() string {
	if c.ref.Table == nil {
		return ""
	}
	return c.ref.Table.Name
}

// warn logs a failure that no call has to fail for.
func (db *DB) warn(ctx context.Context, doing string, err error) {
	if err != nil && ctx.Err() == nil {
		db.config.Logger.LogAttrs(ctx, slog.LevelWarn, "occ: could not "+doing, slog.String("error", err.Error()))
	}
}
