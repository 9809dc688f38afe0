package sqldb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"sync/atomic"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// joinCount counts the conns that have joined a transaction, to give each one's savepoints other names.
var joinCount atomic.Uint64

// join begins in the caller's transaction, with a savepoint in place of BEGIN.
func (c *conn) join(ctx context.Context) error {
	tx, ok := c.Tx.(*sql.Tx)
	if !ok || tx == nil {
		return fmt.Errorf("occ: WithTx needs a *sql.Tx on this DB, not %T", c.Tx)
	}
	if w := c.engine.Watched; w != nil && w.Unjoinable != nil && c.Mode != driver.Read {
		return w.Unjoinable
	}
	c.raw = tx
	c.savepointSuffix = fmt.Sprint("_", joinCount.Add(1))
	savepoint := c.savepoint("occ")
	if err := c.setFirstSavepoint(ctx, savepoint); err != nil {
		return err
	}
	c.rollback = func(ctx context.Context) error {
		if Exec(ctx, tx, "ROLLBACK TO "+savepoint, "RELEASE "+savepoint) == nil {
			return nil
		}
		return tx.Rollback() // The transaction is gone. Closing it makes the caller's Commit say so.
	}

	var restoreSettings statement.Query
	if len(c.Settings) > 0 {
		var err error
		if restoreSettings, err = c.engine.Set(ctx, tx, c.Settings, true); err != nil {
			return err
		}
	}
	c.commit = func(ctx context.Context) error {
		if err := c.undo(ctx, restoreSettings); err != nil {
			return err
		}
		return c.useSavepoint(ctx, "RELEASE "+savepoint)
	}
	return nil
}

// setFirstSavepoint sets a savepoint in the caller's transaction, and makes sure that nothing is
// written there if the database has ended that transaction.
func (c *conn) setFirstSavepoint(ctx context.Context, savepoint string) error {
	savepointShowsEnd := c.engine.IsMissingSavepoint != nil && !c.engine.Traits.MultiPrimary
	if savepointShowsEnd {
		if err := c.setSavepoint(ctx, savepoint); err != nil {
			return err
		}
		if c.Mode == driver.Locking { // it only reads, and its RELEASE comes before the decision
			return nil
		}
		return c.useSavepoint(ctx, "ROLLBACK TO "+savepoint) // which has nothing to undo
	}

	if err := c.alive(ctx); err != nil {
		return err
	}
	writesAtOnce := c.Mode != driver.Read && c.Mode != driver.Locking
	if c.engine.LockWaits != nil && writesAtOnce {
		if err := c.engine.LockWaits.Join(ctx, c.raw); err != nil {
			return err
		}
	}
	return c.setSavepoint(ctx, savepoint)
}

// useSavepoint runs a statement that names a savepoint. If that is gone, so is the transaction.
func (c *conn) useSavepoint(ctx context.Context, query string) error {
	err := Exec(ctx, c.raw, query)
	if err != nil && c.engine.IsMissingSavepoint != nil && c.engine.IsMissingSavepoint(err) {
		return ErrEnded
	}
	return err
}

// savepoint returns the words that stand for one of the conn's savepoints in a statement.
func (c *conn) savepoint(name string) string { return "SAVEPOINT " + name + c.savepointSuffix }

// setSavepoint runs a SAVEPOINT statement. On a cluster it first writes a key that has expired: if
// a savepoint is older than its connection's first write, MariaDB sends the other nodes even what
// was rolled back to it.
func (c *conn) setSavepoint(ctx context.Context, query string) error {
	if c.engine.Traits.MultiPrimary && c.Mode != driver.Read {
		id := []byte(rand.Text())[:16]
		if err := c.engine.Store(c.raw).InsertKey(ctx, driver.Key{IdemKey: id, OpID: id}, 0); err != nil {
			return err
		}
	}
	return Exec(ctx, c.raw, query)
}
