package commit

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/validity"
)

// A guard is a row whose version stands for a set of other rows, such as an order for its items.
// Each write to one of those raises it, which is called a touch. Two writes that a rule judges
// together thus wait for each other, and a decision that has read the guard conflicts with both.

// A guardedRow is a guard, and one of the transaction's rows that it guards.
type guardedRow struct {
	guard, row row.Ref
	// current is the guard after the transaction's writes, if that has been read.
	current reflect.Value
}

// touchGuards raises the version of each guard that the commit has not written anyway. A write can move
// a row from one guard to another, so those are the guards of each row as it was and as it is stored.
// It follows each readBack, and ends the transaction if that, or a guard, calls for a restart.
func (x *transaction) touchGuards(t *session.Txn) error {
	if !x.hasGuardedRule() {
		t.Then(x.pendingRestart)
		return nil
	}
	if err := t.Flush(); err != nil {
		return err
	}
	guarded := x.findGuards()
	x.noteLateGuards(guarded)
	if err := x.pendingRestart(); err != nil || len(guarded) == 0 {
		return err
	}
	written := x.writtenRows()
	if err := x.lockGuards(t, guarded, written); err != nil {
		return err
	}
	touches, err := x.touchesOf(t, guarded, written)
	if err != nil {
		return err
	}
	if err := t.Flush(); err != nil || len(touches) == 0 {
		return err
	}

	x.respectQueues(t, touches)
	first := len(x.results)
	x.results = append(x.results, touches...)
	for n := first; n < len(x.results); n++ {
		if err := x.queueWrite(t, &x.results[n], x.explainSkip); err != nil {
			return err
		}
	}
	x.readBack(t)
	// Reading back may show that a trigger has changed a guard, which may have guards of its own.
	return x.touchGuards(t)
}

// findGuards pairs each written row with those of its guards that the transaction has yet to touch.
func (x *transaction) findGuards() (guarded []guardedRow) {
	for _, r := range x.results {
		if !r.SubjectToRules() {
			continue
		}
		for _, guard := range r.Table.Guards(r.Seen, r.Stored) {
			if !x.guardsDone[guard.ID] {
				guarded = append(guarded, guardedRow{guard: guard, row: r.Ref})
			}
		}
	}
	return guarded
}

// noteLateGuards deals with the guards that were not known when the locks were taken, such as those of
// new rows. They are now locked out of order. In case that ends in a deadlock, it notes them for the
// next transaction to lock with the others.
//
// A trigger of the guarded row may also have written such a guard already. The guard's own rules would
// then never see it from before that write, so the transaction has to restart.
func (x *transaction) noteLateGuards(guarded []guardedRow) {
	inTime := map[row.ID]bool{}
	for _, guard := range x.known.guards {
		inTime[guard.ID] = true
	}
	for _, r := range x.results {
		if r.Op == row.Insert { // no other transaction can have its lock, or wait for it
			inTime[r.ID] = true
		}
	}

	noted := map[row.ID]bool{}
	for _, g := range guarded {
		guard, held := g.guard, x.locks[g.guard.ID]
		if inTime[guard.ID] || held != nil && held.how.Lock == driver.Exclusive {
			continue
		}
		if !noted[guard.ID] {
			noted[guard.ID] = true
			x.known.guards = append(x.known.guards, guard)
		}
		guardsItself := guard.ID == g.row.ID
		wasReadBeforeWrites := held != nil || guardsItself
		if !wasReadBeforeWrites && g.row.Table.Catalog.HasTriggers && len(guard.Table.Rules) > 0 {
			x.pending = lateGuard
		}
	}
}

// writtenRows returns the rows whose version the transaction has raised.
func (x *transaction) writtenRows() map[row.ID]bool {
	written := map[row.ID]bool{}
	for _, r := range x.results {
		keptVersion := r.indirect && r.Table.SameVersion(r.Seen, r.Stored)
		if r.Writes() && !keptVersion {
			written[r.ID] = true
		}
	}
	return written
}

// lockGuards locks the guards that have not been written. One that was locked before the writes
// is read again, since a trigger may have changed it.
func (x *transaction) lockGuards(t *session.Txn, guarded []guardedRow, written map[row.ID]bool) error {
	var unwritten []row.Ref
	for _, g := range guarded {
		if !written[g.guard.ID] {
			unwritten = append(unwritten, g.guard)
		}
	}
	if err := x.wantGuards(t, unwritten); err != nil {
		return err
	}
	reread := map[row.ID]bool{}
	for i, g := range guarded {
		id := g.guard.ID
		if !written[id] && !reread[id] && x.locks[id].found.IsValid() {
			reread[id] = true
			t.Read(g.guard, driver.Statement{}, &guarded[i].current)
		}
	}
	return x.awaitLocks(t, x.queueLocks(t))
}

// touchesOf returns one touch for each guard that needs it. A guard that does not exist is a violation.
func (x *transaction) touchesOf(t *session.Txn, guarded []guardedRow, written map[row.ID]bool) (touches []Result, _ error) {
	if x.guardsDone == nil {
		x.guardsDone = map[row.ID]bool{}
	}
	for _, g := range guarded {
		guard := g.guard
		if x.guardsDone[guard.ID] {
			continue
		}
		x.guardsDone[guard.ID] = true
		if !written[guard.ID] {
			locked := x.locks[guard.ID].found
			if !locked.IsValid() {
				x.violations = append(x.violations, Violation{g.row, "guard", fmt.Errorf("its guard, %s, does not exist", guard)})
				continue
			}
			guard = guard.WithStoredKey(locked) // under its key as it is stored, it may be a row that is written
			x.guardsDone[guard.ID] = true
			if !written[guard.ID] {
				written[guard.ID] = true
				touches = append(touches, touchOf(guard, locked, g.current))
			}
		}
		if err := validity.CheckSnapshot(x.ctx, t.Session, guard); err != nil {
			return nil, err
		}
	}
	return touches, nil
}

func touchOf(guard row.Ref, locked, current reflect.Value) Result {
	if !current.IsValid() {
		current = locked
	}
	return Result{Change: row.Change{Ref: guard, Op: row.Touch, Seen: locked, Proposed: current}}
}

// respectQueues ends the transaction if other calls queue on a guard. To touch it would cost the
// first of them its decision.
func (x *transaction) respectQueues(t *session.Txn, touches []Result) {
	if !x.RespectsQueues {
		return
	}
	var busy []row.Change
	for _, touch := range touches {
		queue := t.QueueOf(touch.Ref, "")
		if slices.Contains(x.Turns, queue) {
			continue
		}
		anyTicket := func(store driver.Store) error {
			_, err := store.AnyTicket(x.ctx, queue[:])
			return err
		}
		t.Store(anyTicket, func(found bool) error {
			if found {
				busy = append(busy, touch.Change)
			}
			return nil
		})
	}
	t.Then(func() error {
		if busy != nil {
			return &Outcome{Verdict: MustQueue, Guards: busy}
		}
		return nil
	})
}
