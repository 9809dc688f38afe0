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

// writeRows makes the changes in the decision's order, and reads what they came to.
func (x *transaction) writeRows(t *session.Txn) error {
	if err := x.writeFrom(t, 0); err != nil {
		return err
	}
	if err := x.probeLaterInserts(t); err != nil {
		return err
	}
	loneInsert := len(x.results) == 1 && x.results[0].Op == row.Insert // which has read its row
	if loneInsert {
		return nil
	}
	x.readBack(t)
	return x.checkInsertsAreDistinct()
}

// writeFrom makes the changes from one of them on.
func (x *transaction) writeFrom(t *session.Txn, first int) error {
	for n := first; n < len(x.results); n++ {
		var err error
		r := &x.results[n]
		switch {
		case r.Op == row.Exec:
			_, err = x.runUsersCode(t, r, nil)
		case r.Restore != nil:
			err = x.restoreRow(t, r)
		case r.Op == row.Insert:
			err = x.insert(t, n)
		case r.Writes():
			err = x.write(t, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runUsersCode runs the function of an insert or of an exec, and returns the key that it gave.
func (x *transaction) runUsersCode(t *session.Txn, r *Result, insertion *driver.Insertion) (key any, _ error) {
	err := t.RunUserCode(insertion, func(tx any) error {
		output, err := r.Run(x.ctx, tx)
		key = output.Key
		if output.Reason != "" {
			x.reason = output.Reason
		}
		return err
	})
	return key, err
}

// write makes one of the decision's updates or deletes.
func (x *transaction) write(t *session.Txn, r *Result) error {
	if err := x.queueWrite(t, r, x.explainMiss); err != nil {
		return err
	}
	// Where it costs no round trip, the fast path stops at the first row that has changed.
	stopsEarly := x.plan.path == fastPath && !t.Traits.Pipelines
	if x.plan.sequential || stopsEarly {
		return t.Flush()
	}
	return nil
}

// queueWrite queues the versioned update or delete of one row. Missed is called if that finds none.
func (x *transaction) queueWrite(t *session.Txn, r *Result, missed func(*session.Txn, *Result) error) error {
	if r.Restore != nil && r.Op == row.Update {
		restoreColumns(t, r, missed)
		return nil
	}
	documents, err := documentsAtRisk(t, &r.Change)
	if err != nil {
		return err
	}
	t.Write(&r.Change, driver.Statement{Documents: r.documents}, func(returned reflect.Value, found bool) error {
		if !found {
			return missed(t, r)
		}
		returnsRow := r.Op != row.Delete && r.Table.Generated() && r.Table.Catalog.Layout.Returns
		if !returnsRow {
			return nil
		}
		if !keepsKey(r, returned) {
			return errRekeyed(r.Ref)
		}
		r.Stored = returned
		return nil
	})
	return x.restore(t, r.Ref, documents)
}

// keepsKey reports whether the row that an update has returned is still under the change's key.
func keepsKey(r *Result, returned reflect.Value) bool {
	if !r.Table.HasIntegerKey() {
		return r.WithStoredKey(returned).ID == r.ID
	}
	differs := func(column int) bool { return !govalue.Same(r.Seen.Field(column), returned.Field(column)) }
	return !slices.ContainsFunc(r.Table.Spec.Key, differs)
}

func errRekeyed(ref row.Ref) error {
	return failure.Invalid("%s is no longer under its key once it is written: a trigger, or a statement of the same commit, "+
		"changes its key or its tenant, or deletes it; occ needs those left alone", ref)
}

// errSkipped returns the error of a write that the database has passed over in silence, as row
// security does where no policy lets the role write the row.
func (x *transaction) errSkipped(t *session.Txn, ref row.Ref) error {
	const format = "the UPDATE or DELETE of %s affected nothing, though its version has not changed: " +
		"look for a trigger or a row security policy that skips it"
	location, err := t.Location(x.ctx, ref.Table.Spec.Schema, ref.Table.Spec.Name)
	if err != nil {
		return err
	}
	if location.RowSecurityApplies {
		return failure.New(failure.ErrForbidden, format, ref)
	}
	return fmt.Errorf("occ: "+format, ref)
}

// explainSkip returns the error of a write that found no row, though that is locked and current.
// It reads first, since a node that has aborted the transaction for another's sake may say so
// only to the next statement.
func (x *transaction) explainSkip(t *session.Txn, r *Result) error {
	if _, err := t.Get(x.ctx, r.Ref, driver.Statement{}); err != nil {
		return err
	}
	return x.errSkipped(t, r.Ref)
}

// explainMiss finds out why one of the decision's writes found no row.
func (x *transaction) explainMiss(t *session.Txn, r *Result) error {
	if x.plan.sequential {
		return x.rewriteLockedRow(t, r)
	}
	catalog := &r.Table.Catalog
	mayBeSkipped := t.Traits.MaySkipRows && (catalog.HasTriggers || catalog.HasRowSecurity)
	mayBeOwnDoing := x.plan.path == generalPath || x.IsWork
	if mayBeSkipped || mayBeOwnDoing || r.MayMerge() {
		return x.known.restartInSequence(rowMoved)
	}
	if !t.Traits.MaySkipRows && !t.Traits.MultiPrimary {
		return stale(Conflict{Change: r.Change})
	}
	// A trigger that is newer than the table's definition may have skipped it, or see explainSkip.
	current, err := t.Get(x.ctx, r.Ref, driver.Statement{})
	if err != nil {
		return err
	}
	survivedDelete := r.Op == row.Delete && current.IsValid()
	if r.Table.SameVersion(r.Seen, current) || survivedDelete {
		return x.known.restartInSequence(rowMoved)
	}
	return stale(Conflict{r.Change, current})
}

// rewriteLockedRow is explainMiss for a row that is locked. Only this commit can have changed that,
// by a trigger, a cascade or a statement of the user's, so the write is made again on top.
func (x *transaction) rewriteLockedRow(t *session.Txn, r *Result) error {
	current, err := t.Get(x.ctx, r.Ref, driver.Statement{})
	if err != nil {
		return err
	}
	changed := r.Table.Diff(r.Seen, current)
	writtenTwice := slices.ContainsFunc(r.Columns, func(column int) bool { return slices.Contains(changed, column) })
	switch {
	case len(x.results) == 1 || r.Table.SameVersion(r.Seen, current):
		return x.errSkipped(t, r.Ref)
	case !current.IsValid() && r.Op == row.Update:
		return failure.Invalid("%s is updated by the same commit that deletes it", r.Ref)
	case !current.IsValid():
		r.Op = row.Delete
		return nil
	case writtenTwice:
		return failure.Invalid("the decision writes a column of %s that a trigger or a statement of the same commit writes too: "+
			"leave it to one of them", r.Ref)
	}
	before := r.Seen
	r.Rebase(current)
	err = x.queueWrite(t, r, x.explainSkip)
	r.Seen = before // which is what the rules and the audit trail are to see
	if err != nil {
		return err
	}
	return t.Flush()
}
