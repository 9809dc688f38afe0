package auditlog

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A service can make several calls in one transaction of its own, such as the debit and the credit of a
// transfer. Their entries share the id of one commit, and a revert needs them all. But no call knows how
// many will follow it, and the log has no index by commit.
//
// So each such call adds a marker: a row of the log whose key is the commit's id, which the index by row
// finds. No history shows it. It has the call's actor, and counts the transaction's entries where an
// entry has its versions:
//
//	table      key     actor  before  after
//	occ_audit  05f3a…  bot    0       1      the debit
//	occ_audit  05f3a…  bank   1       2      the credit
//
// Markers are of no tenant, since the calls may be those of several. They are a stored format.

const (
	markerTable     = "occ_audit"
	markersPerQuery = 100
)

// CallMarker returns the marker of a call that has written some entries, after the earlier calls of its
// transaction have written others.
func CallMarker(entry driver.Entry, earlier, own int) driver.Entry {
	return driver.Entry{
		OpID:          []byte(dbformat.CopyOpID),
		TableName:     markerTable,
		RowKey:        hex.EncodeToString(entry.OpID),
		Operation:     "call",
		Actor:         entry.Actor,
		VersionBefore: int64(earlier),
		VersionAfter:  int64(earlier + own),
	}
}

// An Extent says where the entries of one commit lie in the log.
type Extent struct {
	// Entries counts them, and Actors has those of their actors who are in the caller's scopes.
	Entries int
	Actors  []string
	// IDs and Times are near those of its first and its last entry.
	IDs, Times driver.Range[int64]
	// HasOtherScopes says that some entries are not in the caller's scopes.
	HasOtherScopes bool
	// lacksStart says that there were calls before the oldest that has a marker.
	lacksStart bool
}

// StartMayBePruned reports whether pruning may have taken the commit's first calls, with their markers. Those
// are also missing if the service has rolled them back to a savepoint.
func (x *Extent) StartMayBePruned(ctx context.Context, s session.Session) (bool, error) {
	if !x.lacksStart {
		return false, nil
	}
	prunedBefore, err := PrunedBefore(ctx, s)
	return prunedBefore >= x.Times.Low-longestTransaction, err
}

// ExtentOf returns the extent of the commit that has written an entry, which must have a Commit.
func ExtentOf(ctx context.Context, s session.Session, e *Entry) (Extent, error) {
	extent := Extent{IDs: driver.Only(e.ID), Times: driver.Only(e.CreatedAt)}
	if !e.Commit.InCallersTx {
		extent.Entries = e.Commit.Entries
		extent.Actors = []string{e.Actor}
		return extent, nil
	}

	extent.lacksStart = true
	q := driver.EntryQuery{Table: markerTable, RowKey: e.CommitID(), From: Latest, Limit: markersPerQuery}
	for {
		markers, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.Entry, error) {
			return store.RowEntries(ctx, q)
		})
		for i := range markers {
			extent.add(s, &markers[i])
			q.From = markers[i].ID - 1
		}
		if len(markers) < q.Limit {
			return extent, err
		}
	}
}

// add takes note of a marker. They are added newest first.
func (x *Extent) add(s session.Session, marker *driver.Entry) {
	x.Entries += int(marker.VersionAfter - marker.VersionBefore)
	x.lacksStart = marker.VersionBefore > 0
	x.IDs = widen(x.IDs, marker.ID)
	x.Times = widen(x.Times, marker.CreatedAt)

	actor := tenancy.Unscoped(marker.Actor)
	isInScope := slices.ContainsFunc(s.Scopes(), func(scope tenancy.Scope) bool { return scope.Text(actor) == marker.Actor })
	switch {
	case !isInScope:
		x.HasOtherScopes = true
	case !slices.Contains(x.Actors, actor):
		x.Actors = append(x.Actors, actor)
	}
}

func widen(r driver.Range[int64], to int64) driver.Range[int64] {
	return driver.Range[int64]{Low: min(r.Low, to), High: max(r.High, to)}
}
