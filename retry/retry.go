// Package retry runs a function again after a failure: a limited number of
// times, with exponential backoff and full jitter, within a context's deadline.
package retry

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// ErrExhausted is returned by [Policy.Wait] when no attempt is left.
var ErrExhausted = errors.New("retry: no attempts left")

// A Policy says how often to try, and how long to wait in between. A field that
// is not positive takes its default.
type Policy struct {
	// Attempts limits the attempts, the first included. The default is 3.
	Attempts int
	// Base is the longest first wait, which doubles after each failure. The
	// default is 10 ms.
	Base time.Duration
	// Cap is the longest wait. The default is 1 s.
	Cap time.Duration
}

// Do calls try until it succeeds, fails with an error that retryable rejects, or
// [Policy.Wait] allows no further attempt. It returns try's last error.
func (p Policy) Do(ctx context.Context, retryable func(error) bool, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if err == nil || !retryable(err) || p.Wait(ctx, failures) != nil {
			return err
		}
	}
}

// Wait sleeps for the backoff that follows the given number of failures, and
// returns nil if another attempt may start. It never sleeps for more than half
// of the time that ctx has left, so that the attempt has some too.
func (p Policy) Wait(ctx context.Context, failures int) error {
	if failures >= orDefault(p.Attempts, 3) {
		return ErrExhausted
	}
	limit := p.limit(failures)
	if deadline, ok := ctx.Deadline(); ok {
		limit = max(1, min(limit, time.Until(deadline)/2))
	}
	timer := time.NewTimer(1 + rand.N(limit)) // or a fake clock would never reach the deadline
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// limit is the longest wait after the given number of failures.
func (p Policy) limit(failures int) time.Duration {
	base, ceiling := orDefault(p.Base, 10*time.Millisecond), orDefault(p.Cap, time.Second)
	doublings := max(failures-1, 0)
	if base > ceiling>>doublings {
		return ceiling
	}
	return base << doublings
}

func orDefault[T int | time.Duration](v, fallback T) T {
	if v > 0 {
		return v
	}
	return fallback
}
