// Package queue lets the calls that contend for a row go one at a time, across processes.
//
// The calls of one process wait in a line in memory. The first of them holds the line's ticket in
// the row's queue, which is in the table occ_turns, and processes go in the order of their tickets.
// A failure to get a turn never fails a call. Package turns says who queues.
//
//	queue in occ_turns:   ticket 1         ticket 2
//	lines in memory:      process A        process B
//	                      call, call       call
//
// Here A's first call has the turn. A passes it from call to call for a time slice, and then takes
// ticket 3, so that B goes next.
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
	// OnJoin, if it is not nil, is called when a call has joined a line. It must be quick.
	OnJoin func()

	renewer *lease.Renewer
	tickets poll.Batcher[Queue, []driver.Ticket]
	maxHold time.Duration

	mu  sync.RWMutex
	all map[lineKey]*line
}

// NewLines returns lines in which a call keeps its turn for maxHold at most.
func NewLines(p *poll.Poller, renewer *lease.Renewer, maxHold time.Duration) *Lines {
	ls := &Lines{renewer: renewer, maxHold: maxHold, all: map[lineKey]*line{}}
	ls.tickets.Poller = p
	ls.tickets.Pause = pauseAfterPoll
	return ls
}

// pauseAfterPoll spaces the polls for tickets. A few queues are worth a quick handover. Many share 80
// queries a second.
func pauseAfterPoll(queues []Queue) time.Duration {
	return min(time.Duration(len(queues))*minPoll, time.Second/80)
}

// A lineKey identifies a line. Callers with different batch keys have separate lines for one queue,
// since they may not run each other's queries.
type lineKey struct {
	Queue
	batchKey string
}

// A line is the calls of this process that hold or await one row's turn.
type line struct {
	lineKey
	// opened is when its first member came.
	opened time.Time
	// head is full while a call has the turn. Go serves the senders on a channel in order.
	head chan struct{}
	// members counts the calls in the line. Lines.mu guards it, and lastWrite too.
	members int
	// lastWrite is what the last writer has handed over to those behind it, or nil.
	lastWrite Write
	// since is when the first call got its turn, in Unix nanoseconds, or 0.
	since atomic.Int64
	// current is the turn of the first call, or nil while it has none.
	current atomic.Pointer[Turn]
	// origin is nil until a call has joined the line, and stays so for one that a lone call has opened.
	origin atomic.Pointer[Origin]
	// visible reports that a member has found the row.
	visible atomic.Bool

	// Only the call that has the turn uses the fields below, and then the last call to leave.

	// ticket is nil while the line has none.
	ticket *ticket
	// checkedAt is when the line last found that no other process is ahead of it.
	checkedAt time.Time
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
func (ls *Lines) Visible(q Queue, batchKey string) bool {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	l := ls.all[lineKey{q, batchKey}]
	return l != nil && l.visible.Load()
}

// Length returns the number of calls in a line.
func (ls *Lines) Length(q Queue, batchKey string) int {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	if l := ls.all[lineKey{q, batchKey}]; l != nil {
		return l.members
	}
	return 0
}

// Slow reports whether the first of a line has had its turn for longer than some time.
func (ls *Lines) Slow(q Queue, batchKey string, d time.Duration) bool {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	l := ls.all[lineKey{q, batchKey}]
	if l == nil {
		return false
	}
	since := l.since.Load()
	return since != 0 && time.Since(time.Unix(0, since)) > d
}

// join adds a member to a line, which it starts if there is none.
func (ls *Lines) join(key lineKey) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.all[key]
	if l == nil {
		l = ls.add(key)
	}
	l.members++
	return l
}

// open starts a line with the caller at its head, unless there is one.
func (ls *Lines) open(key lineKey) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all[key] != nil {
		return nil
	}
	l := ls.add(key)
	l.members++
	l.head <- struct{}{}
	return l
}

func (ls *Lines) add(key lineKey) *line {
	now := time.Now()
	ls.all[key] = &line{lineKey: key, opened: now, head: make(chan struct{}, 1), checkedAt: now}
	return ls.all[key]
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
