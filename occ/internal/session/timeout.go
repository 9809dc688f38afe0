package session

import (
	"context"
	"errors"
	"time"

	"github.com/occkit/occkit/occ/internal/failure"
)

// Resend calls send, and calls it again for as long as its reply is lost. The write must be
// safe to repeat. Resent says that an earlier send may have been applied, whatever the last one
// returned: a duplicate, or a count of no rows, may then be the write meeting itself.
func Resend(ctx context.Context, send func() error) (resent bool, err error) {
	began := time.Now()
	for failures := 1; ; failures++ {
		err = send()
		if !failure.InDoubt(err) || time.Since(began) >= RetryFor {
			return failures > 1, err
		}
		if ended := Backoff.Wait(ctx, failures); ended != nil {
			return failures > 1, errors.Join(ended, err)
		}
	}
}

type poolWaitKey struct{}

// WithPoolTimeout returns a context whose work does not queue behind the service's own. If the pool stays
// full for the given time, it runs on a spare connection: see driver.Access.PoolWait.
func WithPoolTimeout(ctx context.Context, poolWait time.Duration) context.Context {
	return context.WithValue(ctx, poolWaitKey{}, poolWait)
}

func poolWait(ctx context.Context) time.Duration {
	wait, _ := ctx.Value(poolWaitKey{}).(time.Duration)
	return wait
}

const (
	// LeasePoolTimeout is the longest that work on a lease waits for a pool that is full.
	LeasePoolTimeout = 500 * time.Millisecond

	// cleanupTimeout bounds the work of Tidy. If that fails for good, a lease runs out by itself.
	cleanupTimeout = 15 * time.Second
	// A caller with a deadline wants it kept. One that has cancelled is often about to exit, which
	// would cut the work short.
	graceAfterDeadline, graceAfterCancel = 250 * time.Millisecond, time.Second
)

// Cleanup runs work that gives up what a call has held, and so must be done even if ctx has ended.
// In that case Cleanup waits for it only briefly, and then returns the error of ctx while the work
// goes on in the background. So work must share no variable with the caller.
func Cleanup(ctx context.Context, work func(context.Context) error) error {
	run := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		return work(WithPoolTimeout(ctx, LeasePoolTimeout))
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

// Detached returns a context for work whose result the caller needs even if ctx has ended, such
// as finding out whether a commit was applied. It ends a second after ctx, or at the limit.
func Detached(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
	return detached, func() {
		stop()
		cancel()
	}
}
