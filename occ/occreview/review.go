package occreview

import (
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/occkit/occkit/occ"
)

type reviewPage struct {
	summary
	Notice notice
	Memo   memo
	Filter filter
	// Unreadable is set if the proposal cannot be loaded, and Gone if the row has been
	// deleted. Either way the review can only be rejected.
	Unreadable, Gone bool
	// Changed has the columns that anyone has changed, and Same the others.
	Changed, Same []column

	// The history is split at the version that the agent saw.
	Between, Earlier []entry
	Cursor, Next     string
}

// show draws a review as it is now, with the reason why a form was refused, if one was.
func (x *exchange) show(id string, query url.Values) {
	r, err := x.db.Review(x.r.Context(), id)
	if err != nil && r.ID == "" {
		x.fail(err)
		return
	}
	m := x.masks[r.Table]
	page := reviewPage{summary: m.summary(r), Notice: x.notice(query, r), Filter: x.filter, Unreadable: err != nil, Gone: gone(r)}
	if err != nil {
		x.report(err)
	}
	for _, c := range m.compare(r) {
		if c.Writes || c.Moved || page.Gone {
			page.Changed = append(page.Changed, c)
		} else {
			page.Same = append(page.Same, c)
		}
	}
	if err := x.addHistory(&page, r); err != nil {
		x.fail(err)
		return
	}
	if page.Notice.Title != "" && r.State == occ.ReviewOpen {
		page.Memo = x.recall(id)
	}
	x.render(http.StatusOK, "review.html", "Review of "+r.Table, page)
}

// gone does not go by the version, since a row of an adopted table may be at 0.
func gone(r occ.Review) bool {
	return slices.ContainsFunc(r.Columns, func(c occ.ReviewColumn) bool { return c.Key > 0 && c.Current == nil })
}

// Questions returns the columns that the reviewer has to agree to, one by one.
func (p reviewPage) Questions() []column {
	return slices.DeleteFunc(slices.Clone(p.Changed), func(c column) bool { return !c.Overwrites() && !c.Unseen })
}

// download sends the whole of a value that is too long for the page.
func (x *exchange) download(id, name, side string) {
	r, err := x.db.Review(x.r.Context(), id)
	if err != nil {
		x.fail(err)
		return
	}
	var v value
	if i := slices.IndexFunc(r.Columns, func(c occ.ReviewColumn) bool { return c.Name == name }); i >= 0 {
		c := r.Columns[i]
		v = x.masks[r.Table].read(c.Column, map[string]any{"seen": c.Seen, "proposed": c.Proposed, "current": c.Current}[side])
	}
	if v.content == "" {
		x.refuse(http.StatusNotFound, "There is no such value", "A review's values are erased when it closes.")
		return
	}
	x.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	x.w.Header().Set("Content-Disposition", `attachment; filename="`+side+`.txt"`)
	_, _ = io.WriteString(x.w, v.content) // the reader has gone
}
