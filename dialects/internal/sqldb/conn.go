package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"time"

	"github.com/occkit/occkit/dialects/internal/deadline"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// A conn implements driver.Conn. This file begins and ends its work.
type conn struct {
	*Dialect
	driver.Access
	raw DBTX // the pool, or one of the following, or the caller's transaction
	tx  *sql.Tx
	own *sql.Conn

	uncached  bool   // its connection cannot use the pool's prepared statements
	undoWaits string // the statement that gives own its usual waits for locks back
	// savepointSuffix ends the names of its savepoints in a caller's transaction. On InnoDB, a
	// savepoint replaces an outer call's of the same name.
	savepointSuffix string

	// commit is nil where each statement commits itself.
	commit, rollback func(context.Context) error
	intact           func(context.Context, DBTX) error // of a watched transaction
	leave            func(error)
	failure          error
	done, closed     bool
	history          history

	wait       time.Duration // for Engine.LimitQuery
	unprepared []string      // queries that the cache lacked during the transaction
	refused    bool          // the last query failed before it gave any row
}

// Begin implements driver.Dialect.
func (d *Dialect) Begin(ctx context.Context, access driver.Access) (driver.Conn, error) {
	c := &conn{Dialect: d, Access: access, raw: d.pool}
	begin := c.begin
	if access.Joined {
		begin = c.join
	}
	if c.failure = begin(ctx); c.failure != nil {
		c.Close(ctx)
		return nil, c.failure
	}
	if d.engine.Tag != nil {
		c.raw = withTag(c.raw, d.engine.Tag(access))
	}
	return c, nil
}

func (c *conn) begin(ctx context.Context) error {
	if err := c.enter(ctx); err != nil {
		return err
	}
	e := &c.engine
	level, transacts := e.Isolation(c.Mode)
	shortWaits := e.LockWaits != nil && e.LockWaits.NeedsShortWaits(ctx, c.Mode)
	if shortWaits && c.Mode == driver.Read {
		c.raw, c.uncached = lazyReader{c}, true
		return nil
	}
	if shortWaits {
		if err := c.shortenWaits(ctx); err != nil {
			return err
		}
	}

	var err error
	switch {
	case e.Watched != nil && transacts && c.Mode >= driver.Atomic:
		return c.beginWatched(ctx, e.Watched)
	case c.Mode == driver.Locking && e.BeginLocking != "":
		err = c.beginLocking(ctx)
	case shortWaits:
		err = c.beginWithShortWaits(ctx)
	case transacts || len(c.Settings) > 0:
		err = c.beginTx(ctx, level)
	case c.own != nil, c.Mode == driver.Write && c.cache == nil:
		// On the pool, database/sql would send the write again whenever the driver reports a
		// bad connection, which lib/pq does even after the statement has gone out.
		return c.takeConn(ctx)
	default:
		return nil
	}
	if err == nil && e.Begin != nil {
		err = e.Begin(ctx, c.raw, c.Mode)
	}
	if err == nil && len(c.Settings) > 0 {
		_, err = e.Set(ctx, c.raw, c.Settings, false)
	}
	return err
}

// enter waits until the work may take a connection. Urgent work that finds the pool full takes
// one instead, since those whom it would wait for are waiting for the pool.
func (c *conn) enter(ctx context.Context) (err error) {
	switch {
	case c.needsSpare():
		c.uncached = true
		c.own, err = c.connOrSpare(ctx)
	case c.engine.Enter != nil:
		c.leave, err = c.engine.Enter(ctx, c.Mode)
	}
	return err
}

func (c *conn) beginTx(ctx context.Context, level sql.IsolationLevel) (err error) {
	options := &sql.TxOptions{Isolation: level}
	if c.own != nil {
		c.tx, err = c.own.BeginTx(ctx, options)
	} else {
		c.tx, err = c.pool.BeginTx(ctx, options)
	}
	if err != nil {
		return err
	}
	c.raw = c.tx
	c.commit = func(ctx context.Context) error { return c.await(ctx, c.tx.Commit) }
	c.rollback = func(context.Context) error { return c.tx.Rollback() }
	return nil
}

// beginWithShortWaits begins a transaction that only Commit or Close ends. If database/sql
// ended it with ctx, the connection could go back to the pool with its waits still short.
func (c *conn) beginWithShortWaits(ctx context.Context) error {
	if err := c.beginTx(context.WithoutCancel(ctx), sql.LevelDefault); err != nil {
		return err
	}
	if c.engine.LockWaits.CommitWaits() {
		c.commit = c.commitPatiently
	}
	return nil
}

func (c *conn) beginLocking(ctx context.Context) error {
	if err := c.takeConn(ctx); err != nil {
		return err
	}
	c.commit = func(ctx context.Context) error { return c.engine.LockWaits.Commit(ctx, c.own) }
	c.rollback = c.rollBackOwn
	return Exec(ctx, c.own, c.engine.BeginLocking)
}

