package document

import (
	"cmp"
	"fmt"
	"reflect"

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
		return text, !v.IsNil() && decodes(v.Elem().Type()), nil
	}
	return text, decodes(v.Type()), nil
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
	want, unreadable := value.FromJSON(own, current.Type())
	got, misread := value.FromJSON(merged, current.Type())
	if unreadable == nil && (misread != nil || !alike(got, want)) {
		merged = own
	}
	return merged, nil
}

// Typed reports whether a column's addressable value is a document that its Go type decodes.
func Typed(v reflect.Value) bool {
	text, typed, _ := Text(v)
	return typed && text != nil
}

// Drops reports whether a stored document has anything that the value read from it lacks.
func Drops(stored []byte, read reflect.Value) bool {
	own, _, _ := Text(read)
	both, err := Apply(own, []byte("{}"), stored)
	return err != nil || !Same(both, own, nil)
}

// Carries reports whether an argument of a query is a column's addressable value, or its JSON.
func Carries(arg any, v reflect.Value) bool {
	given := reflect.ValueOf(&arg).Elem()
	if reflect.TypeOf(arg) == v.Type() { // whose text need not be the same twice
		return value.Same(value.Addressable(given.Elem()), v)
	}
	sent, err1 := value.JSON(given)
	own, err2 := value.JSON(v)
	return err1 == nil && err2 == nil && Same(sent, own, nil)
}

func alike(a, b reflect.Value) bool {
	if value.Same(a, b) {
		return true
	}
	x, err1 := value.JSON(a)
	y, err2 := value.JSON(b)
	return err1 == nil && err2 == nil && Same(x, y, nil)
}

func decodes(t reflect.Type) bool {
	switch {
	case t.Kind() == reflect.Pointer:
		return decodes(t.Elem())
	case value.Wraps(t):
		return decodes(t.Field(0).Type)
	}
	return !value.IsText(t)
}
