package occ

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	spelling "github.com/occkit/occkit/occ/internal/request"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/session"
)

const keyLength = "an idempotency key must be 1 to 255 bytes long"

// errKeyTaken ends a call's body. It reaches the caller only if the key cannot be read.
var errKeyTaken = failure.New(ErrConflict, "another call has committed this idempotency key: send it again for the result")

func validKey(key string) bool { return len(key) >= 1 && len(key) <= 255 }

func canonical(request any) ([]byte, error) {
	data, err := spelling.Canonical(request)
	if err != nil {
		return nil, failure.Invalid("%v", err)
	}
	return data, nil
}

// A request is a call's idempotency key, with what it is being used for. Its methods take
// nil for a call that has none.
type request struct {
	key         []byte // as it is stored with no scope
	given       string // as the caller knows it
	body        []byte
	fingerprint []byte

	run     *onceRun // that the call is part of, or nil
	repeats bool     // that run has already made a write under this step's name
	checked bool     // the key was new a moment ago

	others    []ident.Scope // the former scopes in which another request has the key
	inherited bool          // it was found in a former scope
}

// identify gives the call its request, if it has a key or is part of a Once.
func (c *call) identify(ctx context.Context) (err error) {
	run, _ := ctx.Value(onceKey{c.db.shared}).(*onceRun)
	r := &request{run: run}
	switch {
	case c.keyed:
		r.key, r.given = append([]byte{ident.CallersKey}, c.idemKey...), c.idemKey
		r.body, err = canonical(c.asked)
	case run != nil && c.op != OpClaim:
		r.key, r.given, r.body = append([]byte{ident.StepKey}, ident.Digest(string(run.name), c.step)...), run.key, run.fingerprint
		r.repeats, err = run.start(c)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	c.request, r.fingerprint = r, r.print(c, c.ref.Text)
	if run != nil {
		for _, scope := range c.session.Scopes() {
			run.retention.AddKey(c.session, scope.Key(r.key))
		}
	}
	return nil
}

// print returns the fingerprint of the request, for one spelling of its row's key.
func (r *request) print(c *call, key string) []byte {
	return ident.Digest("occ 1", string(c.op), c.tableName(), key, c.actor.ID, string(r.body))
}

// join gives a unit the request's key, and the fence of its run.
func (r *request) join(c *call, u *commit.Unit) {
	if r == nil {
		return
	}
	u.Key = &commit.Key{Stored: c.session.Scope.Key(r.key), Given: r.given, Fingerprint: r.fingerprint}
	for _, scope := range c.session.Former {
		if !slices.Contains(r.others, scope) {
			u.Key.Twins = append(u.Key.Twins, scope.Key(r.key))
		}
	}
	if (c.op == OpUpdate || c.op == OpDelete) && u.Changes[0].Text != c.ref.Text {
		u.Key.Alias = r.print(c, u.Changes[0].Text)
	}
	if r.run != nil {
		u.Fences = append(u.Fences, commit.Fence{Query: r.run.lease.Hold, Pin: r.run.lease.Drop, Lost: lease.ErrTakenOver})
		u.KeyTTL = r.run.retention.KeyTTL()
	}
}

func (r *request) finish(c *call, outcome Outcome) {
	if r == nil || r.run == nil {
		return
	}
	r.run.finish(c, outcome)
	if outcome == OutcomeReplayed {
		r.run.retention.Prolong(0) // an earlier run has stored its key
	}
}

// awaitReview is for a call that is about to wait for a person. If it is part of a Once, it
// has the keys of that request's other writes outlast the review.
func (r *request) awaitReview(ctx context.Context, c *call) error {
	if r == nil || r.run == nil {
		return nil
	}
	r.run.retention.Prolong(c.db.config.reviewedKeyTTL())
	return r.run.retention.Extend(ctx)
}

// reviewedKeyTTL is how long a key lasts whose sender has been told to wait for a review.
func (config *Config) reviewedKeyTTL() time.Duration {
	return lease.Sum(config.ReviewTTL, config.KeyTTL)
}

// lookups returns the queries that find the key in each of the session's scopes.
func (r *request) lookups(ctx context.Context, s session.Session) (queries []func(driver.Store) error) {
	if r == nil {
		return nil
	}
	for _, scope := range s.Scopes() {
		queries = append(queries, func(store driver.Store) error {
			_, err := store.GetKey(ctx, scope.Key(r.key))
			return err
		})
	}
	return queries
}

// reader returns the session in which the call reads now: under its lock, if it holds one.
func (c *call) reader() session.Session { return c.session.Inside() }

// findKey returns the call's key if it is stored, or nil. One that the call inherits counts
// only if it was used for the same request.
func (c *call) findKey(ctx context.Context) (*driver.Key, error) { return c.findKeyIn(ctx, c.reader()) }

func (c *call) findKeyIn(ctx context.Context, s session.Session) (*driver.Key, error) {
	r := c.request
	for n, scope := range s.Scopes() {
		stored, err := session.Find(ctx, s, func(store driver.Store) (driver.Key, error) { return store.GetKey(ctx, scope.Key(r.key)) })
		if err != nil || stored != nil && (n == 0 || s.Heir(scope, stored.OpID) && r.is(stored.Fingerprint)) {
			r.inherited = n > 0
			return stored, err
		} else if stored != nil && !slices.Contains(r.others, scope) {
			r.others = append(r.others, scope)
		}
	}
	return nil, nil
}

// is reports whether a stored fingerprint is the request's, committed or held.
func (r *request) is(fingerprint []byte) bool {
	return bytes.Equal(fingerprint, r.fingerprint) || bytes.Equal(fingerprint, review.HeldPrint(r.fingerprint))
}

// checkKey returns errKeyTaken if the call's key is stored.
func (c *call) checkKey(ctx context.Context) error {
	if c.request == nil {
		return nil
	}
	stored, err := c.findKey(ctx)
	if stored != nil {
		return errKeyTaken
	}
	return err
}

// checkKeyToWait is checkKey for a call that is about to queue. Those who come in crowds,
// as to a long line or to share a commit, look together, and once.
func (c *call) checkKeyToWait(ctx context.Context, crowd bool) error {
	r, s, t := c.request, c.session, c.ref.Table
	if r == nil || t == nil || !t.Shares && (!s.Traits.NoHooks || !crowd) || s.Former != nil || c.attempts > 0 {
		return c.checkKey(ctx)
	} else if r.checked {
		return nil
	}
	var within time.Duration
	if !t.Shares { // each of those ahead has a commit of its own to make
		within = quickDecision
	}
	stored, err := c.db.keys.Ask(ctx, poll.Question[[]byte, *driver.Key]{
		Circle: s.Circle, About: s.Scope.Key(r.key), Within: within,
		Query: func(ctx context.Context, keys [][]byte) ([]*driver.Key, error) { return findKeys(ctx, s, keys) },
	})
	r.checked = true
	switch {
	case err != nil: // which may be another caller's, or that of a DB that is closing
		return c.checkKey(ctx)
	case stored != nil:
		return errKeyTaken
	}
	return nil
}

func findKeys(ctx context.Context, s session.Session, keys [][]byte) (found []*driver.Key, _ error) {
	for keys := range slices.Chunk(keys, driver.MaxList) {
		rows, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.Key, error) { return store.GetKeys(ctx, keys) })
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			var stored *driver.Key
			if at := slices.IndexFunc(rows, func(k driver.Key) bool { return bytes.Equal(k.IdemKey, key) }); at >= 0 {
				stored = &rows[at]
			}
			found = append(found, stored)
		}
	}
	return found, nil
}

