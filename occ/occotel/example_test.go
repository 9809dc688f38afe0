package occotel_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture/tiny"
	"github.com/occkit/occkit/occ/occotel"
)

func ExampleTrace() {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	shop := tiny.Open(occ.Config{Trace: occotel.Trace(occotel.Config{TracerProvider: provider})})
	defer shop.Close()
	tiny.Must(shop.Orders.Update(context.Background(), 101, tiny.Set("paid")))

	for _, span := range spans.Started() {
		fmt.Println(span.Name())
	}
	// Output:
	// occ update orders
	// occ attempt
	// occ decision
}
