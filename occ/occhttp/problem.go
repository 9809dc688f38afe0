package occhttp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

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

	Version *int64 `json:"version,omitempty"` // of the row that was met
	offer.Facts
	ReviewURL      string `json:"review_url,omitempty"`
	OriginalStatus int    `json:"original_status,omitempty"`
}

func newProblem(status int, code, detail string) *problem {
	return &problem{Status: status, Code: code, Detail: detail}
}

func (p *problem) Error() string { return "occhttp: " + p.Code }

var (
	errKeyRequired = newProblem(http.StatusBadRequest, "key_required", "Send an Idempotency-Key, such as a random UUID, and the same one with each retry.")
	errBadKey      = newProblem(http.StatusBadRequest, "bad_header", "Send one Idempotency-Key of 1 to 255 printable ASCII characters, quoted or bare.")
	errBodyCut     = newProblem(http.StatusBadRequest, "bad_body", "The body did not arrive whole. Send the request again.")

	errNoPrecondition = newProblem(http.StatusPreconditionRequired, "precondition_required", "Send If-Match with the ETag of the version that you read.")
	errPrecondition   = newProblem(http.StatusPreconditionFailed, "precondition_failed",
		"The resource is not at a version that the request allows. Read it and decide again. A weak tag never satisfies If-Match.")
)

func badTags(header string) error {
	return newProblem(http.StatusBadRequest, "bad_header",
		fmt.Sprintf(`%s must be * or a list of entity tags in double quotes, such as "3", of at most %d bytes.`, header, maxHeader))
}

// answers has the status and the words for each code of [offer.Failure].
var answers = map[string]struct {
	status int
	detail string
}{
	"unauthorized":     {http.StatusUnauthorized, "The service does not know who you are. Send credentials that it accepts."},
	"not_found":        {http.StatusNotFound, "There is no such resource."},
	"conflict":         {http.StatusConflict, "The resource changed meanwhile. Read it and decide again."},
	"duplicate":        {http.StatusConflict, "A resource with this key, or with one of these unique values, exists already."},
	"in_flight":        {http.StatusConflict, "Another request holds this Idempotency-Key. Send it again in a moment."},
	"locked":           {http.StatusConflict, "The resource is locked. Send the request again in a moment."},
	"lease_lost":       {http.StatusConflict, "The lease has ended, or is not yours, so nothing was written. Stop this work, and claim again with a new key."},
	"nothing_to_claim": {http.StatusConflict, "There is nothing to claim. Ask again, with wait to be answered as soon as there is."},
	"needs_review":     {http.StatusConflict, "Nothing has been written yet: the change waits for a person to approve it."},
	"rejected":         {http.StatusConflict, "A person has rejected this change, and nothing was written."},
	"review_closed":    {http.StatusConflict, "The review has been settled, or has expired."},
	"violation":        {http.StatusUnprocessableEntity, "The change breaks a rule, and was not made."},
	"invalid":          {http.StatusUnprocessableEntity, "A value is out of bounds, does not fit its column, or breaks a constraint."},
	"key_reused": {http.StatusUnprocessableEntity,
		"This Idempotency-Key came before with another method, URL, body, Content-Type or precondition. Give each request a key of its own."},
	"too_many_waiters": {http.StatusTooManyRequests, "Too many requests are waiting, of yours or in all. Send this one again in a moment."},
	offer.Internal:     {http.StatusInternalServerError, "The service failed. Its log says why."},
	"unknown_outcome": {http.StatusInternalServerError,
		"The write may or may not have been made. Send it again with the same Idempotency-Key, or read the resource to find out."},
	"timeout":   {http.StatusServiceUnavailable, "The request ran out of time. Send it again."},
	"cancelled": {http.StatusServiceUnavailable, "The request was cancelled. Send it again."},
}

func problemOf(err error) problem {
	f := offer.Explain(err)
	p := *newProblem(answers[f.Code].status, f.Code, cmp.Or(f.Message, answers[f.Code].detail))
	if own, ok := errors.AsType[*problem](err); ok {
		p = *own
	} else if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		p = *newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("The body may have at most %d bytes.", e.Limit))
	}
	p.Type, p.Title, p.Facts, p.Version = "about:blank", http.StatusText(p.Status), f.Facts, f.State.Version
	return p
}

// WriteError answers a request with the problem details (RFC 9457) of an error from
// occ or from this package. Any other error is a 500, which is logged. Of the error's
// own words, only what a rule or [occoffer.Refuse] said goes to the client.
func WriteError(w http.ResponseWriter, r *http.Request, err error) { writeError(w, r, err, "") }

// writeError is told the path under which the request's reviews are served, if they are.
func writeError(w http.ResponseWriter, r *http.Request, err error, reviews string) {
	p := problemOf(err)
	switch {
	case p.Code != "needs_review" || p.ReviewID == "":
	case reviews != "":
		p.ReviewURL = reviews + p.ReviewID
		p.Detail += " GET review_url, which waits for the answer."
	case passageOf(r).key != "":
		p.Detail += " Send the same request later, with the same Idempotency-Key, for the answer."
	}
	if level, ok := offer.LogLevel(err, p.Status >= http.StatusInternalServerError && p.Code != "cancelled"); ok {
		// The pattern and not the path, which holds a row's key.
		cmp.Or(passageOf(r).logger, slog.Default()).Log(r.Context(), level, "occhttp: request failed",
			"method", r.Method, "pattern", r.Pattern, "error", err)
	}

	h := w.Header()
	h.Del("Content-Length")
	h.Del("ETag")
	h.Set("Content-Type", "application/problem+json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	if p.Code == "in_flight" || p.Code == "locked" || p.Status == http.StatusTooManyRequests {
		h.Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // it fails only if the client has left
}
