package idempotency

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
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

// A Replay is the result of a write that an earlier send has made.
type Replay struct {
	// Version is the version that it committed.
	Version int64
	// Row is its row as that is now. There is none for a work, or if the row is gone or hidden.
	Row reflect.Value
	// Unconfirmed reports that it should have left rows, and that the caller has read none of them.
	Unconfirmed bool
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
	if stored != nil && s.Traits.Standby.Seen() {
		if stored, err = r.findDurably(ctx, s); err != nil {
			return Finding{}, err
		}
	}
	failedOnKey := errors.Is(failed, ErrKeyTaken)
	isDuplicate := errors.Is(failed, failure.ErrDuplicate)
	mayHaveMetOthersKey := len(r.usedByOthers) > knownOthers && (failedOnKey || isDuplicate)
	// A write sees the present even in a snapshot, so it may fail on what an unseen first send did.
	mayRepeatUnseenSend := s.Joined && (isDuplicate || errors.Is(failed, failure.ErrNotFound))
	switch {
	case err != nil && failedOnKey:
		return Finding{}, err
	case stored == nil && mayHaveMetOthersKey:
		return Finding{RunAgain: true}, nil
	case stored == nil && mayRepeatUnseenSend && r.isHiddenBySnapshot(ctx, s):
		return Finding{}, ErrKeyTaken
	case stored == nil:
		return Finding{}, failed
	case r.repeatsStep:
		return Finding{}, errSteps
	case r.isReservedBy(stored):
		r.seenNew = false // the key may come free, and be taken again
		return Finding{Reserved: stored}, nil
	}
	replay, err := r.replay(ctx, s, stored)
	return Finding{Replay: replay}, err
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

func (r *Request) isReservedBy(stored *driver.Key) bool {
	return bytes.Equal(stored.Fingerprint, review.ReservationFingerprint(r.fingerprint)) && string(stored.OpID) != dbformat.CopyOpID
}

func (r *Request) replay(ctx context.Context, s session.Session, stored *driver.Key) (*Replay, error) {
	current, sameRequest, err := r.readRow(ctx, s, stored)
	if err != nil {
		return nil, err
	}
	rowIsMissing := (r.use.Op == row.Insert || r.use.Op == row.Update) && !current.IsValid()
	mayBeAnotherTenants := rowIsMissing && r.inherited && s.Scope.Tenant() != ""
	if !sameRequest || mayBeAnotherTenants {
		return nil, r.ErrReused()
	}
	return &Replay{Version: stored.Version, Row: current, Unconfirmed: rowIsMissing || r.use.Op == Work}, nil
}

// readRow reads the row that a stored key has written, and reports whether that was this request.
func (r *Request) readRow(ctx context.Context, s session.Session, stored *driver.Key) (current reflect.Value, sameRequest bool, err error) {
	ref := r.use.Ref
	sameSpelling := bytes.Equal(stored.Fingerprint, r.fingerprint)
	switch {
	case r.use.namesRow():
		current, err = s.Get(ctx, ref, driver.Statement{})
		return current, r.wroteSameRow(stored, current), err
	case r.use.Op == row.Insert && sameSpelling:
		if ref, err = ref.Table.DecodeKey(stored.RowKey); err == nil {
			current, err = s.Get(ctx, ref, driver.Statement{})
		}
	}
	return current, sameSpelling, err
}

// wroteSameRow reports whether a stored key is that of this update or delete. It is the row that
// counts, however either call spelled its key.
func (r *Request) wroteSameRow(stored *driver.Key, current reflect.Value) bool {
	underStoredKey := stored.Fingerprint
	if len(stored.RowKey) > 0 {
		underStoredKey = stored.RowKey
	}
	sameSpelling := bytes.Equal(stored.Fingerprint, r.fingerprint)
	switch {
	case !current.IsValid():
		return sameSpelling || bytes.Equal(underStoredKey, r.fingerprint)
	case sameSpelling && dbformat.IsFormat1(stored.OpID): // which kept only the caller's spelling
		return true
	}
	return bytes.Equal(underStoredKey, r.fingerprintFor(r.use.Ref.WithStoredKey(current).Text))
}
