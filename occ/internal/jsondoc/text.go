package jsondoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/occkit/occkit/occ/internal/govalue"
)

// Text returns the JSON that a driver makes of a column's addressable value, which it
// may share memory with. typed reports that the Go type decodes the document, and so
// may have dropped members or rounded numbers.
func Text(v reflect.Value) (text []byte, typed bool, err error) {
	if text, err = govalue.JSON(v); err != nil {
		return nil, false, fmt.Errorf("a value of type %s cannot be written as JSON", v.Type())
	}
	if v.Kind() == reflect.Interface {
		return text, !v.IsNil() && Decodes(v.Elem().Type()), nil
	}
	return text, Decodes(v.Type()), nil
}

// Merge returns the text to store in a JSON column, once a caller has changed the column's Go value from
// base to ours. Stored is the column's text now, and current is that text decoded, which differs from
// base if another writer has come between. All three values must be addressable.
//
// It is [Apply] for a Go type that may know only a part of the document, and returns [ErrAmbiguous]
// rather than lose or misplace the rest. If the type could not read the merged text, as one that
// encrypts cannot, the result is the whole document as the type writes it.
func Merge(stored []byte, current, base, ours reflect.Value) ([]byte, error) {
	currentText, typed, err1 := Text(current)
	baseText, _, err2 := Text(base)
	ourText, _, err3 := Text(ours)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	if !typed {
		return Apply(stored, baseText, ourText)
	}

	m := merger{codec: codecOf(current.Type())}
	merged, err := m.apply(stored, baseText, ourText)
	if err != nil {
		return nil, err
	}
	// This is what the type would write by itself: the caller's change, on top of any other writer's.
	unmerged := ourText
	if !govalue.Same(current, base) {
		unmerged, err = Apply(currentText, baseText, ourText)
		if err != nil {
			return nil, err
		}
	}
	if misreads(current.Type(), merged, unmerged) {
		if err := m.codec.checkRewrite(stored, currentText); err != nil {
			return nil, err
		}
		return unmerged, nil
	}
	if m.ambiguous {
		return nil, ErrAmbiguous
	}
	return merged, nil
}

// checkRewrite checks that a type may write its own document in the place of a stored one, for
// which it writes base. It has to if it would misread a mixture of the two, as one does that
// encrypts with a newer key. That must not cost a member which the type does not have.
func (c *codec) checkRewrite(stored, base []byte) error {
	var p parser
	if c.unknownMember(p.parse(stored), p.parse(base)) != nil {
		return ErrAmbiguous
	}
	return nil
}

// Typed reports whether a column's addressable value may have been decoded from a document.
// That it would be written as NULL does not tell, since a type may write its zero value so.
func Typed(v reflect.Value) bool {
	_, typed, _ := Text(v)
	return typed && !govalue.IsNil(v)
}

// Structured reports whether a column's addressable value is written as a JSON object or array,
// or may have been read from one of which its type knows nothing, and is now written as NULL.
func Structured(v reflect.Value) bool {
	text, typed, _ := Text(v)
	if typed && text == nil && !govalue.IsNil(v) {
		return readsDocuments(v.Type())
	}
	text = bytes.TrimSpace(text)
	opens := bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("["))
	return typed && opens && json.Valid(text)
}

func readsDocuments(t reflect.Type) bool {
	_, notAnObject := govalue.FromJSON([]byte(`{}`), t)
	_, notAnArray := govalue.FromJSON([]byte(`[]`), t)
	return notAnObject == nil || notAnArray == nil
}

// DecodesElements reports whether the Go type of an SQL array of documents decodes them.
func DecodesElements(t reflect.Type) bool {
	for t.Kind() == reflect.Slice && !govalue.IsText(t) {
		t = t.Elem()
	}
	return Decodes(t)
}

// CheckElements returns [ErrAmbiguous] if an SQL array of documents, given as a JSON array, has
// something that its Go type would drop. Such an array is written as the type has it, with no merge.
func CheckElements(stored []byte, t reflect.Type) error {
	if stored == nil {
		return nil
	}
	c := marshalingCodecOf(t)
	written, err := c.rewrite(stored)
	var p parser
	if err == nil && c.loses(p.parse(stored), p.parse(written)) {
		return ErrAmbiguous
	}
	return nil
}

// Restore returns written with what it has lost of stored by passing through a Go type, or nil
// if written should stand as it is. Like [Merge], it may return [ErrAmbiguous].
func Restore(stored, written []byte, t reflect.Type) ([]byte, error) {
	if stored == nil {
		return nil, nil
	}
	m := merger{codec: codecOf(t)}
	base, readErr := m.codec.rewrite(stored)
	whole, mergeErr := m.apply(stored, base, written)
	if readErr != nil || mergeErr != nil {
		return nil, nil //nolint:nilerr // the column holds no document of this type, so there is none to restore
	}
	if written != nil && misreads(t, whole, written) {
		return nil, m.codec.checkRewrite(stored, base)
	}
	if m.ambiguous && m.codec.couldHaveWritten(written) {
		return nil, ErrAmbiguous
	}
	var p parser
	if p.parse(written).covers(p.parse(whole)) { // nothing was lost
		return nil, nil
	}
	return whole, nil
}

// couldHaveWritten reports whether a document has only what the type keeps. If it has more, the
// service's own SQL made it, and has itself put the unknown members where they belong.
func (c *codec) couldHaveWritten(text []byte) bool {
	rewritten, err := c.rewrite(text)
	var p parser
	return err != nil || !c.loses(p.parse(text), p.parse(rewritten))
}

// covers reports whether a value has all that another has.
func (n *node) covers(other *node) bool {
	for theirs, ours := range differences(other, n) {
		objects := theirs.is('{') && ours.is('{')
		arrays := theirs.is('[') && ours.is('[') && len(theirs.children) == len(ours.children)
		if !objects && !arrays {
			return false
		}
	}
	return true
}

// misreads reports whether a type reads a merged document otherwise than its own.
func misreads(t reflect.Type, merged, own []byte) bool {
	want, unreadable := govalue.FromJSON(own, t)
	got, misread := govalue.FromJSON(merged, t)
	return unreadable == nil && (misread != nil || !Alike(got, want))
}

// Alike reports whether two addressable values of a column are one document.
func Alike(a, b reflect.Value) bool {
	if govalue.Same(a, b) {
		return true
	}
	x, err1 := govalue.JSON(a)
	y, err2 := govalue.JSON(b)
	return err1 == nil && err2 == nil && Same(x, y, nil)
}

// Decodes reports whether a Go type is anything but the very text of its column.
func Decodes(t reflect.Type) bool {
	switch {
	case t.Kind() == reflect.Pointer:
		return Decodes(t.Elem())
	case govalue.Wraps(t):
		return Decodes(t.Field(0).Type)
	}
	return !govalue.IsText(t)
}
