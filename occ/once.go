package occ

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/occkit/occkit/occ/driver"
)

// Once runs handle for a request with an idempotency key, stores its answer, and
// gives that to every repeat. It is what package occhttp's middleware is made of, for
// requests that come some other way. Keys belong to the actor on ctx, who is
// required; otherwise key and request are as for [Idempotent].
//
// While handle runs, a repeat gets [ErrInFlight]. If handle fails, or its process
// dies, a repeat runs it again, at once or within seconds. Even so, the writes that
// it makes on this DB with its context are applied once: each has a key of its own,
// and a run that has been taken over can commit no more. A handle that makes several
// must name each with [Step]. Anything else that it does may be done again.
//
// The answer must fit the database's limit on a statement, so keep it to a few megabytes.
func (db *DB) Once(
	ctx context.Context, key string, request any, handle func(context.Context) (answer []byte, err error),
) (answer []byte, replayed bool, err error) {
	cl, err := db.newClaim(ctx, key, request)
	if err != nil {
		return nil, false, err
	}
	if stored, err := cl.acquire(ctx); err != nil {
		return nil, false, err
	} else if stored != nil {
		return stored.Answer, true, nil
	}

	renewing, stop := context.WithTimeout(db.alive, db.config.MaxHold)
	db.keepRenewing(renewing, "renew a request's key", func(ctx context.Context, s driver.Store) error {
		return s.RenewRequest(ctx, lease.Microseconds(), cl.request, cl.holder)
	})
	defer stop()
	answered := false
	defer func() { cl.release(ctx, answered, answer) }()
	answer, err = handle(context.WithValue(ctx, claimKey{db.shared}, cl))
	answered = err == nil
	return answer, false, err
}

// A claim is one run's hold on the key of a Once.
type claim struct {
	db                           *DB
	key                          string
	request, fingerprint, holder []byte

	mu    sync.Mutex
	steps map[string]step
}

type claimKey struct{ db *shared }

func claimFrom(ctx context.Context, db *DB) *claim {
	cl, _ := ctx.Value(claimKey{db.shared}).(*claim)
	return cl
}

// withoutClaim is for writes that are made during a request, but are no part of it.
func (db *DB) withoutClaim(ctx context.Context) context.Context {
	return context.WithValue(ctx, claimKey{db.shared}, nil)
}

func (db *DB) newClaim(ctx context.Context, key string, request any) (*claim, error) {
	actor := ActorFrom(ctx)
	switch {
	case !validKey(key):
		return nil, errKeyLength
	case actor.ID == "":
		return nil, invalid("Once needs an actor on its context, so that no caller gets another's answer: use WithActor")
	case db.joined:
		return nil, invalid("Once cannot join a transaction: start that inside its function")
	}
	data, err := canonical(request)
	if err != nil {
		return nil, err
	}
	return &claim{
		db: db, key: key, holder: newID(), steps: map[string]step{},
		request: digest(actor.ID, key), fingerprint: digest("occ 1", string(data)),
	}, db.prepare(ctx)
}

var errInFlight = failure(ErrInFlight, "another run of this request holds its idempotency key: send it again in a moment")

// acquire takes the key, or returns the request as it was answered.
func (cl *claim) acquire(ctx context.Context) (*driver.Request, error) {
	db := cl.db
	err := db.exec(ctx, driver.Write, func(s driver.Store) error {
		return s.InsertRequest(ctx, cl.request, cl.fingerprint, cl.holder, lease.Microseconds(), db.config.KeyTTL.Microseconds())
	})
	if faultOf(err) != driver.Duplicate {
		return nil, err
	}
	stored, err := query(ctx, db, driver.Read, func(s driver.Store) (driver.Request, error) { return s.GetRequest(ctx, cl.request) })
	switch {
	case errors.Is(err, sql.ErrNoRows): // it has just expired
		return nil, errInFlight
	case err != nil:
		return nil, err
	case !bytes.Equal(stored.Fingerprint, cl.fingerprint):
		return nil, failure(ErrKeyReused, "this idempotency key was used before for another request: give each request a key of its own")
	case stored.Answered:
		return &stored, nil
	}
	taken, err := query(ctx, db, driver.Write, func(s driver.Store) (int64, error) {
		return s.TakeRequest(ctx, cl.holder, lease.Microseconds(), cl.request)
	})
	if err == nil && taken == 0 {
		err = errInFlight
	}
	return nil, err
}

// release stores the answer, or frees the key. Both are safe to repeat. If they fail
// for good the lease runs out, and a repeat of the request runs its function again.
func (cl *claim) release(ctx context.Context, answered bool, answer []byte) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resolveFor)
	defer cancel()
	cl.db.warn(ctx, "finish a request", redoPolicy.Do(ctx, inDoubt, func() error {
		return cl.db.exec(ctx, driver.Write, func(s driver.Store) error {
			if answered {
				return s.AnswerRequest(ctx, append([]byte{}, answer...), cl.request, cl.holder)
			}
			return s.ReleaseRequest(ctx, cl.request, cl.holder)
		})
	}))
}

// fence fails a commit whose claim is lost, and keeps the claim from being taken over
// until the commit has ended.
func (cl *claim) fence(ctx context.Context, store driver.Store) error {
	if cl == nil {
		return nil
	}
	answered, err := store.HoldRequest(ctx, cl.request, cl.holder)
	if answered || errors.Is(err, sql.ErrNoRows) {
		return failure(ErrInFlight, "this run has lost its request's idempotency key, and can commit no more")
	}
	return err
}

// A step is what one run knows of a name. A second write under it would pass for a
// replay of the first, in this run or the next.
type step struct {
	user *call // who has the name now
	done bool
}

var errSteps = errors.New("occ: a request with an idempotency key makes several writes: give each a name of its own with occ.Step")

func (cl *claim) start(c *call) error {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	s := cl.steps[c.step]
	if s.user != nil {
		return errSteps
	}
	cl.steps[c.step], c.repeats = step{c, s.done}, s.done
	return nil
}

// finish lets the run try a step again: it may have failed, or have been rolled back
// with the caller's transaction. A write with no name may be followed by another only
// after a conflict, since nothing else says that the two are the same.
func (cl *claim) finish(c *call, outcome Outcome) {
	if cl == nil {
		return
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if s := cl.steps[c.step]; s.user == c && (c.step != "" || outcome == OutcomeConflict) {
		cl.steps[c.step] = step{done: s.done || outcome == OutcomeCommitted || outcome == OutcomeUnchanged || outcome == OutcomeReplayed}
	}
}
