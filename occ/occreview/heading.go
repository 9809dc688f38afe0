package occreview

import (
	"time"

	"github.com/occkit/occkit/occ"
)

// A heading is an [occ.Review] without its rows, and with the masks applied. Both the list
// and the page of a review show it.
type heading struct {
	rowName
	ID                       string
	State                    occ.ReviewState
	Tenant                   string // empty if it is the reviewer's
	Actor                    occ.Actor
	Held, Override           bool
	Rules                    []string
	Attempts                 int
	Created, Expires, Closed time.Time
	Reviewer, Note, Reason   string
	ReasonHidden             bool
	Action                   string   // empty for a review of values
	Edits                    []change // what a reviewer has changed in the action's input
}

// Work reports whether the review is of a unit of work, and so may have many rows.
func (h heading) Work() bool { return h.Op == occ.OpWork }

// heading prepares a review's heading. hasAllRows is withAllRows or withSomeRows.
func (req *request) heading(r occ.Review, hasAllRows bool) heading {
	h := heading{
		rowName:  req.masks.rowName(r.Table, r.Key, r.Op),
		ID:       r.ID,
		State:    r.State,
		Actor:    r.Actor,
		Held:     r.Held,
		Override: r.Override,
		Rules:    r.Rules,
		Attempts: r.Attempts,
		Created:  r.Created,
		Expires:  r.Expires,
		Closed:   r.Closed,
		Reviewer: r.Reviewer,
		Note:     r.Note,
		Action:   r.Action,
		Edits:    req.masks.edits(r.Action, r.Edits),
	}
	if r.Tenant != occ.TenantFrom(req.ctx()) {
		h.Tenant = r.Tenant
	}
	if req.masks.hideReasonsOf(r, hasAllRows) {
		h.ReasonHidden = r.Reason != ""
	} else {
		h.Reason = r.Reason
	}
	return h
}
