// Package commit makes decisions durable. A decision has run with no lock held, so by now its rows
// may have changed. Every write goes through this package, which checks that the decision is still
// valid, writes it, asks the rules, and stores the idempotency key and the audit entries, all in
// one transaction. It knows nothing of attempts or options.
//
// A caller describes what it wants as a [Unit], and gets an [Outcome]. On the way:
//
//   - plan.go chooses how the unit is sent. That is a pure function of the unit and its tables.
//   - transaction.go lists the steps, and each step has a file: lock, write, insert, readback,
//     guard, judge and record.
//   - restart.go names each reason for which a transaction starts again.
//   - doubt.go finds out what became of a commit whose reply was lost.
//   - group.go sends several callers' units in one transaction.
package commit
