package occ

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
)

// guards returns the guard rows of a change: those that it leaves and those that it joins.
func (ch *change) guards() (refs []Ref) {
	if !ch.governed() {
		return nil
	}
	for _, r := range ch.table.rules {
		for _, row := range [...]reflect.Value{ch.seen, ch.proposed} {
			if r.guard != nil && row.IsValid() {
				refs = append(refs, r.guard(row))
			}
		}
	}
	return slices.DeleteFunc(refs, func(ref Ref) bool { return ref.table == nil })
}

// touchGuards raises the version of each guard that the commit has not written
// anyway. A guard that does not exist is a violation.
func (s *send) touchGuards(ctx context.Context, conn driver.Conn) (broken []Violation, err error) {
	var refs, guarded []Ref // each guard, and the row that it guards
	for i := range s.changes {
		for _, ref := range s.changes[i].guards() {
			refs, guarded = append(refs, ref), append(guarded, s.changes[i].Ref)
		}
	}
	if refs == nil {
		return nil, nil
	}
	// An insert's guard is known only now, too late for the order of the locks. If
	// that ends in a deadlock, the next send locks it in its place.
	s.guards = refs

	written, done := map[rowID]bool{}, map[rowID]bool{}
	for _, ch := range s.changes {
		written[ch.id()] = written[ch.id()] || ch.writes()
	}
	for i, ref := range refs {
		if done[ref.id()] {
			continue
		}
		if done[ref.id()] = true; !written[ref.id()] {
			row, err := s.lock(ctx, conn, ref, driver.Exclusive)
			if err != nil {
				return nil, err
			}
			if !row.IsValid() {
				broken = append(broken, Violation{guarded[i], "guard", fmt.Errorf("its guard, %s, does not exist", ref)})
				continue
			}
			touch := change{Ref: ref.table.refOf(row), op: OpTouch, seen: row, proposed: row}
			if err := s.write(ctx, conn, &touch); err != nil {
				return nil, err
			}
			ref, s.changes = touch.Ref, append(s.changes, touch)
		}
		if err := s.checkSnapshot(ctx, conn.Store(), ref); err != nil {
			return nil, err
		}
	}
	return broken, nil
}

// checkSnapshot makes sure that a caller's transaction can see every write that a guard
// has governed. The guard's version does not tell: on InnoDB, a transaction that has
// written a row sees its present, and still the past of all others. Its history does.
func (s *send) checkSnapshot(ctx context.Context, store driver.Store, guard Ref) error {
	if !s.db.joined {
		return nil
	}
	if !guard.table.audit {
		return invalid("%s can be a guard inside your own transaction only with its audit trail: drop NoAudit", guard.table.name)
	}
	current, err := store.CurrentRowEntries(ctx, guard.table.name, guard.text)
	if err != nil {
		return err
	}
	seen, err := store.RowEntries(ctx, guard.table.name, guard.text, math.MaxInt64)
	if err == nil && !slices.EqualFunc(seen, current, func(e driver.Entry, id int64) bool { return e.ID == id }) {
		err = failure(ErrConflict, "%s has changed since your transaction began to read: roll it back and start it again", guard)
	}
	return err
}
