package occ

import (
	"context"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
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
// After either, send the request again. Once [Table.EraseRecords] has erased an answer, a repeat
// gets [ErrErased], and does not run.
//
// The answer must fit the database's limit on a statement, so keep it to a few megabytes.
func (db *DB) Once(
	ctx context.Context, key string, request any, handle func(context.Context) (answer []byte, err error),
) (answer []byte, replayed bool, err error) {
	actor := ActorFrom(ctx)
	switch {
	case !idempotency.ValidKey(key):
		return nil, false, idempotency.ErrKeyLength
	case actor.ID == "":
		return nil, false, failure.Invalid("Once needs an actor on its context, so that no caller gets another's answer: use WithActor")
	case db.joined:
		return nil, false, failure.Invalid("Once cannot join a transaction: start that inside its function")
	}
	body, err := idempotency.Canonical(request)
	if err != nil {
		return nil, false, failure.Invalid("%v", err)
	}
	s, err := db.writer(ctx)
	if err != nil {
		return nil, false, err
	}
	answer, replayed, err = db.requests.Once(ctx, s, actor.ID, key, body, handle)
	if !replayed {
		return answer, false, err
	}
	if err := db.visibility(s).CheckReplay(ctx, db.Tables()...); err != nil {
		return nil, false, err
	}
	return answer, true, err
}
