package auditlog

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A key does not identify a row over time: the row may be deleted, and another inserted under the same
// key. A decision on the first must not be merged into the second, and a reader of the second must not
// get the history of the first. This file tells the two apart.
//
// Writes through occ are in the audit log. Plain SQL leaves only a gap in the versions, and what a gap
// means depends on the table's triggers, which driver.Versioning describes:
//
//   - With StartsAtClock, a new row's version is the database's clock in microseconds. An update adds 1,
//     so an old row's version falls behind the clock.
//   - With a RecreationGap, a new row's version is at least that far above the old row's.
//   - With neither, a new row cannot be told from an old one.

// An Identity says whether two versions under one key are of one row.
type Identity int

// The identities.
const (
	Unknown Identity = iota
	SameRow
	OtherRow // the first was deleted, and the key used again
)

const (
	// maxVersionGap is the most versions without entries across which a row still counts as the same.
	maxVersionGap = 100_000
	// fewWrites is a gap in the versions that is too small for a new row that starts at the clock: it
	// takes more microseconds than that to commit a row and insert it again.
	fewWrites = 16
	// firstClock is below every version that a clock has given, and above all others.
	firstClock = 1e15
	// longestTransaction is how long, in microseconds, a transaction is taken to stay open at most
	// after it has made a row again. That matters only if the row was under 0.1 s old by then.
	longestTransaction = int64(time.Hour / time.Microsecond)
	// fastestWrite is the least microseconds, on average, between two commits of one row.
	fastestWrite = 250
	// clockGap is the gap, a millisecond, at which a history ends if new rows start at the clock.
	clockGap = 1000
	// summariesPerQuery is how many entries FirstEntry reads at a time.
	summariesPerQuery = 500
)

// A Reading says when a decision read its row, by the database's clock in microseconds.
type Reading struct {
	// Began is the latest time at which the read had not begun.
	Began int64
	// WrittenAfter, if it is not 0, is a time after which the version that was read is known to
	// have been committed.
	WrittenAfter int64
}

// ReadBy returns the argument of [Span.Identity] for a row that this process has read.
func ReadBy(ch *row.Change) func(now int64) Reading {
	return func(now int64) Reading {
		reading := Reading{Began: now - time.Since(ch.ReadAt).Microseconds()}
		if !ch.WrittenAfter.IsZero() {
			reading.WrittenAfter = now - time.Since(ch.WrittenAfter).Microseconds()
		}
		return reading
	}
}

// Identity says whether the row at the end of the span is the one that was read at its start. Read is
// given the database's time.
func (sp *Span) Identity(ctx context.Context, read func(now int64) Reading) (Identity, error) {
	distance := sp.To - sp.From
	switch {
	case distance < 0:
		return OtherRow, nil
	case distance == 0, distance < sp.Table.Catalog.Versioning.RecreationGap:
		return SameRow, nil
	}
	window, err := sp.Entries(ctx)
	if err != nil {
		return Unknown, err
	}
	now, err := sp.session.Now(ctx)
	if err != nil {
		return Unknown, err
	}
	return window.identity(read(now), now), nil
}

// identity answers for a span whose versions alone do not.
func (w Window) identity(read Reading, now int64) Identity {
	from, to := w.span.From, w.span.To
	versioning := w.span.Table.Catalog.Versioning

	showsRecreation := func(e driver.EntrySummary) bool {
		madeTheRowThatWasRead := e.VersionAfter == from
		return beginsOrEnds(e) && e.CreatedAt > read.Began && !madeTheRowThatWasRead
	}
	if slices.ContainsFunc(w.entries, showsRecreation) {
		return OtherRow
	}
	if _, unbroken := w.chain(); unbroken {
		return SameRow
	}

	// Plain SQL has written under this key. Only a new row can have caught up with the clock, unless the
	// old one was inserted just before the read, and a few updates took it there.
	caughtUpWithClock := to >= read.Began && to-from > fewWrites
	switch {
	case versioning.StartsAtClock && caughtUpWithClock:
		return OtherRow
	case versioning.RecreationGap > 0: // the span is at least that wide, or the caller would not ask
		return Unknown
	case to-from > maxVersionGap:
		return Unknown
	case versioning.StartsAtClock && from > firstClock && w.mayHideRecreation(read, now):
		return Unknown
	}
	return SameRow // which, on a table without triggers, nothing can disprove
}

