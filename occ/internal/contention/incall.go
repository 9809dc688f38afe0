package contention

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/session"
)

// On SQLite, a write in the background can fail one of the service's own statements with "database is
// locked". This file has the service's calls store the reports instead, as they end.

// canLeaveRoundToCall reports whether a round should wait for the next call to end. It cannot while
// calls may be stuck, which is when an operator needs the report.
func (r *Reporter) canLeaveRoundToCall() bool {
	return r.singleWriter && !slices.ContainsFunc(r.lines.Snapshot(), mayBeStuck)
}

// mayBeStuck reports whether a line has several calls, or one that has waited or had its turn for a while.
func mayBeStuck(l queue.Line) bool {
	if holdsUpNobody(l) {
		return false
	}
	return l.Members > 1 || time.Since(l.Opened) >= reportInterval
}

// NeedsCall reports whether a call that is ending should call ReportInCall. It should if a round has been
// left to it, or if the stored reports show turns and the last of them is over.
func (r *Reporter) NeedsCall() bool {
	if !r.singleWriter {
		return false
	}
	return r.leftToCall.Load() || r.showsTurns.Load() && r.lines.IsEmpty()
}

// ReportInCall stores a round of reports in a call's session, until ctx ends. A failure is none of that call's.
func (r *Reporter) ReportInCall(ctx context.Context, s session.Session) {
	if !r.beginRoundInCall(ctx, s) {
		return
	}
	defer r.endRound()
	r.leftToCall.Store(false)
	defer r.wake() // for the events that are still to come, and the end of the tally's period

	drafts := append(r.draftTurns(brieflyHeld), r.draftConflicts()...)
	for i := range drafts {
		drafts[i].origin.Session = drafts[i].origin.Session.InTransactionOf(s)
	}
	err := r.storeAll(ctx, drafts)
	if ctx.Err() == nil && r.callFailures.isWorthAWarning(err) {
		r.warn(ctx, "report busy rows", err)
	}
}

// beginRoundInCall does not wait in the caller's transaction, for which the other round may be waiting.
func (r *Reporter) beginRoundInCall(ctx context.Context, s session.Session) (begun bool) {
	if !s.Joined {
		return r.beginRound(ctx) == nil
	}
	select {
	case r.round <- struct{}{}:
		return true
	default:
		return false
	}
}

// brieflyHeld selects the lines that a call does not report. Another call would have to take that back.
func brieflyHeld(l queue.Line) bool { return !mayBeStuck(l) }
