package occ

import (
	"cmp"
	"context"
	"encoding/hex"
	"math"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/paging"
	"github.com/occkit/occkit/occ/internal/review"
)

// A ReviewQuery selects the reviews that match all of its fields. An empty field matches any review.
type ReviewQuery struct {
	State ReviewState // the default is ReviewOpen
	// Table alone selects by [Review.Table]. With Key, which is as in [Entry], it selects every review
	// that has read or would write that row.
	Table, Key string
	Actor      string // an [Actor.ID]
	// Rule is the name of a [RequireApproval] that held the write, and Action that of an action.
	Rule, Action string
	// OldestFirst lists the reviews in the order in which they were stored. The default is newest first.
	OldestFirst bool
	Page
}

// A ReviewList is one page of reviews.
type ReviewList struct {
	Reviews []Review
	// Next is the cursor of the next page. It is empty on the last.
	Next string
}

// Reviews lists the reviews of the tenant on ctx, without their values. A table that does not exist,
// and has left no review that matches, is [ErrInvalid].
func (db *DB) Reviews(ctx context.Context, q ReviewQuery) (ReviewList, error) {
	limit, err := q.limit()
	if err != nil {
		return ReviewList{}, err
	}
	search, err := db.searchReviews(ctx, q)
	if search == nil {
		return ReviewList{}, err
	}
	defer search.close()
	page, next, err := paging.Fill(limit, search.read, search.isVisible)
	if err != nil {
		return ReviewList{}, err
	}

	if len(page) == 0 {
		return ReviewList{}, search.checkTableName()
	}

	var list ReviewList
	for i := range page {
		r, first := reviewOf(&page[i])
		r.Rows = []ReviewRow{r.Rows[first]}
		list.Reviews = append(list.Reviews, r)
	}
	if next != nil {
		list.Next = list.Reviews[limit-1].ID
	}
	return list, nil
}

// countBatch is the most reviews that a count holds in memory.
const countBatch = 1024

// CountReviews returns how many reviews [DB.Reviews] would list, on all its pages. Each is checked as
// for a list, so the cost grows with the count. To bound it, set the query's Limit, which may be of any
// size here. The count then stops at that, as for a badge that says "99+".
func (db *DB) CountReviews(ctx context.Context, q ReviewQuery) (int, error) {
	if q.Limit < 0 {
		return 0, failure.Invalid("the Limit of a count is negative; zero counts all")
	}
	search, err := db.searchReviews(ctx, q)
	if search == nil {
		return 0, err
	}
	defer search.close()

	limit := cmp.Or(q.Limit, math.MaxInt)
	count := 0
	for size := min(limit, countBatch); ; size = countBatch {
		batch, more, err := search.read(size)
		if err != nil {
			return 0, err
		}
		for i := range batch {
			visible, err := search.isVisible(&batch[i])
			if err != nil {
				return 0, err
			}
			if visible {
				count++
			}
			if count == limit {
				return count, nil
			}
		}
		if !more && count == 0 {
			return 0, search.checkTableName()
		}
		if !more {
			return count, nil
		}
	}
}

// A reviewSearch reads the reviews that match a query, and tells which of them its caller may see.
type reviewSearch struct {
	read      func(size int) (batch []review.Review, more bool, _ error)
	isVisible func(*review.Review) (bool, error)
	// checkTableName is for a search that has found nothing.
	checkTableName func() error
	// close must be called at the end.
	close func()
}

// searchReviews starts a search. It returns nil, and perhaps no error, if no review can match.
func (db *DB) searchReviews(ctx context.Context, q ReviewQuery) (*reviewSearch, error) {
	if q.Key != "" && q.Table == "" {
		return nil, failure.Invalid("a ReviewQuery with a Key needs the Table of that row")
	}
	var after []byte
	if q.Cursor != "" {
		var err error
		after, err = hex.DecodeString(q.Cursor)
		if err != nil {
			return nil, errCursor
		}
	}

	query := review.Query{
		State:       string(cmp.Or(q.State, ReviewOpen)),
		Table:       q.Table,
		Key:         q.Key,
		Actor:       q.Actor,
		Rule:        q.Rule,
		Action:      q.Action,
		OldestFirst: q.OldestFirst,
	}
	// No column holds text that is not clean, and the database may refuse it as an argument.
	for _, text := range []string{query.State, query.Table, query.Actor} {
		if dbformat.CleanText(text) != text {
			return nil, nil
		}
	}
	s, err := db.querySession(ctx)
	if err != nil {
		return nil, err
	}
	lister, err := review.NewLister(ctx, s, query, after)
	if err != nil {
		s.CloseSavepoint(ctx)
		return nil, err
	}
	filter := db.visibility(s)
	return &reviewSearch{
		read:           func(size int) ([]review.Review, bool, error) { return lister.Next(ctx, size) },
		isVisible:      func(r *review.Review) (bool, error) { return r.IsVisible(ctx, s, filter) },
		checkTableName: func() error { return db.checkTableName(ctx, s, q.Table) },
		close:          func() { s.CloseSavepoint(ctx) },
	}, nil
}
