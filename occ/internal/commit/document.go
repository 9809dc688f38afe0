package commit

import (
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/document"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/value"
)

// mergeDocuments applies each change to a document to the stored text, where that has
// members which the decision did not see: newer ones, or ones that its Go type lacks.
func (s *send) mergeDocuments(t *session.Txn) error {
	for n, decided := range s.Changes {
		ch := &s.changes[n]
		for _, i := range ch.Columns {
			declared := ch.Table.Columns[i].JSON
			if !decided.Decodes(i) && (!declared || value.Same(decided.Seen.Field(i), ch.Seen.Field(i))) {
				continue
			}
			stored, err := t.Peek(i, ch.Ref)
			if err != nil {
				return err
			}
			var merged []byte
			if !declared { // text is left as its type spells it, unless that would lose something
				own, _, _ := document.Text(ch.Proposed.Field(i))
				if merged = document.Restore(stored[0], own, ch.Table.Spec.Types[i]); merged == nil {
					continue
				}
			} else if merged, err = document.Merge(stored[0], ch.Seen.Field(i), decided.Seen.Field(i), decided.Proposed.Field(i)); err != nil {
				return failure.Invalid("column %q of %s: %v", ch.Table.Columns[i].Name, ch.Ref, err)
			}
			if ch.documents == nil {
				ch.documents = map[int][]byte{}
			}
			if ch.documents[i] = merged; !document.Same(stored[0], merged, nil) {
				ch.edited = append(ch.edited, i)
			}
		}
	}
	return nil
}

// A text is a document as it is stored.
type text struct {
	column int
	json   []byte
}

// endangered returns the documents that an update which is wired by hand is about to write as
// their Go types have them, whether or not the decision changed them.
func endangered(t *session.Txn, ch *row.Change) (documents []text, _ error) {
	if ch.Table.Generated() || ch.Op == row.Delete {
		return nil, nil
	}
	for _, i := range ch.Table.Spec.Writes {
		if ch.Table.Partial(ch.Seen, i) {
			stored, err := t.Peek(i, ch.Ref)
			if err != nil {
				return nil, err
			}
			documents = append(documents, text{i, stored[0]})
		}
	}
	return documents, nil
}

// restore puts back what such an update has dropped from them.
func (s *send) restore(t *session.Txn, ref row.Ref, documents []text) error {
	for _, was := range documents {
		i := was.column
		written, err := t.Peek(i, ref)
		if err != nil {
			return err
		}
		whole := document.Restore(was.json, written[0], ref.Table.Spec.Types[i])
		if whole == nil {
			continue
		}
		meant, err := t.Get(s.Context, ref, driver.Statement{})
		if err != nil || !meant.IsValid() {
			return err
		}
		t.Put(ref, meant, i, whole)
		if err := t.Flush(); err != nil {
			return err
		}
		// The service's own get may know more of the document than the type shows.
		got, err := t.Get(s.Context, ref, driver.Statement{})
		if err != nil || !got.IsValid() {
			return err
		}
		if !document.Alike(got.Field(i), meant.Field(i)) {
			t.Put(ref, got, i, written[0])
		}
	}
	return nil
}
