package combinations

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

// revert is a person who plans the revert of one user's writes, and applies the plan.
func (r *run) revert(ctx context.Context, step model.Step) {
	plan, err := r.db.PlanRevert(ctx, occ.HistoryQuery{Actor: step.Of})
	if step.Caller.IsOperator() && errors.Is(err, occ.ErrInvalid) { // a plan is of one tenant's history
		return
	}
	if !r.expectNoError(step, "PlanRevert", err) {
		return
	}
	var planned []model.ShownCommit
	plannedEntries := map[string][]occ.Entry{}
	for _, op := range plan.Operations {
		r.checkEntries(step, "a plan", op.Entries)
		plannedEntries[op.Commit] = op.Entries
		planned = append(planned, r.checkOperation(step, "a plan", op))
	}
	r.stopAt(step, r.state.AcceptPlan(step, planned))
	if r.diverged {
		return
	}
	r.moments = append(r.moments, r.state.Clone())
	if step.Pause != model.AfterFirstRevert {
		r.steps(step.Meanwhile)
	}

	start := len(r.moments) - 1
	options := []occ.Option{occ.OnProgress(func(progress occ.RevertProgress) {
		// An erasure may have come since the plan, so the model cannot judge the entries again.
		if op := progress.Operation; !reflect.DeepEqual(op.Entries, plannedEntries[op.Commit]) {
			r.note(step, &model.Fault{Kind: "a revert shows other entries than its plan", Detail: fmt.Sprintf("%+v", op.Entries)})
		}
		shown := r.checkOperation(step, "a revert", progress.Operation)
		r.stopAt(step, r.state.AcceptRevert(model.Call{Step: step, Moments: r.moments[start:]}, shown))
		r.moments = append(r.moments, r.state.Clone())
		if progress.Done == 1 && step.Pause == model.AfterFirstRevert {
			r.steps(step.Meanwhile)
		}
	})}
	if step.Override {
		options = append(options, occ.Override("an incident"))
	}
	_, err = r.db.Revert(ctx, plan, options...)
	r.expectNoError(step, "Revert", err)
}

// checkOperation checks what an operation of a plan or of a revert gives away, and returns it for the model.
func (r *run) checkOperation(step model.Step, where string, op occ.RevertOperation) model.ShownCommit {
	r.checkText(step, where, op)
	r.checkError(step, op.Err)
	if op.Blocker != nil && op.Blocker.Op != occ.OpOutside {
		r.note(step, r.state.CheckBlocker(step.Caller, recordOf(*op.Blocker)))
	}
	return model.ShownCommit{
		ID:      op.Commit,
		Reverts: op.Entries[0].Reverts,
		User:    op.Actor.ID,
		Label:   op.Actor.Model,
		Status:  string(op.Status),
		Reason:  fmt.Sprintf("%s (%v)", op.Reason, op.Err),
	}
}

// inspectPast asks for each row that has been written as it was halfway through the script so far.
func (r *run) inspectPast(ctx context.Context, step model.Step) {
	refs, _ := r.state.Written()
	halfway := r.stepTimes[len(r.stepTimes)/2]
	for _, written := range refs {
		ref := r.state.Ref(step.Caller, written.Table, written.ID)
		row, err := r.tables[ref.Table].At(ctx, ref.ID, halfway)
		hasNoRow := errors.Is(err, occ.ErrNotFound) || errors.Is(err, occ.ErrUnknownHistory)
		if !hasNoRow && r.expectNoError(step, "At", err) && ref == written {
			r.note(step, r.state.CheckPast(step.Caller, ref, *withoutVersion(row)))
		}
	}
}
