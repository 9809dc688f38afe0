package model

import (
	"cmp"
	"fmt"
	"slices"
)

// The states of a review, as occkit spells them.
const (
	open     = "open"
	approved = "approved"
	rejected = "rejected"
	sentBack = "sent_back"
)

// A review holds a decision for a person.
type review struct {
	id       string
	decision *Decision
	state    string
	// edit is what its reviewer changed, once an action is approved.
	edit    Edit
	erasure erasure
	// ranOutOfAttempts says that a conflict has led to it, and no gate.
	ranOutOfAttempts bool
	// under holds the labels of the claims that it was stored under, and repeatedUnder those under which
	// its request was sent again.
	under, repeatedUnder []int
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
	case age == fresh && slices.ContainsFunc(d.Changes, s.mayHaveGapInTrail):
		return either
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
	anyWriteMayBeTouch := s.Features.Has(NoAudit) && !s.Features.Has(Ignore)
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
	case writesNumber && anyWriteMayBeTouch && now != c.seen:
		return either // with no audit trail, any write may have been a touch
	case d.step.IsWork() && !ticksEveryBox:
		return either // a work asks to confirm what it only read
	default:
		return mustApply("it overwrites no number, and nothing unconfirmed")
	}
}

// mayHaveGapInTrail reports whether a row may have had a write that its agent's audit trail lacks, and that
// no value shows, since another write was to the same ignored field. occkit takes that for a touch.
func (s *State) mayHaveGapInTrail(c *Change) bool {
	now := s.rows[c.Ref]
	mayLackWrites := s.Features.Has(SharedGuards) || now.plainWrites != c.seen.plainWrites
	return s.Features.Has(Guards) && mayLackWrites && now.writes[beat] > c.seen.writes[beat]+1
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
	if s.stalenessOf(d) == doubtful {
		return v // whatever the reviewer saw, the values are again those that the agent read
	}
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
	return now.touches != item.guardSeen.touches || !now.isSameRow(item.guardSeen)
}

// An Approval is a reviewer's call that has run in occkit.
type Approval struct {
	Call
	ReviewID string
	// Shown is the state in which the reviewer looked at the review.
	Shown *State
}

// AcceptApproval checks the outcome of an approval, and moves the state on by it. One that failed
// may have its place at any moment while it ran.
func (s *State) AcceptApproval(a Approval) *Fault {
	fault := s.acceptApprovalNow(a)
	if fault == nil || a.Got.Result == Done {
		return fault
	}
	for _, moment := range a.Moments {
		if moment.acceptApprovalNow(a) == nil {
			return nil
		}
	}
	return fault
}

func (s *State) acceptApprovalNow(a Approval) *Fault {
	step, got := a.Step, a.Got
	r := s.review(a.ReviewID)
	if settled, fault := s.checkAccess(step, r, got); settled {
		return fault
	}
	if r.isOfAction() {
		return s.acceptApprovalOfAction(a, r)
	}

	v := s.judgeAfterLooking(r.decision, step.With.Has(TickEveryBox), a.Shown)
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
		s.closeApproved(r.id, r.decision.receipt())
	}
	return nil
}

// closeApproved closes a review whose write has been committed. Its request replays from then on.
func (s *State) closeApproved(id string, receipt Receipt) {
	r := s.review(id)
	r.edit = receipt.Edit
	s.close(r, approved)

	step := r.decision.step
	k, hasKey := s.keyOf(step)
	if hasKey && s.keys[k].reviewID == id {
		s.keys[k] = request{caller: step.Caller, receipt: receipt}
	}
}

// close gives a review its final state, and runs the effect of that.
func (s *State) close(r *review, state string) {
	r.state = state
	if !s.Features.Has(CloseEffects) {
		return
	}
	var amount int64
	if r.isOfAction() {
		amount = cmp.Or(r.edit.To, r.decision.step.N)
	}
	s.outbox = append(s.outbox, ClosingLine(r.id, state, amount))
}

// ClosingLine is what the effect writes when a review closes. The amount is that in an action's
// input, and otherwise 0.
func ClosingLine(id, state string, amount int64) string {
	return fmt.Sprintf("review %s of %d is %s", id, amount, state)
}

// AcceptRejection checks the outcome of Reject or SendBack, and moves the state on by it.
func (s *State) AcceptRejection(step Step, id string, got Outcome) *Fault {
	r := s.review(id)
	if settled, fault := s.checkAccess(step, r, got); settled {
		return fault
	}
	if got.Result != Done {
		return faultf("an open review could not be rejected or sent back", "got %s", got)
	}
	if step.Operation == sendBack {
		s.close(r, sentBack)
	} else {
		s.close(r, rejected)
	}
	return nil
}

func (s *State) wasSentBack(first request) bool {
	return first.reviewID != "" && s.review(first.reviewID).state == sentBack
}

// freeSentBackKey is for a call that has come with the key of a request that was sent back, and has
// not used it. That call has been given the note, and the key is now as good as new.
func (s *State) freeSentBackKey(before *State, call Call) {
	k, hasKey := s.keyOf(call.Step)
	first := s.keys[k]
	isRepeat := hasKey && first.caller == call.Step.Caller && call.Got.Result != Invalid
	if isRepeat && s.wasSentBack(first) && before.keys[k].reviewID == first.reviewID {
		delete(s.keys, k)
	}
}

// checkSentBack checks that a decision got a reviewer's note if its request had been sent back,
// and none otherwise.
func (s *State) checkSentBack(call Call) *Fault {
	k, hasKey := s.keyOf(call.Step)
	if call.Got.Decision == nil {
		return nil
	}
	var want string
	for _, moment := range call.Moments {
		first := moment.keys[k]
		want = ""
		if hasKey && moment.wasSentBack(first) {
			want = first.reviewID
		}
		if call.Got.SentBack == want {
			return nil
		}
	}
	return faultf("a decision was wrongly told whether it had been sent back", "got the review %q, want %q", call.Got.SentBack, want)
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
