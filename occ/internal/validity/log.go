package validity

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// This file asks the audit log what the values of a row do not show.

// isUndisturbed reports whether a later version is of the row that a decision saw, and no write
// since has stood for a change to the rows that it guards.
func isUndisturbed(ctx context.Context, s session.Session, ch *row.Change, version int64) (bool, error) {
	seen := ch.Table.Version(ch.Seen)
	if ch.Touches { // it relies on the rows that this one guards, so every write must be accounted for
		_, onlyIgnored, err := loggedChanges(ctx, s, ch.Ref, seen, version)
		return onlyIgnored, err
	}
	since := auditlog.NewSpan(s, ch.Ref, seen, version)
	kin, err := since.Identity(ctx, auditlog.ReadBy(ch))
	if err != nil || kin != auditlog.SameRow {
		return false, err
	}
	if ch.Depends != nil { // it has named all that it reads
		return true, nil
	}
	touched, err := mayHaveBeenTouched(ctx, since)
	return !touched && err == nil, err
}

// mayHaveBeenTouched reports whether the log has a write in a span of versions that did more than
// change ignored columns. The row need not show that. A write of plain SQL is not in the log, and
// is taken for what the values say.
func mayHaveBeenTouched(ctx context.Context, span *auditlog.Span) (bool, error) {
	for _, read := range []func(context.Context) (auditlog.Window, error){span.Entries, span.OthersTouches} {
		window, err := read(ctx)
		if err != nil {
			return false, err
		}
		for _, e := range window.Within() {
			if _, onlyIgnored := ignoredColumns(span.Table, e); !onlyIgnored {
				return true, nil
			}
		}
		if !window.Complete() {
			return true, nil
		}
	}
	return false, nil
}

// loggedChanges reports whether the log has every write between two versions of a row, and each
// changed only what the table ignores. It returns those columns.
func loggedChanges(ctx context.Context, s session.Session, ref row.Ref, from, to int64) (columns []int, onlyIgnored bool, _ error) {
	if len(ref.Table.Ignore) == 0 {
		return nil, false, nil
	}
	writes, unbroken, err := auditlog.NewSpan(s, ref, from, to).Chain(ctx)
	if !unbroken {
		return nil, false, err
	}
	for _, e := range writes {
		changed, onlyIgnored := ignoredColumns(ref.Table, e)
		if !onlyIgnored {
			return nil, false, nil
		}
		columns = append(columns, changed...)
	}
	return columns, true, nil
}

// ignoredColumns reports whether a write changed only what its table ignores, and returns that.
func ignoredColumns(t *row.Table, e driver.EntrySummary) (columns []int, onlyIgnored bool) {
	// In format 1, an update's entry does not say whether it was a touch as well.
	if e.Operation != string(row.Update) || dbformat.IsFormat1(e.OpID) {
		return nil, false
	}
	var names []string
	if json.Unmarshal([]byte(e.Changed), &names) != nil || len(names) == 0 {
		return nil, false
	}
	columns, err := t.Indexes(names)
	return columns, err == nil && t.Ignores(columns...)
}

// CheckSnapshot makes sure that a caller's transaction can see every write that a locked guard
// stands for. The guard's version does not tell: on InnoDB, a transaction that has written a row
// sees its present, and still the past of all others. The guard's audit entries do.
func CheckSnapshot(ctx context.Context, s session.Session, guard row.Ref) error {
	if !s.Joined || !s.Traits.LocksPastSnapshot {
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
	q := driver.EntryQuery{Table: scope.Text(guard.Table.Name), RowKey: guard.Text, From: auditlog.Latest, Limit: 100}
	current, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]int64, error) {
		return store.CurrentRowEntries(ctx, q.Table, q.RowKey)
	})
	if err != nil {
		return false, err
	}
	seen, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.EntrySummary, error) {
		return store.RowStubs(ctx, q)
	})
	return slices.EqualFunc(seen, current, func(e driver.EntrySummary, id int64) bool { return e.ID == id }), err
}
