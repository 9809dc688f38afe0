package commit

import (
	"errors"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// mergeDocuments applies each change to a document to the stored text, where that has
// members which the decision did not see: newer ones, or ones that its Go type lacks.
func (x *transaction) mergeDocuments(t *session.Txn) error {
	for n := range x.Changes {
		decided, ch := &x.Changes[n], &x.results[n]
		for _, i := range ch.Columns {
			moved := ch.Table.Columns[i].JSON && !govalue.Same(decided.Seen.Field(i), ch.Seen.Field(i))
			if !decided.NeedsStoredText(i) && !moved {
				continue
			}
			stored, err := t.ReadText(i, ch.Ref)
			if err != nil {
				return err
			}
			ch.noteStoredText(i, stored[0])
			if err := mergeDocument(decided, ch, i, stored[0]); err != nil {
				return unmergeable(ch.Ref, i, err)
			}
		}
	}
	return nil
}

// mergeDocument works out the text to store in one column. Decided is the change as the
// decision made it, and ch is the same change on the row as it is now.
func mergeDocument(decided *row.Change, ch *Result, i int, stored []byte) error {
	own, _, err := jsondoc.Text(ch.Proposed.Field(i))
	if err != nil {
		return err
	}
	var merged []byte
	switch {
	case slices.Contains(ch.Replaces, i):
		if !jsondoc.Same(stored, own, nil) {
			ch.edited = append(ch.edited, i)
		}
		return nil
	case ch.Table.Catalog.Columns[i].HoldsDocuments():
		return jsondoc.CheckElements(stored, ch.Table.Spec.Types[i])
	case ch.Table.Columns[i].JSON:
		merged, err = jsondoc.Merge(stored, ch.Seen.Field(i), decided.Seen.Field(i), decided.Proposed.Field(i))
	default: // a text column stays as its type spells it, unless that would lose something
		merged, err = jsondoc.Restore(stored, own, ch.Table.Spec.Types[i])
		if merged == nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	if ch.documents == nil {
		ch.documents = map[int][]byte{}
	}
	ch.documents[i] = merged
	if !jsondoc.Same(stored, merged, nil) {
		ch.edited = append(ch.edited, i)
	}
	return nil
}

// unmergeable is the error of a change that cannot be merged into a column's document.
func unmergeable(ref row.Ref, i int, cause error) error {
	column := ref.Table.Columns[i].Name
	if !errors.Is(cause, jsondoc.ErrAmbiguous) {
		return failure.Invalid("column %q of %s: %v", column, ref, cause)
	}
	toKeep := `add them to the type, or give each element of an array an "id"`
	if ref.Table.Catalog.Columns[i].HoldsDocuments() {
		toKeep = "add them to the type"
	}
	return &jsondoc.AmbiguousError{Table: ref.Table.Name, Column: column, Err: failure.Invalid(
		"column %q of %s: %v. To keep them, %s. To store the document without them, call occ.ReplaceDocument in the decision",
		column, ref, cause, toKeep)}
}

// A storedDocument is a document as it is stored.
type storedDocument struct {
	column int
	json   []byte
}

// documentsAtRisk returns the documents that an update which is wired by hand is about to write as
// their Go types have them, whether or not the decision changed them.
func documentsAtRisk(t *session.Txn, ch *row.Change) (documents []storedDocument, _ error) {
	if ch.Table.Generated() || ch.Op == row.Delete {
		return nil, nil
	}
	for _, i := range ch.Table.Spec.Writes {
		if !ch.Table.IsPartialDocument(ch.Seen, i) || slices.Contains(ch.Replaces, i) {
			continue
		}
		stored, err := t.ReadText(i, ch.Ref)
		if err != nil {
			return nil, err
		}
		if !ch.Table.Catalog.Columns[i].HoldsDocuments() {
			documents = append(documents, storedDocument{i, stored[0]})
		} else if err := jsondoc.CheckElements(stored[0], ch.Table.Spec.Types[i]); err != nil {
			return nil, unmergeable(ch.Ref, i, err)
		}
	}
	return documents, nil
}

// restore puts back the members that such an update has dropped from those documents.
func (x *transaction) restore(t *session.Txn, ref row.Ref, documents []storedDocument) error {
	for _, before := range documents {
		if err := x.restoreDocument(t, ref, before); err != nil {
			return err
		}
	}
	return nil
}

func (x *transaction) restoreDocument(t *session.Txn, ref row.Ref, before storedDocument) error {
	column := before.column
	written, err := t.ReadText(column, ref)
	if err != nil {
		return err
	}
	whole, err := jsondoc.Restore(before.json, written[0], ref.Table.Spec.Types[column])
	if err != nil {
		return unmergeable(ref, column, err)
	}
	if whole == nil { // nothing was dropped
		return nil
	}

	asWritten, err := t.Get(x.ctx, ref, driver.Statement{})
	if err != nil || !asWritten.IsValid() {
		return err
	}
	t.WriteDocument(ref, asWritten, column, whole)
	if err := t.Flush(); err != nil {
		return err
	}
	asRestored, err := t.Get(x.ctx, ref, driver.Statement{})
	if err != nil || !asRestored.IsValid() {
		return err
	}
	// If the service's own get sees a difference, it does know those members, and they were dropped on purpose.
	if !jsondoc.Alike(asRestored.Field(column), asWritten.Field(column)) {
		t.WriteDocument(ref, asRestored, column, written[0])
	}
	return nil
}
