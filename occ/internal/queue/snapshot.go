package queue

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// This file lets an operator see the lines of a process, and end a turn. A queue's id is a hash, so
// each line is told which row it is for.

// A Row is the row that a queue is for.
type Row struct {
	row.ID
	// Owner is the scope of the row's records, as far as the call knows that.
	Owner tenancy.Scope
}

// An Origin is a row, with the means to reach the occ_ tables as a call on that row does.
type Origin struct {
	Row
	// Context has the call's values, which a hook of the pool may need. It may have ended.
	Context context.Context
	Session session.Session
}

// A Turn is one call's time at the head of a line.
type Turn struct {
	Actor string
	Since time.Time
	// HasTicket reports that the turn holds against other processes too.
	HasTicket bool

	timer *time.Timer // the one that ends the turn of a call that hangs
}

// End ends the turn as if its time were up, unless it is over already. The call goes on without it.
func (t *Turn) End() {
	wasRunning := t.timer.Stop()
	if wasRunning {
		t.timer.Reset(0)
	}
}

// A Line is one of a process's lines at one moment.
type Line struct {
	Origin
	Queue Queue
	// Opened is when its first member came.
	Opened time.Time
	// Members counts the calls in the line, with the one that has the turn.
	Members int
	// Turn is nil while the line waits for another process.
	Turn *Turn
}

// Snapshot returns the lines that a call has had to join, in no particular order.
func (ls *Lines) Snapshot() (lines []Line) {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	for _, l := range ls.all {
		if origin := l.origin.Load(); origin != nil {
			lines = append(lines, Line{Origin: *origin, Queue: l.Queue, Opened: l.opened, Members: l.members, Turn: l.current.Load()})
		}
	}
	return lines
}

// IsEmpty reports whether no call is in any line.
func (ls *Lines) IsEmpty() bool {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return len(ls.all) == 0
}

// SetRow says which row a queue is for. It comes before Take.
func (h *Holder) SetRow(q Queue, r Row) {
	if h.rows == nil {
		h.rows = map[Queue]Row{}
	}
	h.rows[q] = r
}

// describe tells a line, which the call has just joined, of its row.
func (h *Holder) describe(ctx context.Context, l *line) {
	r, isSet := h.rows[l.Queue]
	if !isSet {
		return
	}
	// An operator that queues before it reads does not know whose the row is.
	known := l.origin.Load()
	if known == nil || known.Owner == "" && r.Owner != "" {
		l.origin.Store(&Origin{Row: r, Context: ctx, Session: h.Session.Pooled()})
	}
	if h.Lines.OnJoin != nil {
		h.Lines.OnJoin()
	}
}

// noteWait counts a wait for a turn once, be it behind calls of this process, of another, or both.
func (h *Holder) noteWait(t *turn) {
	r, isSet := h.rows[t.Queue]
	if isSet && !t.waited {
		t.waited = true
		h.waitedFor = append(h.waitedFor, r)
	}
}

// TakeWaits returns the rows on which the call has found others ahead of it, since it last asked.
func (h *Holder) TakeWaits() []Row {
	rows := h.waitedFor
	h.waitedFor = nil
	return rows
}