// await calls a function that takes no context. Across a network its reply may never come, so
// there it is waited for only as long as ctx allows.
func (c *conn) await(ctx context.Context, fn func() error) error {
	if c.engine.Traits.SingleWriter {
		return fn()
	}
	return deadline.Await(ctx, fn)
}

func (c *conn) beginWatched(ctx context.Context, w *Watched) error {
	if err := c.takeConn(ctx); err != nil {
		return err
	}
	reset := func(ctx context.Context, first ...string) {
		if Exec(ctx, c.own, append(first, w.Reset)...) != nil {
			_ = c.own.Raw(func(any) error { return sqldriver.ErrBadConn }) // so that the pool drops it
		}
	}
	c.rollback = func(ctx context.Context) error {
		reset(ctx, "ROLLBACK")
		return nil
	}
	c.intact = w.Intact
	c.commit = func(ctx context.Context) error {
		err := Exec(ctx, c.own, "COMMIT")
		if err == nil {
			reset(ctx)
		}
		return err
	}
	return Exec(ctx, c.own, w.Begin...)
}

// takeConn has all of the work run on one connection.
func (c *conn) takeConn(ctx context.Context) (err error) {
	if c.own == nil {
		c.own, err = c.connect(ctx, c.pool)
	}
	if err == nil {
		c.raw = c.own
	}
	return err
}

// rollBackOwn keeps a connection out of the pool if its transaction may still be open.
func (c *conn) rollBackOwn(ctx context.Context) error {
	if Exec(ctx, c.own, "ROLLBACK") == nil || c.alive(ctx) != nil {
		return nil //nolint:nilerr // the transaction is over
	}
	return c.own.Raw(func(any) error { return sqldriver.ErrBadConn })
}

func (c *conn) undo(ctx context.Context, q statement.Query) (err error) {
	if q.SQL != "" {
		_, err = c.raw.ExecContext(ctx, q.SQL, q.Args...)
	}
	return err
}

func (c *conn) alive(ctx context.Context) error {
	if c.engine.Alive == nil {
		return nil
	}
	return c.engine.Alive(ctx, c.raw)
}

func (c *conn) Commit(ctx context.Context, steps ...*driver.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.Send(ctx, steps...)
	if c.commit != nil {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		err = c.commit(ctx)
	}
	c.failure, c.done = err, err == nil
	if err == nil || c.Mode == driver.Read || c.Joined || c.unsent(ctx, err) {
		return err
	}
	return &driver.DoubtError{Err: err}
}

// unsent reports whether a lone write failed on an argument, and so never left.
func (c *conn) unsent(ctx context.Context, err error) bool {
	fault, _ := c.Diagnose(err)
	return fault == driver.Unrelated && c.refused && c.commit == nil && c.own != nil && c.own.PingContext(ctx) == nil
}

func (c *conn) Close(ctx context.Context) {
	if c.closed {
		return
	}
	c.closed = true
	// If a rollback fails, nothing can be committed either.
	switch open := !c.done && c.rollback != nil; {
	case !open:
		c.release(ctx)
	case c.Joined: // to give up early would cost the caller its transaction
		_ = c.rollBackAndRelease(context.WithoutCancel(ctx))
	default:
		_ = c.await(ctx, func() error { return c.rollBackAndRelease(context.WithoutCancel(ctx)) })
	}
	if c.leave != nil {
		c.leave(c.failure)
	}
	if c.done { // Preparing takes a connection, so it has waited until ours is back in the pool.
		c.prepareForNextTime(ctx)
	}
}

func (c *conn) rollBackAndRelease(ctx context.Context) error {
	defer c.release(ctx)
	ctx, cancel := deadline.ForUndo(ctx)
	defer cancel()
	return c.rollback(ctx)
}

// release gives the work's own connection back, as it was.
func (c *conn) release(ctx context.Context) {
	if c.own == nil {
		return
	}
	if c.undoWaits != "" {
		_ = Exec(context.WithoutCancel(ctx), c.own, c.undoWaits) // it fails only on a connection that is gone
	}
	_ = c.own.Close()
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
	if err == nil {
		err = c.undo(ctx, undo)
	}
	return err
}

func (c *conn) Describe(ctx context.Context, spec driver.Spec) (driver.Table, error) {
	t, err := c.engine.Catalog.Probing(c.raw).Inspect(ctx, catalog.SQL(c.raw), spec)
	c.tables.add(spec.Name, t)
	t.Handle = &recorder{}
	t.Send = func(ctx context.Context, tx any, args ...any) error {
		_, err := tx.(DBTX).ExecContext(ctx, "", args...)
		return err
	}
	c.engine.Syntax.TakeApart(&t, spec, c.capture)
	if t.QueryError == nil && c.engine.Misfit != nil {
		t.QueryError = c.engine.Misfit(spec)
	}
	if err == nil && c.engine.Described != nil {
		err = c.engine.Described(ctx, catalog.SQL(c.raw), t)
	}
	return t, err
}

func (c *conn) Location(ctx context.Context, schema, name string) (driver.Location, error) {
	return c.engine.Catalog.Location(ctx, catalog.SQL(c.raw), schema, name)
}
