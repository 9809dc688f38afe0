package locking

import (
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/validity"
)

// This file has the statements that take the locks.

// lock locks the rows of some changes and their guards, in the order of every commit.
func (l *Set) lock(changes []row.Change, wait time.Duration) error {
	readAt := time.Now()
	var found map[row.ID]reflect.Value
	err := l.txn.WithLockTimeout(min(wait, maxWait), func() error {
		refs, err := l.rowsAndGuards(changes)
		if err != nil {
			return err
		}
		found, err = l.lockInOrder(refs, wait)
		return err
	})
	if err != nil {
		return err
	}
	for i := range changes {
		ch := &changes[i]
		locked, wasLocked := found[ch.ID]
		ch.Seen, ch.ReadAt = locked, readAt
		ch.Ref = ch.WithStoredKey(locked)
		if wasLocked {
			l.rows[ch.ID] = true
		}
	}
	return validity.CheckUntouched(l.ctx, l.txn.Session, changes, l.HasGuards)
}

// rowsAndGuards returns what to lock for some changes.
func (l *Set) rowsAndGuards(changes []row.Change) ([]row.Ref, error) {
	wanted := make([]row.Ref, len(changes))
	for i := range changes {
		wanted[i] = changes[i].Ref
	}
	rows, guards, err := l.lookFirst(wanted)
	if err != nil {
		return nil, err
	}
	guards, _, err = l.lookFirst(guards)
	return append(rows, guards...), err
}

// lookFirst reads with no lock, where that is needed to learn a row's guards, or so as not to wait for
// another tenant's row. It returns the rows that may be the caller's, and their guards.
func (l *Set) lookFirst(refs []row.Ref) (own, guards []row.Ref, _ error) {
	needsLook := func(ref row.Ref) bool { return ref.Table.Guarded() || ref.Table.Tenant >= 0 }
	if !slices.ContainsFunc(refs, needsLook) {
		return refs, nil, nil
	}
	found := make([]reflect.Value, len(refs))
	for i, ref := range refs {
		if needsLook(ref) {
			l.txn.Read(ref, driver.Statement{}, &found[i])
		}
	}
	if err := l.txn.Flush(); err != nil {
		return nil, nil, err
	}
	for i, ref := range refs {
		if found[i].IsValid() {
			guards = append(guards, ref.Table.Guards(found[i])...)
		}
		if found[i].IsValid() || ref.Table.Tenant < 0 {
			own = append(own, ref)
		}
	}
	return own, guards, nil
}

// lockInOrder locks some rows, and returns each as it then is.
func (l *Set) lockInOrder(refs []row.Ref, wait time.Duration) (map[row.ID]reflect.Value, error) {
	slices.SortFunc(refs, func(a, b row.Ref) int { return a.Compare(b.ID) })
	refs = slices.CompactFunc(refs, func(a, b row.Ref) bool { return a.ID == b.ID })
	how := func(ref row.Ref) driver.Statement {
		mayDeadlock := l.last.Table != nil && ref.Compare(l.last) < 0
		return driver.Statement{Lock: driver.Exclusive, NoWait: wait == 0 || mayDeadlock && l.MayRestart}
	}

	locked := make([]reflect.Value, len(refs))
	for i, ref := range refs {
		l.txn.Read(ref, how(ref), &locked[i])
	}
	if err := l.txn.Flush(); err != nil {
		return nil, err
	}
	found := map[row.ID]reflect.Value{}
	for i, ref := range refs {
		// On PostgreSQL a locking read may miss a row that was deleted and inserted again while it waited.
		if !locked[i].IsValid() && l.txn.Traits.MaySkipRows {
			var err error
			if locked[i], err = l.txn.Relock(ref, how(ref)); err != nil {
				return nil, err
			}
		}
		found[ref.ID] = locked[i]
	}
	for _, ref := range refs {
		if l.last.Table == nil || ref.Compare(l.last) > 0 {
			l.last = ref.ID
		}
	}
	return found, nil
}
