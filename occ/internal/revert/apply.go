package revert

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// lockedAttempts is how often a revert is tried with its rows locked. That can lose only to a row
// that appears, or after a deadlock.
const lockedAttempts = 5

// Settings say how to apply a plan.
type Settings struct {
	Author row.Author
	KeyTTL time.Duration
	// Fences must hold for each revert to commit.
	Fences []commit.Fence
	// Committed is told of each row that has been written, and Settled of each operation that has its last verdict.
	Committed func(row.ID)
	Settled   func(*Operation)
}

// An applier commits the reverts of operations.
type applier struct {
	*run
	Settings
}

// Apply reverts the pending ones of some operations, newest first, each in a transaction of its own. It gives
// each a new verdict. After an error, those that it has not come to keep theirs.
func Apply(ctx context.Context, src Source, operations []*Operation, settings Settings) error {
	operations = pending(operations)
	slices.SortFunc(operations, func(a, b *Operation) int { return cmp.Compare(b.Writes[0].ID, a.Writes[0].ID) })
	a := &applier{run: newRun(src), Settings: settings}
	return a.each(ctx, operations, func(op *Operation) error {
		v, err := a.apply(ctx, op)
		if err != nil {
			return err
		}
		if err := a.settle(ctx, op, v); err != nil {
			return err
		}
		a.Settled(op)
		return nil
	})
}

// errOvertaken says that a row has been written since it was read.
var errOvertaken = errors.New("occ: a row has changed during its revert")

// apply tries an operation's revert on the rows as they were read. If another writer has been quicker, it
// locks them, so that it gets through on a row that is written all the time.
func (a *applier) apply(ctx context.Context, op *Operation) (*Verdict, error) {
	if err := a.catchUpOnAbsentRows(ctx, op); err != nil {
		return nil, err
	}
	v, err := a.attempt(ctx, a.Session, op, 1)
	for attempt := 2; errors.Is(err, errOvertaken); attempt++ {
		if attempt > 1+lockedAttempts {
			return verdict(Changed, "its rows keep changing"), nil
		}
		try := func() (err error) {
			v, err = a.attemptLocked(ctx, op, attempt)
			return err
		}
		err = a.Session.Retry(ctx, time.Time{}, try(), try)
	}
	return v, err
}

