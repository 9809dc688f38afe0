package occreview

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ"
)

// A filter is the reviewer's place in the list. Every link and form hands it on, so
// that the way back from a review leads there.
type filter struct {
	State                      string // empty means open
	Table, Actor, Rule, Action string
	OldestFirst                bool
	Cursor                     string
}

func filterOf(query url.Values) filter {
	return filter{
		State:       query.Get("state"),
		Table:       strings.TrimSpace(query.Get("table")),
		Actor:       strings.TrimSpace(query.Get("actor")),
		Rule:        strings.TrimSpace(query.Get("rule")),
		Action:      strings.TrimSpace(query.Get("action")),
		OldestFirst: query.Get("order") == "oldest",
		Cursor:      query.Get("cursor"),
	}
}

// reviewQuery returns the query for the filter's page of the list.
func (f filter) reviewQuery() occ.ReviewQuery {
	return occ.ReviewQuery{
		State:       f.state(),
		Table:       f.Table,
		Actor:       f.Actor,
		Rule:        f.Rule,
		Action:      f.Action,
		OldestFirst: f.OldestFirst,
		Page:        occ.Page{Cursor: f.Cursor, Limit: pageSize},
	}
}

func (f filter) state() occ.ReviewState { return cmp.Or(occ.ReviewState(f.State), occ.ReviewOpen) }

// Narrows reports whether the filter leaves out any review of its state.
func (f filter) Narrows() bool { return cmp.Or(f.Table, f.Actor, f.Rule, f.Action) != "" }

// precedes reports whether the list has one review before another. It is in the order of their IDs.
func (f filter) precedes(id, otherID string) bool {
	if f.OldestFirst {
		return id < otherID
	}
	return id > otherID
}

// Link returns a URL of the page that keeps the filter. Its arguments are pairs of a
// parameter's name and its value. An empty value removes the parameter.
func (f filter) Link(pairs ...string) string {
	kept := []string{"state", f.State, "table", f.Table, "actor", f.Actor, "rule", f.Rule, "action", f.Action, "cursor", f.Cursor}
	if f.OldestFirst {
		kept = append(kept, "order", "oldest")
	}
	return link(append(kept, pairs...)...)
}

// link returns a URL of the page. A later pair takes the place of an earlier one with its name.
func link(pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		name, value := pair[0], pair[1]
		if value == "" {
			query.Del(name)
		} else {
			query.Set(name, value)
		}
	}
	return "?" + query.Encode()
}

// A reviewURL is the address of a review's page, with the reviewer's draft and edit.
type reviewURL struct {
	filter  filter
	id      string
	flashID string
	hasEdit bool
}

// Link is as [filter.Link].
func (u reviewURL) Link(pairs ...string) string {
	kept := []string{"review", u.id, "flash", u.flashID}
	if u.hasEdit {
		kept = append(kept, "edit", "1")
	}
	return u.filter.Link(append(kept, pairs...)...)
}
