package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/retry"
)

var errBusy = errors.New("busy")

func isBusy(err error) bool { return errors.Is(err, errBusy) }

func ExamplePolicy_Do() {
	calls := 0
	err := retry.Policy{Attempts: 5, Base: time.Millisecond}.Do(context.Background(), isBusy, func() error {
		if calls++; calls < 3 {
			return errBusy
		}
		return nil
	})
	fmt.Println(calls, err)
	// Output: 3 <nil>
}

func TestDoStopsAtTheLimitOrAtAnErrorThatIsNotRetryable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for failure, want := range map[error]int{errBusy: 3, errors.New("fatal"): 1} {
			calls := 0
			err := retry.Policy{}.Do(t.Context(), isBusy, func() error { calls++; return failure })
			if calls != want || !errors.Is(err, failure) {
				t.Errorf("%v: %d calls, and error %v", failure, calls, err)
			}
		}
	})
}

func TestWaitsFillARangeThatDoublesUpToTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Attempts: math.MaxInt, Base: time.Second, Cap: 5 * time.Second}
		for failures, limit := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 4: 5 * time.Second, 1000: 5 * time.Second} {
			shortest, longest := limit, time.Duration(0)
			for range 500 {
				start := time.Now()
				if err := p.Wait(t.Context(), failures); err != nil {
					t.Fatal(err)
				}
				shortest, longest = min(shortest, time.Since(start)), max(longest, time.Since(start))
			}
			if shortest > limit/10 || longest < limit*9/10 || longest > limit {
				t.Errorf("after %d failures: waits from %v to %v, want 0 to %v", failures, shortest, longest, limit)
			}
		}
	})
}

func TestAWaitLeavesTimeBeforeTheDeadlineAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Base: time.Hour, Cap: time.Hour}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		start := time.Now()
		if err := p.Wait(ctx, 1); err != nil || time.Since(start) > time.Second/2 {
			t.Errorf("waited %v, with error %v", time.Since(start), err)
		}
		cancel()
		if err := p.Wait(ctx, 1); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
