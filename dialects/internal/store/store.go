// Package store turns any engine's package in gen/ into a driver.Store.
package store

import (
	"context"
	"encoding/hex"
	"math/bits"

	"github.com/occkit/occkit/occ/driver"
)

// Queries is sqlc's output. Its row types differ between engines in name only. N is
// the type of a LIMIT, and L that of a list.
type Queries[K, KR, E, S, R1, R2, R3, T, Q, C, N, L any] interface {
	driver.Commands
	InsertKey(ctx context.Context, key, fingerprint, opID, rowKey []byte, version, ttl int64) error
	GetKey(context.Context, []byte) (K, error)
	GetKeyToReplay(context.Context, []byte) (KR, error)
	GetKeys(context.Context, L) ([]K, error)
	ExtendKeys(context.Context, int64, L) error

	InsertEntry(ctx context.Context, opID []byte, table, rowKey, operation string, before, after int64,
		actor, model, reviewer string, overridden bool, attempts int64, key []byte, changed, values, reason string) error
	RowEntries(context.Context, string, string, int64, N) ([]E, error)
	RowStubs(context.Context, string, string, int64, N) ([]S, error)
	ActorEntries(context.Context, string, int64, N) ([]E, error)

	InsertReview(ctx context.Context, id, request, tenant []byte, table, rowKey, operation string, seenVersion int64,
		actor, model string, attempts int64, key, heading, proposal []byte, ttl int64) error
	GetReviews(context.Context, L) ([]R1, error)
	TenantReviews(ctx context.Context, tenant []byte, state string, before []byte, table, actor, inEffect string, limit N) ([]R2, error)
	AllReviews(ctx context.Context, state string, before []byte, table, actor, inEffect string, limit N) ([]R3, error)
	CloseReviews(ctx context.Context, state string, ids L) error

	ListTickets(context.Context, L) ([]T, error)
	RenewTickets(context.Context, int64, L, L) (int64, error)
	DeleteTickets(context.Context, L, L) error

	GetRequest(context.Context, []byte) (Q, error)
	RenewRequests(context.Context, int64, L, L) (int64, error)

	InsertLease(ctx context.Context, name, holder []byte, table, rowKey, actor string, life, firstLife, ttl int64) (int64, error)
	TakeLease(ctx context.Context, holder []byte, actor, lapsed string, life, firstLife, ttl int64, name []byte, claims int64) (int64, error)
	GetLeases(context.Context, L) ([]C, error)
	ListLeases(context.Context, []byte, []byte, N) ([]C, error)
	RenewLeases(context.Context, int64, L, L) (int64, error)
}

// New wraps sqlc's Queries.
func New[K ~driver.Key, KR ~driver.KeyToReplay, E ~driver.Entry, S ~driver.EntrySummary, R1, R2, R3 ~driver.Review,
	T ~driver.Ticket, Q ~driver.Request, C ~driver.Lease, N int32 | int64, L string | [][]byte,
](q Queries[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) driver.Store {
	return store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]{q}
}

