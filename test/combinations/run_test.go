package combinations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

// scriptTimeout turns a call that hangs into a fault. A script takes a fraction of a second.
const scriptTimeout = time.Minute

// A run takes one script through occkit and the model, step by step.
type run struct {
	*service
	database *database
	// action runs any step as a unit of work, and rowActions any update of a table.
	action     *occ.Action[model.Input]
	rowActions map[string]*rowAction
	// root is the context that every call starts from.
	root context.Context

	state *model.State
	// moments holds the state at the start, and after each step so far.
	moments []*model.State
	// stepTimes holds the time at which each step began.
	stepTimes []time.Time
	// used holds the features of the steps that have run.
	used model.Features

	// faults holds the first fault of each kind.
	faults []*model.Fault
	// diverged says that the model no longer matches the database, so nothing more can be judged.
	diverged bool
}

func runScript(d *database, script model.Script) *run {
	ctx, cancel := context.WithTimeout(d.t.Context(), scriptTimeout)
	defer cancel()

	r := &run{database: d, root: ctx, state: model.NewState(script.Features)}
	d.reset(r.state)
	r.service = newService(ctx, d, script.Features)
	defer func() { d.must(r.db.Close()) }()
	r.defineActions()

	r.moments = append(r.moments, r.state.Clone())
	r.steps(script.Steps)
	return r
}

// faultOfKind returns the run's fault of a kind, or nil.
func (r *run) faultOfKind(kind string) *model.Fault {
	i := slices.IndexFunc(r.faults, func(f *model.Fault) bool { return f.Kind == kind })
	if i < 0 {
		return nil
	}
	return r.faults[i]
}

// note records a step's fault, if it is not nil, and lets the script go on.
func (r *run) note(step model.Step, fault *model.Fault) {
	if fault != nil && !r.diverged && r.faultOfKind(fault.Kind) == nil {
		r.faults = append(r.faults, &model.Fault{Kind: fault.Kind, Detail: fmt.Sprintf("at step %d: %s", step.Label, fault.Detail)})
	}
}

// stopAt records a step's fault, if it is not nil, and ends the script.
func (r *run) stopAt(step model.Step, fault *model.Fault) {
	r.note(step, fault)
	r.diverged = r.diverged || fault != nil
}

func (r *run) steps(steps []model.Step) {
	for _, step := range steps {
		r.step(r.root, step)
	}
}

func (r *run) step(ctx context.Context, step model.Step) {
	if r.diverged {
		return
	}
	ctx = r.contextOf(ctx, step)
	r.stepTimes = append(r.stepTimes, time.Now())
	r.used |= step.Uses() &^ model.Edits // which counts only if there is an action to edit

	switch form := step.Operation.Form; {
	case form == model.Inspect:
		r.inspect(ctx, step)
		return
	case form == model.Claim:
		r.claim(ctx, step)
	case form == model.Approve, form == model.Reject, form == model.SendBack:
		r.settleReview(ctx, step)
	case form == model.Revert:
		r.revert(ctx, step)
	case form == model.Evict:
		r.evict(ctx, step)
	case form == model.Erase:
		r.erase(ctx, step)
	case step.With.Has(model.PlainSQL):
		if change := r.state.RunPlainSQL(step); change != nil {
			r.database.writePlainly(change)
		}
	default:
		r.call(ctx, step)
	}
	r.stopAt(step, r.database.compareWith(r.state))
	r.moments = append(r.moments, r.state.Clone())
}

// claim holds a lease on a row while the step's other steps run. The holder's own are fenced by it.
func (r *run) claim(ctx context.Context, step model.Step) {
	candidates := func(ctx context.Context, tx dbtx, _ int) ([]int64, error) {
		return query(ctx, tx, fmt.Sprintf("SELECT id FROM %s WHERE id = %d", step.Operation.Table, step.ID), oneColumn[int64])
	}
	claimed := false
	err := r.tables[step.Operation.Table].Claim(ctx, candidates, func(leased context.Context, row model.Row) error {
		claimed = true
		release, fault := r.state.AcceptClaim(step, model.Outcome{Result: model.Done, Stored: withoutVersion(row)})
		defer release()
		r.stopAt(step, fault)

		leased = underClaim(leased, step)
		for _, inner := range step.Meanwhile {
			// The model knows only what a lost lease does to a decision.
			isForeseen := inner.Decides() || !r.state.WasEvicted(claimsOf(leased)...)
			if inner.Caller == step.Caller && isForeseen {
				r.step(leased, inner)
			} else {
				r.step(r.root, inner)
			}
		}
		return nil
	})
	if claimed {
		r.note(step, r.state.CheckEndOfClaim(step, outcomeOf(err)))
		return
	}
	_, fault := r.state.AcceptClaim(step, outcomeOf(err))
	r.note(step, fault)
}

func withoutVersion(row model.Row) *model.Row {
	row.Version = 0
	return &row
}

// errRefused is the service's own error.
var errRefused = errors.New("the decision refused")

// results gives the kinds of error. One that matches two of them is of the first.
var results = []struct {
	err    error
	result model.Result
}{
	{nil, model.Done},
	{errRefused, model.Refused},
	{occ.ErrLeaseLost, model.LeaseLost},
	{occ.ErrErased, model.Erased},
	{occ.ErrUnknownHistory, model.UnknownHistory},
	{occ.ErrConflict, model.Conflict},
	{occ.ErrNotFound, model.NotFound},
	{occ.ErrViolation, model.Violation},
	{occ.ErrDuplicate, model.Duplicate},
	{occ.ErrInvalid, model.Invalid},
	{occ.ErrForbidden, model.Denied},
	{occ.ErrKeyReused, model.KeyReused},
	{occ.ErrReviewClosed, model.ReviewClosed},
	{occ.ErrNothingToClaim, model.NothingToClaim},
}

func outcomeOf(err error) model.Outcome {
	if held, isHeld := errors.AsType[*occ.HeldError](err); isHeld {
		return model.Outcome{Result: model.Held, ReviewID: held.ReviewID, Err: err}
	}
	if changed, hasChanged := errors.AsType[*occ.PreviewChangedError](err); hasChanged {
		return model.Outcome{Result: model.PreviewChanged, Preview: previewIn(changed.Review), Err: err}
	}
	if _, isRejected := errors.AsType[*occ.RejectedError](err); isRejected {
		return model.Outcome{Result: model.Rejected, Err: err}
	}

	outcome := model.Outcome{Result: model.Unexpected, Err: err}
	if conflict, isConflict := errors.AsType[*occ.ConflictError](err); isConflict {
		outcome.ReviewID = conflict.ReviewID
	}
	for _, kind := range results {
		if errors.Is(err, kind.err) {
			outcome.Result = kind.result
			break
		}
	}
	return outcome
}
