package commit

import (
	"reflect"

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
			if !ch.Table.Columns[i].JSON || !decided.Decodes(i) && value.Same(decided.Seen.Field(i), ch.Seen.Field(i)) {
				continue
			}
			stored, merged, err := merge(t, &ch.Change, &decided, i)
			if err != nil {
				return err
			}
			if ch.documents == nil {
				ch.documents = map[int][]byte{}
			}
			if ch.documents[i] = merged; !document.Same(stored, merged, nil) {
				ch.edited = append(ch.edited, i)
			}
		}
	}
	return nil
}

// merge returns a document of a locked row, as it is stored and with what a decision did to it.
func merge(t *session.Txn, ch, decided *row.Change, i int) (stored, merged []byte, _ error) {
	texts, err := t.Peek(i, ch.Ref)
	if err != nil {
		return nil, nil, err
	}
	if merged, err = document.Merge(texts[0], ch.Seen.Field(i), decided.Seen.Field(i), decided.Proposed.Field(i)); err != nil {
		return nil, nil, failure.Invalid("column %q of %s: %v", ch.Table.Columns[i].Name, ch.Ref, err)
	}
	return texts[0], merged, nil
}

// A swap puts a merged document among the arguments of an update that is wired by hand.
type swap struct {
	column int
	own    reflect.Value // as its Go type has it
	merged []byte
	made   int
}

// queueWrite queues a write of a row that leaves its documents whole. An update that is wired
// by hand assigns all of them, changed or not, as their Go types have them.
func queueWrite(t *session.Txn, ch *row.Change, how driver.Statement, then func(returned reflect.Value, found bool) error) error {
	swaps, err := swapsOf(t, ch)
	if err != nil {
		return err
	} else if swaps == nil {
		t.Write(ch, how, then)
		return nil
	}
	how.Document = func(arg any) (merged []byte) {
		for _, s := range swaps {
			if document.Carries(arg, s.own) {
				merged = s.merged
				s.made++
			}
		}
		return merged
	}
	t.Write(ch, how, func(returned reflect.Value, found bool) error {
		for _, s := range swaps {
			if s.made != 1 {
				return failure.Invalid("the update of %s would erase a part of column %q that its Go type lacks, and occ cannot tell "+
					"which argument holds it: pass the field as it is, give it the type json.RawMessage, or generate the table",
					ch.Ref, ch.Table.Columns[s.column].Name)
			}
		}
		return then(returned, found)
	})
	return nil
}

func swapsOf(t *session.Txn, ch *row.Change) (swaps []*swap, _ error) {
	if ch.Table.Generated() || ch.Op == row.Delete {
		return nil, nil
	}
	for _, i := range ch.Table.Spec.Writes {
		if !ch.Table.Columns[i].JSON || !document.Typed(ch.Seen.Field(i)) {
			continue
		}
		stored, merged, err := merge(t, ch, ch, i)
		if err != nil {
			return nil, err
		}
		if merged != nil && document.Drops(stored, ch.Seen.Field(i)) {
			swaps = append(swaps, &swap{column: i, own: ch.Proposed.Field(i), merged: merged})
		}
	}
	return swaps, nil
}
