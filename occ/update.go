package occ

import (
	"context"
	"errors"
	"reflect"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/validity"
)

// A decider is the user's function of an Update or a Delete.
type decider func(context.Context, reflect.Value) error

// update is the life of an Update or a Delete: read, decide and commit, and after a conflict,
// take a turn and start again.
func (c *call) update(ctx context.Context, fn decider) error {
	wanted, err := c.loneChange()
	if err != nil {
		return err
	}
	if c.locking {
		return c.updateLocked(ctx, wanted, fn)
	}
	return c.retry(ctx, func(ctx context.Context, previous *conflict) error {
		return c.attemptUpdate(ctx, wanted, previous, fn)
	})
}

// attemptUpdate reads, decides and commits once. Previous is the conflict of the attempt before, or nil.
func (c *call) attemptUpdate(ctx context.Context, wanted row.Change, previous *conflict, fn decider) error {
	ch, err := c.turns.Read(ctx, wanted)
	if err != nil {
		return err
	}
	d, refusal := c.propose(ctx, &ch, previous, fn)
	if d == nil { // no decision has run
		return refusal
	}
	if refusal == nil && ch.Writes() {
		err = c.turns.GiveWay(ctx, &ch) // which waits, if a queue has formed for the row meanwhile
	} else {
		err = c.confirmRead(ctx, &ch, refusal)
	}
	if err != nil {
		return err
	}
	// A decision that has changed nothing still commits, if it has a key to store or a lease to check.
	_, err = c.commit(ctx, d, ch)
	return err
}

// loneChange returns the change that an Update or a Delete is to make, before its row is read.
func (c *call) loneChange() (ch row.Change, err error) {
	ch = row.Change{Ref: c.ref, Op: row.Op(c.op)}
	if ch.Op == row.Delete && ch.Table.Delete == nil {
		return ch, cannotDelete(ch.Table)
	}
	if c.dependsOn != nil {
		ch.Depends, err = ch.Table.Dependencies(c.dependsOn)
	}
	if c.hasVersion { // its decision was made elsewhere, on the whole row
		ch.Depends = nil
	}
	return ch, err
}

// propose runs the decision on the row that a change has seen, and finds out what it changed.
// Previous is the conflict of the attempt before, or nil. If no decision ran, it returns none.
func (c *call) propose(ctx context.Context, ch *row.Change, previous *conflict, fn decider) (*decision, error) {
	t := ch.Table
	if !ch.Seen.IsValid() {
		return nil, ch.NotFound()
	}
	sinceVersion, err := c.checkVersion(ctx, ch)
	if err != nil {
		return nil, err
	}
	if !sinceVersion.Valid() {
		return nil, c.staleVersion(ch)
	}

	var changed []string
	if previous != nil {
		changed = t.Names(t.Diff(previous.rows[0].Seen, ch.Seen))
		previous.noteOn(ch)
	}
	ch.Proposed = t.Clone(ch.Seen)
	d, err := c.decide(ctx, previous, changed, func(ctx context.Context) error { return fn(ctx, ch.Proposed) })
	if err != nil {
		return d, err
	}
	if err := d.replaced.mark(ch); err != nil {
		return d, err
	}
	if err := ch.Compare(); err != nil {
		return d, err
	}
	if !sinceVersion.AllowsWriting(ch.Columns) {
		return d, c.staleVersion(ch)
	}
	return d, nil
}

// checkVersion says what has become of a row since the version of IfVersion, if the call has that.
func (c *call) checkVersion(ctx context.Context, ch *row.Change) (validity.Answer, error) {
	if !c.hasVersion {
		return validity.Answer{Verdict: validity.Unchanged}, nil
	}
	log := c.session.Inside()
	decided := row.Change{Ref: ch.Ref, Basis: row.VersionOnly, SeenVersion: c.version}
	return validity.Check(ctx, &log, &decided, ch.Seen)
}

// staleVersion returns the conflict of an IfVersion, which knows only the current row.
func (c *call) staleVersion(ch *row.Change) error {
	return &conflict{call: c, rows: []commit.Conflict{{Change: row.Change{Ref: ch.Ref}, Current: ch.Seen}}}
}

// confirmRead is for a decision that writes nothing, so that no versioned UPDATE checks what it has read.
// It makes sure that the decision saw a state which the database has had, and then returns the decision's
// own error, which may be nil.
func (c *call) confirmRead(ctx context.Context, ch *row.Change, refusal error) error {
	// With shared commits, the decision may have been given the row that another call was about to commit.
	stored, err := c.turns.Confirm(ctx, ch)
	if err != nil {
		return err
	}
	if !stored {
		return &conflict{call: c, rows: []commit.Conflict{{Change: *ch}}}
	}
	// Otherwise one row needs no check, since it was current when it was read. But if the row is
	// a guard, such as an order, the decision may have queried the order's items too. Those belong
	// to the same moment only if the order's version is still the same. That is left out where the call
	// cannot decide again: with IfVersion, and in the caller's transaction.
	mayBeGuard := c.db.hasGuards.Load() && !c.hasVersion && !c.session.Joined
	if !mayBeGuard {
		return refusal
	}
	err = c.verify(ctx, []row.Change{*ch})
	if refusal == nil || c.conflictIn(err) != nil {
		return err
	}
	if err != nil { // as when the context has ended, which may be why the decision has failed
		return errors.Join(refusal, err)
	}
	return refusal
}

// verify checks that the rows of some changes were current together: the decision is still valid on each.
func (c *call) verify(ctx context.Context, read []row.Change) error {
	if len(read) == 0 {
		return nil
	}
	refs := make([]row.Ref, len(read))
	for i := range read {
		refs[i] = read[i].Ref
	}
	current, err := c.session.GetAll(ctx, refs)
	if err != nil {
		return err
	}
	var conflicts []commit.Conflict
	for i := range read {
		answer, err := validity.Check(ctx, &c.session, &read[i], current[i])
		if err != nil {
			return err
		}
		if !answer.Valid() {
			conflicts = append(conflicts, commit.Conflict{Change: read[i], Current: current[i]})
		}
	}
	if conflicts != nil {
		return &conflict{call: c, rows: conflicts}
	}
	return nil
}

// insert is the life of an Insert, which reads nothing and so cannot conflict. Its function runs
// inside the commit, and is its decision.
func (c *call) insert(ctx context.Context, ch row.Change) error {
	if c.session.Inherited != nil { // the commit looks only for the scope's own key
		if err := c.request.Check(ctx, c.session); err != nil {
			return err
		}
	}
	c.attempts = 1
	create := ch.Run
	ch.Run = func(ctx context.Context, tx any) (row.Output, error) {
		d := &decision{Context: ctx, attempt: Attempt{Number: 1}}
		defer d.over.Store(true)
		output, err := create(d, tx)
		if err == nil && d.asks.Load() {
			err = c.cannotHold(nil, codeCannotWait)
		}
		output.Reason = c.author(ctx, d).Reason
		return output, err
	}
	_, err := c.commit(ctx, new(decision), ch)
	return err
}

func cannotDelete(t *row.Table) error {
	return failure.Invalid("the Spec of %s has no Delete: give it one", t.Name)
}
