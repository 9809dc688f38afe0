package auditlog

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Identity says whether two versions under one key are of one row.
type Identity int

// The kinships.
const (
	Unknown Identity = iota
	SameRow
	OtherRow // the first was deleted, and the key used again
)

const (
	// maxVersionGap is the most versions that a row is followed across without entries for them.
	maxVersionGap = 100_000
	// fewWrites is less than the microseconds that it takes to commit a row and make it again.
	fewWrites = 16
	// firstClock is below every version that a clock has given, and above all others.
	firstClock = 1e15
	// longestTransaction is how long, in microseconds, a transaction is taken to stay open at most
	// after it has made a row again. That matters only if the row was under 0.1 s old by then.
	longestTransaction = int64(time.Hour / time.Microsecond)
	// fastestWrite is the least microseconds, on average, between two commits of one row.
	fastestWrite = 250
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
	leap := sp.To - sp.From
	switch {
	case leap < 0:
		return OtherRow, nil
	case leap == 0, leap < sp.Table.Catalog.Versioning.RecreationGap:
		return SameRow, nil
	}
	window, err := sp.Entries(ctx)
	if err != nil {
		return Unknown, err
	}
	now, err := session.Query(ctx, sp.session, driver.Read, func(store driver.Store) (int64, error) { return store.Now(ctx) })
	if err != nil {
		return Unknown, err
	}
	return window.identity(read(now), now), nil
}

func (w Window) identity(read Reading, now int64) Identity {
	from, to := w.span.From, w.span.To
	watch, leap := w.span.Table.Catalog.Versioning, to-from

	recreates := func(e driver.EntrySummary) bool {
		return beginsOrEnds(e) && e.CreatedAt > read.Began && e.VersionAfter != from
	}
	if slices.ContainsFunc(w.entries, recreates) {
		return OtherRow
	}
	if _, unbroken := w.chain(); unbroken {
		return SameRow
	}
	// Plain SQL has written under this key. The versions tell what they can.
	switch {
	case watch.StartsAtClock && to >= read.Began && leap > fewWrites: // a row made just before the read may be past it
		return OtherRow
	case watch.RecreationGap > 0, leap > maxVersionGap:
		return Unknown
	case watch.StartsAtClock && from > firstClock && w.mayHideRecreation(read, now):
		return Unknown
	}
	return SameRow // if nothing keeps versions rising, nothing can tell
}

// mayHideRecreation reports whether a gap in the versions may be a new row, whose version is the
// clock of a transaction that was open at the read. That clock is at most the span's last version.
func (w Window) mayHideRecreation(read Reading, now int64) bool {
	gap, newRowsClock := w.widestGap(), w.span.To
	if gap <= fewWrites {
		return false
	}
	// A transaction that has deleted the row keeps all others from writing it.
	lastWrite := read.WrittenAfter
	if at := w.start(); at >= 0 {
		lastWrite = max(lastWrite, w.entries[at].CreatedAt)
	}
	if lastWrite > newRowsClock {
		return false
	}
	mayStillHaveBeenOpen := read.Began-newRowsClock < longestTransaction
	tooManyForWrites := gap > fewWrites+(now-read.Began)/fastestWrite
	return mayStillHaveBeenOpen || tooManyForWrites
}

// IdentityOf is [Span.Identity] for a read of which only the beginning is known.
func IdentityOf(ctx context.Context, s session.Session, ref row.Ref, from, to, readBegan int64) (Identity, error) {
	return NewSpan(s, ref, from, to).Identity(ctx, func(int64) Reading { return Reading{Began: readBegan} })
}

// FirstEntry returns the id of the oldest entry, down to a floor, that is of the row which now
// has a key and a version. Older ones are of rows that had the key before.
func FirstEntry(ctx context.Context, s session.Session, ref row.Ref, version, floor int64) (int64, error) {
	leap := int64(maxVersionGap)
	if w := ref.Table.Catalog.Versioning; w.StartsAtClock {
		leap = 1000 // a millisecond
	} else if w.RecreationGap > 1 {
		leap = w.RecreationGap
	}
	for birth := int64(Latest); ; {
		stubs, err := Summaries(ctx, s, ref, birth-1, 500)
		for _, e := range stubs {
			if birth == Latest && e.VersionAfter > version && !beginsOrEnds(e) {
				continue // written since the row was read
			}
			if gap := version - e.VersionAfter; e.Operation == string(row.Delete) || gap < 0 || gap >= leap {
				return birth, nil
			}
			if birth, version = e.ID, e.VersionBefore; beginsOrEnds(e) || birth <= floor {
				return birth, nil
			}
		}
		if len(stubs) < 500 || birth == Latest {
			return birth, err
		}
	}
}
