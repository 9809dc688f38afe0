package lease

import (
	"bytes"
	"context"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

var (
	errInFlight = failure.New(failure.ErrInFlight, "another run of this request holds its idempotency key: send it again in a moment")
	errReused   = failure.New(failure.ErrKeyReused,
		"this idempotency key was used before for another request: give each request a key of its own")

	// ErrTakenOver is the error of a run whose key has passed to another.
	ErrTakenOver = failure.New(failure.ErrInFlight,
		"this run has lost its request's idempotency key, and can commit no more: send the request again for its answer")
)

// TakeRequest takes the key of a request for a run. Before is what earlier runs have stored, or
// nil if there were none. If that has an answer, the key is not taken.
func TakeRequest(
	ctx context.Context, s session.Session, name, fingerprint []byte, ttl time.Duration,
) (l Lease, before *driver.Request, err error) {
	l = Lease{Kind: Request, Holder: dbformat.NewOpID(), TTL: ShortTTL}
	l.Name, err = storedName(ctx, s, name, fingerprint)
	if err != nil {
		return l, nil, err
	}
	resent, err := session.Resend(ctx, func() error {
		return s.Exec(ctx, driver.Write, func(store driver.Store) error {
			return store.InsertRequest(ctx, l.Name, fingerprint, l.Holder, ShortTTL.Microseconds(), ttl.Microseconds())
		})
	})
	if failure.FaultOf(err) == driver.Duplicate {
		before, err = l.retake(ctx, s, fingerprint)
	}
	mayBeStored := resent || failure.InDoubt(err)
	if err != nil && mayBeStored {
		_ = l.Abandon(ctx, s) // or a repeat would have to wait until a lease that nobody uses runs out
	}
	return l, before, err
}

// storedName returns the name under which a request is stored: that of a scope which the
// session inherits from, if the same request is stored there, and otherwise that of its own scope.
func storedName(ctx context.Context, s session.Session, name, fingerprint []byte) ([]byte, error) {
	found := s.Scope.Request(name)
	for _, scope := range s.Inherited {
		stored, err := findRequest(ctx, s, scope.Request(name))
		if err != nil {
			return nil, err
		}
		isSameRequest := stored != nil && bytes.Equal(stored.Fingerprint, fingerprint)
		if isSameRequest && s.MayRead(scope, stored.Holder) {
			found = scope.Request(name)
		}
	}
	return found, nil
}

func findRequest(ctx context.Context, s session.Session, name []byte) (*driver.Request, error) {
	return session.Find(ctx, s, func(store driver.Store) (driver.Request, error) { return store.GetRequest(ctx, name) })
}

// retake is TakeRequest for a request that is stored already.
func (l Lease) retake(ctx context.Context, s session.Session, fingerprint []byte) (before *driver.Request, err error) {
	before, err = findRequest(ctx, s, l.Name)
	switch {
	case err != nil:
		return nil, err
	case before == nil: // it has just expired
		return nil, errInFlight
	case bytes.Equal(before.Holder, l.Holder): // by this run's own insert, whose reply was lost
		return nil, nil
	case !bytes.Equal(before.Fingerprint, fingerprint):
		return nil, errReused
	case before.Answered:
		return before, nil
	}
	held, err := l.writeRequest(ctx, s, func(store driver.Store) (int64, error) {
		return store.TakeRequest(ctx, l.Holder, ShortTTL.Microseconds(), l.Name)
	})
	if err == nil && !held {
		err = errInFlight
	}
	return before, err
}

// writeRequest sends a write that finds its row only if the lease is to be had, and reports
// whether the lease is then held.
func (l Lease) writeRequest(ctx context.Context, s session.Session, write func(driver.Store) (int64, error)) (held bool, _ error) {
	found, resent, err := sendCounted(ctx, s, write)
	if err != nil || found || !resent {
		return found, err
	}
	// The first send may have left the second nothing to change.
	stored, err := findRequest(ctx, s, l.Name)
	return stored != nil && bytes.Equal(stored.Holder, l.Holder), err
}

// Answer stores a request's answer, for at least ttl. It returns ErrTakenOver if the key has passed on.
func (l Lease) Answer(ctx context.Context, s session.Session, answer []byte, ttl time.Duration) error {
	answer = append([]byte{}, answer...) // a nil would be NULL, and the caller may change its own
	return session.Cleanup(ctx, func(ctx context.Context) error {
		held, err := l.writeRequest(ctx, s, func(store driver.Store) (int64, error) {
			return store.AnswerRequest(ctx, answer, ttl.Microseconds(), l.Name, l.Holder)
		})
		if err == nil && !held {
			return ErrTakenOver
		}
		return err
	})
}

// Abandon frees a request's key for another run.
func (l Lease) Abandon(ctx context.Context, s session.Session) error {
	return sendRelease(ctx, s, l.Drop)
}
