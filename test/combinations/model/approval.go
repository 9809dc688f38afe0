package model

import (
	"fmt"
	"slices"
)

// The states of a review, as occkit spells them.
const (
	open     = "open"
	approved = "approved"
	rejected = "rejected"
)

// A review holds a decision for a person.
type review struct {
	id       string
	decision *Decision
	state    string
}

func (s *State) review(id string) *review {
	i := slices.IndexFunc(s.reviews, func(r review) bool { return r.id == id })
	if i < 0 {
		return nil
	}
	return &s.reviews[i]
}

// ReviewIDs names all reviews, open or closed, newest first.
func (s *State) ReviewIDs() []string {
	var ids []string
	for _, r := range slices.Backward(s.reviews) {
		ids = append(ids, r.id)
	}
	return ids
}

// A verdict says whether a review can be approved, and why.
type verdict struct {
	mayApply, mayRefuse bool
	because             string
}

func mustApply(because string) verdict  { return verdict{mayApply: true, because: because} }
func mustRefuse(because string) verdict { return verdict{mayRefuse: true, because: because} }

// either is for the cases that the manual leaves open.
var either = verdict{mayApply: true, mayRefuse: true}

// judge is the table of approval: it goes by what has happened since the agent read its rows.
func (s *State) judge(d *Decision, ticksEveryBox bool) verdict {
	age := s.stalenessOf(d)
	switch {
	case age == gone:
		return mustRefuse("its row has been deleted")
	case age == fresh:
		return mustApply("nothing that it depends on has changed")
	case age == doubtful:
		return either
	case len(d.Changes) > 1:
		return mustRefuse("it is of several rows, and one has changed")
	}

	c := d.Changes[0]
	now := s.rows[c.Ref]
	moved := slices.DeleteFunc(differences(c.seen.Row, now.Row), func(f field) bool {
		return !slices.Contains(d.dependencies(), f)
	})
	touched := now.touches != c.seen.touches
	writesNumber := c.Deletes || slices.ContainsFunc(c.written(), field.isNumber)
	overwrites := slices.ContainsFunc(moved, func(f field) bool {
		return c.Deletes || slices.Contains(c.written(), f)
	})
	switch {
	case writesNumber && slices.ContainsFunc(moved, field.isNumber):
		return mustRefuse("it writes a number, and a number has changed")
	case writesNumber && touched && !d.step.With.Has(DependsOn):
		return mustRefuse("it writes a number, and its guard was touched")
	case overwrites && !ticksEveryBox:
		return mustRefuse("it overwrites a column that was not confirmed")
	case writesNumber && (touched || numberWasWritten(c.seen, now)):
		return either // the number has changed back, or is one that the decision does not depend on
	case writesNumber && s.Features.Has(Guards) && now.plainWrites != c.seen.plainWrites:
		return either // the gap in the audit trail may hide a touch
	case writesNumber && s.Features.Has(NoAudit) && !s.Features.Has(Ignore) && now != c.seen:
		return either // with no audit trail, any write may have been a touch
	case d.step.IsWork() && !ticksEveryBox:
		return either // a work asks to confirm what it only read
	default:
		return mustApply("it overwrites no number, and nothing unconfirmed")
	}
}

func numberWasWritten(before, now record) bool {
	for f := range fieldCount {
		if f.isNumber() && before.writes[f] != now.writes[f] {
			return true
		}
	}
	return false
}

// judgeAfterLooking adds to the table that an approval is only of the rows that the reviewer saw.
func (s *State) judgeAfterLooking(d *Decision, ticksEveryBox bool, shown *State) verdict {
	v := s.judge(d, ticksEveryBox)
	for _, c := range d.Changes {
		then, now := shown.rows[c.Ref], s.rows[c.Ref]
		for _, f := range differences(then.Row, now.Row) {
			if slices.Contains(d.dependencies(), f) {
				return mustRefuse("its row has changed since the reviewer looked")
			}
		}
		if s.withoutIgnored(then) != s.withoutIgnored(now) {
			v.mayRefuse = true
		}
		if c.Ref.Table == Items && s.guardHasChanged(c) {
			v.mayRefuse = true // the table can be read to count a touch of the item's own guard
		}
	}
	return v
}

func (s *State) withoutIgnored(r record) record {
	if s.ignores(beat) {
		r.Beat = 0
		r.writes[beat] = 0
	}
	r.plainWrites = 0 // each is among the writes too
	return r
}

func (s *State) guardHasChanged(item *Change) bool {
	now := s.rows[guardOf(item.Ref, item.Row)]
	return now.touches != item.guardSeen.touches || now.Name != item.guardSeen.Name
}

// AcceptApproval checks the outcome of an approval, and moves the state on by it. Shown is the
// state in which the reviewer looked at the review.
func (s *State) AcceptApproval(step Step, id string, shown *State, got Outcome) *Fault {
	r := s.review(id)
	if settled, fault := s.checkAccess(step, r, got); settled {
		return fault
	}

	v := s.judgeAfterLooking(r.decision, step.With.Has(TickEveryBox), shown)
	if got.Result == Conflict && v.mayRefuse {
		return nil
	}
	if !v.mayApply {
		return faultf(fmt.Sprintf("an approval returned %s although %s", got.Result, v.because), "got %s, want ErrConflict", got)
	}

	after, obeysRules := s.commit(r.decision, step.Caller)
	want := Done
	if !obeysRules {
		want = Violation
	}
	if got.Result != want {
		return faultf(fmt.Sprintf("an approval returned %s and not %s", got.Result, want), "got %s, although %s", got, v.because)
	}
	if got.Result == Done {
		*s = *after
		s.review(id).state = approved
		if k, hasKey := s.keyOf(r.decision.step); hasKey && s.keys[k].reviewID == id {
			s.keys[k] = request{caller: r.decision.step.Caller}
		}
	}
	return nil
}

// AcceptRejection checks the outcome of a rejection, and moves the state on by it.
func (s *State) AcceptRejection(step Step, id string, got Outcome) *Fault {
	r := s.review(id)
	if settled, fault := s.checkAccess(step, r, got); settled {
		return fault
	}
	if got.Result != Done {
		return faultf("an open review could not be rejected", "got %s", got)
	}
	r.state = rejected
	return nil
}

// checkAccess settles a reviewer's call if the review is hidden from them, or closed.
func (s *State) checkAccess(step Step, r *review, got Outcome) (settled bool, fault *Fault) {
	access := s.accessToReview(step.Caller, r)
	switch {
	case got.Result == NotFound && access == mustSee:
		return true, faultf("a reviewer cannot find a review of their rows", "got %s", got)
	case got.Result == NotFound:
		return true, nil
	case access == mustNotSee:
		return true, faultf("a reviewer reached a review of a row that they cannot read", "got %s, want ErrNotFound", got)
	case r.state != open && got.Result != ReviewClosed:
		return true, faultf("a closed review was not reported as closed", "got %s", got)
	default:
		return r.state != open, nil
	}
}
