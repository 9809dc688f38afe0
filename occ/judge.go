package occ

import (
	"cmp"
	"context"

	"github.com/occkit/occkit/occ/driver"
)

// governed reports whether rules apply. A touch changes no value.
func (ch *change) governed() bool { return ch.writes() && ch.op != OpTouch }

// judge asks every rule about every row. It comes after the writes, so that rules see
// what rounding, triggers and generated columns have made of them.
func (s *send) judge(ctx context.Context, conn driver.Conn) error {
	broken, err := s.touchGuards(ctx, conn)
	if err != nil {
		return err
	}
	for _, ch := range s.changes {
		if !ch.governed() {
			continue
		}
		for _, r := range ch.table.rules {
			check := func(tx any) error { return r.check(ctx, tx, s.call, ch.seen, ch.stored) }
			var verdict error
			if r.guard == nil {
				verdict = check(nil)
			} else if verdict, err = s.lend(ctx, conn, check); cmp.Or(err, ctx.Err()) != nil {
				return cmp.Or(err, ctx.Err())
			}
			if verdict != nil {
				broken = append(broken, Violation{ch.Ref, r.name, verdict})
			}
		}
	}
	if broken != nil {
		return &usersError{&ViolationError{broken}}
	}
	return nil
}

// preferViolation explains a write that the database rejected by the rules that it
// would have broken too, since those say what is allowed.
func (s *send) preferViolation(ctx context.Context, err error) error {
	if err = s.db.explain(ctx, err); faultOf(err) != driver.Rejected {
		return err
	}
	var broken []Violation
	for _, ch := range s.changes {
		if ch.op != OpUpdate && ch.op != OpDelete {
			continue
		}
		for _, r := range ch.table.rules {
			if r.guard != nil {
				continue
			}
			if verdict := r.check(ctx, nil, s.call, ch.seen, ch.proposed); verdict != nil {
				broken = append(broken, Violation{ch.Ref, r.name, verdict})
			}
		}
	}
	if broken != nil {
		return &usersError{&ViolationError{broken}}
	}
	return err
}
