package occ

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

const (
	sweepInterval = time.Minute
	// batch is the LIMIT of the queries that delete.
	batch = 500
	// keepClosed is how long a closed review, which has no values, outlives its expiry.
	keepClosed = 30 * 24 * time.Hour
)

func (db *DB) sweepUntilClosed() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-db.alive.Done():
			return
		case <-ticker.C:
			for more := db.writing.Load(); more; {
				more = db.sweep(db.alive)
			}
		}
	}
}

// sweep deletes one batch of all that has expired, and reports whether there is more.
func (db *DB) sweep(ctx context.Context) (more bool) {
	// Reviews come first: one must not outlive the key that has superseded it.
	err := db.closeStaleReviews(ctx)
	for _, remove := range []func(driver.Store, context.Context) (int64, error){
		driver.Store.DeleteExpiredKeys,
		driver.Store.DeleteExpiredRequests,
		driver.Store.DeleteExpiredTickets,
		func(s driver.Store, ctx context.Context) (int64, error) {
			return s.DeleteOldReviews(ctx, keepClosed.Microseconds())
		},
	} {
		if err != nil {
			break
		}
		var n int64
		// At READ COMMITTED, InnoDB locks no gaps, which would hold up inserts.
		n, err = query(ctx, db, driver.Isolated, func(s driver.Store) (int64, error) { return remove(s, ctx) })
		more = more || n == batch
	}
	db.warn(ctx, "delete expired rows", err)
	return more && err == nil
}
