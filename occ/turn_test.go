package occ

import "testing"

func TestALineIsForgottenWhenItsLastMemberLeaves(t *testing.T) {
	var ls lines
	q := queue{1}
	first, second := ls.join(q), ls.join(q)
	if first != second || ls.leave(first) || !ls.has(q) {
		t.Fatal("two members do not share a line")
	}
	if !ls.leave(second) || len(ls.all) != 0 {
		t.Fatal("an empty line is kept")
	}
}
