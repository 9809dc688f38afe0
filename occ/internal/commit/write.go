package commit

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/value"
)

// writeRows makes the changes in the decision's order, and reads what they came to.
func (s *send) writeRows(t *session.Txn) error {
	for i := range s.changes {
		var err error
		switch ch := &s.changes[i]; {
		case ch.Op == row.Exec:
			err = t.Run(nil, func(tx any) error {
				_, err := ch.Run(s.Context, tx)
				return err
			})
		case ch.Op == row.Insert:
			err = s.insert(t, i)
		case ch.Writes():
			if err = s.write(t, ch, false); err == nil && (s.wary || !t.Traits.Pipelines && !s.locksFirst) {
				err = t.Flush()
			}
		}
		if err != nil {
			return err
		}
	}
	if len(s.changes) != 1 || s.changes[0].Op != row.Insert {
		s.readBack(t)
	}
	return nil
}

// write queues the versioned update or delete of one row.
func (s *send) write(t *session.Txn, ch *Result, again bool) error {
	stored, err := endangered(t, &ch.Change)
	if err != nil {
		return err
	}
	t.Write(&ch.Change, driver.Statement{Documents: ch.documents}, func(returned reflect.Value, found bool) error {
		switch {
		case !found && again:
			return s.skipped(t, ch.Ref)
		case !found:
			return s.missed(t, ch)
		case ch.Op == row.Delete || !ch.Table.Generated() || !ch.Table.Catalog.Layout.Returns:
			return nil
		case ch.Found(returned).ID != ch.ID || ch.Table.Exact() && !sameKey(ch.Table, ch.Seen, returned):
			return rekeyed(ch.Ref)
		}
		ch.Stored = returned
		return nil
	})
	return s.restore(t, ch.Ref, stored)
}

// skipped explains a write that found no row, though that is locked. A node that has aborted
// the transaction for another's sake may say so only to the next statement.
func (s *send) skipped(t *session.Txn, ref row.Ref) error {
	if _, err := t.Get(s.Context, ref, driver.Statement{}); err != nil {
		return err
	}
	return Skipped(ref)
}

func sameKey(t *row.Table, a, b reflect.Value) bool {
	return !slices.ContainsFunc(t.Spec.Key, func(i int) bool { return !value.Same(a.Field(i), b.Field(i)) })
}

func rekeyed(ref row.Ref) error {
	return failure.Invalid("%s is no longer under its key once it is written: a trigger, or a statement of the same commit, "+
		"changes its key or its tenant, or deletes it; occ needs those left alone", ref)
}

// missed finds out why a write found no row.
func (s *send) missed(t *session.Txn, ch *Result) error {
	table := ch.Table
	if !s.wary {
		// Only a lock that is taken first tells another's write from a trigger's.
		if s.locksFirst || s.Whole || ch.Merges() || t.Traits.Skips && (table.Catalog.Triggers || table.Catalog.Secured) {
			return s.surprise()
		}
		var current reflect.Value
		if t.Traits.Skips || t.Traits.Primaries { // by a trigger that is newer than the table's definition, or see skipped
			var err error
			if current, err = t.Get(s.Context, ch.Ref, driver.Statement{}); err != nil {
				return err
			}
			if table.Unmoved(ch.Seen, current) || ch.Op == row.Delete && current.IsValid() {
				return s.surprise()
			}
		}
		return stale(Loss{ch.Change, current})
	}
	// The row is locked, so this commit has moved it: by a trigger, a cascade or the
	// user's own statement.
	fresh, err := t.Get(s.Context, ch.Ref, driver.Statement{})
	moved := table.Diff(ch.Seen, fresh)
	switch {
	case err != nil:
		return err
	case len(s.changes) == 1 || table.Unmoved(ch.Seen, fresh):
		return Skipped(ch.Ref)
	case !fresh.IsValid() && ch.Op == row.Update:
		return failure.Invalid("%s is updated by the same commit that deletes it", ch.Ref)
	case !fresh.IsValid():
		ch.Op = row.Delete
		return nil
	case slices.ContainsFunc(ch.Columns, func(i int) bool { return slices.Contains(moved, i) }):
		return failure.Invalid("the decision writes a column of %s that a trigger or a statement of the same commit writes too: "+
			"leave it to one of them", ch.Ref)
	}
	// Rules and the trail still see the row from before the commit.
	seen := ch.Seen
	ch.Rebase(fresh)
	err = s.write(t, ch, true)
	if ch.Seen = seen; err != nil {
		return err
	}
	return t.Flush()
}

