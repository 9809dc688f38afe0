package commit

import (
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
)

// A path is one of the ways to send a unit.
type path int

const (
	// sendNothing is for a decision that changed nothing, and has no key to store.
	sendNothing path = iota
	// fastPath writes at once. The version in each write's WHERE is the check, and the write is the lock.
	fastPath
	// generalPath locks every row, checks the decision against what it finds, and only then writes.
	generalPath
)

// A plan says how to send a unit.
type plan struct {
	path path
	mode driver.Mode

	// oneStatement has the fast path's update carry its key and audit entry, with no transaction.
	oneStatement bool
	// awaitLocks holds the writes back until the locks have been answered, since what they are
	// depends on that. Otherwise a driver that pipelines sends both together.
	awaitLocks bool
	// sequential has each write wait for the answer to the one before.
	sequential bool
	// savepoint sets one after the locks, since the writes may have to be undone and made again.
	savepoint bool
}

// A situation is where a unit is sent.
type situation struct {
	traits driver.Traits
	// inCallersTx reports that the transaction is the caller's own.
	inCallersTx bool
	// holdsLocks reports that the transaction has locked the rows already, and must not start again.
	holdsLocks bool
	// inGroup reports that the transaction has other callers' units too.
	inGroup bool
}

// choosePlan returns the cheapest plan that is safe. Changes are the unit's, less the writes
// that are known to change nothing.
func choosePlan(u *Unit, changes []row.Change, at situation, known *findings) plan {
	switch {
	case hasNothingToSend(u, changes):
		return plan{path: sendNothing}
	case needsLocksFirst(u, changes, at, known):
		return generalPlan(u, changes, at, known)
	case !u.IsWork && changes[0].Op == row.Update && fitsOneStatement(u, &changes[0], at):
		return plan{path: fastPath, mode: driver.Write, oneStatement: true}
	case !u.IsWork && changes[0].Writes() && !readsBeforeWriteLock(&changes[0], at):
		return plan{path: fastPath, mode: driver.Atomic}
	}
	return plan{path: fastPath, mode: driver.Isolated}
}

// readsBeforeWriteLock reports whether a transaction would begin with a read of the values that it replaces, on an
// engine where it could then not wait for its turn to write.
func readsBeforeWriteLock(ch *row.Change, at situation) bool {
	return at.traits.SingleWriter && ch.Table.Revertible
}

func hasNothingToSend(u *Unit, changes []row.Change) bool {
	return !sendsMoreThanWrites(u) && changes[0].Op == row.Read
}

// sendsMoreThanWrites reports whether a unit needs a transaction even if it changes nothing.
func sendsMoreThanWrites(u *Unit) bool {
	storesKey := u.Key != nil || needsOwnKey(u)
	return storesKey || len(u.Fences) > 0 || u.DryRun
}

// needsOwnKey reports whether a unit needs a key even if its caller gave none. After a lost reply
// a commit is sent again, which is safe by itself only if the version that it checks never comes back.
func needsOwnKey(u *Unit) bool {
	if u.IsWork || u.Approved {
		return true
	}
	ch := &u.Changes[0]
	mayMerge := ch.Writes() && ch.Depends != nil
	return ch.Op == row.Insert || mayMerge
}

// needsLocksFirst reports whether the unit has to take the general path.
func needsLocksFirst(u *Unit, changes []row.Change, at situation, known *findings) bool {
	switch {
	case at.holdsLocks, known.needsSequence, u.Approved, u.DryRun:
		return true
	case slices.ContainsFunc(changes, versionIsNoCheck):
		return true
	case u.IsWork:
		return at.inCallersTx || !writesAreLocks(changes)
	}
	return false
}

// versionIsNoCheck reports whether a change needs more than the version in its write's WHERE.
func versionIsNoCheck(ch row.Change) bool {
	switch {
	case ch.Op == row.Exec:
		return false
	case ch.Basis == row.Speculative: // another write may have got the version that it expects
		return true
	case !ch.Writes():
		return false
	case ch.Op == row.Insert:
		return true
	}
	return needsLockedRow(ch.Table) || writesTypedDocument(ch)
}

// needsLockedRow reports whether each write to a table has to see its row under the lock first.
func needsLockedRow(t *row.Table) bool {
	switch {
	case !t.Generated(): // an update that is wired by hand need not say whether it found its row
		return true
	case t.Guarded(): // its guards must be locked in order with it
		return true
	}
	return t.VersionMayMislead() || t.MayChangeTenant()
}

// writesTypedDocument reports whether a change must be applied to the stored text of a document.
func writesTypedDocument(ch row.Change) bool {
	return slices.ContainsFunc(ch.Columns, ch.NeedsStoredText)
}

// writesAreLocks reports whether a work's writes by themselves lock all its rows, in the order in
// which every commit does.
func writesAreLocks(changes []row.Change) bool {
	for _, ch := range changes {
		if ch.Op != row.Update {
			return false
		}
	}
	inOrder := slices.IsSortedFunc(changes, func(a, b row.Change) int { return a.ID.Compare(b.ID) })
	return len(changes) > 0 && inOrder
}

