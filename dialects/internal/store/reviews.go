package store

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

type reviewQueries[Review, Limit, List any] interface {
	InsertReview(ctx context.Context, id, request, tenant []byte, table, rowKey, operation string, seenVersion int64,
		actor, model string, attempts int64, key, heading, proposal []byte, ttl int64) error
	GetReviews(ctx context.Context, ids List) ([]Review, error)
	CloseReviews(ctx context.Context, state string, ids List) error
	MarkReviewsIndexed(ctx context.Context, ids List) error
	DeleteReviewTerms(ctx context.Context, ids List) error

	// A statement cannot take its order or its index as an argument, so there is one for each.
	NewestReviews(ctx context.Context, state string, low, high []byte, table, actor, inEffect string, limit Limit) ([][]byte, error)
	OldestReviews(ctx context.Context, state string, low, high []byte, table, actor, inEffect string, limit Limit) ([][]byte, error)
	NewestTenantReviews(ctx context.Context, tenant []byte, state string, low, high []byte,
		table, actor, inEffect string, limit Limit) ([][]byte, error)
	OldestTenantReviews(ctx context.Context, tenant []byte, state string, low, high []byte,
		table, actor, inEffect string, limit Limit) ([][]byte, error)
	NewestIndexedReviews(ctx context.Context, term []byte, state string, low, high []byte,
		table, actor, inEffect string, limit Limit) ([][]byte, error)
	OldestIndexedReviews(ctx context.Context, term []byte, state string, low, high []byte,
		table, actor, inEffect string, limit Limit) ([][]byte, error)
	NewestUnindexedReviews(ctx context.Context, indexedState, state string, low, high, tenant []byte, anyTenant int64,
		table, actor, inEffect string, limit Limit) ([][]byte, error)
	OldestUnindexedReviews(ctx context.Context, indexedState, state string, low, high, tenant []byte, anyTenant int64,
		table, actor, inEffect string, limit Limit) ([][]byte, error)
}

// reviews adapts the queries on occ_reviews and occ_review_index.
type reviews[Review ~driver.Review, Limit limitType, List listType] struct {
	queries reviewQueries[Review, Limit, List]
}

func (s reviews[_, _, _]) InsertReview(ctx context.Context, r driver.Review, proposal []byte, ttl int64) error {
	return s.queries.InsertReview(ctx, r.ID, r.Request, blob(r.Tenant), r.TableName, r.RowKey, r.Operation, r.SeenVersion,
		r.Actor, r.Model, r.Attempts, blob(r.IdemKey), r.Heading, proposal, ttl)
}

func (s reviews[Review, _, List]) GetReviews(ctx context.Context, ids [][]byte) ([]driver.Review, error) {
	rows, err := s.queries.GetReviews(ctx, list[List](ids))
	return convert(rows, func(r Review) driver.Review { return r }), err
}

func (s reviews[_, _, List]) CloseReviews(ctx context.Context, state string, ids [][]byte) error {
	return s.queries.CloseReviews(ctx, state, list[List](ids))
}

func (s reviews[_, _, List]) MarkReviewsIndexed(ctx context.Context, ids [][]byte) error {
	return s.queries.MarkReviewsIndexed(ctx, list[List](ids))
}

func (s reviews[_, _, List]) DeleteReviewTerms(ctx context.Context, ids [][]byte) error {
	return s.queries.DeleteReviewTerms(ctx, list[List](ids))
}

func (s reviews[_, Limit, _]) ListReviews(ctx context.Context, q driver.ReviewQuery) ([][]byte, error) {
	if q.Tenant == nil {
		query := inOrder(q, s.queries.NewestReviews, s.queries.OldestReviews)
		return query(ctx, q.State, blob(q.Low), q.High, q.Table, q.Actor, q.InEffect, Limit(q.Limit))
	}
	query := inOrder(q, s.queries.NewestTenantReviews, s.queries.OldestTenantReviews)
	return query(ctx, q.Tenant, q.State, blob(q.Low), q.High, q.Table, q.Actor, q.InEffect, Limit(q.Limit))
}

func (s reviews[_, Limit, _]) ListIndexedReviews(ctx context.Context, term []byte, q driver.ReviewQuery) ([][]byte, error) {
	query := inOrder(q, s.queries.NewestIndexedReviews, s.queries.OldestIndexedReviews)
	return query(ctx, term, q.State, blob(q.Low), q.High, q.Table, q.Actor, q.InEffect, Limit(q.Limit))
}

func (s reviews[_, Limit, _]) ListUnindexedReviews(ctx context.Context, indexedState string, q driver.ReviewQuery) ([][]byte, error) {
	var anyTenant int64
	if q.Tenant == nil {
		anyTenant = 1
	}
	query := inOrder(q, s.queries.NewestUnindexedReviews, s.queries.OldestUnindexedReviews)
	return query(ctx, indexedState, q.State, blob(q.Low), q.High, blob(q.Tenant), anyTenant, q.Table, q.Actor, q.InEffect, Limit(q.Limit))
}

// inOrder chooses the statement that lists in a query's order.
func inOrder[Statement any](q driver.ReviewQuery, newestFirst, oldestFirst Statement) Statement {
	if q.OldestFirst {
		return oldestFirst
	}
	return newestFirst
}
