// Package groupcommit lets the updates of a busy row share transactions.
//
// A row can take only one commit at a time, so its throughput is bound by the time that a commit
// takes. Here the units that arrive while a commit is on its way wait in a queue, and are committed
// together as soon as that one has ended. No timer fills a group, so a lone update waits for nothing:
//
//	units arrive   A  B  C  D        E
//	commits        [ A      ][ B C D ][ E ]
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

const (
	// maxGroup is the most units in one transaction.
	maxGroup = 64
	// outcomeWait is how long a caller whose context has ended still waits for a commit that has its unit.
	outcomeWait = time.Second
)

// Groups holds a queue for each batch key that has a commit on its way. Its zero value needs its two
// functions.
type Groups struct {
	// Commit is commit.Commit, and CommitGroup is commit.Group. Tests replace them.
	Commit      func(context.Context, session.Session, *commit.Unit) commit.Outcome
	CommitGroup func(context.Context, session.Session, []commit.Member) []commit.Outcome

	mu     sync.Mutex
	queues map[BatchKey]*batchQueue
}

// A BatchKey is the same for units that may share a transaction.
type BatchKey struct {
	// CallerKey is the same for callers that may run each other's queries.
	CallerKey string
	// Row is the row that the units update. It is zero on an engine with one writer, where all rows share.
	Row row.ID
}

// A batchQueue holds the units that wait for the commit that is on its way.
type batchQueue struct {
	BatchKey
	session session.Session
	waiting []*Entry // guarded by Groups.mu
}

// An Entry is one unit on its way to a commit. The next decision on its row may rest on it: that is,
// be made on the row that this unit should leave. Entries that rest on one another form a chain.
type Entry struct {
	commit.Member

	groups *Groups
	queue  *batchQueue
	// isFirst says that no commit was on its way when the unit came, so it does not wait.
	isFirst bool
	// chainBroken is shared by a chain. It is set once one of its entries has not stored a row.
	chainBroken *atomic.Bool

	done    chan struct{} // closed once outcome is set
	outcome commit.Outcome
}

// Done is closed once the unit has its outcome.
func (e *Entry) Done() <-chan struct{} { return e.done }

func (e *Entry) isDone() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

// MayCommit reports whether the unit is still on its way, and none that it rests on has failed.
func (e *Entry) MayCommit() bool { return !e.isDone() && !e.chainBroken.Load() }

// Stored returns the row that the unit has stored. It is not valid unless the unit has committed.
func (e *Entry) Stored() reflect.Value {
	if !e.isDone() || e.outcome.Verdict != commit.Committed {
		return reflect.Value{}
	}
	return e.outcome.Results[0].Stored
}

// Add queues the unit of one update. RestsOn may be nil. The caller must then call [Entry.Wait].
func (g *Groups) Add(ctx context.Context, s session.Session, key BatchKey, u *commit.Unit, restsOn *Entry) *Entry {
	e := &Entry{Member: commit.Member{Context: ctx, Unit: u}, groups: g, done: make(chan struct{})}
	if restsOn != nil {
		e.chainBroken = restsOn.chainBroken
	} else {
		e.chainBroken = new(atomic.Bool)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if queue := g.queues[key]; queue != nil {
		e.queue = queue
		queue.waiting = append(queue.waiting, e)
		return e
	}
	if g.queues == nil {
		g.queues = map[BatchKey]*batchQueue{}
	}
	e.isFirst = true
	e.queue = &batchQueue{BatchKey: key, session: s}
	g.queues[key] = e.queue
	return e
}

// Wait returns the unit's outcome.
func (e *Entry) Wait() commit.Outcome {
	if e.isFirst {
		return e.commitAlone()
	}
	select {
	case <-e.done:
		return e.outcome
	case <-e.Context.Done():
	}
	e.withdraw()
	// If a commit has already taken the unit, only that can say what became of it.
	poll.Sleep(context.WithoutCancel(e.Context), outcomeWait, e.done)
	if e.isDone() {
		return e.outcome
	}
	return commit.Outcome{Verdict: commit.Unknown, Err: e.Context.Err()}
}

// commitAlone commits the first unit of a queue on its caller's goroutine, just as if the table did not
// share commits. Those that have come meanwhile are left to a goroutine of their own.
func (e *Entry) commitAlone() commit.Outcome {
	g := e.groups
	outcome := commit.Outcome{Verdict: commit.Panicked} // unless Commit returns
	defer func() {
		e.finish(outcome)
		if !g.removeIfEmpty(e.queue) {
			go g.drain(e.queue)
		}
	}()
	outcome = g.Commit(e.Context, e.queue.session, e.Unit)
	return outcome
}

// withdraw ends an entry with its context's error, if no commit has taken it yet.
func (e *Entry) withdraw() {
	e.groups.mu.Lock()
	defer e.groups.mu.Unlock()
	at := slices.Index(e.queue.waiting, e)
	if at < 0 {
		return
	}
	e.queue.waiting = slices.Delete(e.queue.waiting, at, at+1)
	e.finish(commit.Outcome{Verdict: commit.Refused, Err: e.Context.Err()})
}

func (e *Entry) finish(outcome commit.Outcome) {
	e.outcome = outcome
	storedRow := outcome.Verdict == commit.Committed && outcome.Results[0].Stored.IsValid()
	if !storedRow {
		e.chainBroken.Store(true)
	}
	close(e.done)
}

// removeIfEmpty removes a queue in which no unit waits, so that the next to come is committed at once.
// It reports whether it has.
func (g *Groups) removeIfEmpty(q *batchQueue) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(q.waiting) > 0 {
		return false
	}
	delete(g.queues, q.BatchKey)
	return true
}

// drain commits a queue's units, group by group, until none waits.
func (g *Groups) drain(q *batchQueue) {
	for !g.removeIfEmpty(q) {
		group := g.takeGroup(q)
		if len(group) > 0 { // or all have just been withdrawn
			g.commitGroup(q.session, group)
		}
	}
}

// takeGroup removes the units for one transaction from the front of a queue.
func (g *Groups) takeGroup(q *batchQueue) []*Entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := min(len(q.waiting), maxGroup)
	group := slices.Clone(q.waiting[:n])
	q.waiting = slices.Delete(q.waiting, 0, n)
	return group
}

// commitGroup commits a group, and gives each entry its outcome. It is cancelled only once the
// contexts of all of them have ended.
func (g *Groups) commitGroup(s session.Session, group []*Entry) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(group[0].Context))
	defer cancel()
	var gone atomic.Int64
	leave := func() {
		if gone.Add(1) == int64(len(group)) {
			cancel()
		}
	}
	members := make([]commit.Member, len(group))
	for i, e := range group {
		members[i] = e.Member
		stop := context.AfterFunc(e.Context, leave)
		defer stop()
	}
	for i, outcome := range g.CommitGroup(ctx, s, members) {
		group[i].finish(outcome)
	}
}
