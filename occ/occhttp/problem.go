package occhttp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/offer"
)

// A problem is the problem details of RFC 9457. Its type is about:blank, so its title
// is the status's, and programs tell problems apart by Code.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`

	Version *apijson.Int64 `json:"version,omitempty"` // of the row that a conflict or a violation is about
	offer.Details
	ReviewURL      string `json:"review_url,omitempty"`
	OriginalStatus int    `json:"original_status,omitempty"`
}

// The codes of the problems that only HTTP has. The others are those of [offer.Failure].
const (
	codeBadBody              = "bad_body"
	codeBadHeader            = "bad_header"
	codeKeyRequired          = "key_required"
	codeMethodNotAllowed     = "method_not_allowed"
	codePreconditionFailed   = "precondition_failed"
	codePreconditionRequired = "precondition_required"
	codeResponseNotStored    = "response_not_stored"
	codeTooLarge             = "too_large"
	codeUnsupportedMediaType = "unsupported_media_type"
)

// newProblem returns a problem with one of the codes in [standardProblems]. An empty detail stands
// for the standard one.
func newProblem(code, detail string) *problem {
	standard := standardProblems[code]
	return &problem{Status: standard.status, Code: code, Detail: cmp.Or(detail, standard.detail)}
}

func (p *problem) Error() string { return "occhttp: " + p.Code }

var (
	errKeyRequired    = newProblem(codeKeyRequired, "")
	errBadKey         = newProblem(codeBadHeader, "Send one Idempotency-Key of 1 to 255 printable ASCII characters, quoted or bare.")
	errBodyIncomplete = newProblem(codeBadBody, "The body did not arrive whole. Send the request again.")

	errNoPrecondition     = newProblem(codePreconditionRequired, "")
	errPreconditionFailed = newProblem(codePreconditionFailed, "")
)

func badTags(header string) error {
	return newProblem(codeBadHeader,
		fmt.Sprintf(`%s must be * or a list of entity tags in double quotes, such as "3", of at most %d bytes.`, header, maxHeader))
}

// standardProblems has the status and the standard message for each code. The OpenAPI document
// lists them from here.
var standardProblems = map[string]struct {
	status int
	detail string
}{
	codeBadHeader:            {http.StatusBadRequest, "A header is malformed, or does not apply to this request."},
	codeBadBody:              {http.StatusBadRequest, "The body is not one JSON object, or did not arrive whole."},
	codeKeyRequired:          {http.StatusBadRequest, "Send an Idempotency-Key, such as a random UUID, and the same one with each retry."},
	codeMethodNotAllowed:     {http.StatusMethodNotAllowed, "The resource does not take this method."},
	codeResponseNotStored:    {http.StatusGone, "This request was carried out before, but the response was too large to keep, or has been erased."},
	codePreconditionFailed:   {http.StatusPreconditionFailed, "The resource is not at a version that the request allows. Read it and decide again."},
	codeTooLarge:             {http.StatusRequestEntityTooLarge, "The body is too large."},
	codeUnsupportedMediaType: {http.StatusUnsupportedMediaType, "Send the body with a Content-Type of JSON."},
	codePreconditionRequired: {http.StatusPreconditionRequired, "Send If-Match with the ETag of the version that you read."},

	offer.CodeUnauthorized:   {http.StatusUnauthorized, "The service does not know who you are. Send credentials that it accepts."},
	offer.CodeForbidden:      {http.StatusForbidden, "You are not permitted to do this, and nothing was written."},
	offer.CodeNotFound:       {http.StatusNotFound, "There is no such resource."},
	offer.CodeConflict:       {http.StatusConflict, "The resource changed meanwhile. Read it and decide again."},
	offer.CodeDuplicate:      {http.StatusConflict, "A resource with this key, or with one of these unique values, exists already."},
	offer.CodeInFlight:       {http.StatusConflict, "Another request holds this Idempotency-Key. Send it again in a moment."},
	offer.CodeLocked:         {http.StatusConflict, "The resource is locked. Send the request again in a moment."},
	offer.CodeLeaseLost:      {http.StatusConflict, "The lease has ended, or is not yours, so nothing was written. Stop this work, and claim again with a new key."},
	offer.CodeNothingToClaim: {http.StatusConflict, "There is nothing to claim. Ask again, with wait to be answered as soon as there is."},
	offer.CodeNeedsReview:    {http.StatusConflict, "Nothing has been written yet: the change waits for a person to approve it."},
	offer.CodeRejected:       {http.StatusConflict, "A person has rejected this change, and nothing was written."},
	offer.CodeReviewClosed:   {http.StatusConflict, "The review has been settled, or has expired."},
	offer.CodeViolation:      {http.StatusUnprocessableEntity, "The change breaks a rule, and was not made."},
	offer.CodeInvalid:        {http.StatusUnprocessableEntity, "A value is out of bounds, does not fit its column, or breaks a constraint."},
	offer.CodeKeyReused: {http.StatusUnprocessableEntity,
		"This Idempotency-Key came before with another method, URL, body, Content-Type or precondition. Give each request a key of its own."},
	offer.CodeTooManyWaiters: {http.StatusTooManyRequests, "Too many requests are waiting, of yours or in all. Send this one again in a moment."},
	offer.CodeInternal:       {http.StatusInternalServerError, "The service failed. Its log says why."},
	offer.CodeUnknownOutcome: {http.StatusInternalServerError,
		"The write may or may not have been made. Send it again with the same Idempotency-Key, or read the resource to find out."},
	offer.CodeTimeout:   {http.StatusServiceUnavailable, "The request ran out of time. Send it again."},
	offer.CodeCancelled: {http.StatusServiceUnavailable, "The request was cancelled. Send it again."},
}

