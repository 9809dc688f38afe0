package occ

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/session"
)

func (c *call) reviewWriter() review.Writer {
	return review.Writer{
		Session: c.session,
		TTL:     c.db.config.ReviewTTL,
		Ties:    c.claims.Ties,
		CloseDue: func(ctx context.Context, r *review.Review) error {
			_, err := c.db.closeReview(ctx, c.session, r, review.Ending{State: r.State})
			return err
		},
		SettingsToKeep: c.db.settingsToKeep,
	}
}

// reviewsOfClaims implements claims.Reviews for one claimant.
type reviewsOfClaims struct {
	db      *DB
	session session.Session
}

func (rc reviewsOfClaims) CloseDue(ctx context.Context, r *review.Review) bool {
	return rc.db.tryToCloseDue(ctx, rc.session, r)
}

func (rc reviewsOfClaims) Past(ctx context.Context, stored driver.Lease) ([]review.Review, error) {
	ids := lease.ReviewIDs(stored.PastReviews)
	found, err := review.Get(ctx, rc.session, ids...)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	filter := rc.db.visibility(rc.session)
	byID := make(map[string]review.Review, len(found))
	for _, r := range found {
		visible, err := r.IsVisible(ctx, rc.session, filter)
		if err != nil {
			return nil, err
		}
		if !visible { // the note may quote a row that this holder cannot read
			r.Reviewer = ""
			r.Note = ""
		}
		byID[string(r.ID)] = r
	}

	var inOrder []review.Review
	for _, id := range ids {
		if r, exists := byID[string(id)]; exists {
			inOrder = append(inOrder, r)
		}
	}
	return inOrder, nil
}
