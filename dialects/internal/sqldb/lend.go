package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

var (
	errPrepare  = errors.New("occ: statements cannot be prepared inside a commit; use sqlc's New, not Prepare")
	errReturned = errors.New("occ: this transaction was lent to a function that has returned")
)

func (c *conn) Lend(ctx context.Context, insertion *driver.Insertion, fn func(handle any)) error {
	l := &loan{conn: c, insertion: insertion}
	fn(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	c.failure = l.check(ctx)
	l.failure = errReturned
	return c.failure
}

// A loan is the DBTX that the user's code gets. InnoDB and SQLite can end a
// transaction on an error and then commit each later statement by itself, so a
// loan refuses everything after a failure, as PostgreSQL does.
type loan struct {
	conn      *conn
	insertion *driver.Insertion

	mu      sync.Mutex
	failure error
	unsure  bool // a query may have failed while its rows were read, out of our sight
}

func (l *loan) check(ctx context.Context) error {
	if l.failure == nil && l.unsure && l.conn.commit != nil {
		l.failure, l.unsure = l.conn.alive(context.WithoutCancel(ctx)), false
	}
	return l.failure
}

// run calls send with the statement to send, unless one has failed before.
func (l *loan) run(ctx context.Context, query string, args []any, send func(statement.Query) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.check(ctx) == nil {
		l.failure = send(l.conn.engine.Syntax.Watch(l.insertion, statement.Query{SQL: query, Args: args}))
	}
	return l.failure
}

func (l *loan) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = l.run(ctx, query, args, func(q statement.Query) error {
		result, err = l.conn.raw.ExecContext(ctx, q.SQL, q.Args...)
		return err
	})
	return result, err
}

func (l *loan) QueryContext(ctx context.Context, query string, args ...any) (rows *sql.Rows, err error) {
	err = l.run(ctx, query, args, func(q statement.Query) error {
		rows, err = l.conn.raw.QueryContext(ctx, q.SQL, q.Args...) //nolint:rowserrcheck // the caller reads them
		l.unsure = true
		return err
	})
	return rows, err
}

func (l *loan) QueryRowContext(ctx context.Context, query string, args ...any) (row *sql.Row) {
	err := l.run(ctx, query, args, func(q statement.Query) error {
		row, l.unsure = l.conn.raw.QueryRowContext(ctx, q.SQL, q.Args...), true
		return row.Err()
	})
	if row == nil {
		return reply{err: err}.row(ctx, l.conn.echo)
	}
	return row
}

func (l *loan) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }
