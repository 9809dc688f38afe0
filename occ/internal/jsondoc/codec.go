package jsondoc

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/govalue"
)

// A codec reads a document into a Go type, and returns what the type writes for it.
//
// A type's fields do not say which members it has, since it may have its own Scan or
// UnmarshalJSON. So the codec is asked instead: it is given documents that differ in one
// member, and the type has that member if the results differ too.
type codec struct {
	rewrite func(text []byte) ([]byte, error)

	readsEmpty map[string]bool // the ways to members that the type was seen to read, though they were empty
	spent      int             // the bytes of whole documents that it has been given so far
}

// maxTrialBytes bounds the whole documents that one codec is given, each once for every sample.
// Beyond it a member counts as unknown, which leads to a refusal.
const maxTrialBytes = 1 << 20

// codecOf returns the codec of a column's type, as a driver uses that.
func codecOf(t reflect.Type) *codec {
	return &codec{rewrite: func(text []byte) ([]byte, error) {
		v, err := govalue.FromJSON(text, t)
		if err != nil {
			return nil, err
		}
		return govalue.JSON(v)
	}}
}

// marshalingCodecOf returns a codec that goes past the type's Scan and Value.
func marshalingCodecOf(t reflect.Type) *codec {
	return &codec{rewrite: func(text []byte) (_ []byte, err error) {
		defer govalue.RecoverPanic(&err)
		v := reflect.New(t).Interface()
		if err := json.Unmarshal(text, v); err != nil {
			return nil, err
		}
		return json.Marshal(v)
	}}
}

// The samples are values of each kind. The string is one that time.Time takes too.
var (
	scalarSamples = []string{`1`, `"2001-02-03T04:05:06Z"`, `true`}
	samples       = slices.Concat(scalarSamples, []string{`null`, `{}`, `{"1":null}`, `[null]`})
)

// A slot is the text of a document before and after the place of one value.
type slot struct{ before, after []byte }

func (s slot) fill(value string) []byte { return slices.Concat(s.before, []byte(value), s.after) }

// member returns the slot of the only member of an object in s.
func (s slot) member(name string) slot {
	quoted, _ := json.Marshal(name) // a string always encodes
	return slot{slices.Concat(s.before, []byte("{"), quoted, []byte(":")), slices.Concat([]byte("}"), s.after)}
}

// element returns the slot of the only element of an array in s.
func (s slot) element() slot {
	return slot{slices.Concat(s.before, []byte("[")), slices.Concat([]byte("]"), s.after)}
}

// slotAlone returns a value's slot in a document that has nothing but the way to it.
func slotAlone(n *node) slot {
	switch {
	case n.parent == nil:
		return slot{}
	case n.parent.is('['):
		return slotAlone(n.parent).element()
	}
	return slotAlone(n.parent).member(n.name)
}

// slotInDocument returns a value's slot in its own document.
func slotInDocument(n *node) slot {
	root := n
	for root.parent != nil {
		root = root.parent
	}
	start := n.offset - root.offset
	return slot{root.text[:start], root.text[start+len(n.text):]}
}

// A trial is what a type makes of several values in one slot.
type trial struct {
	outputs  [][]byte // for those that it accepts
	refusals int
}

func (c *codec) try(s slot, values ...string) (t trial) {
	for _, value := range values {
		output, err := c.rewrite(s.fill(value))
		if err != nil || output == nil { // NULL shows nothing either
			t.refusals++
			continue
		}
		t.outputs = append(t.outputs, output)
	}
	return t
}

func (t trial) accepted() bool { return len(t.outputs) > 0 }

func (t trial) outputsDiffer() bool {
	return slices.ContainsFunc(t.outputs, func(output []byte) bool { return !Same(output, t.outputs[0], nil) })
}

// noticed reports whether the type told the values apart.
func (t trial) noticed() bool { return t.accepted() && (t.refusals > 0 || t.outputsDiffer()) }

// shows reports whether the type wrote anything at a path.
func (t trial) shows(path Path) bool {
	return slices.ContainsFunc(t.outputs, func(output []byte) bool { return has(output, path) })
}

// reads reports whether the type takes any notice of a value in a document.
func (c *codec) reads(n *node) bool {
	alone := slotAlone(n)
	way := string(alone.before)
	if n.zero() && c.readsEmpty[way] { // as in each element of a long array
		return true
	}
	values := append(slices.Clip(samples), string(n.text))
	// A type may insist on other members, or read this one only beside them.
	if !c.try(alone, values...).noticed() && !c.readsInDocument(n, values) {
		return false
	}
	if c.readsEmpty == nil {
		c.readsEmpty = map[string]bool{}
	}
	c.readsEmpty[way] = true
	return true
}

func (c *codec) readsInDocument(n *node, values []string) bool {
	if c.spent > maxTrialBytes {
		return false
	}
	whole := slotInDocument(n)
	c.spent += len(whole.before) + len(whole.after)
	return c.try(whole, values...).noticed()
}

// unknownMember returns a member within original that the type does not have, or nil.
// written is what the type writes for original. It may also lack members that are empty.
func (c *codec) unknownMember(original, written *node) *node {
	for was, now := range differences(original, written) {
		if now == nil && was.parent.is('{') && !c.reads(was) {
			return was
		}
	}
	return nil
}

// roundedNumber returns a number within original that is another in written, or nil.
func roundedNumber(original, written *node) *node {
	for was, now := range differences(original, written) {
		if was.isNumber() && now.isNumber() {
			return was
		}
	}
	return nil
}

// loses reports whether the type has lost members or digits of a stored value, in making base of it.
func (c *codec) loses(stored, base *node) bool {
	return roundedNumber(stored, base) != nil || c.unknownMember(stored, base) != nil
}

// ErrNoMember is the answer to a path that a type does not have.
var ErrNoMember = errors.New("no such member")

// Follow checks a path against the Go type of a column, and returns the path to compare for it.
// That is a shorter one if the way leads into an array, or if the type may write the member
// under another name, or cannot be asked.
func Follow(t reflect.Type, path Path) (Path, error) {
	if !Decodes(t) {
		return path, nil
	}
	c := codecForPaths(t)
	var at slot
	for depth, name := range path {
		if !c.try(at, `{}`).accepted() {
			isScalar := !c.try(at, `[]`).accepted() && c.try(at, scalarSamples...).accepted()
			if isScalar {
				return nil, ErrNoMember
			}
			return path[:depth], nil
		}
		at = at.member(name)
		tried := c.try(at, samples...)
		switch {
		case tried.shows(path[:depth+1]): // the type writes it under this name, so go on
		case !tried.noticed():
			return nil, ErrNoMember
		case tried.outputsDiffer(): // it writes it somewhere else in the same object
			return path[:depth], nil
		}
	}
	return path, nil
}

// codecForPaths returns a type's codec. If its Scan validates, and so refuses a document with
// one member, encoding/json answers for it, provided that it writes as encoding/json does.
func codecForPaths(t reflect.Type) *codec {
	own := codecOf(t)
	if own.try(slot{}, `{}`).accepted() {
		return own
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	marshaling := marshalingCodecOf(t)
	written, err1 := govalue.JSON(reflect.New(t).Elem())
	marshaled, err2 := marshaling.rewrite([]byte("null"))
	if err1 == nil && err2 == nil && Same(written, marshaled, nil) {
		return marshaling
	}
	return own
}
