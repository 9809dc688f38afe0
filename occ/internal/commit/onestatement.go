package commit

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// sendOneStatement sends a lone update that carries its key and its audit entry. If it returns no
// row, a read goes with it.
func (x *transaction) sendOneStatement() error {
	r := &x.results[0]
	records, err := x.recordsInAdvance()
	if err != nil {
		return err
	}
	returnsRow := r.Table.Catalog.Layout.Returns
	committed := false
	err = x.session.Try(x.ctx, x.plan.mode, func(t *session.Txn) error {
		t.Write(&r.Change, driver.Statement{With: records}, func(returned reflect.Value, found bool) error {
			committed = found
			if found && returnsRow {
				r.Stored = returned
			}
			return nil
		})
		if !returnsRow {
			t.Read(r.Ref, driver.Statement{}, &r.Stored)
		}
		return nil
	})
	fault := failure.FaultOf(err)
	switch {
	case fault == driver.Rejected: // by the database, or by the statement's own check
		x.known.statementRejected = true
		return x.known.restartInSequence(statementFailed)
	case fault == driver.Duplicate: // in the row, in the key or in the audit entry
		return x.known.restartInSequence(statementFailed)
	case err != nil, committed:
		return err
	case r.MayMerge(), r.Table.Catalog.HasRowSecurity:
		return x.known.restartInSequence(rowMoved)
	}
	return stale(Conflict{Change: r.Change})
}

// recordsInAdvance returns the records of an update that has yet to be made, for the row as the
// decision proposed it. The statement fails unless it does raise the version by one.
func (x *transaction) recordsInAdvance() ([]record, error) {
	r := &x.results[0]
	r.Stored = r.Table.WithVersion(r.Proposed, r.Table.Version(r.Seen)+1)
	defer func() { r.Stored = reflect.Value{} }()
	keys, err := x.keyRecords()
	records := slices.Concat(x.auditRecords(), keys)
	if records == nil { // the statement's own check is wanted all the same
		records = []record{}
	}
	return records, err
}
