package occ

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// An Actor is whoever makes a write. Rules see it, and the audit trail records
// it. Each field holds at most 255 bytes of UTF-8.
type Actor struct {
	ID    string `json:"id"`
	Model string `json:"model,omitempty"` // the model that decided, if one did
}

func (a Actor) validate() error {
	if !isName(a.ID) || !isName(a.Model) {
		return failure.Invalid("an actor's ID and Model must each be at most 255 bytes of UTF-8, with no NUL, and not begin with U+001F")
	}
	return nil
}

// maxName is the length in bytes of the columns that hold the names of actors, models and actions.
const maxName = 255

// isName reports whether text fits such a column, and cannot be taken for one with a tenant in front.
func isName(text string) bool {
	isStorable := utf8.ValidString(text) && !strings.ContainsRune(text, 0)
	return isStorable && len(text) <= maxName && !strings.HasPrefix(text, tenancy.Separator)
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

type rolesKey struct{}

// WithRoles returns a context whose writes are made with some roles, which rules see as
// [Change.Roles]. They mean what your rules make of them.
func WithRoles(ctx context.Context, roles ...string) context.Context {
	return context.WithValue(ctx, rolesKey{}, slices.Clone(roles))
}

// An Option changes one call. Unless its comment says otherwise, a call that it does not
// apply to is [ErrInvalid].
type Option func(*options)

type options struct {
	actor       Actor
	maxAttempts int
	limited     bool // by MaxAttempts

	hasVersion bool // by IfVersion
	version    int64

	keyed       bool
	idemKey     string
	requestBody any // the request
	step        string

	locking  bool
	lockWait time.Duration

	turnFirst, noTurn bool
	dependsOn         []string // not nil if given

	override bool
	reason   string

	leaseFor, holdFor *time.Duration
	waitToClaim       bool

	onProgress func(RevertProgress)
}

// As names the actor who makes the write.
func As(actor Actor) Option { return func(o *options) { o.actor = actor } }

// MaxAttempts limits how often the decision runs. The default is 3.
func MaxAttempts(n int) Option { return func(o *options) { o.maxAttempts, o.limited = n, true } }

// IfVersion makes the call a plain compare-and-swap, as If-Match does in HTTP. It is for a decision that
// was made elsewhere, on the row at version v. The call makes one attempt and never waits for a turn. If the row is at another
// version it returns a conflict, and does not run the decision.
func IfVersion(v int64) Option { return func(o *options) { o.hasVersion, o.version = true, v } }

// Idempotent applies the call once, however often it is sent with this key. The key
// is committed with the write. A repeat runs no decision, and returns
// [Result.Replayed]. A call that fails does not use its key up.
//
// The key is 1 to 255 bytes, compared exactly. The request is whatever says what
// was asked for, and is compared as JSON; it is refused if JSON would lose part of
// it. The same key with another request, actor, row or operation is [ErrKeyReused].
func Idempotent(key string, request any) Option {
	return func(o *options) { o.keyed, o.idemKey, o.requestBody = true, key, request }
}

// Step names one of several writes inside [DB.Once], so that a second run knows
// which of them the first has committed. Elsewhere it does nothing, so that shared code can
// always give it. It cannot go with [Idempotent].
func Step(name string) Option { return func(o *options) { o.step = name } }

// Lock makes the call pessimistic, as SELECT … FOR UPDATE does: it locks the row, decides once, and commits.
// It holds a connection, and on SQLite the whole database, while it decides. It
// waits for the lock for at most the given time, which may be zero, and then returns
// [ErrLocked].
//
// In [DB.Work] and an [Action], each row is locked as the decision gets it, and the wait is for each. To avoid a
// deadlock, a work that gets its rows in another order than by table and key may give its locks up, take
// them in order, and decide again: 10 times at most, unless it has [MaxAttempts].
func Lock(wait time.Duration) Option { return func(o *options) { o.locking, o.lockWait = true, wait } }

// TakeTurn makes the call wait in the row's queue before its first decision, rather than after its first
// conflict. A turn is an advisory lock that holds no connection. Use it when a wasted decision costs more than a wait. It cannot
// go with [Lock] or [IfVersion], or into your transaction.
func TakeTurn() Option { return func(o *options) { o.turnFirst, o.noTurn = true, false } }

// NoTurn makes the call ignore the row's queue, so that it never waits for another
// call's decision. It can make the holder of a turn lose an attempt.
func NoTurn() Option { return func(o *options) { o.turnFirst, o.noTurn = false, true } }

// DependsOn names all that an update's decision reads or assigns: columns, or members of a
// JSON column by their JSON Pointer, as in "doc/summary". If the row changes meanwhile, but
// not in those nor in what the decision changed, its change is applied to the fresh row
// with no second decision, and the rules judge it there. The call shares turns only with
// calls that name the same.
//
// It has no effect together with [IfVersion], and cannot go with [Lock].
func DependsOn(columns ...string) Option {
	return func(o *options) { o.dependsOn = append([]string{}, columns...) }
}

// Override lets a supervisor write a row that [Ownership] would keep from them, and lets [DB.Revert] past a
// [Lifecycle] and a gate. The audit trail records that it was an override, and the reason, which is required.
func Override(reason string) Option {
	return func(o *options) { o.override, o.reason = true, reason }
}

// LeaseFor sets how long a claim lasts without renewal, from 100 ms to an hour. The default
// is 30 seconds.
func LeaseFor(d time.Duration) Option { return func(o *options) { o.leaseFor = &d } }

// HoldFor bounds the renewal of a claim, after which its lease runs out. The default is
// [Config.MaxHold].
func HoldFor(d time.Duration) Option { return func(o *options) { o.holdFor = &d } }

// WaitToClaim makes a claim wait until there is something to claim, or its context ends. A write
// through the same DB wakes it at once. Otherwise it polls five times a second, or less often if many
// workers are idle: they share a limit of 80 round trips a second.
func WaitToClaim() Option { return func(o *options) { o.waitToClaim = true } }

// readOptions sets the options of a call, from its context and from those that it was given.
func (o *options) readOptions(ctx context.Context, op Op, joined bool, given []Option) error {
	o.actor = ActorFrom(ctx)
	o.maxAttempts = defaultAttempts
	for _, option := range given {
		if option == nil {
			return failure.Invalid("an Option is nil: leave it out")
		}
		option(o)
	}
	if err := o.validate(op, joined); err != nil {
		return err
	}
	if tenancy.From(ctx).Operator && o.actor.ID == "" {
		return failure.Invalid("a write across tenants needs an actor, for the audit trail")
	}
	isLockedWork := o.locking && op == OpWork && !joined
	switch {
	case isLockedWork && o.limited:
		o.noTurn = true
	case isLockedWork:
		o.maxAttempts, o.noTurn = lockedWorkAttempts, true
	case o.hasVersion || o.locking || joined:
		o.maxAttempts, o.noTurn = 1, true
	}
	if decisionFrom(ctx) != nil { // it might be waiting for that decision's own turn
		o.noTurn = true
	}
	return nil
}

// validate refuses options that are wrong, or that do not apply to a call.
func (o *options) validate(op Op, joined bool) error {
	ofOneRow := op == OpUpdate || op == OpDelete
	decides := ofOneRow || op == OpWork
	isClaim := op == OpClaim
	neverQueues := o.hasVersion || o.locking || joined
	hasWriteOption := o.override || o.noTurn || o.step != ""
	hasClaimOption := o.leaseFor != nil || o.holdFor != nil || o.waitToClaim
	for _, misuse := range [...]struct {
		found bool
		text  string
	}{
		{o.maxAttempts < 1, "MaxAttempts must be at least 1"},
		{o.lockWait < 0, "the wait of Lock must not be negative"},
		{o.override && (o.actor.ID == "" || dbformat.IsBlank(o.reason)), "Override needs an actor and a reason, for the audit trail"},
		{o.leaseFor != nil && (*o.leaseFor < 100*time.Millisecond || *o.leaseFor > time.Hour), "LeaseFor must be from 100 ms to an hour"},
		{o.holdFor != nil && *o.holdFor <= 0, "HoldFor must be positive"},

		{o.hasVersion && !ofOneRow, "IfVersion applies only to Update and Delete"},
		{o.locking && !decides, "Lock applies only to Update, Delete and Work"},
		{o.dependsOn != nil && (op != OpUpdate || o.locking), "DependsOn applies only to an Update without Lock; in DB.Work, use Rows.DependsOn"},
		{(o.limited || o.turnFirst) && !decides, "MaxAttempts and TakeTurn apply only to Update, Delete and Work"},
		{o.turnFirst && neverQueues, "TakeTurn does not apply with IfVersion or Lock, or in your own transaction, which never queue"},
		{o.keyed && o.step != "", "Step does not apply to a call with a key of its own"},
		{hasWriteOption && isClaim, "Override, NoTurn and Step apply only to writes"},
		{hasClaimOption && !isClaim, "LeaseFor, HoldFor and WaitToClaim apply only to claims"},
		{o.onProgress != nil && op != opRevert, "OnProgress applies only to Revert"},
	} {
		if misuse.found {
			return failure.Invalid("%s", misuse.text)
		}
	}
	if o.keyed && !idempotency.ValidKey(o.idemKey) {
		return idempotency.ErrKeyLength
	}
	return o.actor.validate()
}
