package occotel_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture/tiny"
	"github.com/occkit/occkit/occ/occotel"
)

type observed struct {
	*tiny.Shop
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
}

func observe(t *testing.T) observed {
	t.Helper()
	o := observed{spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	o.Shop = tiny.Open(occ.Config{OnReview: func(context.Context, occ.Review) {}, Trace: occotel.Trace(occotel.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(o.spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(o.reader)),
	})})
	t.Cleanup(o.Close)
	return o
}

// losing returns a decision on order 101 whose first attempts lose.
func (o observed) losing(attempts int) func(context.Context, *tiny.Order) error {
	return func(ctx context.Context, order *tiny.Order) error {
		if order.Status += " paid"; occ.AttemptFrom(ctx).Number <= attempts {
			tiny.Must(o.Pool.ExecContext(ctx, "UPDATE orders SET version = version + 1 WHERE id = 101"))
		}
		return nil
	}
}

func spell(attributes ...attribute.KeyValue) string {
	set := attribute.NewSet(attributes...)
	var values []string
	for _, kv := range set.ToSlice() {
		values = append(values, fmt.Sprint(kv.Value.AsInterface()))
	}
	return strings.Join(values, " ")
}

// metrics returns each series by its name and attributes. Of a histogram it has the count.
func (o observed) metrics(ctx context.Context) map[string]float64 {
	var all metricdata.ResourceMetrics
	tiny.Must(0, o.reader.Collect(ctx, &all))
	series := map[string]float64{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				series[m.Name+" "+spell(p.Attributes.ToSlice()...)] = float64(p.Value)
			}
		case metricdata.Sum[float64]:
			for _, p := range data.DataPoints {
				series[m.Name+" "+spell(p.Attributes.ToSlice()...)] = p.Value
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				series[m.Name+" "+spell(p.Attributes.ToSlice()...)] = float64(p.Count)
			}
		}
	}
	return series
}

func TestSpansNestAndOnlyWhatTheCallerSeesIsAnError(t *testing.T) {
	o := observe(t)
	tiny.Must(o.Orders.Update(t.Context(), 101, func(ctx context.Context, order *tiny.Order) error {
		if occ.AttemptFrom(ctx).Number == 2 {
			tiny.Must(o.Archive.Update(ctx, 102, tiny.Set("pending")))
		}
		return o.losing(1)(ctx, order)
	}))
	if _, err := o.Orders.Update(t.Context(), 101, tiny.Set("x"), occ.IfVersion(1)); !errors.Is(err, occ.ErrConflict) {
		t.Fatal(err)
	}

	got, indent := "\n", map[trace.SpanID]string{}
	for _, s := range o.spans.Started() {
		indent[s.SpanContext().SpanID()] = indent[s.Parent().SpanID()] + "  "
		got += fmt.Sprintf("%s%s: %s, %s\n", indent[s.Parent().SpanID()], s.Name(), spell(s.Attributes()...), s.Status().Code)
	}
	const want = `
occ update orders: update committed orders, Unset
  occ attempt: 1 update conflict orders, Unset
    occ decision: 1 update done orders, Unset
  occ wait: 2 update done orders, Unset
  occ attempt: 2 update committed orders, Unset
    occ decision: 2 update done orders, Unset
      occ update archive: update unchanged archive, Unset
        occ attempt: 1 update unchanged archive, Unset
          occ decision: 1 update done archive, Unset
occ update orders: conflict update conflict orders, Error
  occ attempt: 1 update conflict orders, Unset
`
	if got != want || len(o.spans.Ended()) != len(o.spans.Started()) {
		t.Errorf("%d spans ended of: %s", len(o.spans.Ended()), got)
	}
}

