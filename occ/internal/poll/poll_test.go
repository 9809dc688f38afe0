package poll

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/fake"
)

// A doubler answers a number with its double, in a millisecond. Synctest fails a test that
// leaves a goroutine behind, so each shows too that an idle poller has none.
type doubler struct {
	Batcher[int, int]
	queries, running, overlaps atomic.Int64
}

func newDoubler() *doubler { return &doubler{Batcher: Batcher[int, int]{Poller: New()}} }

func (d *doubler) work(ctx context.Context, took time.Duration) error {
	if d.queries.Add(1); d.running.Add(1) > 1 {
		d.overlaps.Add(1)
	}
	defer d.running.Add(-1)
	Sleep(ctx, took, nil)
	return ctx.Err()
}

func (d *doubler) ask(ctx context.Context, batchKey string, n int, within time.Duration) (int, error) {
	return d.Do(ctx, Request[int, int]{BatchKey: batchKey, Item: n, Within: within, Query: func(ctx context.Context, ns []int) (doubles []int, _ error) {
		for _, n := range ns {
			doubles = append(doubles, 2*n)
		}
		return doubles, d.work(ctx, time.Millisecond)
	}})
}

func TestOneQueryAnswersABatchAsSoonAsAnyAnswerIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := newDoubler(), time.Now()
		var wg sync.WaitGroup
		for n := range 100 {
			wg.Go(func() {
				if got, err := d.ask(t.Context(), "", n, time.Duration(100-n)*time.Second); got != 2*n || err != nil {
					t.Errorf("%d was answered with %d, %v", n, got, err)
				}
			})
			synctest.Wait()
		}
		wg.Wait()
		fake.Equal(t, "queries", d.queries.Load(), 1)
		fake.Equal(t, "the time", time.Since(began), time.Second+time.Millisecond)
	})
}

func TestBatchesAndUserQueriesTakeTurnsUnlessABatcherIsEager(t *testing.T) {
	for _, eager := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := newDoubler()
			d.Eager = eager
			var wg sync.WaitGroup
			for _, batchKey := range []string{"a", "b", "c"} {
				wg.Go(func() { _, _ = d.ask(t.Context(), batchKey, 1, 0) })
				wg.Go(func() { _ = d.RunUserQuery(t.Context(), func() error { return d.work(t.Context(), time.Millisecond) }) })
			}
			wg.Wait()
			fake.Equal(t, "queries", d.queries.Load(), 6)
			fake.Equal(t, "some overlapped", d.overlaps.Load() > 0, eager)
		})
	}
}

func TestAnAnswerComesFromAQueryThatStartsAfterItsRequestAndThePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := newDoubler(), time.Now()
		d.Pause = func([]int) time.Duration { return time.Second }
		go func() { _, _ = d.ask(t.Context(), "", 1, 0) }()
		synctest.Wait()
		_, err := d.ask(t.Context(), "", 2, 0)
		fake.Is(t, err, nil)
		fake.Equal(t, "the time", time.Since(began), time.Second+time.Millisecond)
		d.Close()
	})
}

func TestAWaiterThatLeavesNeitherCancelsAQueryNorCausesOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		for range 20 { // the query is run under any one waiter's values
			brief, cancel := context.WithTimeout(t.Context(), time.Second+time.Microsecond)
			go func() { _, _ = d.ask(brief, "", 1, time.Second) }()
			_, err := d.ask(t.Context(), "", 2, time.Second)
			fake.Is(t, err, nil)
			cancel()
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := d.ask(brief, "", 1, time.Minute)
		fake.Is(t, err, context.DeadlineExceeded)
		synctest.Wait()
		fake.Equal(t, "batches", len(d.batches), 0)
		fake.Equal(t, "queries", d.queries.Load(), 20)
	})
}

func TestARequestIsRepeatedUntilItsAnswerWillDoOrItsCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		counting := Request[int, int]{
			Within: time.Second,
			Until:  func(queries int) bool { return queries == 3 },
			Query: func(ctx context.Context, _ []int) ([]int, error) {
				err := d.work(ctx, time.Millisecond)
				return []int{int(d.queries.Load())}, err
			},
		}
		began := time.Now()
		answer, err := d.Do(t.Context(), counting)
		fake.Is(t, err, nil)
		fake.Equal(t, "the answer", answer, 3)
		fake.Equal(t, "the time", time.Since(began), 3*(time.Second+time.Millisecond))

		duringQuery, cancel := context.WithTimeout(t.Context(), time.Second+time.Microsecond)
		defer cancel()
		_, err = d.Do(duringQuery, counting)
		fake.Is(t, err, context.DeadlineExceeded)
		time.Sleep(time.Minute)
		fake.Equal(t, "queries", d.queries.Load(), 4)
	})
}

func TestAQueryThatHangsOrPanicsFailsOnlyItsOwnRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		for want, query := range map[error]func(context.Context, []int) ([]int, error){
			context.DeadlineExceeded: func(ctx context.Context, _ []int) ([]int, error) { return nil, d.work(ctx, time.Hour) },
			errPanicked:              func(context.Context, []int) ([]int, error) { panic("a scanner") },
		} {
			_, err := d.Do(t.Context(), Request[int, int]{Query: query})
			fake.Is(t, err, want)
			_, err = d.ask(t.Context(), "", 1, 0)
			fake.Is(t, err, nil)
		}
	})
}

func TestABatcherWaitsForOneUserQueryAndASecondAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := newDoubler(), time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 50 {
			go func() { _ = d.RunUserQuery(ctx, func() error { return d.work(ctx, time.Hour) }) }()
		}
		synctest.Wait()
		_, err := d.ask(t.Context(), "", 1, 0)
		fake.Is(t, err, nil)
		fake.Equal(t, "the time", time.Since(began), time.Second+time.Millisecond)
	})
}

func TestCloseEndsAllWorkAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, asked := newDoubler(), make(chan error)
		var ended atomic.Bool
		d.Go(t.Context(), func(ctx context.Context) {
			<-ctx.Done()
			time.Sleep(time.Second)
			ended.Store(true)
		})
		go func() {
			_, err := d.ask(t.Context(), "", 1, time.Hour)
			asked <- err
		}()
		synctest.Wait()
		d.Close()
		fake.Equal(t, "the work has ended", ended.Load(), true)
		_, err := d.ask(t.Context(), "", 1, 0)
		fake.Equal(t, "both find it closed", errors.Is(<-asked, failure.ErrClosed) && errors.Is(err, failure.ErrClosed), true)
		d.Run(t.Context(), func(context.Context) { t.Error("work has started") })
	})
}

func TestANotificationReachesItsOwnListenersUntilTheyStop(t *testing.T) {
	var (
		b     Notifier[string]
		heard [3]int
		stops []func()
	)
	for i, key := range []string{"a", "a", "b"} {
		stops = append(stops, b.Listen(key, func() { heard[i]++ }))
	}
	for _, stop := range stops {
		b.Notify("a")
		stop()
	}
	fake.Equal(t, "notifications", heard, [3]int{1, 2, 0})
	fake.Equal(t, "keys that are kept", len(b.listeners), 0)
}
