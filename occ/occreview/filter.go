package occreview

import (
	"net/url"
	"strings"
)

// A filter is the reviewer's place in the list. Every link and form hands it on, so
// that the way back from a review leads there.
type filter struct{ State, Table, Actor, Cursor string }

func filterOf(query url.Values) filter {
	return filter{query.Get("state"), strings.TrimSpace(query.Get("table")), strings.TrimSpace(query.Get("actor")), query.Get("cursor")}
}

// Link returns the URL of the list, with the given names and values set in its query.
func (f filter) Link(pairs ...string) string {
	query := url.Values{}
	pairs = append([]string{"state", f.State, "table", f.Table, "actor", f.Actor, "cursor", f.Cursor}, pairs...)
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return "?" + query.Encode()
}
