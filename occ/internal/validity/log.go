package validity

import (
	"context"
	"encoding/json"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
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
	identity, err := since.Identity(ctx, auditlog.ReadBy(ch))
	if err != nil || identity != auditlog.SameRow {
		return false, err
	}
	if ch.Depends != nil { // it has named all that it reads, so of all touches only an eviction concerns it
		evicted, err := since.HasEviction(ctx)
		return !evicted && err == nil, err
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
