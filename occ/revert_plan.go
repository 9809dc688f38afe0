package occ

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/revert"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A RevertStatus says whether an operation can be reverted, or has been, and otherwise why not.
type RevertStatus string

// The statuses of an operation. [DB.Revert] tries the first two.
const (
	// RevertReady means that nothing is known to be in the way.
	RevertReady = RevertStatus(revert.Ready)
	// RevertNeedsOverride means that a [Lifecycle], an [Ownership] or a gate is in the way, and gives way to [Override].
	RevertNeedsOverride = RevertStatus(revert.NeedsOverride)

	// RevertDone means that this call of [DB.Revert] has reverted the operation, and RevertAlreadyDone
	// that another has.
	RevertDone        = RevertStatus(revert.Done)
	RevertAlreadyDone = RevertStatus(revert.AlreadyDone)

	// RevertChanged means that a later write has changed what the operation wrote, or deleted its row.
	RevertChanged = RevertStatus(revert.Changed)
	// RevertRecreated means that another row has had one of its keys since, or may have.
	RevertRecreated = RevertStatus(revert.Recreated)
	// RevertReferenced means that other rows refer, by a foreign key, to a row that it inserted, or that row security may hide some.
	RevertReferenced = RevertStatus(revert.Referenced)
	// RevertPruned means that some of its entries are gone.
	RevertPruned = RevertStatus(revert.Pruned)
	// RevertNotKept means that values which it replaced were not kept, have been erased, or no longer fit their table.
	RevertNotKept = RevertStatus(revert.NotKept)
	// RevertHidden means that it also wrote a row which the caller cannot read.
	RevertHidden = RevertStatus(revert.Hidden)
	// RevertRefused means that a rule, an effect or the database refuses the revert.
	RevertRefused = RevertStatus(revert.Refused)
)

