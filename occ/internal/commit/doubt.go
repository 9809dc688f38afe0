package commit

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/trail"
)

// resolve finds out what became of a send whose reply was lost. It keeps at that for as long
// as a write is redone, and for a second past the end of the caller's context.
//
// To look is not enough: the write may still be on its way, and land after the look. So
// the commit is sent again. At most one of the sends can land, and once another has, or
// the row has moved on, the key or the audit trail says which.
func (j *job) resolve(parent context.Context, cause error) error {
	ctx, cancel := session.Detached(parent, session.RedoFor)
	defer cancel()
	unit := *j.Unit
	unit.Context, unit.Queue = ctx, nil
	j.Unit, j.doubted = &unit, true

	doubted, unknown := []*send{j.last}, &Outcome{Verdict: Unknown, Err: cause}
	var refusal error // the answer to a send, if sending again will not change it
	for failures := 1; ; failures++ {
		var (
			landed  *send
			version int64
		)
		err := j.session.Durably(ctx, func(s session.Session) (err error) {
			landed, version, err = j.findLanded(ctx, s, doubted)
			return err
		})
		switch taken, _ := err.(*Outcome); { //nolint:errorlint // only findLanded's own
		case landed != nil && err == nil:
			j.last = landed
			landed.recover(ctx, version)
			return nil
		case taken != nil:
			return taken
		case err != nil: // look again
		case refusal != nil && j.leavesTrace() && fences(refusal):
			return refusal
		case refusal != nil:
			return unknown
		default:
			switch err = j.send(ctx); {
			case err == nil:
				return nil
			case failure.InDoubt(err):
				doubted = append(doubted, j.last)
			case !failure.Passing(err):
				refusal = err
				continue
			}
		}
		if session.Backoff.Wait(ctx, failures) != nil {
			return unknown
		}
	}
}

// fences reports whether a refusal proves that no other send can still land: a row
// has moved, which each of them either checks or holds locked. An absent row has no lock.
func fences(refusal error) bool {
	o, ok := refusal.(*Outcome) //nolint:errorlint // only this job's own
	return ok && slices.ContainsFunc(o.Losses, func(l Loss) bool { return l.Seen.IsValid() })
}

func (j *job) leavesTrace() bool { return j.key != nil || j.Changes[0].Table.Audit }

// findLanded returns the send that has been committed, if any, and its version.
func (j *job) findLanded(ctx context.Context, s session.Session, doubted []*send) (*send, int64, error) {
	sendOf := func(op []byte) int {
		return slices.IndexFunc(doubted, func(s *send) bool { return bytes.Equal(s.id, op) })
	}
	if j.key != nil {
		stored, err := session.Find(ctx, s, func(store driver.Store) (driver.Key, error) { return store.GetKey(ctx, j.key.Stored) })
		if stored == nil || j.key.Replaces != nil && bytes.Equal(stored.Fingerprint, j.key.Replaces) {
			return nil, 0, err
		} else if i := sendOf(stored.OpID); i >= 0 {
			return doubted[i], stored.Version, nil
		}
		return nil, 0, &Outcome{Verdict: KeyTaken}
	}
	// Read the row's history back to before the first send, by version and by time.
	const page = 100
	ch := &j.Changes[0]
	s = s.Owning(ch.Table, ch.Seen)
	var oldest int64
	for from := int64(trail.Latest); ; {
		stubs, err := trail.Stubs(ctx, s, ch.Ref, from, page)
		for _, e := range stubs {
			if i := sendOf(e.OpID); i >= 0 {
				return doubted[i], e.VersionAfter, nil
			}
			oldest = cmp.Or(oldest, e.CreatedAt-(time.Since(doubted[0].began)+time.Second).Microseconds())
			if from = e.ID - 1; e.CreatedAt < oldest && e.VersionBefore < ch.Table.Version(ch.Seen) {
				return nil, 0, nil
			}
		}
		if len(stubs) < page {
			return nil, 0, err
		}
	}
}

// recover supplies the stored row of a one-statement update, which was in the lost reply.
// If the row has moved on since, the proposal is the best there is.
func (s *send) recover(ctx context.Context, version int64) {
	if len(s.changes) != 1 || s.changes[0].Op != row.Update || s.changes[0].Stored.IsValid() {
		return
	}
	ch := &s.changes[0]
	if ch.Stored, _ = s.session.Get(ctx, ch.Ref, driver.Statement{}); ch.Table.Version(ch.Stored) != version {
		ch.Stored = ch.Table.At(ch.Proposed, version)
	}
}
