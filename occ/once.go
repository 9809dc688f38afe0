package occ

import (
	"context"
	"errors"
	"sync"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/lease"
)

// Once runs handle for a request with an idempotency key, stores its answer, and
// gives that to every repeat. It is what package occhttp's middleware is made of, for
// requests that come some other way. Keys belong to the tenant and the actor on ctx. The
// actor is required; otherwise key and request are as for [Idempotent].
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
	actor := ActorFrom(ctx)
	switch {
	case !validKey(key):
		return nil, false, failure.Invalid(keyLength)
	case actor.ID == "":
		return nil, false, failure.Invalid("Once needs an actor on its context, so that no caller gets another's answer: use WithActor")
	case db.joined:
		return nil, false, failure.Invalid("Once cannot join a transaction: start that inside its function")
	}
	data, err := canonical(request)
	if err != nil {
		return nil, false, err
	}
	s, err := db.writer(ctx)
	if err != nil {
		return nil, false, err
	}
	r := &onceRun{key: key, name: ident.Digest(actor.ID, key), fingerprint: ident.Digest("occ 1", string(data)), steps: map[string]step{}}
	held, before, err := lease.TakeRequest(ctx, s, r.name, r.fingerprint, db.config.KeyTTL)
	if err != nil {
		return nil, false, err
	}
	if before != nil && before.Answered {
		if err := db.viewer(s).checkReplay(ctx, db.Tables()...); err != nil {
			return nil, false, err
		}
		return before.Answer, true, nil
	}

	r.lease = held
	defer db.keeper.Keep(ctx, s, held, db.config.MaxHold, nil)()
	answered := false
	defer func() { // If this fails the lease runs out, and a repeat runs handle again.
		if answered {
			db.warn(ctx, "finish a request", held.Answer(ctx, s, answer))
		} else {
			db.warn(ctx, "finish a request", held.Abandon(ctx, s))
		}
	}()
	answer, err = handle(context.WithValue(ctx, onceKey{db.shared}, r))
	answered = err == nil
	return answer, false, err
}

// A onceRun is one run of the function of a Once.
type onceRun struct {
	lease             lease.Lease
	key               string
	name, fingerprint []byte

	mu    sync.Mutex
	steps map[string]step
}

type onceKey struct{ db *shared }

// apart returns a context for writes that are made during a request or a claim, but are no
// part of it.
func (db *DB) apart(ctx context.Context) context.Context {
	return context.WithValue(context.WithValue(ctx, onceKey{db.shared}, nil), claimKey{}, nil)
}

var errTakenOver = failure.New(ErrInFlight, "this run has lost its request's idempotency key, and can commit no more")

// A step is what one run knows of a name. A second write under it would pass for a
// replay of the first, in this run or the next.
type step struct {
	user *call // who has the name now
	done bool
}

var errSteps = errors.New("occ: a request with an idempotency key makes several writes: give each a name of its own with occ.Step")

// start gives a call its step, and reports whether the run has made a write under that name.
func (r *onceRun) start(c *call) (repeats bool, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.steps[c.step]
	if s.user != nil {
		return false, errSteps
	}
	r.steps[c.step] = step{c, s.done}
	return s.done, nil
}

// finish lets the run try a step again: it may have failed, or have been rolled back
// with the caller's transaction. A write with no name may be followed by another only
// after a conflict, since nothing else says that the two are the same.
func (r *onceRun) finish(c *call, outcome Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.steps[c.step]; s.user == c && (c.step != "" || outcome == OutcomeConflict) {
		r.steps[c.step] = step{done: s.done || outcome == OutcomeCommitted || outcome == OutcomeUnchanged || outcome == OutcomeReplayed}
	}
}
