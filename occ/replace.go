package occ

import (
	"context"
	"reflect"
	"sync"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// ReplaceDocument says, from inside a decision, that a JSON document is to be stored exactly as
// its Go type has it when the decision returns. Otherwise occ writes only what the decision
// changed, and keeps the members of the stored document that the type does not have.
//
// Column is the address of the document's field in the row that the decision was given or, in a
// [Work], has got. With any other address the call ends with [ErrInvalid].
//
//	report.Doc = Doc{}
//	occ.ReplaceDocument(ctx, &report.Doc)
//
// The decision then depends on the whole of the old document, whatever [DependsOn] names, and is
// never merged with another's change to it. A write that waits for review is approved as a
// replacement. Outside a decision, ReplaceDocument does nothing.
func ReplaceDocument(ctx context.Context, column any) {
	if d := decisionFrom(ctx); d != nil {
		d.replaced.add(column)
	}
}

// replacements are the documents that one run of a decision replaces.
type replacements struct {
	mu     sync.Mutex
	fields map[address]bool
}

// An address is a pointer with its type, which tells a struct from its first field.
type address struct {
	pointer any // nil for a value that is no pointer
	reflect.Type
}

func addressOf(field any) address {
	t := reflect.TypeOf(field)
	if t == nil || t.Kind() != reflect.Pointer {
		return address{Type: t}
	}
	return address{field, t}
}

func (r *replacements) add(field any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fields == nil {
		r.fields = map[address]bool{}
	}
	r.fields[addressOf(field)] = true
}

// mark tells each change which of its columns the decision has replaced.
func (r *replacements) mark(changes ...*row.Change) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fields == nil {
		return nil
	}
	for _, ch := range changes {
		if !ch.Proposed.IsValid() {
			continue
		}
		for i := range ch.Table.Columns {
			field := addressOf(ch.Proposed.Field(i).Addr().Interface())
			if r.fields[field] {
				ch.Replace(i)
				delete(r.fields, field)
			}
		}
	}
	for stray := range r.fields {
		return failure.Invalid("ReplaceDocument was given a %v that is no column of a row of this decision: "+
			"pass the address of the row's own field, as in &row.Doc", stray.Type)
	}
	return nil
}

// markWork is mark for the rows of a work.
func (r *replacements) markWork(w *Work) error {
	changes := make([]*row.Change, len(w.items))
	for i, it := range w.items {
		changes[i] = &it.Change
	}
	return r.mark(changes...)
}
