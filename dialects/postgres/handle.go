package postgres

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/occkit/occkit/dialects/internal/statement"
	gen "github.com/occkit/occkit/gen/pgx"
	"github.com/occkit/occkit/occ/driver"
)

// These are the kinds of DBTX that sqlc's methods are called on.

// A handle runs a table's own queries on db. It alters them, if it has a statement.
type handle struct {
	dbtx
	db        gen.DBTX
	conn      *conn
	statement *driver.Statement
}

func (h *handle) rewrite(query string, args []any) statement.Query {
	q := statement.Query{SQL: query, Args: args}
	if h.statement == nil {
		return q
	}
	return h.conn.rewrite(h.statement, q)
}

func (h *handle) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	q := h.rewrite(query, args)
	tag, err := h.db.Exec(ctx, q.SQL, q.Args...)
	if err == nil && tag.RowsAffected() == 0 {
		err = sql.ErrNoRows
	}
	return tag, err
}

func (h *handle) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	q := h.rewrite(query, args)
	return h.db.Query(ctx, q.SQL, q.Args...)
}

func (h *handle) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	q := h.rewrite(query, args)
	return h.db.QueryRow(ctx, q.SQL, q.Args...)
}

// A recorder notes its statement, and finds no row.
type recorder struct {
	dbtx
	query statement.Query
}

func (r *recorder) Exec(_ context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	r.query = statement.Query{SQL: query, Args: args}
	return pgconn.CommandTag{}, sql.ErrNoRows
}

func (r *recorder) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	_, err := r.Exec(ctx, query, args...)
	return nil, err
}

func (r *recorder) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	_, _ = r.Exec(ctx, query, args...)
	return noRow{}
}

type noRow struct{}

func (noRow) Scan(...any) error { return sql.ErrNoRows }

// A replay answers with a batch's next reply.
type replay struct{ results pgx.BatchResults }

func (r replay) Exec(context.Context, string, ...any) (pgconn.CommandTag, error) {
	return r.results.Exec()
}
func (r replay) Query(context.Context, string, ...any) (pgx.Rows, error) { return r.results.Query() }
func (r replay) QueryRow(context.Context, string, ...any) pgx.Row        { return r.results.QueryRow() }
