package model

import (
	"fmt"
	"slices"
)

// A leaseKey is what only one worker can hold at a time: a row's key, for one tenant.
type leaseKey struct {
	tenant string
	ref    Ref
}

type lease struct {
	claim Step
	about subject
}

// A wait is a review that was stored under a claim. The row is not claimed again until it closes.
type wait struct {
	key      leaseKey
	about    subject
	reviewID string
	// isCertain is false if the holder only repeated the review's request. The manual does not say whether that counts.
	isCertain bool
}

// waitingRow returns the name of the row at a key that waits for a review, if one does.
func (s *State) waitingRow(k leaseKey) (name string) {
	for _, w := range s.waits {
		if w.key == k && w.isCertain && s.review(w.reviewID).state == open {
			name = w.about.row.Name
		}
	}
	return name
}

func (s *State) mayWait(k leaseKey) bool {
	return slices.ContainsFunc(s.waits, func(w wait) bool { return w.key == k && s.review(w.reviewID).state == open })
}

// noteWaits records the reviews that the holder's own steps have stored under a claim.
func (s *State) noteWaits(claim Step, k leaseKey, about subject) {
	for _, r := range s.reviews {
		isCertain := slices.Contains(r.under, claim.Label)
		if isCertain || slices.Contains(r.repeatedUnder, claim.Label) {
			s.waits = append(s.waits, wait{k, about, r.id, isCertain})
		}
	}
}

// AcceptClaim checks whether a claim should have got its row. If it did, the lease is held until
// release is called.
func (s *State) AcceptClaim(step Step, got Outcome) (release func(), fault *Fault) {
	ref := s.Ref(step.Caller, step.Operation.Table, step.ID)
	row, found := s.sourceFor(step.Caller).Get(ref)
	about := subject{ref, row}
	k := leaseKey{s.tenantOfRecord(step.Caller, about), ref}
	held, isHeld := s.leases[k]

	isKeyTaken := isHeld || s.waitingRow(k) != ""
	allowed := []Result{Done}
	switch {
	case found && s.isDeleted(about) && isKeyTaken: // perhaps from before it was restored
		allowed = []Result{Done, NothingToClaim}
	case !found, isHeld && held.about.row.Name == row.Name, s.waitingRow(k) == row.Name:
		allowed = []Result{NothingToClaim}
	case isHeld, s.mayWait(k): // as on a deleted row with the same key
		allowed = []Result{Done, NothingToClaim}
	}
	if !slices.Contains(allowed, got.Result) {
		return func() {}, faultf(fmt.Sprintf("a claim returned %s and not %s", got.Result, allowed[0]), "got %s", got)
	}
	if got.Result != Done {
		return func() {}, nil
	}
	if *got.Stored != row {
		return func() {}, faultf("a claim got another row than the stored one", "got %+v, want %+v", *got.Stored, row)
	}
	s.leases[k] = lease{step, about}
	release = func() {
		if s.WasEvicted(step.Label) {
			return
		}
		s.noteWaits(step, k, about)
		delete(s.leases, k)
		if isHeld {
			s.leases[k] = held
		}
	}
	return release, nil
}

// CheckEndOfClaim checks what a claim has returned, whose function has not failed.
func (s *State) CheckEndOfClaim(step Step, got Outcome) *Fault {
	want := Done
	if s.WasEvicted(step.Label) {
		want = LeaseLost
	}
	if got.Result != want {
		return faultf(fmt.Sprintf("a claim ended in %s and not %s", got.Result, want), "got %s", got)
	}
	return nil
}

// CheckLeases checks the leases that a reader was shown.
func (s *State) CheckLeases(reader Caller, got []Record) *Fault {
	unexplained := slices.Clone(got)
	for _, l := range s.leases {
		isIt := func(r Record) bool { return r.isAbout(l.about.ref) && r.User == l.claim.Caller.User }
		access := s.accessTo(reader, l.claim.Caller, l.about)
		if s.mayHideTenantsLeases(reader) {
			access = min(access, maySee)
		}
		if access == mustSee && !slices.ContainsFunc(got, isIt) {
			return faultf("Leases hides a lease from a reader of its row", "%s got %+v", reader.User, got)
		}
		if access != mustNotSee {
			unexplained = slices.DeleteFunc(unexplained, isIt)
		}
	}
	if len(unexplained) > 0 {
		return faultf("Leases shows a lease that its reader must not see", "%s got %+v", reader.User, unexplained)
	}
	return nil
}

// mayHideTenantsLeases reports whether a reader is an operator who cannot ask row security about a
// tenant's lease. The test's tables have namesakes in other schemas, and a lease does not name its own.
func (s *State) mayHideTenantsLeases(reader Caller) bool {
	return reader.IsOperator() && s.Features.HasAny(TenantPolicy|UserPolicy) && !s.Features.Has(NoTenant)
}
