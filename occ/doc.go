// Package occ is optimistic locking for a service that uses sqlc. It keeps callers that read a row,
// take their time and then write from overwriting each other.
//
// [Table.Update] reads a row, and gives it to your function, the decision. That may take as long as it
// needs, since no connection is held. The write is then a compare-and-swap on the row's version. If
// somebody else has been quicker, the call waits for its turn, reads again and decides again.
//
//	res, err := orders.Update(ctx, 101, func(ctx context.Context, o *store.Order) error {
//		if o.Status != "pending" {
//			return ErrTooLate
//		}
//		o.Status = askModel(ctx, *o)
//		return nil
//	})
//
// A [DB] comes from the Open function of a dialect, and a [Table] from the code
// that `occ adopt` generates. Everything else joins the same commit:
//
//   - [Idempotent] gives a call an idempotency key.
//   - [Table.History] reads the audit trail.
//   - A [Rule] is an invariant, and an [Effect] runs your queries with each write, as for an outbox.
//   - [DB.Work] is a unit of work across rows.
//   - [RequireApproval] holds a write for a person, and an [Action] is a unit of work that they can approve later.
//   - [Table.Claim] gives a worker a lease on a row, which acts as a fencing token.
//   - [WithTenant] keeps tenants apart.
//
// For an operator, [DB.PlanRevert] and [DB.Revert] undo bad writes. [Table.Status] shows who holds a row,
// [Table.Evict] frees it, and [DB.HotRows] lists the rows with the most conflicts.
//
// A write that returns nil is committed, and one that returns [ErrUnknownOutcome]
// may be. After any other error the write did not happen, and will not unless a person
// approves its review.
package occ