// catchUpOnAbsentRows reads on where an operation's key had no row. That has no version, so the commit
// would not notice if another row had come and gone since.
func (a *applier) catchUpOnAbsentRows(ctx context.Context, op *Operation) error {
	for _, tr := range a.trailsOf(op) {
		if tr.current.IsValid() {
			continue
		}
		if err := tr.catchUp(ctx, a.Session); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) attemptLocked(ctx context.Context, op *Operation, attempt int) (*Verdict, error) {
	t, err := a.Session.Begin(ctx, driver.Isolated)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	trails := a.trailsOf(op)
	for _, tr := range trails {
		if tr.current.IsValid() { // otherwise the key may be another tenant's
			t.Read(tr.ref, driver.Statement{Lock: driver.Exclusive}, new(reflect.Value))
		}
	}
	if err := t.Flush(); err != nil {
		return nil, err
	}
	for _, tr := range trails {
		if err := tr.catchUp(ctx, t.Session); err != nil {
			tr.unload() // it has taken note of only some of the new entries
			return nil, err
		}
	}
	return a.attempt(ctx, a.Session.Holding(t), op, attempt)
}

// attempt assesses an operation, and commits its revert.
func (a *applier) attempt(ctx context.Context, s session.Session, op *Operation, attempt int) (*Verdict, error) {
	u, obstacle, err := a.assess(ctx, s.Inside(), op)
	if u == nil {
		return obstacle, err
	}
	if op.Status == NeedsOverride && !a.Author.Override {
		return &op.Verdict, nil
	}
	obstacle, err = checkStillKept(ctx, s.Inside(), op)
	if obstacle != nil || err != nil {
		return obstacle, err
	}

	unit := a.unit(op, u, attempt)
	outcome := commit.Commit(ctx, s, unit)
	switch outcome.Verdict {
	case commit.Committed:
		a.noteCommitted(op, outcome.Results)
		return &Verdict{Status: Done, Rules: unit.Author.Lifts}, nil
	case commit.Stale, commit.KeyTaken:
		return nil, errOvertaken
	case commit.Unknown:
		return nil, failure.New(failure.ErrUnknownOutcome,
			"the revert of commit %s may or may not be committed: apply the plan again (%v)", op.Commit, outcome.Err)
	}
	if outcome.Err == nil {
		return byRules(outcome.Violations, outcome.Rules, unit.Author.Lifts), nil
	}
	mayBeNewRow := errors.Is(outcome.Err, failure.ErrDuplicate) && attempt == 1
	if mayBeNewRow {
		return nil, errOvertaken
	}
	return refusal(ctx, outcome.Err)
}

// checkStillKept reads an operation's entries again, since the run may have held them for long. An erasure
// raises no version, so the commit would not notice one, and would put the erased values back.
func checkStillKept(ctx context.Context, s session.Session, op *Operation) (*Verdict, error) {
	found := make([][]auditlog.Entry, len(op.Writes))
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
		for i, w := range op.Writes {
			auditlog.EntrySearch(s, w.Row, w.ID).Queue(ctx, t, 1, &found[i])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, w := range op.Writes {
		if len(found[i]) == 0 {
			return pruned(w.Row), nil
		}
		if e := &found[i][0]; e.Erased && changesValues(e) {
			return notKept(w.Row, e), nil
		}
	}
	return nil, nil
}

// unit returns the unit that commits an undo. It lifts only the rules that the plan has shown to be in the way.
func (a *applier) unit(op *Operation, u *undo, attempt int) *commit.Unit {
	isLoneUpdate := len(u.changes) == 1 && u.changes[0].Op == row.Update
	unit := &commit.Unit{Author: a.Author, Changes: u.changes, IsWork: !isLoneUpdate, KeyTTL: a.KeyTTL, Fences: a.Fences}
	unit.Author.Attempts = attempt
	unit.Author.Reverts = op.Commit
	if op.Status == NeedsOverride {
		unit.Author.Lifts = op.Rules
	}
	// An absent row has no version to check. A key keeps two runs that have seen the same entries from both
	// inserting it, with somebody's delete in between.
	if at := slices.IndexFunc(u.changes, func(ch row.Change) bool { return ch.Op == row.Insert }); at >= 0 {
		newest := a.trails[nameOf(u.changes[at].Ref)].newest
		name := append([]byte{dbformat.OwnKey}, dbformat.Digest(op.Commit, strconv.FormatInt(newest.ID, 10))...)
		unit.Key = &commit.Key{Stored: a.Session.Scope.Key(name)}
	}
	return unit
}

// noteCommitted has the older operations find the rows as a revert has left them.
func (a *applier) noteCommitted(op *Operation, results []commit.Result) {
	a.undone.add(op.Commit)
	a.undone.logged++
	for i := range results {
		r := &results[i]
		a.Committed(r.ID)
		// A guard may have had writes that its trail has yet to read. It is then left to conflict.
		tr := a.trails[nameOf(r.Ref)]
		if tr != nil && tr.isLoaded() && r.Table.SameVersion(tr.current, r.Seen) {
			tr.setRow(rowState{current: r.Stored})
			tr.later.noteTriggers(r)
		}
	}
}

// noteTriggers takes note of what triggers have changed in one of the run's own reverts.
func (l *laterWrites) noteTriggers(r *commit.Result) {
	for _, column := range r.Table.Diff(r.Proposed, r.Stored) {
		l.derived[r.Table.Columns[column].Name] = true
	}
}

// refusal returns the verdict on a revert that has failed, if the failure concerns it alone.
func refusal(ctx context.Context, err error) (*Verdict, error) {
	if e, ok := errors.AsType[*commit.ReferencedError](err); ok {
		return referenced(e.Row, e.By), nil
	}
	if e, ok := errors.AsType[*commit.AlteredError](err); ok {
		v := verdict(Refused, "triggers or effects would change %s once it is restored", e.Row).by(nil, e.Columns...)
		v.Err = err
		return v, nil
	}
	if ctx.Err() != nil || errors.Is(err, failure.ErrLeaseLost) {
		return nil, err
	}
	switch failure.FaultOf(err) {
	case driver.Unrelated, driver.Refused, driver.Forbidden, driver.Rejected, driver.Duplicate:
		v := verdict(Refused, "the database or an effect has refused the revert")
		v.Err = err
		return v, nil
	default:
		return nil, err
	}
}
