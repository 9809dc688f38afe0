package occ

import (
	"cmp"
	"context"
	"encoding/hex"
	"strings"

	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// Reject closes a review, and writes nothing else. The reason is required.
func (db *DB) Reject(ctx context.Context, id, reviewer, reason string) error {
	if dbformat.IsBlank(reason) {
		return failure.Invalid("a rejection needs a reason")
	}
	fences, err := db.fencesOf(ctx)
	if err != nil {
		return err
	}
	ctx, s, r, err := db.openReview(ctx, id, reviewer)
	if err != nil {
		return claims.NoteLoss(ctx, err)
	}
	switch closed, err := r.Close(ctx, s, review.Rejected, reviewer, reason, fences...); {
	case failure.InDoubt(err):
		return failure.New(ErrUnknownOutcome, "review %x may or may not be rejected: reject it again (%v)", r.ID, err)
	case err != nil:
		return claims.NoteLoss(ctx, err)
	case !closed:
		return review.JustClosed(r.ID)
	}
	db.notifier.Notify(notificationKey{name: strings.ToLower(id)})
	return nil
}

// openReview is findReview for one that a reviewer can settle.
func (db *DB) openReview(ctx context.Context, id, reviewer string) (context.Context, session.Session, *review.Review, error) {
	if reviewer == "" || (Actor{ID: reviewer}).validate() != nil {
		return ctx, session.Session{}, nil, failure.Invalid("a reviewer's ID must be 1 to 255 bytes of UTF-8, with no NUL")
	}
	ctx, s, r, err := db.findReview(ctx, id)
	if err == nil && r.State != review.Open {
		err = failure.New(ErrReviewClosed, "review %x is closed: it is %s", r.ID, r.State)
	}
	return ctx, s, r, err
}

// findReview returns a review that the caller may see, with the context and the session of
// its tenant. It closes one that is due.
func (db *DB) findReview(ctx context.Context, id string) (_ context.Context, s session.Session, _ *review.Review, err error) {
	missing := failure.New(ErrNotFound, "there is no review with this id")
	raw, err := hex.DecodeString(id)
	if err != nil || len(raw) != 16 {
		return ctx, s, nil, missing
	}
	if s, err = db.session(ctx); err != nil {
		return ctx, s, nil, err
	}
	found, err := review.Get(ctx, s, raw)
	if len(found) == 0 {
		return ctx, s, nil, cmp.Or(err, missing)
	}
	r := &found[0]
	if shown, err := r.IsVisible(ctx, s, db.visibility(s)); !shown {
		return ctx, s, nil, cmp.Or(err, missing)
	}
	ctx, asTenant := tenancy.ActFor(ctx, r.Owner())
	if asTenant {
		s, err = db.session(ctx)
	}
	if r.NeedsClosing && err == nil {
		_, err = r.Close(ctx, s, r.State, "", "")
	}
	return ctx, s, r, err
}
