package occ

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file says when a DB sweeps. Only one that writes does so: before its first write, after every
// writesPerSweep writes, and once in each sweepInterval.
//
// With a database server, sweeps run in the background. On SQLite that would make occ a second writer
// in a service that has only one. The service's own statements would then fail with "database is locked"
// on a connection that has no busy_timeout, and on any in a transaction that has begun with a read.
// So there, the next call that writes does the housekeeping.

const (
	// sweepInterval is the time after which another sweep is due.
	sweepInterval = time.Minute
	// writesPerSweep is the most writes between two sweeps, so that a process which lives for less
	// than sweepInterval still deletes as much as it adds.
	writesPerSweep = driver.DeleteBatch
	// maxSweepWait is the longest that a call on the pool waits for a sweep.
	maxSweepWait = time.Second
)

// sweeps holds what decides when a DB sweeps.
type sweeps struct {
	writes  atomic.Int64
	running atomic.Bool
	// leftToCall says that a sweep is due, which the next call that writes has to run.
	leftToCall atomic.Bool
}

// writer returns the session of a call that writes, and sees to the housekeeping that is due.
func (db *DB) writer(ctx context.Context) (session.Session, error) {
	s, err := db.session(ctx)
	if err != nil {
		return s, err
	}
	db.noteWrite(ctx, s)
	return s, nil
}

// noteWrite counts a write that is about to be made, and sees to the housekeeping that is due.
func (db *DB) noteWrite(ctx context.Context, s session.Session) {
	writes := db.sweeps.writes.Add(1)
	switch {
	case writes == 1:
		db.startSweeping(ctx, s)
	case writes%writesPerSweep == 0:
		db.scheduleSweep(ctx, s.Pooled())
	}
	if !s.Joined {
		db.keepHouseInCall(ctx, s)
	}
}

// noteJoinedWrite sees to the housekeeping that is due, once a call has written in the caller's
// transaction. Any sooner, that would take SQLite's write lock for as long as the decision runs.
func (db *DB) noteJoinedWrite(ctx context.Context, s session.Session) {
	if db.traits.SingleWriter {
		// With the lock held it waits for nothing, and to interrupt it would end the transaction.
		db.keepHouseInCall(context.WithoutCancel(ctx), s)
	}
}

// keepHouseInCall does whatever has been left to a call.
func (db *DB) keepHouseInCall(ctx context.Context, s session.Session) {
	if db.sweeps.leftToCall.CompareAndSwap(true, false) {
		db.sweepInCall(ctx, s)
	}
	db.contention.ReportInCall(ctx, s)
}

// startSweeping sweeps before a DB's first write, for the sake of a process that exits soon after it,
// and starts the timer for the later sweeps.
func (db *DB) startSweeping(ctx context.Context, s session.Session) {
	if !s.Joined {
		db.sweepBriefly(ctx, s)
	}
	pooled := s.Pooled()
	db.poller.Go(ctx, func(ctx context.Context) { db.sweepRegularly(ctx, pooled) })
}

// sweepRegularly returns when ctx ends.
func (db *DB) sweepRegularly(ctx context.Context, s session.Session) {
	for {
		poll.Sleep(ctx, sweepInterval, nil)
		if ctx.Err() != nil {
			return
		}
		db.warn(ctx, "look for a standby", s.CheckStandby(ctx))
		db.scheduleSweep(ctx, s)

		// A review has to close when its time is up, even if no call comes.
		hasReviews := db.config.OnReview != nil || db.config.OnReviewClose != nil
		if db.traits.SingleWriter && hasReviews {
			db.runSweep(ctx, s, db.pooled().sweepReviews)
		}
	}
}

// scheduleSweep starts a sweep in the background or, on SQLite, leaves it to the next call.
func (db *DB) scheduleSweep(ctx context.Context, pooled session.Session) {
	if db.traits.SingleWriter {
		db.sweeps.leftToCall.Store(true)
		return
	}
	db.sweepInBackground(ctx, pooled)
}

func (db *DB) sweepInBackground(ctx context.Context, pooled session.Session) {
	db.poller.Go(ctx, func(ctx context.Context) { db.runSweep(ctx, pooled, db.pooled().sweep) })
}

// sweepInCall runs a sweep that has been left to a call.
func (db *DB) sweepInCall(ctx context.Context, s session.Session) {
	if s.Joined { // a write on the pool could wait for the caller's own transaction
		db.runSweep(ctx, s, db.sweepInCallersTx)
		return
	}
	finished := db.sweepBriefly(ctx, s)
	// If no call ever had the time for a sweep, the occ_ tables would grow without end.
	if !finished {
		db.sweepInBackground(ctx, s.Pooled())
	}
}

// sweepBriefly sweeps while a call waits, and leaves that call most of its time.
func (db *DB) sweepBriefly(ctx context.Context, s session.Session) (finished bool) {
	limit := maxSweepWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	db.runSweep(ctx, s, db.pooled().sweep)
	return ctx.Err() == nil
}

// runSweep runs a sweep or a part of one, unless another is at work.
func (db *DB) runSweep(ctx context.Context, s session.Session, sweep func(context.Context, session.Session) error) {
	if db.sweeps.running.Swap(true) {
		return
	}
	defer db.sweeps.running.Store(false)
	db.warn(ctx, "delete expired rows", sweep(ctx, s))
}
