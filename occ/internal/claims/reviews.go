package claims

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
)

// This file keeps a row from being claimed while a person reviews what its last holder decided.
// The write was rolled back, so the service's query still lists the row as needing work.
//
// The transaction that stores a review adds its id to each lease that the call is made under. That is
// all that is stored, so a review can close in any way and in any process: a search reads the reviews
// of a lease before it takes that.

// closeRetryPause is how long the searches on a table leave the closing of reviews to the sweep, once
// one has failed at it. Or else each poll of each idle worker would run the service's failing code.
const closeRetryPause = 10 * time.Second

// Reviews is what a search needs of its DB to deal with reviews.
type Reviews interface {
	// CloseDue stores a review that has expired or been superseded as closed, and reports whether it could.
	CloseDue(ctx context.Context, r *review.Review) bool
	// Past returns the PastReviews of a lease, as far as its holder may know of them.
	Past(ctx context.Context, stored driver.Lease) ([]review.Review, error)
}

// Ties returns the statements that tie each of the claims to a review. Like a fence, each fails if
// its claim has passed on.
func (h Held) Ties(reviewID []byte, reviewTTL time.Duration) (ties []commit.Fence) {
	for _, c := range h {
		ties = append(ties, commit.Fence{Query: c.lease.Tie(reviewID, reviewTTL), Lost: lostError{c}})
	}
	return ties
}

// reviewIDs returns the reviews that the last claim of the candidate ended in.
func (c candidate) reviewIDs() [][]byte {
	if c.before == nil {
		return nil
	}
	return lease.ReviewIDs(c.before.Reviews)
}

// withoutOpenReviews sets apart the candidates that wait for a person. It sends no query unless the
// last claim of one of them ended in a review.
func (s *Search) withoutOpenReviews(ctx context.Context, candidates []candidate) (free []candidate, waiting []row.ID, _ error) {
	var ids [][]byte
	for _, c := range candidates {
		ids = append(ids, c.reviewIDs()...)
	}
	if len(ids) == 0 {
		return candidates, nil, nil
	}
	reviews, err := review.Get(ctx, s.Session, ids...)
	if err != nil {
		return nil, nil, err
	}
	byID := make(map[string]*review.Review, len(reviews))
	for i := range reviews {
		byID[string(reviews[i].ID)] = &reviews[i]
	}

	for _, c := range candidates {
		waits := false
		for _, id := range c.reviewIDs() {
			r := byID[string(id)]
			switch {
			case r == nil: // it has been deleted
			case r.State == review.Open:
				waits = true
			case r.NeedsClosing:
				c.dueReviews = append(c.dueReviews, r)
			}
		}
		if waits {
			waiting = append(waiting, c.ID)
		} else {
			free = append(free, c)
		}
	}
	return free, waiting, nil
}

// closeDueReviews reports whether all of a candidate's reviews are now stored as closed. The next
// holder must not start before that, since the service's code for a close may change the row.
func (s *Search) closeDueReviews(ctx context.Context, c candidate) bool {
	for _, r := range c.dueReviews {
		lastFailure := time.UnixMicro(s.contention.closeFailedAt.Load())
		if time.Since(lastFailure) < closeRetryPause {
			return false
		}
		if !s.Reviews.CloseDue(ctx, r) {
			s.contention.closeFailedAt.Store(time.Now().UnixMicro())
			return false
		}
	}
	return true
}