// A RevertOperation is one past commit in a [RevertPlan] or a [RevertReport]. It is reverted whole or not at all.
type RevertOperation struct {
	// Commit is as in [Entry], and so are Time and Actor.
	Commit string    `json:"commit"`
	Time   time.Time `json:"time"`
	Actor  Actor     `json:"actor,omitzero"`
	// Entries are its writes, newest first. A revert restores their Columns, deletes the rows that they inserted, and
	// inserts those that they deleted. They show values only as [TableConfig.AuditValues] allows.
	Entries []Entry `json:"entries"`

	Status RevertStatus `json:"status"`
	// Reason explains the status. It has no value or name of a column, and no key but an integer.
	Reason string `json:"reason,omitempty"`
	// Blocker is the later write that is in the way, without its values, and Columns says where. It is of [OpOutside]
	// for plain SQL, and nil if there is none that the caller may see. For [RevertAlreadyDone] it is the revert.
	Blocker *Entry   `json:"blocker,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Rules names the rules that need an override, that were given one, or that have refused.
	Rules []string `json:"rules,omitempty"`
	// Err is the refusal, for [RevertRefused]. It is a [*ViolationError], or the error of the effect or the database.
	Err error `json:"-"`
	// Caveats say what a revert does not undo, such as an [Exec] or a cascade, and what a plan cannot foresee.
	Caveats []string `json:"caveats,omitempty"`

	// planned is what Revert goes by. It has no entries.
	planned *revert.Operation
	scope   tenancy.Scope
}

// A RevertPlan says what [DB.Revert] would do now. It holds none of the values to restore, and works only
// on the DB that made it.
type RevertPlan struct {
	// Operations are newest first. Delete one to leave it alone.
	Operations []RevertOperation `json:"operations"`
	// PrunedBefore is set if the query reaches back to a time whose entries have been pruned. The plan lacks
	// the operations from before then.
	PrunedBefore time.Time `json:"pruned_before,omitzero"`
}

// Count returns the number of operations that have a status.
func (p RevertPlan) Count(status RevertStatus) int { return countStatus(p.Operations, status) }

func countStatus(operations []RevertOperation, status RevertStatus) (n int) {
	for i := range operations {
		if operations[i].Status == status {
			n++
		}
	}
	return n
}

// Digest returns a short hash of the operations that the plan would revert, and of the rules that it would override.
// To apply a plan that a person has seen in an earlier request, plan again and compare the two digests.
func (p RevertPlan) Digest() string {
	var parts []string
	for _, op := range p.Operations {
		if revert.Status(op.Status).IsPending() {
			parts = append(parts, op.Commit, strings.Join(op.Rules, "\x00"))
		}
	}
	return hex.EncodeToString(dbformat.Digest(parts...)[:16])
}

// PlanRevert says, for each commit that has a write which q selects, whether it can be reverted, and otherwise why not.
// It only reads. The tables need [TableConfig.Revertible]. Rules judge the plan as a write by the actor on ctx.
//
// A column, or a member of a JSON column, can be restored only if no later write outside the plan has changed it, and it
// still has the value that was written. The calls that were made in one transaction by [DB.WithTx] are one operation.
//
// A plan is of one tenant's history, so it refuses [AcrossTenants]. It holds at most 50,000 writes, with 64 MiB of
// audited values and reasons, and 256 MiB of the rows that several of its operations have written.
// A query for more is [ErrInvalid].
func (db *DB) PlanRevert(ctx context.Context, q HistoryQuery) (RevertPlan, error) {
	query, err := q.parse()
	if err != nil {
		return RevertPlan{}, err
	}
	if q.Review != "" || q.Page != (Page{}) {
		return RevertPlan{}, failure.Invalid("PlanRevert takes all that its query selects, so that must have no Page and no Review")
	}
	src, err := db.revertSource(ctx)
	if err != nil {
		return RevertPlan{}, err
	}
	if err := db.requireTenantFor(src.Session, q); err != nil {
		return RevertPlan{}, err
	}
	plan := RevertPlan{Operations: []RevertOperation{}}
	if q.matchesNothing() {
		return plan, nil
	}

	actor := ActorFrom(ctx)
	author := row.Author{Actor: actor.ID, Model: actor.Model}
	author.Roles, _ = ctx.Value(rolesKey{}).([]string)
	operations, err := revert.Plan(ctx, src, query, author)
	if err != nil {
		return RevertPlan{}, err
	}
	if len(operations) == 0 {
		if err := db.checkTableName(ctx, src.Session, q.Table); err != nil {
			return RevertPlan{}, err
		}
	}
	plan.Operations = slices.Grow(plan.Operations, len(operations))
	for _, op := range operations {
		plan.Operations = append(plan.Operations, revertOperationOf(src.Session, op))
	}

	prunedBefore, err := auditlog.PrunedBefore(ctx, src.Session)
	if err != nil {
		return RevertPlan{}, err
	}
	if query.Since < prunedBefore {
		plan.PrunedBefore = time.UnixMicro(prunedBefore).UTC()
	}
	return plan, nil
}

// revertSource returns the database as a plan or a revert works on it.
func (db *DB) revertSource(ctx context.Context) (revert.Source, error) {
	switch {
	case db.joined:
		return revert.Source{}, failure.Invalid("a revert commits each operation by itself, so it cannot be planned or applied in your own transaction")
	case tenancy.From(ctx).Operator:
		return revert.Source{}, failure.Invalid("a revert is of one tenant's history: use WithTenant for each, in place of AcrossTenants")
	}
	s, err := db.session(ctx)
	return revert.Source{Session: s, Table: db.table, NewFilter: func() *tenancy.Filter { return db.visibility(s) }}, err
}

// requireTenantFor refuses a query of a table that needs a tenant, if the caller has none.
func (db *DB) requireTenantFor(s session.Session, q HistoryQuery) error {
	if t := db.table(q.Table); t != nil {
		return s.RequireTenant(t)
	}
	return nil
}

// revertOperationOf returns a planned operation as its caller sees it. It takes the entries out of op.
func revertOperationOf(s session.Session, op *revert.Operation) RevertOperation {
	entries := make([]Entry, len(op.Entries))
	for i, e := range op.Entries {
		entries[i] = entryOf(s, e)
	}
	op.Entries = nil
	shown := RevertOperation{
		Commit:  op.Commit,
		Time:    entries[0].Time,
		Actor:   entries[0].Actor,
		Entries: entries,
		Caveats: op.Caveats,
		planned: op,
		scope:   s.Scope,
	}
	shown.setVerdict(s, op.Verdict)
	return shown
}

func (op *RevertOperation) setVerdict(s session.Session, v revert.Verdict) {
	op.Status = RevertStatus(v.Status)
	op.Reason = v.Reason
	op.Columns = slices.Clone(v.Columns)
	op.Rules = slices.Clone(v.Rules)
	op.Err = v.Err
	if len(v.Violations) > 0 {
		op.Err = violationError(v.Violations)
	}
	op.Blocker = nil
	if v.Blocker == nil {
		return
	}
	op.Blocker = new(entryOf(s, *v.Blocker))
	if op.Blocker.Op == OpOutside {
		op.Blocker.Time = time.Time{}
	}
}
