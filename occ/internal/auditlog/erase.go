package auditlog

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// maxGapInCommit is how many ids other commits are taken to use up, at most, between two consecutive
	// entries of one commit. Those are inserted one after the other, as its last statements.
	maxGapInCommit = 5000
	// entriesPerRead is how many entries of a commit are read at a time. Each may be large.
	entriesPerRead = 100
)

// Erase erases the values and the reason of an entry, unless that has been done, and counts the entries that
// it has rewritten. Who wrote which columns when stays, and so do its links to other records.
//
// The other entries of its commit have copies of its reason and its edits. They lose those, and keep their values.
func Erase(ctx context.Context, s session.Session, e *Entry) (rewritten int64, err error) {
	if e.Erased {
		return 0, nil
	}
	// These come first, so that a call which fails in between can be made again.
	isAlone := e.Commit != nil && e.Commit.Entries == 1
	if e.hasFreeText() && !isAlone {
		rewritten, err = eraseFreeTextOfCommit(ctx, s, e)
		if err != nil {
			return rewritten, err
		}
	}

	details := e.Details
	details.Old, details.New, details.Kept = nil, nil, nil
	details.Erased = true
	if err := rewrite(ctx, s, e, details); err != nil {
		return rewritten, err
	}
	return rewritten + 1, nil
}

// hasFreeText reports whether the entry has something that may quote any row of its commit.
func (e *Entry) hasFreeText() bool { return e.Reason != "" || len(e.Edits) > 0 }

// eraseFreeTextOfCommit erases the reason and the edits of all other entries of an entry's commit. It widens
// its search for as long as that finds more.
func eraseFreeTextOfCommit(ctx context.Context, s session.Session, of *Entry) (rewritten int64, _ error) {
	var searched, farthest int64
	for searched < farthest+maxGapInCommit {
		searched = farthest + maxGapInCommit
		for search := CommitSearch(s, of.OpID, of.Actor, driver.Only(of.ID), searched); !search.Done(); {
			entries, err := search.Next(ctx, entriesPerRead)
			if err != nil {
				return rewritten, err
			}
			for i := range entries {
				other := &entries[i]
				farthest = max(farthest, other.ID-of.ID, of.ID-other.ID)
				if other.ID == of.ID || !other.hasFreeText() {
					continue
				}
				if err := rewrite(ctx, s, other, other.Details); err != nil {
					return rewritten, err
				}
				rewritten++
			}
		}
	}
	return rewritten, nil
}

// rewrite stores an entry with some details, and with no reason and no edits.
//
// If the details are not erased themselves, it writes only where the stored ones are still as they were read.
// Otherwise it could put back the values that an erasure of that entry's own row has just removed.
func rewrite(ctx context.Context, s session.Session, e *Entry, details Details) error {
	details.Edits = nil
	return s.Exec(ctx, driver.Write, func(store driver.Store) error {
		if details.Erased {
			return store.RedactEntry(ctx, marshal(details), e.storedTable, e.RowKey, e.ID)
		}
		return store.RedactUnchangedEntry(ctx, marshal(details), e.storedTable, e.RowKey, e.ID, e.ChangedValues)
	})
}
