package queue

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/session"
)

// MaxTurns is the most turns that one call holds.
const MaxTurns = 1024

// A Holder holds the turns of one call. It is not safe for concurrent use.
type Holder struct {
	Lines   *Lines
	Session session.Session
	// Actor is who makes the call, for [Lines.Snapshot].
	Actor string

	turns []*turn // sorted by queue
	// rows has what SetRow has been told, and waitedFor the rows that TakeWaits is to return.
	rows      map[Queue]Row
	waitedFor []Row
}

// A turn is one call's membership of one line.
type turn struct {
	*line
	// local says that the line has no ticket, so the turn holds only against this process's calls.
	local bool
	// waited says that the call has found others ahead of it.
	waited bool
	// handedOver is the write of the call before, or nil.
	handedOver Write
	// timer ends the turn of a call that hangs.
	timer *time.Timer

	mu sync.Mutex // against the timer
	// passed says that the call is not at the line's head, and left that it is no longer a member.
	passed, left bool
}

// Has reports whether the call has a queue's turn, against other processes too.
func (h *Holder) Has(q Queue) bool {
	at, found := h.find(q)
	return found && !h.turns[at].local
}

// Queues returns those for which Has is true.
func (h *Holder) Queues() (queues []Queue) {
	for _, t := range h.turns {
		if !t.local {
			queues = append(queues, t.Queue)
		}
	}
	return queues
}

// Count returns the number of its turns.
func (h *Holder) Count() int { return len(h.turns) }

func (h *Holder) find(q Queue) (int, bool) {
	return slices.BinarySearchFunc(h.turns, q, func(t *turn, q Queue) int { return order(t.Queue, q) })
}

func order(a, b Queue) int { return bytes.Compare(a[:], b[:]) }

// Busy reports whether other calls of this process hold or await a queue's turn.
func (h *Holder) Busy(q Queue) bool {
	_, mine := h.find(q)
	return !mine && h.Lines.Length(q, h.Session.BatchKey) > 0
}

// Take waits for a turn in each queue. If ctx ends first, it reports false, and the call
// should leave. A local turn costs no query while no other process is known to queue.
func (h *Holder) Take(ctx context.Context, local bool, queues ...Queue) bool {
	// Every call takes its turns in one order, so none deadlock. One that finds it
	// needs an earlier turn gives up those that it has, and starts over.
	if h.hasTurnAfterAny(queues) {
		for _, t := range h.turns {
			queues = append(queues, t.Queue)
		}
		h.Leave(ctx)
	}
	slices.SortFunc(queues, order)
	for _, q := range slices.Compact(queues) {
		if !h.take(ctx, q, local) {
			return false
		}
	}
	return true
}

func (h *Holder) hasTurnAfterAny(queues []Queue) bool {
	if len(h.turns) == 0 {
		return false
	}
	lastHeld := h.turns[len(h.turns)-1].Queue
	firstWanted := slices.MinFunc(queues, order)
	return order(firstWanted, lastHeld) < 0
}

// TakeFree takes a local turn if that needs no wait, for a call that has no other.
func (h *Holder) TakeFree(ctx context.Context, q Queue) bool {
	l := h.Lines.open(lineKey{q, h.Session.BatchKey})
	if l == nil {
		return false
	}
	h.turns = append(h.turns, &turn{line: l})
	h.begin(ctx, h.turns[0], true)
	return true
}

// take waits for one turn: first in the line in memory, then in the queue in the database.
func (h *Holder) take(ctx context.Context, q Queue, local bool) bool {
	t, isFirst := h.awaitHead(ctx, q)
	if !isFirst {
		return false
	}
	waited, err := h.Lines.awaitTicket(ctx, h.Session, t.line, local)
	if waited {
		h.noteWait(t)
	}
	// If the database's queue fails, the line in memory is still worth having.
	h.Lines.renewer.Warn(ctx, "take a turn", err)
	h.begin(ctx, t, local)
	return ctx.Err() == nil
}

