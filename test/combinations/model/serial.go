package model

import (
	"fmt"
	"slices"
)

// A key is an idempotency key in its namespace. Those of DB.Once also belong to an actor.
type key struct {
	tenant, onceBy string
	label          int
}

// A request is what a key has been used for.
type request struct {
	caller Caller
	// reviewID names the review that holds the request, until that is approved.
	reviewID string
	// receipt is what its replays must say.
	receipt Receipt
}

func (s *State) keyOf(step Step) (k key, hasKey bool) {
	k = key{tenant: s.TenantOf(step.Caller), label: step.Label}
	if step.With.Has(Once) {
		k.onceBy = step.Caller.User
	}
	return k, step.With.HasAny(Keys|Once) && !step.With.Has(Previews)
}

// answerFromKey returns what a request gets without a decision, if its key has been used.
func (s *State) answerFromKey(step Step) (answer Outcome, used bool) {
	k, hasKey := s.keyOf(step)
	first, used := s.keys[k]
	switch {
	case !hasKey || !used:
		return Outcome{}, false
	case first.caller != step.Caller:
		return Outcome{Result: KeyReused}, true
	case s.wasSentBack(first):
		return Outcome{}, false
	case first.reviewID == "":
		return Outcome{Result: Replayed, Receipt: first.receipt}, true
	case s.review(first.reviewID).state == rejected:
		return Outcome{Result: Rejected}, true
	default:
		return Outcome{Result: Held, ReviewID: first.reviewID}, true
	}
}

// source returns the rows as a decision finds them if nothing else is running.
func (s *State) source(visible func(Ref, Row) bool) Source {
	return Source{
		Get: func(ref Ref) (Row, bool) {
			r, exists := s.rows[ref]
			if !exists || !visible(ref, r.Row) {
				return Row{}, false
			}
			return r.Row, true
		},
		SumOfItems: func(account Ref) int64 {
			return s.sumOfItems(account, func(Row) bool { return true })
		},
	}
}

func (s *State) sourceFor(caller Caller) Source {
	return s.source(func(ref Ref, row Row) bool { return s.canRead(caller, ref, row) })
}

// RunPlainSQL applies a step that goes round occkit, and returns the write for the database,
// or nil if there is none.
func (s *State) RunPlainSQL(step Step) *Change {
	d := s.Decide(step, s.source(func(Ref, Row) bool { return true }))
	if d.Refused || !d.writes() || s.duplicates(d) {
		return nil
	}
	c := d.Changes[0]
	s.beginCommit(d)
	s.writeAndLog(c)
	if r, exists := s.rows[c.Ref]; exists && !c.Inserts {
		r.plainWrites++
		s.rows[c.Ref] = r
	}
	s.money += d.paidIn
	return c
}

// runAlone is the serial model. It returns what a call comes to if nothing else is running, and
// the state that its writes leave. That is nil if it writes no row.
func (s *State) runAlone(step Step) (Outcome, *State) {
	if answer, used := s.answerFromKey(step); used {
		return answer, nil
	}
	outcome, after := s.runUngated(step, step.Caller)
	if outcome.Result != Done {
		return outcome, nil
	}

	d := outcome.Decision
	// An action of many rows has its request to approve, even if it writes nothing.
	hasSomethingToApprove := after != nil || step.With.Has(Actions)
	needsPerson := hasSomethingToApprove && (step.With.Has(AskForApproval) || s.meetsGate(d))
	switch {
	case step.With.Has(Previews):
		preview := s.previewOf(d, after)
		preview.Held = needsPerson
		return Outcome{Result: Done, Decision: d, Preview: &preview}, nil
	case needsPerson && step.With.Has(WithTx):
		return Outcome{Result: Invalid}, nil
	case needsPerson:
		return Outcome{Result: Held, Decision: d}, nil
	default:
		return outcome, after
	}
}

// runUngated is runAlone with no key and no gate, on the rows that a committer can read.
func (s *State) runUngated(step Step, committer Caller) (Outcome, *State) {
	d := s.Decide(step, s.sourceFor(committer))
	first := d.Changes[0]
	isDenied := func(c *Change) bool { return c.Inserts && !s.passesPolicies(committer, c.Row) }
	switch {
	case !step.IsWork() && !first.Found && !first.Inserts:
		return Outcome{Result: NotFound}, nil
	case d.Refused:
		return Outcome{Result: Refused, Decision: d}, nil
	case !d.writes():
		return Outcome{Result: Done, Decision: d}, nil
	case slices.ContainsFunc(d.Changes, isDenied):
		return Outcome{Result: Denied}, nil
	case s.duplicates(d):
		return Outcome{Result: Duplicate}, nil
	}

	after, obeysRules := s.commit(d, committer)
	if !obeysRules {
		return Outcome{Result: Violation}, nil
	}
	stored := after.rows[first.Ref].Row
	return Outcome{Result: Done, Decision: d, Stored: &stored, Receipt: d.receipt()}, after
}

