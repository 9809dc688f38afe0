package document

import (
	"slices"
	"strings"
)

const none = -1

// origins tells which element of base each of ours is, or none where it is new or
// that cannot be known. stored is base with all its members.
func origins(stored, base, ours []*node) []int {
	from := slices.Repeat([]int{none}, len(ours))
	if editedInPlace(base, ours) {
		for j := range from {
			from[j] = j
		}
		return from
	}

	// An unchanged element is known wherever it went, unless it had a twin that is gone.
	places, kept := map[int][]int{}, map[int]int{}
	for i, e := range base {
		places[e.id] = append(places[e.id], i)
	}
	for _, e := range ours {
		kept[e.id]++
	}
	for id, twins := range places {
		if kept[id] < len(twins) && slices.ContainsFunc(twins, func(i int) bool { return !same(stored[i], stored[twins[0]]) }) {
			delete(places, id)
		}
	}
	for j, e := range ours {
		if twins := places[e.id]; len(twins) > 0 {
			from[j], places[e.id] = twins[0], twins[1:]
		}
	}

	// A changed one is known by its id, or if it kept both its place and what told it from the others.
	was, now, forebears := bearers(base), bearers(ours), make([]int, len(ours))
	for j, e := range ours {
		forebears[j] = counterpart(e, now, was)
	}
	for i, e := range base {
		j := counterpart(e, was, now)
		if j == none || from[j] != none || forebears[j] != i {
			continue
		}
		if e.identifier() != nil || i == j || i > 0 && j > 0 && from[j-1] == i-1 || j+1 < len(ours) && from[j+1] == i+1 || len(base)-i == len(ours)-j {
			from[j] = i
		}
	}
	return from
}

// editedInPlace reports whether two arrays differ in one place only, and not in its id.
func editedInPlace(base, ours []*node) bool {
	edits := 0
	for i := range min(len(base), len(ours)) {
		if !same(base[i], ours[i]) {
			if edits++; !same(base[i].identifier(), ours[i].identifier()) {
				return false
			}
		}
	}
	return len(base) == len(ours) && edits == 1
}

// identifier returns an object's member "id", if it has one.
func (n *node) identifier() *node {
	for _, m := range n.children {
		if strings.EqualFold(m.name, "id") && !m.zero() {
			return m
		}
	}
	return nil
}

// A mark is a member with its value, which may tell an element from others.
type mark struct {
	name string
	id   int
}

func (n *node) marks() (marks []mark) {
	if m := n.identifier(); m != nil {
		return []mark{{m.name, m.id}}
	}
	for name, m := range n.members() {
		if !m.is('t') && !m.is('f') && !m.is('n') {
			marks = append(marks, mark{name, m.id})
		}
	}
	return marks
}

// bearers gives the element that has each mark, or none if several do.
func bearers(elements []*node) map[mark]int {
	all := map[mark]int{}
	for i, e := range elements {
		for _, m := range e.marks() {
			if _, taken := all[m]; taken {
				all[m] = none
			} else {
				all[m] = i
			}
		}
	}
	return all
}

// counterpart returns the one element of the other array that has marks which only e has in its own.
func counterpart(e *node, own, other map[mark]int) int {
	found := none
	for _, m := range e.marks() {
		switch i, shared := other[m]; {
		case !shared || i == none || own[m] == none:
		case found != none && found != i:
			return none
		default:
			found = i
		}
	}
	return found
}
