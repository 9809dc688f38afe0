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

// A Holder is the turns of one call. It is not safe for concurrent use.
type Holder struct {
	Lines   *Lines
	Session session.Session
	turns   []*turn // in the order of their queues
}

type turn struct {
	*line
	local bool
	given Write       // by the call before, or nil
	timer *time.Timer // ends the turn of a holder that hangs

	mu           sync.Mutex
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
// should leave. A casual turn costs no query while no other process is known to queue.
func (h *Holder) Take(ctx context.Context, casual bool, queues ...Queue) bool {
	// Every call takes its turns in one order, so none deadlock. One that finds it
	// needs an earlier turn gives up those that it has, and starts over.
	if n := len(h.turns); n > 0 && order(slices.MinFunc(queues, order), h.turns[n-1].Queue) < 0 {
		for _, t := range h.turns {
			queues = append(queues, t.Queue)
		}
		h.Leave(ctx)
	}
	slices.SortFunc(queues, order)
	for _, q := range slices.Compact(queues) {
		if !h.take(ctx, q, casual) {
			return false
		}
	}
	return true
}

// TakeFree takes a casual turn if that needs no wait, for a call that has no other.
func (h *Holder) TakeFree(ctx context.Context, q Queue) bool {
	l := h.Lines.open(lineKey{q, h.Session.BatchKey})
	if l != nil {
		h.turns = append(h.turns, &turn{line: l})
		h.begin(ctx, h.turns[0], true)
	}
	return l != nil
}

func (h *Holder) take(ctx context.Context, q Queue, casual bool) bool {
	var t *turn
	if at, found := h.find(q); found {
		if t = h.turns[at]; !t.timer.Stop() { // it has been held for too long
			return false
		}
	} else {
		t = &turn{line: h.Lines.join(lineKey{q, h.Session.BatchKey})}
		h.turns = append(h.turns, t)
		select {
		case t.head <- struct{}{}:
		case <-ctx.Done():
			t.passed = true
			return false
		}
	}
	// If the database's queue fails, the line in memory is still worth having.
	h.Lines.renewer.Warn(ctx, "take a turn", h.Lines.await(ctx, h.Session, t.line, casual))
	h.begin(ctx, t, casual)
	return ctx.Err() == nil
}

func (h *Holder) begin(ctx context.Context, t *turn, casual bool) {
	lines, s := h.Lines, h.Session
	t.since.Store(time.Now().UnixNano())
	t.local = t.ticket == nil && casual
	t.given = lines.takeLastWrite(t.line)
	t.timer = time.AfterFunc(lines.maxHold, func() { _ = drop(context.WithoutCancel(ctx), s, t.leave(lines, nil)) })
}

// NoteVisible says that the call has found a queue's row, if it is in that line.
func (h *Holder) NoteVisible(q Queue) {
	if at, found := h.find(q); found {
		h.turns[at].visible.Store(true)
	}
}

// LastWrite returns what the call before has handed over with the call's one turn, once, or nil.
func (h *Holder) LastWrite() Write {
	if len(h.turns) != 1 {
		return nil
	}
	w := h.turns[0].given
	h.turns[0].given = nil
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
		<-t.head
	}
}

// leave appends the line's ticket to over, if the call was its last member.
func (t *turn) leave(lines *Lines, over []lease.Lease) []lease.Lease {
	t.pass()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.left {
		t.left = true
		if wasLast := lines.leave(t.line); wasLast {
			over = t.giveUpTicket(over)
		}
	}
	return over
}

// Leave ends all of the call's turns.
func (h *Holder) Leave(ctx context.Context) {
	var over []lease.Lease
	for _, t := range h.turns {
		if t.timer != nil {
			t.timer.Stop()
		}
		over = t.leave(h.Lines, over)
	}
	h.turns = nil
	if over != nil {
		h.Lines.renewer.Warn(ctx, "end a turn", drop(ctx, h.Session, over))
	}
}
