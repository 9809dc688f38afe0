package jsondoc

import (
	"bytes"
	"fmt"
	"reflect"
)

// A DroppedError says which part of a caller's document its Go type does not keep. Its text
// follows the name of the column, and quotes only names that the caller has sent.
type DroppedError struct {
	At     Path
	Reason string
}

func (e *DroppedError) Error() string {
	if len(e.At) == 0 {
		return e.Reason
	}
	return fmt.Sprintf("at %.200q %s", e.At.String(), e.Reason)
}

// CheckKept returns a [DroppedError] if a Go type has dropped a part of a caller's document,
// which encoding/json does in silence. The caller has changed before, which may be nil, to
// sent. The type has read that, and writes kept for it.
func CheckKept(t reflect.Type, before, sent, kept []byte) error {
	var p parser
	document := p.parse(sent)
	c := codecOf(t)
	changed := map[*node]bool{}
	fields := map[field]*node{}
	for n := range differences(document, p.parse(before)) {
		changed[n] = true
		if !n.parent.is('{') {
			continue
		}
		key := field{n.parent, fold(n.name)}
		if other := fields[key]; other != nil && !c.tellsApart(n, other) {
			return &DroppedError{n.path(), fmt.Sprintf("has a member that its type takes for %.64q, which is there too", other.name)}
		}
		fields[key] = n
	}
	for n, written := range differences(document, p.parse(kept)) {
		if !changed[n] {
			continue
		}
		if reason := c.whyDropped(n, written); reason != "" {
			return &DroppedError{n.path(), reason}
		}
	}
	return nil
}

// A field is all the members of an object that a struct would read into one field.
type field struct {
	object *node
	folded string
}

// whyDropped judges a value that a type writes otherwise than it was sent, or not at all. It
// returns "" if that is only the type's spelling, or a member that is left out for being empty.
func (c *codec) whyDropped(sent, written *node) string {
	isMember := sent.parent.is('{')
	isScalarMember := isMember && !sent.isContainer()
	switch {
	case sent.is('"') && !IsUnicode(sent.text), isMember && !IsUnicode(sent.before):
		return "must be valid Unicode, with no half of a surrogate pair"
	case isMember && written == nil && !c.reads(sent):
		return "has a member that its type lacks: keep to the shape that a read shows"
	case written == nil:
		return ""
	case isScalarMember && written.name != sent.name && !c.tellsApart(sent, written):
		return fmt.Sprintf("has a member that its type spells %q", written.name)
	case sent.isNumber() && written.isNumber():
		return "has a number that its type cannot hold exactly"
	case sent.is('[') && written.is('[') && len(sent.children) > len(written.children):
		return "has more elements than its type keeps"
	case sent.isNull() && sent.parent.is('['):
		return "cannot be null"
	case isScalarMember && !c.reads(sent):
		return "has a member that cannot be set"
	}
	return ""
}

// tellsApart reports whether two names that differ only in letter case are two members to the
// type, as the keys of a map are. To a struct they are one field.
func (c *codec) tellsApart(a, b *node) bool {
	value := string(b.text)
	first, _ := c.rewrite(slotAlone(a).fill(value))
	second, _ := c.rewrite(slotAlone(b).fill(value))
	return !bytes.Equal(first, second)
}
