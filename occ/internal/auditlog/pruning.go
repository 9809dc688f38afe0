package auditlog

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// Entries that have been pruned look like entries that were never written. So pruning leaves a mark: a row
// of occ_keys whose version is the time before which entries may be missing.

const markLife = 100 * 365 * 24 * time.Hour

func markName() []byte { return []byte{dbformat.PrunedKey} }

// PrunedBefore returns the time, in microseconds, before which entries have been pruned, or 0.
func PrunedBefore(ctx context.Context, s session.Session) (int64, error) {
	mark, err := s.FindKey(ctx, markName())
	if mark == nil {
		return 0, err
	}
	return mark.Version, nil
}

// MarkPruned moves the mark up to an age, if there are older entries. Call it before they are deleted.
func MarkPruned(ctx context.Context, s session.Session, age time.Duration) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	horizon := now - age.Microseconds()
	older, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]int64, error) { return store.EntriesJustBefore(ctx, horizon) })
	if len(older) == 0 {
		return err
	}
	marked, err := PrunedBefore(ctx, s)
	if err != nil || marked >= horizon {
		return err
	}
	mark := driver.Key{IdemKey: markName(), Fingerprint: markName(), OpID: dbformat.NewOpID(), Version: horizon}
	err = s.Do(ctx, driver.Atomic, func(t *session.Txn) error {
		t.Store(func(store driver.Store) error { return store.DeleteKey(ctx, mark.IdemKey, mark.Fingerprint) }, nil)
		t.Store(func(store driver.Store) error { return store.InsertKey(ctx, mark, markLife.Microseconds()) }, nil)
		return nil
	})
	if failure.FaultOf(err) == driver.Duplicate { // another process is pruning too
		return MarkPruned(ctx, s, age)
	}
	return err
}
