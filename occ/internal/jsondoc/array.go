package jsondoc

import "slices"

// none is the origin of an element that is not known to be in base.
const none = -1

// A pairing says which element of an array in base each element in ours is. An element is
// known only if it is unchanged, or has the same "id". Its place proves nothing: an element
// that differs from the one that was there may be an edit of it, or another thing.
type pairing struct {
	stored, base, ours []*node

	origin []int  // for each element of ours, its index in base, or none
	paired []bool // for each element of base
	// mixedUp lists the elements of base that look alike but are stored differently, and of
	// which only some remain. Nothing says which.
	mixedUp []int
}

// pairElements pairs base with ours. stored is base with all its members.
func pairElements(stored, base, ours []*node) *pairing {
	p := &pairing{
		stored: stored, base: base, ours: ours,
		origin: slices.Repeat([]int{none}, len(ours)),
		paired: make([]bool, len(base)),
	}
	p.pairUnchanged()
	p.pairByID()
	return p
}

func (p *pairing) pair(i, j int) {
	p.origin[j] = i
	p.paired[i] = true
}

// pairUnchanged pairs the elements that have the same value in base and in ours. Where several have one
// value, it pairs them in order, unless they have kept their indexes and ours only has more.
func (p *pairing) pairUnchanged() {
	now := indexByValue(p.ours)
	for value, before := range indexByValue(p.base) {
		after := now[value]
		storedDifferently := slices.ContainsFunc(before, func(i int) bool { return !same(p.stored[i], p.stored[before[0]]) })
		switch {
		case len(after) == 0:
		case len(after) < len(before) && storedDifferently:
			p.mixedUp = append(p.mixedUp, before...)
		case len(after) > len(before) && p.keptPlaces(before):
			for _, i := range before {
				p.pair(i, i)
			}
		default:
			for n := range min(len(before), len(after)) {
				p.pair(before[n], after[n])
			}
		}
	}
}

// keptPlaces reports whether some elements of base are unchanged, and where they were.
func (p *pairing) keptPlaces(indexes []int) bool {
	return !slices.ContainsFunc(indexes, func(i int) bool { return i >= len(p.ours) || !same(p.base[i], p.ours[i]) })
}

// pairByID pairs the elements whose "id" is on exactly one element of each side.
func (p *pairing) pairByID() {
	now := indexByID(p.ours)
	for id, before := range indexByID(p.base) {
		after := now[id]
		if len(before) == 1 && len(after) == 1 {
			p.pair(before[0], after[0])
		}
	}
}

// gone returns the elements of base that ours is not known to have.
func (p *pairing) gone() (indexes []int) {
	for i, paired := range p.paired {
		if !paired {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// doubtful returns the elements of base that are not paired, but may still be in ours.
func (p *pairing) doubtful() []int {
	newKinds, newIDs := map[byte]bool{}, map[int]bool{}
	for j, element := range p.ours {
		if p.origin[j] != none {
			continue
		}
		newKinds[element.kind] = true
		if id := element.identifier(); id != nil {
			newIDs[id.id] = true
		}
	}

	doubtful := slices.Clone(p.mixedUp)
	for _, i := range p.gone() {
		element := p.base[i]
		mayBeEdited := element.isContainer() && newKinds[element.kind]
		if id := element.identifier(); id != nil {
			mayBeEdited = newIDs[id.id]
		}
		if mayBeEdited {
			doubtful = append(doubtful, i)
		}
	}
	return doubtful
}

// indexByValue returns the indexes of the elements that have each value.
func indexByValue(elements []*node) map[int][]int {
	indexes := map[int][]int{}
	for i, element := range elements {
		indexes[element.id] = append(indexes[element.id], i)
	}
	return indexes
}

// indexByID returns the indexes of the elements that have each "id".
func indexByID(elements []*node) map[int][]int {
	indexes := map[int][]int{}
	for i, element := range elements {
		if id := element.identifier(); id != nil {
			indexes[id.id] = append(indexes[id.id], i)
		}
	}
	return indexes
}
