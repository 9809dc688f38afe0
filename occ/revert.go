package occ

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/revert"
	"github.com/occkit/occkit/occ/internal/row"
)

// opRevert is the kind of call that [DB.Revert] is, for its options.
const opRevert Op = "revert"

// A RevertReport says what [DB.Revert] has done.
type RevertReport struct {
	// Operations are those of the plan, each with its last status. After an error, those that were not reached have
	// the status that the plan gave them.
	Operations []RevertOperation `json:"operations"`
}

// Count returns the number of operations that have a status.
func (r RevertReport) Count(status RevertStatus) int { return countStatus(r.Operations, status) }

// RevertProgress says how far [DB.Revert] has come.
type RevertProgress struct {
	// Total counts the operations that it tries, and Done those that it is through with.
	Done, Total int
	// Operation is the last of those, with its new status.
	Operation RevertOperation
}

// OnProgress has [DB.Revert] call report after each operation that it has tried, on the caller's goroutine.
func OnProgress(report func(RevertProgress)) Option {
	return func(o *options) { o.onProgress = report }
}

// Revert applies a plan from [DB.PlanRevert]. It takes the operations newest first, and commits the revert of each by
// itself: as a new write with the call's actor, whose entries name what it undid in [Entry.Reverts]. It checks each row again,
// so it overwrites no write that the plan did not show. What it cannot revert is in the report, and is no error.
//
// [Check] and [Guarded] rules judge each revert, and effects run. A [Lifecycle], an [Ownership] and a gate give way only to
// [Override], and only where the plan has said that they are in the way. An Ownership still asks for its Supervisor.
//
// It needs an actor, and takes the options [As], Override and [OnProgress]. If it is interrupted, even by a crash, apply the
// same plan or a new one: nothing is reverted twice.
func (db *DB) Revert(ctx context.Context, plan RevertPlan, options ...Option) (RevertReport, error) {
	report := RevertReport{Operations: slices.Clone(plan.Operations)}
	c := &call{db: db, op: opRevert}
	if err := c.readRevertOptions(ctx, options); err != nil {
		return report, err
	}
	src, err := db.revertSource(ctx)
	if err != nil {
		return report, err
	}
	places, err := report.placesOfPending(src)
	if err != nil {
		return report, err
	}
	held, err := db.claims.HeldBy(ctx, src.Session, c.actor.ID)
	if err != nil {
		return report, err
	}
	db.noteWrite(ctx, src.Session)

	var operations []*revert.Operation
	for op := range places {
		operations = append(operations, op)
	}
	progress := RevertProgress{Total: len(operations)}
	author := row.Author{Actor: c.actor.ID, Model: c.actor.Model, Override: c.override, Reason: c.reason}
	author.Roles, _ = ctx.Value(rolesKey{}).([]string)
	inCommit := &commitContext{Context: ctx}
	defer inCommit.end()
	err = revert.Apply(inCommit, src, operations, revert.Settings{
		Author:    author,
		KeyTTL:    db.config.KeyTTL,
		Fences:    held.Fences(),
		Committed: func(id row.ID) { db.notifyWaiters(src.Session, id) },
		Settled: func(op *revert.Operation) {
			shown := &report.Operations[places[op]]
			shown.setVerdict(src.Session, op.Verdict)
			progress.Done++
			progress.Operation = *shown
			if c.onProgress != nil {
				c.onProgress(progress)
			}
		},
	})
	return report, claims.NoteLoss(ctx, err)
}

// readRevertOptions is readOptions for a revert, to which few apply.
func (c *call) readRevertOptions(ctx context.Context, given []Option) error {
	if err := c.readOptions(ctx, c.op, false, given); err != nil {
		return err
	}
	if err := c.admitNested(ctx); err != nil {
		return err
	}
	switch {
	case decisionFrom(ctx) != nil:
		return failure.Invalid("Revert cannot be called inside a decision, which may run again")
	case c.keyed, c.noTurn:
		return failure.Invalid("Revert takes only As, Override and OnProgress; it needs no key, since nothing is reverted twice")
	case c.actor.ID == "":
		return failure.Invalid("Revert needs an actor, for the audit trail: use WithActor or As")
	}
	return nil
}

// placesOfPending returns a copy of each operation that is to be tried, with its place in the report.
func (r RevertReport) placesOfPending(src revert.Source) (map[*revert.Operation]int, error) {
	places := map[*revert.Operation]int{}
	listed := map[string]bool{}
	for i, op := range r.Operations {
		isOfOtherDB := func(w revert.Write) bool { return src.Table(w.Row.Table.Name) != w.Row.Table }
		switch {
		case op.planned == nil || slices.ContainsFunc(op.planned.Writes, isOfOtherDB):
			return nil, failure.Invalid("Revert takes only operations that PlanRevert of the same DB has returned: plan again, and compare the Digest")
		case op.scope != src.Session.Scope:
			return nil, failure.Invalid("the plan was made for another tenant than the one on this context")
		case listed[op.planned.Commit]:
			return nil, failure.Invalid("the plan lists commit %s twice", op.planned.Commit)
		case op.planned.Status.IsPending():
			places[new(*op.planned)] = i
		}
		listed[op.planned.Commit] = true
	}
	return places, nil
}

// At returns a row as it was at a time, by the database's clock. It undoes the later writes in memory, so the table needs
// [TableConfig.Revertible]. The row has every column, whatever [TableConfig.AuditValues] says.
//
// The error is [ErrNotFound] if there was no such row. It is [ErrUnknownHistory] if the history does not say, because
// plain SQL has written the row, or its entries begin later, or were pruned or erased. For a key that has neither a
// row nor a history, it matches both.
func (t *Table[Row, Key, DBTX]) At(ctx context.Context, key Key, at time.Time) (Row, error) {
	var none Row
	if !t.def.Revertible {
		return none, failure.Invalid("At needs the values that writes have replaced: make %s Revertible", t.def.Name)
	}
	s, err := t.db.querySession(ctx)
	if err != nil {
		return none, err
	}
	defer s.CloseSavepoint(ctx)
	if err := s.RequireTenant(t.def); err != nil {
		return none, err
	}
	ref := t.def.Ref(key)
	current, err := s.Get(ctx, ref, driver.Statement{})
	if err != nil {
		return none, err
	}
	ref = ref.WithStoredKey(current)
	owner := s.Owning(t.def, current)
	filter := t.db.visibility(owner)
	filter.Remember(ref, current)
	past, err := revert.At(ctx, owner, filter, ref, current, microsOf(at))
	return rowOf[Row](past), err
}
