package session

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/retry"
)

// RetryFor is how long transient errors, such as deadlocks and lost connections, are retried.
const RetryFor = 30 * time.Second

// Backoff spaces those retries.
var Backoff = retry.Policy{Attempts: math.MaxInt, Base: 2 * time.Millisecond, Cap: 200 * time.Millisecond}

// Retry takes the error of a first call of try, and calls it again for as long as the error is
// transient. RetryFor counts from since or, if that is zero, from now.
//
// It never repeats a write that may have committed. Nor does it repeat a part of a larger
// transaction, which only that transaction's owner can start again.
func (s Session) Retry(ctx context.Context, since time.Time, err error, try func() error) error {
	inLargerTransaction := s.Joined || s.inside != nil
	if err == nil || inLargerTransaction {
		return err
	}
	if since.IsZero() {
		since = time.Now()
	}
	for failures := 1; isSafeToRetry(err) && time.Since(since) < RetryFor; failures++ {
		if ended := Backoff.Wait(ctx, failures); ended != nil {
			return errors.Join(ended, err)
		}
		err = try()
	}
	return err
}

func isSafeToRetry(err error) bool { return failure.IsTransient(err) && !failure.InDoubt(err) }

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
