// Package turns keeps contending calls from wasting each other's decisions.
//
// Plain optimistic locking fails when decisions are slow and a row is busy: all but one are thrown
// away, and a slow caller never beats a fast one. So a call that has had a conflict queues for the
// row, and those that find a queue join it. They then read and decide one at a time. A turn only
// saves effort. Safety rests on the version, so a turn may expire or be ignored.
//
// This package holds the policy: who waits, in which queue, and for how long. Package queue has the
// queues themselves. A call meets it before its read ([Call.Read]), around its commit
// ([Call.Commit]) and after a conflict ([Call.AfterConflict]).
package turns

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/groupcommit"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// SpareTurns is the most turns that a unit of work takes on rows that are not known to be contested.
	SpareTurns = 32
	// slowDecision is the least time of a decision that is worth an extra query to protect.
	slowDecision = 10 * time.Millisecond
	// quickDecision is the time of a decision below which a saved read makes a difference.
	quickDecision = time.Millisecond
	// longLine is the number of calls ahead from which the next is sure to wait for a quickDecision.
	longLine = 8
)

// A Service holds what the calls of one DB share.
type Service struct {
	lines  *queue.Lines
	groups groupcommit.Groups
	// maxWait is the longest that one call waits for turns.
	maxWait time.Duration
	warn    func(ctx context.Context, doing string, err error)
	// habits holds a *habit for each habitKey.
	habits sync.Map
}

// NewService returns a Service. MaxHold is the longest that a call which hangs keeps its turn.
func NewService(p *poll.Poller, renewer *lease.Renewer, maxWait, maxHold time.Duration) *Service {
	sv := &Service{lines: queue.NewLines(p, renewer, maxHold), maxWait: maxWait, warn: renewer.Warn}
	sv.groups.Commit = commit.Commit
	sv.groups.CommitGroup = commit.Group
	return sv
}

// Options say how a call takes turns.
type Options struct {
	Op row.Op
	// First has the call queue before its first decision, and Never keeps it out of all queues.
	First, Never bool
	MaxAttempts  int
	// DependsOn is what the decision of a lone update has named, or nil.
	DependsOn []string
	// Decision identifies the code of the user's function.
	Decision uintptr
	// Request is the call's idempotency key, or nil. A repeat need not wait for a turn.
	Request *idempotency.Request
	Caller  Caller
}

// A Caller is what a Call asks of the call that it serves.
type Caller interface {
	// ActorID names who makes the call, for an operator.
	ActorID() string
	// InsideDecision reports whether the call was made by another's decision, whose turn it might
	// be waiting for.
	InsideDecision() bool
	// TraceWait starts the span of a wait.
	TraceWait(ctx context.Context) (_ context.Context, end func(gotTurn bool))
}

// A Call is one call's part in the queues of its rows. The goroutines of a unit of work may read
// through it side by side.
type Call struct {
	service *Service
	Options
	session session.Session

	// decisions counts those that have run, and took is how long the last one did.
	decisions int
	took      time.Duration
	// given is the key of a lone update as its caller spelled it.
	given row.ID
	// pending is the write whose speculative row the last read has given, or nil.
	pending *handover
	// passedQueue reports that a read has gone past a queue, in case the call is a heartbeat.
	passedQueue bool

	mu     sync.Mutex
	holder queue.Holder
	// until is when the call stops waiting, and gaveUp reports that it has.
	until  time.Time
	gaveUp bool
}

// Begin readies c for a call. Leave must be called when that ends.
func (c *Call) Begin(sv *Service, s session.Session, options Options) {
	c.service = sv
	c.session = s
	c.Options = options
	c.holder.Lines = sv.lines
	c.holder.Session = s
	c.holder.Actor = options.Caller.ActorID()
}

// Leave ends all of the call's turns.
func (c *Call) Leave(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holder.Leave(ctx)
}

// NoteDecision is told of each decision, when that has returned.
func (c *Call) NoteDecision(took time.Duration) {
	c.decisions++
	c.took = took
}

func (c *Call) isWork() bool { return c.Op == idempotency.Work }

// queueOf returns the queue that a change waits in. Those that cannot cost each other a decision
// wait apart: by what they depend on, and as writers of ignored columns.
func (c *Call) queueOf(ch *row.Change) dbformat.QueueID {
	var kind string
	switch {
	case ch.Depends != nil && !c.isWork():
		kind = fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(c.DependsOn))))
	case isHeartbeat(ch):
		kind = heartbeatQueue
	}
	return c.session.QueueOf(ch.Ref, kind)
}

// queueToJoin returns a change's queue, and reports whether the call would join it.
func (c *Call) queueToJoin(ch *row.Change) (q dbformat.QueueID, joins bool) {
	if c.Never {
		return q, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	q = c.queueOf(ch)
	if !c.joinsMore() || c.holder.Has(q) {
		return q, false
	}
	// A heartbeat that has had a conflict waits in the queue for heartbeats. Until it has decided again
	// it looks like any other update, but it must not join their queue as well.
	mayBeRetriedHeartbeat := !c.isWork() && len(ch.Table.Ignore) > 0 && c.decisions > 0
	hasItsTurn := mayBeRetriedHeartbeat && c.holder.Count() > 0
	return q, !hasItsTurn
}

// joinsMore reports whether the call would take another turn. The caller holds the mutex.
func (c *Call) joinsMore() bool { return !c.Never && !c.gaveUp && c.holder.Count() < queue.MaxTurns }

// busyHere reports whether other calls of this process hold or await a turn.
func (c *Call) busyHere(q dbformat.QueueID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holder.Busy(q)
}

// busyAnywhere reports whether the calls of any process do.
func (c *Call) busyAnywhere(ctx context.Context, q dbformat.QueueID) bool {
	if c.busyHere(q) {
		return true
	}
	tickets, err := queue.List(ctx, c.session, []dbformat.QueueID{q})
	c.service.warn(ctx, "read a queue", err)
	return queue.AnyLive(tickets[0])
}
