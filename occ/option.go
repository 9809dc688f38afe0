package occ

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"
)

// An Actor is whoever makes a write. Rules see it, and the audit trail records
// it. Each field holds at most 255 bytes of UTF-8.
type Actor struct {
	ID    string `json:"id"`
	Model string `json:"model,omitempty"` // the model that decided, if one did
}

func (a Actor) validate() error {
	for _, s := range [...]string{a.ID, a.Model} {
		if len(s) > 255 || !utf8.ValidString(s) || strings.ContainsRune(s, 0) {
			return invalid("an actor's ID and Model must each be at most 255 bytes of UTF-8, with no NUL")
		}
	}
	return nil
}

type actorKey struct{}

// WithActor returns a context whose writes are made by actor, unless they say [As].
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorFrom returns the actor that [WithActor] put on ctx, or the zero Actor.
func ActorFrom(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	return actor
}

// An Option changes one call.
type Option func(*options)

type options struct {
	actor       Actor
	maxAttempts int

	pinned  bool // by IfVersion
	version int64

	keyed   bool
	idemKey string
	request any
	step    string

	locking  bool
	lockWait time.Duration

	turnFirst, noTurn bool
	dependsOn         []string // not nil if given

	override bool
	reason   string
}

// As names the actor who makes the write.
func As(actor Actor) Option { return func(o *options) { o.actor = actor } }

// MaxAttempts limits how often the decision runs. The default is 3.
func MaxAttempts(n int) Option { return func(o *options) { o.maxAttempts = n } }

// IfVersion is for a decision that was made elsewhere, on the row at version v. The
// call makes one attempt and never waits for a turn. If the row is at another
// version it returns a conflict, and does not run the decision.
func IfVersion(v int64) Option { return func(o *options) { o.pinned, o.version = true, v } }

// Idempotent applies the call once, however often it is sent with this key. The key
// is committed with the write. A repeat runs no decision, and returns
// [Result.Replayed]. A call that fails does not use its key up.
//
// The key is 1 to 255 bytes, compared exactly. The request is whatever says what
// was asked for, and is compared as JSON; it is refused if JSON would lose part of
// it. The same key with another request, actor, row or operation is [ErrKeyReused].
func Idempotent(key string, request any) Option {
	return func(o *options) { o.keyed, o.idemKey, o.request = true, key, request }
}

// Step names one of several writes inside [DB.Once], so that a second run knows
// which of them the first has committed. Elsewhere it does nothing.
func Step(name string) Option { return func(o *options) { o.step = name } }

// Lock makes the call pessimistic: it locks the row, decides once, and commits.
// It holds a connection, and on SQLite the whole database, while it decides. It
// waits for the lock for at most the given time, which may be zero, and then returns
// [ErrLocked].
func Lock(wait time.Duration) Option { return func(o *options) { o.locking, o.lockWait = true, wait } }

// TakeTurn makes the call queue for the row before its first decision, rather than
// after its first conflict. Use it when a wasted decision costs more than a wait.
func TakeTurn() Option { return func(o *options) { o.turnFirst, o.noTurn = true, false } }

// NoTurn makes the call ignore the row's queue, so that it never waits for another
// call's decision. It can make the holder of a turn lose an attempt.
func NoTurn() Option { return func(o *options) { o.turnFirst, o.noTurn = false, true } }

// DependsOn names all the columns that an update's decision looks at. If the row
// changes meanwhile, but those columns and the ones that the decision wrote do not,
// its change is applied to the fresh row with no second decision, and the rules
// judge it there. The call shares turns only with calls that name the same columns.
//
// It has no effect together with [IfVersion].
func DependsOn(columns ...string) Option {
	return func(o *options) { o.dependsOn = append([]string{}, columns...) }
}

// Override lets a supervisor write a row that [Ownership] would keep from them. The
// audit trail records that it was an override, and the reason, which is required.
func Override(reason string) Option {
	return func(o *options) { o.override, o.reason = true, reason }
}

func (o *options) validate(op Op) error {
	switch {
	case o.maxAttempts < 1:
		return invalid("MaxAttempts must be at least 1")
	case o.keyed && !validKey(o.idemKey):
		return errKeyLength
	case o.lockWait < 0:
		return invalid("the wait of Lock must not be negative")
	case o.override && (o.actor.ID == "" || strings.TrimSpace(o.reason) == ""):
		return invalid("Override needs an actor and a reason, for the audit trail")
	case (o.pinned || o.locking) && op != OpUpdate && op != OpDelete:
		return invalid("IfVersion and Lock apply only to Update and Delete")
	case o.dependsOn != nil && op != OpUpdate:
		return invalid("DependsOn applies only to Update")
	}
	return o.actor.validate()
}
