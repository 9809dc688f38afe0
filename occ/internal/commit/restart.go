package commit

import (
	"errors"

	"github.com/occkit/occkit/occ/internal/row"
)

// A restart is a reason to undo a unit's writes and make them again. It is not a conflict: the
// decision stands. If a savepoint has been set, the transaction goes back to it and keeps its locks.
// Otherwise it is rolled back.
type restart int

//nolint:errname // named as the reasons that they are
const (
	// rowMoved: a write that did not wait for its lock found another row than was read. Only with
	// the lock taken first can occ tell another's write from a trigger's, or merge the two.
	rowMoved restart = iota + 1
	// statementFailed: an update that carried its records failed, and that does not say which part did.
	statementFailed
	// noOpWrite: the database stored an update as no change, so its version has risen for nothing.
	noOpWrite
	// unprovenInsert: the statements of an insert did not show that the key which it returned is
	// that of a new row. Once they are undone, no row may have that key.
	unprovenInsert
	// lateGuard: a guard became known only after a trigger may have written it, and its rules must
	// see it from before.
	lateGuard
)

// maxRestarts is how often one unit starts again before occ gives up. Each restart learns
// something about all of the unit's changes, so two are seldom needed.
const maxRestarts = 10

// Error is seen by the caller only after maxRestarts.
func (r restart) Error() string {
	reason := map[restart]string{
		rowMoved:        "its rows keep changing under their locks",
		statementFailed: "its statement keeps failing",
		noOpWrite:       "its updates keep changing nothing",
		unprovenInsert:  "the function of an insert keeps returning the keys of rows that exist: have it return its own row's key",
		lateGuard:       "a trigger keeps giving its rows other guards",
	}[r]
	return "occ: a commit was rolled back for good, since " + reason
}

func isRestart(err error) bool {
	_, is := errors.AsType[restart](err)
	return is
}

// findings are what a unit's transactions have found out, for those that follow to act on.
type findings struct {
	// needsSequence is set after rowMoved and statementFailed.
	needsSequence bool
	// statementRejected is set if an update that carried its records failed as if for a bad value.
	statementRejected bool
	// noOps holds the changes that the database stores as nothing, by their place in the unit.
	noOps map[int]bool
	// unproven holds the last run of each insert that has to be probed, by the same.
	unproven map[int]insertRun
	// guards lists the guards to lock with the rows.
	guards []row.Ref
}

func (f *findings) noteNoOp(change int) {
	if f.noOps == nil {
		f.noOps = map[int]bool{}
	}
	f.noOps[change] = true
}

func (f *findings) noteUnproven(change int, run insertRun) {
	if f.unproven == nil {
		f.unproven = map[int]insertRun{}
	}
	f.unproven[change] = run
}

// restartInSequence has the unit sent again, one statement at a time and with its locks first.
func (f *findings) restartInSequence(reason restart) error {
	f.needsSequence = true
	return reason
}
