package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

var (
	errPrepare  = errors.New("occ: statements cannot be prepared inside a commit; use sqlc's New, not Prepare")
	errReturned = errors.New("occ: this transaction was lent to a function that has returned")
)

func (c *conn) Lend(ctx context.Context, fn func(handle any)) error {
	l := &loan{conn: c}
	fn(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	failure := l.check(ctx)
	l.failure = errReturned
	return failure
}

// A loan is the DBTX that the user's code gets. InnoDB and SQLite can end a
// transaction on an error and then commit each later statement by itself, so a
// loan refuses everything after a failure, as PostgreSQL does.
type loan struct {
	conn *conn

	mu      sync.Mutex
	failure error
	unsure  bool // a query may have failed while its rows were read, out of our sight
}

func (l *loan) check(ctx context.Context) error {
	if l.failure == nil && l.unsure {
		l.failure, l.unsure = l.conn.alive(context.WithoutCancel(ctx), l.conn.raw), false
	}
	return l.failure
}

func (l *loan) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.check(ctx) == nil {
		result, l.failure = l.conn.raw.ExecContext(ctx, query, args...)
	}
	return result, l.failure
}

func (l *loan) QueryContext(ctx context.Context, query string, args ...any) (rows *sql.Rows, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.check(ctx) == nil {
		rows, l.failure = l.conn.raw.QueryContext(ctx, query, args...)
		l.unsure = true
	}
	return rows, l.failure
}

func (l *loan) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.check(ctx); err != nil {
		// Only database/sql can make a Row. It copies the error of an ended context.
		return l.conn.pool.QueryRowContext(ended{ctx, err}, query)
	}
	row := l.conn.raw.QueryRowContext(ctx, query, args...)
	l.failure, l.unsure = row.Err(), true
	return row
}

func (l *loan) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }

// ended is a context that has ended with an error of our choice.
type ended struct {
	context.Context
	err error
}

func (e ended) Err() error { return e.err }

func (e ended) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
