package offer

import (
	"context"
	"errors"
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
func (d *Desk[Row, Key, DBTX]) History(ctx context.Context, key Key, page Page) (History, error) {
	out := History{Entries: []projection.Entry{}}
	if err := page.check(); err != nil {
		return out, err
	}
	read := d.wholeHistory
	if d.Visible != nil {
		read = d.visibleHistory
	}
	h, err := read(ctx, key, page)
	if err == nil && d.Visible != nil {
		_, err = d.Get(ctx, key) // or another row may have taken the key while it was read
	}
	if err != nil {
		return out, err
	}
	for _, e := range h.Entries {
		out.Entries = append(out.Entries, d.Entry(e))
	}
	out.Next = h.Next
	return out, nil
}

func (d *Desk[Row, Key, DBTX]) wholeHistory(ctx context.Context, key Key, page Page) (occ.History, error) {
	h, err := d.Table.History(ctx, key, occ.Page{Cursor: page.Cursor, Limit: int(page.Limit)})
	if errors.Is(err, occ.ErrInvalid) && page.Cursor != "" {
		return h, errCursor
	}
	if err == nil && len(h.Entries) == 0 && page.Cursor == "" {
		_, err = d.Table.Get(ctx, key) // a wrong key is not a row that nobody has written
	}
	return h, err
}

// visibleHistory ends where the row began, since Visible cannot be asked about an
// earlier one with the same key. Each page is found from the top, and its cursor is a
// version, so that no cursor leads past that point.
func (d *Desk[Row, Key, DBTX]) visibleHistory(ctx context.Context, key Key, page Page) (out occ.History, err error) {
	from := int64(math.MaxInt64)
	if page.Cursor != "" {
		if from, err = strconv.ParseInt(page.Cursor, 10, 64); err != nil {
			return out, errCursor
		}
	}
	now, err := d.Get(ctx, key)
	if err != nil {
		return out, err
	}
	from = min(from, *now.Version)
	var h occ.History
	for range maxScan / MaxPage {
		if h, err = d.Table.History(ctx, key, occ.Page{Cursor: h.Next}); err != nil {
			return out, err
		}
		for _, e := range h.Entries {
			began := e.Op == occ.OpInsert || e.VersionBefore == 0
			switch {
			case e.Op == occ.OpDelete || e.VersionBefore > e.VersionAfter:
				return out, nil
			case e.VersionAfter > from:
			case len(out.Entries) == int(page.Limit):
				out.Next = strconv.FormatInt(e.VersionAfter, 10)
				return out, nil
			default:
				out.Entries = append(out.Entries, e)
			}
			if began {
				return out, nil
			}
		}
		if h.Next == "" {
			return out, nil
		}
	}
	return out, projection.Refuse("only the last %d writes to a row can be listed", maxScan)
}
