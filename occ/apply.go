package occ

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
)

// apply is the body of a commit's transaction: lock, write, judge, record.
func (s *send) apply(ctx context.Context, conn driver.Conn) error {
	if s.careful {
		if err := s.lockRows(ctx, conn); err != nil {
			return err
		}
	}
	if err := s.writeRows(ctx, conn); err != nil {
		return s.preferViolation(ctx, err)
	}
	if err := s.judge(ctx, conn); err != nil {
		return err
	}
	return s.record(ctx, conn.Store())
}

// applyOneStatement is apply for a single update that needs no transaction, since
// its key and audit entry, if it has any, can be part of its statement.
func (s *send) applyOneStatement(ctx context.Context, conn driver.Conn) (err error) {
	ch, t := &s.changes[0], s.changes[0].table
	statement := driver.Statement{Assign: ch.assignments()}
	if s.key != nil || t.audit {
		r := &driver.Record{VersionColumn: t.columns[t.version].Name, KeyTTL: s.db.config.KeyTTL.Microseconds()}
		if s.key != nil {
			r.Key = &driver.Key{IdemKey: s.key.key, Fingerprint: s.key.fingerprint, OpID: s.id, RowKey: []byte{}}
		}
		if t.audit {
			r.Entry = s.entry(ch)
		}
		statement.Record = r
	}
	stored, err := t.update(ctx, conn.Handle(statement), ch.proposed)
	if err == nil {
		ch.stored = stored
	}
	return s.db.fromQuery(ctx, err)
}

// lockRows locks every row that the decision read, and checks that none has moved.
// All commits lock in one order, so that they do not deadlock.
func (s *send) lockRows(ctx context.Context, conn driver.Conn) error {
	type target struct {
		Ref
		*change // nil for a guard that the decision did not read
		lock    driver.Lock
	}
	var (
		targets []target
		shared  = driver.Shared
	)
	for _, ref := range s.guards {
		targets = append(targets, target{ref, nil, driver.Exclusive})
	}
	for _, ch := range s.changes {
		if ch.op == OpInsert && ch.table.guarded {
			shared = driver.Exclusive // any row may turn out to be its guard
		}
	}
	for i := range s.changes {
		if ch := &s.changes[i]; ch.op == opRead {
			targets = append(targets, target{ch.Ref, ch, shared})
		} else if ch.run == nil {
			targets = append(targets, target{ch.Ref, ch, driver.Exclusive})
		}
	}
	// A guard comes before a read of the same row, so its lock is the one taken.
	slices.SortStableFunc(targets, func(a, b target) int { return a.Ref.compare(b.Ref) })

	var row reflect.Value
	for i, t := range targets {
		if i == 0 || t.id() != targets[i-1].id() {
			var err error
			if row, err = s.lock(ctx, conn, t.Ref, t.lock); err != nil {
				return err
			}
		}
		switch ch := t.change; {
		case ch == nil || ch.table.unmoved(ch.seen, row):
		case s.depends != nil && ch.survives(row, s.depends):
			ch.rebase(row)
		default:
			return s.stale(ch, row)
		}
	}
	return nil
}

func (s *send) lock(ctx context.Context, conn driver.Conn, ref Ref, lock driver.Lock) (reflect.Value, error) {
	row, err := s.db.getLocked(ctx, conn, ref, driver.Statement{Lock: lock})
	if err != nil || !s.db.joined {
		return row, err
	}
	// At InnoDB's REPEATABLE READ a lock sees the present, but all else that the caller
	// reads is a snapshot. That may be trusted only if the row is the same in both.
	snapshot, err := s.db.get(ctx, conn, ref, driver.Statement{})
	if err == nil && !ref.table.unmoved(snapshot, row) {
		err = s.stale(&change{Ref: ref, seen: snapshot}, row)
	}
	return row, err
}

