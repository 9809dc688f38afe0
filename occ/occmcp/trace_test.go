package occmcp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occoffer"
)

// traceparent spells the span "ts" with a trace id of t's and a span id of s's.
func traceparent(span string) string {
	if span == "" {
		return ""
	}
	return "00-" + strings.Repeat(span[:1], 32) + "-" + strings.Repeat(span[1:], 16) + "-01"
}

func parentIn(ctx context.Context) string {
	span := trace.SpanContextFromContext(ctx)
	return span.TraceID().String()[:1] + span.SpanID().String()[:1]
}

func TestACallChoosesItsParentSpan(t *testing.T) {
	for _, c := range []struct{ why, meta, header, current, want string }{
		{why: "there is none", want: "00"},
		{why: "_meta has one", meta: "a1", want: "a1"},
		{why: "only the header has one", header: "b2", want: "b2"},
		{why: "_meta comes before HTTP", meta: "a1", header: "b2", current: "b3", want: "a1"},
		{why: "middleware has joined the trace", meta: "a1", current: "a3", want: "a3"},
		{why: "middleware has read the header", header: "b2", current: "c3", want: "c3"},
		{why: "_meta is malformed", meta: "zz", header: "b2", want: "b2"},
	} {
		ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": traceparent(c.current)})
		ctx, err := config().Identify(ctx, &mcp.CallToolRequest{
			Params: &mcp.CallToolParamsRaw{Meta: mcp.Meta{"traceparent": traceparent(c.meta), "tracestate": 7}},
			Extra:  &mcp.RequestExtra{Header: http.Header{"X-Agent": {"alice"}, "Traceparent": {traceparent(c.header)}}},
		})
		if got := parentIn(ctx); err != nil || got != c.want {
			t.Errorf("if %s, the parent is %s, %v", c.why, got, err)
		}
	}
}

func TestADecisionRunsInItsCallersTrace(t *testing.T) {
	var got string
	o := fixture.Open(t, dbtest.SQLite).Offer()
	occoffer.AddAction(o, "look", "", func(ctx context.Context, _ *fixture.Order, _ struct{}) error {
		got = parentIn(ctx)
		return nil
	})
	_, err := dial(t, offered(t, o), "alice").session.CallTool(t.Context(), &mcp.CallToolParams{
		Meta:      mcp.Meta{"traceparent": traceparent("a1")},
		Name:      "orders_look",
		Arguments: json.RawMessage(on(`"idempotency_key":"k"`)),
	})
	if err != nil || got != "a1" {
		t.Errorf("the parent is %q, %v", got, err)
	}
}
