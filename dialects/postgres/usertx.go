package postgres

import (
	"cmp"
	"context"
	"reflect"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// A userTx is the DBTX that the user's code gets. It needs no guard against a failed statement,
// since PostgreSQL itself refuses all that follow one.
type userTx struct {
	conn *conn
	// watcher is nil unless the code inserts a row for occ.
	watcher *statement.Watcher
	// returned is set once the code has returned, after which it must not use the connection.
	returned atomic.Bool
}

func (c *conn) newUserTx(insertion *driver.Insertion) *userTx {
	tx := &userTx{conn: c}
	if insertion != nil {
		tx.watcher = &statement.Watcher{
			Syntax:    syntax,
			Insertion: insertion,
			Query:     text(c.db),
			SetSavepoint: func(ctx context.Context, name string) error {
				_, err := c.db.Exec(ctx, "SAVEPOINT "+name)
				return err
			},
		}
	}
	return tx
}

// LentByOcc implements driver.Lent.
func (*userTx) LentByOcc() {}

// prepare returns what to send for one of the user's statements.
func (tx *userTx) prepare(ctx context.Context, method statement.Method, query string, args []any) (statement.Watched, error) {
	if tx.returned.Load() {
		return statement.Watched{}, pgx.ErrTxClosed
	}
	s, err := tx.watcher.Watch(ctx, statement.Query{SQL: query, Args: args}, method)
	s.SQL = tx.conn.tagged(s.SQL)
	return s, err
}

func (tx *userTx) Exec(ctx context.Context, query string, args ...any) (tag pgconn.CommandTag, _ error) {
	s, err := tx.prepare(ctx, statement.Exec, query, args)
	if err != nil {
		return tag, err
	}
	var first []any
	if s.AddedReturning {
		tag, err = tx.queryFirst(ctx, s.Query, func(rows pgx.Rows) (err error) {
			first, err = rows.Values()
			return err
		})
	} else {
		tag, err = tx.conn.db.Exec(ctx, s.SQL, s.Args...)
	}
	if err == nil && s.WantsResult() {
		s.Report(statement.Result{Rows: tag.RowsAffected(), First: first})
	}
	return tag, err
}

func (tx *userTx) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	s, err := tx.prepare(ctx, statement.Unseen, query, args)
	if err != nil {
		return nil, err
	}
	return tx.conn.db.Query(ctx, s.SQL, s.Args...)
}

func (tx *userTx) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	s, err := tx.prepare(ctx, statement.QueryRow, query, args)
	if err != nil {
		return failedResults{err: err}
	}
	if !s.WantsResult() {
		return tx.conn.db.QueryRow(ctx, s.SQL, s.Args...)
	}
	rows, err := tx.conn.db.Query(ctx, s.SQL, s.Args...)
	if err != nil {
		return failedResults{err: err}
	}
	return insertedRow{rows, &s}
}

// queryFirst runs a query, and has read look at its first row, if there is one.
func (tx *userTx) queryFirst(ctx context.Context, q statement.Query, read func(pgx.Rows) error) (pgconn.CommandTag, error) {
	rows, err := tx.conn.db.Query(ctx, q.SQL, q.Args...)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	return readFirst(rows, read)
}

func readFirst(rows pgx.Rows, read func(pgx.Rows) error) (tag pgconn.CommandTag, err error) {
	if rows.Next() {
		err = read(rows)
	}
	rows.Close()
	return rows.CommandTag(), cmp.Or(err, rows.Err())
}

// An insertedRow is the pgx.Row of an INSERT … RETURNING. It reports what the user's code scans.
type insertedRow struct {
	rows      pgx.Rows
	statement *statement.Watched
}

func (r insertedRow) Scan(dest ...any) error {
	tag, err := readFirst(r.rows, func(rows pgx.Rows) error { return rows.Scan(dest...) })
	if err != nil {
		return err
	}
	if tag.RowsAffected() == 0 {
		return pgx.ErrNoRows
	}
	scanned := make([]any, len(dest))
	for i, target := range dest {
		if value := reflect.Indirect(reflect.ValueOf(target)); value.IsValid() {
			scanned[i] = value.Interface()
		}
	}
	r.statement.Report(statement.Result{Rows: tag.RowsAffected(), First: scanned})
	return nil
}

func (tx *userTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	if tx.returned.Load() {
		return 0, pgx.ErrTxClosed
	}
	watched, err := tx.watcher.Copy(ctx, table)
	if err != nil {
		return 0, err
	}
	copied, err := tx.conn.db.CopyFrom(ctx, table, columns, rows)
	if watched {
		tx.watcher.Insertion.Rows += int(copied)
	}
	return copied, err
}

func (tx *userTx) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	if tx.returned.Load() {
		return failedResults{err: pgx.ErrTxClosed}
	}
	for _, queued := range b.QueuedQueries {
		s, err := tx.prepare(ctx, statement.Unseen, queued.SQL, queued.Arguments)
		if err != nil {
			return failedResults{err: err}
		}
		queued.SQL, queued.Arguments = s.SQL, s.Args
	}
	return tx.conn.db.SendBatch(ctx, b)
}

// failedResults is the row, or the results of a batch, of statements that could not be sent.
type failedResults struct {
	pgx.BatchResults
	err error
}

func (r failedResults) Exec() (pgconn.CommandTag, error) { return pgconn.CommandTag{}, r.err }
func (r failedResults) Query() (pgx.Rows, error)         { return nil, r.err }
func (r failedResults) QueryRow() pgx.Row                { return r }
func (r failedResults) Scan(...any) error                { return r.err }
func (r failedResults) Close() error                     { return r.err }
