// Package store turns sqlc's output for any engine into a driver.Store.
//
// The packages in gen/ have the same queries, with the same arguments in the same order. Their Go
// types still differ in three ways, which the type parameters here stand for:
//
//   - Each package has its own type for a row, though the fields are the same.
//   - A LIMIT is an int32 on MySQL, and an int64 elsewhere.
//   - A list is text on PostgreSQL, and a slice elsewhere.
//
// Each file adapts the queries of one table. Those that need no adapting are driver.Commands.
package store

import (
	"encoding/hex"
	"math/bits"

	"github.com/occkit/occkit/occ/driver"
)

type (
	limitType interface{ int32 | int64 }
	listType  interface{ string | [][]byte }
)

// Queries is sqlc's output for one engine.
type Queries[Key, KeyToReplay, Entry, Summary, Review, Ticket, Request, Lease, Limit, List any] interface {
	driver.Commands
	keyQueries[Key, KeyToReplay, List]
	auditQueries[Entry, Summary, Limit]
	searchQueries[Entry, Limit]
	reviewQueries[Review, Limit, List]
	leaseQueries[Ticket, Request, Lease, Limit, List]
}

// New wraps sqlc's Queries.
func New[
	Key ~driver.Key, KeyToReplay ~driver.KeyToReplay, Entry ~driver.Entry, Summary ~driver.EntrySummary,
	Review ~driver.Review, Ticket ~driver.Ticket, Request ~driver.Request, Lease ~driver.Lease,
	Limit limitType, List listType,
](q Queries[Key, KeyToReplay, Entry, Summary, Review, Ticket, Request, Lease, Limit, List]) driver.Store {
	return struct {
		driver.Commands
		keys[Key, KeyToReplay, List]
		audit[Entry, Summary, Limit]
		search[Entry, Limit]
		reviews[Review, Limit, List]
		leases[Ticket, Request, Lease, Limit, List]
	}{
		q,
		keys[Key, KeyToReplay, List]{q},
		audit[Entry, Summary, Limit]{q},
		search[Entry, Limit]{q},
		reviews[Review, Limit, List]{q},
		leases[Ticket, Request, Lease, Limit, List]{q},
	}
}

// list returns a list, which must not be empty, as a query takes it.
func list[List listType](items [][]byte) List {
	var result List
	switch into := any(&result).(type) {
	case *string:
		*into = asText(items)
	case *[][]byte:
		*into = padded(items)
	}
	return result
}

// asText spells a list for PostgreSQL, as in `\x01,\x02`. For an array, sqlc would import lib/pq.
func asText(items [][]byte) string {
	var text []byte
	for _, item := range items {
		text = append(text, `,\x`...)
		text = hex.AppendEncode(text, item)
	}
	return string(text[1:])
}

// padded repeats the last item of a list until its length is a power of four. Each length of an
// IN list is a prepared statement of its own, and this keeps them few.
func padded(items [][]byte) [][]byte {
	exponent := bits.Len(uint(len(items) - 1))
	exponent += exponent % 2
	result := make([][]byte, 1<<exponent)
	for i := range result {
		result[i] = items[min(i, len(items)-1)]
	}
	return result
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
