package occreview

import (
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/dbformat"
)

const (
	// maxFormBytes limits the body of a POST. It leaves room to name every column of the widest table.
	maxFormBytes = 256 << 10
	// maxNoteBytes and maxReviewerBytes are as much as occ stores of a reviewer's note and ID.
	maxNoteBytes     = 4096
	maxReviewerBytes = 255
)

// postReview handles the form of one review. It always answers with a redirect: a browser
// would keep any other answer in its history, and send the form again on a reload.
func (req *request) postReview(id string) {
	var f flash
	why := req.applyForm(id, &f)
	if why == notRefused || why == refusedClosed {
		f = flash{}
	}
	req.setFlash(id, f)
	req.redirect(req.filter.Link("review", id, "refused", string(why)))
}

// redirect sends the browser to another query of the page. http.Redirect would resolve
// that against the request's path, which may have lost its prefix.
func (req *request) redirect(query string) {
	req.w.Header().Set("Location", query)
	req.w.WriteHeader(http.StatusSeeOther)
}

// applyForm does what a review's form asks. It puts in the flash what the next page needs if
// the form is refused.
func (req *request) applyForm(id string, f *flash) refusal {
	parseErr := req.http.ParseForm()
	if _, ok := errors.AsType[*http.MaxBytesError](parseErr); ok {
		return refusedLargeForm
	}
	form := req.http.PostForm
	f.Draft = strings.TrimSpace(strings.ReplaceAll(form.Get("reason"), "\r\n", "\n"))
	if !isStorableName(req.reviewer) {
		req.logError(errors.New("the name from Config.Authorize must be at most 255 bytes of UTF-8, with no NUL"))
		return refusedBadName
	}
	if parseErr != nil {
		return refusedDamagedForm
	}
	switch form.Get("action") {
	case "approve":
		return req.approve(id, form, f)
	case "reject":
		return req.reject(id, f.Draft)
	}
	return refusedDamagedForm
}

func isStorableName(reviewer string) bool {
	return len(reviewer) <= maxReviewerBytes && utf8.ValidString(reviewer) && !strings.ContainsRune(reviewer, 0)
}

func (req *request) reject(id, reason string) refusal {
	problem := checkReason(reason)
	if problem == notRefused {
		return req.refusalFor(req.db.Reject(req.ctx(), id, req.reviewer, reason))
	}
	if req.isClosed(id) { // then there is no point in asking for a better reason
		return refusedClosed
	}
	return problem
}

func checkReason(reason string) refusal {
	switch {
	case dbformat.IsBlank(reason):
		return refusedNoReason
	case len(reason) > maxNoteBytes:
		return refusedLongReason
	}
	return notRefused
}

// isClosed reports whether a review is known to be closed.
func (req *request) isClosed(id string) bool {
	r, _ := req.db.Review(req.ctx(), id) // with an error, it still gives the state if it could read that
	return r.ID != "" && r.State != occ.ReviewOpen
}

// refusalFor classifies an error of occ's, and logs it if it is not routine. The reviewer
// never sees its text, which may name a hidden key.
func (req *request) refusalFor(err error) refusal {
	switch {
	case err == nil:
		return notRefused
	case errors.Is(err, occ.ErrReviewClosed):
		return refusedClosed
	case errors.Is(err, occ.ErrConflict), errors.Is(err, occ.ErrNotFound):
		return refusedRowMoved
	}
	req.logError(err)
	switch {
	case errors.Is(err, occ.ErrUnknownOutcome):
		return refusedInDoubt
	case errors.Is(err, occ.ErrInvalid):
		return refusedUnstorable
	}
	return refusedFailed
}
