package commit

import (
	"reflect"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// addToWriteSet does on a cluster with several primaries what a lock does on one server. It queues writes and
// undoes them. That leaves no trace in their rows, but has the cluster abort either this commit or
// any other that writes such a row meanwhile.
func addToWriteSet(t *session.Txn, queueWrites func()) {
	const savepoint = "occ_write_set"
	if t.Traits.MultiPrimary {
		t.Add(&driver.Step{Savepoint: savepoint}, nil)
		queueWrites()
		t.Add(&driver.Step{RollbackTo: savepoint}, nil)
	}
}

// addReadsToWriteSet does that for the rows that the transaction has locked, and does not write.
func (x *transaction) addReadsToWriteSet(t *session.Txn) {
	if !t.Traits.MultiPrimary {
		return
	}
	onlyLocked := func(r *Result) bool { return r.Op == row.Read && r.Seen.IsValid() && x.locks[r.ID] != nil }
	if !x.any(onlyLocked) {
		return
	}
	addToWriteSet(t, func() {
		for _, r := range x.results {
			if !onlyLocked(&r) {
				continue
			}
			touch := &row.Change{Ref: r.Ref, Op: row.Touch, Seen: r.Seen, Proposed: r.Seen}
			t.Write(touch, driver.Statement{}, func(_ reflect.Value, found bool) error {
				if !found {
					return x.explainSkip(t, &r)
				}
				return nil
			})
		}
	})
}