func (s *State) duplicates(d *Decision) bool {
	return slices.ContainsFunc(d.Changes, func(c *Change) bool {
		_, exists := s.rows[c.Ref]
		return c.Inserts && exists
	})
}

func (s *State) meetsGate(d *Decision) bool {
	return s.Features.Has(Gates) && slices.ContainsFunc(d.Changes, func(c *Change) bool {
		return c.Ref.Table == Accounts && c.seen.Amount-c.Row.Amount >= LargeWithdrawal
	})
}

// commit returns the state after a decision's writes, with their effects and records, and
// whether the rules allow them. The committer is the decision's caller, or its reviewer.
func (s *State) commit(d *Decision, committer Caller) (after *State, obeysRules bool) {
	after = s.Clone()
	after.money += d.paidIn
	after.beginCommit(d)
	obeysRules = true
	for _, c := range d.Changes {
		if !c.Writes() {
			continue
		}
		if c.Inserts && d.step.Operation == revert {
			after.restorations[c.Row.Name]++
		}
		after.writeAndLog(c)
		after.addEntry(d.step, subject{c.Ref, c.Row}, false)

		before, stored := s.rows[c.Ref].Row, after.rows[c.Ref].Row
		if s.Features.Has(Effects) {
			after.outbox = append(after.outbox, OutboxLine(d.step.Caller.User, before, stored))
		}
		if c.Ref.Table == Accounts && s.Features.Has(Checks) && stored.Amount > MaxAmount {
			obeysRules = false
		}
		isGuarded := c.Ref.Table == Items && s.Features.Has(Guards)
		if isGuarded && !after.touchGuard(d.step, c, committer) {
			obeysRules = false
		}
	}
	return after, obeysRules
}

// touchGuard raises the account of an item that has been written, and reports whether the
// guarded rule allows the write.
func (s *State) touchGuard(step Step, item *Change, committer Caller) bool {
	ref := guardOf(item.Ref, item.Row)
	guard, exists := s.rows[ref]
	if !exists || !s.canRead(committer, ref, guard.Row) {
		return false
	}
	guard.touches++
	s.rows[ref] = guard
	s.addEntry(step, subject{ref, guard.Row}, true)
	s.logWrite(write{ref: ref, before: guard.Row, after: guard.Row, isTouch: true})

	sum := s.sumOfItems(ref, func(row Row) bool { return s.passesPolicies(committer, row) })
	return item.Deletes || sum <= MaxSumOfItems
}

// A Call is a step that has run in occkit.
type Call struct {
	Step Step
	Got  Outcome
	// Moments holds each state that there was while the call ran, from its start.
	Moments []*State
	// Under holds the labels of the claims that it was made under.
	Under []int
}

// Accept looks for a serial order of some calls that ran side by side in which each comes to
// what it did in occkit, and moves the state on by that order.
func (s *State) Accept(calls ...Call) *Fault {
	var first *Fault
	for _, order := range permutations(calls) {
		after := s.Clone()
		fault := after.acceptInOrder(order)
		if fault == nil {
			*s = *after
			return nil
		}
		if first == nil {
			first = fault
		}
	}
	return first
}

func permutations(calls []Call) [][]Call {
	if len(calls) <= 1 {
		return [][]Call{calls}
	}
	var orders [][]Call
	for i, first := range calls {
		for _, rest := range permutations(slices.Concat(calls[:i], calls[i+1:])) {
			orders = append(orders, append([]Call{first}, rest...))
		}
	}
	return orders
}

func (s *State) acceptInOrder(calls []Call) *Fault {
	for _, call := range calls {
		before := s.Clone()
		if fault := s.accept(call); fault != nil {
			return fault
		}
		s.freeSentBackKey(before, call)
		if call.Step.With.Has(WithTx) && call.Step.RollBack {
			*s = *before
		}
	}
	return nil
}

