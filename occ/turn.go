package occ

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A turn is the right to decide on a contended row while others wait. Turns only
// save work. Safety rests on the version, so a turn may expire or be ignored, and
// a failure to get one never fails a call.
//
// The calls of one process wait in a line in memory (this file). The first of
// them holds the line's ticket in the database's queue (ticket.go).
type turn struct {
	line  *line
	timer *time.Timer // ends the turn of a holder that hangs
	once  sync.Once
}

// maxTurns is the most rows on which one call takes turns.
const maxTurns = 32

// A queue identifies a row's queue, without showing its key.
type queue [16]byte

func (q *queue) bytes() []byte {
	if q == nil {
		return nil
	}
	return q[:]
}

// queueToJoin returns a row's queue, or nil if the call is in it or does not queue.
func (c *call) queueToJoin(ref Ref) *queue {
	if c.noTurn || len(c.turns) == maxTurns {
		return nil
	}
	var columns string // a call with DependsOn waits only for its own kind
	if c.depends != nil {
		columns = fmt.Sprintf("%q", ref.table.names(c.depends))
	}
	q := queue(digest(ref.table.name, ref.text, columns))
	if slices.ContainsFunc(c.turns, func(t *turn) bool { return t.line.queue == q }) {
		return nil
	}
	return &q
}

// slowDecision is the time beside which one more read costs nothing to speak of.
const slowDecision = 10 * time.Millisecond

// giveWay joins a queue that has formed while the call was deciding. To commit now
// would cost the holder of the turn a second decision.
func (c *call) giveWay(ctx context.Context) error {
	if c.took < slowDecision || c.attempts == c.maxAttempts {
		return nil
	}
	if q := c.queueToJoin(c.ref); q != nil && (c.db.lines.has(*q) || c.db.queued(ctx, *q)) {
		return c.takeTurns(ctx, c.ref)
	}
	return nil
}

// takeTurns waits for a turn on each of the rows. If the wait runs out, the call
// goes on without turns.
func (c *call) takeTurns(ctx context.Context, refs ...Ref) error {
	var wanted []queue
	for _, ref := range refs {
		if q := c.queueToJoin(ref); q != nil && len(c.turns)+len(wanted) < maxTurns && !slices.Contains(wanted, *q) {
			wanted = append(wanted, *q)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	if c.noTurn = c.nested(); c.noTurn {
		return nil
	}
	if err := c.checkKey(ctx); err != nil { // a replay need not wait
		return err
	}
	// Every call takes its turns in one order, so none deadlock. One that finds it
	// needs an earlier turn gives up those that it has, and starts over.
	order := func(a, b queue) int { return bytes.Compare(a[:], b[:]) }
	if n := len(c.turns); n > 0 && order(slices.MinFunc(wanted, order), c.turns[n-1].line.queue) < 0 {
		for _, t := range c.turns {
			wanted = append(wanted, t.line.queue)
		}
		c.leaveTurns(ctx)
	}
	slices.SortFunc(wanted, order)

	ctx, end := c.trace(ctx, SpanWait)
	wait, cancel := context.WithDeadline(ctx, c.waitDeadline(ctx))
	defer cancel()
	for _, q := range wanted {
		t := c.db.awaitTurn(wait, q)
		if t == nil {
			c.leaveTurns(ctx)
			c.noTurn = true
			end(OutcomeFailed)
			return ctx.Err()
		}
		c.turns = append(c.turns, t)
	}
	end(OutcomeDone)
	return nil
}

// waitDeadline leaves time to decide and commit before the context's deadline: for
// two decisions like the last or, if none has run, half of what is left.
func (c *call) waitDeadline(ctx context.Context) time.Time {
	if c.waitUntil.IsZero() {
		c.waitUntil = time.Now().Add(c.db.config.MaxWait)
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		return c.waitUntil
	}
	left := time.Until(deadline)
	reserve := left / 2
	if c.took > 0 {
		reserve = max(2*c.took, left/4)
	}
	if deadline = deadline.Add(-reserve); deadline.Before(c.waitUntil) {
		return deadline
	}
	return c.waitUntil
}

func (c *call) leaveTurns(ctx context.Context) {
	for _, t := range c.turns {
		t.timer.Stop()
		c.db.endTurn(ctx, t)
	}
	c.turns = nil
}

// awaitTurn returns a turn, or nil if ctx ends first.
func (db *DB) awaitTurn(ctx context.Context, q queue) *turn {
	l := db.lines.join(q)
	select {
	case l.head <- struct{}{}:
	case <-ctx.Done():
		db.leaveLine(ctx, l)
		return nil
	}
	t := &turn{line: l}
	// If the database's queue fails, the line in memory is still worth having.
	db.warn(ctx, "take a turn", db.awaitTicket(ctx, l))
	if ctx.Err() != nil {
		db.endTurn(ctx, t)
		return nil
	}
	t.timer = time.AfterFunc(db.config.MaxHold, func() { db.endTurn(ctx, t) })
	return t
}

func (db *DB) endTurn(ctx context.Context, t *turn) {
	t.once.Do(func() {
		<-t.line.head
		db.leaveLine(ctx, t.line)
	})
}

func (db *DB) leaveLine(ctx context.Context, l *line) {
	if last := db.lines.leave(l); last {
		db.dropTicket(ctx, l)
	}
}

// A line is the calls of this process that hold or await one row's turn.
type line struct {
	queue   queue
	head    chan struct{} // full while a call is first; its senders wait in order
	members int           // guarded by lines.mu
	ticket  *ticket       // belongs to the first call, and then to the last to leave
}

// lines holds the lines that have members, so it does not grow with the rows touched.
type lines struct {
	mu  sync.RWMutex
	all map[queue]*line
}

func (ls *lines) has(q queue) bool {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return ls.all[q] != nil
}

func (ls *lines) join(q queue) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all == nil {
		ls.all = map[queue]*line{}
	}
	l := ls.all[q]
	if l == nil {
		l = &line{queue: q, head: make(chan struct{}, 1)}
		ls.all[q] = l
	}
	l.members++
	return l
}

func (ls *lines) leave(l *line) (last bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.members--; l.members == 0 {
		delete(ls.all, l.queue)
	}
	return l.members == 0
}
