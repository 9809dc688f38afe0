package occreview

import (
	"encoding/json"
	"maps"
	"slices"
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

func (x *exchange) addHistory(page *reviewPage, r occ.Review) error {
	page.Cursor = x.r.URL.Query().Get("older")
	h, err := x.db.History(x.r.Context(), occ.HistoryQuery{Table: r.Table, Key: r.Key, Page: occ.Page{Cursor: page.Cursor}})
	if err != nil {
		return err
	}
	page.Next = h.Next
	m := x.masks[r.Table]
	if len(r.Since) > 0 && page.Cursor == "" {
		for _, e := range r.Since {
			page.Between = append(page.Between, m.entry(e))
		}
		h.Entries = slices.DeleteFunc(h.Entries, func(e occ.Entry) bool { return e.VersionAfter > r.SeenVersion || e.VersionBefore >= r.SeenVersion })
	}
	for _, e := range h.Entries {
		page.Earlier = append(page.Earlier, m.entry(e))
	}
	return nil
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
