package idempotency

import (
	"cmp"
	"context"
	"errors"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Finding is what a call that has failed learns from its key. Exactly one field is set.
type Finding struct {
	// RunAgain reports that what stood in the call's way was another request's key, of which it
	// now knows to keep clear.
	RunAgain bool
	// Reserved is the key, if an earlier send was held for a person. Its OpID is the review's id.
	Reserved *driver.Key
	// Replay is the answer, if an earlier send has committed.
	Replay *Replay
}

// AfterFailure looks for the key of a call that has failed. However a repeat fails on the first
// send's result, by a conflict, a refusal, a missing row or a unique index, it ends here as a
// replay. If the key has nothing to say, the error is failed.
func (r *Request) AfterFailure(ctx context.Context, s session.Session, failed error) (Finding, error) {
	if r == nil || errors.Is(failed, failure.ErrUnknownOutcome) || errors.Is(failed, failure.ErrNeedsReview) {
		return Finding{}, failed
	}
	knownOthers := len(r.usedByOthers)
	stored, err := r.Find(ctx, s)
	if stored != nil && s.Traits.Standby.Seen() { // a failover may yet undo that commit
		if stored, err = r.findDurably(ctx, s); err != nil {
			return Finding{}, err
		}
	}
	switch {
	case err != nil && errors.Is(failed, ErrKeyTaken): // which says less than err does
		return Finding{}, err
	case stored == nil:
		return r.explainWithoutKey(ctx, s, failed, len(r.usedByOthers) > knownOthers)
	case r.repeatsStep: // the key is that of an earlier write in the same run of Once
		return Finding{}, errSteps
	}
	found, err := r.recognize(ctx, s, stored)
	if found.Reserved != nil {
		r.seenNew = false // the key may come free, and be taken again
	}
	return found, err
}

// explainWithoutKey is AfterFailure for a key that was not found. MetOthersKey reports that the search
// has just found it in use for another request, in a scope that the caller inherits from.
func (r *Request) explainWithoutKey(ctx context.Context, s session.Session, failed error, metOthersKey bool) (Finding, error) {
	isDuplicate := errors.Is(failed, failure.ErrDuplicate)
	// The commit stores a copy of the key in each such scope. From now on it leaves that one out.
	if metOthersKey && (isDuplicate || errors.Is(failed, ErrKeyTaken)) {
		return Finding{RunAgain: true}, nil
	}
	// In the caller's transaction, reads may come from a snapshot that is older than the first send. A write
	// sees the present all the same, so it may have failed on what that send did.
	mayHaveMetFirstSend := s.Joined && (isDuplicate || errors.Is(failed, failure.ErrNotFound))
	if mayHaveMetFirstSend && r.isHiddenBySnapshot(ctx, s) {
		return Finding{}, ErrKeyTaken
	}
	return Finding{}, failed
}

var errOnlyAsking = errors.New("occ: the key was inserted only to see whether it is free")

// isHiddenBySnapshot reports whether the key has been committed since the caller's transaction began
// to read. No read shows that on every engine, but an insert does, which is then rolled back.
func (r *Request) isHiddenBySnapshot(ctx context.Context, s session.Session) bool {
	key := driver.Key{IdemKey: s.Scope.Key(r.key), OpID: dbformat.NewOpID()}
	err := s.Try(ctx, driver.Isolated, func(t *session.Txn) error {
		t.Store(func(store driver.Store) error { return store.InsertKey(ctx, key, 0) }, nil)
		return cmp.Or(t.Flush(), errOnlyAsking)
	})
	return errors.Is(err, failure.ErrDuplicate)
}

// findDurably is Find for a key that no failover can undo.
func (r *Request) findDurably(ctx context.Context, s session.Session) (stored *driver.Key, err error) {
	err = s.ReadDurably(ctx, func(s session.Session) (err error) {
		stored, err = r.Find(ctx, s)
		return err
	})
	return stored, err
}
