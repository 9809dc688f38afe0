package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// Commit commits units in their order, and returns the outcome of each. Several are tried
// in one transaction. If that comes to anything but a commit, each is sent alone, so that
// none fares otherwise than it would have by itself.
func Commit(ctx context.Context, s session.Session, units ...*Unit) []Outcome {
	jobs, outcomes := make([]*job, len(units)), make([]Outcome, len(units))
	for i, u := range units {
		jobs[i] = newJob(s, u)
	}
	if len(jobs) == 1 {
		outcomes[0] = jobs[0].settle(ctx, time.Time{}, jobs[0].send(ctx))
		return outcomes
	}
	var err error
	if recovered := catch(func() { err = transact(ctx, s, jobs) }); recovered != nil {
		err = errSurprise
	}
	failed := time.Now()
	for i, j := range jobs {
		if recovered := catch(func() {
			if err == nil || failure.InDoubt(err) {
				outcomes[i] = j.settle(j.Context, failed, err)
			} else {
				outcomes[i] = j.settle(j.Context, failed, j.send(j.Context))
			}
		}); recovered != nil {
			outcomes[i] = Outcome{Verdict: Panicked, Panic: recovered}
		}
	}
	return outcomes
}

// catch keeps one caller's panic from the others.
func catch(fn func()) (recovered any) {
	defer func() { recovered = recover() }()
	fn()
	return nil
}

// A job is a unit on its way, with what its sends have found out so far.
type job struct {
	*Unit
	session session.Session
	key     *Key // the unit's, or one of the job's own, or nil

	// wary has each statement wait for the answer to the one before.
	wary bool
	// doubted is set while an earlier send may still land.
	doubted   bool
	guards    []row.Ref       // to lock with the rows
	unchanged map[int]bool    // the changes that the database stores as nothing
	expected  map[int]row.Ref // the key that each unclear insert has given

	last *send
}

// errSurprise ends a send that has found something out, which the next must act on.
var errSurprise = errors.New("occ: the database keeps answering a commit in ways that occ cannot follow")

func newJob(s session.Session, u *Unit) *job {
	j := &job{Unit: u, session: s, key: u.Key, wary: s.Holds()} // a surprise would cost it the lock
	// To send again is safe if the version that a write checks can never come back.
	// Any other write needs a key, to keep it from landing twice.
	needsKey := u.Whole || u.Approved
	for _, ch := range u.Changes {
		needsKey = needsKey || ch.Run != nil || ch.Writes() && ch.Depends != nil
		if ch.Governed() {
			j.guards = append(j.guards, ch.Table.Guards(ch.Seen, ch.Proposed)...)
		}
	}
	if needsKey {
		j.ensureKey()
	}
	return j
}

func (j *job) ensureKey() {
	if j.key == nil {
		j.key = &Key{Stored: j.session.Scope.Key(append([]byte{ident.OwnKey}, ident.NewID()...))}
	}
}

// A send is one try at a job, with its own copy of the changes to work on.
type send struct {
	*job
	id      []byte
	began   time.Time
	changes []Result
	locked  map[row.ID]*lock
	done    map[row.ID]bool // the guards that have been seen to
	broken  []Violation

	locksFirst bool
	needless   bool // it has found a change to be unchanged
}

func (j *job) newSend() *send {
	j.last = &send{job: j, id: ident.NewOp(), began: time.Now(), changes: make([]Result, len(j.Changes))}
	for i, ch := range j.Changes {
		if j.unchanged[i] {
			ch.Proposed = ch.Seen
			ch.Keep(nil)
		}
		j.last.changes[i].Change = ch
	}
	j.last.locksFirst = j.last.mustLock()
	return j.last
}

// send tries the job alone, in the cheapest way that is safe.
func (j *job) send(ctx context.Context) (err error) {
	for range 8 + len(j.Changes) { // each surprise teaches it something
		switch s := j.newSend(); {
		case ctx.Err() != nil:
			return ctx.Err()
		case s.idle():
			return nil
		case s.fitsOneStatement():
			err = s.sendOneStatement(ctx)
		default:
			err = j.session.Try(ctx, s.mode(), func(t *session.Txn) error { return apply(t, s) })
			err = s.preferViolation(err)
		}
		if !errors.Is(err, errSurprise) {
			break
		}
	}
	return err
}

