// Package store turns any engine's package in gen/ into a driver.Store.
package store

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

// Queries is sqlc's output, whose row types differ between engines in name only.
type Queries[K, E, R, T, Q any] interface {
	driver.Commands
	GetKey(context.Context, []byte) (K, error)
	RowEntries(context.Context, string, string, int64) ([]E, error)
	ActorEntries(context.Context, string, int64) ([]E, error)
	GetReview(context.Context, []byte) (R, error)
	ListReviews(context.Context, string, []byte) ([]R, error)
	ListTickets(context.Context, []byte) ([]T, error)
	GetRequest(context.Context, []byte) (Q, error)
}

// New wraps sqlc's Queries.
func New[K ~driver.Key, E ~driver.Entry, R ~driver.Review, T ~driver.Ticket, Q ~driver.Request](
	q Queries[K, E, R, T, Q],
) driver.Store {
	return store[K, E, R, T, Q]{q}
}

type store[K ~driver.Key, E ~driver.Entry, R ~driver.Review, T ~driver.Ticket, Q ~driver.Request] struct {
	Queries[K, E, R, T, Q]
}

func (s store[K, E, R, T, Q]) GetKey(ctx context.Context, key []byte) (driver.Key, error) {
	return s.Queries.GetKey(ctx, key)
}

func (s store[K, E, R, T, Q]) RowEntries(ctx context.Context, table, key string, from int64) ([]driver.Entry, error) {
	rows, err := s.Queries.RowEntries(ctx, table, key, from)
	return convert(rows, func(e E) driver.Entry { return e }), err
}

func (s store[K, E, R, T, Q]) ActorEntries(ctx context.Context, actor string, from int64) ([]driver.Entry, error) {
	rows, err := s.Queries.ActorEntries(ctx, actor, from)
	return convert(rows, func(e E) driver.Entry { return e }), err
}

func (s store[K, E, R, T, Q]) GetReview(ctx context.Context, id []byte) (driver.Review, error) {
	return s.Queries.GetReview(ctx, id)
}

func (s store[K, E, R, T, Q]) ListReviews(ctx context.Context, state string, before []byte) ([]driver.Review, error) {
	rows, err := s.Queries.ListReviews(ctx, state, before)
	return convert(rows, func(r R) driver.Review { return r }), err
}

func (s store[K, E, R, T, Q]) ListTickets(ctx context.Context, queue []byte) ([]driver.Ticket, error) {
	rows, err := s.Queries.ListTickets(ctx, queue)
	return convert(rows, func(t T) driver.Ticket { return t }), err
}

func (s store[K, E, R, T, Q]) GetRequest(ctx context.Context, request []byte) (driver.Request, error) {
	return s.Queries.GetRequest(ctx, request)
}

func convert[From, To any](rows []From, f func(From) To) []To {
	out := make([]To, len(rows))
	for i, row := range rows {
		out[i] = f(row)
	}
	return out
}
