// Package commit makes decisions durable. A decision is the user's function, which has read some rows
// and proposed changes to them. It has run with no lock held, so by now those rows may have changed.
// Every write goes through this package, which checks that the decision is still valid, writes it, runs
// the table's rules, and stores the idempotency key and the audit entries, all in one transaction. If
// the decision is stale it only says so: to decide again is its caller's job.
//
// A caller describes what it wants as a [Unit], and gets an [Outcome]. On the way:
//
//   - plan.go chooses how the unit is sent. That is a pure function of the unit and its tables.
//   - transaction.go lists the steps, and each step has a file: lock, write, insert, readback,
//     guard, rules and record.
//   - restart.go names each reason for which a transaction starts again.
//   - doubt.go finds out what became of a commit whose reply was lost.
//   - group.go sends several callers' units in one transaction.
//
// The steps queue their statements on a session.Txn, each with a function to call on its reply.
// Nothing is sent until Flush or Commit, so a driver that pipelines needs few round trips.
package commit
