package sqldb

import (
	"context"
	"crypto/rand"
	"database/sql"
	sqldriver "database/sql/driver"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// undoTimeout bounds a rollback, which must run even after ctx has ended.
const undoTimeout = 5 * time.Second

// A conn implements driver.Conn. This file begins and ends its work.
type conn struct {
	*Dialect
	driver.Access
	raw DBTX // the pool, or one of the following, or the caller's transaction
	tx  *sql.Tx
	own *sql.Conn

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

func (c *conn) begin(ctx context.Context) (err error) {
	e := &c.engine
	if e.Enter != nil {
		if c.leave, err = e.Enter(ctx, c.Mode); err != nil {
			return err
		}
	}
	level, transacts := e.Isolation(c.Mode)
	switch {
	case e.Watched != nil && transacts && c.Mode >= driver.Atomic:
		return c.beginWatched(ctx, e.Watched)
	case c.Mode == driver.Locking && e.BeginLocking != "":
		if err := c.takeConn(ctx); err != nil {
			return err
		}
		c.commit = func(ctx context.Context) error { return Exec(ctx, c.own, "COMMIT") }
		c.rollback = c.rollBackOwn
		err = Exec(ctx, c.own, e.BeginLocking)
	case transacts || len(c.Settings) > 0:
		if c.tx, err = c.pool.BeginTx(ctx, &sql.TxOptions{Isolation: level}); err != nil {
			return err
		}
		c.raw = c.tx
		c.commit = func(context.Context) error { return c.tx.Commit() }
		c.rollback = func(context.Context) error { return c.tx.Rollback() }
	case c.Mode == driver.Write && c.cache == nil:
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

func (c *conn) takeConn(ctx context.Context) (err error) {
	c.own, err = c.pool.Conn(ctx)
	c.raw = c.own
	return err
}

// rollBackOwn keeps a connection out of the pool if its transaction may still be open.
func (c *conn) rollBackOwn(ctx context.Context) error {
	if Exec(ctx, c.own, "ROLLBACK") == nil || c.alive(ctx) != nil {
		return nil //nolint:nilerr // the transaction is over
	}
	return c.own.Raw(func(any) error { return sqldriver.ErrBadConn })
}

var savepoints atomic.Uint64

func (c *conn) join(ctx context.Context) (err error) {
	tx, ok := c.Tx.(*sql.Tx)
	if !ok || tx == nil {
		return fmt.Errorf("occ: WithTx needs a *sql.Tx on this DB, not %T", c.Tx)
	}
	if w := c.engine.Watched; w != nil && w.Unjoinable != nil && c.Mode != driver.Read {
		return w.Unjoinable
	}
	c.raw = tx
	if err := c.alive(ctx); err != nil {
		return err
	}
	// On InnoDB, a savepoint replaces any outer one of the same name.
	savepoint := fmt.Sprint("SAVEPOINT occ_", savepoints.Add(1))
	if err := c.setSavepoint(ctx, savepoint); err != nil {
		return err
	}
	c.rollback = func(ctx context.Context) error {
		if Exec(ctx, tx, "ROLLBACK TO "+savepoint, "RELEASE "+savepoint) == nil {
			return nil
		}
		return tx.Rollback() // The transaction is gone. Closing it makes the caller's Commit say so.
	}
	var undo statement.Query
	if len(c.Settings) > 0 {
		undo, err = c.engine.Set(ctx, tx, c.Settings, true)
	}
	c.commit = func(ctx context.Context) error {
		if err := c.undo(ctx, undo); err != nil {
			return err
		}
		return Exec(ctx, tx, "RELEASE "+savepoint)
	}
	return err
}

// setSavepoint writes first on a cluster: a key that has expired. If a savepoint is older than its
// connection's first write, MariaDB sends the other nodes what was rolled back to it.
func (c *conn) setSavepoint(ctx context.Context, query string) error {
	if c.engine.Traits.Primaries && c.Mode != driver.Read {
		id := []byte(rand.Text())[:16]
		if err := c.engine.Store(c.raw).InsertKey(ctx, driver.Key{IdemKey: id, OpID: id}, 0); err != nil {
			return err
		}
	}
	return Exec(ctx, c.raw, query)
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
	if !c.done && c.rollback != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		_ = c.rollback(ctx) // if that fails, nothing can be committed either
		cancel()
	}
	if c.own != nil {
		_ = c.own.Close()
	}
	if c.leave != nil {
		c.leave(c.failure)
	}
	if c.done { // Preparing takes a connection, so it has waited until ours is back in the pool.
		for _, query := range c.unprepared {
			c.cache.prepare(ctx, query)
		}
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
	t, err := c.engine.Catalog.Inspect(ctx, catalog.SQL(c.raw), spec)
	c.tables.add(spec.Name, t)
	t.Handle = &recorder{}
	t.Send = func(ctx context.Context, tx any, args ...any) error {
		_, err := tx.(DBTX).ExecContext(ctx, "", args...)
		return err
	}
	c.engine.Syntax.TakeApart(&t, spec, c.capture)
	if t.Misfit == nil && c.engine.Misfit != nil {
		t.Misfit = c.engine.Misfit(spec)
	}
	if err == nil && c.engine.Described != nil {
		err = c.engine.Described(ctx, catalog.SQL(c.raw), t)
	}
	return t, err
}

func (c *conn) Place(ctx context.Context, schema, name string) (driver.Place, error) {
	return c.engine.Catalog.Place(ctx, catalog.SQL(c.raw), schema, name)
}
