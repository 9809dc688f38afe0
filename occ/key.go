package occ

import (
	"bytes"
	"context"
	"database/sql"
	"errors"

	"github.com/occkit/occkit/occ/driver"
)

// The first byte of a stored key says whose it is, so that no caller can name
// one of occ's.
const (
	callersKey = 'k' // from Idempotent
	stepKey    = 's' // of a write inside Once
	ownKey     = 'o' // of a commit that has to be safe to send again
)

var (
	errKeyLength = invalid("an idempotency key must be 1 to 255 bytes long")
	// errKeyTaken ends a call's body. It reaches the caller only if the key cannot be read.
	errKeyTaken = failure(ErrConflict, "another call has committed this idempotency key: send it again for the result")
)

func validKey(key string) bool { return len(key) >= 1 && len(key) <= 255 }

// A receipt is an idempotency key, with what it is being used for.
type receipt struct {
	key         []byte // as stored
	given       string // as the caller knows it
	fingerprint []byte
}

func (r *receipt) storedKey() []byte {
	if r == nil {
		return nil
	}
	return r.key
}

// identify gives the call its receipt, if it has a key or is part of a Once.
func (c *call) identify(ctx context.Context) error {
	claim := claimFrom(ctx, c.db)
	var request []byte
	switch {
	case c.keyed:
		var err error
		if request, err = canonical(c.request); err != nil {
			return err
		}
		c.receipt = &receipt{key: append([]byte{callersKey}, c.idemKey...), given: c.idemKey}
	case claim != nil:
		if err := claim.start(c); err != nil {
			return err
		}
		request = claim.fingerprint
		c.receipt = &receipt{key: append([]byte{stepKey}, digest(string(claim.request), c.step)...), given: claim.key}
	default:
		return nil
	}
	c.claim = claim
	c.receipt.fingerprint = digest("occ 1", string(c.op), c.tableName(), c.ref.text, c.actor.ID, string(request))
	return nil
}

// checkKey returns errKeyTaken if the call's key has been committed.
func (c *call) checkKey(ctx context.Context) error {
	if c.receipt == nil {
		return nil
	}
	stored, err := c.db.findKey(ctx, c.receipt.key)
	if stored != nil {
		return errKeyTaken
	}
	return err
}

// orReplay answers from the call's key, if its body failed and the key has been
// committed. However a duplicate fails on the winner's result, by a conflict, a
// refusal, a missing row or a unique index, it ends here as a replay.
func (c *call) orReplay(ctx context.Context, failed error) error {
	if failed == nil || c.receipt == nil || errors.Is(failed, ErrUnknownOutcome) || errors.Is(failed, ErrNeedsReview) {
		return failed
	}
	stored, err := c.db.findKey(ctx, c.receipt.key)
	switch {
	case err != nil && errors.Is(failed, errKeyTaken):
		return err
	case stored == nil:
		return failed
	case c.repeats:
		return errSteps
	case !bytes.Equal(stored.Fingerprint, c.receipt.fingerprint):
		return failure(ErrKeyReused, "the idempotency key of %s was used before for another request, actor, row or operation: "+
			"give each request a key of its own", c.subject())
	}
	c.replayed, c.rowVersion, c.review = true, stored.Version, nil
	ref := c.ref
	switch c.op {
	case OpWork:
		return nil
	case OpInsert:
		if ref, err = ref.table.decodeKey(stored.RowKey); err != nil {
			return err
		}
	}
	c.row, err = c.db.fetch(ctx, ref, driver.Statement{})
	return err
}

func (s *send) recordKey(ctx context.Context, store driver.Store) (err error) {
	if s.key == nil {
		return nil
	}
	rowKey, version := []byte{}, int64(0)
	if s.op != OpWork {
		version = s.changes[0].versionAfter()
	}
	if s.op == OpInsert && s.receipt != nil { // any other replay is told its row
		if rowKey, err = s.changes[0].encodeKey(); err != nil {
			return err
		}
	}
	err = store.InsertKey(ctx, s.key.key, s.key.fingerprint, s.id, rowKey, version, s.db.config.KeyTTL.Microseconds())
	if fault, _ := s.db.diagnose(err); fault == driver.Duplicate {
		return errKeyTaken
	}
	return err
}

// findKey returns a stored key, or nil.
func (db *DB) findKey(ctx context.Context, key []byte) (*driver.Key, error) {
	return query(ctx, db, driver.Read, func(s driver.Store) (*driver.Key, error) { return findKey(ctx, s, key) })
}

func findKey(ctx context.Context, store driver.Store, key []byte) (*driver.Key, error) {
	stored, err := store.GetKey(ctx, key)
	switch {
	case err == nil:
		return &stored, nil
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	}
	return nil, err
}
