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
// if their connection has no busy_timeout or, even with one, if their transaction began with a read.
// So there, the service's calls run the sweeps, and store the reports of contention too.

const (
	// sweepInterval is the time after which another sweep is due.
	sweepInterval = time.Minute
	// writesPerSweep is the most writes between two sweeps, so that a process which lives for less
	// than sweepInterval still deletes as much as it adds.
	writesPerSweep = driver.DeleteBatch
	// maxHousekeepingWait is the longest that a call waits for a sweep, or for a round of reports.
	maxHousekeepingWait = time.Second
	// callsPerSweep is how often in a row calls may fail to finish a sweep before it goes on in the background.
	callsPerSweep = 3
)

// sweeps holds what decides when a DB sweeps.
type sweeps struct {
	writes  atomic.Int64
	running atomic.Bool
	// leftToCall says that a sweep is due, which the next call that writes has to run.
	leftToCall atomic.Bool
	// unfinished counts the calls that have lacked the time for it.
	unfinished atomic.Int32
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
	db.countWrite(ctx, s)
	if !s.Joined {
		db.sweepIfLeftToCall(ctx, s)
	}
}

// countWrite is noteWrite for a call that limits its wait for locks. A sweep could wait for longer, so
// that is left to the call's end.
func (db *DB) countWrite(ctx context.Context, s session.Session) {
	writes := db.sweeps.writes.Add(1)
	switch {
	case writes == 1:
		db.startSweeping(ctx, s)
	case writes%writesPerSweep == 0:
		db.scheduleSweep(ctx, s.Pooled())
	}
}

// noteEndOfCall does the housekeeping that is left to the end of a call. In the caller's transaction that
// is all of it, and only after a write: to take SQLite's write lock any sooner would keep all other
// writers out while the decision runs.
func (db *DB) noteEndOfCall(ctx context.Context, s session.Session, outcome Outcome) {
	// After a failure the database may be locked, and the caller should hear of that soon.
	if outcome == OutcomeFailed || s.Joined && outcome != OutcomeCommitted {
		return
	}
	db.sweepIfLeftToCall(ctx, s)
	if db.contention.NeedsCall() {
		reportCtx, cancel := forHousekeeping(ctx)
		defer cancel()
		db.contention.ReportInCall(reportCtx, s)
	}
}

// sweepIfLeftToCall runs a sweep that is due, unless another call has taken that on.
func (db *DB) sweepIfLeftToCall(ctx context.Context, s session.Session) {
	isDue := db.sweeps.leftToCall.Load() && ctx.Err() == nil
	if !isDue || !db.sweeps.leftToCall.Swap(false) {
		return
	}
	if !s.Joined {
		db.sweepOnPool(ctx, s.Pooled())
		return
	}
	ctx, cancel := forHousekeeping(ctx)
	defer cancel()
	db.runSweep(ctx, s, db.sweepInCallersTx)
}

// forHousekeeping returns a context that leaves a call most of its time.
func forHousekeeping(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := maxHousekeepingWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4)
	}
	return context.WithTimeout(ctx, limit)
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

		// A review has to close when its time is up, even if no call comes.
		hasReviews := db.config.OnReview != nil || db.config.OnReviewClose != nil
		if db.traits.SingleWriter && hasReviews {
			db.runSweep(ctx, s, db.pooled().sweepReviews)
		}
		db.scheduleSweep(ctx, s) // only now, or a call would find a sweep at work and skip its own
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

// sweepOnPool runs as much of a sweep as a call has the time for.
func (db *DB) sweepOnPool(ctx context.Context, s session.Session) {
	finished := db.sweepBriefly(ctx, s)
	if !finished && db.sweeps.unfinished.Add(1) < callsPerSweep {
		db.sweeps.leftToCall.Store(true)
		return
	}
	db.sweeps.unfinished.Store(0)
	if !finished { // if no call ever had the time, the occ_ tables would grow without end
		db.sweepInBackground(ctx, s)
	}
}

// sweepBriefly sweeps on the pool while a call waits.
func (db *DB) sweepBriefly(ctx context.Context, s session.Session) (finished bool) {
	ctx, cancel := forHousekeeping(ctx)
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
