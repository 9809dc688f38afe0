package review

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/session"
)

// keyExtension is the least time that is left to the key of a superseded review which a sweep has
// not closed. Each sweep gives it that again before it deletes any key.
const keyExtension = 24 * time.Hour

// A Sweep finds every tenant's reviews that have expired, or those that have been superseded, and are
// still stored as open.
type Sweep struct {
	session session.Session
	query   driver.ReviewQuery
}

// NewSweep returns a sweep for Expired or for Superseded.
func NewSweep(s session.Session, state string) *Sweep {
	return &Sweep{s, driver.ReviewQuery{State: Open, InEffect: state, High: aboveAllIDs(), Limit: driver.MaxList}}
}

// Next returns a batch of reviews that need closing, and reports whether there may be another.
func (sw *Sweep) Next(ctx context.Context) (due []Review, more bool, _ error) {
	// Most sweeps find that none has expired, which an index can say without a look at each open review.
	if sw.query.InEffect == Expired {
		overdue, err := overdueIDs(ctx, sw.session)
		if len(overdue) == 0 || err != nil {
			return nil, false, err
		}
	}

	ids, err := session.Query(ctx, sw.session, driver.Read, func(store driver.Store) ([][]byte, error) {
		return store.ListReviews(ctx, sw.query)
	})
	if len(ids) == 0 || err != nil {
		return nil, false, err
	}
	sw.query.High = ids[len(ids)-1]

	reviews, err := Get(ctx, sw.session, ids...)
	if err != nil {
		return nil, false, err
	}
	due = slices.DeleteFunc(reviews, func(r Review) bool { return !r.NeedsClosing || r.State != sw.query.InEffect })
	return due, len(ids) == sw.query.Limit, nil
}

// overdueIDs returns the ids of up to driver.MaxOverdue reviews that are stored as open though their time is up.
func overdueIDs(ctx context.Context, s session.Session) ([][]byte, error) {
	return session.Query(ctx, s, driver.Read, func(store driver.Store) ([][]byte, error) { return store.OverdueReviews(ctx) })
}

// CloseBatch closes reviews from one call of [Sweep.Next], in one statement if it can.
func CloseBatch(ctx context.Context, s session.Session, due []Review) error {
	if len(due) == 0 {
		return nil
	}
	state := due[0].State
	ids := make([][]byte, len(due))
	for i, r := range due {
		ids[i] = r.ID
	}
	// At READ COMMITTED, InnoDB locks no gaps, which would hold up inserts.
	err := s.Exec(ctx, driver.Isolated, func(store driver.Store) error { return store.CloseReviews(ctx, state, ids) })
	if err == nil || ctx.Err() != nil {
		return err
	}

	// The database may refuse to edit one of the headings, as PostgreSQL does one with a NUL in
	// a role's name. That must not keep the values of the others from being erased.
	for _, r := range due {
		if _, err := r.Close(ctx, s, Ending{State: state}, nil); err != nil {
			return err
		}
	}
	return nil
}

// KeepSuperseded is for reviews from one call of [Sweep.Next] that stay unclosed for now. Only a
// committed idempotency key says that such a review is superseded. If that key were deleted, the
// review would be open again, and its approval would apply the request a second time.
func KeepSuperseded(ctx context.Context, s session.Session, unclosed []Review) error {
	var keys [][]byte
	for _, r := range unclosed {
		if r.State == Superseded {
			keys = append(keys, r.IdemKey)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return s.Exec(ctx, driver.Isolated, func(store driver.Store) error { return store.ExtendKeys(ctx, keyExtension.Microseconds(), keys) })
}