type store[K ~driver.Key, KR ~driver.KeyToReplay, E ~driver.Entry, S ~driver.EntrySummary, R1, R2, R3 ~driver.Review,
	T ~driver.Ticket, Q ~driver.Request, C ~driver.Lease, N int32 | int64, L string | [][]byte,
] struct {
	Queries[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) InsertKey(ctx context.Context, k driver.Key, ttl int64) error {
	return s.Queries.InsertKey(ctx, k.IdemKey, blob(k.Fingerprint), k.OpID, blob(k.RowKey), k.Version, ttl)
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) GetKey(ctx context.Context, key []byte) (driver.Key, error) {
	return s.Queries.GetKey(ctx, key)
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) GetKeys(ctx context.Context, keys [][]byte) ([]driver.Key, error) {
	rows, err := s.Queries.GetKeys(ctx, list[L](keys))
	return convert(rows, func(k K) driver.Key { return k }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) GetKeyToReplay(ctx context.Context, key []byte) (driver.Key, bool, error) {
	row, err := s.Queries.GetKeyToReplay(ctx, key)
	k := driver.KeyToReplay(row)
	return driver.Key{
		IdemKey: k.IdemKey, Fingerprint: k.Fingerprint, OpID: k.OpID, RowKey: k.RowKey, Version: k.Version, ExpiresAt: k.ExpiresAt,
	}, k.Standby != 0, err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) ExtendKeys(ctx context.Context, ttl int64, keys [][]byte) error {
	return s.Queries.ExtendKeys(ctx, ttl, list[L](keys))
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) InsertEntry(ctx context.Context, e driver.Entry) error {
	return s.Queries.InsertEntry(ctx, e.OpID, e.TableName, e.RowKey, e.Operation, e.VersionBefore, e.VersionAfter,
		e.Actor, e.Model, e.Reviewer, e.Overridden, e.Attempts, blob(e.IdemKey), e.Changed, e.ChangedValues, e.Reason)
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) RowEntries(ctx context.Context, q driver.EntryQuery) ([]driver.Entry, error) {
	rows, err := s.Queries.RowEntries(ctx, q.Table, q.RowKey, q.From, N(q.Limit))
	return convert(rows, func(e E) driver.Entry { return e }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) RowStubs(ctx context.Context, q driver.EntryQuery) ([]driver.EntrySummary, error) {
	rows, err := s.Queries.RowStubs(ctx, q.Table, q.RowKey, q.From, N(q.Limit))
	return convert(rows, func(e S) driver.EntrySummary { return e }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) ActorEntries(ctx context.Context, q driver.EntryQuery) ([]driver.Entry, error) {
	rows, err := s.Queries.ActorEntries(ctx, q.Actor, q.From, N(q.Limit))
	return convert(rows, func(e E) driver.Entry { return e }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) InsertReview(ctx context.Context, r driver.Review, proposal []byte, ttl int64) error {
	return s.Queries.InsertReview(ctx, r.ID, r.Request, blob(r.Tenant), r.TableName, r.RowKey, r.Operation, r.SeenVersion,
		r.Actor, r.Model, r.Attempts, blob(r.IdemKey), r.Heading, proposal, ttl)
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) GetReviews(ctx context.Context, ids [][]byte) ([]driver.Review, error) {
	rows, err := s.Queries.GetReviews(ctx, list[L](ids))
	return convert(rows, func(r R1) driver.Review { return r }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) CloseReviews(ctx context.Context, state string, ids [][]byte) error {
	return s.Queries.CloseReviews(ctx, state, list[L](ids))
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) ListReviews(ctx context.Context, q driver.ReviewQuery) ([]driver.Review, error) {
	if q.Tenant == nil {
		rows, err := s.AllReviews(ctx, q.State, q.Before, q.Table, q.Actor, q.InEffect, N(q.Limit))
		return convert(rows, func(r R3) driver.Review { return r }), err
	}
	rows, err := s.TenantReviews(ctx, q.Tenant, q.State, q.Before, q.Table, q.Actor, q.InEffect, N(q.Limit))
	return convert(rows, func(r R2) driver.Review { return r }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) ListTickets(ctx context.Context, queues [][]byte) ([]driver.Ticket, error) {
	rows, err := s.Queries.ListTickets(ctx, list[L](queues))
	return convert(rows, func(t T) driver.Ticket { return t }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) RenewTickets(ctx context.Context, life int64, queues, holders [][]byte) (int64, error) {
	return s.Queries.RenewTickets(ctx, life, list[L](queues), list[L](holders))
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) DeleteTickets(ctx context.Context, queues, holders [][]byte) error {
	return s.Queries.DeleteTickets(ctx, list[L](queues), list[L](holders))
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) GetRequest(ctx context.Context, request []byte) (driver.Request, error) {
	return s.Queries.GetRequest(ctx, request)
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) RenewRequests(ctx context.Context, life int64, requests, holders [][]byte) (int64, error) {
	return s.Queries.RenewRequests(ctx, life, list[L](requests), list[L](holders))
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) InsertLease(ctx context.Context, l driver.Lease, ttl int64) (int64, error) {
	return s.Queries.InsertLease(ctx, l.Name, l.Holder, l.TableName, l.RowKey, l.Actor, l.Life, l.Life, ttl)
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) TakeLease(ctx context.Context, l driver.Lease, ttl int64) (int64, error) {
	return s.Queries.TakeLease(ctx, l.Holder, l.Actor, l.Lapsed, l.Life, l.Life, ttl, l.Name, l.Claims-1)
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) GetLeases(ctx context.Context, names [][]byte) ([]driver.Lease, error) {
	rows, err := s.Queries.GetLeases(ctx, list[L](names))
	return convert(rows, func(l C) driver.Lease { return l }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) ListLeases(ctx context.Context, after, before []byte, limit int) ([]driver.Lease, error) {
	rows, err := s.Queries.ListLeases(ctx, after, before, N(limit))
	return convert(rows, func(l C) driver.Lease { return l }), err
}

func (s store[K, KR, E, S, R1, R2, R3, T, Q, C, N, L]) RenewLeases(ctx context.Context, life int64, names, holders [][]byte) (int64, error) {
	return s.Queries.RenewLeases(ctx, life, list[L](names), list[L](holders))
}

// list returns a list as a query takes it. For PostgreSQL that is text, since sqlc
// would import lib/pq for an array. Elsewhere each length is a statement of its own,
// so the last item is repeated up to a power of four.
func list[L string | [][]byte](items [][]byte) (l L) {
	switch l := any(&l).(type) {
	case *string:
		var text []byte
		for _, item := range items {
			text = hex.AppendEncode(append(text, `,\x`...), item)
		}
		*l = string(text[1:])
	case *[][]byte:
		*l = make([][]byte, 1<<((bits.Len(uint(len(items)-1))+1)&^1))
		for i := range *l {
			(*l)[i] = items[min(i, len(items)-1)]
		}
	}
	return l
}

// blob keeps a nil from being stored as NULL.
func blob(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

func convert[From, To any](rows []From, f func(From) To) []To {
	out := make([]To, len(rows))
	for i, row := range rows {
		out[i] = f(row)
	}
	return out
}
