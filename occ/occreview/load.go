package occreview

import (
	"context"
	"fmt"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/action"
)

// readReview is [occ.DB.Review], which runs the service's action and rules. If one of those
// panics, it returns the heading with an error, so that the review can still be rejected.
func (req *request) readReview(ctx context.Context, id string) (r occ.Review, err error) {
	defer func() {
		if recover() != nil {
			r, _ = req.readHeading(ctx, id)
			err = errPanicked(id)
		}
	}()
	return req.db.Review(ctx, id)
}

// errPanicked leaves out the value of the panic, which may quote a row.
func errPanicked(id string) error {
	return fmt.Errorf("the action or a rule of review %s panicked: call DB.Review to see where", id)
}

// readHeading reads a review without running its action.
func (req *request) readHeading(ctx context.Context, id string) (occ.Review, error) {
	return req.db.Review(action.WithoutPreview(ctx), id)
}

// A reviewView is a review as one reviewer sees it: with the preview of their edit, if they have one.
type reviewView struct {
	occ.Review
	original occ.Review // without the edit
	typed    typedInput
	// unfit names the fields whose text is no value of theirs. If there is one, no part of the
	// edit is applied.
	unfit []string
}

// loadView reads a review, and applies the reviewer's edit. As with [occ.DB.Review], an error
// may come with a review that can still be rejected.
func (req *request) loadView(id string, typed typedInput) (reviewView, error) {
	r, err := req.readReview(req.ctx(), id)
	view := reviewView{Review: r, original: r}
	if err != nil {
		return view, err
	}
	view.typed = req.masks.changedFields(r, typed)
	view.Review, view.unfit, err = req.applyEdit(r, view.typed)
	return view, err
}

// previewed returns the edit that the view has the preview of, or nil.
func (view reviewView) previewed() typedInput {
	if view.unfit != nil {
		return nil
	}
	return view.typed
}
