package idempotency

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/session"
)

// Lookups returns the queries that find the key in each of the session's scopes, for a read to
// carry along.
func (r *Request) Lookups(ctx context.Context, s session.Session) (queries []func(driver.Store) error) {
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

// Check returns ErrKeyTaken if the key is stored.
func (r *Request) Check(ctx context.Context, s session.Session) error {
	if r == nil {
		return nil
	}
	stored, err := r.Find(ctx, s)
	if stored != nil {
		return ErrKeyTaken
	}
	return err
}

// Find returns the key as it is stored, or nil. One in an inherited scope counts only if it was used
// for the same request. If the session holds a lock, Find reads under that.
func (r *Request) Find(ctx context.Context, s session.Session) (*driver.Key, error) {
	s = s.Inside()
	for _, scope := range s.Scopes() {
		stored, err := session.Find(ctx, s, func(store driver.Store) (driver.Key, error) {
			// The server may have been given a standby a moment ago, which lacks this key's commit.
			key, standby, err := store.GetKeyToReplay(ctx, scope.Key(r.key))
			s.Traits.Standby.Note(standby)
			return key, err
		})
		if err != nil {
			return nil, err
		}
		if stored == nil {
			continue
		}
		inOwnScope := scope == s.Scope
		isInherited := s.MayRead(scope, stored.OpID) && r.matches(stored.Fingerprint)
		if inOwnScope || isInherited {
			r.inherited = !inOwnScope
			return stored, nil
		}
		if !slices.Contains(r.usedByOthers, scope) {
			r.usedByOthers = append(r.usedByOthers, scope)
		}
	}
	return nil, nil
}

// CheckInBatch is Check for one of many calls that come at once. They look together, within the given
// time, and each of them only once.
func (r *Request) CheckInBatch(ctx context.Context, s session.Session, within time.Duration) error {
	switch {
	case r == nil, r.seenNew:
		return nil
	case s.Inherited != nil:
		return r.Check(ctx, s)
	}
	stored, err := r.service.lookups.Do(ctx, poll.Request[[]byte, *driver.Key]{
		BatchKey: s.BatchKey,
		Item:     s.Scope.Key(r.key),
		Within:   within,
		Query:    func(ctx context.Context, keys [][]byte) ([]*driver.Key, error) { return findAll(ctx, s, keys) },
	})
	r.seenNew = true
	switch {
	case err != nil: // which may be another caller's, or that of a DB that is closing
		return r.Check(ctx, s)
	case stored != nil:
		return ErrKeyTaken
	}
	return nil
}

// findAll returns what is stored under each of some keys, or nil.
func findAll(ctx context.Context, s session.Session, keys [][]byte) ([]*driver.Key, error) {
	byName := map[string]*driver.Key{}
	for keys := range slices.Chunk(keys, driver.MaxList) {
		rows, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.Key, error) { return store.GetKeys(ctx, keys) })
		if err != nil {
			return nil, err
		}
		for i := range rows {
			byName[string(rows[i].IdemKey)] = &rows[i]
		}
	}
	found := make([]*driver.Key, len(keys))
	for i, key := range keys {
		found[i] = byName[string(key)]
	}
	return found, nil
}

// Remember stores the key with a result, for a call that commits no unit. It reports false if
// another call has been quicker.
func (r *Request) Remember(ctx context.Context, s session.Session, result []byte) (stored bool, _ error) {
	key := driver.Key{IdemKey: s.Scope.Key(r.key), Fingerprint: r.fingerprint, OpID: dbformat.NewOpID(), RowKey: result}
	_, err := session.Resend(ctx, func() error {
		return s.Exec(ctx, driver.Write, func(store driver.Store) error {
			return store.InsertKey(ctx, key, r.service.config.KeyTTL.Microseconds())
		})
	})
	if !errors.Is(err, failure.ErrDuplicate) {
		return err == nil, err
	}
	// It may have met its own first send, whose reply was lost.
	found, err := r.Find(ctx, s)
	return found != nil && bytes.Equal(found.OpID, key.OpID), err
}

// Recall returns the result that Remember has stored, or nil if the key is new.
func (r *Request) Recall(ctx context.Context, s session.Session) (result []byte, _ error) {
	stored, err := r.Find(ctx, s)
	if stored == nil {
		return nil, err
	}
	if !bytes.Equal(stored.Fingerprint, r.fingerprint) {
		return nil, r.ErrReused()
	}
	return stored.RowKey, nil
}
