package model

import (
	"fmt"
	"slices"
	"strconv"
)

// The statuses of a revert that the model tells apart, as occkit spells them. Any other leaves its commit alone.
const (
	ready           = "ready"
	needsOverride   = "needs_override"
	reverted        = "reverted"
	alreadyReverted = "already_reverted"
)

// A ShownCommit is an operation of a plan or of a revert, as occkit showed it.
type ShownCommit struct {
	// ID and Reverts are occkit's names for the commit, and for the one that it has undone.
	ID, Reverts string
	// User and Label say which step made it.
	User, Label    string
	Status, Reason string
}

func (shown ShownCommit) is(c commit) bool {
	isOfStep := c.isBy(shown.User) && shown.Label == strconv.Itoa(c.step.Label)
	hasOtherID := c.id != "" && c.id != shown.ID
	return isOfStep && !hasOtherID && shown.Reverts == c.reverts
}

// isBy reports whether a user has made a commit through occkit.
func (c commit) isBy(user string) bool {
	return c.step.Caller.User == user && !c.step.With.Has(PlainSQL)
}

// placeOf returns the place in s.commits of the commit that has an id, or -1.
func (s *State) placeOf(id string) int {
	return slices.IndexFunc(s.commits, func(c commit) bool { return id != "" && c.id == id })
}

// learnID gives a commit the id that a plan has shown, and reports whether there is such a commit.
func (s *State) learnID(shown ShownCommit) bool {
	for i, c := range slices.Backward(s.commits) {
		if shown.is(c) {
			s.commits[i].id = shown.ID
			return true
		}
	}
	return false
}

// AcceptPlan checks a plan. It must list the commits that its step asks for, and foresee what their reverts come to.
func (s *State) AcceptPlan(step Step, plan []ShownCommit) *Fault {
	for _, shown := range plan {
		if shown.User != step.Of || !s.learnID(shown) {
			return faultf("a plan has a commit that it was not asked for, or that was never made", "got %+v", shown)
		}
	}
	for _, c := range s.commits {
		isListed := slices.ContainsFunc(plan, func(shown ShownCommit) bool { return shown.ID == c.id })
		if !isListed && s.mustBeInPlan(step, c) {
			return faultf("a plan lacks a commit", "got %+v, without step %s", plan, c.step)
		}
	}

	foreseen := s.Clone()
	for _, shown := range plan {
		if fault := foreseen.acceptPlanned(step, shown); fault != nil {
			return fault
		}
	}
	return nil
}

func (s *State) mustBeInPlan(step Step, c commit) bool {
	if !c.isBy(step.Of) || c.hasNoOp() || c.step.Operation == evict { // which has no values to restore
		return false
	}
	// To undo both a commit and its revert would come to nothing, so a plan has only the first.
	undone := s.placeOf(c.reverts)
	revertsSelected := undone >= 0 && s.commits[undone].isBy(step.Of)
	return !revertsSelected && s.accessToCommit(step.Caller, c) == mustSee
}

// hasNoOp reports whether a commit has assigned a field the value that it had. The manual does not say whether that is a write.
func (c commit) hasNoOp() bool {
	return slices.ContainsFunc(c.writes, func(w write) bool {
		return !w.isOfWholeRow() && !slices.Equal(w.assigned, w.changed())
	})
}

func (s *State) accessToCommit(reader Caller, c commit) access {
	least := mustSee
	for _, w := range c.writes {
		access := s.accessTo(reader, c.step.Caller, w.subject())
		isOwnTenants := s.tenantOfRecord(c.step.Caller, w.subject()) == s.TenantOf(reader)
		switch {
		case access == mustNotSee && w.isTouch: // a guard has no values to restore
			access = maySee
		case access == maySee && isOwnTenants && !s.Features.HasAny(TenantPolicy|UserPolicy): // it has been deleted
			access = mustSee
		}
		least = min(least, access)
	}
	return least
}

// acceptPlanned checks one operation of a plan, and moves the state on as if the plan were right.
func (s *State) acceptPlanned(step Step, shown ShownCommit) *Fault {
	at := s.placeOf(shown.ID)
	v := s.judgeRevert(step.Caller, at)
	isPending := shown.Status == ready || shown.Status == needsOverride
	if isPending && !v.mayApply {
		return s.revertFault("a plan calls a commit "+shown.Status, v, shown)
	}
	d := s.undo(step, at)
	after, obeysRules := s.commit(d, step.Caller)
	switch {
	case !isPending && !v.mayRefuse && obeysRules:
		return s.revertFault("a plan calls a commit "+shown.Status, v, shown)
	case !isPending:
		return s.checkAlreadyReverted(step.Caller, shown)
	case s.meetsGate(d) != (shown.Status == needsOverride):
		return faultf("a plan is wrong about a gate", "got %+v", shown)
	}
	*s = *after // even if it breaks a rule: a plan does not ask a guarded one
	return nil
}

// AcceptRevert checks what a revert has done with one commit, and moves the state on by it. If it has left the
// commit alone, that may have its place at any moment while it ran.
func (s *State) AcceptRevert(call Call, shown ShownCommit) *Fault {
	step, at := call.Step, s.placeOf(shown.ID)
	v, after := s.revertAlone(step, at)
	if shown.Status == reverted {
		if !v.mayApply {
			return s.revertFault("a commit was reverted", v, shown)
		}
		*s = *after
		return nil
	}

	mayLeave := func(moment *State) bool {
		v, _ := moment.revertAlone(step, at)
		return v.mayRefuse && moment.checkAlreadyReverted(step.Caller, shown) == nil
	}
	if mayLeave(s) || slices.ContainsFunc(call.Moments, mayLeave) {
		return nil
	}
	return s.revertFault("a revert left a commit as "+shown.Status, v, shown)
}

