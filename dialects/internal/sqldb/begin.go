package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"

	"github.com/occkit/occkit/occ/driver"
)

// Begin implements driver.Dialect.
func (d *Dialect) Begin(ctx context.Context, access driver.Access) (driver.Conn, error) {
	c := &conn{Dialect: d, Access: access, pool: d.pool}
	if d.owned != nil {
		c.pool, c.releasePool = d.owned.use()
	}
	c.raw = c.pool
	if d.engine.Pipeline != nil && !access.Joined {
		return c.beginPipelined(ctx)
	}
	if access.Joined {
		c.failure = c.join(ctx)
	} else {
		c.failure = c.begin(ctx)
	}
	if c.failure != nil {
		c.Close(ctx)
		return nil, c.failure
	}
	if d.engine.Tag != nil {
		c.raw = withTag(c.raw, d.engine.Tag(access))
	}
	return c, nil
}

// begin sets a conn up on the pool, in the cheapest way that its mode and the engine allow.
func (c *conn) begin(ctx context.Context) error {
	if err := c.enter(ctx); err != nil {
		return err
	}
	e := &c.engine
	shortWaits := e.LockWaits != nil && e.LockWaits.NeedsShortWaits(ctx, c.Mode)
	if shortWaits && c.Mode == driver.Read {
		c.raw = lazyReader{c}
		c.uncached = true
		return nil
	}
	if shortWaits {
		if err := c.shortenWaits(ctx); err != nil {
			return err
		}
	}

	level, needsTransaction := e.Isolation(c.Mode)
	isForSeveralWrites := c.Mode != driver.Read && c.Mode != driver.Write
	var err error
	switch {
	case e.Watched != nil && needsTransaction && isForSeveralWrites:
		return c.beginWatched(ctx, e.Watched)
	case c.Mode == driver.Locking && e.BeginLocking != "":
		err = c.beginLocking(ctx)
	case shortWaits:
		err = c.beginWithShortWaits(ctx)
	case needsTransaction || len(c.Settings) > 0:
		err = c.beginTx(ctx, level)
	default:
		return c.beginAutocommit(ctx)
	}
	if err != nil {
		return err
	}
	return c.setUpTransaction(ctx)
}

// enter waits until the conn may take a connection. One with a PoolWait that finds the pool full
// takes its connection at once instead, since those whom it would wait for are waiting for the pool.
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

// beginAutocommit sets up a conn whose statements each commit by themselves.
func (c *conn) beginAutocommit(ctx context.Context) error {
	// On the pool, database/sql would send a write again whenever the driver reports a bad
	// connection, which lib/pq does even after the statement has gone out.
	mayBeSentTwice := c.Mode == driver.Write && c.cache == nil
	if mayBeSentTwice || c.own != nil {
		return c.takeConn(ctx)
	}
	return nil
}

// setUpTransaction runs the statements that come first in a transaction.
func (c *conn) setUpTransaction(ctx context.Context) error {
	if c.engine.Begin != nil {
		if err := c.engine.Begin(ctx, c.raw, c.Mode); err != nil {
			return err
		}
	}
	if len(c.Settings) == 0 {
		return nil
	}
	_, err := c.engine.Set(ctx, c.raw, c.Settings, false)
	return err
}

// beginTx begins a transaction of database/sql's own.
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

// beginLocking begins a transaction with Engine.BeginLocking, unknown to database/sql.
func (c *conn) beginLocking(ctx context.Context) error {
	if err := c.takeConn(ctx); err != nil {
		return err
	}
	c.commit = func(ctx context.Context) error { return c.engine.LockWaits.Commit(ctx, c.own) }
	c.rollback = c.rollBackOwn
	return Exec(ctx, c.own, c.engine.BeginLocking)
}

// beginWatched begins a transaction that the server may end without an error, so that Send has to
// check after each batch that it is still open.
func (c *conn) beginWatched(ctx context.Context, w *Watched) error {
	if err := c.takeConn(ctx); err != nil {
		return err
	}
	c.intact = w.Intact
	c.rollback = func(ctx context.Context) error {
		c.execOrDiscard(ctx, "ROLLBACK", w.Reset)
		return nil
	}
	c.commit = func(ctx context.Context) error {
		if err := Exec(ctx, c.own, "COMMIT"); err != nil {
			return err
		}
		c.execOrDiscard(ctx, w.Reset)
		return nil
	}
	return Exec(ctx, c.own, w.Begin...)
}

// takeConn has all further statements run on one connection.
func (c *conn) takeConn(ctx context.Context) (err error) {
	if c.own == nil {
		if c.own, err = c.connect(ctx, c.pool); err != nil {
			return err
		}
	}
	c.raw = c.own
	return nil
}

// rollBackOwn keeps a connection out of the pool if its transaction may still be open.
func (c *conn) rollBackOwn(ctx context.Context) error {
	if Exec(ctx, c.own, "ROLLBACK") == nil || c.alive(ctx) != nil {
		return nil //nolint:nilerr // the transaction is over
	}
	return c.discardOwn()
}

// execOrDiscard runs statements without which the connection must not go back to the pool.
func (c *conn) execOrDiscard(ctx context.Context, statements ...string) {
	if Exec(ctx, c.own, statements...) != nil {
		_ = c.discardOwn()
	}
}

// discardOwn has the pool close the connection. It returns ErrBadConn.
func (c *conn) discardOwn() error {
	return c.own.Raw(func(any) error { return sqldriver.ErrBadConn })
}
