package review

import (
	"context"

	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// Owner returns the scope that the review belongs to.
func (r *Review) Owner() tenancy.Scope { return tenancy.Scope(r.Tenant) }

// IsVisible reports whether a session's visibility filter lets the review through.
func (r *Review) IsVisible(ctx context.Context, s session.Session, filter *tenancy.Filter) (bool, error) {
	if !s.HasReview(r.Owner(), r.Review.Heading == nil) {
		return false, nil
	}
	if err := r.LoadFormat1Heading(ctx, s); err != nil {
		r.Reason = "" // it is shown without, and can still be rejected
	}
	return filter.ShowsReview(ctx, r.ForFilter())
}

// ForFilter returns what the visibility filter needs of the review.
func (r *Review) ForFilter() tenancy.Review {
	facts := tenancy.Review{Owner: r.Owner(), FirstFormat: r.Review.Heading == nil, SettingsHash: r.SettingsHash, StoredAt: r.CreatedAt}
	for _, of := range r.Rows {
		facts.Rows = append(facts.Rows, tenancy.ReviewRow{
			Table: of.Table, Key: of.Text, EncodedKey: of.Key,
			Version: of.Version, ReadAt: r.CreatedAt - of.Age, OnlyRead: of.Op == row.Read, IsNew: of.Op == row.Insert,
		})
	}
	return facts
}
