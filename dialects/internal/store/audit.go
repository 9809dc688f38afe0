package store

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

type auditQueries[Entry, Summary, Limit any] interface {
	InsertEntry(ctx context.Context, opID []byte, table, rowKey, operation string, before, after int64,
		actor, model, reviewer string, overridden bool, attempts int64, key []byte, changed, values, reason string) error
	RowEntries(ctx context.Context, table, rowKey string, from int64, limit Limit) ([]Entry, error)
	RowEntrySummaries(ctx context.Context, table, rowKey string, from int64, limit Limit) ([]Summary, error)
	ActorEntries(ctx context.Context, actor string, from int64, limit Limit) ([]Entry, error)
}

// audit adapts the queries on occ_audit.
type audit[Entry ~driver.Entry, Summary ~driver.EntrySummary, Limit limitType] struct {
	queries auditQueries[Entry, Summary, Limit]
}

func (s audit[_, _, _]) InsertEntry(ctx context.Context, e driver.Entry) error {
	return s.queries.InsertEntry(ctx, e.OpID, e.TableName, e.RowKey, e.Operation, e.VersionBefore, e.VersionAfter,
		e.Actor, e.Model, e.Reviewer, e.Overridden, e.Attempts, blob(e.IdemKey), e.Changed, e.ChangedValues, e.Reason)
}

func (s audit[Entry, _, Limit]) RowEntries(ctx context.Context, q driver.EntryQuery) ([]driver.Entry, error) {
	rows, err := s.queries.RowEntries(ctx, q.Table, q.RowKey, q.From, Limit(q.Limit))
	return convert(rows, func(e Entry) driver.Entry { return e }), err
}

func (s audit[_, Summary, Limit]) RowEntrySummaries(ctx context.Context, q driver.EntryQuery) ([]driver.EntrySummary, error) {
	rows, err := s.queries.RowEntrySummaries(ctx, q.Table, q.RowKey, q.From, Limit(q.Limit))
	return convert(rows, func(e Summary) driver.EntrySummary { return e }), err
}

func (s audit[Entry, _, Limit]) ActorEntries(ctx context.Context, q driver.EntryQuery) ([]driver.Entry, error) {
	rows, err := s.queries.ActorEntries(ctx, q.Actor, q.From, Limit(q.Limit))
	return convert(rows, func(e Entry) driver.Entry { return e }), err
}
