package occ

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// maxPage is the longest page. The queries that list have it as their LIMIT.
const maxPage = 100

// A Page asks for part of a list. Its zero value is the first 100 items.
type Page struct {
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is at most 100.
	Limit int
}

func (p Page) limit() (int, error) {
	if p.Limit < 0 || p.Limit > maxPage {
		return 0, invalid("a page holds 1 to %d items: follow Next for more", maxPage)
	}
	return cmp.Or(p.Limit, maxPage), nil
}

var errCursor = invalid("a page's Cursor must be the Next of the page before")

// A HistoryQuery selects the writes to one row, or those by one actor.
type HistoryQuery struct {
	Table, Key string // as in [Entry]
	Actor      string // an [Actor.ID]
	Page
}

// A History is one page of the audit trail, newest first. In the history of a row,
// each gap in the versions is an entry of [OpOutside], beyond the page's limit.
type History struct {
	Entries []Entry `json:"entries"`
	// Next is the cursor of the next page. It is empty on the last.
	Next string `json:"next,omitempty"`
}

// History returns the writes to a row, which may have been deleted. Unlike
// [DB.History] it reads the row too, and so shows outside writes since the last entry.
func (t *Table[Row, Key, DBTX]) History(ctx context.Context, key Key, page Page) (History, error) {
	return t.db.historyOf(ctx, t.Ref(key), page)
}

func (db *DB) historyOf(ctx context.Context, ref Ref, page Page) (History, error) {
	t := ref.table
	row, err := db.fetch(ctx, ref, driver.Statement{})
	if err != nil {
		return History{}, err
	}
	if row.IsValid() {
		ref = t.refOf(row)
	}
	h, err := db.History(ctx, HistoryQuery{Table: t.name, Key: ref.text, Page: page})
	if err != nil || page.Cursor != "" || len(h.Entries) == 0 || h.Entries[0].VersionAfter == t.versionOf(row) {
		return h, err
	}
	// If the row has stood still around the read of its history, the gap is real.
	again, err := db.fetch(ctx, ref, driver.Statement{})
	if err == nil && t.unmoved(row, again) {
		h.Entries = slices.Insert(h.Entries, 0, gap(h.Entries[0], t.versionOf(row)))
	}
	return h, err
}

// History returns a page of the audit trail. It needs no definition of the table.
func (db *DB) History(ctx context.Context, q HistoryQuery) (h History, err error) {
	byRow := q.Table != "" && q.Key != "" && q.Actor == ""
	if !byRow && (q.Actor == "" || q.Table != "" || q.Key != "") {
		return h, invalid("a HistoryQuery needs either a Table and a Key, or an Actor")
	}
	limit, err := q.limit()
	if err != nil {
		return h, err
	}
	from := int64(math.MaxInt64)
	if q.Cursor != "" {
		if from, err = strconv.ParseInt(q.Cursor, 10, 64); err != nil {
			return h, errCursor
		}
	}
	if err := db.checkSchema(ctx); err != nil {
		return h, err
	}
	rows, err := query(ctx, db, driver.Read, func(s driver.Store) ([]driver.Entry, error) {
		if byRow {
			return s.RowEntries(ctx, q.Table, shorten(q.Key), from)
		}
		return s.ActorEntries(ctx, q.Actor, from)
	})
	h.Entries = []Entry{}
	for i, row := range rows {
		entry := entryOf(row)
		if byRow && i > 0 && rows[i-1].VersionBefore != entry.VersionAfter {
			h.Entries = append(h.Entries, gap(entry, rows[i-1].VersionBefore))
		}
		if i == limit {
			h.Next = strconv.FormatInt(row.ID, 10)
			break
		}
		h.Entries = append(h.Entries, entry)
	}
	return h, err
}

// gap stands for the writes that took a row from an entry to a version.
func gap(from Entry, to int64) Entry {
	return Entry{Table: from.Table, Key: from.Key, Op: OpOutside, VersionBefore: from.VersionAfter, VersionAfter: to}
}

// PruneHistory deletes the audit entries that are older than age, in small batches,
// and counts them. Nothing else deletes any. The age must be at least a minute,
// since a call whose reply was lost looks for its entry.
func (db *DB) PruneHistory(ctx context.Context, age time.Duration) (total int64, err error) {
	if age < time.Minute {
		return 0, invalid("PruneHistory keeps at least the last minute, which calls in flight rely on")
	}
	if err := db.prepare(ctx); err != nil {
		return 0, err
	}
	for {
		n, err := query(ctx, db, driver.Isolated, func(s driver.Store) (int64, error) {
			return s.DeleteOldEntries(ctx, age.Microseconds())
		})
		if err != nil {
			return total, err
		}
		if total += n; n < batch {
			return total, nil
		}
	}
}
