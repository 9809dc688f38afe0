// Package occotel reports what occ does to OpenTelemetry, as spans and as metrics.
// Neither holds a row's key, a column's value, an actor or an error's text.
package occotel

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/occkit/occkit/occ"
)

const scope = "github.com/occkit/occkit/occ/occotel"

const (
	tableKey     = attribute.Key("occ.table")
	operationKey = attribute.Key("occ.operation")
	outcomeKey   = attribute.Key("occ.outcome")
	attemptKey   = attribute.Key("occ.attempt")
	errorKey     = attribute.Key("error.type")
)

// Config says where telemetry goes. The default of each provider is the global one.
type Config struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

// Trace returns a function for [occ.Config.Trace]. Any number of DBs may share it.
func Trace(config Config) func(context.Context, occ.Span) (context.Context, func(occ.Outcome)) {
	if config.TracerProvider == nil {
		config.TracerProvider = otel.GetTracerProvider()
	}
	if config.MeterProvider == nil {
		config.MeterProvider = otel.GetMeterProvider()
	}
	o := &observer{config.TracerProvider.Tracer(scope), newMeters(config.MeterProvider.Meter(scope))}
	return o.start
}

// An observer is also the context key of its current stretch.
type observer struct {
	tracer trace.Tracer
	meters
}

// A stretch is what a span has learnt from the spans inside it.
type stretch struct {
	attempted bool          // of a call
	decided   bool          // of an attempt
	decision  time.Duration // of an attempt
}

func (o *observer) start(ctx context.Context, s occ.Span) (context.Context, func(occ.Outcome)) {
	labels := []attribute.KeyValue{operationKey.String(string(s.Op))}
	if s.Table != "" {
		labels = append(labels, tableKey.String(s.Table))
	}
	name, options := "occ "+string(s.Kind), []trace.SpanStartOption{trace.WithAttributes(labels...)}
	if s.Kind == occ.SpanCall {
		name = strings.TrimSpace("occ " + string(s.Op) + " " + s.Table)
	} else {
		options = append(options, trace.WithAttributes(attemptKey.Int(s.Attempt)))
	}
	outer, _ := ctx.Value(o).(*stretch)
	outer, own := cmp.Or(outer, &stretch{}), &stretch{}
	ctx, span := o.tracer.Start(context.WithValue(ctx, o, own), name, options...)
	start := time.Now()
	waits := s.Op == occ.OpWait || s.Op == occ.OpClaim
	if waits {
		o.waiters.Add(ctx, 1, metric.WithAttributes(labels...))
	}

	return ctx, func(outcome occ.Outcome) {
		defer span.End()
		if waits {
			o.waiters.Add(ctx, -1, metric.WithAttributes(labels...))
		}
		span.SetAttributes(outcomeKey.String(string(outcome)))
		timed := slices.Clip(labels) // those of a duration
		if failed(s.Kind, outcome) {
			timed = append(timed, errorKey.String(string(outcome)))
			span.SetAttributes(errorKey.String(string(outcome)))
			span.SetStatus(codes.Error, string(outcome))
		}
		took := time.Since(start)
		switch s.Kind {
		case occ.SpanCall:
			o.callDuration.Record(ctx, took.Seconds(), metric.WithAttributes(append(timed, outcomeKey.String(string(outcome)))...))
			o.call(ctx, labels, s.Op, outcome, own)
		case occ.SpanAttempt:
			outer.attempted = true
			o.attempt(ctx, labels, outcome, own)
		case occ.SpanDecision:
			outer.decided, outer.decision = true, took
			o.decisionDuration.Record(ctx, took.Seconds(), metric.WithAttributes(timed...))
		case occ.SpanWait:
			o.waits.Add(ctx, 1, metric.WithAttributes(labels...))
			o.waitTime.Add(ctx, took.Seconds(), metric.WithAttributes(labels...))
		}
	}
}

// failed leaves out what a call gets over: a lost attempt, or a wait that it gave up.
// Nor is a write that is held for approval, as it was meant to be, a failure.
func failed(kind occ.SpanKind, outcome occ.Outcome) bool {
	switch outcome {
	case occ.OutcomeFailed, occ.OutcomeUnknown, occ.OutcomeViolation, occ.OutcomeLeaseLost:
		return kind != occ.SpanWait
	case occ.OutcomeConflict, occ.OutcomeReview:
		return kind == occ.SpanCall
	default:
		return false
	}
}