func TestEventsAreCountedByTable(t *testing.T) {
	o, ctx := observe(t), t.Context()
	tiny.Must(o.Orders.Update(ctx, 101, o.losing(1)))
	_, err := o.Orders.Update(ctx, 101, o.losing(2), occ.MaxAttempts(2))
	lost, ok := errors.AsType[*occ.ConflictError](err)
	if !ok {
		t.Fatal(err)
	}
	// Neither of these conflicts wastes a decision.
	_, err = o.Orders.Update(ctx, 101, tiny.Set("x"), occ.IfVersion(1))
	if stale := o.DB.Approve(ctx, lost.ReviewID, occ.Approval{Reviewer: "dana", Version: 1}); !errors.Is(err, occ.ErrConflict) || !errors.Is(stale, occ.ErrConflict) {
		t.Fatal(err, stale)
	}
	for range 2 {
		tiny.Must(o.Archive.Update(ctx, 101, tiny.Set("filed"), occ.Idempotent("k", nil)))
	}
	tiny.Must(o.DB.Work(ctx, func(context.Context, *occ.Work) error { return nil }))

	got := o.metrics(ctx)
	maps.DeleteFunc(got, func(name string, _ float64) bool { return strings.Contains(name, ".time ") })
	want := map[string]float64{
		"occ.conflicts update orders":                       5,
		"occ.wasted.decisions update orders":                3,
		"occ.waits update orders":                           2,
		"occ.reviews update orders":                         1,
		"occ.replays update archive":                        1,
		"occ.decision.duration update orders":               4,
		"occ.decision.duration update archive":              1,
		"occ.decision.duration work":                        1,
		"occ.call.duration update committed orders":         1,
		"occ.call.duration review update review orders":     1,
		"occ.call.duration conflict update conflict orders": 2,
		"occ.call.duration update committed archive":        1,
		"occ.call.duration update replayed archive":         1,
		"occ.call.duration work unchanged":                  1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestAFailureHasItsErrorTypeOnSpansAndDurations(t *testing.T) {
	o := observe(t)
	if _, err := o.Orders.Update(t.Context(), 101, func(context.Context, *tiny.Order) error { return errors.New("no") }); err == nil {
		t.Fatal("the update succeeded")
	}
	for _, s := range o.spans.Ended() {
		if !slices.Contains(s.Attributes(), attribute.String("error.type", "failed")) {
			t.Errorf("%s has %v", s.Name(), s.Attributes())
		}
	}
	if got := o.metrics(t.Context()); got["occ.decision.duration failed update orders"] != 1 || got["occ.call.duration failed update failed orders"] != 1 {
		t.Errorf("got %v", got)
	}
}

func TestClaimsWaitsAndHeldWritesAreCountedAndIdlingIsNoError(t *testing.T) {
	o, ctx := observe(t), occ.WithActor(t.Context(), occ.Actor{ID: "agent"})
	first := func(context.Context, tiny.DBTX, int) ([]int64, error) { return []int64{101}, nil }
	_, lease, err := o.Orders.Acquire(ctx, first)
	tiny.Must(0, err)
	_, _, nothing := o.Orders.Acquire(ctx, first)
	tiny.Must(0, o.DB.Release(ctx, lease.Token, true))
	_, held := o.Orders.Update(ctx, 101, func(ctx context.Context, order *tiny.Order) error {
		occ.AskForApproval(ctx, "It is large.")
		return tiny.Set("paid")(ctx, order)
	})
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	var waiters float64
	_, stopped := o.Orders.Wait(waiting, 101, func(tiny.Order) bool {
		waiters = o.metrics(ctx)["occ.waiters wait orders"]
		stop()
		return false
	})
	if !errors.Is(nothing, occ.ErrNothingToClaim) || !errors.Is(held, occ.ErrNeedsReview) || !errors.Is(stopped, context.Canceled) || waiters != 1 {
		t.Fatal(nothing, held, stopped, waiters)
	}
	for _, s := range o.spans.Ended() {
		if s.Status().Code == codes.Error {
			t.Errorf("%s is an error: %v", s.Name(), s.Attributes())
		}
	}
	_, lost := o.Orders.Update(occ.WithLease(ctx, lease.Token), 102, tiny.Set("paid"))

	got := o.metrics(ctx)
	for name, want := range map[string]float64{
		"occ.claims claim orders": 1, "occ.held update orders": 1, "occ.leases.lost update orders": 1, "occ.waiters wait orders": 0,
		"occ.call.duration claim idle orders": 1, "occ.call.duration wait idle orders": 1, "occ.call.duration lease_lost update lease_lost orders": 1,
	} {
		if got[name] != want {
			t.Errorf("%s is %v after %v, in %v", name, got[name], lost, got)
		}
	}
}

func TestANestedCallsConflictIsCountedOnce(t *testing.T) {
	o := observe(t)
	_, err := o.Archive.Update(t.Context(), 101, func(ctx context.Context, _ *tiny.Order) error {
		_, err := o.Orders.Update(ctx, 101, tiny.Set("x"), occ.IfVersion(7))
		return err
	})
	got := o.metrics(t.Context())
	if !errors.Is(err, occ.ErrConflict) || got["occ.conflicts update orders"] != 1 || got["occ.conflicts update archive"] != 0 {
		t.Errorf("got %v, and %v", err, got)
	}
}

func TestWastedTimeIsThatOfTheDecisionsThatLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := observe(t)
		tiny.Must(o.Orders.Update(t.Context(), 101, func(ctx context.Context, order *tiny.Order) error {
			time.Sleep(time.Duration(occ.AttemptFrom(ctx).Number) * time.Second) // on synctest's clock
			return o.losing(2)(ctx, order)
		}))
		if got := o.metrics(t.Context())["occ.wasted.time update orders"]; got != 1+2 {
			t.Errorf("%v seconds were wasted, want 3", got)
		}
	})
}

func TestTheZeroConfigWorksBeforeOpenTelemetryIsSetUp(t *testing.T) {
	s := tiny.Open(occ.Config{Trace: occotel.Trace(occotel.Config{})})
	defer s.Close()
	if res := tiny.Must(s.Orders.Update(t.Context(), 101, observed{Shop: s}.losing(1))); res.Attempts != 2 {
		t.Errorf("%d attempts, want 2", res.Attempts)
	}
}
