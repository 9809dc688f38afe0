package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/occkit/occkit/dialects/internal/deadline"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// A conn implements driver.Conn. It is begun in begin.go or join.go, sends its steps in send.go,
// and ends here.
type conn struct {
	*Dialect
	driver.Access

	// pool is the dialect's, unless that was its own and has been closed. ReleasePool may be nil.
	pool        *sql.DB
	releasePool func()
	// raw is where statements go: the pool, tx, own, or the caller's transaction.
	raw DBTX
	// tx is the transaction, if database/sql has begun one for the conn. It is never the caller's.
	tx *sql.Tx
	// own is the connection, if the conn has taken one for itself.
	own *sql.Conn
	// uncached says that the connection cannot use the pool's prepared statements.
	uncached bool
	// undoWaits is the statement that gives own its usual waits for locks back.
	undoWaits string
	// savepointSuffix ends the names of its savepoints in a caller's transaction. On InnoDB, a
	// savepoint replaces an outer call's of the same name.
	savepointSuffix string

	// commit and rollback end the transaction. Both are nil if each statement commits by itself.
	commit, rollback func(context.Context) error
	// intact is Watched.Intact, in a transaction that needs it.
	intact func(context.Context, DBTX) error
	// leave is what Engine.Enter has returned. It is given failure, the conn's last error.
	leave   func(error)
	failure error

	committed, closed bool
	history           history

	// wroteRow says that the transaction has updated or deleted a row of a user's table.
	wroteRow bool
	// instant is set during a step for which isInstant is true.
	instant bool
	// lockTimeout is set while Lock runs, for Engine.LimitQuery.
	lockTimeout time.Duration
	// unprepared lists the queries that the cache lacked during the transaction.
	unprepared []string
	// failedBeforeRows says that the last query failed before it gave any row.
	failedBeforeRows bool
}

// undo runs a statement that sets something back, unless it is empty.
func (c *conn) undo(ctx context.Context, q statement.Query) (err error) {
	if q.SQL != "" {
		_, err = c.raw.ExecContext(ctx, q.SQL, q.Args...)
	}
	return err
}

// alive fails with ErrEnded if the database has ended the transaction without notice.
func (c *conn) alive(ctx context.Context) error {
	if c.engine.Alive == nil {
		return nil
	}
	return c.engine.Alive(ctx, c.raw)
}

// await calls a function that takes no context. Across a network its reply may never come, so
// there it is waited for only as long as ctx allows.
func (c *conn) await(ctx context.Context, fn func() error) error {
	if !c.isRemote() {
		return fn()
	}
	return deadline.Await(ctx, fn)
}

// isRemote reports whether each statement is a round trip. With SQLite it is a function call.
func (c *conn) isRemote() bool { return !c.engine.Traits.SingleWriter }

func (c *conn) Commit(ctx context.Context, steps ...*driver.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	sendErr := c.Send(ctx, steps...)
	if c.commit == nil { // the statements were the commit
		return c.noteCommit(ctx, sendErr)
	}
	if sendErr != nil {
		return sendErr
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.noteCommit(ctx, c.commit(ctx))
}

// noteCommit takes the result of the message that commits. It marks an error as a DoubtError if a
// write may have become durable all the same.
func (c *conn) noteCommit(ctx context.Context, err error) error {
	c.failure = err
	if err == nil {
		c.committed = true
		return nil
	}
	commitsNoWrite := c.Mode == driver.Read || c.Joined
	if commitsNoWrite || c.wasNeverSent(ctx, err) {
		return err
	}
	return &driver.DoubtError{Err: err}
}

// wasNeverSent reports whether a write outside a transaction failed on one of its arguments. Such an
// error is neither the server's nor a scan's, and leaves the connection working.
func (c *conn) wasNeverSent(ctx context.Context, err error) bool {
	isLoneWrite := c.commit == nil && c.own != nil
	if !isLoneWrite || !c.failedBeforeRows {
		return false
	}
	fault, _ := c.Diagnose(err)
	return fault == driver.Unrelated && c.own.PingContext(ctx) == nil
}

func (c *conn) Close(ctx context.Context) {
	if c.closed {
		return
	}
	c.closed = true
	// The error of a rollback is of no use: if that fails, nothing can be committed either.
	switch {
	case c.committed || c.rollback == nil:
		c.release(ctx)
	case c.Joined: // to give up early would cost the caller its transaction
		_ = c.rollBackAndRelease(context.WithoutCancel(ctx))
	default:
		_ = c.await(ctx, func() error { return c.rollBackAndRelease(context.WithoutCancel(ctx)) })
	}
	if c.leave != nil {
		c.leave(c.failure)
	}
	if c.committed { // Preparing takes a connection, so it has waited until ours is back in the pool.
		c.prepareForNextTime(ctx)
	}
	if c.releasePool != nil {
		c.releasePool()
	}
}

func (c *conn) rollBackAndRelease(ctx context.Context) error {
	defer c.release(ctx)
	ctx, cancel := deadline.ForUndo(ctx)
	defer cancel()
	return c.rollback(ctx)
}

// release gives the conn's own connection back, as it was.
func (c *conn) release(ctx context.Context) {
	if c.own == nil {
		return
	}
	if c.undoWaits != "" {
		_ = Exec(context.WithoutCancel(ctx), c.own, c.undoWaits) // it fails only on a connection that is gone
	}
	_ = c.own.Close()
}

func (c *conn) Lock(ctx context.Context, wait time.Duration, fn func() error) error {
	if c.engine.LimitQuery != nil {
		c.lockTimeout = wait
		defer func() { c.lockTimeout = 0 }()
		return fn()
	}
	restoreWait, err := c.engine.LimitWait(ctx, c.raw, wait)
	if err != nil {
		return err
	}
	if err := fn(); err != nil {
		return err // and the rollback sets the limit back
	}
	return c.undo(ctx, restoreWait)
}

func (c *conn) Describe(ctx context.Context, spec driver.Spec) (driver.Table, error) {
	t, err := c.engine.Catalog.Probing(c.raw).Inspect(ctx, catalog.SQL(c.raw), spec)
	c.tables.add(spec.Name, t)
	t.Handle = &recorder{}
	t.Send = func(ctx context.Context, tx any, args ...any) error {
		_, err := tx.(DBTX).ExecContext(ctx, "", args...)
		return err
	}
	t.Fetch = func(ctx context.Context, tx any, n int, args ...any) ([]any, error) {
		cells, pointers := statement.Cells(n)
		return cells, tx.(DBTX).QueryRowContext(ctx, "", args...).Scan(pointers...)
	}
	t.Exact = c.engine.Syntax.Exact
	c.engine.Syntax.TakeApart(&t, spec, c.capture)
	if t.QueryError == nil && c.engine.CheckSpec != nil {
		t.QueryError = c.engine.CheckSpec(spec)
	}
	if err == nil && c.engine.Described != nil {
		err = c.engine.Described(ctx, catalog.SQL(c.raw), t)
	}
	return t, err
}

func (c *conn) TableID(ctx context.Context, schema, name string) (string, error) {
	return c.engine.Catalog.TableID(ctx, catalog.SQL(c.raw), schema, name)
}

func (c *conn) Referrers(ctx context.Context, schema, name string) ([]driver.ForeignKey, error) {
	return c.engine.Catalog.Referrers(ctx, catalog.SQL(c.raw), schema, name)
}

func (c *conn) Location(ctx context.Context, schema, name string) (driver.Location, error) {
	return c.engine.Catalog.Location(ctx, catalog.SQL(c.raw), schema, name)
}
