package revert

import (
	"context"
	"maps"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// assess returns the changes that revert an operation, or else the verdict that says why none do.
func (r *run) assess(ctx context.Context, s session.Session, op *Operation) (*undo, *Verdict, error) {
	u := newUndo()
	for _, w := range op.Writes {
		tr := r.trails[nameOf(w.Row)]
		e, err := tr.seek(ctx, s, op.Commit, w.ID)
		if err != nil {
			return nil, nil, err
		}
		if e == nil || e.CommitID() != op.Commit {
			return nil, pruned(tr.ref), nil
		}
		if revert := tr.later.revertOf(op.Commit); revert != nil {
			return nil, verdict(AlreadyDone, "it has been reverted").by(revert), nil
		}

		state, writtenAgain := u.after[tr]
		if !writtenAgain {
			state = rowState{tr.current, maps.Clone(tr.documents)}
		}
		a := &assessment{session: s, ref: tr.ref, later: tr.later, highest: tr.highest, entry: e, rowState: state}
		change, obstacle, err := a.undo(ctx)
		if obstacle != nil || err != nil {
			return nil, obstacle, err
		}
		tr.later.noteDerived(e) // for the commit's earlier entries on the row
		if change.Writes() {
			u.add(tr, change)
			u.after[tr] = rowState{change.Proposed, a.documents}
		}
	}
	u.finish()
	if !slices.ContainsFunc(u.changes, func(ch row.Change) bool { return ch.SubjectToRules() }) {
		return nil, verdict(NotKept, "it has left nothing to undo but what its statements and triggers did"), nil
	}
	obstacle, err := r.noteReferrers(ctx, s, u)
	if obstacle != nil || err != nil {
		return nil, obstacle, err
	}
	return u, nil, nil
}

// An assessment is that of one entry, on its row as that is now.
type assessment struct {
	session session.Session
	ref     row.Ref
	later   *laterWrites
	highest int64
	entry   *auditlog.Entry
	rowState
}

// undo returns the change that undoes the entry, or what is in its way.
func (a *assessment) undo(ctx context.Context) (row.Change, *Verdict, error) {
	ch := row.Change{Ref: a.ref, Seen: a.current, Proposed: a.current, Touches: a.entry.AskedToTouch && a.current.IsValid()}
	if !changesValues(a.entry) {
		ch.SetColumns(nil)
		return ch, nil, nil
	}
	if a.entry.Kept == nil {
		return ch, notKept(a.ref, a.entry), nil
	}
	if obstacle := a.checkIsSameRow(); obstacle != nil {
		return ch, obstacle, nil
	}
	values, fits := decode(a.ref.Table, a.entry)
	if !fits {
		return ch, verdict(NotKept, "the columns of %s are no longer those that were kept", a.ref.Table.Name), nil
	}
	switch row.Op(a.entry.Operation) {
	case row.Insert:
		return a.undoInsert(ctx, values)
	case row.Delete:
		return a.undoDelete(values)
	default:
		return a.undoUpdate(ctx, ch, values)
	}
}

// checkIsSameRow makes sure that the key has the row that the entry has left, or none if that was deleted.
func (a *assessment) checkIsSameRow() *Verdict {
	end := a.later.end()
	wasDeleted := a.entry.Operation == string(row.Delete)
	switch {
	case !wasDeleted && !a.current.IsValid():
		return verdict(Changed, "%s has been deleted since", a.ref).by(end)
	case end != nil, wasDeleted && a.current.IsValid():
		return verdict(Recreated, "another row has had the key of %s since, or may have", a.ref).by(end)
	}
	return nil
}

func (a *assessment) changed(by *auditlog.Entry, columns ...string) *Verdict {
	return verdict(Changed, "%s has been changed since", a.ref).by(by, columns...)
}

// undoInsert deletes the row, unless somebody has written it since.
func (a *assessment) undoInsert(ctx context.Context, values []value) (row.Change, *Verdict, error) {
	t := a.ref.Table
	ch := row.Change{Ref: a.ref, Op: row.Delete, Seen: a.current, Restore: new(row.Restore)}
	if writer := a.later.uses.standing(); writer != nil {
		return ch, a.changed(writer, writer.Columns...), nil
	}
	if t.Delete == nil {
		return ch, verdict(Refused, "the table %s has no query to delete with", t.Name), nil
	}
	if a.later.incomplete && !isWholeRow(t, values) {
		return ch, a.changed(a.later.outside), nil
	}
	for _, v := range values {
		isTimeOfLastWrite := a.later.derived[v.Name] && t.IsTimeColumn(v.column)
		if isTimeOfLastWrite || a.isAsLogged(&v) {
			continue
		}
		stillHolds, err := a.holdsWritten(ctx, &v)
		if !stillHolds {
			return ch, a.changed(a.later.outside, v.Name), err
		}
	}
	return ch, nil, nil
}

// undoDelete inserts the row again, above every version that its key has had.
func (a *assessment) undoDelete(values []value) (row.Change, *Verdict, error) {
	t := a.ref.Table
	if a.entry.Kept.Partial || !isWholeRow(t, values) {
		return row.Change{}, verdict(NotKept, "not every column of %s was kept", a.ref), nil
	}
	version := max(a.highest, a.entry.VersionBefore) + 1
	restore := &row.Restore{Columns: []int{t.Spec.Version}, Values: []any{version}}
	a.documents = nil
	for _, v := range values {
		if !v.Derived {
			a.addTo(restore, &v)
		}
	}
	proposed := t.WithVersion(wholeRow(t, a.entry, values), version)
	return row.Change{Ref: a.ref, Op: row.Insert, Proposed: proposed, Restore: restore}, nil, nil
}

// undoUpdate restores the columns that the write itself has assigned.
func (a *assessment) undoUpdate(ctx context.Context, ch row.Change, values []value) (row.Change, *Verdict, error) {
	restore := new(row.Restore)
	ch.Proposed = govalue.Addressable(a.current)
	for _, v := range values {
		if v.Derived {
			continue
		}
		if !a.ref.Table.Columns[v.column].Writable {
			return ch, verdict(NotKept, "a column of %s that it wrote can no longer be written", a.ref.Table.Name).by(nil, v.Name), nil
		}
		restored, obstacle, err := a.restoreColumn(ctx, v)
		if obstacle != nil || err != nil {
			return ch, obstacle, err
		}
		a.addTo(restore, &restored)
		ch.Proposed.Field(v.column).Set(restored.old)
	}
	ch.SetColumns(restore.Columns)
	if ch.Op == row.Update {
		ch.Restore = restore
	}
	return ch, nil, nil
}

// addTo has a revert store a column's old value.
func (a *assessment) addTo(restore *row.Restore, v *value) {
	restore.Set(v.column, v.exact)
	if !a.mayKnowOnlyPart(v) {
		return
	}
	text, _ := v.oldDocument()
	if a.ref.Table.Catalog.Columns[v.column].HoldsDocuments() { // whose exact value is no JSON
		text, _, _ = jsondoc.Text(v.old)
	}
	a.noteDocument(v.column, text)
}

// restoreColumn returns what to store in one column. That is its old value or, if others have changed
// other members of its document, the document with only the write's own changes undone.
func (a *assessment) restoreColumn(ctx context.Context, v value) (value, *Verdict, error) {
	t := a.ref.Table
	if writer := a.later.writerOf(v.Name, v.changedMembers(t)); writer != nil {
		return v, a.changed(writer, v.Name), nil
	}
	otherMembersWriter := a.later.writerOf(v.Name, wholeColumn)
	if otherMembersWriter == nil && a.isAsLogged(&v) {
		return v, nil, nil
	}
	stillHolds, err := a.holdsWritten(ctx, &v)
	if stillHolds || err != nil {
		return v, nil, err
	}

	obstacle := a.changed(a.later.outside, v.Name)
	old, isText := v.oldDocument()
	if !t.Columns[v.column].JSON || !isText {
		return v, obstacle, nil
	}
	current, err := a.document(ctx, &v)
	if err != nil {
		return v, nil, err
	}
	written := v.writtenDocument()
	if jsondoc.Collide(written, old, current) {
		return v, obstacle, nil
	}
	merged, unmergeable := jsondoc.Apply(current, written, old)
	if unmergeable != nil || merged == nil {
		return v, obstacle, nil //nolint:nilerr // the verdict says it
	}
	return v.withDocument(merged), nil, nil
}

// isAsLogged reports whether the entries have every write since, and a column's value agrees with them. It
// may not, since a migration can change values and leave the versions alone.
func (a *assessment) isAsLogged(v *value) bool {
	if a.later.incomplete {
		return false
	}
	t := a.ref.Table
	mayBeTimeOfRevert := t.Catalog.HasTriggers && t.IsTimeColumn(v.column)
	isSetByTriggers := a.later.derived[v.Name] || mayBeTimeOfRevert
	return isSetByTriggers || govalue.Same(a.current.Field(v.column), v.written)
}

// holdsWritten reports whether a column still has the value that the entry's write gave it.
func (a *assessment) holdsWritten(ctx context.Context, v *value) (bool, error) {
	isDocument := a.ref.Table.Columns[v.column].JSON
	if !isDocument && !govalue.Same(a.current.Field(v.column), v.written) {
		return false, nil
	}
	if !isDocument && !a.mayKnowOnlyPart(v) {
		return true, nil
	}
	current, err := a.document(ctx, v)
	return err == nil && jsondoc.Same(current, v.writtenDocument(), nil), err
}

// mayKnowOnlyPart reports whether a column's Go value may lack some of its document.
func (a *assessment) mayKnowOnlyPart(v *value) bool {
	t := a.ref.Table
	if t.Columns[v.column].JSON {
		return jsondoc.Decodes(t.Spec.Types[v.column])
	}
	return v.Document != nil || a.current.IsValid() && t.IsPartialDocument(a.current, v.column)
}

// document returns the text that a column has now.
func (a *assessment) document(ctx context.Context, v *value) ([]byte, error) {
	if !a.mayKnowOnlyPart(v) {
		text, _, err := jsondoc.Text(a.current.Field(v.column))
		return text, err
	}
	if text, isKnown := a.documents[v.column]; isKnown {
		return text, nil
	}
	// If the row has been written since it was read, this text is newer. The commit then finds a conflict.
	var texts [][]byte
	err := a.session.Do(ctx, driver.Read, func(t *session.Txn) (err error) {
		texts, err = t.ReadText(v.column, a.ref)
		return err
	})
	if err != nil {
		return nil, err
	}
	a.noteDocument(v.column, texts[0])
	return texts[0], nil
}

func (a *assessment) noteDocument(column int, text []byte) {
	if a.documents == nil {
		a.documents = map[int][]byte{}
	}
	a.documents[column] = text
}