func transact(ctx context.Context, s session.Session, jobs []*job) error {
	sends, mode := make([]*send, len(jobs)), driver.Atomic
	for i, j := range jobs {
		sends[i] = j.newSend()
	}
	if slices.ContainsFunc(sends, func(s *send) bool { return s.mode() != driver.Atomic && !s.Foreseen }) || sends[0].Foreseen {
		mode = driver.Isolated
	}
	return s.Try(ctx, mode, func(t *session.Txn) error {
		t.Add(&driver.Step{Immediate: true}, nil) // so that a deferred constraint judges each unit
		return apply(t, sends...)
	})
}

// apply is the body of a transaction. Statements are only queued where their answers can
// wait, so on a driver that pipelines most commits take two round trips.
func apply(t *session.Txn, sends ...*send) error {
	var before *send
	for _, s := range sends {
		for _, step := range []func(*session.Txn) error{
			s.checkKey,
			func(t *session.Txn) error { return s.lock(t, before) },
			s.pinReads,
			s.writeRows,
			s.touchGuards,
			s.runEffects,
			s.checkFences,
			s.judge,
		} {
			if err := step(t); err != nil {
				return err
			}
		}
		before = s
	}
	if err := t.Flush(); err != nil {
		return err
	}
	return record(t, sends)
}

// idle reports whether there is nothing to send: no change means no write.
func (s *send) idle() bool { return s.key == nil && s.Fences == nil && s.changes[0].Op == row.Read }

// mustLock reports whether the rows must be locked and checked before anything is written.
// Otherwise each write's own WHERE is the check, and the writes come in the order of locks.
func (s *send) mustLock() bool {
	if s.wary || s.Approved || s.Foreseen || s.Whole && (s.session.Joined || !s.onlyUpdates()) {
		return true
	}
	return !slices.IsSortedFunc(s.changes, func(a, b Result) int { return a.ID.Compare(b.ID) }) ||
		slices.ContainsFunc(s.changes, func(ch Result) bool {
			return ch.Writes() && (ch.Run != nil || !ch.Table.Generated() || ch.Table.Guarded() || ch.Table.Catalog.Watch.Silent ||
				ch.Table.MayChangeHands() || slices.ContainsFunc(ch.Columns, ch.Decodes))
		})
}

func (s *send) onlyUpdates() bool {
	return len(s.changes) > 0 && !slices.ContainsFunc(s.changes, func(ch Result) bool { return ch.Op != row.Update })
}

func (s *send) mode() driver.Mode {
	if s.locksFirst || s.Whole || !s.changes[0].Writes() {
		return driver.Isolated
	}
	return driver.Atomic
}

// surprise has the job sent again, one statement at a time.
func (s *send) surprise() error {
	s.wary = true
	return errSurprise
}

// settle takes the error of a send, at the given time or just now, to an outcome. It redoes
// the write after a deadlock or the like, and finds out about one whose reply was lost.
func (j *job) settle(ctx context.Context, failed time.Time, err error) Outcome {
	err = j.session.Redo(ctx, failed, err, func() error { return j.send(ctx) })
	if failure.InDoubt(err) {
		err = j.resolve(ctx, err)
	}
	switch o, ok := err.(*Outcome); { //nolint:errorlint // only this job's own
	case err == nil:
		return Outcome{Verdict: Landed, Results: j.last.changes}
	case ok:
		return *o
	}
	return Outcome{Verdict: Refused, Err: failure.Own(err)}
}

// Skipped returns the error of a write that found no row, though that has not moved.
func Skipped(ref row.Ref) error {
	return fmt.Errorf("occ: the write to %s matched no row, though the version has not moved: "+
		"look for a trigger or a row security policy that skips it", ref)
}
