// Package revert undoes past commits without losing what others have written since.
//
// The audit entries of a revertible table keep the values that each write replaced. To write those back
// blindly would be a lost update. So for each commit, newest first, the package reads the entries that
// follow it on each of its rows, and restores a column only if none of those that still stand has changed it:
//
//	10:00  bot   status: new -> void    reverted, since the later write is to another column
//	10:01  ann   note:   "" -> "called"
//	10:02  bot   total:  90 -> 0        left, since a later write rests on it
//	10:03  bob   total:  0 -> 5
//
// A write stands unless it has been reverted, or is about to be. Plain SQL leaves only a gap in the
// versions, and a migration may leave nothing. So the column must also still have the value that was written.
//
//   - select.go finds the commits that a query asks for, each with all of its entries.
//   - trail.go reads one row's entries backwards, and later.go says what those of them that stand have changed.
//   - assess.go turns a commit into the changes that undo it, or into the reason why none do. undo.go collects them.
//   - referrers.go keeps the delete of an inserted row from cascading to the rows of others.
//   - plan.go does that on rows in memory, and apply.go commits it.
//   - memory.go bounds how many rows those two hold.
//   - at.go rebuilds a row as it was, from the same kept values.
//
// A plan reads a row's entries once, and its application at most twice, so their cost is linear.
package revert
