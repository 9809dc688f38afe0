package review

import (
	"bytes"
	"context"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/session"
)

// AfterAll returns the Before of a query for the newest reviews.
func AfterAll() []byte { return bytes.Repeat([]byte{0xff}, 16) }

// List returns the session's next reviews that may be in a state, newest first. Fewer than the
// limit are all that there are. It writes nothing, so the caller must check each one's State.
func List(ctx context.Context, s session.Session, q driver.ReviewQuery) ([]Review, error) {
	queries, err := queriesFor(ctx, s, q)
	if err != nil {
		return nil, err
	}
	var all []Review
	for _, query := range queries {
		for _, query.Tenant = range s.ReviewScopes() {
			reviews, err := list(ctx, s, query)
			if err != nil {
				return nil, err
			}
			all = append(all, reviews...)
		}
	}
	slices.SortFunc(all, func(a, b Review) int { return bytes.Compare(b.ID, a.ID) })
	all = slices.CompactFunc(all, func(a, b Review) bool { return bytes.Equal(a.ID, b.ID) }) // closed between two queries
	return all[:min(len(all), q.Limit)], nil
}

func list(ctx context.Context, s session.Session, q driver.ReviewQuery) ([]Review, error) {
	return read(ctx, s, func(store driver.Store) ([]driver.Review, error) { return store.ListReviews(ctx, q) })
}

// queriesFor returns the queries that find the reviews in a state. One that has expired or been
// superseded is stored as open until the next sweep. It is looked for there first, so that a sweep
// in between cannot hide it.
func queriesFor(ctx context.Context, s session.Session, q driver.ReviewQuery) ([]driver.ReviewQuery, error) {
	amongOpen := q
	amongOpen.State, amongOpen.InEffect = Open, q.State
	switch q.State {
	case Open:
		return []driver.ReviewQuery{amongOpen}, nil
	case Superseded:
		return []driver.ReviewQuery{amongOpen, q}, nil
	case Expired:
		before, err := expiredBefore(ctx, s)
		if err != nil || before == nil {
			return []driver.ReviewQuery{q}, err
		}
		amongOpen.Before = slices.MinFunc([][]byte{q.Before, before}, bytes.Compare)
		return []driver.ReviewQuery{amongOpen, q}, nil
	}
	return []driver.ReviewQuery{q}, nil
}

// expiredBefore returns an id above those of all reviews that have expired and are still stored as
// open, or nil if there are none. That spares a search the open reviews that have time left. The
// index on expiry has the closed reviews too, so it can tell only while few are past theirs.
func expiredBefore(ctx context.Context, s session.Session) (before []byte, _ error) {
	ids, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([][]byte, error) { return store.ReviewsPastExpiry(ctx) })
	if err != nil || len(ids) == driver.MaxList {
		return AfterAll(), err
	}
	reviews, err := Get(ctx, s, ids...)
	for _, r := range reviews {
		if r.NeedsClosing && bytes.Compare(r.ID, before) >= 0 {
			before = append(slices.Clip(r.ID), 0)
		}
	}
	return before, err
}
