package contention

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/session"
)

// On SQLite, a write in the background can fail one of the service's own statements with "database is
// locked". This file has the service's calls store the reports instead.

// canLeaveRoundToCall reports whether a round should wait for the next call. It cannot while calls may be
// stuck, but then the service has several writers anyway, or a turn's ticket is being renewed.
func (r *Reporter) canLeaveRoundToCall() bool {
	return r.singleWriter && !r.showsTurns.Load() && !slices.ContainsFunc(r.lines.Snapshot(), mayBeStuck)
}

// mayBeStuck reports whether a line has a call that waits, or a turn that has lasted.
func mayBeStuck(l queue.Line) bool {
	if holdsUpNobody(l) {
		return false
	}
	hasWaiter := l.Members > 1 || l.Turn == nil
	return hasWaiter || time.Since(l.Turn.Since) >= reportInterval
}

// ReportInCall stores the counts of conflicts, if a round has been left to the next call that writes.
// A failure is none of that call's, and leaves them to a later round.
func (r *Reporter) ReportInCall(ctx context.Context, s session.Session) {
	if !r.leftToCall.CompareAndSwap(true, false) {
		return
	}
	defer r.wake() // for the events that are still to come, and the end of the tally's period
	select {
	case r.round <- struct{}{}:
		defer func() { <-r.round }()
	default: // That round stores them, and may be waiting for the caller's own transaction.
		return
	}
	if !s.Joined { // in the caller's transaction, a statement that is interrupted would end that
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, flushTimeout)
		defer cancel()
	}
	drafts := r.draftConflicts()
	for i := range drafts {
		drafts[i].origin.Session = drafts[i].origin.Session.InTransactionOf(s)
	}
	_ = r.storeAll(ctx, drafts)
}
