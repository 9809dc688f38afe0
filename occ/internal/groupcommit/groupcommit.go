// Package groupcommit gathers the units of callers who come while a commit is on its way, and
// commits them together when that has ended. No timer fills a group.
package groupcommit

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// maxGroup bounds the units of one transaction.
const maxGroup = 64

// Groups holds the lanes that have a commit on its way. Its zero value needs its two functions.
type Groups struct {
	// Commit is commit.Commit, and CommitGroup is commit.Group.
	Commit      func(context.Context, session.Session, *commit.Unit) commit.Outcome
	CommitGroup func(context.Context, session.Session, []commit.Member) []commit.Outcome

	mu     sync.Mutex
	queues map[BatchKey]*batchQueue
}

// A BatchKey is what commits one group at a time: a row or, with a zero Row, a database.
type BatchKey struct {
	CallerKey string
	Row       row.ID
}

type batchQueue struct {
	BatchKey
	session session.Session
	waiting []*Entry // guarded by Groups.mu
}

// An Entry is one unit in a lane. The next decision on its row may rest on it.
type Entry struct {
	commit.Member

	groups      *Groups
	queue       *batchQueue
	leads       bool
	chainBroken *atomic.Bool // whether an entry that this one rests on has gone wrong
	done        chan struct{}
	outcome     commit.Outcome
}

// Done is closed once the unit has its outcome.
func (l *Entry) Done() <-chan struct{} { return l.done }

// MayCommit reports whether the unit is still on its way, and none that it rests on has failed.
func (l *Entry) MayCommit() bool {
	select {
	case <-l.done:
		return false
	default:
		return !l.chainBroken.Load()
	}
}

// Stored returns the row that the unit has stored, if it is done and has.
func (l *Entry) Stored() (stored reflect.Value) {
	select {
	case <-l.done:
		if l.outcome.Verdict == commit.Committed {
			stored = l.outcome.Results[0].Stored
		}
	default:
	}
	return stored
}

// Add puts an update in its lane. On is the entry that it rests on, or nil. The caller must
// then call Wait.
func (g *Groups) Add(ctx context.Context, s session.Session, in BatchKey, u *commit.Unit, on *Entry) *Entry {
	l := &Entry{Member: commit.Member{Context: ctx, Unit: u}, groups: g, chainBroken: new(atomic.Bool), done: make(chan struct{})}
	if on != nil {
		l.chainBroken = on.chainBroken
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if l.queue = g.queues[in]; l.queue != nil {
		l.queue.waiting = append(l.queue.waiting, l)
		return l
	}
	if g.queues == nil {
		g.queues = map[BatchKey]*batchQueue{}
	}
	l.queue, l.leads = &batchQueue{BatchKey: in, session: s}, true
	g.queues[in] = l.queue
	return l
}

// Wait returns the unit's outcome. A unit that found its lane free is committed by its own
// caller, just as if it were not shared.
func (l *Entry) Wait() commit.Outcome {
	g, ctx := l.groups, l.Context
	if l.leads {
		outcome := commit.Outcome{Verdict: commit.Panicked}
		defer func() {
			l.finish(outcome)
			if g.more(l.queue) {
				go g.drain(l.queue)
			}
		}()
		outcome = g.Commit(ctx, l.queue.session, l.Unit)
		return outcome
	}
	select {
	case <-l.done:
		return l.outcome
	case <-ctx.Done():
	}
	g.mu.Lock()
	at := slices.Index(l.queue.waiting, l)
	if at >= 0 {
		l.queue.waiting = slices.Delete(l.queue.waiting, at, at+1)
		l.finish(commit.Outcome{Verdict: commit.Refused, Err: ctx.Err()})
	}
	g.mu.Unlock()
	poll.Sleep(context.WithoutCancel(ctx), time.Second, l.done)
	select {
	case <-l.done:
		return l.outcome
	default:
		return commit.Outcome{Verdict: commit.Unknown, Err: ctx.Err()}
	}
}

func (l *Entry) finish(o commit.Outcome) {
	l.outcome = o
	if o.Verdict != commit.Committed || !o.Results[0].Stored.IsValid() {
		l.chainBroken.Store(true)
	}
	close(l.done)
}

// more reports whether units are waiting, and otherwise frees the lane.
func (g *Groups) more(ln *batchQueue) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(ln.waiting) == 0 {
		delete(g.queues, ln.BatchKey)
	}
	return len(ln.waiting) > 0
}

func (g *Groups) drain(ln *batchQueue) {
	for more := true; more; more = g.more(ln) {
		g.mu.Lock()
		n := min(len(ln.waiting), maxGroup)
		group := slices.Clone(ln.waiting[:n])
		ln.waiting = slices.Delete(ln.waiting, 0, n)
		g.mu.Unlock()
		if n > 0 {
			g.commit(ln.session, group)
		}
	}
}

// commit goes on for as long as any of the group's callers waits.
func (g *Groups) commit(s session.Session, group []*Entry) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(group[0].Context))
	defer cancel()
	var gone atomic.Int64
	leave := func() {
		if gone.Add(1) == int64(len(group)) {
			cancel()
		}
	}
	members := make([]commit.Member, len(group))
	for i, l := range group {
		members[i] = l.Member
		stop := context.AfterFunc(l.Context, leave)
		defer stop()
	}
	for i, outcome := range g.CommitGroup(ctx, s, members) {
		group[i].finish(outcome)
	}
}
