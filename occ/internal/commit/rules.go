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

// asWrite returns a change as rules and effects see it.
func (x *transaction) asWrite(r *Result, stored reflect.Value) *row.Write {
	return &row.Write{Author: &x.Author, Table: r.Table, Old: r.Seen, New: stored, PreviousHolders: r.PreviousHolders}
}

// runEffects runs the tables' own code for each write, and then the triggers that would wait for
// the commit, if a rule has to see what they do. Either may change the rows again.
func (x *transaction) runEffects(t *session.Txn) error {
	ran := false
	for n := range x.results {
		r := &x.results[n]
		if r.Op == row.Exec || len(r.Table.Effects) == 0 {
			continue
		}
		if err := t.Flush(); err != nil { // which brings r up to date
			return err
		}
		if !r.SubjectToRules() || r.indirect {
			continue
		}
		for _, effect := range r.Table.Effects {
			err := t.RunUserCode(nil, func(tx any) error { return effect(x.ctx, tx, x.asWrite(r, r.Stored)) })
			if err != nil {
				return err
			}
		}
		ran = true
	}
	if x.needsDeferredTriggers(t) {
		t.Add(&driver.Step{CheckDeferred: true}, nil)
		ran = true
	}
	if !ran {
		return nil
	}
	x.readBack(t)
	return x.touchGuards(t)
}

// needsDeferredTriggers reports whether triggers that wait for the commit should run before the
// rules. In the caller's transaction, that would run the caller's own too early.
func (x *transaction) needsDeferredTriggers(t *session.Txn) bool {
	if !t.Traits.WritableCTEs || t.Joined {
		return false
	}
	if x.isPreviewed() { // a preview is rolled back before they would run
		return true
	}
	return x.any(func(r *Result) bool {
		return r.Op != row.Exec && len(r.Table.Rules) > 0 && r.Table.Catalog.HasDeferredChecks
	})
}

// checkRules asks every rule about every row. It comes after the writes, so that rules see what
// rounding, triggers and generated columns have made of them.
func (x *transaction) checkRules(t *session.Txn) error {
	t.Then(func() error { return x.runAllRules(t) })
	if x.hasGuardedRule() {
		return t.Flush() // a rule that queries must not see the writes of a later unit of its group
	}
	return nil
}

func (x *transaction) runAllRules(t *session.Txn) error {
	var gates []string
	for n := range x.results {
		r := &x.results[n]
		met, err := x.runRules(t, r, r.Stored)
		if err != nil {
			return err
		}
		gates = append(gates, met...)
	}
	if len(x.violations) > 0 {
		return &Outcome{Verdict: Refused, Violations: x.violations}
	}
	slices.Sort(gates)
	gates = slices.Compact(gates)
	if x.mustBeHeld(gates) {
		return &Outcome{Verdict: Held, Results: x.results, Rules: gates}
	}
	return nil
}

// mustBeHeld reports whether a unit that meets some gates, and breaks no rule, has to be rolled back
// and shown to a person.
func (x *transaction) mustBeHeld(gates []string) bool {
	switch {
	case x.DryRun:
		return true
	case x.Shown != nil:
		return !x.Shown.Matches(previewOf(x.Unit, x.results, gates))
	case x.Approved:
		return false
	}
	// A decision that writes nothing leaves no values to approve, but an action of many rows has its request.
	hasSomethingToApprove := !x.onlyReads() || x.IsWork && x.Author.Action != ""
	return len(gates) > 0 || x.AsksForApproval && hasSomethingToApprove
}

// runRules notes the rules that a change breaks, and returns the gates that it meets. If t is nil,
// it leaves out the rules that query.
func (x *transaction) runRules(t *session.Txn, r *Result, stored reflect.Value) (gates []string, _ error) {
	if !r.SubjectToRules() {
		return nil, nil
	}
	write := x.asWrite(r, stored)
	for _, rule := range r.Table.Rules {
		var refusal error
		queries := rule.Guard != nil
		w := rule.Sees(write)
		switch {
		case w == nil: // it has given way to a revert
		case rule.ChecksActor && r.indirect: // a trigger's doing is not the actor's
		case queries && t == nil:
		case rule.Gate != nil:
			if rule.Gate(w) {
				gates = append(gates, rule.Name)
			}
		case queries:
			var err error
			refusal, err = t.TryUserCode(nil, func(tx any) error { return rule.Check(x.ctx, tx, w) })
			if err := cmp.Or(err, x.ctx.Err()); err != nil {
				return nil, err
			}
		default:
			refusal = rule.Check(x.ctx, nil, w)
		}
		if refusal != nil {
			x.violations = append(x.violations, Violation{r.Ref, rule.Name, refusal})
		}
	}
	r.tookFrom = write.TookOverFrom
	return gates, nil
}

// preferViolation explains a write that the database rejected by the rules that it
// would have broken too, since those say what is allowed.
func (x *transaction) preferViolation(err error) error {
	if failure.FaultOf(err) != driver.Rejected {
		return err
	}
	x.violations = nil
	for n := range x.results {
		r := &x.results[n]
		if r.Op != row.Insert && !r.indirect {
			_, _ = x.runRules(nil, r, r.Proposed) // only a query can fail
		}
	}
	if len(x.violations) > 0 {
		return &Outcome{Verdict: Refused, Violations: x.violations}
	}
	return err
}
