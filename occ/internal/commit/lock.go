package commit

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/trail"
)

// A lock is one row that a send locks, and what it found.
type lock struct {
	row.Ref
	how   driver.Statement
	taken bool
	found reflect.Value
}

// lock locks every row that the decision read, and checks that it still stands. All
// commits lock in one order, so that they do not deadlock. Before is the send ahead of
// this one in the transaction, or nil.
func (s *send) lock(t *session.Txn, before *send) error {
	switch {
	case !s.locksFirst:
		return nil
	case before != nil && s.Foreseen && !s.waits() && len(s.guards) == 0 && before.changes[0].ID == s.changes[0].ID:
		// The transaction has just written the row, and knows it.
		t.Then(func() error { return s.check(nil, &s.changes[0], before.changes[0].Stored) })
		return nil
	}
	read := driver.Shared
	if t.Traits.Primaries {
		read = driver.Exclusive // see pin
	}
	for _, ch := range s.changes {
		if ch.Op == row.Insert && ch.Table.Guarded() {
			read = driver.Exclusive // any row may turn out to be its guard
		}
	}
	for _, ch := range s.changes {
		switch {
		case ch.Run != nil:
		case !ch.Seen.IsValid() && ch.Table.Tenant >= 0: // it may be another tenant's
			s.want(ch.Ref, driver.NoLock)
		case ch.Op == row.Read:
			s.want(ch.Ref, read)
		default:
			s.want(ch.Ref, driver.Exclusive)
		}
	}
	if err := s.wantGuards(t, s.guards); err != nil {
		return err
	}
	locks := s.take(t)
	if t.Traits.Pipelines && !s.waits() && len(s.guards) == 0 {
		// The writes go with the locks, and are rolled back if this finds them stale.
		t.Then(func() error { return s.checkAll(nil) })
		return nil
	}
	if err := s.confirm(t, locks); err != nil {
		return err
	}
	if err := s.checkAll(t); err != nil {
		return err
	}
	return s.mergeDocuments(t)
}

// waits reports whether the writes depend on what the locks find.
func (s *send) waits() bool {
	return s.wary || slices.ContainsFunc(s.changes, func(ch Result) bool { return slices.ContainsFunc(ch.Columns, ch.Decodes) })
}

func (s *send) want(ref row.Ref, strength driver.Lock) {
	if s.locked == nil {
		s.locked = map[row.ID]*lock{}
	}
	if s.locked[ref.ID] == nil {
		s.locked[ref.ID] = &lock{Ref: ref}
	}
	if l := s.locked[ref.ID]; strength > l.how.Lock {
		l.how.Lock, l.taken = strength, false
	}
}

// wantGuards leaves out a guard that is another tenant's, which must not be waited for.
func (s *send) wantGuards(t *session.Txn, guards []row.Ref) error {
	for _, ref := range guards {
		strength := driver.Exclusive
		if l := s.locked[ref.ID]; ref.Table.Tenant >= 0 && (l == nil || l.how.Lock == driver.NoLock) {
			if found, err := t.Get(s.Context, ref, driver.Statement{}); err != nil {
				return err
			} else if !found.IsValid() {
				strength = driver.NoLock
			}
		}
		s.want(ref, strength)
	}
	return nil
}

// take queues the locks that are wanted and not yet taken.
func (s *send) take(t *session.Txn) (locks []*lock) {
	for _, l := range s.locked {
		if !l.taken {
			l.taken, locks = true, append(locks, l)
		}
	}
	slices.SortFunc(locks, func(a, b *lock) int { return a.Compare(b.ID) })
	for _, l := range locks {
		t.Read(l.Ref, l.how, &l.found)
	}
	return locks
}

// confirm waits for locks, and makes sure of what they found.
func (s *send) confirm(t *session.Txn, locks []*lock) (err error) {
	// At InnoDB's REPEATABLE READ a lock sees the present, but all else that the caller
	// reads is a snapshot. That may be trusted only if the row is the same in both.
	snapshots := make([]reflect.Value, len(locks))
	for i, l := range locks {
		if t.Joined && t.Traits.Snapshots {
			t.Read(l.Ref, driver.Statement{}, &snapshots[i])
		}
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for i, l := range locks {
		if t.Joined && t.Traits.Snapshots && !l.Table.Unwritten(snapshots[i], l.found) {
			return stale(Loss{row.Change{Ref: l.Ref, Seen: snapshots[i]}, l.found})
		}
		if !l.found.IsValid() && l.how.Lock != driver.NoLock && t.Traits.Skips {
			if l.found, err = t.Relock(l.Ref, l.how); err != nil {
				return err
			}
		}
	}
	return nil
}

func stale(losses ...Loss) error { return &Outcome{Verdict: Stale, Losses: losses} }

// checkAll is check for every row, and names all that have moved.
func (s *send) checkAll(t *session.Txn) error {
	var losses []Loss
	for i := range s.changes {
		ch := &s.changes[i]
		if ch.Run != nil {
			continue
		}
		err := s.check(t, ch, s.locked[ch.ID].found)
		if o, ok := err.(*Outcome); ok { //nolint:errorlint // only check's own
			losses = append(losses, o.Losses...)
		} else if err != nil {
			return err
		}
	}
	if losses != nil {
		return stale(losses...)
	}
	return nil
}

// check compares a change with its row under the lock, and moves it there if it still
// holds. T is nil if the write has been sent already.
func (s *send) check(t *session.Txn, ch *Result, found reflect.Value) error {
	table := ch.Table
	switch {
	case !s.Foreseen && table.Unwritten(ch.Seen, found):
		return nil
	case s.Foreseen && ch.Alike(found):
		ch.Rebase(found)
		return nil
	case t == nil && (s.merges(ch, found) || !found.IsValid()):
		return s.surprise()
	case s.merges(ch, found):
		if follows, err := s.follows(t, ch, table.Version(found)); err != nil || follows {
			s.ensureKey()
			ch.Rebase(found)
			return err
		}
	}
	return stale(Loss{ch.Change, found})
}

// follows reports whether a later version is of the row that was seen, and no write since
// has changed what the row guards. For one that the decision touches, that has to be known.
func (s *send) follows(t *session.Txn, ch *Result, version int64) (bool, error) {
	seen := ch.Table.Version(ch.Seen)
	if ch.Touches {
		_, known, err := trail.Ignorable(s.Context, t.Session, ch.Ref, seen, version)
		return known, err
	}
	kin, err := trail.Kin(s.Context, t.Session, ch.Ref, seen, version, trail.Ago(ch.ReadAt))
	if err != nil || kin != trail.SameRow || ch.Depends != nil {
		return kin == trail.SameRow, err
	}
	disturbed, err := trail.Disturbed(s.Context, t.Session, ch.Ref, seen, version)
	return !disturbed, err
}

// merges reports whether a change can be moved onto another state of its row. Without a key
// it cannot while an earlier send is in doubt, since that state may be that send's doing.
func (s *send) merges(ch *Result, found reflect.Value) bool {
	return (s.key != nil || !s.doubted) && ch.Holds(found)
}
