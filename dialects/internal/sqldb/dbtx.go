package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// A conn is also a DBTX, which checks arguments and goes through the statement cache.

func (c *conn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	ctx = c.statementContext(ctx)
	args = c.outgoing(query, args)
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return c.raw.ExecContext(ctx, query, args...)
}

func (c *conn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	ctx = c.statementContext(ctx)
	args = c.outgoing(query, args)
	if c.lockTimeout > 0 { // past the cache, since each limit makes another statement
		return c.raw.QueryContext(ctx, c.engine.LimitQuery(query, c.lockTimeout), args...)
	}
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return c.raw.QueryContext(ctx, query, args...)
}

func (c *conn) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	ctx = c.statementContext(ctx)
	args = c.outgoing(query, args)
	if c.lockTimeout > 0 {
		return c.raw.QueryRowContext(ctx, c.engine.LimitQuery(query, c.lockTimeout), args...)
	}
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	row := c.raw.QueryRowContext(ctx, query, args...)
	c.failedBeforeRows = row.Err() != nil
	return row
}

func (c *conn) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }

// statementContext returns the context to give the driver. SQLite's drivers start a goroutine to
// watch one that can end, which costs more than a statement that is too short to interrupt.
func (c *conn) statementContext(ctx context.Context) context.Context {
	if c.instant && ctx.Done() != nil && ctx.Err() == nil {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// prepared returns the cached statement for a query, or nil if it is to run unprepared.
func (c *conn) prepared(ctx context.Context, query string) *sql.Stmt {
	if !c.canUseCache() {
		return nil
	}
	stmt := c.cache.get(query)
	inTransaction := c.tx != nil
	switch {
	case stmt != nil && inTransaction:
		return c.tx.StmtContext(ctx, stmt)
	case stmt != nil:
		return stmt
	case !inTransaction:
		return c.cache.prepare(ctx, query)
	}
	// To prepare it now would take a second connection, which the pool may not have.
	if len(c.unprepared) < cacheSize && !slices.Contains(c.unprepared, query) {
		c.unprepared = append(c.unprepared, query)
	}
	return nil
}

func (c *conn) canUseCache() bool {
	if c.cache == nil || c.uncached {
		return false
	}
	// The caller's transaction may be of another pool. And database/sql runs a prepared statement
	// on a given connection only inside a transaction.
	onBareConn := c.own != nil && c.tx == nil
	return !c.Joined && !onBareConn
}

// prepareForNextTime caches the queries that the transaction ran unprepared. Its caller has
// committed, and is not kept waiting long for a pool that is full.
func (c *conn) prepareForNextTime(ctx context.Context) {
	if len(c.unprepared) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, query := range c.unprepared {
		c.cache.prepare(ctx, query)
	}
}

// A handle is the DBTX on which a table's own queries run. It alters each as its statement says.
type handle struct {
	*conn
	statement *driver.Statement
}

func (h *handle) rewrite(query string, args []any) statement.Query {
	return h.builder().Rewrite(h.statement, statement.Query{SQL: query, Args: args})
}

func (h *handle) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	q := h.rewrite(query, args)
	result, err := h.conn.ExecContext(ctx, q.SQL, q.Args...)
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
	q := h.rewrite(query, args)
	return h.conn.QueryContext(ctx, q.SQL, q.Args...)
}

// errNothingToScan is what sqlc's method gets for the row of an update that has succeeded, if that was
// sent without its RETURNING: see [statement.Syntax.OmitReturning].
var errNothingToScan = errors.New("the update returns no row")

func (h *handle) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	l := h.statement.Layout
	if l != nil && h.statement.Verb == driver.Update && !l.Returns {
		_, err := h.ExecContext(ctx, query, args...)
		return reply{err: cmp.Or(err, errNothingToScan)}.row(ctx, h.echo)
	}
	q := h.rewrite(query, args)
	if l == nil || h.statement.Exact != nil || !slices.Contains(l.Types, rawJSON) {
		return h.conn.QueryRowContext(ctx, q.SQL, q.Args...)
	}
	var r reply
	r.err = h.scan(ctx, q, nil, func(cells []any) { r.cells = withRawJSON(l, cells) })
	return r.row(ctx, h.echo)
}

var rawJSON = reflect.TypeFor[json.RawMessage]()

// withRawJSON makes bytes of a NULL or of text that is meant for a json.RawMessage. sqlc gives
// that type to such columns, and database/sql can scan neither into it.
func withRawJSON(l *driver.Layout, cells []any) []any {
	for i, t := range l.Types {
		if t != rawJSON {
			continue
		}
		switch cell := cells[i].(type) {
		case string:
			cells[i] = []byte(cell)
		case nil:
			cells[i] = []byte(nil)
		}
	}
	return cells
}
