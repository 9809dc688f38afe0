package occ

import (
	"context"
	"errors"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file says what a sweep does: it closes the reviews that have ended by themselves, and deletes what
// has expired from the occ_ tables. housekeeping.go says when one runs.

const (
	// closedReviewRetention is how long a closed review, which has no values, outlives its expiry.
	closedReviewRetention = 30 * 24 * time.Hour
	// sweptEffectTimeout limits the time that Config.OnReviewClose gets for one review in a sweep.
	sweptEffectTimeout = 30 * time.Second
)

// sweep does all that is due, on the pool.
func (db *DB) sweep(ctx context.Context, s session.Session) error {
	// These come first: a review must not outlive the idempotency key that has superseded it.
	if err := inTurn(ctx, db.closingJob(s, review.Superseded)); err != nil {
		return err
	}
	jobs := []batchJob{db.closingJob(s, review.Expired)}
	jobs = append(jobs, db.deletingJobs(ctx, s)...)
	jobs = append(jobs, indexingJob(s))
	return inTurn(ctx, jobs...)
}

// sweepReviews is the part of a sweep that closes and indexes reviews. It writes only if one has ended.
func (db *DB) sweepReviews(ctx context.Context, s session.Session) error {
	return inTurn(ctx, db.closingJob(s, review.Superseded), db.closingJob(s, review.Expired), indexingJob(s))
}

// sweepInCallersTx is the part of a sweep that deletes. It closes no review, since the effect of that must
// not depend on the caller's commit, and extends the keys that such reviews still need.
//
// To interrupt a statement would end the transaction, so it looks at ctx only between batches. However little
// time is left, it deletes one batch of each kind.
func (db *DB) sweepInCallersTx(ctx context.Context, s session.Session) error {
	uninterrupted := context.WithoutCancel(ctx)
	if err := inTurn(uninterrupted, keepingJob(s)); err != nil {
		return err
	}
	jobs := db.deletingJobs(uninterrupted, s)
	for i, job := range jobs {
		jobs[i] = repeatedUntil(ctx, job)
	}
	return inTurn(uninterrupted, jobs...)
}

// deletingJobs returns a job for each kind of record that expires.
func (db *DB) deletingJobs(ctx context.Context, s session.Session) []batchJob {
	// A rejected review is the answer to its key for as long as that lasts.
	reviewAge := max(closedReviewRetention, db.config.KeyTTL).Microseconds()
	leaseAge := lease.ClaimRetention.Microseconds()
	deleting := func(query func(driver.Store) (int64, error)) batchJob { return deletingJob(s, query, new(int64)) }
	return []batchJob{
		deleting(func(store driver.Store) (int64, error) { return store.DeleteExpiredKeys(ctx) }),
		deleting(func(store driver.Store) (int64, error) { return store.DeleteExpiredRequests(ctx) }),
		deleting(func(store driver.Store) (int64, error) { return store.DeleteExpiredTickets(ctx) }),
		deleting(func(store driver.Store) (int64, error) { return store.DeleteExpiredReports(ctx) }),
		deleting(func(store driver.Store) (int64, error) { return store.DeleteExpiredLeases(ctx, leaseAge) }),
		deleting(func(store driver.Store) (int64, error) { return store.DeleteOldReviews(ctx, reviewAge) }),
		deleting(func(store driver.Store) (int64, error) { return store.DeleteOldReviewTerms(ctx, reviewAge) }),
	}
}

func indexingJob(s session.Session) batchJob {
	return func(ctx context.Context) (bool, error) { return review.IndexBatch(ctx, s) }
}

// keepingJob returns the job that extends the keys which have superseded reviews, for a sweep that
// leaves those reviews unclosed.
func keepingJob(s session.Session) batchJob {
	sweep := review.NewSweep(s, review.Superseded)
	return func(ctx context.Context) (bool, error) {
		due, more, err := sweep.Next(ctx)
		if err != nil {
			return false, err
		}
		return more, review.KeepSuperseded(ctx, s, due)
	}
}

// closingJob returns the job that closes the reviews which have expired, or those which have been superseded.
func (db *DB) closingJob(s session.Session, state string) batchJob {
	sweep := review.NewSweep(s, state)
	return func(ctx context.Context) (bool, error) {
		due, more, err := sweep.Next(ctx)
		if len(due) == 0 || err != nil {
			return more, err
		}
		var unclosed []review.Review
		if db.config.OnReviewClose == nil {
			unclosed, err = db.closeTogether(ctx, s, due)
		} else {
			unclosed, err = db.closeEach(ctx, due)
		}
		if err != nil {
			return false, err
		}
		return more, review.KeepSuperseded(ctx, s, unclosed)
	}
}

// closeTogether closes a sweep's reviews in one statement, and returns those that it must leave.
func (db *DB) closeTogether(ctx context.Context, s session.Session, due []review.Review) (unclosed []review.Review, _ error) {
	var (
		closing []review.Review
		ids     [][]byte
	)
	for _, r := range due {
		if db.isLeftToOthers(&r) {
			unclosed = append(unclosed, r)
			continue
		}
		closing = append(closing, r)
		ids = append(ids, r.ID)
	}
	if err := review.CloseBatch(ctx, s, closing); err != nil {
		return nil, err
	}
	db.notifyReviewClosed(ids...)
	return unclosed, nil
}

// closeEach closes each of a sweep's reviews in a transaction of its own, so that an effect which
// fails holds up no other. It returns those that are still unclosed.
func (db *DB) closeEach(ctx context.Context, due []review.Review) (unclosed []review.Review, _ error) {
	for _, r := range due {
		if !db.closeSwept(ctx, &r) {
			unclosed = append(unclosed, r)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return unclosed, nil
}

// closeSwept closes a review for a sweep, and reports whether it could.
func (db *DB) closeSwept(sweepCtx context.Context, r *review.Review) (closed bool) {
	ctx, cancel := context.WithTimeout(contextOf(r), sweptEffectTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(sweepCtx, cancel)
	defer stopWatching()

	if _, ok := db.trySettings(ctx); !ok && r.Settings == nil {
		db.warn(sweepCtx, describeClosing(r), errors.New("Config.Settings panics on a context that has only a tenant"))
		return false
	}
	s, err := db.session(ctx)
	if err == nil {
		closed = db.tryToCloseDue(ctx, s, r)
	}
	if !closed && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = errors.New("Config.OnReviewClose ran out of time")
	}
	db.warn(sweepCtx, describeClosing(r), err)
	return closed
}

// A batchJob does one batch of some work, and reports whether there may be more.
type batchJob = func(context.Context) (more bool, _ error)

// inTurn runs a batch of each job, round and round, so that a long one holds up no other. A job that
// fails is dropped, and the others go on. The error is that of the first.
func inTurn(ctx context.Context, jobs ...batchJob) (firstErr error) {
	for len(jobs) > 0 {
		job := jobs[0]
		jobs = jobs[1:]
		more, err := job(ctx)
		if firstErr == nil {
			firstErr = err
		}
		// A failure that was worth retrying has outlasted its retries, and the next job would meet it too.
		if err != nil && (ctx.Err() != nil || failure.IsTransient(err)) {
			return err
		}
		if more && err == nil {
			jobs = append(jobs, job)
		}
	}
	return firstErr
}

// repeatedUntil returns a job that asks for no further batch once a context has ended.
func repeatedUntil(end context.Context, job batchJob) batchJob {
	return func(ctx context.Context) (bool, error) {
		more, err := job(ctx)
		return more && end.Err() == nil, err
	}
}

// deletingJob makes a job of a query that deletes a batch. It adds the rows that it deletes to total.
func deletingJob(s session.Session, query func(driver.Store) (int64, error), total *int64) batchJob {
	return func(ctx context.Context) (bool, error) {
		// At READ COMMITTED, InnoDB locks no gaps, which would hold up inserts.
		deleted, err := session.Query(ctx, s, driver.Isolated, query)
		if err != nil {
			return false, err
		}
		*total += deleted
		return deleted >= driver.DeleteBatch, nil
	}
}

// deleteAll runs queries that delete a batch, in turn, until none finds a full one.
func deleteAll(ctx context.Context, s session.Session, queries ...func(driver.Store) (int64, error)) (total int64, _ error) {
	jobs := make([]batchJob, len(queries))
	for i, query := range queries {
		jobs[i] = deletingJob(s, query, &total)
	}
	err := inTurn(ctx, jobs...)
	return total, err
}
