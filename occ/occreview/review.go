package occreview

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/occkit/occkit/occ"
)

type reviewPage struct {
	summary
	Filter filter
	Notice notice
	Memo   memo

	Rows      []row
	Questions []*question
	Stamp     string
	// If any of these is set, the reviewer can only reject: the rows have moved too far, the
	// proposal cannot be loaded, or the write is their own.
	Obstacle        *notice
	Unreadable, Own bool

	History history
}

// show draws a review as it is now, with the reason why a form was refused, if one was.
func (x *exchange) show(id string, query url.Values) {
	r, err := x.db.Review(x.r.Context(), id)
	if err != nil && r.ID == "" {
		x.fail(err)
		return
	}
	page := reviewPage{
		summary: x.summary(r, err == nil), Filter: x.filter, Notice: x.notice(query, r),
		Rows: x.rows(r), Stamp: stamp(r), Unreadable: err != nil, Own: r.Actor.ID == x.reviewer,
	}
	if err != nil {
		x.report(err)
	}
	page.Questions, page.Obstacle = questions(r.Op, page.Rows), obstacleNotice(r, page.Rows)
	if page.Notice.Title != "" && r.State == occ.ReviewOpen {
		page.Memo = x.recall(id)
	}
	i, ok := chosen(r, query)
	if !ok {
		x.badLink()
		return
	}
	if page.History, err = x.history(r, i, query.Get("older")); err != nil && query.Has("older") {
		x.fail(err)
		return
	} else if err != nil { // the review can still be rejected
		x.report(err)
		page.History.Unreadable = true
	}
	x.render(http.StatusOK, "review.html", "Review of "+r.Table, page)
}

// chosen returns the index of the row that a URL names. The default is the review's own.
func chosen(r occ.Review, query url.Values) (int, bool) {
	if !query.Has("row") {
		return slices.IndexFunc(r.Rows, func(row occ.ReviewRow) bool { return row.Table == r.Table && row.Key == r.Key }), true
	}
	i, err := strconv.Atoi(query.Get("row"))
	return i, err == nil && i >= 0 && i < len(r.Rows)
}

// download sends the whole of a value that is too long for the page.
func (x *exchange) download(id string, query url.Values) {
	r, err := x.db.Review(x.r.Context(), id)
	if err != nil {
		x.fail(err)
		return
	}
	var v value
	side := query.Get("side")
	if i, ok := chosen(r, query); ok && i >= 0 {
		for _, c := range r.Rows[i].Columns {
			if c.Name == query.Get("column") {
				sides := map[string]any{"seen": c.Seen, "proposed": c.Proposed, "current": c.Current}
				v = x.masks[r.Rows[i].Table].read(c.Column, sides[side])
			}
		}
	}
	if v.content == "" {
		x.refuse(http.StatusNotFound, "There is no such value", "A review's values are erased when it closes.")
		return
	}
	x.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	x.w.Header().Set("Content-Disposition", `attachment; filename="`+side+`.txt"`)
	_, _ = io.WriteString(x.w, v.content) // the reader has gone
}
