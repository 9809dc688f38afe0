package model

import (
	"fmt"
	"slices"
	"strings"
)

// An erasure says whether a record has lost its values. A greater one is more certain.
type erasure int

const (
	kept erasure = iota
	// maybeErased is for the cases that the manual leaves open.
	maybeErased
	erased
)

// An Erasure is a call of EraseRecords that has run in occkit.
type Erasure struct {
	Step Step
	Got  Outcome
	// StillOpen names the reviews that are stored as open afterwards.
	StillOpen []string
	// Stored is all the text in occkit's tables afterwards.
	Stored string
}

// AcceptErasure checks an erasure, and moves the state on by it. It must erase the records of the
// caller's row, and nobody else's.
func (s *State) AcceptErasure(e Erasure) *Fault {
	if !slices.Contains(s.resultsOfErasure(e.Step), e.Got.Result) {
		return faultf("an erasure returned "+string(e.Got.Result), "got %s", e.Got)
	}
	for i := range s.reviews {
		if fault := s.eraseReview(e, &s.reviews[i]); fault != nil {
			return fault
		}
	}
	for i, entry := range s.history {
		s.history[i].erasure = max(entry.erasure, s.erasureOf(e, entry.step.Caller, entry.about))
	}
	return s.checkNothingIsLeft(e)
}

func (s *State) resultsOfErasure(step Step) []Result {
	isGone := !s.Finds(step.Caller, s.Ref(step.Caller, Accounts, step.ID))
	if isGone && step.Caller.IsOperator() && s.Features.HasTenantColumn(Accounts) {
		return []Result{Invalid}
	}
	results := []Result{Done}
	if isGone {
		results = append(results, NotFound)
	}
	if s.Features.Has(NoAudit|Once) || isGone && s.Features.HasAny(TenantPolicy|UserPolicy) {
		results = append(results, UnknownHistory)
	}
	return results
}

// erasureOf says what an erasure does to a record that a writer has left of a row.
func (s *State) erasureOf(e Erasure, writer Caller, about subject) erasure {
	eraser := e.Step.Caller
	ref := s.Ref(eraser, Accounts, e.Step.ID)
	access := s.accessTo(eraser, writer, about)
	if about.ref != ref || access == mustNotSee || e.Got.Result == Invalid {
		return kept
	}

	current, isFound := s.sourceFor(eraser).Get(ref)
	tenant := s.tenantOfRecord(writer, about)
	isErasersTenants := tenant == s.tenantOfRecord(eraser, subject{ref, current}) || !isFound && tenant == s.TenantOf(eraser)
	// Row security may hide the records of a deleted row. If no other has its key, the call says so.
	saysNoneIsHidden := !isFound && e.Got.Result == Done
	mayBeHidden := access == maySee && s.Features.HasAny(TenantPolicy|UserPolicy) && !saysNoneIsHidden
	if !isErasersTenants || tenant == anyTenant || mayBeHidden {
		return maybeErased
	}
	return erased
}

// erasureOfReview is erasureOf for the rows that a review has read. Nobody is told whether a guard, or a key
// that had no row, counts as one of them.
func (s *State) erasureOfReview(e Erasure, r *review) erasure {
	agent := r.decision.step.Caller
	ref := s.Ref(e.Step.Caller, Accounts, e.Step.ID)
	most := kept
	for _, c := range r.decision.Changes {
		isGuarded := c.Ref.Table == Items && guardOf(c.Ref, c.Row) == ref
		switch {
		case c.Found:
			most = max(most, s.erasureOf(e, agent, subject{c.Ref, c.seen.Row}))
		case c.Ref == ref:
			most = max(most, maybeErased)
		}
		if isGuarded {
			most = max(most, maybeErased)
		}
	}
	return most
}

// eraseReview checks that a review has been rejected if it was open and had the row, and not otherwise.
func (s *State) eraseReview(e Erasure, r *review) *Fault {
	want := s.erasureOfReview(e, r)
	r.erasure = max(r.erasure, want)
	if r.state != open {
		return nil
	}
	wasRejected := !slices.Contains(e.StillOpen, r.id)
	whose := fmt.Sprintf("it is the review of step %d", r.decision.step.Label)
	switch {
	case wasRejected && want == kept:
		return faultf("an erasure rejected a review that is not of its caller's row", "%s", whose)
	case !wasRejected && want == erased:
		return faultf("an erasure left a review of its row open", "%s", whose)
	case wasRejected:
		s.close(r, rejected)
	}
	return nil
}

