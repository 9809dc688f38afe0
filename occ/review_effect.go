package occ

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A ReviewEffect is the service's own code for the closing of a review: see [EffectOnClose].
type ReviewEffect interface {
	run(ctx context.Context, tx any, r Review) error
	// checkHandle refuses a connection that is not of the function's DBTX.
	checkHandle(tx any) error
	isNil() bool
}

// EffectOnClose returns the effect for [Config.OnReviewClose]. Its queries commit with the close of a
// review, exactly once, whether that is approved, rejected, sent back, expired or superseded. Use it
// to mark a ticket as declined, say, or to add a row to an outbox. DBTX is sqlc's interface.
//
// Run gets the review in its final state, with its reviewer, its note and the keys of its rows, but
// without their values. For an action it gets the input too. It runs as the review's tenant, with the
// [Config.Settings] of that. When a sweep closes the review, ctx has no value but the tenant. Run is
// called again if the transaction has to be, so it should do nothing but use tx.
//
// If run fails, the review is not closed. A call that closes it returns that error. For one that has
// expired or been superseded, a read or a sweep logs the error, and the next sweep tries again.
func EffectOnClose[DBTX any](run func(ctx context.Context, tx DBTX, r Review) error) ReviewEffect {
	return reviewEffectFunc[DBTX](run)
}

type reviewEffectFunc[DBTX any] func(context.Context, DBTX, Review) error

func (f reviewEffectFunc[DBTX]) isNil() bool { return f == nil }

func (f reviewEffectFunc[DBTX]) checkHandle(tx any) error {
	if _, fits := tx.(DBTX); !fits {
		return failure.Invalid("the function of Config.OnReviewClose takes a %s, where it should take sqlc's DBTX", reflect.TypeFor[DBTX]())
	}
	return nil
}

func (f reviewEffectFunc[DBTX]) run(ctx context.Context, tx any, r Review) error {
	if err := f.checkHandle(tx); err != nil {
		return err
	}
	return f(ctx, tx.(DBTX), r)
}

// checkReviewEffect finds at start-up an effect that could never run, and so would let no review close.
func (db *DB) checkReviewEffect(ctx context.Context, s session.Session) error {
	if db.config.OnReviewClose == nil {
		return nil
	}
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error { return t.RunUserCode(nil, db.config.OnReviewClose.checkHandle) })
	return failure.UnwrapUserError(err)
}

// reviewEffect returns the code to run in the transaction that closes a review, or nil if the service
// has none. Input is that of an action as it is approved. If it is nil, the stored one is read, so the
// review must still be stored as open.
func (db *DB) reviewEffect(ctx context.Context, s session.Session, r *review.Review, end review.Ending, input json.RawMessage) (row.Code, error) {
	effect := db.config.OnReviewClose
	if effect == nil {
		return nil, checkMayCloseWithoutEffect(r, end)
	}
	if input == nil {
		var err error
		input, err = r.Input(ctx, s)
		// A review whose input is damaged can only be rejected, so that must still be possible.
		if err != nil && !errors.Is(err, review.ErrDamaged) {
			return nil, err
		}
	}
	return func(ctx context.Context, tx any) (row.Output, error) {
		closed, _ := reviewOf(r)
		closed.Input = input
		closed.State = ReviewState(end.State)
		closed.Reviewer = end.Reviewer
		closed.Note = dbformat.CleanText(end.Note)
		closed.Closed = time.Now().UTC()
		closed.Reason = ""
		inCommit := &commitContext{Context: db.withoutRequestAndClaims(ctx)}
		defer inCommit.end()
		return row.Output{}, effect.run(inCommit, tx, closed)
	}, nil
}

// checkMayCloseWithoutEffect keeps a reviewer from closing a review in a process that would skip its effect.
func checkMayCloseWithoutEffect(r *review.Review, end review.Ending) error {
	if r.HasEffect && end.Reviewer != "" {
		return failure.Invalid("review %x was stored by a service that has a Config.OnReviewClose, and this DB has none: "+
			"give it the same or, if the service has dropped it, one that does nothing", r.ID)
	}
	return nil
}

// errOtherScope keeps an effect from running on the tables of a schema or a tenant that is not its review's.
var errOtherScope = failure.Invalid("this review belongs to another schema, where Config.OnReviewClose has to run: close it from there")

