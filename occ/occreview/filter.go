package occreview

import (
	"net/url"
	"strings"
)

// A filter is the reviewer's place in the list. Every link and form hands it on, so
// that the way back from a review leads there.
type filter struct{ State, Table, Actor, Cursor string }

func filterOf(query url.Values) filter {
	return filter{
		State:  query.Get("state"),
		Table:  strings.TrimSpace(query.Get("table")),
		Actor:  strings.TrimSpace(query.Get("actor")),
		Cursor: query.Get("cursor"),
	}
}

// Link returns a URL of the page that keeps the filter. Its arguments are pairs of a
// parameter's name and its value. An empty value removes the parameter.
func (f filter) Link(pairs ...string) string {
	kept := []string{"state", f.State, "table", f.Table, "actor", f.Actor, "cursor", f.Cursor}
	pairs = append(kept, pairs...)
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		name, value := pairs[i], pairs[i+1]
		if value == "" {
			query.Del(name)
		} else {
			query.Set(name, value)
		}
	}
	return "?" + query.Encode()
}
