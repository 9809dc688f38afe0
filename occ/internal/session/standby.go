package session

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
)

// ReadDurably calls read, and succeeds only if no failover can undo what that has seen.
//
// A commit can be visible on the primary before a synchronous standby has it. The standby gets
// commits in order, so it is enough that it confirms a later one. For that, ReadDurably commits
// an idempotency key that has already expired.
func (s Session) ReadDurably(ctx context.Context, read func(Session) error) error {
	if err := s.CheckStandby(ctx); err != nil {
		return err
	}
	if !s.Traits.Standby.Seen() {
		return read(s)
	}
	return s.Do(ctx, driver.Isolated, func(t *Txn) error {
		if err := read(t.Session); err != nil {
			return err
		}
		name := append([]byte{dbformat.OwnKey}, dbformat.NewID()...)
		key := driver.Key{IdemKey: s.Scope.Key(name), OpID: dbformat.NewOpID()}
		t.Store(func(store driver.Store) error { return store.InsertKey(ctx, key, 0) }, nil)
		return nil
	})
}

// CheckStandby asks the server whether it has been given a synchronous standby, unless it is
// known to have one or can have none.
func (s Session) CheckStandby(ctx context.Context) error {
	standby := s.Traits.Standby
	if standby == nil || standby.Seen() {
		return nil
	}
	has, err := Query(ctx, s, driver.Read, func(store driver.Store) (int64, error) { return store.Standby(ctx) })
	standby.Note(has != 0)
	return err
}