// orReplay answers from the call's key, if its body failed and the key is stored. However a
// duplicate fails on the winner's result, by a conflict, a refusal, a missing row or a unique
// index, it ends here as a replay. It reports whether the key has come free instead, and the
// body should run again.
func (c *call) orReplay(ctx context.Context, failed error) (again bool, _ error) {
	if failed == nil || c.request == nil || errors.Is(failed, ErrUnknownOutcome) || errors.Is(failed, ErrNeedsReview) {
		return false, failed
	}
	others := len(c.request.others)
	stored, err := c.findKey(ctx)
	if stored != nil && c.session.Traits.Standby {
		if err := c.session.Durably(ctx, func(s session.Session) (err error) {
			stored, err = c.findKeyIn(ctx, s)
			return err
		}); err != nil {
			return false, err
		}
	}
	switch {
	case err != nil && errors.Is(failed, errKeyTaken):
		return false, err
	case stored == nil: // another request may just have taken the name of a twin
		return len(c.request.others) > others && (errors.Is(failed, errKeyTaken) || errors.Is(failed, ErrDuplicate)), failed
	case c.request.repeats:
		return false, errSteps
	case bytes.Equal(stored.Fingerprint, review.HeldPrint(c.request.fingerprint)) && string(stored.OpID) != ident.Twin:
		return c.replayHeld(ctx, stored)
	}
	return false, c.replay(ctx, stored)
}

func (c *call) replay(ctx context.Context, stored *driver.Key) (err error) {
	r, ref := c.request, c.ref
	same := bytes.Equal(stored.Fingerprint, r.fingerprint)
	if same && c.op == OpInsert {
		if ref, err = ref.Table.Decode(stored.RowKey); err != nil {
			return err
		}
	}
	if same && c.op == OpInsert || c.op == OpUpdate || c.op == OpDelete {
		if c.result.row, err = c.session.Get(ctx, ref, driver.Statement{}); err != nil {
			return err
		}
	}
	if c.op == OpUpdate || c.op == OpDelete {
		// It is the same row that counts, however either call spelled its key.
		name := stored.Fingerprint
		if len(stored.RowKey) > 0 {
			name = stored.RowKey
		}
		if found := c.result.row; found.IsValid() && (!same || !ident.FirstFormat(stored.OpID)) {
			same = bytes.Equal(name, r.print(c, ref.Found(found).Text))
		} else {
			same = same || bytes.Equal(name, r.fingerprint)
		}
	}
	switch {
	case !same:
		return c.keyReused()
	case r.inherited && c.session.Scope.Tenant() != "" && (c.op == OpInsert || c.op == OpUpdate) && !c.result.row.IsValid():
		return c.keyReused() // perhaps by another tenant
	case c.op == OpWork:
		err = c.db.viewer(c.session).checkReplay(ctx, c.db.Tables()...)
	case (c.op == OpInsert || c.op == OpUpdate) && !c.result.row.IsValid():
		err = c.db.viewer(c.session).checkReplay(ctx, ref.Table.Name)
	}
	c.result.replayed, c.result.version, c.result.review = true, stored.Version, nil
	return err
}

func (c *call) keyReused() error {
	return failure.New(ErrKeyReused, "the idempotency key of %s was used before for another request, actor, row or operation: "+
		"give each request a key of its own", c.subject())
}
