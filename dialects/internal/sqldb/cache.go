package sqldb

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

const (
	// cacheSize is the most statements that are kept. Each connection holds its own copy of one,
	// and MySQL allows 16,382 for the whole server.
	cacheSize = 48
	// cacheIdle is how long a statement must be unused before a full cache replaces it,
	// so a service with more queries than places does not churn it.
	cacheIdle = time.Minute
)

// A cache holds prepared statements. Without one, go-sql-driver/mysql spends two
// round trips on each query, and SQLite parses it each time.
type cache struct {
	pool *sql.DB

	mu       sync.Mutex
	entries  map[string]*entry
	offUntil time.Time
}

type entry struct {
	stmt *sql.Stmt
	used time.Time
}

func (c *cache) get(query string) *sql.Stmt {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[query]
	if e == nil {
		return nil
	}
	e.used = time.Now()
	return e.stmt
}

// prepare adds a query if there is room. It returns nil if the query is to run
// unprepared, which also brings out any error in it.
func (c *cache) prepare(ctx context.Context, query string) *sql.Stmt {
	c.mu.Lock()
	admitted := c.admits(query)
	c.mu.Unlock()
	if !admitted {
		return nil
	}
	stmt, err := c.pool.PrepareContext(ctx, query)
	if err != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.admits(query) {
		go stmt.Close()
		return nil
	}
	c.entries[query] = &entry{stmt, time.Now()}
	return stmt
}

// admits reports whether the cache wants a query, and makes room for it.
func (c *cache) admits(query string) bool {
	if c.entries[query] != nil || time.Now().Before(c.offUntil) {
		return false
	}
	if len(c.entries) < cacheSize {
		return true
	}
	for old, e := range c.entries {
		if time.Since(e.used) > cacheIdle {
			delete(c.entries, old)
			go e.stmt.Close() // Close waits for a query that still runs
			return true
		}
	}
	return false
}

// clear empties the cache and keeps it empty until a time. It returns the function that closes what it held.
func (c *cache) clear(offUntil time.Time) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := c.entries
	c.entries = map[string]*entry{}
	if offUntil.After(c.offUntil) {
		c.offUntil = offUntil
	}
	return func() {
		for _, e := range entries {
			_ = e.stmt.Close()
		}
	}
}