// revertAlone is the serial model of one revert. It says whether that is committed, and returns the state that it leaves.
func (s *State) revertAlone(step Step, at int) (verdict, *State) {
	v := s.judgeRevert(step.Caller, at)
	if !v.mayApply {
		return v, nil
	}
	d := s.undo(step, at)
	after, obeysRules := s.commit(d, step.Caller)
	switch {
	case s.duplicates(d):
		return mustRefuse("a hidden row has its key"), nil
	case !obeysRules:
		return mustRefuse("a rule forbids it"), nil
	case s.meetsGate(d) && !step.Override:
		return mustRefuse("a gate is in the way"), nil
	}
	return v, after
}

func (s *State) revertFault(what string, v verdict, shown ShownCommit) *Fault {
	kind := fmt.Sprintf("%s although %s", what, v.because)
	return faultf(kind, "got %+v for the writes %+v", shown, s.commits[s.placeOf(shown.ID)].writes)
}

func (s *State) checkAlreadyReverted(reverter Caller, shown ShownCommit) *Fault {
	wasReverted := slices.ContainsFunc(s.commits, func(c commit) bool { return c.reverts == shown.ID })
	if shown.Status == alreadyReverted && !wasReverted {
		return faultf("a commit is said to be reverted, and is not", "%s got %+v", reverter.User, shown)
	}
	return nil
}

// undo returns the decision that restores what a commit has replaced, on the rows as they are now.
func (s *State) undo(step Step, at int) *Decision {
	c := s.commits[at]
	d := &Decision{state: s, step: step, paidIn: -c.paidIn, reverts: c.id}
	for _, w := range slices.Backward(c.writes) {
		now := s.rows[w.ref]
		change := &Change{Ref: w.ref, Row: now.Row, Found: true, seen: now}
		switch {
		case w.isTouch:
			continue
		case w.inserts():
			change.Deletes = true
		case w.deletes():
			change = &Change{Ref: w.ref, Row: w.before, Inserts: true}
		default:
			for _, f := range w.changed() {
				change.Row.copyField(f, w.before)
			}
		}
		d.Changes = append(d.Changes, change)
	}
	return d
}

// judgeRevert is the rule of a revert: it goes by what has happened to a commit's rows since.
func (s *State) judgeRevert(reverter Caller, at int) verdict {
	c := s.commits[at]
	access := s.accessToCommit(reverter, c)
	if access == mustNotSee {
		return mustRefuse("it wrote a row that the caller cannot read")
	}
	erasure := s.erasureOfCommit(at)
	if erasure == erased {
		return mustRefuse("its values have been erased")
	}
	v := mustApply("nobody has built on it")
	v.mayRefuse = access == maySee || c.hasNoOp() || erasure == maybeErased
	for _, w := range c.writes {
		if w.isTouch {
			continue
		}
		ofRow := s.judgeWrite(reverter, at, w)
		if !ofRow.mayApply {
			return ofRow
		}
		v.mayRefuse = v.mayRefuse || ofRow.mayRefuse
	}
	return v
}

// judgeWrite is judgeRevert for one row.
func (s *State) judgeWrite(reverter Caller, at int, w write) verdict {
	now := s.rows[w.ref].Row
	if !s.canRead(reverter, w.ref, now) {
		now = Row{}
	}
	moved := differences(w.after, now)
	switch {
	case now.Name != w.after.Name:
		return mustRefuse("its key has another row now, or none")
	case w.inserts() && len(moved) > 0, !w.deletes() && overlap(w.changed(), moved):
		return mustRefuse("a value is no longer the one that it wrote")
	}

	v := mustApply("")
	logged, unlogged := s.writesAfter(reverter, at, w.ref)
	for _, later := range logged {
		if later.buildsOn(w, later.changed()) {
			return mustRefuse("a later write in the history has built on it")
		}
	}
	// These have left the values as they found them, and occkit may or may not be able to tell.
	for _, later := range slices.Concat(logged, unlogged) {
		v.mayRefuse = v.mayRefuse || later.buildsOn(w, later.assigned)
	}
	return v
}

// buildsOn reports whether a write rests on an earlier one to its key, if it counts as a write to some fields.
func (w write) buildsOn(earlier write, fields []field) bool {
	return w.isOfWholeRow() || earlier.isOfWholeRow() || overlap(fields, earlier.changed())
}

func overlap(a, b []field) bool {
	return slices.ContainsFunc(a, func(f field) bool { return slices.Contains(b, f) })
}

// writesAfter returns the writes to a key that follow a commit. Those in the history of a reverter's tenant are
// logged, and are left out together with their reverts. All others are like plain SQL.
func (s *State) writesAfter(reverter Caller, at int, ref Ref) (logged, unlogged []write) {
	cancelled := map[int]bool{}
	for i := len(s.commits) - 1; i > at; i-- {
		c := s.commits[i]
		if undone := s.placeOf(c.reverts); undone > at && !cancelled[i] {
			cancelled[i] = true
			cancelled[undone] = true
		}
		for _, w := range c.writes {
			isOfOtherTenant := s.tenantOfRecord(c.step.Caller, w.subject()) != s.TenantOf(reverter)
			isEviction := c.step.Operation == evict // which has written no value, and on which no row rests
			switch {
			case w.ref != ref:
			case c.step.With.Has(PlainSQL), isOfOtherTenant, isEviction:
				unlogged = append(unlogged, w)
			case !cancelled[i]:
				logged = append(logged, w)
			}
		}
	}
	return logged, unlogged
}
