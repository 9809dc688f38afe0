package jsondoc

// moves finds the objects that a change may have taken from one place to another: from one
// array to a second, or between the keys of a map. A merge goes by place, so it would drop
// their unknown members, or leave those with whatever took the place.
type moves struct {
	departures, arrivals []endpoint
}

// An endpoint is an object that a change has taken away from a place, or put there.
type endpoint struct {
	object *node
	// stored and base are what was in the place before. Both are nil for a new place.
	stored, base *node
	// inPlace is set if the place has an object both before and after, so that the change
	// may as well be an edit.
	inPlace bool
}

// edited notes an object that differs from the one that was in its place.
func (m *moves) edited(stored, base, ours *node) {
	if base != nil {
		m.departures = append(m.departures, endpoint{base, stored, base, true})
	}
	m.arrivals = append(m.arrivals, endpoint{ours, stored, base, true})
}

// removed notes a value that is gone from its place. The parts of an object that has an "id"
// go with it, and are not followed by themselves.
func (m *moves) removed(stored, base *node) {
	if stored == nil || base == nil {
		return
	}
	if base.is('{') {
		m.departures = append(m.departures, endpoint{object: base, stored: stored, base: base})
	}
	if base.identifier() != nil {
		return
	}
	for storedChild, baseChild := range stored.pairChildren(base) {
		m.removed(storedChild, baseChild)
	}
}

// added notes a value that is new in its place.
func (m *moves) added(ours *node) {
	if ours.is('{') {
		m.arrivals = append(m.arrivals, endpoint{object: ours})
	}
	if ours.identifier() != nil {
		return
	}
	for _, child := range ours.children {
		m.added(child)
	}
}

// any reports whether an object seems to have moved from or to a place that matters.
func (m *moves) any(matters func(stored, base *node) bool) bool {
	departed, arrived := indexEndpoints(m.departures), indexEndpoints(m.arrivals)
	for _, e := range m.departures {
		if arrived.hasOtherEnd(e) && matters(e.stored, e.base) {
			return true
		}
	}
	for _, e := range m.arrivals {
		if e.inPlace && departed.hasOtherEnd(e) && matters(e.stored, e.base) {
			return true
		}
	}
	return false
}

// An endpointIndex holds all departures or all arrivals, by their objects' values.
type endpointIndex struct {
	all        map[int]bool
	notInPlace map[int]bool
	ids        map[int]bool // of those that are not in place
	inPlace    map[valueUnder]bool
}

// A valueUnder is a value of some member or element of one stored parent.
type valueUnder struct {
	parent *node
	value  int
}

func indexEndpoints(endpoints []endpoint) endpointIndex {
	index := endpointIndex{map[int]bool{}, map[int]bool{}, map[int]bool{}, map[valueUnder]bool{}}
	for _, e := range endpoints {
		index.all[e.object.id] = true
		if e.inPlace {
			index.inPlace[valueUnder{e.stored.parent, e.object.id}] = true
			continue
		}
		index.notInPlace[e.object.id] = true
		if id := e.object.identifier(); id != nil {
			index.ids[id.id] = true
		}
	}
	return index
}

// hasOtherEnd reports whether the index has the same object as e. Two that changed in place
// count only if they are siblings: elsewhere one edit often gives the value that another left,
// as when the counters of two elements both rise.
func (index endpointIndex) hasOtherEnd(e endpoint) bool {
	value := e.object.id // which stands for its whole content, unlike the member "id" below
	if e.inPlace {
		return index.notInPlace[value] || index.inPlace[valueUnder{e.stored.parent, value}]
	}
	id := e.object.identifier()
	hasSameID := id != nil && index.ids[id.id]
	return index.all[value] || hasSameID
}
