package occreview

import (
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/occkit/occkit/occ"
)

// A reviewPage is the data of review.html.
type reviewPage struct {
	heading
	Filter filter
	// Notice says why the reviewer's last form was refused, and Flash has the details.
	Notice notice
	Flash  flash

	Rows       []row
	Checkboxes []*checkbox
	Versions   string // for the form: see encodeVersions

	// If any of these three is set, the reviewer cannot approve.
	Obstacle   *notice // the rows have changed too much
	Unreadable bool    // the proposal cannot be loaded
	Own        bool    // the write is the reviewer's own

	History history
}

// showReview draws a review as it is now, with the reason why a form was refused, if one was.
func (req *request) showReview(id string) {
	// A review whose proposal cannot be loaded comes with an error, and can still be rejected.
	r, loadErr := req.db.Review(req.ctx(), id)
	if r.ID == "" {
		req.showError(loadErr)
		return
	}
	if loadErr != nil {
		req.logError(loadErr)
	}
	rowIndex, ok := req.rowIndex(r)
	if !ok {
		req.showBadLink()
		return
	}

	rows := req.masks.rows(r)
	page := reviewPage{
		heading:    req.heading(r, loadErr == nil),
		Filter:     req.filter,
		Notice:     req.refusalNotice(r),
		Rows:       rows,
		Checkboxes: checkboxes(r.Op, rows),
		Versions:   encodeVersions(r),
		Obstacle:   obstacleNotice(r, rows),
		Unreadable: loadErr != nil,
		Own:        r.Actor.ID == req.reviewer,
	}
	if page.Notice.Title != "" && r.State == occ.ReviewOpen {
		page.Flash = req.flash(id)
	}

	var err error
	page.History, err = req.history(r, rowIndex, req.query.Get("older"))
	if err != nil && req.query.Has("older") { // the history is what the reviewer came for
		req.showError(err)
		return
	}
	if err != nil {
		req.logError(err)
		page.History.Unreadable = true
	}
	req.render(http.StatusOK, "review.html", "Review of "+r.Table, page)
}

// rowIndex returns the index of the row that the URL names, and reports false if there is no
// such row. The default is the row that the review's Table and Key name, or -1 if that is
// not among its Rows.
func (req *request) rowIndex(r occ.Review) (int, bool) {
	if !req.query.Has("row") {
		return slices.IndexFunc(r.Rows, func(row occ.ReviewRow) bool { return row.Table == r.Table && row.Key == r.Key }), true
	}
	i, err := strconv.Atoi(req.query.Get("row"))
	return i, err == nil && i >= 0 && i < len(r.Rows)
}

// download sends the whole of a value that is too long for the page.
func (req *request) download(id string) {
	r, err := req.db.Review(req.ctx(), id)
	if err != nil {
		req.showError(err)
		return
	}
	side := req.query.Get("side")
	content := req.contentOf(r, req.query.Get("column"), side)
	if content == "" {
		req.showMessage(http.StatusNotFound, "There is no such value", "A review's values are erased when it closes.")
		return
	}
	req.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	req.w.Header().Set("Content-Disposition", `attachment; filename="`+side+`.txt"`) // one of three words, or there is no content
	_, _ = io.WriteString(req.w, content)                                            // an error means that the client has gone
}

// contentOf returns one side of a column in the row that the URL names, or "" if there is none.
func (req *request) contentOf(r occ.Review, columnName, side string) string {
	i, ok := req.rowIndex(r)
	if !ok || i < 0 {
		return ""
	}
	row := r.Rows[i]
	for _, c := range row.Columns {
		if c.Name == columnName {
			sides := map[string]any{"seen": c.Seen, "proposed": c.Proposed, "current": c.Current}
			return req.masks[row.Table].value(c.Column, sides[side]).content
		}
	}
	return ""
}
