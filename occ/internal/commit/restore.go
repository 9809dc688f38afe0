package commit

import (
	"fmt"
	"reflect"
	"slices"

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

// An AlteredError refuses the revert of a delete, since the rest of that revert has changed the row that it has
// put back. A total that triggers keep would otherwise count the rows that come back with it a second time.
type AlteredError struct {
	Row     row.Ref
	Columns []string
}

func (e *AlteredError) Error() string {
	return fmt.Sprintf("occ: triggers or effects change %s once it is restored", e.Row)
}

// checkRestored makes sure that a row which a revert has inserted is still as it was inserted, but for its times.
func checkRestored(r *Result, stored reflect.Value) error {
	altered := slices.DeleteFunc(r.Table.Diff(r.Proposed, stored), r.Table.IsTimeColumn)
	if len(altered) > 0 {
		return &AlteredError{r.Ref, r.Table.Names(altered)}
	}
	return nil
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
		refuseIfReferenced(t, r.Ref, r.Restore.Referrers)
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
func refuseIfReferenced(t *session.Txn, ref row.Ref, keys []driver.ForeignKey) {
	if len(keys) == 0 {
		return
	}
	t.BlockReferrers(ref)
	t.FindReferrers(ref, keys, func(key *driver.ForeignKey) error { return &ReferencedError{ref, key} })
}
