package poll

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/fake"
)

const pollEvery = 200 * time.Millisecond

// An idler has waiters that each poll under a batch key of their own.
type idler struct {
	Batcher[int, bool]
	roundTrips atomic.Int64
}

func (d *idler) poll(ctx context.Context, key string, cost Cost) error {
	query := func(_ context.Context, items []int) ([]bool, error) {
		d.roundTrips.Add(int64(cost.RoundTrips))
		return make([]bool, len(items)), nil
	}
	_, err := d.Do(ctx, Request[int, bool]{BatchKey: key, Within: pollEvery, Query: query, Cost: cost})
	return err
}

// start adds waiters that poll until ctx ends.
func (d *idler) start(ctx context.Context, waiters int, cost Cost) {
	for n := range waiters {
		go func() {
			for err := error(nil); err == nil; {
				err = d.poll(ctx, fmt.Sprint(cost.Group, n), cost)
			}
		}()
	}
}

// slowestPoll returns the longest that one more waiter waits for a poll.
func (d *idler) slowestPoll(t *testing.T, cost Cost) (slowest time.Duration) {
	for range 20 {
		began := time.Now()
		fake.Is(t, d.poll(t.Context(), "timed", cost), nil)
		slowest = max(slowest, time.Since(began))
	}
	return slowest
}

func withIdler(t *testing.T, test func(*testing.T, *idler)) {
	synctest.Test(t, func(t *testing.T) {
		d := &idler{Batcher: Batcher[int, bool]{Poller: New()}}
		defer d.Close()
		test(t, d)
	})
}

func TestIdleQueriesThatCannotBeBatchedShareOneRate(t *testing.T) {
	withIdler(t, func(t *testing.T, d *idler) {
		d.start(t.Context(), 500, Cost{RoundTrips: 4, Group: "claims"})
		d.start(t.Context(), 500, Cost{RoundTrips: 1, Group: "rows"})
		time.Sleep(pollEvery / 2)
		for second := range 10 {
			time.Sleep(time.Second)
			if sent := d.roundTrips.Swap(0); sent < 70 || sent > 100 {
				t.Fatalf("second %d had %d round trips", second, sent)
			}
		}
	})
}

func TestAFewIdleWaitersAreServedWithinAQuarterOfASecond(t *testing.T) {
	withIdler(t, func(t *testing.T, d *idler) {
		cost := Cost{RoundTrips: 4}
		d.start(t.Context(), 4, cost)
		fake.Equal(t, "in time", d.slowestPoll(t, cost) <= 250*time.Millisecond, true)
	})
}

func TestManyIdleWaitersDelayAnotherGroupByOneQueryAndAnExemptOneNotAtAll(t *testing.T) {
	withIdler(t, func(t *testing.T, d *idler) {
		d.start(t.Context(), 1000, Cost{RoundTrips: 4, Group: "claims"})
		fake.Equal(t, "exempt", d.slowestPoll(t, Cost{}), pollEvery)
		const oneQuery = 4 * time.Second / idleRate
		fake.Equal(t, "another group", d.slowestPoll(t, Cost{RoundTrips: 1, Group: "rows"}) <= pollEvery+2*oneQuery, true)
	})
}

func TestIdleWaitersThatLeaveDoSoAtOnceAndCostTheNextNothing(t *testing.T) {
	withIdler(t, func(t *testing.T, d *idler) {
		ctx, cancel := context.WithCancel(t.Context())
		cost := Cost{RoundTrips: 4}
		d.start(ctx, 1000, cost)
		time.Sleep(time.Second)
		cancel()
		synctest.Wait()
		fake.Equal(t, "batches", len(d.batches), 0)
		fake.Equal(t, "the next one's wait", d.slowestPoll(t, cost), pollEvery)
	})
}

func TestCloseEndsTheWaitForAnIdleTurn(t *testing.T) {
	withIdler(t, func(t *testing.T, d *idler) {
		fake.Equal(t, "the first goes", d.AwaitIdleTurn(t.Context(), Cost{RoundTrips: 1000 * idleRate}), true)
		time.AfterFunc(time.Second, d.Close)
		fake.Equal(t, "the second goes", d.AwaitIdleTurn(t.Context(), Cost{RoundTrips: 1}), false)
		fake.Is(t, d.poll(t.Context(), "", Cost{RoundTrips: 1}), failure.ErrClosed)
	})
}
