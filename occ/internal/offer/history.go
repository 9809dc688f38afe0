package offer

import (
	"context"
	"errors"
	"iter"
	"math"
	"strconv"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A History is one page of the writes to a row, newest first.
type History struct {
	Entries []projection.Entry `json:"entries"`
	Next    string             `json:"next_cursor,omitempty"`
}

// History lists the writes to a row.
func (t *Table[Row, Key, DBTX]) History(ctx context.Context, key Key, page Page) (History, error) {
	if err := page.check(); err != nil {
		return History{}, err
	}
	read := t.historyOfKey
	if t.visible != nil {
		read = t.historyOfVisibleRow
	}
	stored, err := read(ctx, key, page)
	if err != nil {
		return History{}, err
	}
	shown := History{Entries: make([]projection.Entry, len(stored.Entries)), Next: stored.Next}
	for i, entry := range stored.Entries {
		shown.Entries[i] = t.View.Entry(entry)
	}
	return shown, nil
}

// historyOfKey is for an offer that hides no rows. It includes deleted rows that had the key.
func (t *Table[Row, Key, DBTX]) historyOfKey(ctx context.Context, key Key, page Page) (occ.History, error) {
	isFirstPage := page.Cursor == ""
	history, err := t.source.History(ctx, key, occ.Page{Cursor: page.Cursor, Limit: int(page.Limit)})
	if errors.Is(err, occ.ErrInvalid) && !isFirstPage {
		return history, errBadCursor
	}
	if err != nil {
		return history, err
	}
	if isFirstPage && len(history.Entries) == 0 {
		// Tell a key that no row has from a row that nobody has written.
		_, err = t.source.Get(ctx, key)
	}
	return history, err
}

// historyOfVisibleRow is for an offer that hides rows. It lists only the writes to the row that has
// the key now, because Visible cannot be asked about an earlier row with that key.
//
// Its cursor is the version of the next entry, and each page is found by reading down from the
// newest entry, or from a [bookmark]. The audit log's own cursor would let a caller jump past the row's insert.
func (t *Table[Row, Key, DBTX]) historyOfVisibleRow(ctx context.Context, key Key, page Page) (occ.History, error) {
	newestWanted, err := parseVersionCursor(page.Cursor)
	if err != nil {
		return occ.History{}, err
	}
	current, err := t.Get(ctx, key)
	if err != nil {
		return occ.History{}, err
	}
	newestWanted = min(newestWanted, int64(*current.Version))

	var history occ.History
	for entry, err := range t.entriesSinceInsert(ctx, key, newestWanted) {
		if err != nil {
			return occ.History{}, err
		}
		if entry.VersionAfter > newestWanted {
			continue
		}
		if len(history.Entries) == int(page.Limit) {
			history.Next = strconv.FormatInt(entry.VersionAfter, 10)
			break
		}
		history.Entries = append(history.Entries, entry)
	}

	// A hidden row may have taken the key while the entries were read.
	if _, err := t.Get(ctx, key); err != nil {
		return occ.History{}, err
	}
	return history, nil
}

func parseVersionCursor(cursor string) (int64, error) {
	if cursor == "" {
		return math.MaxInt64, nil
	}
	version, err := strconv.ParseInt(cursor, 10, 64)
	if err != nil {
		return 0, errBadCursor
	}
	return version, nil
}

// entriesSinceInsert yields a key's audit entries, newest first, back to the insert of the newest
// row that had the key. It ends with an error after about [maxScan] entries. It may leave out those
// of versions above newestWanted.
func (t *Table[Row, Key, DBTX]) entriesSinceInsert(ctx context.Context, key Key, newestWanted int64) iter.Seq2[occ.Entry, error] {
	return func(yield func(occ.Entry, error) bool) {
		var (
			id historyID
			at bookmark
		)
		for at.batches < maxScan/MaxPageSize {
			batch, err := t.source.History(ctx, key, occ.Page{Cursor: at.cursor})
			if err != nil {
				yield(occ.Entry{}, err)
				return
			}
			for _, entry := range batch.Entries {
				// A version that falls means that plain SQL has deleted the row and made another.
				isOfEarlierRow := entry.Op == occ.OpDelete || entry.VersionBefore > entry.VersionAfter
				if isOfEarlierRow || !yield(entry, nil) {
					return
				}
				isInsert := entry.Op == occ.OpInsert || entry.VersionBefore == 0
				if isInsert {
					return
				}
			}
			if batch.Next == "" {
				return
			}
			at = at.after(batch)
			if at.batches > 1 {
				t.bookmarks.set(id, at)
				continue
			}
			id = historyIDOf(batch)
			if further, found := t.bookmarks.before(id, newestWanted); found {
				at = further
			}
		}
		yield(occ.Entry{}, projection.Refuse("only the last %d writes to a row can be listed", maxScan))
	}
}
