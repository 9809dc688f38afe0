package commit

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/validity"
)

// This file gathers what the audit entries of a revertible table keep.

func isRevertible(ch *row.Change) bool { return ch.Writes() && ch.Table.Revertible }

func (x *transaction) writesRevertibleTable() bool {
	return x.any(func(r *Result) bool { return isRevertible(&r.Change) })
}

// readReplaced reads the exact values that the writes are about to replace, where the rows that the decision
// has read do not say them. It comes before all writes, since one may cascade to the row of another. Each write
// checks its row's version, so the read needs no lock.
func (x *transaction) readReplaced(t *session.Txn) {
	lock := driver.NoLock
	if validity.ReadsSnapshot(t.Session) { // which may be older than the row that was read
		lock = driver.Exclusive
	}
	for n := range x.results {
		r := &x.results[n]
		if !isRevertible(&r.Change) || !r.Seen.IsValid() {
			continue
		}
		columns := slices.DeleteFunc(slices.Clone(r.Replaced()), r.knowsExact)
		if len(columns) == 0 {
			continue
		}
		t.ReadExact(r.Ref, columns, lock, func(values []any) {
			for place, value := range values {
				x.results[n].noteExact(columns[place], value)
			}
		})
	}
}

// knowsExact reports whether the exact old value of a column need not be read.
func (r *Result) knowsExact(column int) bool {
	_, wasRead := r.exact[column]
	_, isGoValue := r.Table.Exact(r.Seen, column)
	return wasRead || isGoValue
}

func (r *Result) noteExact(column int, value any) {
	if r.exact == nil {
		r.exact = map[int]any{}
	}
	r.exact[column] = value
}

// noteStoredText spares readReplaced a document whose text has been read for a merge.
func (r *Result) noteStoredText(column int, text []byte) {
	catalog := &r.Table.Catalog
	if r.Table.Revertible && text != nil && catalog.Exact.IsExact(catalog.Columns[column], string(text)) {
		r.noteExact(column, string(text))
	}
}

// describeCommit returns what each entry says of the commit as a whole, or nil if it wrote no revertible table.
func (x *transaction) describeCommit() *auditlog.Commit {
	if !x.writesRevertibleTable() {
		return nil
	}
	commit := &auditlog.Commit{InCallersTx: x.callersTx != nil}
	owners := map[string]bool{}
	for n := range x.results {
		r := &x.results[n]
		switch {
		case r.Op == row.Exec:
			commit.Exec = true
		case x.isAudited(r):
			commit.Entries++
			owners[string(x.session.Owning(r.Table, r.row().State).Scope)] = true
		case r.SubjectToRules() && !r.indirect:
			commit.Unlogged = true
		}
	}
	commit.AcrossTenants = len(owners) > 1
	return commit
}

// undoOf returns what a revert will need of the nth result.
func (x *transaction) undoOf(n int, commit *auditlog.Commit) auditlog.Undo {
	if commit == nil {
		return auditlog.Undo{}
	}
	r := &x.results[n]
	undo := auditlog.Undo{Commit: commit, Reverts: x.Author.Reverts}
	undo.AskedToTouch = n < len(x.Changes) && x.Changes[n].Touches
	if r.Table.Revertible {
		undo.Kept = auditlog.Keep(&r.Change, r.Stored, r.replaced())
	}
	return undo
}

func (r *Result) replaced() auditlog.Replaced {
	triggersWrite := r.indirect && r.Op != row.Delete
	if r.Op == row.Insert || triggersWrite {
		return auditlog.Replaced{}
	}
	replaced := auditlog.Replaced{Columns: r.Replaced(), Exact: r.exact, Documents: r.documents}
	if r.Op == row.Update && r.Restore != nil {
		replaced.Documents = restoredDocuments(&r.Change)
	}
	return replaced
}

// restoredDocuments returns the text of the documents that a revert stores, where their Go types may drop a part.
func restoredDocuments(ch *row.Change) map[int][]byte {
	documents := map[int][]byte{}
	for place, column := range ch.Restore.Columns {
		text := reflect.ValueOf(ch.Restore.Values[place])
		isText := text.IsValid() && text.CanConvert(reflect.TypeFor[[]byte]())
		if isText && ch.Table.IsPartialDocument(ch.Proposed, column) && !ch.Table.Catalog.Columns[column].HoldsDocuments() {
			documents[column] = text.Convert(reflect.TypeFor[[]byte]()).Bytes()
		}
	}
	return documents
}
