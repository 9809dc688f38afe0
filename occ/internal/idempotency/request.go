package idempotency

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// ErrKeyTaken ends an attempt whose key is stored. It reaches the caller only if the key cannot be read.
var ErrKeyTaken = failure.New(failure.ErrConflict, "another call has committed this idempotency key: send it again for the result")

// ErrKeyLength is the error of a key that [ValidKey] refuses.
var ErrKeyLength = failure.Invalid("an idempotency key must be 1 to 255 bytes long")

// ValidKey reports whether a caller's key can be stored.
func ValidKey(key string) bool { return len(key) >= 1 && len(key) <= 255 }

// A Service holds what the requests of one DB share.
type Service struct {
	config  Config
	lookups poll.Batcher[[]byte, *driver.Key]
}

// Config holds the settings of a Service.
type Config struct {
	// KeyTTL is the least time for which a key is kept, and ReviewedKeyTTL is that of one whose
	// sender has been told to wait for a review.
	KeyTTL, ReviewedKeyTTL time.Duration
	// MaxHold is the longest that a run of Once keeps its key from others.
	MaxHold time.Duration

	Poller  *poll.Poller
	Renewer *lease.Renewer
}

// NewService returns a Service.
func NewService(config Config) *Service {
	s := &Service{config: config}
	s.lookups.Poller = config.Poller
	s.lookups.Eager = true
	return s
}

// The operations that write no one row. Like those of package row, their names are stored.
const (
	Work  row.Op = "work"
	Claim row.Op = "claim"
)

// A Use is what a key is given to. The same key for another use is an error.
type Use struct {
	Op row.Op
	// Ref has no table for a work, and no key for an insert or a claim.
	Ref   row.Ref
	Actor string
}

// String names the call, for an error.
func (u Use) String() string {
	if u.Op == Work {
		return "a unit of work"
	}
	return "the " + string(u.Op) + " of " + u.Ref.String()
}

// namesRow reports whether the caller gives the key of the row.
func (u Use) namesRow() bool { return u.Op == row.Update || u.Op == row.Delete }

// A Request is a call's idempotency key, with what it is being used for. A call that has no key has
// a nil Request, whose methods do nothing.
type Request struct {
	// PreviousHolders, if it is not nil, lists the actors whose claims the caller has taken over.
	PreviousHolders func(context.Context) ([]string, error)

	service *Service
	use     Use
	// key is as it is stored with no scope, and given is as the caller knows it.
	key   []byte
	given string
	// body is what was asked for, and fingerprint is a hash of that and of the use.
	body, fingerprint []byte

	// run is the run of Once that the call is part of, or nil. The call is then its step.
	run  *run
	step string
	// repeatsStep reports that the run has already made a write under the step's name.
	repeatsStep bool

	// seenNew reports that a batched lookup found no such key a moment ago.
	seenNew bool
	// usedByOthers lists the inherited scopes in which another request has the key.
	usedByOthers []tenancy.Scope
	// inherited reports that the key was found in an inherited scope.
	inherited bool
}

// WithKey returns the request of a call whose caller has given a key, and what it asks for.
func (sv *Service) WithKey(ctx context.Context, s session.Session, use Use, key string, asked any) (*Request, error) {
	body, err := Canonical(asked)
	if err != nil {
		return nil, failure.Invalid("%v", err)
	}
	r := &Request{key: append([]byte{dbformat.CallersKey}, key...), given: key, body: body, run: sv.runOf(ctx)}
	sv.register(r, s, use)
	return r, nil
}

// WithActionKey is WithKey for the call of an action, whose name and input join what it asks for.
func (sv *Service) WithActionKey(
	ctx context.Context, s session.Session, use Use, key string, asked any, action string, input json.RawMessage,
) (*Request, error) {
	return sv.WithKey(ctx, s, use, key, map[string]any{"occ action": action, "input": input, "request": asked})
}

// AsStep returns the request of a write with no key of its own. That is nil unless ctx is that of
// a run of Once, of which the write is the step of the given name.
func (sv *Service) AsStep(ctx context.Context, s session.Session, use Use, step string) (*Request, error) {
	run := sv.runOf(ctx)
	if run == nil {
		return nil, nil
	}
	key := append([]byte{dbformat.StepKey}, dbformat.Digest(string(run.name), step)...)
	r := &Request{key: key, given: run.key, body: run.fingerprint, run: run, step: step}
	if err := run.steps.start(r); err != nil {
		return nil, err
	}
	sv.register(r, s, use)
	return r, nil
}

func (sv *Service) register(r *Request, s session.Session, use Use) {
	r.service, r.use = sv, use
	r.fingerprint = r.fingerprintFor(use.Ref.Text)
	if r.run == nil {
		return
	}
	for _, scope := range s.Scopes() {
		r.run.retention.AddKey(s, scope.Key(r.key))
	}
}

// fingerprintFor returns the request's fingerprint, for one spelling of its row's key. It is a
// stored format.
func (r *Request) fingerprintFor(rowKey string) []byte {
	var table string
	if r.use.Ref.Table != nil {
		table = r.use.Ref.Table.Name
	}
	return dbformat.Digest("occ 1", string(r.use.Op), table, rowKey, r.use.Actor, string(r.body))
}

// Attach has a unit store the request's key, and commit only while its run still holds on.
func (r *Request) Attach(s session.Session, u *commit.Unit) {
	if r == nil {
		return
	}
	u.Key = &commit.Key{Stored: s.Scope.Key(r.key), Given: r.given, Fingerprint: r.fingerprint}
	for _, scope := range s.Inherited {
		if !slices.Contains(r.usedByOthers, scope) {
			u.Key.Copies = append(u.Key.Copies, scope.Key(r.key))
		}
	}
	if r.use.namesRow() && u.Changes[0].Text != r.use.Ref.Text {
		u.Key.Alias = r.fingerprintFor(u.Changes[0].Text)
	}
	if r.run != nil {
		u.Fences = append(u.Fences, commit.Fence{Query: r.run.lease.Fence, Write: r.run.lease.Drop, Lost: lease.ErrTakenOver})
		u.KeyTTL = r.run.retention.KeyTTL()
		u.Author.Links.Requests = r.run.storedNames()
	}
}

// AwaitReview is for a call that is about to wait for a person. If it is part of a Once, it has the
// keys of that request's other writes outlast the review.
func (r *Request) AwaitReview(ctx context.Context) error {
	if r == nil || r.run == nil {
		return nil
	}
	r.run.retention.Prolong(r.service.config.ReviewedKeyTTL)
	return r.run.retention.Extend(ctx)
}

// An Ending is how a call ended, as far as its key is concerned.
type Ending int

// The endings.
const (
	Failed Ending = iota
	Conflicted
	Applied // it has committed, or had nothing to change
	Replayed
)

// Finish must be called when the request's call ends.
func (r *Request) Finish(ending Ending) {
	if r == nil || r.run == nil {
		return
	}
	r.run.steps.finish(r, ending)
	if ending == Replayed {
		r.run.retention.Prolong(0) // an earlier run has stored its key
	}
}

// matches reports whether a stored fingerprint is the request's, committed or held.
func (r *Request) matches(fingerprint []byte) bool {
	return bytes.Equal(fingerprint, r.fingerprint) || bytes.Equal(fingerprint, review.ReservationFingerprint(r.fingerprint))
}

// ErrReused returns the error of a key that was given to another request before.
func (r *Request) ErrReused() error {
	return failure.New(failure.ErrKeyReused, "the idempotency key of %s was used before for another request, actor, row or operation: "+
		"give each request a key of its own", r.use)
}
