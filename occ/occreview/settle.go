package occreview

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
)

const (
	// maxForm leaves room to name every column of the widest table.
	maxForm = 256 << 10
	// maxNote is as much of a rejection's reason as occ stores.
	maxNote = 4096
)

// A refusal says why a form did not settle its review.
type refusal struct {
	status        int
	Title, Advice string
	Rules         []brokenRule
	Note          string // what the reviewer typed, so that it is not lost
}

type brokenRule struct{ Name, Said string }

var rowMoved = refusal{
	status: http.StatusConflict, Title: "The row changed while you were looking",
	Advice: "Nothing was written. This is its new state: look again before you decide.",
}

func (x *exchange) settle(id string) {
	err := x.r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		x.refuse(http.StatusRequestEntityTooLarge, "This form is too large", "Nothing was changed. A form holds at most 256 KiB.")
		return
	}
	form := x.r.PostForm
	version, noVersion := strconv.ParseInt(form.Get("version"), 10, 64)
	var refused *refusal
	switch action := form.Get("action"); {
	case err == nil && action == "approve" && noVersion == nil:
		refused = x.approve(id, version, form)
	case err == nil && action == "reject":
		refused = x.reject(id, form.Get("reason"))
	default:
		x.refuse(http.StatusBadRequest, "This form is damaged", "Nothing was changed. Open the review, and settle it again.")
		return
	}
	if refused != nil {
		x.show(id, refused)
		return
	}
	// Not http.Redirect, which would resolve this against a path that has lost its prefix.
	x.w.Header().Set("Location", "?review="+url.QueryEscape(id))
	x.w.WriteHeader(http.StatusSeeOther)
}

func (x *exchange) approve(id string, version int64, form url.Values) *refusal {
	r, err := x.db.Review(x.r.Context(), id)
	switch {
	case err != nil:
		return x.explain(err, mask{})
	case r.State == occ.ReviewApproved && r.Reviewer == x.reviewer: // a double click
		return nil
	case r.State != occ.ReviewOpen:
		return x.explain(occ.ErrReviewClosed, mask{})
	case r.Version != version || gone(r):
		return &rowMoved
	}
	m := x.masks[r.Table]
	approval := occ.Approval{Reviewer: x.reviewer, Version: version}
	for _, c := range m.compare(r) {
		if c.Overwrites() && !slices.Contains(form["overwrite"], c.Name) || c.Unseen && !slices.Contains(form["unseen"], c.Name) {
			return &refusal{
				status: http.StatusUnprocessableEntity, Title: "Not approved yet",
				Advice: "Tick each box under “Approve” to agree to it, or reject the proposal.",
			}
		}
		if c.Overwrites() {
			approval.Overwrite = append(approval.Overwrite, c.Name)
		}
	}
	return x.explain(x.db.Approve(x.r.Context(), id, approval), m)
}

func (x *exchange) reject(id, reason string) *refusal {
	reason = strings.TrimSpace(strings.ReplaceAll(reason, "\r\n", "\n"))
	if reason == "" || len(reason) > maxNote {
		return &refusal{
			status: http.StatusUnprocessableEntity, Title: "Not rejected yet",
			Advice: "A rejection needs a reason, of at most 4,096 bytes.", Note: reason,
		}
	}
	refused := x.explain(x.db.Reject(x.r.Context(), id, x.reviewer, reason), mask{})
	if refused != nil {
		refused.Note = reason
	}
	return refused
}

// explain words an error for the reviewer. It shows no error's own text, which may name
// a hidden key, but only what rules have said.
func (x *exchange) explain(err error, m mask) *refusal {
	if err == nil {
		return nil
	}
	if broken, ok := errors.AsType[*occ.ViolationError](err); ok {
		refused := &refusal{
			status: http.StatusUnprocessableEntity, Title: "The table's rules refuse this write",
			Advice: "Nothing was written, and the review is still open.",
		}
		for _, v := range broken.Violations {
			rule := brokenRule{Name: v.Rule}
			if !m.reasons {
				rule.Said = v.Err.Error()
			}
			refused.Rules = append(refused.Rules, rule)
		}
		return refused
	}
	switch {
	case errors.Is(err, occ.ErrReviewClosed):
		return &refusal{status: http.StatusConflict, Title: "This review was already closed", Advice: "Your answer changed nothing."}
	case errors.Is(err, occ.ErrConflict), errors.Is(err, occ.ErrNotFound):
		return new(rowMoved)
	}
	x.report(err)
	switch {
	case errors.Is(err, occ.ErrUnknownOutcome):
		return &refusal{
			status: http.StatusServiceUnavailable, Title: "The database did not answer",
			Advice: "If the review is still open, settle it again. It cannot be applied twice.",
		}
	case errors.Is(err, occ.ErrInvalid):
		return &refusal{
			status: http.StatusUnprocessableEntity, Title: "This cannot be stored",
			Advice: "Nothing was written. A value may break one of the database's constraints: the service's log says which.",
		}
	}
	return &refusal{
		status: http.StatusInternalServerError, Title: "That did not work",
		Advice: "Nothing was written. Try again in a moment. The service's log says why.",
	}
}
