package driver

import "context"

// A Searcher is the queries of a [Store] that search the audit log.
type Searcher interface {
	// SearchEntries returns the entries that a search selects, newest first.
	SearchEntries(ctx context.Context, search EntrySearch) ([]Entry, error)
	// HasMoreEntries reports whether some tables have more than n entries between them.
	HasMoreEntries(ctx context.Context, tables Range[string], n int) (bool, error)
	// EntriesJustBefore returns the ids of the last 100 entries before a time.
	EntriesJustBefore(ctx context.Context, time int64) ([]int64, error)
	// EntriesJustAfter returns the ids of the first 100 entries after a time.
	EntriesJustAfter(ctx context.Context, time int64) ([]int64, error)
}

// A Range includes both of its bounds.
type Range[T any] struct{ Low, High T }

// Only returns the range of one value.
func Only[T any](v T) Range[T] { return Range[T]{v, v} }

// An EntryIndex is a way through the audit log.
type EntryIndex int

// The indexes.
const (
	// ByRow reads the entries of Tables.Low and RowKey, and ByActor those of Actors.Low. Both are in
	// the order of ids, and keep to IDs.
	ByRow EntryIndex = iota
	ByActor
	// ByTable reads all entries of Tables, and sorts them. ByTime reads those within Times. Both are in
	// the order of times and then of ids, and ignore Actors. IDs.High holds only at Times.High.
	ByTable
	ByTime
)

// An EntrySearch selects the entries that lie in all of its ranges.
type EntrySearch struct {
	Index                      EntryIndex
	RowKey                     string
	Tables, Actors, Operations Range[string]
	OpIDs                      Range[[]byte]
	IDs, Times                 Range[int64]
	Skip, Limit                int
}