// accept places one call in the serial order. A call that wrote has its place at the end, since
// the steps that interrupted it did not see its write. Any other may have its place at any moment
// while it ran.
func (s *State) accept(call Call) *Fault {
	step, got := call.Step, call.Got
	committed := got.Result == Done && !step.With.Has(Previews)
	wrote := committed && got.Decision != nil && got.Decision.writes()
	if fault := s.checkFenced(call, wrote); fault != nil {
		return fault
	}
	if got.Result == LeaseLost && s.WasEvicted(call.Under...) {
		return nil
	}
	if settled, fault := s.checkErasedAnswer(call); settled {
		return fault
	}
	if got.Result == Conflict {
		return s.acceptConflict(call)
	}
	if got.Result == Invalid && s.mayBeUnsupported(step) {
		return nil
	}
	if wrote && step.With.Has(IfVersion) && s.stalenessSince(call.Moments[0], step) >= stale {
		return faultf("IfVersion passed although the row had changed", "it returned %s", got)
	}

	if fault := s.checkSentBack(call); fault != nil {
		return fault
	}

	want, after := s.runAlone(step)
	if matches(got, want) {
		if fault := s.checkReceipt(step, got, want); fault != nil {
			return fault
		}
		if after != nil {
			*s = *after
		}
		s.remember(call)
		return nil
	}
	_, keyIsUsed := s.answerFromKey(step)
	usesKeyAgain := keyIsUsed && (got.Result == Done || got.Result == Held)
	for _, moment := range call.Moments {
		earlier, after := moment.runAlone(step)
		if after == nil && matches(got, earlier) && !usesKeyAgain {
			s.remember(call)
			return nil
		}
	}

	kind := fmt.Sprintf("a call returned %s where the serial order gives %s", got.Result, want.Result)
	if got.Result == want.Result {
		kind = fmt.Sprintf("a call returned %s on values that no serial order gives", got.Result)
	}
	return faultf(kind, "got %s\nwant %s", got, want)
}

// mayBeUnsupported reports whether the manual lets occkit refuse a call with ErrInvalid, because
// it cannot know the right answer.
func (s *State) mayBeUnsupported(step Step) bool {
	// With row security and no tenant, nothing says whose a key is.
	k, hasKey := s.keyOf(step)
	_, keyIsUsed := s.keys[k]
	isAnonymous := s.Features.HasAny(TenantPolicy|UserPolicy) && s.TenantOf(step.Caller) == ""
	if hasKey && keyIsUsed && isAnonymous {
		return true
	}
	// In the caller's transaction, only its history tells whether a guard has moved.
	writesItem := step.Operation.Table == Items || step.Operation == refund && s.Features.Has(Guards)
	return writesItem && step.With.Has(WithTx) && s.Features.Has(NoAudit)
}

func matches(got, want Outcome) bool {
	sawTheSame := want.Decision == nil || got.Decision != nil && got.Decision.Saw == want.Decision.Saw
	storedTheSame := want.Stored == nil || got.Stored == nil || *got.Stored == *want.Stored
	sameReview := want.ReviewID == "" || got.ReviewID == want.ReviewID
	samePreview := want.Preview == nil || got.Preview != nil && got.Preview.equal(*want.Preview)
	if got.Result != want.Result || !samePreview {
		return false
	}
	return sawTheSame && storedTheSame && sameReview
}

// acceptConflict allows a conflict only where the manual gives a cause for one.
func (s *State) acceptConflict(call Call) *Fault {
	step, got := call.Step, call.Got
	var hasCause bool
	switch {
	case step.With.Has(WithTx):
		hasCause = len(step.Meanwhile) > 0 // any write can outdate a snapshot
	case step.With.Has(IfVersion):
		ref := s.Ref(step.Caller, step.Operation.Table, step.ID)
		hasCause = s.rows[ref] != call.Moments[0].rows[ref]
	case len(step.Queue) > 0: // once it has been evicted, it has no turn, and can lose to those behind it
		ref := s.Ref(step.Caller, step.Operation.Table, step.ID)
		hasCause = s.rows[ref].evictions != call.Moments[0].rows[ref].evictions
	case step.With.Has(OneAttempt):
		hasCause = got.Decision != nil && s.stalenessOf(got.Decision) != fresh
	}
	if step.With.Has(Previews) && got.ReviewID != "" {
		return faultf("a preview stored a review", "it returned %s", got)
	}
	if !hasCause {
		return faultf("a call conflicted for no cause", "it returned %s", got)
	}
	s.remember(call)
	return nil
}

// stalenessSince judges the decision that a step would have made at an earlier moment.
func (s *State) stalenessSince(moment *State, step Step) staleness {
	return s.stalenessOf(moment.Decide(step, moment.sourceFor(step.Caller)))
}

// remember stores the key and the review that a call has left.
func (s *State) remember(call Call) {
	step, got := call.Step, call.Got
	switch r := s.review(got.ReviewID); {
	case r != nil:
		r.repeatedUnder = slices.Concat(r.repeatedUnder, call.Under)
	case got.ReviewID != "":
		s.reviews = append(s.reviews, review{
			id:               got.ReviewID,
			decision:         got.Decision,
			state:            open,
			ranOutOfAttempts: got.Result == Conflict,
			under:            call.Under,
		})
	}
	k, hasKey := s.keyOf(step)
	foundItsReview := s.keys[k].reviewID == got.ReviewID
	tookKey := got.Result == Done || got.Result == Held && !foundItsReview
	if hasKey && tookKey {
		s.keys[k] = request{caller: step.Caller, reviewID: got.ReviewID, receipt: got.Decision.receipt()}
	}
}
