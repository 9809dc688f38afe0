package commit

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/trail"
)

// touchGuards raises the version of each guard that the commit has not written anyway: those
// of the rows as they were, and as they are stored. A guard that does not exist is a violation.
func (s *send) touchGuards(t *session.Txn) error {
	if !slices.ContainsFunc(s.changes, func(ch Result) bool { return ch.Op != row.Exec && ch.Table.Guarded() }) {
		return nil
	}
	if err := t.Flush(); err != nil {
		return err
	}
	var guards, guarded []row.Ref // each guard, and the row that it guards
	written, late := map[row.ID]bool{}, false
	for _, ch := range s.changes {
		written[ch.ID] = written[ch.ID] || ch.Writes() && (!ch.indirect || !ch.Table.Unmoved(ch.Seen, ch.Stored))
		if !ch.Governed() {
			continue
		}
		for _, ref := range ch.Table.Guards(ch.Seen, ch.Stored) {
			if s.done[ref.ID] {
				continue
			}
			guards, guarded = append(guards, ref), append(guarded, ch.Ref)
			if s.locked[ref.ID] == nil && !slices.ContainsFunc(s.guards, func(g row.Ref) bool { return g.ID == ref.ID }) {
				// It is known only now, too late for the order of the locks. If that ends in
				// a deadlock, the next send locks it in its place.
				s.guards = append(s.guards, ref)
				late = late || ch.Table.Catalog.Triggers && len(ref.Table.Rules) > 0 && ref.ID != ch.ID
			}
		}
	}
	if late { // its rules need to see it from before any trigger wrote it
		return errSurprise
	}
	if guards == nil {
		return nil
	}
	if s.done == nil {
		s.done = map[row.ID]bool{}
	}
	wanted := slices.DeleteFunc(slices.Clone(guards), func(ref row.Ref) bool { return written[ref.ID] })
	current := make([]reflect.Value, len(guards))
	if err := s.wantGuards(t, wanted); err != nil {
		return err
	}
	for i, ref := range guards {
		if l := s.locked[ref.ID]; !written[ref.ID] && l.found.IsValid() { // a trigger may have moved it since
			t.Read(ref, driver.Statement{}, &current[i])
		}
	}
	if err := s.confirm(t, s.take(t)); err != nil {
		return err
	}

	var touches []Result
	for i, ref := range guards {
		if s.done[ref.ID] {
			continue
		}
		if s.done[ref.ID] = true; !written[ref.ID] {
			seen := s.locked[ref.ID].found
			if !seen.IsValid() {
				s.broken = append(s.broken, Violation{guarded[i], "guard", fmt.Errorf("its guard, %s, does not exist", ref)})
				continue
			}
			if ref = ref.Found(seen); written[ref.ID] {
				s.done[ref.ID] = true
			} else {
				if !current[i].IsValid() {
					current[i] = seen
				}
				written[ref.ID] = true
				touches = append(touches, Result{Change: row.Change{Ref: ref, Op: row.Touch, Seen: seen, Proposed: current[i]}})
			}
		}
		if err := s.checkSnapshot(t, ref); err != nil {
			return err
		}
	}
	return s.touch(t, touches)
}

// touch writes guards, unless a slow decision on one has its turn.
func (s *send) touch(t *session.Txn, touches []Result) error {
	if err := t.Flush(); err != nil || touches == nil {
		return err
	}
	var busy []row.Ref
	for _, ch := range touches {
		if s.Queue == nil {
			break
		}
		if queue := s.Queue(ch.Ref); queue != nil {
			t.Store(func(store driver.Store) error {
				_, err := store.AnyTicket(s.Context, queue)
				return err
			}, func(found bool) error {
				if found {
					busy = append(busy, ch.Ref)
				}
				return nil
			})
		}
	}
	t.Then(func() error {
		if busy != nil {
			return &Outcome{Verdict: Yielded, Guards: busy}
		}
		return nil
	})
	from := len(s.changes)
	s.changes = append(s.changes, touches...)
	for i := range touches {
		if err := s.write(t, &s.changes[from+i], true); err != nil {
			return err
		}
	}
	s.readBack(t)
	return s.touchGuards(t) // of a guard that turns out to have changed
}

// checkSnapshot makes sure that a caller's transaction can see every write that a guard
// has governed. The guard's version does not tell: on InnoDB, a transaction that has
// written a row sees its present, and still the past of all others. Its history does.
func (s *send) checkSnapshot(t *session.Txn, guard row.Ref) error {
	if !t.Joined || !t.Traits.Snapshots {
		return nil
	}
	if !guard.Table.Audit {
		return failure.Invalid("%s can be a guard inside your own transaction only with its audit trail: drop NoAudit", guard.Table.Name)
	}
	owner := t.Session
	if owner.Operator && guard.Table.Tenant >= 0 {
		found, err := t.Get(s.Context, guard, driver.Statement{Lock: driver.Shared})
		if err != nil {
			return err
		}
		owner = owner.Owning(guard.Table, found)
	}
	for _, scope := range owner.Scopes() {
		if err := s.checkEntries(t, guard, scope); err != nil {
			return err
		}
	}
	return nil
}

// checkEntries compares the latest entries of a guard with those in the transaction's snapshot.
func (s *send) checkEntries(t *session.Txn, guard row.Ref, scope ident.Scope) error {
	q := driver.EntryQuery{Table: scope.Text(guard.Table.Name), RowKey: guard.Text, From: trail.Latest, Limit: 100}
	current, err := session.Query(s.Context, t.Session, driver.Read, func(store driver.Store) ([]int64, error) {
		return store.CurrentRowEntries(s.Context, q.Table, q.RowKey)
	})
	if err != nil {
		return err
	}
	seen, err := session.Query(s.Context, t.Session, driver.Read, func(store driver.Store) ([]driver.Stub, error) {
		return store.RowStubs(s.Context, q)
	})
	if err == nil && !slices.EqualFunc(seen, current, func(e driver.Stub, id int64) bool { return e.ID == id }) {
		err = failure.New(failure.ErrConflict, "%s has changed since your transaction began to read: roll it back and start it again", guard)
	}
	return err
}
