package document

import (
	"bytes"
	"errors"
	"slices"
)

// Apply returns stored with the changes that lead from base to ours. All else keeps
// its text and its order, and so do the members of stored that base lacks.
//
// base is stored as a Go type sees it, or an earlier document whose change to stored
// does not [Collide] with ours. A Go type may drop members, add zero ones, round
// numbers, and spell names in another letter case.
func Apply(stored, base, ours []byte) ([]byte, error) {
	var p parser
	s, b, o := p.parse(stored), p.parse(base), p.parse(ours)
	switch {
	case same(b, o):
		return stored, nil
	case s == nil, o == nil, bytes.Equal(stored, base) && (s.is(0) || o.is(0)):
		return ours, nil
	case s.is(0), b.is(0), o.is(0):
		return nil, errors.New("the document is not JSON, or is nested more than 10,000 deep, so a change cannot be merged into it")
	}
	return splice(make([]byte, 0, len(stored)), s, b, o), nil
}

// splice appends stored, as changed, with the text around it.
func splice(out []byte, stored, base, ours *node) []byte {
	out = append(out, stored.before...)
	switch {
	case same(base, ours):
		out = append(out, stored.text...)
	case stored.is('{') && ours.is('{') && (base.is('{') || base == nil): // omitzero leaves out an object with no known member
		out = append(spliceMembers(append(out, '{'), stored, base, ours), '}')
	case stored.is('[') && ours.is('[') && base.is('[') && len(stored.children) == len(base.children):
		out = append(spliceElements(append(out, '['), stored, base, ours), ']')
	default:
		out = append(out, ours.text...)
	}
	return append(out, stored.after...)
}

func spliceMembers(out []byte, stored, base, ours *node) []byte {
	was, our, start := base.members(), ours.members(), len(out)
	fields := map[string]string{} // the first name for each folded one
	for _, side := range []*node{ours, base} {
		if side != nil {
			for _, m := range slices.Backward(side.children) {
				fields[fold(m.name)] = m.name
			}
		}
	}
	names, last := make([]string, len(stored.children)), map[string]*node{}
	for i, m := range stored.children {
		name := m.name
		if field, ok := fields[fold(name)]; ok && was[name] == nil && our[name] == nil && (was[field] != nil || m.zero()) {
			name = field
		}
		names[i], last[name] = name, m
	}
	for i, m := range stored.children {
		// Of the members that are one field, only the last takes a change. The others would hide it.
		if name := names[i]; same(was[name], our[name]) || our[name] != nil && last[name] == m {
			out = splice(comma(out, start), m, was[name], our[name])
		}
	}
	for _, m := range ours.children {
		if last[m.name] == nil && !same(was[m.name], our[m.name]) {
			out = append(append(comma(out, start), m.before...), m.text...)
		}
	}
	return out
}

// zero reports whether omitempty leaves a value out.
func (n *node) zero() bool {
	if n.is('{') || n.is('[') {
		return len(n.children) == 0
	}
	return n.is('n') || n.is('f') || string(n.text) == `""` || !n.is('"') && scalar(string(n.text)) == "0"
}

func comma(out []byte, start int) []byte {
	if len(out) > start {
		return append(out, ',')
	}
	return out
}

func spliceElements(out []byte, stored, base, ours *node) []byte {
	start := len(out)
	for j, i := range origins(stored.children, base.children, ours.children) {
		if out = comma(out, start); i == none {
			out = append(out, ours.children[j].text...)
		} else {
			out = splice(out, stored.children[i], base.children[i], ours.children[j])
		}
	}
	return out
}
