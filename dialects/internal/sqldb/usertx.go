package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"sync"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

var (
	errPrepare  = errors.New("occ: statements cannot be prepared inside a commit; use sqlc's New, not Prepare")
	errReturned = errors.New("occ: this transaction was lent to a function that has returned: use it only until then")
)

func (c *conn) RunUserCode(ctx context.Context, insertion *driver.Insertion, fn func(handle any)) error {
	tx := &userTx{conn: c}
	if insertion != nil {
		tx.watcher = &statement.Watcher{
			Syntax:       c.engine.Syntax,
			Insertion:    insertion,
			Query:        catalog.SQL(c.raw),
			SetSavepoint: func(ctx context.Context, name string) error { return c.setSavepoint(ctx, c.savepointSQL(name)) },
		}
	}
	fn(tx)

	tx.mu.Lock()
	defer tx.mu.Unlock()
	c.failure = tx.check(ctx)
	tx.failure = errReturned
	return c.failure
}

// A userTx is the DBTX that the user's code gets. InnoDB and SQLite can end a
// transaction on an error and then commit each later statement by itself, so a
// userTx refuses everything after a failure, as PostgreSQL does.
type userTx struct {
	conn *conn
	// watcher is nil unless the code inserts a row for occ.
	watcher *statement.Watcher

	mu      sync.Mutex
	failure error
	// rowsUnseen is set while a query may have failed as the user's code read its rows.
	rowsUnseen bool
}

// LentByOcc implements driver.Lent.
func (*userTx) LentByOcc() {}

// check returns the first failure of a statement so far.
func (tx *userTx) check(ctx context.Context) error {
	inTransaction := tx.conn.commit != nil
	if tx.failure != nil || !tx.rowsUnseen || !inTransaction {
		return tx.failure
	}
	tx.rowsUnseen = false
	ctx = context.WithoutCancel(ctx)
	// A query may write too, with RETURNING, and only now have its rows been read.
	tx.failure = tx.conn.checkStored(ctx)
	if tx.failure == nil {
		tx.failure = tx.conn.alive(ctx)
	}
	return tx.failure
}

// run calls send with the statement to send, unless one has failed before.
func (tx *userTx) run(ctx context.Context, method statement.Method, query string, args []any, send func(*statement.Watched) error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if err := tx.check(ctx); err != nil {
		return err
	}
	s, err := tx.watcher.Watch(ctx, statement.Query{SQL: query, Args: args}, method)
	if err == nil {
		s.Args = tx.conn.outgoing(s.SQL, s.Args)
		tx.conn.history.noteWritten()
		err = send(&s)
	}
	tx.failure = err
	return err
}

func (tx *userTx) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = tx.run(ctx, statement.Exec, query, args, func(s *statement.Watched) error {
		result, err = tx.exec(ctx, s)
		return err
	})
	return result, err
}

func (tx *userTx) exec(ctx context.Context, s *statement.Watched) (sql.Result, error) {
	if s.AddedReturning {
		inserted, err := tx.insertReturning(ctx, s)
		if err != nil {
			return nil, err
		}
		return sqldriver.RowsAffected(inserted.Rows), nil
	}
	result, err := tx.conn.raw.ExecContext(ctx, s.SQL, s.Args...)
	if err == nil {
		err = tx.conn.checkStored(ctx)
	}
	if err != nil || !s.WantsResult() {
		return result, err
	}
	rows, err := result.RowsAffected()
	if err != nil {
		return nil, err
	}
	id, _ := result.LastInsertId() // PostgreSQL has none
	s.Report(statement.Result{Rows: rows, LastInsertID: id})
	return result, nil
}

// insertReturning runs an INSERT … RETURNING, reads all its rows, and reports them.
func (tx *userTx) insertReturning(ctx context.Context, s *statement.Watched) (result statement.Result, _ error) {
	rows, err := tx.conn.raw.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return result, err
	}
	err = scanRows(rows, nil, func(cells []any) {
		if result.Rows == 0 {
			result.First = cells
		}
		result.Rows++
	})
	if err != nil {
		return result, err
	}
	s.Report(result)
	return result, tx.conn.checkStored(ctx)
}

func (tx *userTx) QueryContext(ctx context.Context, query string, args ...any) (rows *sql.Rows, err error) {
	err = tx.run(ctx, statement.Unseen, query, args, func(s *statement.Watched) error {
		rows, err = tx.conn.raw.QueryContext(ctx, s.SQL, s.Args...) //nolint:rowserrcheck // the caller reads them
		tx.rowsUnseen = true
		return err
	})
	return rows, err
}

func (tx *userTx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	var (
		row      *sql.Row
		inserted statement.Result
	)
	err := tx.run(ctx, statement.QueryRow, query, args, func(s *statement.Watched) (err error) {
		if s.WantsResult() {
			inserted, err = tx.insertReturning(ctx, s)
			return err
		}
		row = tx.conn.raw.QueryRowContext(ctx, s.SQL, s.Args...)
		tx.rowsUnseen = true
		return row.Err()
	})
	if row != nil {
		return row
	}
	return reply{cells: inserted.First, err: err}.row(ctx, tx.conn.echo)
}

func (tx *userTx) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }
