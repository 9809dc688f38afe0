package jsondoc

import "strings"

// Changes returns a pointer to each member in which two documents differ, and that [Collide] takes as
// one value. The empty pointer stands for the whole document. Letter case is folded, so the pointers
// are good only for [Overlap].
func Changes(before, after []byte) []string {
	var p parser
	return appendChanges(nil, "", p.parse(before), p.parse(after))
}

func appendChanges(pointers []string, at string, before, after *node) []string {
	if same(before, after) {
		return pointers
	}
	isOneObject := before.hasDistinctMembers() && after.hasDistinctMembers() && same(before.identifier(), after.identifier())
	if !isOneObject {
		return append(pointers, at)
	}
	was, now := before.members(), after.members()
	for _, name := range changed(was, now) {
		pointers = appendChanges(pointers, at+"/"+escape.Replace(fold(name)), was[name], now[name])
	}
	return pointers
}

// Overlap reports whether two pointers from [Changes] lead to one value, or one into the other's.
func Overlap(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/")
}
