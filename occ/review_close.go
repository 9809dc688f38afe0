package occ

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// Reject closes a review without applying it. The reason is required. If its request is sent again
// with its idempotency key after being held, the answer is a [*RejectedError].
func (db *DB) Reject(ctx context.Context, id, reviewer, reason string) error {
	if dbformat.IsBlank(reason) {
		return failure.Invalid("a rejection needs a reason")
	}
	return db.decline(ctx, id, review.Ending{State: review.Rejected, Reviewer: reviewer, Note: reason})
}

// SendBack closes a review without applying it, so that the agent decides again. The note is required,
// and says what to do differently. If its request is sent again with its idempotency key, it runs on
// the rows as they are then. The next holder of a claimed row finds the note in [Lease.Review].
func (db *DB) SendBack(ctx context.Context, id, reviewer, note string) error {
	if dbformat.IsBlank(note) {
		return failure.Invalid("to send a review back needs a note, which tells the agent why")
	}
	return db.decline(ctx, id, review.Ending{State: review.SentBack, Reviewer: reviewer, Note: note})
}

// decline closes a review for a reviewer who does not approve it.
func (db *DB) decline(ctx context.Context, id string, end review.Ending) error {
	fences, err := db.fencesOf(ctx)
	if err != nil {
		return err
	}
	ctx, s, r, err := db.openReview(ctx, id, end.Reviewer)
	if err != nil {
		return claims.NoteLoss(ctx, err)
	}

	wasOpen, err := db.closeReview(ctx, s, r, end, fences...)
	switch {
	case failure.InDoubt(err) && end.State == review.Rejected:
		return failure.New(ErrUnknownOutcome, "review %x may or may not be rejected: reject it again (%v)", r.ID, err)
	case failure.InDoubt(err):
		return failure.New(ErrUnknownOutcome, "review %x may or may not be sent back: send it back again (%v)", r.ID, err)
	case err != nil:
		return claims.NoteLoss(ctx, err)
	case !wasOpen:
		return review.JustClosed(r.ID)
	}
	return nil
}

// closeReview closes a review in any way but approval, with the service's effect, and reports whether
// it was still open.
func (db *DB) closeReview(
	ctx context.Context, s session.Session, r *review.Review, end review.Ending, fences ...commit.Fence,
) (wasOpen bool, err error) {
	if db.config.OnReviewClose != nil {
		ctx, s, err = db.asOwnerOf(ctx, s, r)
		if err != nil {
			return false, err
		}
	}
	effect, err := db.reviewEffect(ctx, s, r, end, nil)
	if errors.Is(err, ErrReviewClosed) {
		return false, nil
	}
	if err != nil {
		return false, err
	}

	wasOpen, err = r.Close(ctx, s, end, effect, fences...)
	if wasOpen {
		db.notifyReviewClosed(r.ID)
	}
	return wasOpen, err
}

// notifyReviewClosed wakes those in this process who wait for some reviews, or for something to claim.
// The row whose claim ended in a review may be of any table.
func (db *DB) notifyReviewClosed(ids ...[]byte) {
	for _, id := range ids {
		db.notifier.Notify(notificationKey{name: hex.EncodeToString(id)})
	}
	for _, table := range db.definitions() {
		db.notifier.Notify(notificationKey{table: table})
	}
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

// findReview returns a review that the caller may see, with the context and the session of its
// tenant. If it has expired or been superseded, findReview tries to store it as closed.
func (db *DB) findReview(ctx context.Context, id string) (context.Context, session.Session, *review.Review, error) {
	s, r, err := db.visibleReview(ctx, id)
	if err != nil {
		return ctx, s, nil, err
	}
	ctx, actsForTenant := tenancy.ActFor(ctx, r.Owner())
	if actsForTenant {
		s, err = db.session(ctx)
		if err != nil {
			return ctx, s, nil, err
		}
	}
	if r.NeedsClosing {
		db.tryToCloseDue(ctx, s, r)
	}
	return ctx, s, r, nil
}

var errNoSuchReview = failure.New(ErrNotFound, "there is no review with this id")

// visibleReview returns a review that the caller may see, and the caller's session.
func (db *DB) visibleReview(ctx context.Context, id string) (s session.Session, _ *review.Review, _ error) {
	rawID, err := hex.DecodeString(id)
	if err != nil || len(rawID) != review.IDSize {
		return s, nil, errNoSuchReview
	}
	s, err = db.querySession(ctx)
	if err != nil {
		return s, nil, err
	}
	defer s.CloseSavepoint(ctx)
	found, err := review.Get(ctx, s, rawID)
	if err != nil {
		return s, nil, err
	}
	if len(found) == 0 {
		return s, nil, errNoSuchReview
	}

	r := &found[0]
	visible, err := r.IsVisible(ctx, s, db.visibility(s))
	if err != nil {
		return s, nil, err
	}
	if !visible {
		return s, nil, errNoSuchReview
	}
	return s, r, nil
}
