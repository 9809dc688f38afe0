package jsondoc

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"
)

// A Path leads to a value in a document, by the names of members. The empty path
// leads to the whole document.
type Path []string

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// ParsePath reads a JSON Pointer (RFC 6901), such as "/summary/text".
func ParsePath(pointer string) (Path, error) {
	switch {
	case pointer == "":
		return nil, nil
	case pointer[0] != '/':
		return nil, errors.New(`a JSON Pointer must start with "/"`)
	case strings.Count(pointer, "~") != strings.Count(pointer, "~0")+strings.Count(pointer, "~1"):
		return nil, errors.New(`in a JSON Pointer, write "~0" for "~" and "~1" for a "/" in a name`)
	}
	path := strings.Split(pointer[1:], "/")
	for i, name := range path {
		path[i] = unescape.Replace(name)
	}
	return path, nil
}

var escape = strings.NewReplacer("~", "~0", "/", "~1")

// String returns the path as a JSON Pointer.
func (p Path) String() string {
	var pointer strings.Builder
	for _, name := range p {
		pointer.WriteString("/" + escape.Replace(name))
	}
	return pointer.String()
}

// Same reports whether two documents have the same value at a path, or both none.
// The order of members, whitespace and the spelling of numbers and strings do not
// count. A path into an array stands for the whole array. Since Go reads a member
// into a field in any letter case, a name in the path stands for it in any case.
func Same(a, b []byte, at Path) bool {
	if sameText(a, b) {
		return true
	}
	var p parser
	return slices.Equal(p.parse(a).find(at, true, nil), p.parse(b).find(at, true, nil))
}

// Identical is [Same] for two whole documents, except that the spelling of a number counts.
func Identical(a, b []byte) bool {
	if sameText(a, b) {
		return true
	}
	p := parser{literalNumbers: true}
	return same(p.parse(a), p.parse(b))
}

// sameText is bytes.Equal, except that nil, which is SQL's NULL, differs from empty text.
func sameText(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// has reports whether a document has a value at a path, in any letter case.
func has(text []byte, at Path) bool {
	var p parser
	return p.parse(text).find(at, true, nil) != nil
}

// A match is a value that a path stands for.
type match struct {
	id    int
	rest  int  // of the path, if an array ended it
	exact bool // the names have the path's letter case
}

// find appends the values that a path stands for below n. Exact says that the way to n had the path's
// own letter case.
func (n *node) find(path Path, exact bool, found []match) []match {
	switch {
	case n == nil:
	case len(path) == 0, n.is('['), n.is(notJSON):
		return append(found, match{n.id, len(path), exact})
	case n.is('{'):
		for _, m := range n.children {
			if strings.EqualFold(m.name, path[0]) {
				found = m.find(path[1:], exact && m.name == path[0], found)
			}
		}
	}
	return found
}

// Collide reports whether two changes to base cannot both stand: both changed one
// member, even to the same value, or one changed what the other removed or replaced.
// An object that gets another "id" is replaced.
// Names that differ only in letter case may be one field to Go, and count as one member.
func Collide(base, ours, theirs []byte) bool {
	var p parser
	return collide(p.parse(base), p.parse(ours), p.parse(theirs))
}

func collide(base, ours, theirs *node) bool {
	if same(base, ours) || same(base, theirs) {
		return false
	}
	if !base.hasDistinctMembers() || !ours.hasDistinctMembers() || !theirs.hasDistinctMembers() {
		return true
	}
	if !same(base.identifier(), ours.identifier()) || !same(base.identifier(), theirs.identifier()) {
		return true
	}
	was, our, their := base.members(), ours.members(), theirs.members()
	theirChanges := map[string][]string{}
	for _, name := range changed(was, their) {
		theirChanges[fold(name)] = append(theirChanges[fold(name)], name)
	}
	for _, name := range changed(was, our) {
		for _, other := range theirChanges[fold(name)] {
			if other != name || collide(was[name], our[name], their[name]) {
				return true
			}
		}
	}
	return false
}

// hasDistinctMembers reports whether a value is an object with no name twice. Engines differ
// in which of two such members they read.
func (n *node) hasDistinctMembers() bool { return n.is('{') && len(n.members()) == len(n.children) }

// changed names the members that were added, removed or changed.
func changed(was, now map[string]*node) (names []string) {
	for name, m := range was {
		if !same(m, now[name]) {
			names = append(names, name)
		}
	}
	for name := range now {
		if was[name] == nil {
			names = append(names, name)
		}
	}
	return names
}

// fold gives one spelling to the names that encoding/json takes for one.
func fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToUpper(unicode.ToLower(r)) }, name)
}
