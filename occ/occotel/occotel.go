// Package occotel reports what occ does to OpenTelemetry, as spans and as metrics.
// They show how often decisions lose to another writer, and how much time that wastes.
// Neither holds a row's key, a column's value, an actor or an error's text.
//
//	db, err := postgres.Open(ctx, pool, occ.Config{Trace: occotel.Trace(occotel.Config{})})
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
	o := &observer{
		tracer: config.TracerProvider.Tracer(scope),
		meters: newMeters(config.MeterProvider.Meter(scope)),
	}
	return o.start
}

// An observer turns occ's spans into OpenTelemetry's. It is also the context key under which a
// span finds its parent's [childReports].
type observer struct {
	tracer trace.Tracer
	meters meters
}

// childReports is what the spans inside a span have told it when they ended. Spans nest as a call,
// its attempts, and the decision of each.
type childReports struct {
	attempted    bool          // the call made an attempt
	decided      bool          // the attempt ran its decision
	decisionTime time.Duration // how long that took
}

// An openSpan is one of occ's spans that has not ended.
type openSpan struct {
	occ.Span
	traced  trace.Span
	labels  []attribute.KeyValue
	started time.Time

	own, parent *childReports
}

func (o *observer) start(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
	s := &openSpan{Span: span, labels: labelsOf(span), own: &childReports{}}
	parent, _ := ctx.Value(o).(*childReports)
	s.parent = cmp.Or(parent, &childReports{})
	ctx = context.WithValue(ctx, o, s.own)

	options := []trace.SpanStartOption{trace.WithAttributes(s.labels...)}
	if span.Kind != occ.SpanCall {
		options = append(options, trace.WithAttributes(attemptKey.Int(span.Attempt)))
	}
	ctx, s.traced = o.tracer.Start(ctx, nameOf(span), options...)
	s.started = time.Now()
	o.meters.addWaiters(ctx, s, 1)

	return ctx, func(outcome occ.Outcome) { o.end(ctx, s, outcome) }
}

func (o *observer) end(ctx context.Context, s *openSpan, outcome occ.Outcome) {
	defer s.traced.End()
	o.meters.addWaiters(ctx, s, -1)

	s.traced.SetAttributes(outcomeKey.String(string(outcome)))
	durationLabels := slices.Clip(s.labels)
	if failed(s.Kind, outcome) {
		errorType := errorKey.String(string(outcome))
		durationLabels = append(durationLabels, errorType)
		s.traced.SetAttributes(errorType)
		s.traced.SetStatus(codes.Error, string(outcome))
	}

	took := time.Since(s.started)
	switch s.Kind {
	case occ.SpanCall:
		durationLabels = append(durationLabels, outcomeKey.String(string(outcome)))
		o.meters.callDuration.Record(ctx, took.Seconds(), metric.WithAttributes(durationLabels...))
		o.meters.countCall(ctx, s, outcome)
	case occ.SpanAttempt:
		s.parent.attempted = true
		o.meters.countAttempt(ctx, s, outcome)
	case occ.SpanDecision:
		s.parent.decided = true
		s.parent.decisionTime = took
		o.meters.decisionDuration.Record(ctx, took.Seconds(), metric.WithAttributes(durationLabels...))
	case occ.SpanWait:
		o.meters.waits.Add(ctx, 1, metric.WithAttributes(s.labels...))
		o.meters.waitTime.Add(ctx, took.Seconds(), metric.WithAttributes(s.labels...))
	}
}

// nameOf returns a name such as "occ update orders" for a call, and "occ attempt" for a part of one.
func nameOf(span occ.Span) string {
	if span.Kind != occ.SpanCall {
		return "occ " + string(span.Kind)
	}
	return strings.TrimSpace("occ " + string(span.Op) + " " + span.Table)
}

func labelsOf(span occ.Span) []attribute.KeyValue {
	labels := []attribute.KeyValue{operationKey.String(string(span.Op))}
	if span.Table != "" {
		labels = append(labels, tableKey.String(span.Table))
	}
	return labels
}

// failed reports whether an outcome marks a span as an error. What a call recovers from does not,
// such as an attempt that met a conflict, or a wait for a turn that it gave up. Nor does a write
// that is held for approval, since a rule asked for that.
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
