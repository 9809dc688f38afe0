package commit

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

func (s *send) writeOf(ch *Result, stored reflect.Value) *row.Write {
	return &row.Write{Author: &s.Author, Table: ch.Table, Old: ch.Seen, New: stored, Lapsed: ch.Lapsed}
}

// runEffects runs the tables' own code for each write, and then the triggers that would
// wait for the commit, if a rule has to see what they do.
func (s *send) runEffects(t *session.Txn) error {
	ran, defers := false, false
	for i := range s.changes {
		ch := &s.changes[i]
		if ch.Op == row.Exec {
			continue
		}
		defers = defers || len(ch.Table.Rules) > 0 && ch.Table.Catalog.Defers && t.Traits.Records && !t.Joined
		for _, effect := range ch.Table.Effects {
			if err := t.Flush(); err != nil {
				return err
			}
			if !ch.Governed() || ch.indirect {
				break
			}
			if err := t.Run(nil, func(tx any) error { return effect(s.Context, tx, s.writeOf(ch, ch.Stored)) }); err != nil {
				return err
			}
			ran = true
		}
	}
	if defers {
		t.Add(&driver.Step{Immediate: true}, nil)
	} else if !ran {
		return nil
	}
	s.readBack(t)
	return s.touchGuards(t)
}

func (s *send) checkFences(t *session.Txn) error {
	for _, f := range s.Fences {
		f.Queue(s.Context, t)
	}
	return nil
}

// judge asks every rule about every row. It comes after the writes, so that rules see what
// rounding, triggers and generated columns have made of them.
func (s *send) judge(t *session.Txn) error {
	t.Then(func() error {
		var gates []string
		for i := range s.changes {
			ch := &s.changes[i]
			asked, err := s.ask(t, ch, ch.Stored)
			if err != nil {
				return err
			}
			gates = append(gates, asked...)
		}
		writes := slices.ContainsFunc(s.changes, func(ch Result) bool { return ch.Op != row.Read })
		switch {
		case s.broken != nil:
			return &Outcome{Verdict: Refused, Violations: s.broken}
		case !s.Approved && (gates != nil || s.asks() && writes):
			return s.hold(gates)
		}
		return nil
	})
	if s.done != nil || slices.ContainsFunc(s.changes, func(ch Result) bool { return ch.Op != row.Exec && ch.Table.Guarded() }) {
		return t.Flush() // a rule that queries must not see a later unit's writes
	}
	return nil
}

// ask notes the rules that a change breaks, and returns the gates that it meets. Without a
// transaction it leaves out the rules that query.
func (s *send) ask(t *session.Txn, ch *Result, stored reflect.Value) (gates []string, _ error) {
	if !ch.Governed() {
		return nil, nil
	}
	w := s.writeOf(ch, stored)
	for _, r := range ch.Table.Rules {
		var verdict, err error
		switch {
		case r.Personal && ch.indirect, r.Guard != nil && t == nil:
		case r.Gate != nil:
			if r.Gate(w) {
				gates = append(gates, r.Name)
			}
		case r.Guard == nil:
			verdict = r.Check(s.Context, nil, w)
		default:
			verdict, err = t.Lend(nil, func(tx any) error { return r.Check(s.Context, tx, w) })
			if err = cmp.Or(err, s.Context.Err()); err != nil {
				return nil, err
			}
		}
		if verdict != nil {
			s.broken = append(s.broken, Violation{ch.Ref, r.Name, verdict})
		}
	}
	ch.tookFrom = w.TookFrom
	return gates, nil
}

// hold ends the send with the unit's changes as a person is to see them.
func (s *send) hold(gates []string) error {
	held := make([]Result, len(s.Changes))
	for n := range held {
		ch := s.changes[n]
		if ch.indirect { // approval will do that again
			ch.Keep(nil)
		}
		for i := range ch.documents {
			ch.Proposed = ch.Table.Clone(ch.Proposed)
			ch.Proposed.Field(i).Set(ch.Stored.Field(i))
		}
		held[n] = ch
	}
	slices.Sort(gates)
	return &Outcome{Verdict: Held, Results: held, Rules: slices.Compact(gates)}
}

// preferViolation explains a write that the database rejected by the rules that it
// would have broken too, since those say what is allowed.
func (s *send) preferViolation(err error) error {
	if failure.FaultOf(err) != driver.Rejected {
		return err
	}
	s.broken = nil
	for i := range s.changes {
		if ch := &s.changes[i]; ch.Op != row.Insert && !ch.indirect {
			_, _ = s.ask(nil, ch, ch.Proposed) // only a query can fail
		}
	}
	if s.broken != nil {
		return &Outcome{Verdict: Refused, Violations: s.broken}
	}
	return err
}