// asOwnerOf returns the context and the session in which a caller runs the effect of a review.
func (db *DB) asOwnerOf(ctx context.Context, s session.Session, r *review.Review) (context.Context, session.Session, error) {
	owner := r.Owner()
	asTenant, actsForTenant := tenancy.ActFor(ctx, owner)
	if actsForTenant {
		s, err := db.session(asTenant)
		return asTenant, s, err
	}
	if len(r.Tenants) > 0 && s.Operator { // it is of several tenants
		return ctx, s, nil
	}
	inScope := s.Caller
	inScope.Operator = false // who has the reviews of every scope
	if !inScope.HasReview(owner, r.Review.Heading == nil) {
		return ctx, s, errOtherScope
	}
	return ctx, s, nil
}

// contextOf returns the context in which a sweep runs the effect of a review. It has none of the values
// of the sweep's own, which are those of whichever call started that, perhaps another tenant's.
func contextOf(r *review.Review) context.Context {
	ctx := WithTenant(context.Background(), r.Owner().Tenant())
	if r.Owner().Tenant() == "" && r.Operator {
		ctx = AcrossTenants(ctx, "closing a review that is "+r.State)
	}
	if r.Settings != nil {
		ctx = context.WithValue(ctx, keptSettingsKey{}, r.Settings)
	}
	return ctx
}

type keptSettingsKey struct{}

// settingsToKeep returns the settings of a call if a sweep could not work them out, because
// Config.Settings reads more of the context than its tenant. Otherwise it returns nil.
func (db *DB) settingsToKeep(ctx context.Context) map[string]string {
	if db.config.Settings == nil {
		return nil
	}
	settings := db.config.Settings(ctx)
	onlyTenant := tenancy.With(context.Background(), tenancy.From(ctx))
	if fromTenant, ok := db.trySettings(onlyTenant); ok && maps.Equal(settings, fromTenant) {
		return nil
	}
	return settings
}

// trySettings calls Config.Settings, if there is one, on a context that is not of one of the service's
// own calls. It reports false if that panics, as it may for want of a value.
func (db *DB) trySettings(ctx context.Context) (settings map[string]string, ok bool) {
	if db.config.Settings == nil {
		return nil, true
	}
	defer func() { ok = recover() == nil }()
	return db.config.Settings(ctx), true
}

// orKeptSettings returns Config.Settings, but for the contexts to which contextOf has given their own.
func orKeptSettings(settings func(context.Context) map[string]string) func(context.Context) map[string]string {
	if settings == nil {
		return nil
	}
	return func(ctx context.Context) map[string]string {
		if kept, ok := ctx.Value(keptSettingsKey{}).(map[string]string); ok {
			return kept
		}
		return settings(ctx)
	}
}

// effectGrace is how long after its expiry a review that has an effect is left to the processes which
// can run that. After it, the service is taken to have dropped Config.OnReviewClose.
const effectGrace = 24 * time.Hour

// isLeftToOthers reports whether the DB must not close a review unasked, since it would skip the effect.
// A script or another service may share the occ_ tables, and its sweeps come across every review.
func (db *DB) isLeftToOthers(r *review.Review) bool {
	lacksEffect := r.HasEffect && db.config.OnReviewClose == nil
	return lacksEffect && time.Since(time.UnixMicro(r.ExpiresAt)) < effectGrace
}

// tryToCloseDue closes a review that has expired or been superseded, on behalf of a caller who has
// only come across it, and reports whether it is now closed. It logs a failure, or a panic of the effect.
func (db *DB) tryToCloseDue(ctx context.Context, s session.Session, r *review.Review) (closed bool) {
	if db.isLeftToOthers(r) {
		return false
	}
	doing := describeClosing(r)
	defer func() {
		if p := recover(); p != nil { // whose value is left out, since it may hold a column's
			db.warn(ctx, doing, fmt.Errorf("Config.OnReviewClose panicked with a %T:\n%s", p, debug.Stack()))
		}
	}()
	_, err := db.closeReview(ctx, s, r, review.Ending{State: r.State})
	if !errors.Is(err, errOtherScope) {
		db.warn(ctx, doing, err)
	}
	return err == nil
}

func describeClosing(r *review.Review) string {
	return fmt.Sprintf("close review %x, which is %s", r.ID, r.State)
}
