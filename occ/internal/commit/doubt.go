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

// resolve finds out what became of a transaction whose reply was lost. It returns nil once the unit is
// known to have committed, a refusal once it is known not to, and otherwise an Unknown outcome. It keeps
// at that for as long as a write is retried, and for a second past the end of the caller's context.
//
// To look is not enough: the commit may still be on its way, and arrive after the look. So it is
// sent again. At most one of the tries can commit, and once another has, or the row has moved on,
// the key or the audit trail says which.
func (j *job) resolve(cause error) error {
	ctx, cancel := session.Detached(j.ctx, session.RetryFor)
	defer cancel()
	j.ctx = ctx
	j.inDoubt = true
	j.stopRespectingQueues()

	unknown := &Outcome{Verdict: Unknown, Err: cause}
	d := &doubt{job: j, unanswered: []*transaction{j.last}}
	for failures := 1; ; failures++ {
		found, err := d.lookAndResend()
		switch found {
		case hasCommitted:
			return nil
		case hasFailed:
			return err
		case cannotTell:
			return unknown
		}
		if session.Backoff.Wait(ctx, failures) != nil {
			return unknown
		}
	}
}

// stopRespectingQueues lets the job go ahead of calls that queue on its guards. It may already have
// committed, so it cannot be told to wait for them.
func (j *job) stopRespectingQueues() {
	unit := *j.Unit
	unit.RespectsQueues = false
	j.Unit = &unit
}

// A doubt is a job of which some tries may have committed.
type doubt struct {
	*job
	// unanswered lists the tries whose replies were lost.
	unanswered []*transaction
	// refusal is the answer to a later try, once there is one that sending again will not change.
	refusal error
}

// A resolution is what one round of a doubt has found.
type resolution int

const (
	notKnownYet resolution = iota
	hasCommitted
	hasFailed
	cannotTell
)

// lookAndResend is one round: it looks for a try that has committed and, if there is none, sends
// another. The error says why the job has failed, or why that is not known yet.
func (d *doubt) lookAndResend() (resolution, error) {
	committed, version, err := d.findCommitted(d.unanswered)
	anotherCallerHasKey := outcomeIn(err) != nil
	switch {
	case anotherCallerHasKey:
		return hasFailed, err
	case err != nil:
		return notKnownYet, err
	case committed != nil:
		d.last = committed
		committed.recoverStoredRow(version)
		return hasCommitted, nil
	case d.refusal != nil && d.leavesTrace() && rulesOutOtherTries(d.refusal):
		return hasFailed, d.refusal
	case d.refusal != nil:
		return cannotTell, nil //nolint:nilerr // one try was refused, which says nothing of the others
	}

	err = d.send()
	switch {
	case failure.InDoubt(err):
		d.unanswered = append(d.unanswered, d.last)
		return notKnownYet, err
	case failure.IsTransient(err):
		return notKnownYet, err
	case err != nil:
		// It may have been refused because an earlier try has just committed, so look once more.
		d.refusal = err
		return d.lookAndResend()
	}
	return hasCommitted, nil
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
	stored, err := s.FindKey(j.ctx, j.key.Stored)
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
