package revert

import (
	"maps"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
)

// opOutside is the operation of an entry that stands for plain SQL.
const opOutside = "outside"

// A laterWrite is one that follows the entry which is being assessed, on the same row.
type laterWrite struct {
	// entry has no values.
	entry auditlog.Entry
	// cancelled is set on a revert once the write that it has undone turns out to be later too.
	cancelled bool
}

// A writeList has the later writes that have changed one thing. It keeps only those that may be the
// last to stand, so its size does not grow with the history.
type writeList []*laterWrite

func (l *writeList) add(w *laterWrite) {
	mayBeCancelled := w.entry.Reverts != ""
	if !mayBeCancelled {
		*l = (*l)[:0]
	}
	*l = append(*l, w)
}

// standing returns the entry of one that stands, or nil.
func (l *writeList) standing() *auditlog.Entry {
	for ; len(*l) > 0; *l = (*l)[:len(*l)-1] {
		if last := (*l)[len(*l)-1]; !last.cancelled {
			return &last.entry
		}
	}
	return nil
}

// laterWrites sums up what has happened to a row since some entry. Entries are added newest first.
type laterWrites struct {
	table *row.Table
	// byMember has the updates by column, and then by the member of a document or by "".
	byMember map[string]map[string]*writeList
	// ends has the inserts and the deletes, and uses has every write that has built on the row.
	ends, uses writeList
	// reverts has the reverts that stand, by the commit that each has undone.
	reverts map[string][]*laterWrite

	// outside is a gap in the versions, and replacement one in which the row was deleted or made again.
	outside, replacement *auditlog.Entry
	// incomplete says that the entries may not name every column that has changed.
	incomplete bool
	// derived has the columns that triggers have changed in writes which are no obstacle.
	derived map[string]bool
}

func newLaterWrites(t *row.Table) *laterWrites {
	return &laterWrites{
		table:      t,
		byMember:   map[string]map[string]*writeList{},
		reverts:    map[string][]*laterWrite{},
		incomplete: t.VersionMayMislead(),
		derived:    map[string]bool{},
	}
}

// add takes note of an entry. IsUndone says that the present run has reverted its commit.
func (l *laterWrites) add(e *auditlog.Entry, isUndone bool) {
	l.incomplete = l.incomplete || e.Kept == nil
	reverts := l.reverts[e.CommitID()]
	for _, revert := range reverts {
		revert.cancelled = true
	}
	if isUndone || len(reverts) > 0 {
		l.noteDerived(e)
		return
	}

	w := &laterWrite{entry: e.WithoutValues()}
	if e.Reverts != "" {
		l.reverts[e.Reverts] = append(l.reverts[e.Reverts], w)
	}
	switch {
	case e.Operation == string(row.Insert), e.Operation == string(row.Delete):
		l.ends.add(w)
	case changesValues(e):
		l.uses.add(w)
		l.addColumns(e, w)
	default:
		l.noteDerived(e)
		if !standsForNothing(e) {
			l.uses.add(w)
		}
	}
}

// standsForNothing reports whether a touch was all that its commit did, so that no other row has built on this one.
func standsForNothing(touch *auditlog.Entry) bool {
	return touch.Commit != nil && *touch.Commit == auditlog.Commit{Entries: 1}
}

func (l *laterWrites) noteDerived(e *auditlog.Entry) {
	if e.Kept == nil {
		return
	}
	for _, column := range e.Kept.Columns {
		if column.Derived {
			l.derived[column.Name] = true
		}
	}
}

func (l *laterWrites) addColumns(e *auditlog.Entry, w *laterWrite) {
	if e.Kept == nil {
		for _, name := range e.Columns {
			l.addMembers(name, wholeColumn, w)
		}
		return
	}
	for n := range e.Kept.Columns {
		kept := &e.Kept.Columns[n]
		l.addMembers(kept.Name, l.membersOf(kept), w)
	}
}

func (l *laterWrites) membersOf(kept *auditlog.KeptColumn) []string {
	i, err := l.table.Index(kept.Name)
	if err != nil { // it may have been renamed
		l.incomplete = true
	}
	if err != nil || !l.table.Columns[i].JSON {
		return wholeColumn
	}
	v, ok := decodeColumn(l.table, kept)
	if !ok {
		return wholeColumn
	}
	return v.changedMembers(l.table)
}

func (l *laterWrites) addMembers(column string, members []string, w *laterWrite) {
	if l.byMember[column] == nil {
		l.byMember[column] = map[string]*writeList{}
	}
	for _, member := range members {
		if l.byMember[column][member] == nil {
			l.byMember[column][member] = new(writeList)
		}
		l.byMember[column][member].add(w)
	}
}

// addGap takes note of the plain SQL, if there was any, that took the row from an entry to a version.
func (l *laterWrites) addGap(from *auditlog.Entry, to int64) {
	if from.VersionAfter == to {
		return
	}
	l.incomplete = true
	l.outside = &auditlog.Entry{Inherited: from.Inherited, Entry: driver.Entry{
		TableName:     from.TableName,
		RowKey:        from.RowKey,
		Operation:     opOutside,
		VersionBefore: from.VersionAfter,
		VersionAfter:  to,
	}}
	if auditlog.GapMayHideNewRow(l.table.Catalog.Versioning, from, to) {
		l.replacement = l.outside
	}
}

// revertOf returns the entry of a revert that has undone a commit and stands, or nil.
func (l *laterWrites) revertOf(commit string) *auditlog.Entry {
	if reverts := l.reverts[commit]; len(reverts) > 0 {
		return &reverts[0].entry
	}
	return nil
}

// end returns a write that has deleted the row or made another under its key, or nil.
func (l *laterWrites) end() *auditlog.Entry {
	if e := l.ends.standing(); e != nil {
		return e
	}
	return l.replacement
}

// writerOf returns a write that has changed one of some members of a column, or nil.
func (l *laterWrites) writerOf(column string, members []string) *auditlog.Entry {
	written := l.byMember[column]
	for _, theirs := range slices.Sorted(maps.Keys(written)) {
		e := written[theirs].standing()
		if e == nil {
			delete(written, theirs)
			continue
		}
		if slices.ContainsFunc(members, func(ours string) bool { return jsondoc.Overlap(ours, theirs) }) {
			return e
		}
	}
	return nil
}
