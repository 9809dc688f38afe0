package document

import "slices"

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

	// A changed one is known if it kept both its place and what told it from the others.
	was, now, forebears := marks(base), marks(ours), make([]int, len(ours))
	for j, e := range ours {
		forebears[j] = bearer(e, now, was)
	}
	for i, e := range base {
		j := bearer(e, was, now)
		if j == none || from[j] != none || forebears[j] != i {
			continue
		}
		if i == j || i > 0 && j > 0 && from[j-1] == i-1 || j+1 < len(ours) && from[j+1] == i+1 || len(base)-i == len(ours)-j {
			from[j] = i
		}
	}
	return from
}

// editedInPlace reports whether two arrays differ in one place only.
func editedInPlace(base, ours []*node) bool {
	edits := 0
	for i := range min(len(base), len(ours)) {
		if !same(base[i], ours[i]) {
			edits++
		}
	}
	return len(base) == len(ours) && edits == 1
}

// A mark is a member with its value, such as an element's id.
type mark struct {
	name string
	id   int
}

// marks gives the element that has each mark, or none if several do.
func marks(elements []*node) map[mark]int {
	all := map[mark]int{}
	for i, e := range elements {
		for name, m := range e.members() {
			if _, taken := all[mark{name, m.id}]; taken {
				all[mark{name, m.id}] = none
			} else {
				all[mark{name, m.id}] = i
			}
		}
	}
	return all
}

// bearer returns the one element of the other array that has marks which only e has in its own.
func bearer(e *node, own, other map[mark]int) int {
	found := none
	for name, m := range e.members() {
		i, shared := other[mark{name, m.id}]
		switch {
		case !shared || i == none || own[mark{name, m.id}] == none:
		case found != none && found != i:
			return none
		default:
			found = i
		}
	}
	return found
}
