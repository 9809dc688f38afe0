package document

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/value"
)

// Text returns the JSON that a driver makes of a column's addressable value, which it
// may share memory with. typed reports that the Go type decodes the document, and so
// may have dropped members or rounded numbers.
func Text(v reflect.Value) (text []byte, typed bool, err error) {
	if text, err = value.JSON(v); err != nil {
		return nil, false, fmt.Errorf("a value of type %s cannot be written as JSON", v.Type())
	}
	if v.Kind() == reflect.Interface {
		return text, !v.IsNil() && Decodes(v.Elem().Type()), nil
	}
	return text, Decodes(v.Type()), nil
}

// Merge is [Apply] for a column's addressable values: current is stored as the driver read
// it, and a decision has changed base to ours.
//
// A type may write another document than it read, say by encrypting it with a newer key.
// It would misread a mixture of the two, and then its own document is the result.
func Merge(stored []byte, current, base, ours reflect.Value) ([]byte, error) {
	now, typed, err1 := Text(current)
	from, _, err2 := Text(base)
	to, _, err3 := Text(ours)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	merged, err := Apply(stored, from, to)
	if err != nil || !typed {
		return merged, err
	}
	own := to
	if !value.Same(current, base) {
		if own, err = Apply(now, from, to); err != nil {
			return nil, err
		}
	}
	if misreads(current.Type(), merged, own) {
		merged = own
	}
	return merged, nil
}

// Typed reports whether a column's addressable value may have been decoded from a document.
// That it would be written as NULL does not tell, since a type may write its zero value so.
func Typed(v reflect.Value) bool {
	_, typed, _ := Text(v)
	return typed && !value.IsNil(v)
}

// Structured reports whether a column's addressable value is written as a JSON object or array.
func Structured(v reflect.Value) bool {
	text, typed, _ := Text(v)
	text = bytes.TrimSpace(text)
	return typed && len(text) > 0 && (text[0] == '{' || text[0] == '[') && json.Valid(text)
}

// Restore returns written with what it has lost of stored by passing through a Go type. It
// returns nil if that is nothing, or if the type would misread the result.
func Restore(stored, written []byte, t reflect.Type) []byte {
	if stored == nil {
		return nil
	}
	read, err1 := value.FromJSON(stored, t)
	base, _, err2 := Text(read)
	whole, err3 := Apply(stored, base, written)
	var p parser
	if cmp.Or(err1, err2, err3) != nil || p.parse(written).covers(p.parse(whole)) || written != nil && misreads(t, whole, written) {
		return nil
	}
	return whole
}

// covers reports whether a value has all that another has.
func (n *node) covers(other *node) bool {
	switch {
	case other == nil || same(n, other):
		return true
	case n.is('[') && other.is('['):
		return slices.EqualFunc(n.children, other.children, (*node).covers)
	case !n.is('{') || !other.is('{'):
		return false
	}
	members, folded := n.members(), map[string]*node{}
	for _, m := range n.children {
		folded[fold(m.name)] = m
	}
	return !slices.ContainsFunc(other.children, func(m *node) bool { return !cmp.Or(members[m.name], folded[fold(m.name)]).covers(m) })
}

// misreads reports whether a type reads a merged document otherwise than its own.
func misreads(t reflect.Type, merged, own []byte) bool {
	want, unreadable := value.FromJSON(own, t)
	got, misread := value.FromJSON(merged, t)
	return unreadable == nil && (misread != nil || !Alike(got, want))
}

// Alike reports whether two addressable values of a column are one document.
func Alike(a, b reflect.Value) bool {
	if value.Same(a, b) {
		return true
	}
	x, err1 := value.JSON(a)
	y, err2 := value.JSON(b)
	return err1 == nil && err2 == nil && Same(x, y, nil)
}

// Decodes reports whether a Go type is anything but the very text of its column.
func Decodes(t reflect.Type) bool {
	switch {
	case t.Kind() == reflect.Pointer:
		return Decodes(t.Elem())
	case value.Wraps(t):
		return Decodes(t.Field(0).Type)
	}
	return !value.IsText(t)
}
