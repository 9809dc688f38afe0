package model

import (
	"fmt"
	"slices"
)

// A pausedCall is one that has decided, and so may have the turn on its row.
type pausedCall struct {
	step  Step
	about subject
	// hasTurn says that it has asked for the turn, and has not been evicted since.
	hasTurn bool
}

// Pause notes that a call is interrupted, until resume is called.
func (s *State) Pause(step Step) (resume func()) {
	ref := s.Ref(step.Caller, step.Operation.Table, step.ID)
	hasTurn := step.With.Has(Turns) && !s.Features.Has(ShareCommits)
	s.paused = append(s.paused, pausedCall{step, subject{ref, s.rows[ref].Row}, hasTurn})
	return func() { s.paused = s.paused[:len(s.paused)-1] }
}

// WasEvicted reports whether any of some claims, named by their labels, has lost its lease.
func (s *State) WasEvicted(claims ...int) bool {
	return slices.ContainsFunc(claims, func(label int) bool { return slices.Contains(s.evictedClaims, label) })
}

// AcceptEviction checks an eviction, and moves the state on by it. It must touch a row that has a
// holder, and leave any other alone.
func (s *State) AcceptEviction(step Step, got Outcome, touched bool) *Fault {
	ref := s.Ref(step.Caller, Accounts, step.ID)
	row, found := s.sourceFor(step.Caller).Get(ref)
	want := Done
	if !found {
		want = NotFound
	}
	if got.Result != want {
		return faultf(fmt.Sprintf("an eviction returned %s and not %s", got.Result, want), "got %s", got)
	}

	about := subject{ref, row}
	k := leaseKey{s.tenantOfRecord(step.Caller, about), ref}
	v := mustRefuse("its caller cannot read the row")
	if found {
		v = s.judgeEviction(k, about)
	}
	switch {
	case touched && !v.mayApply:
		return faultf("an eviction touched a row although "+v.because, "it is %s", ref)
	case !touched && !v.mayRefuse:
		return faultf("an eviction did nothing although "+v.because, "it is of %s", ref)
	case touched:
		s.evict(step, k, about)
	}
	return nil
}

func (s *State) judgeEviction(k leaseKey, about subject) verdict {
	held, isLeased := s.leases[k]
	// The holder of a deleted row is not that of the next with its key.
	isStillThere := func(of subject) bool { return of.row.Name == about.row.Name && !s.isDeleted(of) }
	hasTurn := func(c pausedCall) bool { return c.hasTurn && s.keyOfTurn(c) == k && isStillThere(c.about) }
	switch {
	case isLeased && isStillThere(held.about):
		return mustApply("the row is claimed")
	case slices.ContainsFunc(s.paused, hasTurn):
		return mustApply("a call has its turn")
	case isLeased, slices.ContainsFunc(s.paused, func(c pausedCall) bool { return c.about.ref == k.ref }):
		return either // any call may queue by itself
	default:
		return mustRefuse("nobody holds it")
	}
}

func (s *State) keyOfTurn(c pausedCall) leaseKey {
	return leaseKey{s.tenantOfRecord(c.step.Caller, c.about), c.about.ref}
}

// evict ends a row's lease and its turn, in a commit that touches the row.
func (s *State) evict(step Step, k leaseKey, about subject) {
	if held, isLeased := s.leases[k]; isLeased {
		s.evictedClaims = append(s.evictedClaims, held.claim.Label)
		s.noteWaits(held.claim, k, held.about)
		delete(s.leases, k)
	}
	for i, c := range s.paused {
		if s.keyOfTurn(c) == k {
			s.paused[i].hasTurn = false
		}
	}

	r := s.rows[k.ref]
	r.touches++
	r.evictions++
	s.rows[k.ref] = r
	s.beginCommit(&Decision{step: step})
	s.addEntry(step, about, true)
	s.logWrite(write{ref: k.ref, before: r.Row, after: r.Row, isTouch: true})
}

// checkFenced checks that a call has stored nothing that it had decided as an evicted holder.
func (s *State) checkFenced(call Call, wrote bool) *Fault {
	got := call.Got
	storedReview := got.ReviewID != "" && s.review(got.ReviewID) == nil
	if s.WasEvicted(call.Under...) && (wrote || storedReview) {
		return faultf("a call under an evicted lease has stored its decision", "it returned %s", got)
	}
	readBeforeEviction := func(c *Change) bool { return c.Found && c.seen.evictions != s.rows[c.Ref].evictions }
	if wrote && slices.ContainsFunc(got.Decision.Changes, readBeforeEviction) {
		return faultf("a decision from before an eviction was committed", "it returned %s", got)
	}
	return nil
}
