package model

import (
	"fmt"
	"slices"
	"strconv"
)

// An entry is a write that the audit trail may show.
type entry struct {
	writer  Caller
	label   int
	about   subject
	isTouch bool
}

func (s *State) addEntry(step Step, about subject, isTouch bool) {
	s.history = append(s.history, entry{step.Caller, step.Label, about, isTouch})
}

// A Record is an audit entry or a lease, as occkit showed it.
type Record struct {
	Tenant, Table, Key string
	// User and Label say which step made it. They are the actor's ID and model.
	User, Label string
}

func (r Record) isAbout(ref Ref) bool {
	return r.Table == ref.Table && r.Key == strconv.FormatInt(ref.ID, 10)
}

func (r Record) is(e entry) bool {
	return r.isAbout(e.about.ref) && r.User == e.writer.User && r.Label == strconv.Itoa(e.label)
}

// Written returns the rows that occkit has written, and the users who wrote them.
func (s *State) Written() (refs []Ref, users []string) {
	for _, e := range s.history {
		if !slices.Contains(refs, e.about.ref) {
			refs = append(refs, e.about.ref)
		}
		if !slices.Contains(users, e.writer.User) {
			users = append(users, e.writer.User)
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
	if s.accessTo(reader, e.writer, e.about) == mustNotSee {
		return faultf(where+" shows a write"+s.describeLeak(reader, e.about), "%s got %+v, about %s", reader.User, got, e.about.row.Name)
	}
	if want := s.tenantOfRecord(e.writer, e.about); want != anyTenant && got.Tenant != want {
		return faultf("an audit entry is not its row's tenant's", "got %+v, want the tenant %q", got, want)
	}
	return nil
}

// CheckHistoryIsWhole checks that a row's history has each write that its reader must see.
func (s *State) CheckHistoryIsWhole(reader Caller, ref Ref, got []Record) *Fault {
	if reader.IsOperator() && !s.Features.HasTenantColumn(ref.Table) {
		return nil // nothing says which tenant's history an operator means
	}
	for _, e := range s.history {
		isRecorded := !e.isTouch && (!s.Features.Has(NoAudit) || e.writer.IsOperator())
		isDue := e.about.ref == ref && isRecorded && s.accessTo(reader, e.writer, e.about) == mustSee
		if isDue && !slices.ContainsFunc(got, func(r Record) bool { return r.is(e) }) {
			return faultf("a row's history lacks a write", "%s got %+v for %s, without step %d", reader.User, got, ref, e.label)
		}
	}
	return nil
}

// A ShownReview is a review as occkit showed it.
type ShownReview struct {
	Tenant, State string
	// AsksToConfirm says that at least one column has a box to tick.
	AsksToConfirm bool
}

// CheckReview checks what a reader got of a review, which is nil if it got nothing.
func (s *State) CheckReview(reader Caller, where, id string, got *ShownReview) *Fault {
	r := s.review(id)
	whose := fmt.Sprintf("the review of step %d", r.decision.step.Label)
	access := s.accessToReview(reader, r)
	switch {
	case got == nil && access == mustSee:
		return faultf(where+" hides a review from a reader of its rows", "%s did not get %s", reader.User, whose)
	case got == nil:
		return nil
	case access == mustNotSee:
		return faultf(where+" shows a review"+s.describeLeak(reader, r.subjects()[0]), "%s got %s", reader.User, whose)
	case got.State != r.state:
		return faultf("a review is in the wrong state", "%s is %s, want %s", whose, got.State, r.state)
	case got.AsksToConfirm && s.stalenessOf(r.decision) == fresh:
		return faultf("a review asks to confirm although nothing that it depends on has changed", "it is %s", whose)
	}
	if want := s.tenantOfReview(r); want != anyTenant && got.Tenant != want {
		return faultf("a review is not its row's tenant's", "%s has the tenant %q, want %q", whose, got.Tenant, want)
	}
	return nil
}

func (s *State) tenantOfReview(r *review) string {
	var tenants []string
	for _, about := range r.subjects() {
		tenants = append(tenants, s.tenantOfRecord(r.decision.step.Caller, about))
	}
	if len(slices.Compact(tenants)) != 1 {
		return anyTenant
	}
	return tenants[0]
}