// mayBeNoOp reports whether the database may store an update as no change at all, by rounding or
// padding its values.
func mayBeNoOp(ch row.Change) bool {
	return ch.Op == row.Update && !slices.ContainsFunc(ch.Columns, ch.SurelyChanges)
}

// fitsOneStatement reports whether a lone update needs its stored row for nothing but the result.
func fitsOneStatement(u *Unit, ch *row.Change, at situation) bool {
	t := ch.Table
	switch {
	case at.inGroup, t.NeedsTransaction.Load():
		return false
	case u.AsksForApproval, len(u.Fences) > 0:
		return false
	case !canCarryRecords(t, at):
		return false
	}
	// The audit entry goes with the update, so it must not depend on what is stored.
	entryListsTriggers := len(t.Ignore) > 0 && t.Catalog.HasTriggers
	if entryListsTriggers || len(t.AuditValues) > 0 || t.Revertible {
		return false
	}
	return !slices.ContainsFunc(ch.Columns, func(column int) bool { return !ch.SurelyChanges(column) })
}

// canCarryRecords reports whether the database can commit a table's update together with its records,
// and nothing has to judge the stored row first.
func canCarryRecords(t *row.Table, at situation) bool {
	if at.traits.WritableCTEs {
		return trustsReturning(t)
	}
	if !at.traits.ConditionalBatches || at.inCallersTx {
		return false
	}
	// MySQL hides triggers from most users, so any table may have one that sets these columns.
	triggerMayMatter := len(t.Ignore) > 0 || t.Tenant >= 0 && t.Columns[t.Tenant].Key == 0
	return !triggerMayMatter && len(t.Rules) == 0 && len(t.Effects) == 0
}

// trustsReturning reports whether what an update returns will do for the stored row. The
// catalog may have changed since start-up, so a rule is never judged on it.
func trustsReturning(t *row.Table) bool {
	returnsStoredRow := t.Catalog.ReturningIsFinal && t.Generated() && t.Catalog.Layout.Returns
	return returnsStoredRow && len(t.Rules) == 0 && len(t.Effects) == 0
}

func generalPlan(u *Unit, changes []row.Change, at situation, known *findings) plan {
	p := plan{path: generalPath, mode: driver.Isolated}
	p.sequential = at.holdsLocks || known.needsSequence
	checksSnapshot := at.inCallersTx && at.traits.LocksPastSnapshot
	writesDependOnLocks := len(known.guards) > 0 || slices.ContainsFunc(changes, writesTypedDocument)
	p.awaitLocks = p.sequential || checksSnapshot || writesDependOnLocks
	// A group that cannot commit as it is falls apart, so it undoes nothing.
	p.savepoint = !at.inGroup && needsSavepoint(u, changes, at, known)
	return p
}

// needsSavepoint reports whether to set a savepoint before the first write. That may cost a round
// trip, so it is done only where a restart is likely, and a rollback would lose something.
func needsSavepoint(u *Unit, changes []row.Change, at situation, known *findings) bool {
	return mustKeepLocks(u, changes, at) || mustProbeFromStart(changes, at, known)
}

// mustKeepLocks reports whether a unit that was promised its locks may have to restart.
func mustKeepLocks(u *Unit, changes []row.Change, at situation) bool {
	if !at.holdsLocks {
		return false
	}
	mayOutlastItsWrite := sendsMoreThanWrites(u) && slices.ContainsFunc(changes, mayBeNoOp)
	return mayOutlastItsWrite || slices.ContainsFunc(changes, mayFindGuardLate)
}

// mustProbeFromStart reports whether to prepare for undoing a unit's inserts before any write.
// Otherwise that is left to the first insert whose statement does not show its key.
func mustProbeFromStart(changes []row.Change, at situation, known *findings) bool {
	switch {
	case !slices.ContainsFunc(changes, isInsert):
		return false
	case len(known.unproven) > 0, slices.ContainsFunc(changes, alwaysNeedsProbe):
		return true
	case len(changes) == 1:
		return false
	}
	// One restart must serve all its reasons, so that no function runs more than twice. And in a
	// database within the process, a savepoint costs no round trip.
	mayRestartAnyway := slices.ContainsFunc(changes, mayBeNoOp) || slices.ContainsFunc(changes, mayFindGuardLate)
	return mayRestartAnyway || at.traits.SingleWriter
}

func isInsert(ch row.Change) bool { return ch.Op == row.Insert }

func alwaysNeedsProbe(ch row.Change) bool { return isInsert(ch) && ch.Table.Catalog.IgnoresConflicts }

// mayFindGuardLate reports whether a trigger may give a row another guard than its decision did.
func mayFindGuardLate(ch row.Change) bool {
	return ch.Writes() && ch.Table.Guarded() && ch.Table.Catalog.HasTriggers
}