// awaitHead waits until the call is first in a queue's line. It reports false if ctx ends before that,
// or if the call was first already and has run out of time.
func (h *Holder) awaitHead(ctx context.Context, q Queue) (_ *turn, isFirst bool) {
	if at, found := h.find(q); found {
		t := h.turns[at]
		inTime := t.timer.Stop()
		if inTime {
			t.current.Store(nil) // it may have to wait for another process now
		}
		return t, inTime
	}
	t := &turn{line: h.Lines.join(lineKey{q, h.Session.BatchKey})}
	h.turns = append(h.turns, t)
	h.describe(ctx, t.line)
	select {
	case t.head <- struct{}{}:
		return t, true
	default:
		h.noteWait(t)
	}
	select {
	case t.head <- struct{}{}:
		return t, true
	case <-ctx.Done():
		t.passed = true // so that Leave does not free a head that the call never had
		return t, false
	}
}

// begin starts the clock of a turn that the call has got.
func (h *Holder) begin(ctx context.Context, t *turn, local bool) {
	// The timer may outlive the Holder's owner, so it does not refer to h.
	lines := h.Lines
	s := h.Session
	t.since.Store(time.Now().UnixNano())
	t.local = local && t.ticket == nil
	t.handedOver = lines.takeLastWrite(t.line)
	t.timer = time.AfterFunc(lines.maxHold, func() {
		ended := t.leave(lines, nil)
		_ = deleteTickets(context.WithoutCancel(ctx), s, ended) // one that is left behind soon expires
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.passed {
		t.current.Store(&Turn{Actor: h.Actor, Since: time.Now(), HasTicket: !local, timer: t.timer})
	}
}

// NoteVisible says that the call has found a queue's row, if it is in that line.
func (h *Holder) NoteVisible(q Queue) {
	if at, found := h.find(q); found {
		h.turns[at].visible.Store(true)
	}
}

// LastWrite returns the write that the call before has handed over. It returns nil from then on, and
// also if there is none or the call has several turns.
func (h *Holder) LastWrite() Write {
	if len(h.turns) != 1 {
		return nil
	}
	w := h.turns[0].handedOver
	h.turns[0].handedOver = nil
	return w
}

// HandOver leaves a write for the next in each of the call's lines.
func (h *Holder) HandOver(w Write) {
	for _, t := range h.turns {
		t.mu.Lock()
		if !t.passed { // or it has been held for too long, and the line has gone on
			h.Lines.setLastWrite(t.line, w)
		}
		t.mu.Unlock()
	}
}

// AwaitWrites waits until the writes that were handed over in the call's lines have ended.
func (h *Holder) AwaitWrites(ctx context.Context) {
	for _, t := range h.turns {
		if w := h.Lines.lastWriteOf(t.line); w != nil {
			select {
			case <-w.Done():
			case <-ctx.Done():
			}
		}
	}
}

// Pass lets the next in line go while the call's write is on its way. The call stays a member of
// the line until it leaves.
func (h *Holder) Pass() {
	for _, t := range h.turns {
		t.pass()
	}
}

func (t *turn) pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.passed {
		t.passed = true
		t.since.Store(0)
		t.current.Store(nil)
		<-t.head
	}
}

// leave takes the call out of its line. If it was the last member, the line's ticket is appended to
// those that have ended, which the caller must delete.
func (t *turn) leave(lines *Lines, ended []lease.Lease) []lease.Lease {
	t.pass()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.left {
		return ended
	}
	t.left = true
	wasLast := lines.leave(t.line)
	if wasLast {
		ended = t.giveUpTicket(ended)
	}
	return ended
}

// Leave ends all of the call's turns.
func (h *Holder) Leave(ctx context.Context) {
	var ended []lease.Lease
	for _, t := range h.turns {
		if t.timer != nil {
			t.timer.Stop()
		}
		ended = t.leave(h.Lines, ended)
	}
	h.turns = nil
	if ended != nil {
		h.Lines.renewer.Warn(ctx, "end a turn", deleteTickets(ctx, h.Session, ended))
	}
}
