package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ"
)

// A schedule gives each contender one block of time in each round.
type schedule struct {
	rounds int
	block  time.Duration
}

// A race interleaves contenders, so that whatever else slows the machine falls on all.
type race struct {
	schedule
	workers  int
	rows     int // each operation is on a random one of them, or for 0 on its worker's own
	distance time.Duration
}

// A score is what a race found out about a contender.
type score struct {
	contender
	seconds sample // for an operation, in each round
	gaveUp  int
	// These are for an operation too. trips is NaN where there is no wire.
	trips, allocations, bytes float64
}

// against gives the ratios of s's time to base's, round by round.
func (s *score) against(base *score) sample { return s.seconds.over(base.seconds) }

// scale multiplies what an operation has cost.
func (s *score) scale(factor float64) {
	for round := range s.seconds {
		s.seconds[round] *= factor
	}
	s.trips *= factor
	s.allocations *= factor
	s.bytes *= factor
}

// order returns a round's order of n contenders. It rotates, and each lap runs the
// other way, so that none always comes first or always follows the same one.
func order(n, round int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = (i + round) % n
	}
	if round/n%2 == 1 {
		slices.Reverse(list)
	}
	return list
}

func (r race) run(ctx context.Context, contenders ...contender) (_ []*score, err error) {
	var far *client
	if r.distance > 0 {
		if far, err = connect(ctx, contenders[0].db.url, link{distance: r.distance}); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, far.close()) }()
	}
	scores, operations := make([]*score, len(contenders)), make([]operation, len(contenders))
	for i, c := range contenders {
		scores[i] = &score{contender: c}
		if operations[i], err = r.warm(ctx, scores[i], cmp.Or(far, c.db.client)); err != nil {
			return nil, err
		}
	}
	done := make([]float64, len(contenders))
	for round := range r.rounds {
		for _, i := range order(len(contenders), round) {
			s := scores[i]
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			n, seconds, err := r.runBlock(ctx, s, operations[i])
			if err != nil {
				return nil, err
			}
			runtime.ReadMemStats(&after)
			s.seconds = append(s.seconds, seconds)
			s.allocations += float64(after.Mallocs - before.Mallocs)
			s.bytes += float64(after.TotalAlloc - before.TotalAlloc)
			done[i] += float64(n)
		}
	}
	for i, s := range scores {
		s.allocations, s.bytes = s.allocations/done[i], s.bytes/done[i]
		if err := r.countTrips(ctx, s); err != nil {
			return nil, err
		}
	}
	return scores, nil
}

// untimedBlock is the longest block that only warms a contender up, or counts its round trips.
const untimedBlock = 200 * time.Millisecond

// warm opens a contender, and has it make its connections and prepare its statements.
func (r race) warm(ctx context.Context, s *score, c *client) (operation, error) {
	r.block = min(r.block, untimedBlock)
	op, err := s.open(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	if s.updates > 1 { // too long to run for nothing, so its open has warmed it up
		return op, nil
	}
	if r.workers > 1 {
		if _, _, err := (race{workers: 1, rows: r.rows}).runBlock(ctx, s, op); err != nil {
			return nil, err
		}
	}
	_, _, err = r.runBlock(ctx, s, op)
	return op, err
}

// countTrips makes a pass of its own, so that the timed connections are not wrapped.
func (r race) countTrips(ctx context.Context, s *score) (err error) {
	if s.db.name == sqlite.name || r.distance > 0 {
		s.trips = math.NaN()
		return nil
	}
	var trips atomic.Int64
	c, err := connect(ctx, s.db.url, link{trips: &trips})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	op, err := r.warm(ctx, s, c)
	if err != nil {
		return err
	}
	trips.Store(0)
	r.block = min(r.block, untimedBlock)
	n, _, err := r.runBlock(ctx, s, op)
	s.trips = float64(trips.Load()) / float64(n)
	return err
}

// runBlock keeps the workers busy for a block, and for one operation at least.
// It returns how many operations succeeded, and the time from one to the next.
func (r race) runBlock(ctx context.Context, s *score, op operation) (n int, seconds float64, err error) {
	var (
		mu      sync.Mutex
		counted int
		elapsed time.Duration
	)
	pprof.Do(ctx, pprof.Labels("contender", s.name), func(ctx context.Context) {
		start := time.Now()
		err = together(r.workers, func(worker int) error {
			for {
				id := int64(worker)
				if r.rows > 0 {
					id = rand.Int64N(int64(r.rows))
				}
				err := op(ctx, 1+id)
				if err != nil && !errors.Is(err, occ.ErrConflict) {
					return err
				}
				now := time.Since(start)
				mu.Lock()
				if err != nil {
					s.gaveUp++
				} else {
					n++
					// On SQLite the clock stops at the first success past the block's end, since the
					// workers that are left may sleep in its busy handler while the database is idle.
					if elapsed < r.block || counted == 0 || s.db.name != sqlite.name {
						counted, elapsed = n, now
					}
				}
				mu.Unlock()
				if now >= r.block {
					return nil
				}
			}
		})
	})
	s.db.book(n*s.updates, s.writes)
	if err == nil && n == 0 {
		err = errors.New("nothing succeeded in a whole block")
	}
	if err != nil {
		return 0, 0, fmt.Errorf("%s: %w", s.name, err)
	}
	return n, elapsed.Seconds() / float64(counted), nil
}

// together runs fn on n goroutines, and returns the first error.
func together(n int, fn func(i int) error) (first error) {
	var (
		group sync.WaitGroup
		once  sync.Once
	)
	for i := range n {
		group.Go(func() {
			if err := fn(i); err != nil {
				once.Do(func() { first = err })
			}
		})
	}
	group.Wait()
	return first
}
