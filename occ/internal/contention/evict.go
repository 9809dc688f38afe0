package contention

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// noticeTTL is how long the notice of an eviction lasts.
	noticeTTL = time.Minute
	// longTurn is the age from which a process asks whether a turn has been evicted. Most end sooner.
	longTurn = reportInterval / 2
	// clockStep is more than any engine's clock rounds a time by.
	clockStep = 2 * time.Millisecond
)

// noticesOf returns the queue in occ_turns whose tickets are the notices of a row's evictions. Nobody
// waits in it.
func noticesOf(s session.Session, id row.ID) dbformat.QueueID {
	return s.QueueOf(row.Ref{ID: id}, "evicted")
}

// An Eviction ends the turns that calls have on one row.
//
// A turn is held twice. To delete its ticket lets other processes go on at once. The calls behind the
// holder in its own process wait in memory, and go on when their Reporter has found the notice.
type Eviction struct {
	notices dbformat.QueueID
	tickets []driver.Ticket
	began   time.Time
}

// NewEviction prepares an eviction from a row. Tickets are those that are first in its queues.
func NewEviction(s session.Session, id row.ID, tickets []driver.Ticket) Eviction {
	return Eviction{notices: noticesOf(s, id), tickets: tickets, began: time.Now()}
}

// Statements returns what the commit of the eviction has to send.
func (e Eviction) Statements() []commit.Fence {
	holder := dbformat.NewID()
	leaveNotice := func(ctx context.Context, store driver.Store) error {
		return store.InsertTicket(ctx, e.notices[:], e.began.UnixNano(), holder, noticeTTL.Microseconds())
	}
	statements := []commit.Fence{{Query: leaveNotice}}
	for _, t := range e.tickets {
		deleteTicket := func(ctx context.Context, store driver.Store) error {
			return store.DeleteTickets(ctx, [][]byte{t.Queue}, [][]byte{t.Holder})
		}
		statements = append(statements, commit.Fence{Query: deleteTicket})
	}
	return statements
}

// EndTurns spares the Reporter's own process the wait for the notice of an eviction that has committed.
func (r *Reporter) EndTurns(s session.Session, e Eviction) {
	for _, l := range r.lines.Snapshot() {
		// With another batch key, the same name may be that of a row in another schema.
		isOfRow := l.Session.BatchKey == s.BatchKey && noticesOf(l.Session, l.ID) == e.notices
		if isOfRow && l.Turn != nil && l.Turn.Since.Before(e.began) {
			l.Turn.End()
		}
	}
}

// endEvictedTurns ends each of the process's turns that is older than an eviction from its row.
func (r *Reporter) endEvictedTurns(ctx context.Context) (firstErr error) {
	byBatchKey := map[string][]queue.Line{}
	for _, l := range r.lines.Snapshot() {
		if l.Turn != nil && time.Since(l.Turn.Since) >= longTurn {
			byBatchKey[l.Session.BatchKey] = append(byBatchKey[l.Session.BatchKey], l)
		}
	}
	for _, lines := range byBatchKey {
		firstErr = cmp.Or(firstErr, endIfEvicted(ctx, lines))
	}
	return firstErr
}

// endIfEvicted is endEvictedTurns for lines that one query can serve.
func endIfEvicted(ctx context.Context, lines []queue.Line) error {
	ctx, cancel := withValuesOf(ctx, &lines[0].Origin)
	defer cancel()
	notices := make([]dbformat.QueueID, len(lines))
	for i, l := range lines {
		notices[i] = noticesOf(l.Session, l.ID)
	}
	evictedAt, err := lastEvictions(ctx, lines[0].Session, notices)
	if err != nil {
		return err
	}
	for i, l := range lines {
		if l.Turn.Since.Before(evictedAt[i]) {
			l.Turn.End()
		}
	}
	return nil
}

// lastEvictions returns the time of the last notice in each queue, or zero. That is by this process's
// clock, and errs towards the past: a turn that began before it is surely older than the notice.
func lastEvictions(ctx context.Context, s session.Session, notices []dbformat.QueueID) ([]time.Time, error) {
	asked := time.Now()
	lists, err := queue.List(ctx, s, notices)
	if err != nil {
		return nil, err
	}
	times := make([]time.Time, len(notices))
	for i, list := range lists {
		if !queue.AnyLive(list) {
			continue
		}
		newest := slices.MaxFunc(list, func(a, b driver.Ticket) int { return int(a.Remaining - b.Remaining) })
		age := noticeTTL - time.Duration(newest.Remaining)*time.Microsecond
		times[i] = asked.Add(-age - clockStep)
	}
	return times, nil
}
