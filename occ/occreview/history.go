package occreview

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ"
)

// An entry is what the page shows of an [occ.Entry]. It has neither the row's key nor
// the idempotency key, which a service may well have made from a hidden value.
type entry struct {
	Op               occ.Op
	Before, After    int64
	Time             time.Time
	Actor            occ.Actor
	Reviewer, Reason string
	Override         bool
	Changes          []change
}

// A change is one column of an entry. Its values are nil if they are not known.
type change struct {
	Name     string
	Old, New *value
}

// A history is a page of the writes to one row, split at the version that the agent saw.
type history struct {
	name
	Row              string // its index in a work
	Between, Earlier []entry
	Cursor, Next     string
	Unreadable       bool
}

// history reads the history of a review's row at an index, or of its own if that is -1.
func (x *exchange) history(r occ.Review, index int, cursor string) (history, error) {
	row := occ.ReviewRow{Table: r.Table, Key: r.Key}
	if index >= 0 {
		row = r.Rows[index]
	}
	m := x.masks[row.Table]
	shown := history{name: m.name(row.Table, row.Key, row.Op), Cursor: cursor}
	if r.Op == occ.OpWork && index >= 0 {
		shown.Row = strconv.Itoa(index)
	}
	h, err := x.db.History(x.r.Context(), occ.HistoryQuery{Table: row.Table, Key: row.Key, Review: r.ID, Page: occ.Page{Cursor: cursor}})
	shown.Next = h.Next
	if len(row.Since) > 0 && cursor == "" {
		for _, e := range row.Since {
			shown.Between = append(shown.Between, m.entry(e))
		}
		h.Entries = slices.DeleteFunc(h.Entries, func(e occ.Entry) bool { return e.VersionAfter > row.SeenVersion || e.VersionBefore >= row.SeenVersion })
	}
	for _, e := range h.Entries {
		shown.Earlier = append(shown.Earlier, m.entry(e))
	}
	return shown, err
}

func (m mask) entry(e occ.Entry) entry {
	shown := entry{Op: e.Op, Before: e.VersionBefore, After: e.VersionAfter, Time: e.Time, Actor: e.Actor, Reviewer: e.Reviewer, Override: e.Override}
	if !m.reasons {
		shown.Reason = e.Reason
	}
	names := e.Columns
	if len(names) == 0 { // an insert or a delete has values on one side only
		names = append(slices.Sorted(maps.Keys(e.Old)), slices.Sorted(maps.Keys(e.New))...)
	}
	for _, name := range names {
		c := change{Name: name}
		if m.hides(name) {
			c.New = &value{Label: labelHidden}
		} else {
			c.Old, c.New = audited(e.Old[name]), audited(e.New[name])
		}
		shown.Changes = append(shown.Changes, c)
	}
	return shown
}

func audited(data json.RawMessage) *value {
	if data == nil {
		return nil
	}
	v := fromJSON(data)
	v.Text = reveal(v.content, maxBrief)
	return &v
}
