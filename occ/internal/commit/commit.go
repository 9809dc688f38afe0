package commit

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/validity"
)

// Commit commits one unit.
func Commit(ctx context.Context, s session.Session, u *Unit) Outcome {
	return commitAlone(ctx, s, u, time.Time{})
}

// commitAlone is Commit for a unit that may have failed in a group at some time.
func commitAlone(ctx context.Context, s session.Session, u *Unit, since time.Time) Outcome {
	if err := checkSpeculation(ctx, s, u); err != nil {
		return outcomeOf(err)
	}
	j := newJob(ctx, s, u)
	return j.finish(j.send(), since)
}

// checkSpeculation keeps the functions that name guards from seeing a row that was never stored.
// They run before the locks, and so before the usual check.
func checkSpeculation(ctx context.Context, s session.Session, u *Unit) error {
	if u.IsWork || u.Changes[0].Basis != row.Speculative || !u.Changes[0].Table.Guarded() {
		return nil
	}
	ch := &u.Changes[0]
	current, err := s.Get(ctx, ch.Ref, driver.Statement{})
	if err != nil {
		return err
	}
	answer, err := validity.Check(ctx, nil, ch, current)
	if err == nil && answer.Verdict != validity.Unchanged {
		return stale(Conflict{*ch, current})
	}
	return err
}

// A job is a unit on its way. It lasts across all the transactions that the unit takes.
type job struct {
	*Unit
	// ctx is the caller's, which the user's code gets.
	ctx     context.Context
	session session.Session
	// key is the unit's, or one of the job's own, or nil.
	key   *Key
	known findings
	// inDoubt is set while an earlier transaction may still commit.
	inDoubt bool
	// last is the latest transaction.
	last *transaction
}

func newJob(ctx context.Context, s session.Session, u *Unit) *job {
	j := &job{Unit: u, ctx: ctx, session: s, key: u.Key}
	if needsOwnKey(u) {
		j.ensureKey()
	}
	for _, ch := range u.Changes {
		if ch.SubjectToRules() {
			j.known.guards = append(j.known.guards, ch.Table.Guards(ch.Seen, ch.Proposed)...)
		}
	}
	return j
}

// ensureKey gives the job a key of its own, if its caller gave none.
func (j *job) ensureKey() {
	if j.key == nil {
		name := append([]byte{dbformat.OwnKey}, dbformat.NewID()...)
		j.key = &Key{Stored: j.session.Scope.Key(name)}
	}
}

func (j *job) situation() situation {
	return situation{traits: j.session.Traits, inCallersTx: j.session.Joined, holdsLocks: j.session.Holds()}
}

// pendingChanges returns the unit's changes, less the writes that are known to change nothing.
func (j *job) pendingChanges() []row.Change {
	if len(j.known.noOps) == 0 {
		return j.Changes
	}
	changes := slices.Clone(j.Changes)
	for i := range j.known.noOps {
		changes[i].Proposed = changes[i].Seen
		changes[i].SetColumns(nil)
	}
	return changes
}

// send sends the job by itself, and again for as long as it restarts.
func (j *job) send() error {
	for restarts := 0; ; restarts++ {
		if err := j.ctx.Err(); err != nil {
			return err
		}
		err := j.sendOnce(&restarts)
		if !isRestart(err) || restarts >= maxRestarts {
			return err
		}
	}
}

// sendOnce sends the job in one transaction. It counts the restarts that a savepoint allows there.
func (j *job) sendOnce(restarts *int) error {
	x := j.begin(j.situation())
	switch {
	case x.plan.path == sendNothing:
		return nil
	case x.plan.oneStatement:
		return x.sendOneStatement()
	}
	err := j.session.Try(j.ctx, x.plan.mode, func(t *session.Txn) error { return j.runWithRestarts(t, restarts) })
	return j.last.preferViolation(err)
}

// runWithRestarts runs the job's steps in an open transaction. After a restart it goes back to the
// savepoint, if there is one, and runs them again under the locks that it has.
func (j *job) runWithRestarts(t *session.Txn, restarts *int) error {
	for {
		err := run(t, j.last)
		canRestartHere := isRestart(err) && j.last.hasSavepoint && *restarts < maxRestarts
		if !canRestartHere {
			return err
		}
		*restarts++
		if err := t.RollBackTo(writesSavepoint); err != nil {
			return err
		}
		at := j.situation()
		at.holdsLocks = true
		next := j.begin(at)
		if next.plan.path == sendNothing {
			return nil
		}
	}
}

// finish turns the result of a send into an outcome. It sends again after a deadlock or the like, and finds
// out about a commit whose reply was lost. Since is when that result came, or zero for just now.
func (j *job) finish(err error, since time.Time) Outcome {
	err = j.session.Retry(j.ctx, since, err, j.send)
	if failure.InDoubt(err) {
		err = j.resolve(err)
	}
	if err != nil {
		return outcomeOf(err)
	}
	// A transaction has committed what the one statement could not. So the values were good, and it is
	// a trigger that does more than that statement allows.
	if j.known.statementRejected {
		j.Changes[0].Table.NeedsTransaction.Store(true)
	}
	j.last.countInCallersTx()
	return Outcome{Verdict: Committed, Results: j.last.results}
}

// outcomeOf returns the outcome of a unit that has not committed.
func outcomeOf(err error) Outcome {
	if o := outcomeIn(err); o != nil {
		return *o
	}
	return Outcome{Verdict: Refused, Err: failure.UnwrapUserError(err)}
}
