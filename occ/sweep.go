package occ

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	sweepInterval = time.Minute
	// batch is the LIMIT of the queries that delete.
	batch = 500
	// sweepAfter is the number of writes that pay for a sweep, so that a process which
	// lives for less than sweepInterval still deletes as much as it adds.
	sweepAfter = batch
	// keepClosed is how long a closed review, which has no values, outlives its expiry.
	keepClosed = 30 * 24 * time.Hour
)

// sweeps says when a DB deletes what has expired.
type sweeps struct {
	writes  atomic.Int64
	running atomic.Bool
}

// writer returns the session of a call that writes, and sees to the sweeps.
func (db *DB) writer(ctx context.Context) (session.Session, error) {
	s, err := db.session(ctx)
	if err != nil {
		return s, err
	}
	db.noteWrite(ctx, s)
	return s, nil
}

// noteWrite starts a sweep if one is due.
func (db *DB) noteWrite(ctx context.Context, s session.Session) {
	switch n := db.sweeps.writes.Add(1); {
	case n == 1:
		if !s.Joined {
			soon, cancel := context.WithTimeout(ctx, firstSweepLimit(ctx))
			db.sweep(soon, s)
			cancel()
		}
		db.poller.Go(ctx, func(ctx context.Context) {
			for poll.Sleep(ctx, sweepInterval, nil); ctx.Err() == nil; poll.Sleep(ctx, sweepInterval, nil) {
				db.warn(ctx, "look for a standby", s.Pooled().CheckStandby(ctx))
				db.sweep(ctx, s.Pooled())
			}
		})
	case n%sweepAfter == 0:
		db.poller.Go(ctx, func(ctx context.Context) { db.sweep(ctx, s.Pooled()) })
	}
}

// firstSweepLimit bounds the sweep that a DB's first call waits for, which must leave that call
// most of its time.
func firstSweepLimit(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(time.Second, time.Until(deadline)/4)
	}
	return time.Second
}

// sweep deletes all that has expired, unless another sweep is at it.
func (db *DB) sweep(ctx context.Context, s session.Session) {
	if db.sweeps.running.Swap(true) {
		return
	}
	defer db.sweeps.running.Store(false)

	// These come first: a review must not outlive the key that has superseded it.
	err := inTurn(ctx, review.NewSweep(s, review.Superseded).Next)
	if err == nil {
		// A rejected review is the answer to its key for as long as that lasts.
		reviewAge := max(keepClosed, db.config.KeyTTL).Microseconds()
		deletes := deleting(s, new(int64),
			func(store driver.Store) (int64, error) { return store.DeleteExpiredKeys(ctx) },
			func(store driver.Store) (int64, error) { return store.DeleteExpiredRequests(ctx) },
			func(store driver.Store) (int64, error) { return store.DeleteExpiredTickets(ctx) },
			func(store driver.Store) (int64, error) { return store.DeleteExpiredLeases(ctx) },
			func(store driver.Store) (int64, error) { return store.DeleteOldReviews(ctx, reviewAge) },
		)
		err = inTurn(ctx, slices.Insert(deletes, 0, review.NewSweep(s, review.Expired).Next)...)
	}
	db.warn(ctx, "delete expired rows", err)
}

// A batchJob does one batch of some work, and reports whether there may be more.
type batchJob = func(context.Context) (more bool, _ error)

// inTurn runs a batch of each job, round and round, so that a long one holds up no other.
func inTurn(ctx context.Context, jobs ...batchJob) error {
	for len(jobs) > 0 {
		more, err := jobs[0](ctx)
		if err != nil {
			return err
		}
		if more {
			jobs = append(jobs, jobs[0])
		}
		jobs = jobs[1:]
	}
	return nil
}

// deleting makes jobs of queries that delete a batch. They add the rows that they delete to total.
func deleting(s session.Session, total *int64, queries ...func(driver.Store) (int64, error)) (jobs []batchJob) {
	for _, query := range queries {
		jobs = append(jobs, func(ctx context.Context) (bool, error) {
			// At READ COMMITTED, InnoDB locks no gaps, which would hold up inserts.
			n, err := session.Query(ctx, s, driver.Isolated, query)
			if err != nil {
				return false, err
			}
			*total += n
			return n >= batch, nil
		})
	}
	return jobs
}

// deleteAll runs queries that delete a batch, in turn, until none finds a full one.
func deleteAll(ctx context.Context, s session.Session, queries ...func(driver.Store) (int64, error)) (total int64, _ error) {
	err := inTurn(ctx, deleting(s, &total, queries...)...)
	return total, err
}
