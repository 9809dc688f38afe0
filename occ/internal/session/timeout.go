package session

import (
	"context"
	"errors"
	"time"
)

type poolWaitKey struct{}

// WithPoolTimeout returns a context whose statements do not queue behind the service's own. If the pool
// stays full for the given time, they run on a spare connection: see driver.Access.PoolWait.
func WithPoolTimeout(ctx context.Context, poolWait time.Duration) context.Context {
	return context.WithValue(ctx, poolWaitKey{}, poolWait)
}

func poolWait(ctx context.Context) time.Duration {
	wait, _ := ctx.Value(poolWaitKey{}).(time.Duration)
	return wait
}

const (
	// LeasePoolTimeout is the longest that a statement about a lease waits for a pool that is full.
	LeasePoolTimeout = 500 * time.Millisecond

	// cleanupTimeout is the longest that Cleanup tries. If it fails for good, a lease runs out by itself.
	cleanupTimeout = 15 * time.Second
	// graceAfterDeadline is how long Cleanup still waits once the caller's deadline has passed.
	graceAfterDeadline = 250 * time.Millisecond
	// graceAfterCancel is the same for a caller that has cancelled. It is longer, since such a
	// process is often about to exit, which would cut the cleanup short.
	graceAfterCancel = time.Second
)

// Cleanup calls release, which gives up something that a call has held, and so must run even if
// ctx has ended. In that case Cleanup waits for it only briefly, and then returns the error of ctx
// while release goes on in the background. So release must share no variable with the caller.
func Cleanup(ctx context.Context, release func(context.Context) error) error {
	run := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		return release(WithPoolTimeout(ctx, LeasePoolTimeout))
	}
	if ctx.Done() == nil {
		return run()
	}
	done := make(chan error, 1)
	go func() { done <- run() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	grace := graceAfterCancel
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		grace = graceAfterDeadline
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return ctx.Err()
	}
}

// Detached returns a context for a query whose result the caller needs even if ctx has ended, such
// as finding out whether a commit was applied. It ends a second after ctx, or at the limit.
func Detached(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
	return detached, func() {
		stop()
		cancel()
	}
}
