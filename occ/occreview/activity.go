package occreview

import (
	"net/http"

	"github.com/occkit/occkit/occ"
)

// activityPageSize is how many writes a page of the tab Activity has.
const activityPageSize = 50

// An activityPage is the data of activity.html.
type activityPage struct {
	Search search
	// ChoosesTenant is set for an operator.
	ChoosesTenant bool
	// Tables and Ops are the choices of the form.
	Tables []string
	Ops    []occ.Op

	// Problem says why the search was refused, if it was.
	Problem      string
	Writes       []write
	Cursor, Next string
}

// A write is an entry among those of other rows.
type write struct {
	entry
	Row rowName
	// Commit is shared by the writes of one operation, and Reverts names the one that this has undone.
	Commit, Reverts string
	Erased          bool
}

func (all masks) write(e occ.Entry) write {
	shown := write{
		entry:   all.entry(e.Table, e),
		Row:     all.rowName(e.Table, e.Key, e.Op),
		Commit:  e.Commit,
		Reverts: e.Reverts,
		Erased:  e.Erased,
	}
	if all.hideAnyReason() { // an entry does not say which other rows its decision has read
		shown.Reason = ""
	}
	return shown
}

func (req *request) showActivity() {
	page := activityPage{
		Search:        searchOf(req.query),
		ChoosesTenant: occ.IsAcrossTenants(req.ctx()),
		Tables:        req.tableChoices(),
		Ops:           searchOps,
		Cursor:        req.query.Get("cursor"),
	}
	history, err := req.searchHistory(page.Search, page.Cursor)
	if err != nil {
		page.Problem = req.explainSearchError(err)
		if page.Problem == "" {
			req.showOnCallError(err)
			return
		}
		req.render(http.StatusBadRequest, "activity.html", "Activity", page)
		return
	}

	page.Next = history.Next
	for _, e := range history.Entries {
		page.Writes = append(page.Writes, req.masks.write(e))
	}
	req.render(http.StatusOK, "activity.html", "Activity", page)
}

func (req *request) searchHistory(s search, cursor string) (occ.History, error) {
	ctx, q, err := req.historyQuery(s)
	if err != nil {
		return occ.History{}, err
	}
	q.Page = occ.Page{Cursor: cursor, Limit: activityPageSize}
	return req.db.History(ctx, q)
}
