package model

import (
	"fmt"
	"slices"
	"strings"
)

// Reviewer is the name under which every review is settled, since nobody may approve their own write.
const Reviewer = "reviewer"

// An Input is a step as the input of an action. It has all that the step's decision goes by.
type Input struct {
	Operation string
	Label     int
	Caller    Caller
	With      Features
	ID, Other int64
	N         int64 `occ:"editable"`
}

// Input returns what the step gives to its action.
func (s Step) Input() Input {
	with := s.With & (DependsOn | AskForApproval)
	return Input{Operation: s.Operation.text, Label: s.Label, Caller: s.Caller, With: with, ID: s.ID, Other: s.Other, N: s.N}
}

// Step returns a step that decides as the one that gave the input.
func (in Input) Step() Step {
	i := slices.IndexFunc(operations, func(o *Operation) bool { return o.text == in.Operation })
	return Step{Operation: operations[i], Label: in.Label, Caller: in.Caller, With: in.With, ID: in.ID, Other: in.Other, N: in.N}
}

// An Edit is a reviewer's change to the amount in an input. It is zero if there was none.
type Edit struct {
	Reviewer string
	From, To int64
}

// A Receipt is what a caller is told of a commit, the first time and on each replay.
type Receipt struct {
	// Rows has a line such as "update accounts/1" for each row that was written, apart from
	// guards. They are sorted.
	Rows []string
	Edit Edit
}

func (d *Decision) receipt() Receipt {
	var rows []string
	for _, c := range d.Changes {
		if c.Writes() {
			rows = append(rows, fmt.Sprintf("%s %s/%d", c.op(), c.Ref.Table, c.Ref.ID))
		}
	}
	slices.Sort(rows)
	return Receipt{Rows: rows}
}

// op names a write as occkit does.
func (c *Change) op() string {
	switch {
	case c.Inserts:
		return "insert"
	case c.Deletes:
		return "delete"
	default:
		return "update"
	}
}

func (s *State) checkReceipt(step Step, got, want Outcome) *Fault {
	// The replay of DB.Once has only the service's own answer.
	if got.Result == Replayed && step.With.Has(Once) {
		return nil
	}
	if step.IsWork() && !slices.Equal(got.Receipt.Rows, want.Receipt.Rows) {
		return faultf("a result lists other rows than were written", "%s has %q, want %q", got.Result, got.Receipt.Rows, want.Receipt.Rows)
	}
	isErased := got.Receipt.Edit == Edit{} && s.erasureOfRequest(step) != kept
	if got.Receipt.Edit != want.Receipt.Edit && !isErased {
		return faultf("a result has the wrong edit", "%s has %+v, want %+v", got.Result, got.Receipt.Edit, want.Receipt.Edit)
	}
	return nil
}

// A Preview is what an action would write, apart from guards.
type Preview struct {
	Writes []Write
	Held   bool
}

// A Write is one row of a preview. Old is zero for an insert, and New for a delete.
type Write struct {
	Table    string
	Old, New Row
}

// previewOf returns the writes by which a decision gets to a later state, which is nil if it has none.
func (s *State) previewOf(d *Decision, after *State) Preview {
	var preview Preview
	for _, c := range d.Changes {
		if c.Writes() {
			preview.Writes = append(preview.Writes, Write{Table: c.Ref.Table, Old: s.rows[c.Ref].Row, New: after.rows[c.Ref].Row})
		}
	}
	return preview
}

func (p Preview) equal(other Preview) bool {
	return p.Held == other.Held && slices.Equal(p.sorted(), other.sorted())
}

func (p Preview) sorted() []Write {
	return slices.SortedFunc(slices.Values(p.Writes), func(a, b Write) int {
		return strings.Compare(a.Old.Name+a.New.Name, b.Old.Name+b.New.Name)
	})
}

func (r *review) isOfAction() bool {
	return r.decision.step.IsAction()
}

// editBy returns what a reviewer's step changes in the input of a review.
func (r *review) editBy(reviewer Step) Edit {
	if !reviewer.With.Has(Edits) || reviewer.Other == r.decision.step.N {
		return Edit{}
	}
	return Edit{Reviewer: Reviewer, From: r.decision.step.N, To: reviewer.Other}
}

// runForReviewer runs a held action again, on the rows as they are now. The outcome has its preview.
func (s *State) runForReviewer(reviewer Step, r *review) (Outcome, *State) {
	step := r.decision.step
	if reviewer.With.Has(Edits) {
		step.N = reviewer.Other
	}

	// It has the agent's tenant, but the user whom row security goes by is the reviewer. An operator
	// has no tenant, so the action of one is confined to that of its review, or of its reviewer.
	committer := Caller{User: reviewer.Caller.User, Tenant: step.Caller.Tenant}
	if step.Caller.IsOperator() {
		committer.Tenant = s.tenantOfReview(r)
		if committer.Tenant == anyTenant {
			committer.Tenant = reviewer.Caller.Tenant
		}
	}

	outcome, after := s.runUngated(step, committer)
	outcome.Preview = &Preview{}
	if outcome.Result == Done {
		*outcome.Preview = s.previewOf(outcome.Decision, after)
	}
	return outcome, after
}

