package occ

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/validity"
)

// A PreviewChangedError says that an action was not approved, since it would no longer do what its
// reviewer was shown. Nothing is written, and the review stays open. It matches [ErrConflict] and, if
// the action or a rule now refuses, their error too.
type PreviewChangedError struct {
	// Review has the new preview, with the same edits.
	Review Review

	cause error
}

// Error names the review.
func (e *PreviewChangedError) Error() string {
	if e.Review.Obstacle == ObstacleRefused {
		return fmt.Sprintf("occ: the action of review %s is refused on the rows as they are now, and Review.Refusal says why: "+
			"edit it, send it back or reject it", e.Review.ID)
	}
	return fmt.Sprintf("occ: the approval of review %s was not given for what its action would now do: "+
		"look at the new preview, and approve that", e.Review.ID)
}

// Unwrap returns an error that matches ErrConflict and any refusal.
func (e *PreviewChangedError) Unwrap() error { return cmp.Or(e.cause, ErrConflict) }

// errPreviewChanged ends the call of such an approval. The caller sees it only if there is no new preview to be had.
var errPreviewChanged = failure.New(ErrConflict, "the action would no longer do what its preview showed: read the review again")

// previewChanged returns the error of an approval that has ended in errPreviewChanged.
func (db *DB) previewChanged(ctx context.Context, id string, a Approval, cause error) error {
	r, err := db.review(ctx, id, reviewOptions{edited: a.Input})
	if err != nil {
		return errors.Join(errPreviewChanged, err)
	}
	return &PreviewChangedError{Review: r, cause: cause}
}

// approvalAttempts is the MaxAttempts of an action's approval. An action is quick, and a person waits for it.
const approvalAttempts = 8

// approveAction runs the action of a review again, and commits it if it matches its preview.
func (db *DB) approveAction(ctx context.Context, s session.Session, r *review.Review, consent consent) error {
	a, err := db.loadAction(ctx, s, r)
	if err != nil {
		return err
	}
	if a.obstacle != "" {
		return a.obstacleError()
	}
	if err := a.edit(consent.Input); err != nil {
		return err
	}
	shown, err := a.shownIn(ctx, s, consent.Approval)
	if err != nil {
		return err
	}
	consent.noteOperator(r)

	asAgent, c := a.newCall(ctx, consent.Reviewer)
	c.approval.request, c.approval.consent, c.approval.shown = &a.request.Request, consent, shown
	c.approval.onClose, err = db.reviewEffect(ctx, s, r, consent.ending(), a.input)
	if err != nil {
		return err
	}
	err = c.runAction(asAgent, []Option{MaxAttempts(approvalAttempts)})

	byAction := c.refusal != nil && errors.Is(err, c.refusal)
	byTable := errors.Is(err, ErrViolation) || errors.Is(err, ErrInvalid)
	if (byAction || byTable) && isRefusal(err) { // and the preview did not
		return errors.Join(errPreviewChanged, err)
	}
	return err
}

func (a *heldAction) obstacleError() error {
	why := fmt.Sprintf("this DB defines no action %q of its kind, which it needs in order to run it", a.review.Action)
	if a.obstacle == ObstacleInputUnfit {
		why = "its input no longer fits: " + strings.TrimPrefix(a.unfit.Error(), "occ: ")
	}
	return failure.New(ErrConflict, "review %x cannot be approved: %s: send it back, or reject it", a.review.ID, why)
}

// shownIn returns the preview that an approval consents to.
func (a *heldAction) shownIn(ctx context.Context, s session.Session, approval Approval) (*preview.Shown, error) {
	token := approval.Preview
	// The one row of a RowAction is all that it reads, so the version of that says which preview was shown.
	if token == "" && a.def.table != nil && a.edits == nil {
		now, err := s.Now(ctx)
		if err != nil {
			return nil, err
		}
		run, err := a.preview(ctx, IfVersion(approval.Version))
		if err != nil {
			return nil, err
		}
		token = preview.Token(a.request.Secret, a.input, *run, now)
	}
	shown, ok := preview.Parse(a.request.Secret, a.input, token)
	if !ok {
		return nil, failure.Invalid("review %x is of an action, whose approval needs the preview that was shown: "+
			"call DB.Review, and pass that review's Approval", a.review.ID)
	}
	return shown, nil
}

// checkRowsAreThoseShown refuses an action that would write a row which has taken over the key of the
// one in its preview. The commit then makes sure that the rows stay the same.
func (a *approval) checkRowsAreThoseShown(ctx context.Context, s session.Session, changes []row.Change) error {
	if a == nil || a.shown == nil {
		return nil
	}
	for _, ch := range changes {
		if !ch.Writes() || !ch.Seen.IsValid() {
			continue
		}
		version, shownAt, wasShown := a.shown.Version(ch.ID)
		if !wasShown { // which the commit finds too
			continue
		}
		same, err := validity.IsRowThatWasShown(ctx, s, ch.Ref, ch.Seen, version, shownAt)
		if err != nil {
			return err
		}
		if !same {
			return errPreviewChanged
		}
	}
	return nil
}
