package store

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

type searchQueries[Entry, Limit any] interface {
	SearchEntriesByRow(ctx context.Context, table, rowKey string, lowID, highID int64, lowActor, highActor string,
		lowTime, highTime int64, lowOperation, highOperation string, lowOpID, highOpID []byte, limit, skip Limit) ([]Entry, error)
	SearchEntriesByActor(ctx context.Context, actor string, lowID, highID int64, lowTable, highTable string,
		lowTime, highTime int64, lowOperation, highOperation string, lowOpID, highOpID []byte, limit, skip Limit) ([]Entry, error)
	SearchEntriesByTable(ctx context.Context, lowTable, highTable string, lowTime, highTime, fromTime, fromID int64,
		lowOperation, highOperation string, lowOpID, highOpID []byte, limit, skip Limit) ([]Entry, error)
	SearchEntriesByTime(ctx context.Context, lowTable, highTable string, lowTime, highTime, fromTime, fromID int64,
		lowOperation, highOperation string, lowOpID, highOpID []byte, limit, skip Limit) ([]Entry, error)

	EntryOfTablesAt(ctx context.Context, lowTable, highTable string, skip Limit) ([]int64, error)
	EntriesJustBefore(ctx context.Context, time int64) ([]int64, error)
	EntriesJustAfter(ctx context.Context, time int64) ([]int64, error)
}

// search adapts the queries that search occ_audit.
type search[Entry ~driver.Entry, Limit limitType] struct {
	searchQueries[Entry, Limit]
}

func (s search[Entry, _]) SearchEntries(ctx context.Context, q driver.EntrySearch) ([]driver.Entry, error) {
	rows, err := s.byIndex(ctx, q)
	return convert(rows, func(e Entry) driver.Entry { return e }), err
}

func (s search[Entry, Limit]) byIndex(ctx context.Context, q driver.EntrySearch) ([]Entry, error) {
	limit, skip := Limit(q.Limit), Limit(q.Skip)
	switch q.Index {
	case driver.ByRow:
		return s.SearchEntriesByRow(ctx, q.Tables.Low, q.RowKey, q.IDs.Low, q.IDs.High, q.Actors.Low, q.Actors.High,
			q.Times.Low, q.Times.High, q.Operations.Low, q.Operations.High, q.OpIDs.Low, q.OpIDs.High, limit, skip)
	case driver.ByActor:
		return s.SearchEntriesByActor(ctx, q.Actors.Low, q.IDs.Low, q.IDs.High, q.Tables.Low, q.Tables.High,
			q.Times.Low, q.Times.High, q.Operations.Low, q.Operations.High, q.OpIDs.Low, q.OpIDs.High, limit, skip)
	case driver.ByTable:
		return s.SearchEntriesByTable(ctx, q.Tables.Low, q.Tables.High, q.Times.Low, q.Times.High, q.Times.High, q.IDs.High,
			q.Operations.Low, q.Operations.High, q.OpIDs.Low, q.OpIDs.High, limit, skip)
	default:
		return s.SearchEntriesByTime(ctx, q.Tables.Low, q.Tables.High, q.Times.Low, q.Times.High, q.Times.High, q.IDs.High,
			q.Operations.Low, q.Operations.High, q.OpIDs.Low, q.OpIDs.High, limit, skip)
	}
}

func (s search[_, Limit]) HasMoreEntries(ctx context.Context, tables driver.Range[string], n int) (bool, error) {
	ids, err := s.EntryOfTablesAt(ctx, tables.Low, tables.High, Limit(n))
	return len(ids) > 0, err
}
