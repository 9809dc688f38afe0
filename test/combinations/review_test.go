package combinations

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

// settleReview is a person who opens a review, and then approves it, rejects it or sends it back.
func (r *run) settleReview(ctx context.Context, step model.Step) {
	ids := r.state.ReviewIDs()
	if len(ids) == 0 {
		return
	}
	id := ids[min(int(step.N), len(ids)-1)]

	var err error
	switch step.Operation.Form {
	case model.Approve:
		r.approve(ctx, step, id)
		return
	case model.SendBack:
		// The note quotes the rows, as a person's would.
		note := "think again about " + r.lookAtReview(ctx, step, id).Reason
		err = r.db.SendBack(ctx, id, model.Reviewer, note)
	default:
		err = r.db.Reject(ctx, id, model.Reviewer, "no")
	}
	r.stopAt(step, r.state.AcceptRejection(step, id, outcomeOf(err)))
}

func (r *run) approve(ctx context.Context, step model.Step, id string) {
	review := r.lookAtReview(ctx, step, id)
	isOpenAction := review.Action != "" && review.State == occ.ReviewOpen
	if step.With.Has(model.Edits) && isOpenAction {
		review = r.edit(ctx, step, id)
	}
	shown := r.state.Clone()
	approval := review.Approval(model.Reviewer)
	if step.With.Has(model.TickEveryBox) {
		approval.Overwrite = boxesOf(review)
	}

	if step.Pause != model.InApproval && review.ID != "" {
		r.steps(step.Meanwhile)
	}
	start := len(r.moments) - 1
	err := r.db.Approve(r.withInterruption(ctx, step), id, approval)

	call := model.Call{Step: step, Got: outcomeOf(err), Moments: r.moments[start:]}
	r.stopAt(step, r.state.AcceptApproval(model.Approval{Call: call, ReviewID: id, Shown: shown}))
	r.checkError(step, err)
	if changed, hasChanged := errors.AsType[*occ.PreviewChangedError](err); hasChanged {
		r.checkText(step, "a PreviewChangedError", changed.Review)
	}
	if err != nil {
		r.lookAtReview(ctx, step, id) // it must be in the state that it was in
	}
}

// edit checks and returns the review of an action, with the amount that a reviewer has typed.
func (r *run) edit(ctx context.Context, step model.Step, id string) occ.Review {
	r.used |= model.Edits
	review, err := r.db.ReviewWith(ctx, id, json.RawMessage(fmt.Sprintf(`{"N": %d}`, step.Other)))
	if r.expectNoError(step, "ReviewWith", err) {
		r.note(step, r.state.CheckAction(step, id, shownAction(review)))
		r.checkText(step, "ReviewWith", review)
	}
	return review
}

// boxesOf returns all that a review asks its reviewer to confirm.
func boxesOf(review occ.Review) []string {
	var boxes []string
	for _, row := range review.Rows {
		for _, column := range row.Columns {
			if column.Confirm != "" {
				boxes = append(boxes, column.Confirm)
			}
		}
	}
	return boxes
}
