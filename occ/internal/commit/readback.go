package commit

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// readBack reads each row that the writes so far may have left otherwise than they were told to.
// The database rounds values, and by a trigger a write to one row can change any other.
func (x *transaction) readBack(t *session.Txn) {
	if x.onlyReads() {
		return
	}
	trustReturned := x.returnedRowsAreFinal()
	rows := make([]reflect.Value, len(x.results))
	for n := range x.results {
		switch {
		case !needsReadBack(t, &x.results[n]):
			continue
		case trustReturned:
			t.Then(func() error { return x.noteStored(n, x.results[n].Stored) })
		default:
			t.Read(x.results[n].Ref, driver.Statement{}, &rows[n])
			t.Then(func() error { return x.noteStored(n, rows[n]) })
		}
	}
}

func needsReadBack(t *session.Txn, r *Result) bool {
	switch r.Op {
	case row.Exec:
		return false
	case row.Read: // its rules judge what other writes have done to it
		return r.Seen.IsValid() && len(r.Table.Rules) > 0
	case row.Delete: // a trigger may put it back
		return t.Traits.MaySkipRows && r.Table.Catalog.HasTriggers
	}
	return true
}

// returnedRowsAreFinal reports whether each update has returned its row as the commit leaves it.
func (x *transaction) returnedRowsAreFinal() bool {
	return !x.any(func(r *Result) bool {
		if r.Op != row.Update || r.Restore != nil || !trustsReturning(r.Table) {
			return true
		}
		mayWriteOthers := r.Table.Catalog.HasTriggers && len(x.results) > 1
		return mayWriteOthers
	})
}

// noteStored takes note of the nth row as it stands after the writes.
func (x *transaction) noteStored(n int, stored reflect.Value) error {
	r := &x.results[n]
	switch {
	case r.Op == row.Delete:
		return x.checkDeleted(r, stored)
	case !stored.IsValid():
		return x.noteVanished(n)
	case r.Op == row.Read || r.Op == row.Touch || r.indirect:
		noteIndirectUpdate(r, stored)
	}
	if r.Op == row.Read {
		return nil
	}
	r.Stored = stored
	if r.Op == row.Insert && r.Restore != nil {
		return checkRestored(r, stored)
	}
	if r.Op == row.Insert || r.indirect {
		return nil
	}
	if r.Table.Version(stored) <= r.Table.Version(r.Seen) {
		return fmt.Errorf("occ: the update of %s did not raise its version: "+
			"its query needs `version = version + 1`, and no trigger may undo that", r.Ref)
	}
	if r.Op == row.Update {
		x.dropUnchangedColumns(n)
	}
	return nil
}

// checkDeleted makes sure that a deleted row is gone, unless the unit has inserted its key again.
func (x *transaction) checkDeleted(deleted *Result, stored reflect.Value) error {
	reinserts := func(r *Result) bool { return r.Op == row.Insert && r.ID == deleted.ID }
	if stored.IsValid() && !x.any(reinserts) {
		return failure.Invalid("%s is still there once it is deleted: look for a trigger that puts it back", deleted.Ref)
	}
	return nil
}

// noteVanished accounts for the nth row, which is gone though its change does not delete it. That
// is in order if a later delete may have cascaded to it.
func (x *transaction) noteVanished(n int) error {
	r := &x.results[n]
	if r.Op == row.Read {
		return nil
	}
	laterDelete := slices.ContainsFunc(x.results[n:], func(later Result) bool { return later.Op == row.Delete })
	if !laterDelete || r.Op == row.Insert {
		return errRekeyed(r.Ref)
	}
	r.Op, r.Stored, r.Columns = row.Delete, reflect.Value{}, nil
	return nil
}

// noteIndirectUpdate makes an update of a row that was only read or touched, if the commit's other
// writes have changed it. A touch may itself set a time of last change.
func noteIndirectUpdate(r *Result, stored reflect.Value) {
	changed := r.Table.Diff(r.Seen, stored)
	byOtherWrite := func(column int) bool { return r.Op != row.Touch || !r.Table.IsTimeColumn(column) }
	if slices.ContainsFunc(changed, byOtherWrite) {
		r.Op, r.Columns, r.indirect = row.Update, changed, true
	}
}

// dropUnchangedColumns leaves the nth update with the columns that it has really changed. Only the
// database knows whether another spelling of a value is another value.
func (x *transaction) dropUnchangedColumns(n int) {
	r := &x.results[n]
	r.Columns = slices.DeleteFunc(slices.Clone(r.Columns), func(column int) bool {
		readsTheSame := govalue.Same(r.Seen.Field(column), r.Stored.Field(column))
		return readsTheSame && !r.SurelyChanges(column) && !slices.Contains(r.edited, column)
	})
	if len(r.Columns) == 0 {
		x.known.noteNoOp(n)
		x.pending = noOpWrite
	}
}
