package commit

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/validity"
)

// A lock is one row that a transaction locks.
type lock struct {
	row.Ref
	how driver.Statement
	// sent reports that the locking read has been queued, and found is its answer.
	sent  bool
	found reflect.Value
}

// lock is the general path's first step. It locks every row that the decision read, and checks
// that the decision is still valid on them. Previous is the unit before this one in a group, or nil.
func (x *transaction) lock(t *session.Txn, previous *transaction) error {
	if x.plan.path != generalPath {
		return nil
	}
	if x.restsOn(previous) {
		t.Then(func() error { return x.check(nil, &x.results[0], previous.results[0].Stored) })
		return nil
	}

	x.wantRows(t)
	if err := x.wantGuards(t, x.known.guards); err != nil {
		return err
	}
	locks := x.queueLocks(t)
	if t.Traits.Pipelines && !x.plan.awaitLocks {
		// The writes go with the locks, and are rolled back if this finds them stale.
		t.Then(func() error { return x.checkAll(nil) })
		return nil
	}
	if err := x.awaitLocks(t, locks); err != nil {
		return err
	}
	if err := x.checkAll(&t.Session); err != nil {
		return err
	}
	return x.mergeDocuments(t)
}

// restsOn reports whether the unit decided on the row that the previous one writes. The group then
// has the row locked, and knows it.
func (x *transaction) restsOn(previous *transaction) bool {
	if previous == nil || x.plan.awaitLocks {
		return false
	}
	own := &x.results[0]
	return own.Basis == row.Speculative && own.ID == previous.results[0].ID
}

// wantRows notes the lock that each change needs.
func (x *transaction) wantRows(t *session.Txn) {
	readLock := driver.Shared
	// A shared lock will not do for a row that is only read, if the commit may write it all the same:
	// on a cluster, to add it to the write set, or because it turns out to be a new row's guard.
	insertsGuardedRow := x.any(func(r *Result) bool { return r.Op == row.Insert && r.Table.Guarded() })
	if t.Traits.MultiPrimary || insertsGuardedRow {
		readLock = driver.Exclusive
	}
	for i := range x.results {
		r := &x.results[i]
		switch {
		case r.Op == row.Insert, r.Op == row.Exec: // which have no row yet
		case !r.Seen.IsValid() && r.Table.Tenant >= 0: // it may be another tenant's, which must not be waited for
			x.want(r.Ref, driver.NoLock)
		case r.Op == row.Read:
			x.want(r.Ref, readLock)
		default:
			x.want(r.Ref, driver.Exclusive)
		}
	}
}

// wantGuards notes the locks of guards. It leaves out one that is another tenant's.
func (x *transaction) wantGuards(t *session.Txn, guards []row.Ref) error {
	for _, guard := range guards {
		l := x.locks[guard.ID]
		knownToBeOwn := guard.Table.Tenant < 0 || l != nil && l.how.Lock != driver.NoLock
		strength := driver.Exclusive
		if !knownToBeOwn {
			found, err := t.Get(x.ctx, guard, driver.Statement{})
			if err != nil {
				return err
			}
			if !found.IsValid() {
				strength = driver.NoLock
			}
		}
		x.want(guard, strength)
	}
	return nil
}

// want notes that a row needs a lock of at least some strength.
func (x *transaction) want(ref row.Ref, strength driver.Lock) {
	if x.locks == nil {
		x.locks = map[row.ID]*lock{}
	}
	l := x.locks[ref.ID]
	if l == nil {
		l = &lock{Ref: ref}
		x.locks[ref.ID] = l
	}
	if strength > l.how.Lock {
		l.how.Lock = strength
		l.sent = false
	}
}

// queueLocks queues the locks that are wanted and not yet sent. All commits lock in one order, so
// that they do not deadlock.
func (x *transaction) queueLocks(t *session.Txn) (locks []*lock) {
	for _, l := range x.locks {
		if !l.sent {
			l.sent = true
			locks = append(locks, l)
		}
	}
	slices.SortFunc(locks, func(a, b *lock) int { return a.Compare(b.ID) })
	for _, l := range locks {
		t.Read(l.Ref, l.how, &l.found)
	}
	return locks
}

// awaitLocks waits for locks, and makes sure of what they found.
func (x *transaction) awaitLocks(t *session.Txn, locks []*lock) (err error) {
	readsSnapshot := validity.ReadsSnapshot(t.Session)
	var snapshots []reflect.Value
	if readsSnapshot {
		snapshots = make([]reflect.Value, len(locks))
		for i, l := range locks {
			t.Read(l.Ref, driver.Statement{}, &snapshots[i])
		}
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for i, l := range locks {
		if readsSnapshot && !validity.MatchesSnapshot(l.Table, snapshots[i], l.found) {
			return stale(Conflict{row.Change{Ref: l.Ref, Seen: snapshots[i]}, l.found})
		}
		mayHaveMissedRow := !l.found.IsValid() && l.how.Lock != driver.NoLock && t.Traits.MaySkipRows
		if mayHaveMissedRow {
			if l.found, err = t.Relock(l.Ref, l.how); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkAll is check for every row. Its error names all that have changed.
func (x *transaction) checkAll(log *session.Session) error {
	var conflicts []Conflict
	for i := range x.results {
		r := &x.results[i]
		if r.Op == row.Insert || r.Op == row.Exec {
			continue
		}
		err := x.check(log, r, x.locks[r.ID].found)
		if o := outcomeIn(err); o != nil {
			conflicts = append(conflicts, o.Conflicts...)
		} else if err != nil {
			return err
		}
	}
	if conflicts != nil {
		return stale(conflicts...)
	}
	return nil
}

// check asks whether a change is still valid on its row under the lock, and moves it onto that row
// if it can be merged. Log is where to read the audit log, which a merge needs. It is nil if the write
// has been sent together with the lock, since it is then too late to merge in this transaction.
func (x *transaction) check(log *session.Session, r *Result, locked reflect.Value) error {
	alreadySent := log == nil
	// After a lost reply, what has changed the row may be an earlier try at this very commit. To merge
	// with that would apply the decision twice, unless a key prevents it.
	mayMerge := x.key != nil || !x.inDoubt
	if !mayMerge {
		log = nil
	}
	answer, err := validity.Check(x.ctx, log, &r.Change, locked)
	switch {
	case err != nil:
		return err
	case answer.Verdict == validity.Unchanged:
		if r.Basis == row.Speculative { // which may differ from the stored row in ignored columns
			r.Rebase(locked)
		}
		return nil
	case answer.Verdict == validity.Mergeable:
		x.ensureKey() // the version that was read no longer keeps a second send from committing
		r.Rebase(locked)
		return nil
	}

	mightMerge := answer.Verdict == validity.NeedsLog && mayMerge
	lockMayHaveMissedRow := !locked.IsValid() // see session.Txn.Relock
	if alreadySent && (mightMerge || lockMayHaveMissedRow) {
		return x.known.restartInSequence(rowMoved)
	}
	return stale(Conflict{r.Change, locked})
}
