package validity

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A commit stops at the first sign that its decision is stale, since it can decide again. A
// review cannot, so for a review Check finds out all that has happened.

// neverPruned is the age below which PruneHistory deletes no entry.
const neverPruned = time.Minute

// Writes is what the audit log says of the writes since a reviewed decision. It is left zero for
// a decision to which touches do not matter.
type Writes struct {
	// Touched reports that the row was touched as a guard, or that the log cannot rule that out.
	Touched bool
	// Updated reports an update of more than ignored columns. Earlier releases did not record
	// whether one was a touch as well.
	Updated bool
	// Unexplained reports versions that have no entry, and that may stand for a touch: no value
	// shows why plain SQL raised them, or their entries may have been pruned.
	Unexplained bool
}

// checkReviewed is Check for a decision that has waited for a person.
func checkReviewed(ctx context.Context, log *session.Session, ch *row.Change, current reflect.Value) (Answer, error) {
	if ch.Seen.IsValid() != current.IsValid() {
		return Answer{Verdict: Stale, Identity: auditlog.OtherRow}, nil
	}
	// The values are compared even at the same version. Over days, a table with no triggers may
	// well have had a write that left the version alone.
	answer := compareValues(ch, current)
	if ch.Table.SameVersion(ch.Seen, current) && len(answer.Changed) == 0 {
		return Answer{Verdict: Unchanged, Identity: auditlog.SameRow}, nil
	}
	if log == nil {
		answer.Verdict = NeedsLog
		return answer, nil
	}

	span := auditlog.NewSpan(log.Owning(ch.Table, current), ch.Ref, ch.Table.Version(ch.Seen), ch.Table.Version(current))
	var err error
	answer.Identity, err = reviewedIdentity(ctx, span, ch)
	if err != nil || answer.Identity != auditlog.SameRow {
		return answer, err
	}
	touchesMatter := ch.Depends == nil || ch.Touches
	if touchesMatter && span.To != span.From {
		answer.Writes, err = writesSince(ctx, span, ch, answer.Changed)
		if err != nil {
			return answer, err
		}
	}
	if len(answer.Conflicting) == 0 && !answer.Writes.Touched {
		answer.Verdict = Mergeable
	}
	return answer, nil
}

// IsRowThatWasShown reports whether a row is known to be the one that had its key and some version in
// a preview, and not a new one. ShownAt is when that preview began, in microseconds by the database's clock.
func IsRowThatWasShown(ctx context.Context, log session.Session, ref row.Ref, current reflect.Value, version, shownAt int64) (bool, error) {
	t := ref.Table
	versionsNeverRepeat := t.Catalog.Versioning.Problem == ""
	if version == t.Version(current) && versionsNeverRepeat {
		return true, nil
	}
	span := auditlog.NewSpan(log.Owning(t, current), ref, version, t.Version(current))
	// The preview has had the row locked, so nobody was replacing it then.
	shown := time.UnixMicro(shownAt)
	identity, err := reviewedIdentity(ctx, span, &row.Change{ReadAt: shown, WrittenAfter: shown})
	return identity == auditlog.SameRow, err
}

// reviewedIdentity says whether the row at the end of a span is the one that the decision saw.
func reviewedIdentity(ctx context.Context, span *auditlog.Span, ch *row.Change) (auditlog.Identity, error) {
	reading := auditlog.Reading{Began: ch.ReadAt.UnixMicro()}
	if !ch.WrittenAfter.IsZero() {
		reading.WrittenAfter = ch.WrittenAfter.UnixMicro()
	}
	if span.To != span.From {
		return span.Identity(ctx, func(int64) auditlog.Reading { return reading })
	}

	// Where no trigger keeps versions rising, a new row may have come to the old one's version.
	window, err := span.Entries(ctx)
	if err != nil {
		return auditlog.Unknown, err
	}
	if window.DeletedAfter(reading.Began) {
		return auditlog.OtherRow, nil
	}
	return auditlog.SameRow, nil
}

// writesSince reads the entries of a span, across which some columns have changed.
func writesSince(ctx context.Context, span *auditlog.Span, ch *row.Change, changed []int) (Writes, error) {
	t := span.Table
	logsTouches := t.Audit || len(t.Ignore) > 0
	if !logsTouches {
		return Writes{Touched: true}, nil
	}
	own, err := span.Entries(ctx)
	if err != nil {
		return Writes{}, err
	}
	others, err := span.OthersTouches(ctx)
	if err != nil {
		return Writes{}, err
	}
	_, unbroken, err := span.Chain(ctx)
	if err != nil {
		return Writes{}, err
	}
	tooManyToRead := !own.Complete() || !others.Complete()
	// A decision that touches its row relies on the rows that it guards, so every write must be accounted for.
	hasUnloggedWrite := ch.Touches && !unbroken
	if tooManyToRead || hasUnloggedWrite {
		return Writes{Touched: true}, nil
	}

	var writes Writes
	for _, e := range slices.Concat(own.Within(), others.Within()) {
		if e.Operation != string(row.Update) || dbformat.IsFormat1(e.OpID) {
			return Writes{Touched: true}, nil
		}
		_, onlyIgnored := ignoredColumns(t, e)
		writes.Updated = writes.Updated || !onlyIgnored
	}
	if !unbroken {
		mayBePruned := !own.ReachesBack() && time.Since(ch.ReadAt) > neverPruned
		writes.Unexplained = mayBePruned || allAreLogged(t.Names(changed), own.Within())
	}
	if writes.Updated {
		writes.Touched, err = span.HasUpdateThatTouched(ctx)
	}
	return writes, err
}

// allAreLogged reports whether each of some columns is named by one of the entries.
func allAreLogged(columns []string, entries []driver.EntrySummary) bool {
	for _, e := range entries {
		var logged []string
		if json.Unmarshal([]byte(e.Changed), &logged) == nil {
			columns = slices.DeleteFunc(columns, func(name string) bool { return slices.Contains(logged, name) })
		}
	}
	return len(columns) == 0
}
