package occ

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// Migrate creates or upgrades the occ_ tables. Any number of processes may call it
// at once. If the tables are current it needs no right to change the schema.
func (db *DB) Migrate(ctx context.Context) error {
	err := db.pooled().migrate(ctx)
	// The driver may have its own words for a statement that was cancelled.
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return errors.Join(ctx.Err(), err)
	}
	return err
}

func (db *DB) migrate(ctx context.Context) error {
	s, err := db.rowSession(ctx)
	if err != nil {
		return err
	}
	upgrade := func() error {
		applied, err := appliedFormat(ctx, s)
		if err != nil || applied >= driver.SchemaVersion {
			return err
		}
		return s.Explain(ctx, db.dialect.Migrate(ctx, applied, s.Settings))
	}
	upgradeWithRetries := func() error { return s.Retry(ctx, time.Time{}, upgrade(), upgrade) }

	// While a migration waits for a long transaction, all other writers wait behind it. So each
	// dialect soon gives up its wait, and it is tried again here until ctx ends.
	gaveWay := func(err error) bool { return failure.FaultOf(err) == driver.Locked }
	if err := session.Backoff.Do(ctx, gaveWay, upgradeWithRetries); err != nil {
		return err
	}
	// The first sweep, and the checks that come with it, are better made now than in the first request.
	_, err = db.writer(ctx)
	return err
}

// checkSchema checks, once, that the occ_ tables are ones that this release can use.
func (db *DB) checkSchema(ctx context.Context, s session.Session) error {
	if db.poller.Closed() {
		return failure.ErrClosed
	}
	if db.ready.Load() {
		return nil
	}
	applied, err := appliedFormat(ctx, s)
	if err != nil {
		return err
	}
	if applied < driver.SchemaVersion {
		return errors.New("occ: the occ_ tables are missing or out of date: " +
			"call DB.Migrate at start-up, or apply the SQL that `occ schema` prints")
	}
	if err := db.checkReviewEffect(ctx, s); err != nil {
		return err
	}
	db.ready.Store(true)
	return nil
}

// appliedFormat returns the format of the occ_ tables, or 0 if there are none. It may be
// newer than this release's, unless the tables say that they need a newer release.
func appliedFormat(ctx context.Context, s session.Session) (int64, error) {
	needed, err := readFormat(ctx, s, driver.Store.OldestFormat)
	if needed == 0 || err != nil {
		return 0, err
	}
	if needed > driver.SchemaVersion {
		return 0, fmt.Errorf("occ: a newer release of occkit has taken the occ_ tables to where they need version %d, "+
			"and this one knows version %d: upgrade occkit", needed, driver.SchemaVersion)
	}
	applied, err := readFormat(ctx, s, driver.Store.AppliedFormat)
	return max(needed, applied), err // format 1 has no record of what was applied
}

// readFormat runs a query for the number of a format. It returns 0 if the table is missing or empty.
func readFormat(ctx context.Context, s session.Session, query func(driver.Store, context.Context) (int64, error)) (int64, error) {
	format, err := session.Query(ctx, s, driver.Read, func(store driver.Store) (int64, error) { return query(store, ctx) })
	if errors.Is(err, sql.ErrNoRows) || failure.FaultOf(err) == driver.NoTable {
		return 0, nil
	}
	return format, err
}
