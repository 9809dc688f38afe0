package occreview

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ"
)

const (
	// pageSize is how many reviews a page of the list has.
	pageSize = 25
	// maxCount limits the count of a tab, which then says "200+". To count a review is to read it.
	maxCount = 200
	// countsTimeout limits the time that the counts of all tabs may take.
	countsTimeout = 3 * time.Second
)

// states are the tabs of the list.
var states = []occ.ReviewState{
	occ.ReviewOpen, occ.ReviewApproved, occ.ReviewSentBack, occ.ReviewRejected, occ.ReviewSuperseded, occ.ReviewExpired,
}

// A listPage is the data of list.html.
type listPage struct {
	State  occ.ReviewState
	Tabs   []tab
	Tables []string // the choices of the filter
	Items  []listItem
	Next   string // the cursor of the next page
	// Rewound is set if the page that the reviewer was on is empty, and this is the first instead.
	Rewound bool

	// These three are of the last form for several reviews.
	Alert  *alert
	Draft  string
	Report *bulkReport
}

type tab struct {
	State occ.ReviewState
	Count string // empty if it is not known
}

// A listItem is one review in the list.
type listItem struct {
	heading
	Summary           *summary // nil if the review is closed, or could not be read
	Selected, Focused bool
}

func (req *request) showList() {
	if !slices.Contains(states, req.filter.state()) {
		req.showBadLink()
		return
	}
	list, err := req.db.Reviews(req.ctx(), req.filter.reviewQuery())
	isEmptied := err == nil && len(list.Reviews) == 0 && req.filter.Cursor != ""
	if isEmptied {
		req.filter.Cursor = ""
		list, err = req.db.Reviews(req.ctx(), req.filter.reviewQuery())
	}
	if err != nil {
		req.showError(err)
		return
	}

	fb := req.feedback("")
	page := listPage{
		State:   req.filter.state(),
		Tabs:    req.tabs(),
		Tables:  req.tableChoices(),
		Next:    list.Next,
		Rewound: isEmptied && len(list.Reviews) > 0,
		Alert:   fb.alert(),
		Draft:   fb.flash.Draft,
		Report:  req.bulkReport(fb.flash.Bulk),
		Items:   req.listItems(list.Reviews, fb.flash.Bulk.Selected),
	}
	if page.Report != nil { // it says more than the alert
		page.Alert = nil
	}
	if page.Alert != nil && len(page.Items) == 0 { // there is no form to show it in
		page.Alert.Place = atTop
	}
	if req.query.Has("at") && len(page.Items) > 0 {
		page.Items[req.indexOfPlace(page.Items, isEmptied)].Focused = true
	}
	req.render(http.StatusOK, "list.html", "Reviews: "+stateName(page.State), page)
}

// listItems prepares a page of the list, with as many summaries as there is time for.
func (req *request) listItems(reviews []occ.Review, selected []string) []listItem {
	ctx, cancel := context.WithTimeout(req.ctx(), summariesTimeout)
	defer cancel()
	selectsAll := req.query.Get("select") == "all"
	items := make([]listItem, len(reviews))
	for i, r := range reviews {
		items[i] = listItem{heading: req.heading(r, withSomeRows), Selected: selectsAll || slices.Contains(selected, r.ID)}
		if r.State == occ.ReviewOpen {
			items[i].Summary = req.trySummary(ctx, r.ID)
		}
	}
	return items
}

// indexOfPlace finds the review from which the reviewer has come back. If that has left the
// list, it finds the one that has taken its place.
func (req *request) indexOfPlace(items []listItem, isOtherPage bool) int {
	if isOtherPage {
		return 0
	}
	at := req.query.Get("at")
	for i, item := range items {
		if !req.filter.precedes(item.ID, at) {
			return i
		}
	}
	return len(items) - 1
}

// tabs counts the reviews in each state that match the filter. A count that fails is left out.
func (req *request) tabs() []tab {
	ctx, cancel := context.WithTimeout(req.ctx(), countsTimeout)
	defer cancel()
	tabs := make([]tab, len(states))
	for i, state := range states {
		tabs[i] = tab{State: state, Count: req.count(ctx, state)}
	}
	return tabs
}

func (req *request) count(ctx context.Context, state occ.ReviewState) string {
	if ctx.Err() != nil {
		return ""
	}
	query := req.filter.reviewQuery()
	query.State = state
	query.Page = occ.Page{Limit: maxCount + 1}
	n, err := req.db.CountReviews(ctx, query)
	if err != nil {
		req.logError(err)
		return ""
	}
	if n > maxCount {
		return strconv.Itoa(maxCount) + "+"
	}
	return strconv.Itoa(n)
}

// tableChoices returns the DB's tables, and the one in the filter, which may be another service's.
func (req *request) tableChoices() []string {
	tables := req.db.Tables()
	if req.filter.Table == "" || slices.Contains(tables, req.filter.Table) {
		return tables
	}
	return append(slices.Clip(tables), req.filter.Table)
}