// mayHideRecreation reports whether a gap in the versions may be a new row although its version is
// behind the time of the read. A transaction may have deleted the row and inserted it again before that
// read, and committed only afterwards.
func (w Window) mayHideRecreation(read Reading, now int64) bool {
	gap := w.widestGap()
	if gap <= fewWrites {
		return false
	}
	// A new row's first version is the time of its insert, and versions only rise.
	latestInsert := w.span.To

	// From its delete on, that transaction would have kept all others from writing the old row. So a
	// later write of the old row rules it out.
	lastWrite := read.WrittenAfter
	if at := w.start(); at >= 0 {
		lastWrite = max(lastWrite, w.entries[at].CreatedAt)
	}
	if lastWrite > latestInsert {
		return false
	}
	mayStillHaveBeenOpen := read.Began-latestInsert < longestTransaction
	mostWritesSinceRead := fewWrites + (now-read.Began)/fastestWrite
	return mayStillHaveBeenOpen || gap > mostWritesSinceRead
}

// IdentityOf is [Span.Identity] for a read of which only the beginning is known.
func IdentityOf(ctx context.Context, s session.Session, ref row.Ref, from, to, readBegan int64) (Identity, error) {
	return NewSpan(s, ref, from, to).Identity(ctx, func(int64) Reading { return Reading{Began: readBegan} })
}

// FirstEntry returns the id of the oldest entry of the row that now has a key and a version. Older
// entries are of rows that had the key before. It walks the log backwards, and stops early at the id
// floor. If the row has no entry, it returns Latest.
func FirstEntry(ctx context.Context, s session.Session, ref row.Ref, version, floor int64) (int64, error) {
	gapOfNewRow := gapThatEndsHistory(ref.Table.Catalog.Versioning)
	first := int64(Latest)
	for {
		entries, err := Summaries(ctx, s, ref, first-1, summariesPerQuery)
		for _, e := range entries {
			writtenSinceRead := first == Latest && e.VersionAfter > version && !beginsOrEnds(e)
			if writtenSinceRead {
				continue
			}
			gap := version - e.VersionAfter
			isOfEarlierRow := e.Operation == string(row.Delete) || gap < 0 || gap >= gapOfNewRow
			if isOfEarlierRow {
				return first, nil
			}
			first = e.ID
			version = e.VersionBefore
			if beginsOrEnds(e) || first <= floor {
				return first, nil
			}
		}
		if len(entries) < summariesPerQuery || first == Latest {
			return first, err
		}
	}
}

// GapMayHideNewRow reports whether the plain SQL that took a key from an entry to another version may have
// deleted its row, or made another.
func GapMayHideNewRow(versioning driver.Versioning, from *Entry, to int64) bool {
	gap := to - from.VersionAfter
	switch {
	case from.VersionAfter == 0, gap < 0:
		return true
	case versioning.RecreationGap > 0:
		return gap >= versioning.RecreationGap
	case !versioning.StartsAtClock:
		return gap > maxVersionGap
	case to < from.CreatedAt-longestTransaction: // a new row would have started later
		return false
	}
	caughtUpWithClock := to >= from.CreatedAt && gap > fewWrites
	return caughtUpWithClock || gap >= clockGap
}

// gapThatEndsHistory returns the least gap in the versions that is taken for the start of a new row.
func gapThatEndsHistory(versioning driver.Versioning) int64 {
	switch {
	case versioning.StartsAtClock:
		return clockGap
	case versioning.RecreationGap > 1:
		return versioning.RecreationGap
	}
	return maxVersionGap
}
