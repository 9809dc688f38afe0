package sqldb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// joinCount counts the conns that have joined a transaction, to give each one's savepoints other names.
var joinCount atomic.Uint64

// join begins in the caller's transaction, which is Access.Tx, with a savepoint in place of BEGIN.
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
	savepoint := c.savepointSQL("occ")
	if err := c.setFirstSavepoint(ctx, savepoint); err != nil {
		if errors.Is(err, ErrEnded) {
			// Otherwise the caller's further statements would each commit, and its Commit succeed.
			_ = tx.Rollback()
		}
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
	// On a cluster setSavepoint writes a row first, so there the test has to come before it.
	canTestBySavepoint := c.engine.IsMissingSavepoint != nil && !c.engine.Traits.MultiPrimary
	if canTestBySavepoint {
		return c.setAndTestSavepoint(ctx, savepoint)
	}
	if err := c.alive(ctx); err != nil {
		return err
	}
	// A Locking conn waits for the write lock in Lock, and a reader needs none.
	needsWriteLockNow := c.Mode != driver.Read && c.Mode != driver.Locking
	if c.engine.LockWaits != nil && needsWriteLockNow {
		if err := c.engine.LockWaits.Join(ctx, c.raw); err != nil {
			return err
		}
	}
	return c.setSavepoint(ctx, savepoint)
}

// setAndTestSavepoint sets a savepoint and then names it again, which fails outside a transaction.
func (c *conn) setAndTestSavepoint(ctx context.Context, savepoint string) error {
	if err := c.setSavepoint(ctx, savepoint); err != nil {
		return err
	}
	// In the caller's transaction a Locking conn only takes its locks, and is committed before any
	// of the user's code runs. The RELEASE of that commit is then the test.
	if c.Mode == driver.Locking {
		return nil
	}
	return c.useSavepoint(ctx, "ROLLBACK TO "+savepoint) // which has nothing to undo
}

// useSavepoint runs a statement that names a savepoint. If that is gone, so is the transaction.
func (c *conn) useSavepoint(ctx context.Context, query string) error {
	err := Exec(ctx, c.raw, query)
	if err != nil && c.engine.IsMissingSavepoint != nil && c.engine.IsMissingSavepoint(err) {
		return ErrEnded
	}
	return err
}

// savepointSQL returns text such as "SAVEPOINT occ_7". By itself that sets the savepoint, and it can
// follow RELEASE or ROLLBACK TO.
func (c *conn) savepointSQL(name string) string { return "SAVEPOINT " + name + c.savepointSuffix }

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
