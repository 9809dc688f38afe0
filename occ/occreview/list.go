package occreview

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/occkit/occkit/occ"
)

const pageSize = 25

var states = []occ.ReviewState{occ.ReviewOpen, occ.ReviewApproved, occ.ReviewRejected, occ.ReviewSuperseded, occ.ReviewExpired}

type listPage struct {
	occ.ReviewQuery
	States  []occ.ReviewState
	Tables  []string
	Reviews []summary
	Next    string
}

// A summary is the heading of a review, with the masks applied.
type summary struct {
	name
	ID                       string
	State                    occ.ReviewState
	Tenant                   string // if it is not the reviewer's
	Actor                    occ.Actor
	Held, Override           bool
	Rules                    []string
	Attempts                 int
	Created, Expires, Closed time.Time
	Reviewer, Note, Reason   string
	ReasonHidden             bool
}

// Work reports whether the review may have many rows.
func (s summary) Work() bool { return s.Op == occ.OpWork }

// summary is told whether the review has all of its rows, which one from a list has not.
func (x *exchange) summary(r occ.Review, whole bool) summary {
	s := summary{
		name: x.masks[r.Table].name(r.Table, r.Key, r.Op), ID: r.ID, State: r.State, Actor: r.Actor,
		Held: r.Held, Override: r.Override, Rules: r.Rules, Attempts: r.Attempts,
		Created: r.Created, Expires: r.Expires, Closed: r.Closed, Reviewer: r.Reviewer, Note: r.Note,
	}
	if r.Tenant != occ.TenantFrom(x.r.Context()) {
		s.Tenant = r.Tenant
	}
	if s.ReasonHidden = r.Reason != "" && x.withholds(r, whole); !s.ReasonHidden {
		s.Reason = r.Reason
	}
	return s
}

// withholds reports whether free text about a review might quote a hidden column.
func (h *handler) withholds(r occ.Review, whole bool) bool {
	hasUnlistedRows := r.Op == occ.OpWork && !whole
	for table, m := range h.masks {
		isOfTable := table == r.Table || slices.ContainsFunc(r.Rows, func(row occ.ReviewRow) bool { return row.Table == table })
		if m.reasons && (isOfTable || hasUnlistedRows) {
			return true
		}
	}
	return false
}

func (x *exchange) list() {
	page := listPage{States: states, Tables: x.db.Tables(), ReviewQuery: occ.ReviewQuery{
		State: cmp.Or(occ.ReviewState(x.filter.State), occ.ReviewOpen),
		Table: x.filter.Table,
		Actor: x.filter.Actor,
		Page:  occ.Page{Cursor: x.filter.Cursor, Limit: pageSize},
	}}
	if !slices.Contains(states, page.State) {
		x.badLink()
		return
	}
	if page.Table != "" && !slices.Contains(page.Tables, page.Table) {
		page.Tables = append(slices.Clip(page.Tables), page.Table) // another service's, perhaps
	}
	list, err := x.db.Reviews(x.r.Context(), page.ReviewQuery)
	if err != nil {
		x.fail(err)
		return
	}
	page.Next = list.Next
	for _, r := range list.Reviews {
		page.Reviews = append(page.Reviews, x.summary(r, false))
	}
	x.render(http.StatusOK, "list.html", "Reviews: "+string(page.State), page)
}
