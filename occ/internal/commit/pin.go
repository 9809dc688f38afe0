package commit

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// pin does on several primaries what a lock does on one. It queues writes and undoes them, which
// leaves no trace in their rows, but has the cluster abort one of this commit and any other that
// writes such a row meanwhile.
func pin(t *session.Txn, writes func()) {
	if t.Traits.Primaries {
		t.Add(&driver.Step{Mark: true}, nil)
		writes()
		t.Add(&driver.Step{Undo: true}, nil)
	}
}

// pinReads pins the rows that the send has locked, and does not write.
func (s *send) pinReads(t *session.Txn) error {
	read := func(ch Result) bool { return ch.Op == row.Read && ch.Seen.IsValid() && s.locked[ch.ID] != nil }
	if !t.Traits.Primaries || !slices.ContainsFunc(s.changes, read) {
		return nil
	}
	pin(t, func() {
		for _, ch := range s.changes {
			if !read(ch) {
				continue
			}
			touch := &row.Change{Ref: ch.Ref, Op: row.Touch, Seen: ch.Seen, Proposed: ch.Seen}
			t.Write(touch, driver.Statement{}, func(_ reflect.Value, found bool) error {
				if !found {
					return s.skipped(t, ch.Ref)
				}
				return nil
			})
		}
	})
	return nil
}
