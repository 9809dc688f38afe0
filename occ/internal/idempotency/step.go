package idempotency

import (
	"errors"
	"sync"
)

var errSteps = errors.New("occ: a request with an idempotency key makes several writes: give each a name of its own with occ.Step")

// steps are the names of the writes in one run of a Once. A write's key comes from its name, so a
// second write under one name would pass for a replay of the first, in this run or the next.
type steps struct {
	mu     sync.Mutex
	byName map[string]step
}

type step struct {
	// user is the request that has the name now, or nil.
	user *Request
	// done reports that a write has been made under it.
	done bool
}

// start gives a request the name of its step.
func (s *steps) start(r *Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byName[r.step]
	if known.user != nil {
		return errSteps
	}
	if s.byName == nil {
		s.byName = map[string]step{}
	}
	s.byName[r.step] = step{user: r, done: known.done}
	r.repeatsStep = known.done
	return nil
}

// finish lets the run try a step again: it may have failed, or have been rolled back with the
// caller's transaction. A write with no name may be followed by another only after a conflict,
// since nothing else says that the two are the same.
func (s *steps) finish(r *Request, ending Ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byName[r.step]
	mayBeRepeated := r.step != "" || ending == Conflicted
	if known.user == r && mayBeRepeated {
		s.byName[r.step] = step{done: known.done || ending == Applied || ending == Replayed}
	}
}
