package statement

import (
	"sync"
	"sync/atomic"
)

// A service has a fixed set of queries, unless it builds some from its data. These limits keep
// the second kind from filling the memory.
const (
	maxCachedQueries = 1 << 10
	maxCachedLength  = 1 << 13 // bytes of one query
)

// A parseCache remembers what has been worked out from the text of each query.
type parseCache[T any] struct {
	results sync.Map // by parseKey
	count   atomic.Int64
}

type parseKey struct {
	syntax *Syntax
	query  string
}

// get returns the result of parse, which the caller must not change.
func (c *parseCache[T]) get(x *Syntax, query string, parse func(*Syntax, string) T) T {
	key := parseKey{x, query}
	if cached, ok := c.results.Load(key); ok {
		return cached.(T)
	}
	result := parse(x, query)
	if len(query) < maxCachedLength && c.count.Add(1) < maxCachedQueries {
		c.results.Store(key, result)
	}
	return result
}
