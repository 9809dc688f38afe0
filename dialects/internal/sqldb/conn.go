package sqldb

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// A conn is a DBTX that goes through the statement cache.
type conn struct {
	*Dialect
	raw    DBTX
	tx     *sql.Tx // set in a transaction of ours
	joined bool    // raw is the caller's transaction, perhaps from another pool

	wait       time.Duration // for Engine.LimitQuery
	unprepared []string      // queries that the cache lacked during the transaction
	refused    bool          // the last query failed before it gave any row
}

func (c *conn) Store() driver.Store { return c.engine.Store(c) }

func (c *conn) Handle(s driver.Statement) any { return &handle{c, s} }

func (c *conn) Lock(ctx context.Context, wait time.Duration, fn func() error) error {
	if c.engine.LimitQuery != nil {
		c.wait = wait
		defer func() { c.wait = 0 }()
		return fn()
	}
	undo, err := c.engine.LimitWait(ctx, c.raw, wait)
	if err == nil {
		err = fn()
	}
	if err == nil && undo != "" {
		err = Exec(ctx, c.raw, undo)
	}
	return err
}

// prepared returns the cached statement for a query, or nil.
func (c *conn) prepared(ctx context.Context, query string) *sql.Stmt {
	if c.cache == nil || c.joined {
		return nil
	}
	stmt := c.cache.get(query)
	switch {
	case stmt == nil && c.tx == nil:
		return c.cache.prepare(ctx, query)
	case stmt == nil:
		if len(c.unprepared) < cacheSize && !slices.Contains(c.unprepared, query) {
			c.unprepared = append(c.unprepared, query)
		}
	case c.tx != nil:
		return c.tx.StmtContext(ctx, stmt)
	}
	return stmt
}

func (c *conn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return c.raw.ExecContext(ctx, query, args...)
}

func (c *conn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return c.raw.QueryContext(ctx, query, args...)
}

func (c *conn) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	row := c.raw.QueryRowContext(ctx, query, args...)
	c.refused = row.Err() != nil
	return row
}

func (c *conn) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }

// A handle is the DBTX on which a table's own queries run.
type handle struct {
	*conn
	statement driver.Statement
}

func (h *handle) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	query, args = h.engine.Syntax.Rewrite(&h.statement, query, args)
	result, err := h.conn.ExecContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	// The version always changes, so MySQL's changed and matched rows agree.
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		err = sql.ErrNoRows
	}
	return result, err
}

func (h *handle) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	query, args = h.engine.Syntax.Rewrite(&h.statement, query, args)
	return h.conn.QueryContext(ctx, query, args...)
}

func (h *handle) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	query, args = h.engine.Syntax.Rewrite(&h.statement, query, args)
	if h.wait > 0 { // past the cache, since each limit makes another statement
		return h.raw.QueryRowContext(ctx, h.engine.LimitQuery(query, h.wait), args...)
	}
	return h.conn.QueryRowContext(ctx, query, args...)
}
