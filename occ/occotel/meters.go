package occotel

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/occkit/occkit/occ"
)

// meters are the instruments. Their descriptions in newMeters say what each measures.
type meters struct {
	callDuration, decisionDuration             metric.Float64Histogram
	conflicts, wasted, waits, replays, reviews metric.Int64Counter
	held, claims, lostLeases                   metric.Int64Counter
	waiters                                    metric.Int64UpDownCounter
	wastedTime, waitTime                       metric.Float64Counter
}

func newMeters(m metric.Meter) meters {
	count := func(name, unit, about string) metric.Int64Counter {
		return reportError(m.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(about)))
	}
	seconds := func(name, about string) metric.Float64Counter {
		return reportError(m.Float64Counter(name, metric.WithUnit("s"), metric.WithDescription(about)))
	}
	// A decision takes anything from microseconds to minutes.
	buckets := metric.WithExplicitBucketBoundaries(.001, .005, .01, .05, .1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
	duration := func(name, about string) metric.Float64Histogram {
		return reportError(m.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(about), buckets))
	}
	return meters{
		callDuration:     duration("occ.call.duration", "How long calls took, with all their attempts and waits."),
		decisionDuration: duration("occ.decision.duration", "How long decisions took."),
		conflicts:        count("occ.conflicts", "{conflict}", "Attempts that lost to another writer."),
		wasted:           count("occ.wasted.decisions", "{decision}", "Decisions thrown away because another call committed first."),
		wastedTime:       seconds("occ.wasted.time", "Time spent in wasted decisions."),
		waits:            count("occ.waits", "{wait}", "Times that a call queued for a turn."),
		waitTime:         seconds("occ.wait.time", "Time spent queueing for turns."),
		replays:          count("occ.replays", "{call}", "Calls answered from an idempotency key."),
		reviews:          count("occ.reviews", "{call}", "Calls whose proposal went to review."),
		held:             count("occ.held", "{call}", "Writes that were held for a person's approval."),
		claims:           count("occ.claims", "{claim}", "Leases that were given."),
		lostLeases:       count("occ.leases.lost", "{call}", "Calls that were refused because their lease had ended."),
		waiters: reportError(m.Int64UpDownCounter("occ.waiters", metric.WithUnit("{call}"),
			metric.WithDescription("Calls that are waiting for a row or a review, or looking for a claim."))),
	}
}

// reportError passes an error to OpenTelemetry's handler. The instrument is usable all the same.
func reportError[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}

// addWaiters changes the number of waiting calls, if the span is one that waits.
func (m *meters) addWaiters(ctx context.Context, s *openSpan, change int64) {
	if s.Op == occ.OpWait || s.Op == occ.OpClaim {
		m.waiters.Add(ctx, change, metric.WithAttributes(s.labels...))
	}
}

// countCall counts a call that has ended, by its outcome.
func (m *meters) countCall(ctx context.Context, s *openSpan, outcome occ.Outcome) {
	labels := metric.WithAttributes(s.labels...)
	switch {
	case outcome == occ.OutcomeReplayed:
		m.replays.Add(ctx, 1, labels)
	case outcome == occ.OutcomeReview:
		m.reviews.Add(ctx, 1, labels)
	case outcome == occ.OutcomeHeld:
		m.held.Add(ctx, 1, labels)
	case outcome == occ.OutcomeLeaseLost:
		m.lostLeases.Add(ctx, 1, labels)
	case outcome == occ.OutcomeDone && s.Op == occ.OpClaim:
		m.claims.Add(ctx, 1, labels)
	case outcome == occ.OutcomeConflict && !s.own.attempted:
		// An insert or an approval has no attempt that would have counted its conflict.
		m.conflicts.Add(ctx, 1, labels)
	}
}

// countAttempt counts an attempt that lost, to another writer or to a duplicate of its own call.
func (m *meters) countAttempt(ctx context.Context, s *openSpan, outcome occ.Outcome) {
	if outcome != occ.OutcomeConflict && outcome != occ.OutcomeReplayed {
		return
	}
	labels := metric.WithAttributes(s.labels...)
	if outcome == occ.OutcomeConflict {
		m.conflicts.Add(ctx, 1, labels)
	}
	if s.own.decided {
		m.wasted.Add(ctx, 1, labels)
		m.wastedTime.Add(ctx, s.own.decisionTime.Seconds(), labels)
	}
}
