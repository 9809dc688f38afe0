package store

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

// Some of these take one value twice, since a ? stands for an argument in one place only.
type leaseQueries[Ticket, Request, Lease, Limit, List any] interface {
	ListTickets(ctx context.Context, queues List) ([]Ticket, error)
	RenewTickets(ctx context.Context, life int64, queues, holders List) (int64, error)
	DeleteTickets(ctx context.Context, queues, holders List) error

	GetRequest(ctx context.Context, request []byte) (Request, error)
	RenewRequests(ctx context.Context, life int64, requests, holders List) (int64, error)
	RunningRequests(ctx context.Context, requests List) ([][]byte, error)
	ReleaseLapsedRequests(ctx context.Context, requests List) error
	RedactAnswers(ctx context.Context, answer, unless []byte, requests List) (int64, error)

	InsertLease(ctx context.Context, name, holder []byte, table, rowKey, actor string, life, firstLife, ttl int64) (int64, error)
	InsertUnseenLease(ctx context.Context, name, holder []byte, table, rowKey, actor string,
		life, firstLife, ttl int64, sameName []byte) (int64, error)
	TakeLease(ctx context.Context, holder []byte, actor, lapsed string, counted, life int64, pastReviews []byte,
		firstLife, ttl int64, name []byte, claimsBefore int64, reviewsBefore []byte) (int64, error)
	TieLease(ctx context.Context, repeated, review string, reviewTTL int64, name, holder []byte) (int64, error)
	GetLeases(ctx context.Context, names List) ([]Lease, error)
	ListLeases(ctx context.Context, low, high []byte, limit Limit) ([]Lease, error)
	RenewLeases(ctx context.Context, life int64, names, holders List) (int64, error)
}

// leases adapts the queries on occ_turns, occ_requests and occ_leases.
type leases[Ticket ~driver.Ticket, Request ~driver.Request, Lease ~driver.Lease, Limit limitType, List listType] struct {
	queries leaseQueries[Ticket, Request, Lease, Limit, List]
}

func (s leases[Ticket, _, _, _, List]) ListTickets(ctx context.Context, queues [][]byte) ([]driver.Ticket, error) {
	rows, err := s.queries.ListTickets(ctx, list[List](queues))
	return convert(rows, func(t Ticket) driver.Ticket { return t }), err
}

func (s leases[_, _, _, _, List]) RenewTickets(ctx context.Context, life int64, queues, holders [][]byte) (int64, error) {
	return s.queries.RenewTickets(ctx, life, list[List](queues), list[List](holders))
}

func (s leases[_, _, _, _, List]) DeleteTickets(ctx context.Context, queues, holders [][]byte) error {
	return s.queries.DeleteTickets(ctx, list[List](queues), list[List](holders))
}

func (s leases[_, _, _, _, _]) GetRequest(ctx context.Context, request []byte) (driver.Request, error) {
	return s.queries.GetRequest(ctx, request)
}

func (s leases[_, _, _, _, List]) RenewRequests(ctx context.Context, life int64, requests, holders [][]byte) (int64, error) {
	return s.queries.RenewRequests(ctx, life, list[List](requests), list[List](holders))
}

func (s leases[_, _, _, _, List]) RunningRequests(ctx context.Context, requests [][]byte) ([][]byte, error) {
	return s.queries.RunningRequests(ctx, list[List](requests))
}

func (s leases[_, _, _, _, List]) ReleaseLapsedRequests(ctx context.Context, requests [][]byte) error {
	return s.queries.ReleaseLapsedRequests(ctx, list[List](requests))
}

func (s leases[_, _, _, _, List]) RedactAnswers(ctx context.Context, answer []byte, requests [][]byte) (int64, error) {
	return s.queries.RedactAnswers(ctx, answer, answer, list[List](requests))
}

func (s leases[_, _, _, _, _]) InsertLease(ctx context.Context, l driver.Lease, ttl int64) (int64, error) {
	return s.queries.InsertLease(ctx, l.Name, l.Holder, l.TableName, l.RowKey, l.Actor, l.Life, l.Life, ttl)
}

func (s leases[_, _, _, _, _]) InsertUnseenLease(ctx context.Context, l driver.Lease, ttl int64) (int64, error) {
	return s.queries.InsertUnseenLease(ctx, l.Name, l.Holder, l.TableName, l.RowKey, l.Actor, l.Life, l.Life, ttl, l.Name)
}

func (s leases[_, _, _, _, _]) TakeLease(ctx context.Context, l, before driver.Lease, ttl int64) (int64, error) {
	counted := l.Claims - before.Claims
	return s.queries.TakeLease(ctx, l.Holder, l.Actor, l.Lapsed, counted, l.Life, blob(l.PastReviews),
		l.Life, ttl, l.Name, before.Claims, blob(before.Reviews))
}

func (s leases[_, _, _, _, _]) TieLease(ctx context.Context, name, holder []byte, review string, reviewTTL int64) (int64, error) {
	return s.queries.TieLease(ctx, review, review, reviewTTL, name, holder)
}

func (s leases[_, _, Lease, _, List]) GetLeases(ctx context.Context, names [][]byte) ([]driver.Lease, error) {
	rows, err := s.queries.GetLeases(ctx, list[List](names))
	return convert(rows, func(l Lease) driver.Lease { return l }), err
}

func (s leases[_, _, Lease, Limit, _]) ListLeases(ctx context.Context, after, before []byte, limit int) ([]driver.Lease, error) {
	rows, err := s.queries.ListLeases(ctx, after, before, Limit(limit))
	return convert(rows, func(l Lease) driver.Lease { return l }), err
}

func (s leases[_, _, _, _, List]) RenewLeases(ctx context.Context, life int64, names, holders [][]byte) (int64, error) {
	return s.queries.RenewLeases(ctx, life, list[List](names), list[List](holders))
}
