package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"io"
	"sync"

	"github.com/occkit/occkit/dialects/internal/statement"
)

// sqlc's methods scan a *sql.Row, which only database/sql can make. To give one of them a row that
// occ has read already, or an error, this file runs a query on a driver that echoes its reply.

// A recorder is a DBTX that notes its statement, and answers with a reply that it has.
type recorder struct {
	echo *echoPool
	reply
	statement.Query
	// wantsRows says that the statement was sent as a query.
	wantsRows bool
}

func (r *recorder) ExecContext(_ context.Context, query string, args ...any) (sql.Result, error) {
	r.Query = statement.Query{SQL: query, Args: args}
	return nil, r.err
}

func (r *recorder) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	r.wantsRows = true
	_, err := r.ExecContext(ctx, query, args...)
	return nil, err
}

func (r *recorder) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	r.wantsRows = true
	r.Query = statement.Query{SQL: query, Args: args}
	return r.row(ctx, r.echo)
}

func (r *recorder) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }

// A reply is a failure, or a row as a driver gave it, or neither.
type reply struct {
	cells []any
	// more holds any further rows.
	more [][]any
	err  error
	// read is set once the row is given out. The cells stay, since database/sql asks for the columns again if a scan fails.
	read bool
}

// row returns the reply as a Row, which only database/sql can make.
func (r reply) row(ctx context.Context, echo *echoPool) *sql.Row {
	if r.err != nil {
		return echo.queryRow(ended{ctx, r.err})
	}
	return echo.queryRow(context.WithValue(context.Background(), replyKey{}, &r))
}

// rows returns a reply that is no failure as Rows.
func (r reply) rows(echo *echoPool) (*sql.Rows, error) {
	pool, done := echo.use()
	defer done()
	return pool.QueryContext(context.WithValue(context.Background(), replyKey{}, &r), "")
}

// An echoPool is a pool of the echo driver. It still answers once it is closed, for the calls
// that were under way.
type echoPool struct {
	mu   sync.RWMutex
	pool *sql.DB // nil once closed
}

func newEchoPool() *echoPool { return &echoPool{pool: sql.OpenDB(echo{})} }

func (e *echoPool) queryRow(ctx context.Context) *sql.Row {
	pool, done := e.use()
	defer done()
	return pool.QueryRowContext(ctx, "")
}

// use returns a pool for one query, whose rows stay readable after done.
func (e *echoPool) use() (pool *sql.DB, done func()) {
	e.mu.RLock()
	if e.pool != nil {
		return e.pool, e.mu.RUnlock
	}
	e.mu.RUnlock()
	pool = sql.OpenDB(echo{})
	return pool, func() { _ = pool.Close() }
}

func (e *echoPool) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.pool != nil {
		_ = e.pool.Close() // the echo driver cannot fail
		e.pool = nil
	}
}

type replyKey struct{}

// ended is a context that has ended with an error of our choice, which database/sql copies.
type ended struct {
	context.Context
	err error
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (e ended) Err() error            { return e.err }
func (e ended) Done() <-chan struct{} { return closedChannel }

// echo is a driver that answers each query with the reply on its context.
type echo struct{}

func (e echo) Connect(context.Context) (sqldriver.Conn, error) { return e, nil }
func (e echo) Open(string) (sqldriver.Conn, error)             { return e, nil }
func (e echo) Driver() sqldriver.Driver                        { return e }
func (echo) Prepare(string) (sqldriver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (echo) Begin() (sqldriver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (echo) Close() error                                      { return nil }

func (echo) QueryContext(ctx context.Context, _ string, _ []sqldriver.NamedValue) (sqldriver.Rows, error) {
	return ctx.Value(replyKey{}).(*reply), nil
}

func (r *reply) Columns() []string { return make([]string, len(r.cells)) }
func (r *reply) Close() error      { return nil }

func (r *reply) Next(dest []sqldriver.Value) error {
	if r.read && len(r.more) > 0 {
		r.cells, r.more = r.more[0], r.more[1:]
		r.read = false
	}
	if r.cells == nil || r.read {
		return io.EOF
	}
	for i, cell := range r.cells {
		dest[i] = cell
	}
	r.read = true
	return nil
}
