package review

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Sweep closes the reviews that are stored as open but are in another state, a batch at a time.
type Sweep struct {
	session session.Session
	query   driver.ReviewQuery
}

// NewSweep returns a sweep of every tenant's reviews that are Expired, or of those that are Superseded.
func NewSweep(s session.Session, state string) *Sweep {
	return &Sweep{s, driver.ReviewQuery{State: Open, InEffect: state, Before: AfterAll(), Limit: driver.MaxList}}
}

// Next closes a batch, and reports whether there may be another.
func (sw *Sweep) Next(ctx context.Context) (more bool, _ error) {
	reviews, err := list(ctx, sw.session, sw.query)
	if err != nil {
		return false, err
	}
	var due []Review
	for _, r := range reviews {
		if r.State == sw.query.InEffect {
			due = append(due, r)
		}
		sw.query.Before = r.ID
	}
	return len(reviews) == sw.query.Limit, sw.close(ctx, due)
}

func (sw *Sweep) close(ctx context.Context, reviews []Review) error {
	if len(reviews) == 0 {
		return nil
	}
	state := sw.query.InEffect
	ids := make([][]byte, len(reviews))
	for n, r := range reviews {
		ids[n] = r.ID
	}
	// At READ COMMITTED, InnoDB locks no gaps, which would hold up inserts.
	err := sw.session.Exec(ctx, driver.Isolated, func(store driver.Store) error { return store.CloseReviews(ctx, state, ids) })
	if err == nil || ctx.Err() != nil {
		return err
	}

	// The database may refuse to edit one of the headings, as PostgreSQL does one with a NUL in
	// a role's name. That must not keep the values of the others from being erased.
	for _, r := range reviews {
		if _, err := r.Close(ctx, sw.session, state, "", ""); err != nil {
			return err
		}
	}
	return nil
}
