package occ

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/value"
)

const (
	// resolveFor bounds the search for the outcome of a commit whose reply was lost.
	resolveFor = 15 * time.Second
	// resolveGrace is how much of that is left once the caller's context ends.
	resolveGrace = time.Second
)

// resolve finds out what became of a send whose reply was lost.
//
// To look is not enough: the write may still be on its way, and land after the
// look. So the commit is sent again. At most one of the sends can land, and once
// another has, or the row has moved on, the key or the audit trail says which.
func (m *commit) resolve(parent context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), resolveFor)
	defer cancel()
	defer context.AfterFunc(parent, func() { time.AfterFunc(resolveGrace, cancel) })()

	doubted := []*send{m.last}
	var refusal error // the answer to a send, if sending again will not change it
	for failures := 1; ; failures++ {
		landed, version, err := m.findLanded(ctx, doubted)
		switch {
		case landed != nil:
			m.last = landed
			landed.recover(ctx, version)
			return nil
		case errors.Is(err, errKeyTaken):
			return err
		case err != nil: // look again
		case refusal != nil && m.leavesTrace() && m.fences(refusal):
			return refusal
		case refusal != nil:
			return m.unknown(cause)
		default:
			switch err = m.send(ctx); {
			case err == nil:
				return nil
			case inDoubt(err):
				doubted = append(doubted, m.last)
			case !passing(err):
				refusal = err
				continue
			}
		}
		if redoPolicy.Wait(ctx, failures) != nil {
			return m.unknown(cause)
		}
	}
}

// fences reports whether a refusal proves that no other send can still land: a row
// has moved, which each of them either checks or holds locked. An absent row has no lock.
func (m *commit) fences(refusal error) bool {
	lost := m.lost(refusal)
	return lost != nil && lost.seen.IsValid()
}

func (m *commit) leavesTrace() bool { return m.key != nil || m.decided[0].table.audit }

// findLanded returns the send that has been committed, if any, and its version.
func (m *commit) findLanded(ctx context.Context, doubted []*send) (*send, int64, error) {
	if m.key != nil {
		stored, err := m.db.findKey(ctx, m.key.key)
		if stored == nil {
			return nil, 0, err
		}
		for _, s := range doubted {
			if bytes.Equal(s.id, stored.OpID) {
				return s, stored.Version, nil
			}
		}
		return nil, 0, errKeyTaken
	}
	// Read the row's history back to before the first send, by version and by time.
	ch := &m.decided[0]
	var oldest int64
	for from := int64(math.MaxInt64); ; {
		entries, err := query(ctx, m.db, driver.Read, func(store driver.Store) ([]driver.Entry, error) {
			return store.RowEntries(ctx, ch.table.name, ch.text, from)
		})
		for _, e := range entries {
			if i := slices.IndexFunc(doubted, func(s *send) bool { return bytes.Equal(s.id, e.OpID) }); i >= 0 {
				return doubted[i], e.VersionAfter, nil
			}
			oldest = cmp.Or(oldest, e.CreatedAt-(time.Since(doubted[0].began)+time.Second).Microseconds())
			if from = e.ID - 1; e.CreatedAt < oldest && e.VersionBefore < ch.table.versionOf(ch.seen) {
				return nil, 0, nil
			}
		}
		if len(entries) < maxPage {
			return nil, 0, err
		}
	}
}

// recover supplies the stored row of a one-statement update, which was in the
// lost reply. If the row has moved on since, the proposal is the best there is.
func (s *send) recover(ctx context.Context, version int64) {
	if len(s.changes) != 1 || s.changes[0].op != OpUpdate || s.changes[0].stored.IsValid() {
		return
	}
	ch := &s.changes[0]
	if ch.stored, _ = s.db.fetch(ctx, ch.Ref, driver.Statement{}); ch.table.versionOf(ch.stored) == version {
		return
	}
	ch.stored = value.Addressable(ch.proposed)
	field := ch.stored.Field(ch.table.version)
	if field.CanUint() {
		field.SetUint(uint64(version)) //nolint:gosec // versions are positive
	} else {
		field.SetInt(version)
	}
}

// unknown does not wrap its cause, which would pass for an error that promises
// that nothing was written.
func (m *commit) unknown(cause error) error {
	next := "read the data to find out"
	if m.receipt != nil {
		next = "send the call again with the same key"
	}
	return failure(ErrUnknownOutcome, "%s may or may not be committed: %s (%v)", m.subject(), next, cause)
}

// subject names what the call writes.
func (c *call) subject() string {
	if c.op == OpWork {
		return "the work"
	}
	return "the " + string(c.op) + " of " + c.ref.String()
}
