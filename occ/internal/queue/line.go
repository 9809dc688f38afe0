// Package queue lets the calls that contend for a row go one at a time, across processes.
//
// The calls of one process wait in a line in memory. The first of them holds the line's ticket in
// the row's queue, which is in the table occ_turns, and processes go in the order of their tickets.
// A failure to get a turn never fails a call. Package turns says who queues.
package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
)

// A Queue identifies a row's queue.
type Queue = dbformat.QueueID

// Lines holds a DB's lines that have members, so it does not grow with the rows touched.
type Lines struct {
	renewer *lease.Renewer
	tickets poll.Batcher[Queue, []driver.Ticket]
	maxHold time.Duration

	mu  sync.RWMutex
	all map[lineKey]*line
}

// NewLines returns lines whose first may keep the others waiting for maxHold at most.
func NewLines(p *poll.Poller, keeper *lease.Renewer, maxHold time.Duration) *Lines {
	return &Lines{renewer: keeper, maxHold: maxHold, all: map[lineKey]*line{}, tickets: poll.Batcher[Queue, []driver.Ticket]{
		Poller: p,
		// A few rows are worth a quick handover. Many share 80 queries a second.
		Pause: func(queues []Queue) time.Duration {
			return min(time.Duration(len(queues))*minPoll, 12500*time.Microsecond)
		},
	}}
}

type lineKey struct {
	Queue
	batchKey string
}

// A line is the calls of this process that hold or await one row's turn.
type line struct {
	lineKey
	head    chan struct{} // full while a call is first; its senders wait in order
	members int           // guarded by Lines.mu, as is lastWrite
	// lastWrite is what the last writer has handed over to those behind it, or nil.
	lastWrite Write
	// since is when the first got its turn, in Unix nanoseconds, or 0.
	since atomic.Int64
	// visible reports that a member has found the row.
	visible atomic.Bool

	// These belong to the first call, and then to the last to leave.
	ticket *ticket
	looked time.Time // when the line last found that it may go on
}

// A Write is what a call hands over to the next in its line. It may still be on its way.
type Write interface {
	// Done is closed once the write has ended.
	Done() <-chan struct{}
}

func hasEnded(w Write) bool {
	select {
	case <-w.Done():
		return true
	default:
		return false
	}
}

// Visible reports whether there is a line, and a member of it has found its row.
func (ls *Lines) Visible(q Queue, circle string) bool {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	l := ls.all[lineKey{q, circle}]
	return l != nil && l.visible.Load()
}

// Length returns the number of calls in a line.
func (ls *Lines) Length(q Queue, circle string) int {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	if l := ls.all[lineKey{q, circle}]; l != nil {
		return l.members
	}
	return 0
}

// Slow reports whether the first of a line has had its turn for longer than some time.
func (ls *Lines) Slow(q Queue, circle string, d time.Duration) bool {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	l := ls.all[lineKey{q, circle}]
	return l != nil && l.since.Load() != 0 && time.Since(time.Unix(0, l.since.Load())) > d
}

func (ls *Lines) join(p lineKey) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.all[p]
	if l == nil {
		l = ls.add(p)
	}
	l.members++
	return l
}

// open starts a line with the caller at its head, unless there is one.
func (ls *Lines) open(p lineKey) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all[p] != nil {
		return nil
	}
	l := ls.add(p)
	l.members++
	l.head <- struct{}{}
	return l
}

func (ls *Lines) add(p lineKey) *line {
	ls.all[p] = &line{lineKey: p, head: make(chan struct{}, 1), looked: time.Now()}
	return ls.all[p]
}

func (ls *Lines) leave(l *line) (last bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.members--
	if l.members == 0 {
		delete(ls.all, l.lineKey)
	}
	return l.members == 0
}

func (ls *Lines) lastWriteOf(l *line) Write {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return l.lastWrite
}

// takeLastWrite is lastWriteOf for the call that is first now. A write that has ended is given out
// only once, since that call may write without handing anything over.
func (ls *Lines) takeLastWrite(l *line) Write {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	w := l.lastWrite
	if w != nil && hasEnded(w) {
		l.lastWrite = nil
	}
	return w
}

func (ls *Lines) setLastWrite(l *line, w Write) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.lastWrite = w
}
