package offer

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ"
)

// A Review is what the author of a write may know of its review.
type Review struct {
	ID       string          `json:"review_id"`
	State    occ.ReviewState `json:"state"`
	Rules    []string        `json:"rules,omitempty"`
	Reviewer string          `json:"reviewer,omitempty"`
	Reason   string          `json:"reason,omitempty"`
}

// Reviews lets callers follow the reviews of their own writes.
type Reviews struct {
	db    *occ.DB
	Waits *WaitLimiter
}

// Reviews returns the reviews of the table's database, under the table's limits on waiting.
func (t *Table[Row, Key, DBTX]) Reviews() Reviews {
	return Reviews{db: t.source.DB(), Waits: t.Waits}
}

// Wait returns a review once it has closed, or as it is when the timeout has passed. Another
// caller's review is not found.
func (r Reviews) Wait(ctx context.Context, id string, timeout time.Duration) (Review, error) {
	review, err := r.db.Review(ctx, id)
	// A review whose values can no longer be decoded comes with an error. It can still be closed,
	// and its state is all that is needed here.
	if review.ID == "" {
		return Review{}, err
	}
	if review.Actor.ID != occ.ActorFrom(ctx).ID {
		return Review{}, occ.ErrNotFound
	}
	if review.State != occ.ReviewOpen {
		return showReview(review), nil
	}

	var closed occ.Review
	timedOut, err := r.Waits.run(ctx, timeout, func(ctx context.Context) (err error) {
		closed, err = r.db.WaitForReview(ctx, id)
		return err
	})
	if err != nil {
		return Review{}, err
	}
	if timedOut {
		return showReview(review), nil
	}
	return showReview(closed), nil
}

func showReview(review occ.Review) Review {
	return Review{
		ID:       review.ID,
		State:    review.State,
		Rules:    review.Rules,
		Reviewer: review.Reviewer,
		Reason:   review.Note,
	}
}