// problemOf returns the body of the answer to an error.
func problemOf(err error) problem {
	failure := offer.FailureOf(err)
	p := statusAndMessageOf(err, failure)
	p.Type = "about:blank"
	p.Title = http.StatusText(p.Status)
	p.Details = failure.Details
	p.Version = failure.Row.Version
	return p
}

func statusAndMessageOf(err error, failure offer.Failure) problem {
	if own, ok := errors.AsType[*problem](err); ok {
		return *own
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return *newProblem(codeTooLarge, fmt.Sprintf("The body may have at most %d bytes.", tooLarge.Limit))
	}
	if errors.Is(err, occ.ErrErased) {
		return *newProblem(codeResponseNotStored, "This request was carried out before, and its response has been erased. Do not send it again.")
	}
	return *newProblem(failure.Code, failure.Message)
}

// WriteError answers a request with the problem details (RFC 9457) of an error from
// occ or from this package. Any other error is a 500, which is logged. Of the error's
// own words, only what a rule or [occoffer.Refuse] said goes to the client.
func WriteError(w http.ResponseWriter, r *http.Request, err error) { writeError(w, r, err, "") }

// writeError is [WriteError] for a route that serves its reviews under reviewsPath, if that is not empty.
func writeError(w http.ResponseWriter, r *http.Request, err error, reviewsPath string) {
	p := problemOf(err)
	if p.Code == offer.CodeNeedsReview && p.ReviewID != "" {
		p.addHowToWait(r, reviewsPath)
	}
	logError(r, err, p)

	h := w.Header()
	h.Del("Content-Length")
	h.Del("ETag")
	h.Set("Content-Type", problemType)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	switch p.Code {
	case offer.CodeInFlight, offer.CodeLocked, offer.CodeTooManyWaiters:
		h.Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // it fails only if the client has left
}

// addHowToWait tells the client of a held write how to learn the reviewer's answer.
func (p *problem) addHowToWait(r *http.Request, reviewsPath string) {
	if p.SentBack != nil {
		p.Detail += " A reviewer sent it back before, and sent_back says why."
	}
	switch {
	case reviewsPath != "":
		p.ReviewURL = reviewsPath + p.ReviewID
		p.Detail += " GET review_url, which waits for the answer."
	case stateOf(r).idempotencyKey != "":
		p.Detail += " Send the same request later, with the same Idempotency-Key, for the answer."
	}
}

func logError(r *http.Request, err error, p problem) {
	serviceFailed := p.Status >= http.StatusInternalServerError && p.Code != offer.CodeCancelled
	level, shouldLog := offer.LogLevel(err, serviceFailed)
	if !shouldLog {
		return
	}
	logger := cmp.Or(stateOf(r).logger, slog.Default())
	// The pattern is logged in the place of the path, which holds a row's key.
	logger.Log(r.Context(), level, "occhttp: request failed", "method", r.Method, "pattern", r.Pattern, "error", err)
}
