package postgres

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"
)

// database/sql does not show whether a pool has a hook that prepares each connection for its caller,
// as by setting a search path. But such a hook can know its caller only from a value of the context.

// readsContext calls use with a context, and reports whether anything has looked in that for a value
// which could name a caller. Use must take a connection from the pool twice, so that one is reused.
func readsContext(ctx context.Context, use func(context.Context)) bool {
	watched := &watchedContext{Context: context.WithoutCancel(ctx)}
	// Package context looks for a value of its own. This layer answers that before it is counted.
	inner, cancel := context.WithCancel(watched)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	if deadline, ok := ctx.Deadline(); ok {
		inner, cancel = context.WithDeadline(inner, deadline)
		defer cancel()
	}
	use(inner)
	return watched.read.Load()
}

// tracers are the packages whose values in a context are known to say nothing of its caller.
var tracers = []string{"net", "internal/nettrace", "go.opentelemetry.io/otel/trace"}

type watchedContext struct {
	context.Context
	read atomic.Bool
}

func (c *watchedContext) Value(key any) any {
	if key == nil || !slices.Contains(tracers, reflect.TypeOf(key).PkgPath()) {
		c.read.Store(true)
	}
	return c.Context.Value(key)
}