// insert runs the user's function, and makes sure that it has added the row whose key it gives.
func (s *send) insert(t *session.Txn, n int) error {
	ch := &s.changes[n]
	table := ch.Table
	expected, tried := s.expected[n]
	if tried {
		if err := t.Flush(); err != nil {
			return err
		}
		// Another tenant's row counts too, and is found before a lock would wait for it.
		anyones := t.Session
		anyones.Operator = true
		for _, lock := range []driver.Lock{driver.NoLock, driver.Shared} {
			if existing, err := anyones.Get(s.Context, expected, driver.Statement{Lock: lock}); err != nil {
				return err
			} else if existing.IsValid() {
				return failure.New(failure.ErrDuplicate, "the function of an insert gave the key of %s, which it did not insert: "+
					"to change a row that exists, use Update", expected)
			}
		}
	}
	insertion := &driver.Insertion{Schema: table.Catalog.Schema, Name: table.Spec.Name}
	if t.Traits.Hooks || t.Settings["search_path"] != "" { // each call may find the table elsewhere
		insertion.Schema = table.Spec.Schema
	}
	err := t.Run(insertion, func(tx any) error {
		key, err := ch.Run(s.Context, tx)
		ch.Ref = table.Ref(key)
		return err
	})
	if err != nil {
		return err
	}
	if !tried && (!insertion.Inserted || insertion.Unclear || table.Catalog.Absorbs) {
		// Its statements do not show it. A rollback does: the row must be gone then.
		if s.expected == nil {
			s.expected = map[int]row.Ref{}
		}
		s.expected[n] = ch.Ref
		return errSurprise
	}
	t.Read(ch.Ref, driver.Statement{}, &ch.Stored)
	t.Then(func() error {
		if !ch.Stored.IsValid() {
			return failure.Invalid("an insert into %s gave a key that no row has, or that of a row which is not the tenant's own", table.Name)
		}
		if ch.Ref, ch.Proposed = ch.Found(ch.Stored), ch.Stored; ch.Inserted != nil {
			ch.Inserted(ch.Stored)
		}
		return nil
	})
	return nil
}

// readBack reads each row that the commit's writes so far may have left otherwise than
// it knows. A write to one row can change any other, by a trigger.
func (s *send) readBack(t *session.Txn) {
	if !slices.ContainsFunc(s.changes, func(ch Result) bool { return ch.Op != row.Read }) {
		return
	}
	rows := make([]reflect.Value, len(s.changes))
	defer t.Then(func() error {
		if s.needless { // a write has raised a version for nothing
			return errSurprise
		}
		return nil
	})
	returned := s.onlyUpdates() && !slices.ContainsFunc(s.changes, func(ch Result) bool {
		return !trustsReturning(ch.Table) || len(s.changes) > 1 && ch.Table.Catalog.Triggers
	})
	for i := range s.changes {
		switch ch := &s.changes[i]; {
		case ch.Op == row.Exec:
		case ch.Op == row.Read && (len(ch.Table.Rules) == 0 || !ch.Seen.IsValid()):
		case ch.Op == row.Delete && (!t.Traits.Skips || !ch.Table.Catalog.Triggers):
		case returned:
			t.Then(func() error { return s.stands(i, s.changes[i].Stored) })
		default:
			t.Read(ch.Ref, driver.Statement{}, &rows[i])
			t.Then(func() error { return s.stands(i, rows[i]) })
		}
	}
}

// trustsReturning reports whether what an update returns will do for the stored row. The
// catalog may have changed since start-up, so a rule is never judged on it.
func trustsReturning(t *row.Table) bool {
	return t.Catalog.Returning && t.Generated() && t.Catalog.Layout.Returns && len(t.Rules)+len(t.Effects) == 0
}

// stands takes note of how a row stands after the writes.
func (s *send) stands(n int, stored reflect.Value) error {
	ch := &s.changes[n]
	table := ch.Table
	switch {
	case ch.Op == row.Delete:
		if stored.IsValid() && !slices.ContainsFunc(s.changes, func(c Result) bool { return c.Op == row.Insert && c.ID == ch.ID }) {
			return failure.Invalid("%s is still there once it is deleted: look for a trigger that puts it back", ch.Ref)
		}
		return nil
	case !stored.IsValid() && ch.Op == row.Read:
		return nil
	case !stored.IsValid():
		cascades := slices.ContainsFunc(s.changes[n:], func(c Result) bool { return c.Op == row.Delete })
		if !cascades || ch.Op == row.Insert {
			return rekeyed(ch.Ref)
		}
		ch.Op, ch.Stored, ch.Columns = row.Delete, stored, nil
		return nil
	case ch.Op == row.Read || ch.Op == row.Touch || ch.indirect:
		s.overhear(ch, stored)
	}
	if ch.Op == row.Read {
		return nil
	}
	if ch.Stored = stored; ch.Op != row.Insert && !ch.indirect && table.Version(stored) <= table.Version(ch.Seen) {
		return fmt.Errorf("occ: the update of %s did not raise its version: its query needs `version = version + 1`, and no trigger may undo that", ch.Ref)
	}
	if ch.Op != row.Update || ch.indirect {
		return nil
	}
	// Only the database knows whether another spelling of a value is another value.
	changed := slices.DeleteFunc(slices.Clone(ch.Columns), func(i int) bool {
		return value.Same(ch.Seen.Field(i), stored.Field(i)) && !ch.Apart(i) && !slices.Contains(ch.edited, i)
	})
	if ch.Columns = changed; len(changed) > 0 {
		return nil
	}
	if s.unchanged == nil {
		s.unchanged = map[int]bool{}
	}
	s.unchanged[n], s.needless = true, true
	return nil
}

// overhear makes an update of a row that was only read or touched, if the commit's other
// writes have changed it. A touch may itself set a time of last change.
func (s *send) overhear(ch *Result, stored reflect.Value) {
	moved := ch.Table.Diff(ch.Seen, stored)
	if slices.ContainsFunc(moved, func(i int) bool { return ch.Op != row.Touch || !ch.Table.Timed(i) }) {
		ch.Op, ch.Columns, ch.indirect = row.Update, moved, true
	}
}
