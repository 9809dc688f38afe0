package commit

import (
	"fmt"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file makes the changes of a revert, which store exact values.

// A ReferencedError refuses the revert of an insert, since other rows have come to refer to its row. To delete
// that could delete them too.
type ReferencedError struct {
	Row row.Ref
	By  *driver.ForeignKey
}

func (e *ReferencedError) Error() string {
	return fmt.Sprintf("occ: rows of %s refer to %s", e.By.Table, e.Row)
}

// restoreRow makes one change of a revert.
func (x *transaction) restoreRow(t *session.Txn, r *Result) error {
	switch r.Op {
	case row.Insert:
		t.Restore(&r.Change, func(inserted bool) error {
			if !inserted {
				return errNotRestored(r.Ref)
			}
			return nil
		})
		x.readNewRow(t, r)
		return nil
	case row.Delete:
		refuseIfReferenced(t, r.Ref)
	}
	return x.write(t, r)
}

// restoreColumns is queueWrite for an update that is part of a revert.
func restoreColumns(t *session.Txn, r *Result, missed func(*session.Txn, *Result) error) {
	t.Restore(&r.Change, func(found bool) error {
		if !found {
			return missed(t, r)
		}
		return nil
	})
}

func errNotRestored(ref row.Ref) error {
	return fmt.Errorf("occ: the INSERT of %s affected nothing: look for a trigger that skips it", ref)
}

// refuseIfReferenced ends the transaction if other rows refer to one. The search is a statement of its own, so
// that it sees those which were committed while the lock was waited for.
func refuseIfReferenced(t *session.Txn, ref row.Ref) {
	if len(ref.Table.Catalog.Referrers) == 0 {
		return
	}
	t.BlockReferrers(ref)
	t.FindReferrers(ref, func(key *driver.ForeignKey) error { return &ReferencedError{ref, key} })
}
