package occreview

import (
	"slices"

	"github.com/occkit/occkit/occ"
)

const (
	// maxRelatedRows limits the rows of a review for which the page looks for other reviews,
	// since each is a query. maxRelated limits the reviews that it names.
	maxRelatedRows = 10
	maxRelated     = 10
)

// related holds the other open reviews that read or write a review's rows. To approve one of
// them may leave the others stale.
type related struct {
	Reviews []heading
	// Incomplete is set if there may be more.
	Incomplete bool
}

func (req *request) related(r occ.Review) related {
	rows := existingRows(r)
	found := related{Incomplete: len(rows) > maxRelatedRows}
	named := map[string]bool{r.ID: true}
	for _, row := range rows[:min(len(rows), maxRelatedRows)] {
		list, err := req.db.Reviews(req.ctx(), occ.ReviewQuery{
			Table: row.Table, Key: row.Key, OldestFirst: true,
			Page: occ.Page{Limit: maxRelated + 1}, // one of them may be r
		})
		if err != nil {
			req.logError(err)
		}
		if err != nil || list.Next != "" {
			found.Incomplete = true
		}
		for _, other := range list.Reviews {
			if named[other.ID] || !mayShareRows(r, other) {
				continue
			}
			if len(found.Reviews) == maxRelated {
				found.Incomplete = true
				return found
			}
			named[other.ID] = true
			found.Reviews = append(found.Reviews, req.heading(other, withSomeRows))
		}
	}
	return found
}

// existingRows returns a review's rows, without those that it inserts, and the written ones first.
func existingRows(r occ.Review) []occ.ReviewRow {
	var written, read []occ.ReviewRow
	for _, row := range r.Rows {
		switch row.Op {
		case occ.OpInsert:
		case occ.OpRead:
			read = append(read, row)
		default:
			written = append(written, row)
		}
	}
	return append(written, read...)
}

// mayShareRows is false for the reviews of two tenants, which an operator sees together. With
// a schema for each tenant, one key names a different row in each.
func mayShareRows(a, b occ.Review) bool {
	return a.Tenant == b.Tenant || a.Tenant == "" || b.Tenant == ""
}

// nextOpenLink returns the link to the open review that follows one in the reviewer's list.
// After the last comes the first. It returns "" if there is no other, or if the reviewer is
// going through closed reviews.
func (req *request) nextOpenLink(id string) string {
	place := req.filter
	if place.state() != occ.ReviewOpen {
		return ""
	}
	list := req.openReviews(place, id)
	follows := func(r occ.Review) bool { return place.precedes(id, r.ID) }
	if i := slices.IndexFunc(list.Reviews, follows); i >= 0 {
		return place.Link("review", list.Reviews[i].ID)
	}

	// Go on to the next page. After the last page its cursor is empty, which is that of the first.
	if place.Cursor != list.Next {
		place.Cursor = list.Next
		list = req.openReviews(place, id)
	}
	if len(list.Reviews) == 0 {
		return ""
	}
	return place.Link("review", list.Reviews[0].ID)
}

// openReviews returns a page of the list without one review. If that fails, the page is empty:
// a review can be settled without a link to the next.
func (req *request) openReviews(place filter, exceptID string) occ.ReviewList {
	list, err := req.db.Reviews(req.ctx(), place.reviewQuery())
	if err != nil {
		req.logError(err)
		return occ.ReviewList{}
	}
	list.Reviews = slices.DeleteFunc(list.Reviews, func(r occ.Review) bool { return r.ID == exceptID })
	return list
}
