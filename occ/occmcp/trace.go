package occmcp

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// joinTrace returns a context whose spans belong to the caller's trace, if the request names one.
//
// MCP puts W3C trace context in a request's _meta. That comes before the HTTP headers, which may be
// a gateway's. A span that the service's own middleware has started stays the parent, unless _meta
// names another trace.
func joinTrace(ctx context.Context, req *mcp.CallToolRequest) context.Context {
	var w3c propagation.TraceContext
	current := trace.SpanContextFromContext(ctx)

	inCallersTrace := w3c.Extract(ctx, metaCarrier(req))
	namesAnotherTrace := trace.SpanContextFromContext(inCallersTrace).TraceID() != current.TraceID()
	switch {
	case namesAnotherTrace:
		return inCallersTrace
	case current.IsValid():
		return ctx
	default:
		return w3c.Extract(ctx, propagation.HeaderCarrier(req.Extra.Header))
	}
}

// metaCarrier returns the trace context in a request's _meta.
func metaCarrier(req *mcp.CallToolRequest) propagation.MapCarrier {
	carrier := propagation.MapCarrier{}
	if req.Params == nil {
		return carrier
	}
	for _, name := range (propagation.TraceContext{}).Fields() {
		carrier[name], _ = req.Params.Meta[name].(string)
	}
	return carrier
}
