package occ

import (
	"cmp"
	"context"
	"encoding/hex"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/paging"
	"github.com/occkit/occkit/occ/internal/review"
)

// A ReviewQuery selects reviews. An empty Table or Actor matches all.
type ReviewQuery struct {
	State ReviewState // the default is ReviewOpen
	Table string
	Actor string // an [Actor.ID]
	Page
}

// A ReviewList is one page of reviews, newest first.
type ReviewList struct {
	Reviews []Review
	// Next is the cursor of the next page. It is empty on the last.
	Next string
}

// Reviews lists the reviews of the tenant on ctx, without their values.
func (db *DB) Reviews(ctx context.Context, q ReviewQuery) (list ReviewList, err error) {
	limit, err := q.limit()
	if err != nil {
		return list, err
	}
	query := driver.ReviewQuery{
		State: string(cmp.Or(q.State, ReviewOpen)), Table: q.Table, Actor: q.Actor, Before: review.AfterAll(),
	}
	if q.Cursor != "" {
		if query.Before, err = hex.DecodeString(q.Cursor); err != nil {
			return list, errCursor
		}
	}
	s, err := db.session(ctx)
	if err != nil || dbformat.CleanText(q.Table+q.Actor+query.State) != q.Table+q.Actor+query.State { // no column holds such text
		return list, err
	}

	read := func(size int) ([]review.Review, bool, error) {
		query.Limit = size
		found, err := review.List(ctx, s, query)
		if len(found) > 0 {
			query.Before = found[len(found)-1].ID
		}
		return found, len(found) == size, err
	}
	filter := db.visibility(s)
	keep := func(r *review.Review) (bool, error) {
		if r.State != query.State {
			return false, nil
		}
		return r.IsVisible(ctx, s, filter)
	}
	reviews, next, err := paging.Fill(limit, read, keep)
	for i := range reviews {
		heading, first := reviewOf(&reviews[i])
		heading.Rows = []ReviewRow{heading.Rows[first]}
		list.Reviews = append(list.Reviews, heading)
	}
	if next != nil {
		list.Next = list.Reviews[limit-1].ID
	}
	return list, err
}
