package lease

import (
	"bytes"
	"context"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/session"
)

var errInFlight = failure.New(failure.ErrInFlight, "another run of this request holds its idempotency key: send it again in a moment")

// TakeRequest takes the key of a request, or returns the request as it was answered. It
// reports whether the request has been seen before.
func TakeRequest(
	ctx context.Context, s session.Session, name, fingerprint []byte, ttl time.Duration,
) (l Lease, stored *driver.Request, err error) {
	l = Lease{Request, s.Scope.Request(name), ident.NewOp(), Brief}
	find := func(name []byte) (*driver.Request, error) {
		return session.Find(ctx, s, func(store driver.Store) (driver.Request, error) { return store.GetRequest(ctx, name) })
	}
	for _, scope := range s.Former {
		if stored, err = find(scope.Request(name)); err != nil {
			return l, nil, err
		} else if stored != nil && s.Heir(scope, stored.Holder) && bytes.Equal(stored.Fingerprint, fingerprint) {
			l.Name = scope.Request(name)
		}
	}
	// A second insert after a lost reply meets the first, which has our holder.
	err = session.Backoff.Do(ctx, doubtful(3), func() error {
		return s.Exec(ctx, driver.Write, func(store driver.Store) error {
			return store.InsertRequest(ctx, l.Name, fingerprint, l.Holder, Brief.Microseconds(), ttl.Microseconds())
		})
	})
	if failure.FaultOf(err) != driver.Duplicate {
		return l, nil, err
	}
	switch stored, err = find(l.Name); {
	case err != nil:
		return l, nil, err
	case stored == nil: // it has just expired
		return l, nil, errInFlight
	case bytes.Equal(stored.Holder, l.Holder):
		return l, nil, nil
	case !bytes.Equal(stored.Fingerprint, fingerprint):
		return l, nil, failure.New(failure.ErrKeyReused, "this idempotency key was used before for another request: give each request a key of its own")
	case stored.Answered:
		return l, stored, nil
	}
	taken, err := session.Query(ctx, s, driver.Write, func(store driver.Store) (int64, error) {
		return store.TakeRequest(ctx, l.Holder, Brief.Microseconds(), l.Name)
	})
	if err == nil && taken == 0 {
		err = errInFlight
	}
	return l, stored, err
}

// doubtful says to try again after each of so many lost replies.
func doubtful(times int) func(error) bool {
	return func(err error) bool {
		times--
		return times >= 0 && failure.InDoubt(err)
	}
}

// Answer stores a request's answer.
func (l Lease) Answer(ctx context.Context, s session.Session, answer []byte) error {
	return settle(ctx, s, func(ctx context.Context, store driver.Store) error {
		return store.AnswerRequest(ctx, append([]byte{}, answer...), l.Name, l.Holder)
	})
}

// Abandon frees a request's key for another run.
func (l Lease) Abandon(ctx context.Context, s session.Session) error {
	return settle(ctx, s, l.Drop)
}
