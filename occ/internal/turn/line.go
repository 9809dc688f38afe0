// Package turn lets the calls that contend for a row decide one at a time. Turns only
// save work. Safety rests on the version, so a turn may expire or be ignored, and a
// failure to get one never fails a call.
//
// The calls of one process wait in a line in memory. The first of them holds the line's
// ticket in the database's queue.
package turn

import (
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/row"
)

// A Queue identifies a row's queue.
type Queue = ident.Queue

// Lines holds a DB's lines that have members, so it does not grow with the rows touched.
type Lines struct {
	keeper  *lease.Keeper
	tickets poll.Topic[Queue, []driver.Ticket]
	maxHold time.Duration

	mu  sync.RWMutex
	all map[place]*line
}

// NewLines returns lines whose first may keep the others waiting for maxHold at most.
func NewLines(p *poll.Poller, keeper *lease.Keeper, maxHold time.Duration) *Lines {
	return &Lines{keeper: keeper, maxHold: maxHold, all: map[place]*line{}, tickets: poll.Topic[Queue, []driver.Ticket]{
		Poller: p,
		// A few rows are worth a quick handover. Many share 80 queries a second.
		Pause: func(queues []Queue) time.Duration {
			return min(time.Duration(len(queues))*minPoll, 12500*time.Microsecond)
		},
	}}
}

type place struct {
	Queue
	circle string
}

// A line is the calls of this process that hold or await one row's turn.
type line struct {
	place
	head    chan struct{} // full while a call is first; its senders wait in order
	members int           // guarded by Lines.mu, as is tip
	tip     Tip
	since   atomic.Int64 // when the first got its turn, in Unix nanoseconds, or 0

	// These belong to the first call, and then to the last to leave.
	ticket *ticket
	looked time.Time // when the line last found that it may go on
	note   *Note     // for the next to be first
}

// A Tip is the last write of a line, if its call has passed the turn on before it landed.
type Tip interface{ Done() <-chan struct{} }

// A Note is the row that a call has stored, for the next in its line.
type Note struct {
	Given        row.ID // the spelling of the key that the call gave
	Row          reflect.Value
	Sent, Landed time.Time
}

// Length returns the number of calls in a line.
func (ls *Lines) Length(q Queue, circle string) int {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	if l := ls.all[place{q, circle}]; l != nil {
		return l.members
	}
	return 0
}

// Slow reports whether the first of a line has had its turn for longer than some time.
func (ls *Lines) Slow(q Queue, circle string, d time.Duration) bool {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	l := ls.all[place{q, circle}]
	return l != nil && l.since.Load() != 0 && time.Since(time.Unix(0, l.since.Load())) > d
}

func (ls *Lines) join(p place) *line {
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
func (ls *Lines) open(p place) *line {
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

func (ls *Lines) add(p place) *line {
	ls.all[p] = &line{place: p, head: make(chan struct{}, 1), looked: time.Now()}
	return ls.all[p]
}

func (ls *Lines) leave(l *line) (last bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.members--; l.members == 0 {
		delete(ls.all, l.place)
	}
	return l.members == 0
}

func (ls *Lines) tipOf(l *line) Tip {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return l.tip
}
