// Package validity answers one question: is a decision still valid on its row as that is now?
//
// The plain answer of optimistic locking is "only if the version is the same". But a table can
// ignore columns, and a decision can name what it depends on, so a decision may outlive a write
// and be merged with it. That needs three things:
//
//  1. Nothing that it read or writes has changed: no such column, and no such member of a document.
//  2. The row is still the one that it saw, and not a new one under the same key.
//  3. Nobody has touched the row as a guard, which stands for a change to other rows.
//
// The rows tell the first, and the audit log the others. A commit, a unit of work that only
// reads, a refusal, IfVersion, a speculative row and an approval all ask [Check].
package validity

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Verdict says whether a decision is still valid.
type Verdict int

// The verdicts.
const (
	// Stale: the decision has to be made again.
	Stale Verdict = iota
	// Unchanged: the row is as the decision saw it, or is still absent.
	Unchanged
	// Mergeable: the row has been written, but the decision stands, and can be applied on top.
	Mergeable
	// NeedsLog: the values allow a merge, and Check was given no audit log to ask about the rest.
	NeedsLog
)

// An Answer is a verdict, and what has changed.
type Answer struct {
	Verdict Verdict
	// Changed lists the columns that are known to differ from what the decision saw.
	Changed []int
	// Conflicting lists those of them whose change the decision would have had to know of.
	Conflicting []int

	// Identity says whether the row is still the one that was seen, and Writes what else the audit log
	// tells. They are set only for a decision whose basis is row.Reviewed.
	Identity auditlog.Identity
	Writes   Writes
}

// Valid reports whether the decision stands.
func (a Answer) Valid() bool { return a.Verdict == Unchanged || a.Verdict == Mergeable }

// AllowsWriting reports whether a decision that has only a version, and was checked before it ran,
// may write some columns.
func (a Answer) AllowsWriting(columns []int) bool {
	overwrites := slices.ContainsFunc(columns, func(column int) bool { return slices.Contains(a.Changed, column) })
	return a.Valid() && !overwrites
}

// Check says whether the decision behind a change is valid on the current row, which may be none.
// Log is where to read the audit log, if that is needed. It may be nil.
func Check(ctx context.Context, log *session.Session, ch *row.Change, current reflect.Value) (Answer, error) {
	if ch.Basis == row.VersionOnly {
		return checkVersion(ctx, log, ch, current)
	}
	if ch.Basis == row.Reviewed {
		return checkReviewed(ctx, log, ch, current)
	}
	if isUnchanged(ch, current) {
		return Answer{Verdict: Unchanged}, nil
	}
	if !ch.Seen.IsValid() || !current.IsValid() {
		return Answer{Verdict: Stale}, nil
	}

	answer := compareValues(ch, current)
	if !ch.MayMerge() || len(answer.Conflicting) > 0 {
		return answer, nil
	}
	if log == nil {
		answer.Verdict = NeedsLog
		return answer, nil
	}
	undisturbed, err := isUndisturbed(ctx, log.Owning(ch.Table, current), ch, ch.Table.Version(current))
	if undisturbed {
		answer.Verdict = Mergeable
	}
	return answer, err
}

// isUnchanged reports whether a row is the one that the decision saw, but for what cannot matter.
func isUnchanged(ch *row.Change, current reflect.Value) bool {
	t := ch.Table
	if ch.Basis != row.Speculative {
		return t.IsUnchanged(ch.Seen, current)
	}
	// The version was a forecast, which another write may have met, so the values have to show it.
	matters := func(column int) bool {
		return !t.Ignores(column) || reliesOn(ch, column, current) || slices.Contains(ch.Columns, column)
	}
	return t.SameVersion(ch.Seen, current) && !slices.ContainsFunc(t.Diff(ch.Seen, current), matters)
}

// checkVersion is Check for a decision that was made elsewhere, of which only the version that it
// saw is known. The audit log alone can tell what has changed since.
func checkVersion(ctx context.Context, log *session.Session, ch *row.Change, current reflect.Value) (Answer, error) {
	version := ch.Table.Version(current)
	switch {
	case !current.IsValid():
		return Answer{Verdict: Stale}, nil
	case version == ch.SeenVersion:
		return Answer{Verdict: Unchanged}, nil
	case log == nil:
		return Answer{Verdict: NeedsLog}, nil
	}
	changed, onlyIgnored, err := loggedChanges(ctx, log.Owning(ch.Table, current), ch.Ref, ch.SeenVersion, version)
	if !onlyIgnored {
		return Answer{Verdict: Stale}, err
	}
	return Answer{Verdict: Mergeable, Changed: changed}, nil
}
