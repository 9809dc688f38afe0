package occreview

import (
	"context"
	"errors"
	"net/http"
	"net/url"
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

// postReview handles the form of one review. It answers with a redirect: a browser would keep
// any other answer in its history, and send the form again on a reload.
func (req *request) postReview(id string) {
	form, why := req.parseForm()
	f := flash{Draft: noteOf(form), Typed: typedInputOf(form)}
	if why == notRefused && form.Get("action") == "preview" {
		req.preview(id, f)
		return
	}
	if why == notRefused {
		why = req.settle(id, form, &f)
	}
	if why == notRefused || why == refusedClosed {
		req.deleteFlashes(id)
		f = flash{}
	}
	req.redirectToReview(id, why, f)
}

// settle approves, sends back or rejects a review, as its form asks.
func (req *request) settle(id string, form url.Values, f *flash) refusal {
	if form.Get("action") == "approve" {
		return req.approve(id, form, f)
	}
	decline, ok := req.declineFunc(form)
	if !ok {
		return refusedDamagedForm
	}
	problem := checkReason(f.Draft)
	if problem == notRefused {
		return req.refusalFor(decline(req.ctx(), id, req.reviewer, f.Draft))
	}

	r, _ := req.readReview(req.ctx(), id) // with an error, it still gives the state if it could read that
	if r.ID != "" && r.State != occ.ReviewOpen {
		return refusedClosed // there is no point in asking for a better reason
	}
	f.Typed = req.masks.changedFields(r, f.Typed)
	return problem
}

// A declineFunc closes a review without writing its proposal.
type declineFunc func(ctx context.Context, id, reviewer, reason string) error

// declineFunc returns the method for the button that was pressed, if that declines.
func (req *request) declineFunc(form url.Values) (declineFunc, bool) {
	switch form.Get("action") {
	case "reject":
		return req.db.Reject, true
	case "send-back":
		return req.db.SendBack, true
	}
	return nil, false
}

// preview answers the button that asks for the preview of an edit. It changes nothing.
func (req *request) preview(id string, f flash) {
	r, _ := req.readReview(req.ctx(), id) // the next page reports any error
	f.Typed = req.masks.changedFields(r, f.Typed)
	f.Recipient = req.recipient(id)
	if !f.fits() {
		// This answer is no redirect, but it does no harm if a reload sends the form again.
		req.showReview(id, feedback{flash: f, hasEdit: f.Typed != nil})
		return
	}
	req.redirectToReview(id, notRefused, f)
}

func (req *request) redirectToReview(id string, why refusal, f flash) {
	self := reviewURL{filter: req.filter, id: id, flashID: req.setFlash(id, f), hasEdit: f.Typed != nil}
	req.redirect(self.Link("refused", string(why)))
}

// redirect sends the browser to another query of the page. http.Redirect would resolve
// that against the request's path, which may have lost its prefix.
func (req *request) redirect(query string) {
	req.w.Header().Set("Location", query)
	req.w.WriteHeader(http.StatusSeeOther)
}

// parseForm returns the form in the request's body, and refuses one that cannot be acted on.
// Even then it returns what it could read, so that a draft is not lost.
func (req *request) parseForm() (url.Values, refusal) {
	err := req.http.ParseForm()
	form := req.http.PostForm
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return form, refusedLargeForm
	}
	if !isStorableName(req.reviewer) {
		req.logError(errors.New("the name from Config.Authorize must be at most 255 bytes of UTF-8, with no NUL"))
		return form, refusedBadName
	}
	if err != nil {
		return form, refusedDamagedForm
	}
	return form, notRefused
}

// noteOf returns the note of an approval, or the reason for declining: they share a field.
func noteOf(form url.Values) string { return strings.TrimSpace(withUnixNewlines(form.Get("reason"))) }

// withUnixNewlines undoes what a browser does to the newlines in a textarea.
func withUnixNewlines(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func isStorableName(reviewer string) bool {
	return len(reviewer) <= maxReviewerBytes && utf8.ValidString(reviewer) && !strings.ContainsRune(reviewer, 0)
}

func checkReason(reason string) refusal {
	switch {
	case dbformat.IsBlank(reason):
		return refusedNoReason
	case len(reason) > maxNoteBytes:
		return refusedLongNote
	}
	return notRefused
}

// refusalFor classifies an error of occ's, and logs it if it is not routine. The reviewer
// never sees its text, which may name a hidden key.
func (req *request) refusalFor(err error) refusal {
	if _, ok := errors.AsType[*occ.PreviewChangedError](err); ok {
		return refusedNewPreview
	}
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