// checkNothingIsLeft searches occkit's tables for the name of each row that has had the erased key.
func (s *State) checkNothingIsLeft(e Erasure) *Fault {
	ref := s.Ref(e.Step.Caller, Accounts, e.Step.ID)
	for _, name := range rowName.FindAllString(e.Stored, -1) {
		if s.named[name].ref == ref && !s.mayBeQuoted(name) {
			at := strings.Index(e.Stored, name)
			return faultf("an erased row's value is still stored", "%s is in %q", name, e.Stored[max(0, at-200):at+len(name)])
		}
	}
	return nil
}

// mayBeQuoted reports whether a row has a record that need not have been erased.
func (s *State) mayBeQuoted(name string) bool {
	for _, entry := range s.history {
		if entry.about.row.Name == name && entry.erasure != erased {
			return true
		}
	}
	for _, r := range s.reviews {
		hasRow := slices.ContainsFunc(r.subjects(), func(about subject) bool { return about.row.Name == name })
		if hasRow && r.erasure != erased {
			return true
		}
	}
	// The reason of a call that only read the row stays.
	return slices.ContainsFunc(s.commits, func(c commit) bool {
		wroteRow := slices.ContainsFunc(c.writes, func(w write) bool { return w.subject().row.Name == name })
		return !wroteRow && slices.Contains(rowName.FindAllString(c.reason, -1), name)
	})
}

// erasureOfRequest returns the most that has been erased of the rows that a request has written.
func (s *State) erasureOfRequest(step Step) erasure {
	most := kept
	for _, e := range s.history {
		if e.step.Label != step.Label || e.step.Caller != step.Caller {
			continue
		}
		if e.isTouch || s.Features.Has(NoAudit) {
			most = max(most, min(e.erasure, maybeErased))
		} else {
			most = max(most, e.erasure)
		}
	}
	for _, r := range s.reviews {
		if r.decision.step.Label == step.Label && r.state == approved {
			most = max(most, min(r.erasure, maybeErased))
		}
	}
	return most
}

// erasureOfCommit returns the most that has been erased of the values that a commit has replaced.
func (s *State) erasureOfCommit(at int) erasure {
	most := kept
	for _, e := range s.history {
		switch {
		case e.commit != at:
		case e.isTouch:
			most = max(most, min(e.erasure, maybeErased))
		default:
			most = max(most, e.erasure)
		}
	}
	return most
}

// checkErasedAnswer settles a repeat of DB.Once whose answer has been erased, or is said to have been.
func (s *State) checkErasedAnswer(call Call) (settled bool, _ *Fault) {
	want := kept
	if call.Step.With.Has(Once) {
		want = s.erasureOfRequest(call.Step)
	}
	switch {
	case call.Got.Result == Erased && want == kept:
		return true, faultf("a request lost its answer, and none of its rows was erased", "got %s", call.Got)
	case call.Got.Result == Replayed && want == erased && call.Got.IsStoredAnswer:
		return true, faultf("the answer of a request outlived the erasure of its row", "got %s", call.Got)
	default:
		return call.Got.Result == Erased, nil
	}
}

// checkErased checks whether an audit entry is rightly marked as erased. A revert's step can have several
// entries of one row, and any of them may be meant.
func (s *State) checkErased(got Record) *Fault {
	fits := func(e entry) bool {
		mayHaveNoValues := e.erasure == maybeErased || e.erasure == erased && e.isTouch
		return got.is(e) && (mayHaveNoValues || got.Erased == (e.erasure == erased))
	}
	switch {
	case slices.ContainsFunc(s.history, fits):
		return nil
	case got.Erased:
		return faultf("an audit entry was erased that is not of the eraser's row", "got %+v", got)
	default:
		return faultf("an audit entry has outlived the erasure of its row", "got %+v", got)
	}
}
