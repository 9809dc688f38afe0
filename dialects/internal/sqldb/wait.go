package sqldb

import (
	"context"
	"database/sql"

	"github.com/occkit/occkit/dialects/internal/deadline"
	"github.com/occkit/occkit/occ/driver"
)

// LockWaits is for an engine whose connections wait for a lock without looking at the context.
// Such a wait is made short while occ uses the connection, and occ tries again instead.
type LockWaits interface {
	// NeedsShortWaits reports whether a Conn in a mode has to be set up by Shorten.
	NeedsShortWaits(ctx context.Context, mode driver.Mode) bool
	// Shorten makes a connection's waits short, and returns the statement that undoes this.
	Shorten(ctx context.Context, conn DBTX) (undo string, err error)
	// CommitWaits reports whether a commit has to wait for readers.
	CommitWaits() bool
	// Commit sends COMMIT until it no longer has to wait, or ctx ends.
	Commit(ctx context.Context, tx DBTX) error
	// Join takes the lock that writes need in the caller's transaction, if the connection's own
	// wait for it could outlast the deadline.
	Join(ctx context.Context, tx DBTX) error
}

// connect takes a connection from a pool. A new one may have to wait for a lock as it is set up.
func (c *conn) connect(ctx context.Context, pool *sql.DB) (*sql.Conn, error) {
	if c.engine.LockWaits == nil {
		return pool.Conn(ctx)
	}
	return deadline.AwaitValue(ctx,
		func() (*sql.Conn, error) { return pool.Conn(ctx) },
		func(late *sql.Conn) { _ = late.Close() },
	)
}

// shortenWaits takes a connection, whose waits for locks are short until the conn is closed.
func (c *conn) shortenWaits(ctx context.Context) (err error) {
	if c.undoWaits != "" {
		return nil
	}
	if err := c.takeConn(ctx); err != nil {
		return err
	}
	// A change that was interrupted might have been made, and would never be undone.
	c.undoWaits, err = c.engine.LockWaits.Shorten(context.WithoutCancel(ctx), c.own)
	return err
}

// commitPatiently commits a transaction whose waits are short. Tx.Commit would end the
// transaction after one of them, so it is given only an empty one to end.
func (c *conn) commitPatiently(ctx context.Context) error {
	if err := c.engine.LockWaits.Commit(ctx, c.tx); err != nil {
		return err
	}
	// Neither of these can undo the commit.
	_ = Exec(context.WithoutCancel(ctx), c.tx, "BEGIN")
	_ = c.tx.Commit()
	return nil
}

// A lazyReader is the DBTX of a read whose waits must be short. It takes its connection at the
// first statement, so that a function of the user's which has sent none can still use the pool.
type lazyReader struct{ conn *conn }

func (r lazyReader) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := r.conn.shortenWaits(ctx); err != nil {
		return nil, err
	}
	return r.conn.own.ExecContext(ctx, query, args...)
}

func (r lazyReader) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := r.conn.shortenWaits(ctx); err != nil {
		return nil, err
	}
	return r.conn.own.QueryContext(ctx, query, args...)
}

func (r lazyReader) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if err := r.conn.shortenWaits(ctx); err != nil {
		return reply{err: err}.row(ctx, r.conn.echo)
	}
	return r.conn.own.QueryRowContext(ctx, query, args...)
}

func (lazyReader) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }
