package jsondoc

import (
	"bytes"
	"errors"
	"slices"
)

// ErrAmbiguous refuses a change after which it is not known where the members belong that
// a Go type does not have. To keep them could give one payee's account to another, and to
// drop them would lose data.
var ErrAmbiguous = errors.New("the stored document has members or digits that its Go type does not keep, " +
	"and occ cannot tell whether the value that holds them was edited, moved or replaced")

// An AmbiguousError says which column [ErrAmbiguous] is about, so that a front end can tell its
// caller in words of its own.
type AmbiguousError struct {
	Table, Column string
	Err           error
}

func (e *AmbiguousError) Error() string { return e.Err.Error() }
func (e *AmbiguousError) Unwrap() error { return e.Err }

var errNotJSON = errors.New("the document is not JSON, or is nested more than 10,000 deep, so a change cannot be merged into it")

// Apply returns stored with the changes that lead from base to ours. All else keeps
// its text and its order, and so do the members of stored that base lacks.
//
// base is an earlier document whose change to stored does not [Collide] with ours.
// Where base is stored as a Go type sees it, use [Merge].
func Apply(stored, base, ours []byte) ([]byte, error) {
	return new(merger).apply(stored, base, ours)
}

// A merger applies one change to a stored document. It walks three versions side by side:
// the stored one, base, which the decision saw, and ours, which the decision left.
type merger struct {
	// codec is the Go type through which the decision saw the document, or nil. Such a type
	// may drop members, add zero ones, round numbers, and spell names in another letter case.
	codec *codec
	// ambiguous is set if the result may have lost or misplaced what the type does not keep.
	ambiguous bool

	moves moves
	out   []byte
}

// apply returns the merged text. It may also set m.ambiguous.
func (m *merger) apply(storedText, baseText, ourText []byte) ([]byte, error) {
	var p parser
	stored, base, ours := p.parse(storedText), p.parse(baseText), p.parse(ourText)
	switch {
	case same(base, ours):
		return storedText, nil
	case stored == nil, ours == nil:
		return ourText, nil
	case bytes.Equal(storedText, baseText) && (stored.is(notJSON) || ours.is(notJSON)):
		return ourText, nil
	case stored.is(notJSON), base.is(notJSON), ours.is(notJSON):
		return nil, errNotJSON
	}
	m.out = make([]byte, 0, len(storedText))
	m.value(stored, base, ours)
	if m.codec != nil && m.moves.any(m.codec.loses) {
		m.ambiguous = true
	}
	return m.out, nil
}

// suspect notes that a stored value may have been edited or replaced. That matters only
// if it holds something that the type does not keep.
func (m *merger) suspect(stored, base *node) {
	if m.codec != nil && !m.ambiguous {
		m.ambiguous = m.codec.loses(stored, base)
	}
}

func (m *merger) write(texts ...[]byte) {
	for _, text := range texts {
		m.out = append(m.out, text...)
	}
}

// separate writes a comma, unless nothing has been written since start.
func (m *merger) separate(start int) {
	if len(m.out) > start {
		m.out = append(m.out, ',')
	}
}

// value writes a stored value as it is changed, with the text around it.
func (m *merger) value(stored, base, ours *node) {
	// omitzero leaves an object out of base if the type has none of its members.
	wasObject := base.is('{') || base == nil
	objects := stored.is('{') && ours.is('{') && wasObject
	arrays := stored.is('[') && ours.is('[') && base.is('[')
	anotherID := base.identifier() != nil && !same(base.identifier(), ours.identifier())

	m.write(stored.before)
	switch {
	case same(base, ours):
		m.write(stored.text)
	case objects && (!anotherID || stored.parent == nil):
		m.object(stored, base, ours)
	case arrays && len(stored.children) == len(base.children):
		m.array(stored, base, ours)
	case arrays: // the type adds or drops elements as it reads, so they cannot be paired
		m.suspect(stored, base)
		if m.codec != nil && dropsScalar(stored, base) {
			m.ambiguous = true
		}
		m.write(ours.text)
	default:
		m.moves.removed(stored, base)
		m.moves.added(ours)
		m.write(ours.text)
	}
	m.write(stored.after)
}

// dropsScalar reports whether a stored array has a string, a number or a boolean that its Go type has
// left out of base, as [2]int does with a third.
func dropsScalar(stored, base *node) bool {
	if len(stored.children) < len(base.children) {
		return false
	}
	kept := indexByValue(base.children)
	return slices.ContainsFunc(stored.children, func(element *node) bool {
		isScalar := !element.is('{') && !element.is('[') && !element.is('n')
		return isScalar && kept[element.id] == nil
	})
}

// object writes a stored object with the change from base to ours. The stored members keep their order,
// and new ones follow them.
func (m *merger) object(stored, base, ours *node) {
	if !same(base.identifier(), ours.identifier()) {
		m.suspect(stored, base)
	}
	m.moves.edited(stored, base, ours)

	was, now := base.members(), ours.members()
	fields := fieldNames(stored, base, ours)
	last := map[string]*node{} // Go reads the last of the members that are one field
	for i, member := range stored.children {
		last[fields[i]] = member
	}

	m.out = append(m.out, '{')
	start := len(m.out)
	for i, member := range stored.children {
		field := fields[i]
		unchanged := same(was[field], now[field]) // which includes the members that the type lacks
		takesNewValue := now[field] != nil && last[field] == member
		switch {
		case unchanged, takesNewValue:
			m.separate(start)
			m.value(member, was[field], now[field])
		case now[field] == nil:
			m.moves.removed(member, was[field])
		}
	}
	for _, member := range ours.children {
		if last[member.name] == nil && !same(was[member.name], now[member.name]) {
			m.separate(start)
			m.moves.added(member)
			m.write(member.before, member.text)
		}
	}
	m.out = append(m.out, '}')
}

// fieldNames returns the name that base and ours have for each member of a stored object.
// It differs from the stored name where a struct's field is spelled in another letter case.
func fieldNames(stored, base, ours *node) []string {
	// Later assignments win, so each folded name ends up with its first spelling in base, or else in ours.
	spellings := map[string]string{}
	for _, side := range []*node{ours, base} {
		if side == nil {
			continue
		}
		for _, member := range slices.Backward(side.children) {
			spellings[fold(member.name)] = member.name
		}
	}

	was, now := base.members(), ours.members()
	names := make([]string, len(stored.children))
	for i, member := range stored.children {
		names[i] = member.name
		if was[member.name] != nil || now[member.name] != nil {
			continue
		}
		field, found := spellings[fold(member.name)]
		// The type has read the member into that field if base has the field, or has omitted it for being zero.
		wasReadAsField := was[field] != nil || member.zero()
		if found && wasReadAsField {
			names[i] = field
		}
	}
	return names
}

// array writes the elements of ours. One that is known to be an element of base is merged into the
// stored one, and so keeps the members that the type lacks.
func (m *merger) array(stored, base, ours *node) {
	pairs := pairElements(stored.children, base.children, ours.children)
	for _, i := range pairs.gone() {
		m.moves.removed(stored.children[i], base.children[i])
	}
	for _, i := range pairs.doubtful() {
		m.suspect(stored.children[i], base.children[i])
	}

	m.out = append(m.out, '[')
	start := len(m.out)
	for j, element := range ours.children {
		m.separate(start)
		if i := pairs.origin[j]; i != none {
			m.value(stored.children[i], base.children[i], element)
			continue
		}
		m.moves.added(element)
		m.write(element.text)
	}
	m.out = append(m.out, ']')
}
