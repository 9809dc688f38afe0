package validity

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// At InnoDB's REPEATABLE READ, a locking read sees the latest row, while every plain read sees the
// transaction's snapshot. A decision or a rule inside the caller's own transaction may therefore
// rest on the past, though its rows are locked. This file checks that it does not.

// comparedEntries is the number of a guard's newest audit entries that Store.CurrentRowEntries returns.
const comparedEntries = 100

// ReadsSnapshot reports whether the session's plain reads may be older than its locking reads.
// Each row that it locks must then pass [MatchesSnapshot], and each guard [CheckSnapshot].
func ReadsSnapshot(s session.Session) bool { return s.Joined && s.Traits.LocksPastSnapshot }

// MatchesSnapshot reports whether a locked row is the same as a plain read of it in the same
// transaction. If it is not, what else the transaction reads cannot be trusted, and that is a conflict.
func MatchesSnapshot(t *row.Table, snapshot, locked reflect.Value) bool {
	return t.IsUnchanged(snapshot, locked)
}

// CheckSnapshot makes sure that a caller's transaction can see every write that a locked guard
// stands for. The guard's version does not tell: on InnoDB, a transaction that has written a row
// sees its present, and still the past of all others. The guard's audit entries do.
func CheckSnapshot(ctx context.Context, s session.Session, guard row.Ref) error {
	if !ReadsSnapshot(s) {
		return nil
	}
	if !guard.Table.Audit {
		return failure.Invalid("%s can be a guard inside your own transaction only with its audit trail: drop NoAudit", guard.Table.Name)
	}
	if s.Operator && guard.Table.Tenant >= 0 {
		found, err := s.Get(ctx, guard, driver.Statement{Lock: driver.Shared})
		if err != nil {
			return err
		}
		s = s.Owning(guard.Table, found)
	}
	for _, scope := range auditlog.TouchScopes(s, guard.Table) {
		current, err := snapshotIsCurrent(ctx, s, guard, scope)
		if err != nil {
			return err
		}
		if !current {
			return failure.New(failure.ErrConflict, "%s has changed since your transaction began to read: roll it back and start it again", guard)
		}
	}
	return nil
}

// snapshotIsCurrent compares the latest entries of a guard with those in the transaction's snapshot.
func snapshotIsCurrent(ctx context.Context, s session.Session, guard row.Ref, scope tenancy.Scope) (bool, error) {
	q := driver.EntryQuery{Table: scope.Text(guard.Table.Name), RowKey: guard.Text, From: auditlog.Latest, Limit: comparedEntries}
	current, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]int64, error) {
		return store.CurrentRowEntries(ctx, q.Table, q.RowKey)
	})
	if err != nil {
		return false, err
	}
	seen, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.EntrySummary, error) {
		return store.RowEntrySummaries(ctx, q)
	})
	return slices.EqualFunc(seen, current, func(e driver.EntrySummary, id int64) bool { return e.ID == id }), err
}

// CheckUntouched is for rows that the caller's transaction has just locked for a decision. One that has
// changed since the snapshot is no obstacle, since the decision gets it as it is now. But if it was
// touched as a guard, the decision may go on to list the rows that it guards, and would see their past.
//
// Only the audit log tells a touch from another write. For a table that has none, every change counts
// as one if the DB has guards.
func CheckUntouched(ctx context.Context, s session.Session, locked []row.Change, hasGuards bool) error {
	if !ReadsSnapshot(s) {
		return nil
	}
	refs := make([]row.Ref, len(locked))
	for i := range locked {
		refs[i] = locked[i].Ref
	}
	snapshots, err := s.GetAll(ctx, refs)
	if err != nil {
		return err
	}
	for i, ch := range locked {
		if !ch.Seen.IsValid() || MatchesSnapshot(ch.Table, snapshots[i], ch.Seen) {
			continue
		}
		touched := hasGuards
		if ch.Table.Audit {
			touched, err = isTouchHidden(ctx, s.Owning(ch.Table, ch.Seen), ch.Ref)
		}
		if err != nil {
			return err
		}
		if touched {
			return failure.New(failure.ErrConflict, "the rows that %s guards may have changed since your transaction began to read: "+
				"roll it back and start it again", ch.Ref)
		}
	}
	return nil
}

// isTouchHidden reports whether the audit log has a touch of a row that the snapshot lacks.
func isTouchHidden(ctx context.Context, s session.Session, ref row.Ref) (bool, error) {
	for _, scope := range auditlog.TouchScopes(s, ref.Table) {
		q := driver.EntryQuery{Table: scope.Text(ref.Table.Name), RowKey: ref.Text, From: auditlog.Latest, Limit: 1}
		seen, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.EntrySummary, error) {
			return store.RowEntrySummaries(ctx, q)
		})
		if err != nil {
			return false, err
		}
		var lastSeen int64
		if len(seen) > 0 {
			lastSeen = seen[0].ID
		}
		touch, err := session.Find(ctx, s, func(store driver.Store) (int64, error) {
			return store.CurrentTouchAfter(ctx, q.Table, q.RowKey, lastSeen)
		})
		if touch != nil || err != nil {
			return touch != nil, err
		}
	}
	return false, nil
}
