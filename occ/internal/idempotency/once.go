package idempotency

import (
	"context"
	"errors"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Handler is the function of a Once. It returns the answer to store.
type Handler = func(context.Context) ([]byte, error)

// Once runs a handler for an actor's key, or returns the answer that an earlier run has stored.
// Body is the request, from [Canonical].
func (sv *Service) Once(
	ctx context.Context, s session.Session, actor, key string, body []byte, handle Handler,
) (answer []byte, replayed bool, _ error) {
	r := &run{service: sv, session: s, key: key, name: dbformat.Digest(actor, key), fingerprint: dbformat.Digest("occ 1", string(body))}
	outer := sv.runOf(ctx)
	r.outer = outer
	if outer != nil {
		r.retention = outer.retention
	} else {
		r.retention = lease.NewRetention(sv.config.KeyTTL, sv.config.MaxHold)
	}

	held, before, err := lease.TakeRequest(ctx, s, r.name, r.fingerprint, sv.config.KeyTTL)
	if err != nil {
		return nil, false, err
	}
	if before != nil && before.Answered {
		r.retention.AddRequest(s, held.Name)
		if outer != nil {
			r.retention.Prolong(0) // an earlier run of the outer request has stored it
		}
		if string(before.Answer) == erasedAnswer {
			return nil, true, errErased
		}
		return before.Answer, true, nil
	}
	r.lease = held
	answer, err = r.handle(ctx, before, handle)
	return answer, false, err
}

// A run is one run of the handler of a Once.
type run struct {
	service *Service
	session session.Session
	// key is as the caller knows it, and name is that with the actor.
	key               string
	name, fingerprint []byte
	// lease keeps other runs of the request out.
	lease lease.Lease
	// retention is shared with the Once that this one is nested in, whose repeat repeats this too.
	retention *lease.Retention
	steps     steps
	// outer is the run that this one is nested in, or nil.
	outer *run
}

// storedNames returns the names in occ_requests of the run's request, and of those around it. The run may be nil.
func (r *run) storedNames() (names [][]byte) {
	for ; r != nil; r = r.outer {
		names = append(names, r.lease.Name)
	}
	return names
}

type runKey struct{ service *Service }

func (sv *Service) runOf(ctx context.Context) *run {
	r, _ := ctx.Value(runKey{sv}).(*run)
	return r
}

// InOnce reports whether the writes of a context are part of a run of Once.
func (sv *Service) InOnce(ctx context.Context) bool { return sv.runOf(ctx) != nil }

// Without returns a context whose writes are no part of a run that ctx belongs to.
func (sv *Service) Without(ctx context.Context) context.Context {
	return context.WithValue(ctx, runKey{sv}, nil)
}

// handle calls the handler while it holds the request's key, and stores the answer. Before is what
// earlier runs have left, or nil.
func (r *run) handle(ctx context.Context, before *driver.Request, handle Handler) ([]byte, error) {
	config := &r.service.config
	stop := config.Renewer.KeepAlive(ctx, r.session, r.lease, config.MaxHold, nil)
	defer stop()
	answered := false
	defer func() { r.end(ctx, answered) }() // also if the handler panics

	if before != nil {
		if err := r.inheritExpiry(ctx, before); err != nil {
			return nil, err
		}
	}
	answer, err := handle(context.WithValue(ctx, runKey{r.service}, r))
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
	case errors.Is(err, failure.ErrInvalid): // it is too large, say
		answered = false
		return nil, err
	}
	config.Renewer.Warn(ctx, "store the answer to a request", err)
	return nil, failure.New(failure.ErrUnknownOutcome,
		"the request has run, but its answer may not be stored: send it again with the same key (%v)", err)
}

// inheritExpiry has this run's keys last as long as the request is stored, which an earlier run
// may have prolonged for a review.
func (r *run) inheritExpiry(ctx context.Context, before *driver.Request) error {
	now, err := r.session.Now(ctx)
	if err != nil {
		return err
	}
	r.retention.Prolong(time.UnixMicro(before.ExpiresAt).Sub(time.UnixMicro(now)))
	return nil
}

// end leaves the request ready for a repeat. If that fails, its key runs out within seconds.
func (r *run) end(ctx context.Context, answered bool) {
	r.retention.AddRequest(r.session, r.lease.Name)
	if answered && !r.retention.Outdated() {
		return
	}
	err := session.Cleanup(ctx, func(ctx context.Context) (err error) {
		if r.retention.Outdated() {
			err = r.retention.Extend(ctx)
		}
		if !answered {
			err = errors.Join(err, r.lease.Abandon(ctx, r.session))
		}
		return err
	})
	r.service.config.Renewer.Warn(ctx, "finish a request", err)
}
