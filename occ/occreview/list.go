package occreview

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/occkit/occkit/occ"
)

const pageSize = 25

var states = []occ.ReviewState{occ.ReviewOpen, occ.ReviewApproved, occ.ReviewRejected, occ.ReviewSuperseded, occ.ReviewExpired}

type listPage struct {
	occ.ReviewQuery
	States  []occ.ReviewState
	Reviews []summary
	Next    string
}

// A summary is a review with no values, and with its table's mask applied.
type summary struct {
	occ.Review
	KeyHidden, ReasonHidden bool
}

func (m mask) summary(r occ.Review) summary {
	s := summary{Review: r, KeyHidden: m.key, ReasonHidden: m.reasons && r.Reason != ""}
	s.Columns, s.Since = nil, nil
	if s.KeyHidden {
		s.Key = ""
	}
	if s.ReasonHidden {
		s.Reason = ""
	}
	return s
}

func (x *exchange) list() {
	page := listPage{States: states, ReviewQuery: occ.ReviewQuery{
		State: cmp.Or(occ.ReviewState(x.filter.State), occ.ReviewOpen),
		Table: x.filter.Table,
		Actor: x.filter.Actor,
		Page:  occ.Page{Cursor: x.filter.Cursor, Limit: pageSize},
	}}
	if !slices.Contains(states, page.State) {
		x.badLink()
		return
	}
	list, err := x.db.Reviews(x.r.Context(), page.ReviewQuery)
	if err != nil {
		x.fail(err)
		return
	}
	page.Next = list.Next
	for _, r := range list.Reviews {
		page.Reviews = append(page.Reviews, x.masks[r.Table].summary(r))
	}
	x.render(http.StatusOK, "list.html", "Reviews: "+string(page.State), page)
}
