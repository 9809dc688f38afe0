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
	Op                          occ.Op
	VersionBefore, VersionAfter int64
	Time                        time.Time
	Actor                       occ.Actor
	Reviewer, Reason            string
	Override                    bool
	Changes                     []change
	Action                      string
	Edits                       []change // what the reviewer changed in the action's input
}

// A change is of one column, or one field of an input. Its values are nil if they are not shown.
type change struct {
	Name     string
	Old, New *value
}

// A history is a page of the writes to one row, split at the version that the agent saw.
type history struct {
	rowName
	RowIndex       string // for links; empty unless the review is of a unit of work
	Since, Earlier []entry
	Cursor, Next   string
	Unreadable     bool
}

// history reads a page of the history of one of a review's rows.
func (req *request) history(r occ.Review, index int, cursor string) (*history, error) {
	row := r.Rows[index]
	shown := &history{rowName: req.masks.rowName(row.Table, row.Key, row.Op), Cursor: cursor}
	if r.Op == occ.OpWork {
		shown.RowIndex = strconv.Itoa(index)
	}

	// If this fails, the writes that came with the review can still be shown.
	page, err := req.db.History(req.ctx(), occ.HistoryQuery{Table: row.Table, Key: row.Key, Review: r.ID, Page: occ.Page{Cursor: cursor}})
	shown.Next = page.Next
	if len(row.Since) > 0 && cursor == "" {
		shown.Since = req.masks.entries(row.Table, row.Since)
		page.Entries = slices.DeleteFunc(page.Entries, func(e occ.Entry) bool { return isAfter(e, row.SeenVersion) })
	}
	shown.Earlier = req.masks.entries(row.Table, page.Entries)
	return shown, err
}

// isAfter reports whether a write came after a version. A delete has no VersionAfter.
func isAfter(e occ.Entry, version int64) bool {
	return e.VersionAfter > version || e.VersionBefore >= version
}

func (all masks) entries(table string, source []occ.Entry) []entry {
	var shown []entry
	for _, e := range source {
		shown = append(shown, all.entry(table, e))
	}
	return shown
}

func (all masks) entry(table string, e occ.Entry) entry {
	m := all.tables[table]
	shown := entry{
		Op:            e.Op,
		VersionBefore: e.VersionBefore,
		VersionAfter:  e.VersionAfter,
		Time:          e.Time,
		Actor:         e.Actor,
		Reviewer:      e.Reviewer,
		Override:      e.Override,
		Action:        e.Action,
		Edits:         all.edits(e.Action, e.Edits),
	}
	if !m.hidesReasons {
		shown.Reason = e.Reason
	}
	names := e.Columns
	if len(names) == 0 { // an insert or a delete has values on one side only
		names = append(slices.Sorted(maps.Keys(e.Old)), slices.Sorted(maps.Keys(e.New))...)
	}
	for _, name := range names {
		c := change{Name: name, New: &value{Label: labelHidden}}
		if !m.hides(name) {
			c.Old = briefValue(e.Old[name])
			c.New = briefValue(e.New[name])
		}
		shown.Changes = append(shown.Changes, c)
	}
	return shown
}

// briefValue shows the start of a value from the audit log. It returns nil if there is none.
func briefValue(data json.RawMessage) *value {
	if data == nil {
		return nil
	}
	v := valueOfJSON(data)
	v.Text = exactText(v.content, maxBriefBytes)
	return &v
}
