package occreview

import (
	"io"
	"net/http"

	"github.com/occkit/occkit/occ"
)

// download sends the whole of a value that is too long for the page: one side of a column, or
// a field of an action's input.
func (req *request) download(id string) {
	fb := req.feedback(id)
	if fb.hasEdit && fb.flash.Typed == nil { // the value without the edit would be the wrong one
		req.showMessage(http.StatusNotFound, "There is no such value", "It came from an edit that has expired, or was too long to keep.")
		return
	}
	view, err := req.loadView(id, fb.flash.Typed)
	if err != nil {
		req.showError(err)
		return
	}

	name := req.query.Get("side") // a column has no content unless this is one of three words
	content := req.columnContent(view.Review, req.query.Get("column"), name)
	if req.query.Has("field") {
		name = "input"
		content = req.fieldContent(view.original, req.query.Get("field"))
	}
	if content == "" {
		req.showMessage(http.StatusNotFound, "There is no such value", "A review's values are erased when it closes.")
		return
	}
	req.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	req.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`.txt"`)
	_, _ = io.WriteString(req.w, content) // an error means that the client has gone
}

// columnContent returns one side of a column in the row that the URL names, or "" if there is none.
func (req *request) columnContent(r occ.Review, columnName, side string) string {
	i, ok := req.rowIndex(r)
	if !ok || i < 0 {
		return ""
	}
	row := r.Rows[i]
	for _, c := range row.Columns {
		if c.Name == columnName {
			sides := map[string]any{"seen": c.Seen, "proposed": c.Proposed, "current": c.Current}
			return req.masks.tables[row.Table].value(c.Column, sides[side]).content
		}
	}
	return ""
}

// fieldContent returns a field of an action's input, or "" if there is none.
func (req *request) fieldContent(r occ.Review, name string) string {
	for _, f := range r.Fields {
		if f.Name == name {
			return req.masks.inputValue(r.Action, f.Name, f.Value).content
		}
	}
	return ""
}
