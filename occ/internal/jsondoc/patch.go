package jsondoc

import (
	"bytes"
	"slices"
	"strconv"
)

// The functions of this file take valid JSON.

// Patch applies a JSON Merge Patch (RFC 7396). What it leaves alone keeps its spelling and its order.
func Patch(target, patch []byte) []byte {
	var p parser
	return patcher{}.patch(nil, p.parse(target), p.parse(patch))
}

// PatchKeepingNulls is [Patch], except that a member which the patch removes, and the target does
// not have, is null in the result. So the result has every name that a check should look at.
func PatchKeepingNulls(target, patch []byte) []byte {
	var p parser
	return patcher{keepNulls: true}.patch(nil, p.parse(target), p.parse(patch))
}

type patcher struct{ keepNulls bool }

func (p patcher) patch(out []byte, target, patch *node) []byte {
	if !patch.is('{') {
		return append(out, patch.text...)
	}
	changes, existing := patch.members(), target.members()
	object := openObject(out)
	if target.is('{') {
		for _, m := range target.children {
			change := changes[m.name]
			switch {
			case change == nil:
				object.name(m)
				object.out = append(object.out, m.text...)
			case !change.isNull() && existing[m.name] == m: // of two with one name, only the last stays
				object.name(m)
				object.out = p.patch(object.out, m, change)
			}
		}
	}
	for _, change := range patch.children {
		if existing[change.name] == nil && (!change.isNull() || p.keepNulls) {
			object.name(change)
			object.out = p.patch(object.out, nil, change)
		}
	}
	return object.close()
}

// An objectWriter appends an object to some text.
type objectWriter struct {
	out     []byte
	members int
}

func openObject(out []byte) *objectWriter { return &objectWriter{out: append(out, '{')} }

// name starts a member with another's name, as that is spelled.
func (w *objectWriter) name(member *node) {
	if w.members > 0 {
		w.out = append(w.out, ',')
	}
	w.members++
	w.out = append(w.out, bytes.Trim(member.before, ":"+space)...)
	w.out = append(w.out, ':')
}

func (w *objectWriter) close() []byte { return append(w.out, '}') }

// WithoutNulls returns a patch without its nulls, and without the objects that held nothing
// else. It returns nil if that leaves nothing.
func WithoutNulls(patch []byte) []byte {
	var p parser
	return withoutNulls(p.parse(patch))
}

func withoutNulls(patch *node) []byte {
	if patch.isNull() {
		return nil
	}
	if !patch.is('{') || len(patch.children) == 0 {
		return patch.text
	}
	object := openObject(nil)
	for _, m := range patch.children {
		if text := withoutNulls(m); text != nil {
			object.name(m)
			object.out = append(object.out, text...)
		}
	}
	if object.members == 0 {
		return nil
	}
	return object.close()
}

// Removal returns the patch that removes the member at a path.
func Removal(path Path) []byte {
	var at slot
	for _, name := range path {
		at = at.member(name)
	}
	return at.fill("null")
}

// Remove returns a document without the member at a path. It reports false if the way there
// leads through anything but objects.
func Remove(target []byte, path Path) (_ []byte, ok bool) {
	var p parser
	n := p.parse(target)
	for _, name := range path {
		if n == nil || n.isNull() {
			return target, true
		}
		if !n.is('{') {
			return nil, false
		}
		n = n.members()[name]
	}
	return Patch(target, Removal(path)), true
}

// Erases finds an object or an array that has content, and that a patch would erase by putting
// a value of another kind in its place. Kind is "object" or "array", or empty if there is none.
func Erases(target, patch []byte) (at Path, kind string) {
	var p parser
	erased := erased(p.parse(target), p.parse(patch))
	switch {
	case erased == nil:
		return nil, ""
	case erased.is('{'):
		return erased.path(), "object"
	}
	return erased.path(), "array"
}

func erased(target, patch *node) *node {
	if !target.isContainer() {
		return nil
	}
	if len(target.children) > 0 && target.kind != patch.kind {
		return target
	}
	members := target.members()
	for _, change := range patch.children {
		if found := erased(members[change.name], change); found != nil {
			return found
		}
	}
	return nil
}

// path returns the way to a value. An element goes by its index.
func (n *node) path() (path Path) {
	for ; n.parent != nil; n = n.parent {
		name := n.name
		if n.parent.is('[') {
			name = strconv.Itoa(slices.Index(n.parent.children, n))
		}
		path = append(path, name)
	}
	slices.Reverse(path)
	return path
}
