package occ

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/session"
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
// An answer is returned only if it is the one that is stored. A run that has been taken over
// returns ErrInFlight, and one whose answer could not be stored returns [ErrUnknownOutcome].
// After either, send the request again.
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
	r := db.newOnceRun(ctx, s, key, data)
	held, before, err := lease.TakeRequest(ctx, s, r.name, r.fingerprint, db.config.KeyTTL)
	if err != nil {
		return nil, false, err
	}
	r.lease = held
	if before != nil && before.Answered {
		r.retention.AddRequest(s, held.Name)
		if r.nested {
			r.retention.Prolong(0) // an earlier run of the outer request has stored it
		}
		if err := db.viewer(s).checkReplay(ctx, db.Tables()...); err != nil {
			return nil, false, err
		}
		return before.Answer, true, nil
	}
	answer, err = r.run(ctx, before, handle)
	return answer, false, err
}

// A onceRun is one run of the function of a Once.
type onceRun struct {
	db                *DB
	session           session.Session
	lease             lease.Lease
	key               string
	name, fingerprint []byte

	// retention is shared with the Once that this one is nested in, whose repeat repeats this too.
	retention *lease.Retention
	nested    bool

	mu    sync.Mutex
	steps map[string]step
}

func (db *DB) newOnceRun(ctx context.Context, s session.Session, key string, request []byte) *onceRun {
	r := &onceRun{
		db:          db,
		session:     s,
		key:         key,
		name:        ident.Digest(ActorFrom(ctx).ID, key),
		fingerprint: ident.Digest("occ 1", string(request)),
		steps:       map[string]step{},
	}
	if outer, ok := ctx.Value(onceKey{db.shared}).(*onceRun); ok {
		r.retention, r.nested = outer.retention, true
	} else {
		r.retention = lease.NewRetention(db.config.KeyTTL, db.config.MaxHold)
	}
	return r
}

// run calls handle while it holds the request's key, and stores the answer. Before is what
// earlier runs have left, or nil.
func (r *onceRun) run(ctx context.Context, before *driver.Request, handle func(context.Context) ([]byte, error)) ([]byte, error) {
	stop := r.db.keeper.Keep(ctx, r.session, r.lease, r.db.config.MaxHold, nil)
	defer stop()
	answered := false
	defer func() { r.end(ctx, answered) }() // also if handle panics

	if before != nil {
		if err := r.inheritExpiry(ctx, before); err != nil {
			return nil, err
		}
	}
	answer, err := handle(context.WithValue(ctx, onceKey{r.db.shared}, r))
	if err != nil {
		return answer, err
	}
	answered = true // even if this fails: an answer that is still on its way must find the key held
	err = r.lease.Answer(ctx, r.session, answer, r.retention.TTL())
	switch {
	case err == nil:
		return answer, nil
	case errors.Is(err, lease.ErrTakenOver):
		return nil, err
	case errors.Is(err, ErrInvalid): // it is too large, say
		answered = false
		return nil, err
	}
	r.db.warn(ctx, "store the answer to a request", err)
	return nil, failure.New(ErrUnknownOutcome, "the request has run, but its answer may not be stored: send it again with the same key (%v)", err)
}

// inheritExpiry has this run's keys last as long as the request is stored, which an earlier run
// may have prolonged for a review.
func (r *onceRun) inheritExpiry(ctx context.Context, before *driver.Request) error {
	now, err := session.Query(ctx, r.session, driver.Read, func(store driver.Store) (int64, error) { return store.Now(ctx) })
	if err != nil {
		return err
	}
	r.retention.Prolong(time.UnixMicro(before.ExpiresAt).Sub(time.UnixMicro(now)))
	return nil
}

// end leaves the request ready for a repeat. If that fails, its key runs out within seconds.
func (r *onceRun) end(ctx context.Context, answered bool) {
	r.retention.AddRequest(r.session, r.lease.Name)
	if answered && !r.retention.Outdated() {
		return
	}
	err := session.Tidy(ctx, func(ctx context.Context) (err error) {
		if r.retention.Outdated() {
			err = r.retention.Extend(ctx)
		}
		if !answered {
			err = errors.Join(err, r.lease.Abandon(ctx, r.session))
		}
		return err
	})
	r.db.warn(ctx, "finish a request", err)
}

type onceKey struct{ db *shared }

// apart returns a context for writes that are made during a request or a claim, but are no
// part of it.
func (db *DB) apart(ctx context.Context) context.Context {
	return context.WithValue(context.WithValue(ctx, onceKey{db.shared}, nil), claimKey{}, nil)
}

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
