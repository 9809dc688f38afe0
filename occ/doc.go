// Package occ stops decisions from overwriting each other, in a service that uses sqlc.
//
// [Table.Update] reads a row, lets a function decide for as long as it needs with
// no connection held, and commits only if the row is still as it was read. If it
// is not, the call takes a turn, reads again and decides again.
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
// that `occ adopt` generates. Everything else joins the same commit: idempotency
// keys ([Idempotent]), the audit trail ([Table.History]), invariants ([Rule]), work
// across rows ([DB.Work]), tenants ([WithTenant]), a worker's hold on a row
// ([Table.Claim]) and a person's approval ([RequireApproval]).
//
// A write that returns nil is committed, and one that returns [ErrUnknownOutcome]
// may be. After any other error the write did not happen, and will not unless a person
// approves its review.
package occ
