package jsondoc

import (
	"iter"
	"strings"
)

// A node is a value in a document. A nil node is one that is absent.
type node struct {
	id       int    // equal for equal values from one parser
	kind     byte   // the first byte of its JSON, or notJSON
	name     string // of a member
	parent   *node
	children []*node

	// Together, all the text between the commas or brackets around the value.
	before, text, after []byte
	offset              int // of text in the document
}

// notJSON is the kind of a document that cannot be parsed.
const notJSON = 0

// same reports whether two values from one parser are equal, or both absent.
func same(a, b *node) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.id == b.id
}

func (n *node) is(kind byte) bool { return n != nil && n.kind == kind }

func (n *node) isNull() bool { return n.is('n') }

func (n *node) isContainer() bool { return n.is('{') || n.is('[') }

func (n *node) isNumber() bool { return n != nil && strings.IndexByte("-0123456789", n.kind) >= 0 }

// zero reports whether omitempty leaves a value out.
func (n *node) zero() bool {
	switch {
	case n.isContainer():
		return len(n.children) == 0
	case n.isNumber():
		return scalar(string(n.text)) == "0"
	}
	return n.isNull() || n.is('f') || string(n.text) == `""`
}

// members returns an object's members. Of two with one name, Go reads the last.
func (n *node) members() map[string]*node {
	if !n.is('{') {
		return nil
	}
	members := make(map[string]*node, len(n.children))
	for _, m := range n.children {
		members[m.name] = m
	}
	return members
}

// identifier returns an object's member "id", if it has one that is not empty.
func (n *node) identifier() *node {
	if !n.is('{') {
		return nil
	}
	for _, m := range n.children {
		if strings.EqualFold(m.name, "id") && !m.zero() {
			return m
		}
	}
	return nil
}

// pairChildren yields each child of a value with its counterpart in another value, which may be nil.
// The counterpart is the element at the same index, or the member of the same name, or else nil. Like
// encoding/json, it prefers the exact name, and otherwise ignores letter case.
func (n *node) pairChildren(other *node) iter.Seq2[*node, *node] {
	return func(yield func(child, counterpart *node) bool) {
		exact := other.members()
		folded := map[string]*node{}
		if other.is('{') {
			for _, m := range other.children {
				folded[fold(m.name)] = m
			}
		}
		for i, child := range n.children {
			var counterpart *node
			switch {
			case n.is('{') && exact[child.name] != nil:
				counterpart = exact[child.name]
			case n.is('{'):
				counterpart = folded[fold(child.name)]
			case other.is('[') && i < len(other.children):
				counterpart = other.children[i]
			}
			if !yield(child, counterpart) {
				return
			}
		}
	}
}

// differences yields each value within a that differs from its counterpart in b, with that
// counterpart or nil. A value comes before its children.
func differences(a, b *node) iter.Seq2[*node, *node] {
	return func(yield func(a, b *node) bool) { yieldDifferences(a, b, yield) }
}

func yieldDifferences(a, b *node, yield func(a, b *node) bool) (more bool) {
	if a == nil || same(a, b) {
		return true
	}
	if !yield(a, b) {
		return false
	}
	for child, counterpart := range a.pairChildren(b) {
		if !yieldDifferences(child, counterpart, yield) {
			return false
		}
	}
	return true
}
