package trail

import (
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Kinship says whether two versions under one key are of one row.
type Kinship int

// The kinships.
const (
	Unsure Kinship = iota
	SameRow
	OtherRow // the first was deleted, and the key used again
)

const (
	// maxLeap is the most versions that a row is followed across without entries for them.
	maxLeap = 100_000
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

// ReadBy returns the argument of [Span.Kin] for a row that this process has read.
func ReadBy(ch *row.Change) func(now int64) Reading {
	return func(now int64) Reading {
		reading := Reading{Began: now - time.Since(ch.ReadAt).Microseconds()}
		if !ch.WrittenAfter.IsZero() {
			reading.WrittenAfter = now - time.Since(ch.WrittenAfter).Microseconds()
		}
		return reading
	}
}

// Kin says whether the row at the end of the span is the one that was read at its start. Read is
// given the database's time.
func (sp *Span) Kin(ctx context.Context, read func(now int64) Reading) (Kinship, error) {
	leap := sp.To - sp.From
	switch {
	case leap < 0:
		return OtherRow, nil
	case leap == 0, leap < sp.Table.Catalog.Watch.Leap:
		return SameRow, nil
	}
	window, err := sp.Entries(ctx)
	if err != nil {
		return Unsure, err
	}
	now, err := session.Query(ctx, sp.session, driver.Read, func(store driver.Store) (int64, error) { return store.Now(ctx) })
	if err != nil {
		return Unsure, err
	}
	return window.kin(read(now), now), nil
}

func (w Window) kin(read Reading, now int64) Kinship {
	from, to := w.span.From, w.span.To
	watch, leap := w.span.Table.Catalog.Watch, to-from

	recreates := func(e driver.Stub) bool { return beginsOrEnds(e) && e.CreatedAt > read.Began && e.VersionAfter != from }
	if slices.ContainsFunc(w.entries, recreates) {
		return OtherRow
	}
	if _, unbroken := w.chain(); unbroken {
		return SameRow
	}
	// Plain SQL has written under this key. The versions tell what they can.
	switch {
	case watch.Clock && to >= read.Began && leap > fewWrites: // a row made just before the read may be past it
		return OtherRow
	case watch.Leap > 0, leap > maxLeap:
		return Unsure
	case watch.Clock && from > firstClock && w.mayHideRecreation(read, now):
		return Unsure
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

// Kin is [Span.Kin] for a read of which only the beginning is known.
func Kin(ctx context.Context, s session.Session, ref row.Ref, from, to, readBegan int64) (Kinship, error) {
	return NewSpan(s, ref, from, to).Kin(ctx, func(int64) Reading { return Reading{Began: readBegan} })
}

// Birth returns the id of the oldest entry, down to a floor, that is of the row which now
// has a key and a version. Older ones are of rows that had the key before.
func Birth(ctx context.Context, s session.Session, ref row.Ref, version, floor int64) (int64, error) {
	leap := int64(maxLeap)
	if w := ref.Table.Catalog.Watch; w.Clock {
		leap = 1000 // a millisecond
	} else if w.Leap > 1 {
		leap = w.Leap
	}
	for birth := int64(Latest); ; {
		stubs, err := Stubs(ctx, s, ref, birth-1, 500)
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
