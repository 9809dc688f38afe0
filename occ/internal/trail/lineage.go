package trail

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/ident"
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
	// maxLeap is the most versions that a row is followed across without a trail.
	maxLeap = 100_000
	// maxChain is the most entries that are read to follow one.
	maxChain = 10_000
	// fewWrites is less than the microseconds that it takes to commit a row and make it again.
	fewWrites = 16
	// firstClock is below every version that a clock has given, and above all others.
	firstClock = 1e15
)

// Kin says whether a row at a later version is the one that was read at an earlier. Read
// returns the latest time, by the database's clock, at which that read had not begun.
func Kin(ctx context.Context, s session.Session, ref row.Ref, from, to int64, read func(now int64) int64) (Kinship, error) {
	w, leap := ref.Table.Catalog.Watch, to-from
	switch {
	case leap < 0:
		return OtherRow, nil
	case leap == 0 || leap < w.Leap:
		return SameRow, nil
	}
	stubs, err := Stubs(ctx, s, ref, Latest, int(min(leap, maxChain))+2)
	if err != nil {
		return Unsure, err
	}
	now, err := session.Query(ctx, s, driver.Read, func(store driver.Store) (int64, error) { return store.Now(ctx) })
	if err != nil {
		return Unsure, err
	}
	readAt := read(now)
	_, unbroken := chain(stubs, from, to)
	switch {
	case slices.ContainsFunc(stubs, func(e driver.Stub) bool { return remakes(e) && e.CreatedAt > readAt && e.VersionAfter != from }):
		return OtherRow, nil
	case unbroken:
		return SameRow, nil
	case w.Clock && to >= readAt && leap > fewWrites: // a row made just before the read may be past readAt
		return OtherRow, nil
	case w.Leap > 0 || leap > maxLeap:
		return Unsure, nil
	case w.Clock && from > firstClock && leap > fewWrites+(now-readAt)/250:
		// A transaction that was open at the read may have made it again, by an earlier
		// clock. No row is written as fast as the clock runs.
		return Unsure, nil
	}
	return SameRow, nil // if nothing keeps versions rising, nothing can tell
}

// Ago is the argument of Kin for a read that this process began at some time.
func Ago(began time.Time) func(now int64) int64 {
	return func(now int64) int64 { return now - time.Since(began).Microseconds() }
}

func remakes(e driver.Stub) bool {
	return e.Operation == string(row.Insert) || e.Operation == string(row.Delete)
}

// chain returns the entries that lead from one version to another, if there is no gap.
func chain(stubs []driver.Stub, from, to int64) (links []driver.Stub, unbroken bool) {
	for _, e := range stubs {
		switch {
		case to == from || remakes(e):
			return links, to == from
		case e.VersionAfter == to:
			links, to = append(links, e), e.VersionBefore
		case links != nil || e.VersionAfter < to:
			return nil, false
		}
	}
	return links, to == from
}

// Ignorable reports whether all the writes between two versions of a row are known to have
// changed only what its table ignores, and returns those columns.
func Ignorable(ctx context.Context, s session.Session, ref row.Ref, from, to int64) (columns []int, known bool, err error) {
	t := ref.Table
	if len(t.Ignore) == 0 || to < from || to-from > maxChain {
		return nil, false, nil
	}
	stubs, err := Stubs(ctx, s, ref, Latest, int(to-from)+16) // some may be later still
	links, known := chain(stubs, from, to)
	for _, e := range links {
		changed, beat := heartbeat(t, e)
		known, columns = known && beat, append(columns, changed...)
	}
	return columns, known, err
}

// Disturbed reports whether the trail has a write between two versions of a row that did
// more than change what its table ignores. The row may not show it, as after a touch.
func Disturbed(ctx context.Context, s session.Session, ref row.Ref, from, to int64) (bool, error) {
	limit := int(min(to-from, maxChain)) + 16 // some may be later still
	stubs, err := Stubs(ctx, s, ref, Latest, limit)
	for _, e := range stubs {
		if e.VersionAfter <= from {
			return false, nil
		}
		if _, beat := heartbeat(ref.Table, e); !beat && e.VersionAfter <= to {
			return true, nil
		}
	}
	return len(stubs) == limit, err
}

// heartbeat reports whether a write only changed what its table ignores, and returns that.
func heartbeat(t *row.Table, e driver.Stub) (columns []int, is bool) {
	var names []string
	_ = json.Unmarshal([]byte(e.Changed), &names) // a touch may have none
	columns, unknown := t.Indexes(names)
	return columns, e.Operation == string(row.Update) && unknown == nil && len(columns) > 0 && t.Ignores(columns...) && !ident.FirstFormat(e.OpID)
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
			if birth == Latest && e.VersionAfter > version && !remakes(e) {
				continue // written since the row was read
			}
			if gap := version - e.VersionAfter; e.Operation == string(row.Delete) || gap < 0 || gap >= leap {
				return birth, nil
			}
			if birth, version = e.ID, e.VersionBefore; remakes(e) || birth <= floor {
				return birth, nil
			}
		}
		if len(stubs) < 500 || birth == Latest {
			return birth, err
		}
	}
}
