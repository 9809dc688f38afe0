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

// judgeGuarded raises the guards, and then asks the rules that query.
func (s *send) judgeGuarded(ctx context.Context, conn driver.Conn) error {
	if err := s.touchGuards(ctx, conn); err != nil {
		return err
	}
	for i := range s.changes {
		ch := &s.changes[i]
		if !ch.governed() {
			continue
		}
		for _, r := range ch.table.rules {
			if r.guard == nil {
				continue
			}
			var verdict error
			err := conn.Lend(ctx, func(tx any) error {
				verdict = r.check(ctx, tx, s.call, ch.seen, ch.stored)
				return verdict
			})
			if err == nil {
				continue
			}
			if fault, _ := s.db.diagnose(err); fault != driver.Unrelated || ctx.Err() != nil || !errors.Is(err, verdict) {
				return err
			}
			if errors.Is(err, sql.ErrNoRows) {
				err = errors.New("a row that it needs does not exist")
			}
			s.broken = append(s.broken, Violation{ch.Ref, r.name, err})
		}
	}
	return nil
}

// touchGuards raises the version of each guard that the commit has not written anyway.
func (s *send) touchGuards(ctx context.Context, conn driver.Conn) error {
	var refs, guarded []Ref // each guard, and the row that it guards
	written := map[rowID]bool{}
	for i := range s.changes {
		ch := &s.changes[i]
		written[ch.id()] = written[ch.id()] || ch.writes()
		for _, ref := range ch.guards() {
			refs, guarded = append(refs, ref), append(guarded, ch.Ref)
		}
	}
	// An insert's guard is known only now, too late for the order of the locks. If
	// that ends in a deadlock, the next send locks it in its place.
	s.guards = refs

	for i, ref := range refs {
		if written[ref.id()] {
			continue
		}
		written[ref.id()] = true
		row, err := s.lock(ctx, conn, ref, driver.Exclusive)
		if err != nil {
			return err
		}
		if !row.IsValid() {
			s.broken = append(s.broken, Violation{guarded[i], "guard", fmt.Errorf("its guard, %s, does not exist", ref)})
			continue
		}
		touch := change{Ref: ref.table.refOf(row), op: OpTouch, seen: row, proposed: row}
		if err := s.write(ctx, conn, &touch); err != nil {
			return err
		}
		s.changes = append(s.changes, touch)
	}
	return nil
}