// A ShownAction is what an open review says of its action.
type ShownAction struct {
	Input Input
	// Outcome is its preview, or else its refusal.
	Outcome Outcome
}

// CheckAction checks what a reviewer, who may have edited it, was shown of a review's action.
func (s *State) CheckAction(reviewer Step, id string, got ShownAction) *Fault {
	r := s.review(id)
	if !r.isOfAction() || r.state != open {
		return nil
	}
	input := r.decision.step.Input()
	if reviewer.With.Has(Edits) {
		input.N = reviewer.Other
	}
	if got.Input != input {
		return faultf("a review has another input than it was given", "got %+v, want %+v", got.Input, input)
	}

	want, _ := s.runForReviewer(reviewer, r)
	if got.Outcome.Result != want.Result {
		kind := fmt.Sprintf("the preview of a review came to %s and not %s", got.Outcome.Result, want.Result)
		return faultf(kind, "%s got %s\nwant %s", reviewer.Caller.User, got.Outcome, want)
	}
	if !got.Outcome.Preview.equal(*want.Preview) {
		return faultf("a review has the wrong preview", "%s got %s\nwant %s", reviewer.Caller.User, got.Outcome, want)
	}
	return nil
}

// judgeAction is the rule for the approval of an action: it commits if its effect now is the one
// that its reviewer was shown.
func (s *State) judgeAction(shown, now Outcome) verdict {
	switch {
	case shown.Result != Done:
		return mustRefuse("its reviewer was shown a refusal")
	case now.Result != Done:
		return mustRefuse("the action or a rule now refuses")
	case !slices.EqualFunc(shown.Preview.Writes, now.Preview.Writes, isOfSameRow):
		return mustRefuse("it writes other rows than were shown")
	case !slices.EqualFunc(shown.Preview.Writes, now.Preview.Writes, s.hasSameEffect):
		return mustRefuse("it writes other values than were shown")
	case s.meetsGate(now.Decision) && !s.meetsGate(shown.Decision):
		return mustRefuse("it meets a gate that was not shown")
	default:
		return mustApply("it does what was shown")
	}
}

// isOfSameRow goes by name, since a row that has taken over a key is not the one that was shown.
func isOfSameRow(a, b Write) bool {
	return a.Old.Name == b.Old.Name && a.New.Name == b.New.Name
}

// hasSameEffect compares two writes of one row. A delete must find the same values. Otherwise each
// number must be set to the same value or moved by the same amount, and anything else set to the same.
func (s *State) hasSameEffect(a, b Write) bool {
	if a.New == (Row{}) {
		return !slices.ContainsFunc(differences(a.Old, b.Old), func(f field) bool { return !s.ignores(f) })
	}
	for _, f := range slices.Concat(differences(a.Old, a.New), differences(b.Old, b.New)) {
		isSetAlike := a.New.get(f) == b.New.get(f)
		isMovedAlike := f.isNumber() && a.distance(f) == b.distance(f)
		if !isSetAlike && !isMovedAlike {
			return false
		}
	}
	return true
}

// distance returns how far a write moves a number.
func (w Write) distance(f field) int64 {
	return w.New.get(f).(int64) - w.Old.get(f).(int64)
}

func (s *State) acceptApprovalOfAction(a Approval, r *review) *Fault {
	shown, _ := a.Shown.runForReviewer(a.Step, r)
	now, after := s.runForReviewer(a.Step, r)
	v := s.judgeAction(shown, now)

	got := a.Got
	switch {
	case got.Result == Done && v.mayApply:
		s.commitApproved(r.id, r.editBy(a.Step), now, after)
		return nil
	case got.Result == Conflict && v.mayRefuse && s.accessToReview(a.Step.Caller, r) == maySee:
		return nil // the review of a deleted row may have become hidden, and then has no new preview
	case got.Result != PreviewChanged || !v.mayRefuse:
		kind := fmt.Sprintf("the approval of an action returned %s although %s", got.Result, v.because)
		return faultf(kind, "got %s\nshown %s\nnow %s", got, shown, now)
	case !got.Preview.equal(*now.Preview):
		return faultf("a PreviewChangedError has the wrong preview", "got %s\nwant %s", got, now)
	default:
		return nil
	}
}

// commitApproved moves on to the state that an approved action leaves, which is nil if it writes nothing.
func (s *State) commitApproved(id string, edit Edit, outcome Outcome, after *State) {
	firstEntry := len(s.history)
	if after != nil {
		*s = *after
	}
	for i := firstEntry; i < len(s.history); i++ {
		s.history[i].edit = edit
	}
	s.closeApproved(id, Receipt{Rows: outcome.Receipt.Rows, Edit: edit})
}
