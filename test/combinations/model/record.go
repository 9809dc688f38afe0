package model

import (
	"fmt"
	"slices"
	"strconv"
)

// An entry is a write that the audit trail may show.
type entry struct {
	step    Step
	about   subject
	isTouch bool
	edit    Edit
	erasure erasure
	// commit is its place in State.commits.
	commit int
}

func (s *State) addEntry(step Step, about subject, isTouch bool) {
	s.history = append(s.history, entry{step: step, about: about, isTouch: isTouch, commit: len(s.commits) - 1})
}

// mayLackEdit reports whether the entry is of an operator's write of several rows. Like the reason,
// an edit is left out where a reader of this row may be unable to read the others.
func (e entry) mayLackEdit() bool {
	isOfSeveralRows := e.step.Operation.Form == Work || e.step.Operation.Table == Items
	return e.step.Caller.IsOperator() && isOfSeveralRows
}

// A Record is an audit entry or a lease, as occkit showed it.
type Record struct {
	Tenant, Table, Key string
	// User and Label say which step made it. They are the actor's ID and model.
	User, Label string
	// ByAction says that an entry names an action, and Edit is what it says of an edit.
	ByAction bool
	Edit     Edit
	Erased   bool
}

func (r Record) isAbout(ref Ref) bool {
	return r.Table == ref.Table && r.Key == strconv.FormatInt(ref.ID, 10)
}

func (r Record) is(e entry) bool {
	return r.isAbout(e.about.ref) && r.User == e.step.Caller.User && r.Label == strconv.Itoa(e.step.Label)
}

// Written returns the rows that occkit has written, and the users who wrote them.
func (s *State) Written() (refs []Ref, users []string) {
	for _, e := range s.history {
		if !slices.Contains(refs, e.about.ref) {
			refs = append(refs, e.about.ref)
		}
		if !slices.Contains(users, e.step.Caller.User) {
			users = append(users, e.step.Caller.User)
		}
	}
	return refs, users
}

// CheckEntry checks one audit entry that a reader was given.
func (s *State) CheckEntry(reader Caller, where string, got Record) *Fault {
	i := slices.IndexFunc(s.history, got.is)
	if i < 0 {
		return faultf(where+" has a write that was never committed", "%s got %+v", reader.User, got)
	}
	e := s.history[i]
	if s.accessTo(reader, e.step.Caller, e.about) == mustNotSee {
		return faultf(where+" shows a write"+s.describeLeak(reader, e.about), "%s got %+v, about %s", reader.User, got, e.about.row.Name)
	}
	if want := s.tenantOfRecord(e.step.Caller, e.about); want != anyTenant && got.Tenant != want {
		return faultf("an audit entry is not its row's tenant's", "got %+v, want the tenant %q", got, want)
	}
	if fault := s.checkErased(got); fault != nil {
		return fault
	}
	mayLackEdit := e.mayLackEdit() || s.erasureOfRequest(e.step) != kept
	hasRightEdit := got.Edit == e.edit || got.Edit == Edit{} && mayLackEdit
	if !e.isTouch && (got.ByAction != e.step.IsAction() || !hasRightEdit) {
		return faultf("an audit entry has the wrong action or edit", "got %+v, want the edit %+v of step %s", got, e.edit, e.step)
	}
	return nil
}

// CheckBlocker checks the entry that a plan or a revert has named as being in its way.
func (s *State) CheckBlocker(reader Caller, got Record) *Fault {
	mayBeShown := func(e entry) bool { return got.is(e) && s.accessTo(reader, e.step.Caller, e.about) != mustNotSee }
	if !slices.ContainsFunc(s.history, mayBeShown) {
		return faultf("a revert names a write that its caller must not see, or that was never committed", "%s got %+v", reader.User, got)
	}
	return nil
}

// CheckHistoryIsWhole checks that a row's history has each write that its reader must see.
func (s *State) CheckHistoryIsWhole(reader Caller, ref Ref, got []Record) *Fault {
	if reader.IsOperator() && !s.Features.HasTenantColumn(ref.Table) {
		return nil // nothing says which tenant's history an operator means
	}
	for _, e := range s.history {
		isRecorded := !e.isTouch && (!s.Features.Has(NoAudit) || e.step.Caller.IsOperator())
		isDue := e.about.ref == ref && isRecorded && s.accessTo(reader, e.step.Caller, e.about) == mustSee
		if isDue && !slices.ContainsFunc(got, func(r Record) bool { return r.is(e) }) {
			return faultf("a row's history lacks a write", "%s got %+v for %s, without step %d", reader.User, got, ref, e.step.Label)
		}
	}
	return nil
}

// A ShownReview is a review as occkit showed it.
type ShownReview struct {
	Tenant, State string
	// AsksToConfirm says that at least one column has a box to tick.
	AsksToConfirm bool
	// HasInput says that it has the input of an action.
	HasInput bool
	Edit     Edit
}

// CheckReview checks what a reader got of a review, which is nil if it got nothing.
func (s *State) CheckReview(reader Caller, where, id string, got *ShownReview) *Fault {
	r := s.review(id)
	whose := fmt.Sprintf("the review of step %d", r.decision.step.Label)
	access := s.accessToReview(reader, r)
	mayLackEdit := s.erasureOfRequest(r.decision.step) != kept
	switch {
	case got == nil && access == mustSee:
		return faultf(where+" hides a review from a reader of its rows", "%s did not get %s", reader.User, whose)
	case got == nil:
		return nil
	case access == mustNotSee:
		return faultf(where+" shows a review"+s.describeLeak(reader, r.subjects()[0]), "%s got %s", reader.User, whose)
	case got.State != r.state:
		return faultf("a review is in the wrong state", "%s is %s, want %s", whose, got.State, r.state)
	case got.HasInput && r.state != open:
		return faultf("a closed review still has its input", "it is %s", whose)
	case got.Edit != r.edit && (got.Edit != Edit{} || !mayLackEdit):
		return faultf(where+" has the wrong edit", "%s has %+v, want %+v", whose, got.Edit, r.edit)
	case got.AsksToConfirm && s.stalenessOf(r.decision) == fresh:
		return faultf("a review asks to confirm although nothing that it depends on has changed", "it is %s", whose)
	}
	if want := s.tenantOfReview(r); want != anyTenant && got.Tenant != want {
		return faultf("a review is not its row's tenant's", "%s has the tenant %q, want %q", whose, got.Tenant, want)
	}
	return nil
}

func (s *State) tenantOfReview(r *review) string {
	// An action that ran out of attempts may never have made its insert, so whose that is cannot be known.
	step := r.decision.step
	if step.Caller.IsOperator() && r.ranOutOfAttempts && step.Operation == refund {
		return anyTenant
	}
	if s.isOperatorsOnAbsentRow(r) {
		return anyTenant
	}

	var tenants []string
	for _, about := range r.subjects() {
		tenants = append(tenants, s.tenantOfRecord(r.decision.step.Caller, about))
	}
	if len(slices.Compact(tenants)) != 1 {
		return anyTenant
	}
	return tenants[0]
}