// writeRows makes the changes, in the decision's order.
func (s *send) writeRows(ctx context.Context, conn driver.Conn) error {
	for i := range s.changes {
		var err error
		switch ch := &s.changes[i]; {
		case ch.run != nil:
			err = s.runUsers(ctx, conn, ch)
		case ch.writes():
			err = s.write(ctx, conn, ch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *send) runUsers(ctx context.Context, conn driver.Conn, ch *change) error {
	var key any
	own, err := s.lend(ctx, conn, func(tx any) (err error) {
		key, err = ch.run(ctx, tx)
		return err
	})
	if own != nil {
		return &usersError{own}
	}
	if err != nil || ch.op == opExec {
		return err
	}
	if ch.stored, err = s.db.get(ctx, conn, ch.table.ref(key), driver.Statement{}); err != nil {
		return err
	}
	if !ch.stored.IsValid() {
		return invalid("an insert into %s returned a key that no row has", ch.table.name)
	}
	ch.Ref, ch.proposed = ch.table.refOf(ch.stored), ch.stored
	if ch.result.IsValid() { // the user's next statement may need it
		ch.result.Set(ch.stored)
	}
	return nil
}

// lend runs the user's code in the transaction. It tells an error of that code's own
// from a failure of the database, whether or not the code passed that on.
func (s *send) lend(ctx context.Context, conn driver.Conn, run func(tx any) error) (own, failed error) {
	failed = conn.Lend(ctx, func(tx any) { own = run(tx) })
	if fault, _ := s.db.dialect.Diagnose(own); fault != driver.Unrelated {
		return nil, own
	} else if failed != nil {
		return nil, failed
	}
	return own, nil
}

// A usersError carries an error of the user's through the commit, unread: it may
// look like one that is worth another try.
type usersError struct{ err error }

func (e *usersError) Error() string { return e.err.Error() }

// write runs the versioned update or delete of one row.
func (s *send) write(ctx context.Context, conn driver.Conn, ch *change) error {
	err := s.writeVersioned(ctx, conn, ch)
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if !s.careful {
		return s.stale(ch, reflect.Value{})
	}
	// The row is locked, so this commit moved it itself: by a trigger, a cascade
	// or the user's own statement.
	fresh, err := s.db.get(ctx, conn, ch.Ref, driver.Statement{Lock: driver.Exclusive})
	switch {
	case err != nil:
		return err
	case !fresh.IsValid() && ch.op == OpUpdate:
		return invalid("%s is updated by the same commit that deletes it", ch.Ref)
	case !fresh.IsValid():
		ch.op = OpDelete
		return nil
	case !ch.survives(fresh, nil):
		return invalid("the decision writes a column of %s that a trigger or a statement of the same commit writes too: "+
			"leave it to one of them", ch.Ref)
	}
	ch.rebase(fresh)
	if err = s.writeVersioned(ctx, conn, ch); errors.Is(err, sql.ErrNoRows) {
		return ch.skipped()
	}
	return err
}

func (s *send) writeVersioned(ctx context.Context, conn driver.Conn, ch *change) (err error) {
	t := ch.table
	var stored reflect.Value
	if ch.op == OpDelete {
		err = t.remove(ctx, conn.Handle(driver.Statement{}), ch.seen)
	} else {
		stored, err = t.update(ctx, conn.Handle(driver.Statement{Assign: ch.assignments()}), ch.proposed)
	}
	if err != nil || ch.op == OpDelete {
		return s.db.fromQuery(ctx, err)
	}
	if !t.returning {
		if stored, err = s.db.get(ctx, conn, ch.Ref, driver.Statement{}); err != nil {
			return err
		}
	}
	if t.versionOf(stored) <= t.versionOf(ch.seen) {
		return fmt.Errorf("occ: the update of %s did not raise its version: its query needs `version = version + 1`", ch.Ref)
	}
	ch.stored = stored
	return nil
}

func (ch *change) skipped() error {
	return fmt.Errorf("occ: the write to %s matched no row, though the version has not moved: "+
		"look for a trigger or a row security policy that skips it", ch.Ref)
}

// record stores what must commit together with the rows. It comes last: on InnoDB,
// duplicates that insert their key before they lock their row can deadlock.
func (s *send) record(ctx context.Context, store driver.Store) error {
	if err := s.claim.fence(ctx, store); err != nil {
		return err
	}
	if err := s.approves.close(ctx, store); err != nil {
		return err
	}
	if err := s.recordKey(ctx, store); err != nil {
		return err
	}
	for i := range s.changes {
		if ch := &s.changes[i]; ch.writes() && ch.table.audit {
			e := s.entry(ch)
			err := store.InsertEntry(ctx, e.OpID, e.TableName, e.RowKey, e.Operation, e.VersionBefore, e.VersionAfter,
				e.Actor, e.Model, e.Reviewer, e.Overridden, e.Attempts, e.IdemKey, e.Changed, e.ChangedValues, e.Reason)
			if err != nil {
				return err
			}
		}
	}
	return nil
}
