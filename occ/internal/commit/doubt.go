package commit

import (
	"bytes"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// resolve finds out what became of a transaction whose reply was lost. It keeps at that for as long
// as a write is retried, and for a second past the end of the caller's context.
//
// To look is not enough: the commit may still be on its way, and arrive after the look. So it is
// sent again. At most one of the tries can commit, and once another has, or the row has moved on,
// the key or the audit trail says which.
func (j *job) resolve(cause error) error {
	ctx, cancel := session.Detached(j.ctx, session.RetryFor)
	defer cancel()
	hurried := *j.Unit
	hurried.RespectsQueues = false
	j.Unit, j.ctx, j.inDoubt = &hurried, ctx, true

	unanswered := []*transaction{j.last}
	unknown := &Outcome{Verdict: Unknown, Err: cause}
	var refusal error // the answer to a try, if sending again will not change it
	for failures := 1; ; failures++ {
		committed, version, err := j.findCommitted(unanswered)
		switch {
		case outcomeIn(err) != nil: // another caller has the key
			return err
		case err != nil: // look again
		case committed != nil:
			j.last = committed
			committed.recoverStoredRow(version)
			return nil
		case refusal != nil && j.leavesTrace() && rulesOutOtherTries(refusal):
			return refusal
		case refusal != nil:
			return unknown
		default:
			switch err := j.send(); {
			case err == nil:
				return nil
			case failure.InDoubt(err):
				unanswered = append(unanswered, j.last)
			case !failure.IsTransient(err):
				refusal = err
				continue
			}
		}
		if session.Backoff.Wait(ctx, failures) != nil {
			return unknown
		}
	}
}

// rulesOutOtherTries reports whether a refusal proves that no other try can still commit: a row has
// changed, which each of them either checks or holds locked. An absent row has no lock.
func rulesOutOtherTries(refusal error) bool {
	o := outcomeIn(refusal)
	return o != nil && slices.ContainsFunc(o.Conflicts, func(c Conflict) bool { return c.Seen.IsValid() })
}

// leavesTrace reports whether a commit of the job can be found afterwards.
func (j *job) leavesTrace() bool { return j.key != nil || j.Changes[0].Table.Audit }

// findCommitted returns the one of some tries that has committed, if any, and its row's version.
func (j *job) findCommitted(tries []*transaction) (committed *transaction, version int64, err error) {
	err = j.session.ReadDurably(j.ctx, func(s session.Session) (err error) {
		if j.key != nil {
			committed, version, err = j.findByKey(s, tries)
		} else {
			committed, version, err = j.findInAuditTrail(s, tries)
		}
		return err
	})
	return committed, version, err
}

func withID(tries []*transaction, id []byte) *transaction {
	for _, x := range tries {
		if bytes.Equal(x.id, id) {
			return x
		}
	}
	return nil
}

func (j *job) findByKey(s session.Session, tries []*transaction) (*transaction, int64, error) {
	stored, err := session.Find(j.ctx, s, func(store driver.Store) (driver.Key, error) { return store.GetKey(j.ctx, j.key.Stored) })
	if stored == nil {
		return nil, 0, err
	}
	stillReserved := j.key.Replaces != nil && bytes.Equal(stored.Fingerprint, j.key.Replaces)
	if stillReserved {
		return nil, 0, nil
	}
	if committed := withID(tries, stored.OpID); committed != nil {
		return committed, stored.Version, nil
	}
	return nil, 0, &Outcome{Verdict: KeyTaken}
}

// findInAuditTrail reads the row's entries back to before the first try, by version and by time.
func (j *job) findInAuditTrail(s session.Session, tries []*transaction) (*transaction, int64, error) {
	ch := &j.Changes[0]
	seenVersion := ch.Table.Version(ch.Seen)
	var tooOld int64 // by the database's clock, for which the newest entry stands
	for e, err := range auditlog.Backward(j.ctx, s.Owning(ch.Table, ch.Seen), ch.Ref) {
		if err != nil {
			return nil, 0, err
		}
		if committed := withID(tries, e.OpID); committed != nil {
			return committed, e.VersionAfter, nil
		}
		if tooOld == 0 {
			tooOld = e.CreatedAt - (time.Since(tries[0].began) + time.Second).Microseconds()
		}
		if e.CreatedAt < tooOld && e.VersionBefore < seenVersion {
			break
		}
	}
	return nil, 0, nil
}

// recoverStoredRow supplies the stored row of a one-statement update, which was in the lost reply.
// If the row has moved on since, the proposal is the best there is.
func (x *transaction) recoverStoredRow(version int64) {
	if !x.plan.oneStatement {
		return
	}
	r := &x.results[0]
	r.Stored, _ = x.session.Get(x.ctx, r.Ref, driver.Statement{}) // on failure too, the proposal will do
	if r.Table.Version(r.Stored) != version {
		r.Stored = r.Table.WithVersion(r.Proposed, version)
	}
}
