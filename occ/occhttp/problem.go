package occhttp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/view"
)

// A problem is the problem details of RFC 9457. Its type is about:blank, so its title
// is the status's, and programs tell problems apart by Code.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`

	Violations     []view.Violation `json:"violations,omitempty"`
	ReviewID       string           `json:"review_id,omitempty"`
	OriginalStatus int              `json:"original_status,omitempty"`
}

func newProblem(status int, code, detail string) *problem {
	return &problem{Status: status, Code: code, Detail: detail}
}

func (p *problem) Error() string { return "occhttp: " + p.Code }

var (
	errUnauthorized = newProblem(http.StatusUnauthorized, "unauthorized", "The service does not know who you are. Send credentials that it accepts.")
	errKeyRequired  = newProblem(http.StatusBadRequest, "key_required", "Send an Idempotency-Key, such as a random UUID, and the same one with each retry.")
	errBadKey       = newProblem(http.StatusBadRequest, "bad_header", "Send one Idempotency-Key of 1 to 255 printable ASCII characters, quoted or bare.")
	errBodyCut      = newProblem(http.StatusBadRequest, "bad_body", "The body did not arrive whole. Send the request again.")

	errNoPrecondition = newProblem(http.StatusPreconditionRequired, "precondition_required", "Send If-Match with the ETag of the version that you read.")
	errPrecondition   = newProblem(http.StatusPreconditionFailed, "precondition_failed",
		"The resource is not at a version that the request allows. Read it and decide again. A weak tag never satisfies If-Match.")

	errInternal = newProblem(http.StatusInternalServerError, "internal", "The service failed. Its log says why.")
)

func badTags(header string) error {
	return newProblem(http.StatusBadRequest, "bad_header",
		fmt.Sprintf(`%s must be * or a list of entity tags in double quotes, such as "3", of at most %d bytes.`, header, maxHeader))
}

// problems maps errors to answers, and the first that matches wins. The words are
// fixed, since an error's own may name columns that the caller cannot see.
var problems = []struct {
	err error
	*problem
}{
	{occ.ErrUnknownOutcome, newProblem(http.StatusInternalServerError, "unknown_outcome",
		"The write may or may not have been made. Send it again with the same Idempotency-Key, or read the resource to find out.")},
	{occ.ErrViolation, newProblem(http.StatusUnprocessableEntity, "violation", "The change breaks a rule, and was not made.")},
	{occ.ErrNeedsReview, newProblem(http.StatusConflict, "needs_review", "The resource kept changing, so the proposal waits for a person.")},
	{occ.ErrConflict, newProblem(http.StatusConflict, "conflict", "The resource changed meanwhile. Read it and decide again.")},
	{occ.ErrInFlight, newProblem(http.StatusConflict, "in_flight", "Another request holds this Idempotency-Key. Send it again in a moment.")},
	{occ.ErrLocked, newProblem(http.StatusConflict, "locked", "The resource is locked. Send the request again in a moment.")},
	{occ.ErrReviewClosed, newProblem(http.StatusConflict, "review_closed", "The review has been settled, or has expired.")},
	{occ.ErrNotFound, newProblem(http.StatusNotFound, "not_found", "There is no such resource.")},
	{occ.ErrKeyReused, newProblem(http.StatusUnprocessableEntity, "key_reused",
		"This Idempotency-Key came before with another method, URL, body, Content-Type or precondition. Give each request a key of its own.")},
	{occ.ErrInvalid, newProblem(http.StatusUnprocessableEntity, "invalid", "A value is out of bounds, does not fit its column, or breaks a constraint.")},
	{context.DeadlineExceeded, newProblem(http.StatusServiceUnavailable, "timeout", "The request ran out of time. Send it again.")},
	{context.Canceled, newProblem(http.StatusServiceUnavailable, "cancelled", "The request was cancelled. Send it again.")},
}

func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[view.InputError](err); ok {
		return newProblem(http.StatusUnprocessableEntity, "invalid", string(refusal))
	}
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("The body may have at most %d bytes.", e.Limit))
	}
	for _, row := range problems {
		if errors.Is(err, row.err) {
			return row.problem
		}
	}
	return errInternal
}

// WriteError answers a request with the problem details (RFC 9457) of an error from
// occ or from this package. Any other error is a 500, which is logged. Of the error's
// own words, only what a rule said goes to the client.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	p := *problemOf(err)
	p.Type, p.Title, p.Violations = "about:blank", http.StatusText(p.Status), view.Violations(err)
	if conflict, ok := errors.AsType[*occ.ConflictError](err); ok {
		p.ReviewID = conflict.ReviewID
	}
	if p.Status >= http.StatusInternalServerError && p.Code != "cancelled" {
		// The pattern and not the path, which holds a row's key.
		cmp.Or(passageOf(r).logger, slog.Default()).ErrorContext(r.Context(), "occhttp: request failed",
			"method", r.Method, "pattern", r.Pattern, "error", err)
	}

	h := w.Header()
	h.Del("Content-Length")
	h.Del("ETag")
	h.Set("Content-Type", "application/problem+json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	if p.Code == "in_flight" || p.Code == "locked" {
		h.Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // it fails only if the client has left
}
