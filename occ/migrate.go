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
	db = db.pooled()
	s, err := db.rowSession(ctx)
	if err != nil {
		return err
	}
	try := func() error {
		applied, err := appliedFormat(ctx, s)
		if err != nil || applied >= driver.SchemaVersion {
			return err
		}
		return s.Explain(ctx, db.dialect.Migrate(ctx, applied, s.Settings))
	}
	// It gives way to a long transaction, so as not to hold up the writers behind it.
	err = session.Backoff.Do(ctx, func(err error) bool { return failure.FaultOf(err) == driver.Locked }, func() error {
		return s.Retry(ctx, time.Time{}, try(), try)
	})
	if err == nil {
		_, err = db.writer(ctx)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return errors.Join(ctx.Err(), err)
	}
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
	if err == nil && applied < driver.SchemaVersion {
		err = errors.New("occ: the occ_ tables are missing or out of date: " +
			"call DB.Migrate at start-up, or apply the SQL that `occ schema` prints")
	}
	if err == nil {
		db.ready.Store(true)
	}
	return err
}

// appliedFormat returns the format of the occ_ tables, or 0 if there are none. It may be
// newer than this release's, unless the tables say that they need a newer release.
func appliedFormat(ctx context.Context, s session.Session) (int64, error) {
	read := func(query func(driver.Store, context.Context) (int64, error)) (int64, error) {
		format, err := session.Query(ctx, s, driver.Read, func(store driver.Store) (int64, error) { return query(store, ctx) })
		if errors.Is(err, sql.ErrNoRows) || failure.FaultOf(err) == driver.NoTable {
			return 0, nil
		}
		return format, err
	}
	oldest, err := read(driver.Store.OldestFormat)
	if oldest > driver.SchemaVersion {
		return 0, fmt.Errorf("occ: a newer release of occkit has taken the occ_ tables to where they need version %d, "+
			"and this one knows version %d: upgrade occkit", oldest, driver.SchemaVersion)
	} else if oldest == 0 {
		return 0, err
	}
	applied, err := read(driver.Store.AppliedFormat)
	return max(oldest, applied), err
}
