package occreview

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/occkit/occkit/occ"
)

// pageSize is how many reviews a page of the list has.
const pageSize = 25

// states are the tabs of the list.
var states = []occ.ReviewState{occ.ReviewOpen, occ.ReviewApproved, occ.ReviewRejected, occ.ReviewSuperseded, occ.ReviewExpired}

// A listPage is the data of list.html.
type listPage struct {
	occ.ReviewQuery
	States  []occ.ReviewState
	Tables  []string // the choices of the filter
	Reviews []heading
	Next    string // the cursor of the next page
}

func (req *request) showList() {
	query := occ.ReviewQuery{
		State: cmp.Or(occ.ReviewState(req.filter.State), occ.ReviewOpen),
		Table: req.filter.Table,
		Actor: req.filter.Actor,
		Page:  occ.Page{Cursor: req.filter.Cursor, Limit: pageSize},
	}
	if !slices.Contains(states, query.State) {
		req.showBadLink()
		return
	}
	list, err := req.db.Reviews(req.ctx(), query)
	if err != nil {
		req.showError(err)
		return
	}
	page := listPage{ReviewQuery: query, States: states, Tables: req.tableChoices(), Next: list.Next}
	for _, r := range list.Reviews {
		page.Reviews = append(page.Reviews, req.heading(r, false))
	}
	req.render(http.StatusOK, "list.html", "Reviews: "+string(query.State), page)
}

// tableChoices returns the DB's tables, and the one in the filter, which may be another service's.
func (req *request) tableChoices() []string {
	tables := req.db.Tables()
	if req.filter.Table == "" || slices.Contains(tables, req.filter.Table) {
		return tables
	}
	return append(slices.Clip(tables), req.filter.Table)
}
