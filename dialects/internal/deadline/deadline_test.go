package deadline

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAResultIsWaitedForBrieflyAfterTheContextAndThenDiscarded(t *testing.T) {
	for takes, inTime := range map[time.Duration]bool{0: true, time.Second + Grace/2: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			discarded := make(chan int, 1)
			began := time.Now()
			value, err := AwaitValue(ctx, func() (int, error) {
				time.Sleep(takes)
				return 7, nil
			}, func(late int) { discarded <- late })

			if took := time.Since(began); took != min(takes, time.Second+Grace) {
				t.Errorf("it waited %v for a function that takes %v", took, takes)
			}
			if inTime && (value != 7 || err != nil) {
				t.Errorf("got %d and the error %v", value, err)
			}
			if !inTime && (!errors.Is(err, context.DeadlineExceeded) || <-discarded != 7) {
				t.Errorf("got the error %v", err)
			}
		})
	}
}
