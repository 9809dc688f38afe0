package commit

import (
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// writesSavepoint is set between a unit's locks and its writes.
const writesSavepoint = "occ_writes"

// A transaction is one try at committing a job. After a restart, the next begins afresh, and
// knows only the job's findings.
type transaction struct {
	*job
	plan plan
	// id is stored with the key and the audit entries, and tells after a lost reply which try committed.
	id    []byte
	began time.Time
	// callersTx is set with the records, if they share their id with other calls'.
	callersTx *callersTx
	// reason is the author's, unless the user's code in the commit has added to it.
	reason string

	// results begins as a copy of the unit's changes. The touches of guards are appended.
	results []Result
	// locks holds the rows that the general path locks.
	locks map[row.ID]*lock
	// guardsDone holds the guards whose version this transaction raises.
	guardsDone map[row.ID]bool
	violations []Violation

	// hasSavepoint reports that there is one from before the first write.
	hasSavepoint bool
	// probeFrom is set instead, if an insert has set the savepoint after other changes were made.
	probeFrom *checkpoint
	// pending is a restart that waits until all rows have been read back, so that one will do.
	pending restart
}

// begin plans the job's next transaction.
func (j *job) begin(at situation) *transaction {
	changes := j.pendingChanges()
	j.last = &transaction{
		job:     j,
		plan:    choosePlan(j.Unit, changes, at, &j.known),
		id:      dbformat.NewOpID(),
		began:   time.Now(),
		reason:  j.Author.Reason,
		results: make([]Result, len(changes)),
	}
	for i, ch := range changes {
		j.last.results[i].Change = ch
	}
	return j.last
}

// run sends one unit or, for a group, several, and commits them. A step only queues the statements
// whose answers can wait, so on a driver that pipelines most commits take two round trips.
func run(t *session.Txn, units ...*transaction) error {
	var previous *transaction
	for _, x := range units {
		x.checkKey(t)
		if err := x.lock(t, previous); err != nil {
			return err
		}
		x.addReadsToWriteSet(t)
		x.readReplaced(t)
		x.setSavepoint(t)
		if err := x.writeRows(t); err != nil {
			return err
		}
		if err := x.touchGuards(t); err != nil {
			return err
		}
		if err := x.runEffects(t); err != nil {
			return err
		}
		for _, fence := range x.Fences {
			fence.Queue(x.ctx, t)
		}
		if err := x.checkRules(t); err != nil {
			return err
		}
		if err := x.runBeforeCommit(t); err != nil {
			return err
		}
		previous = x
	}
	if err := t.Flush(); err != nil {
		return err
	}
	return recordAndCommit(t, units)
}

func (x *transaction) setSavepoint(t *session.Txn) {
	if x.plan.savepoint {
		t.Add(&driver.Step{Savepoint: writesSavepoint}, nil)
		x.hasSavepoint = true
	}
}

func (x *transaction) runBeforeCommit(t *session.Txn) error {
	if x.BeforeCommit == nil {
		return nil
	}
	return t.RunUserCode(nil, func(tx any) error {
		_, err := x.BeforeCommit(x.ctx, tx)
		return err
	})
}

// pendingRestart returns the restart that the rows so far call for, or nil.
func (x *transaction) pendingRestart() error {
	if x.pending != 0 {
		return x.pending
	}
	return nil
}

// any reports whether one of the results satisfies a test.
func (x *transaction) any(test func(*Result) bool) bool {
	for i := range x.results {
		if test(&x.results[i]) {
			return true
		}
	}
	return false
}

// onlyReads reports whether the transaction writes nothing, and runs none of the user's statements.
func (x *transaction) onlyReads() bool {
	return !x.any(func(r *Result) bool { return r.Op != row.Read })
}

// hasGuardedRule reports whether one of its rows has a rule that queries.
func (x *transaction) hasGuardedRule() bool {
	return x.any(func(r *Result) bool { return r.Op != row.Exec && r.Table.Guarded() })
}
