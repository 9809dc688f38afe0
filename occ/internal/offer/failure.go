package offer

import (
	"context"
	"errors"
	"log/slog"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A Failure is all that a caller may know of an error. An error's own words stay
// behind, since they may name columns that the caller cannot see.
type Failure struct {
	// Code tells failures apart. Each front end has its words for each.
	Code string
	// Message is set if the error's words were written for the caller.
	Message string
	// State is the row that a conflict or a violation is about, if it is known.
	State State
	Facts
}

// Facts are the members that a failure has in every front end.
type Facts struct {
	Violations []Violation `json:"violations,omitempty"`
	NextStates []string    `json:"next_states,omitempty"`

	ReviewID string   `json:"review_id,omitempty"`
	Rules    []string `json:"rules,omitempty"` // that held the write
	Reviewer string   `json:"reviewer,omitempty"`
	Reason   string   `json:"reason,omitempty"` // of a rejection
}

// A Violation is a broken rule. A rule's words are meant for the caller.
type Violation struct {
	Rule   string `json:"rule"`
	Detail string `json:"detail"`
}

// Internal is the code of an error that has no other.
const Internal = "internal"

// codes is in order, and the first that matches wins.
var codes = []struct {
	err  error
	code string
}{
	{ErrUnauthorized, "unauthorized"},
	{occ.ErrUnknownOutcome, "unknown_outcome"},
	{occ.ErrLeaseLost, "lease_lost"},
	{occ.ErrNothingToClaim, "nothing_to_claim"},
	{errTooManyWaiters, "too_many_waiters"},
	{occ.ErrViolation, "violation"},
	{occ.ErrNeedsReview, "needs_review"},
	{occ.ErrConflict, "conflict"},
	{occ.ErrInFlight, "in_flight"},
	{occ.ErrLocked, "locked"},
	{occ.ErrReviewClosed, "review_closed"},
	{occ.ErrNotFound, "not_found"},
	{occ.ErrKeyReused, "key_reused"},
	{occ.ErrDuplicate, "duplicate"},
	{occ.ErrInvalid, "invalid"},
	{context.DeadlineExceeded, "timeout"},
	{context.Canceled, "cancelled"},
}

// LogLevel says whether to log an error, and how. The caller is told only that a value is
// invalid, so occ's own words, which may point at the service's code, go to the log.
func LogLevel(err error, servicesFault bool) (slog.Level, bool) {
	if servicesFault {
		return slog.LevelError, true
	}
	return slog.LevelDebug, errors.Is(err, occ.ErrInvalid)
}

// Explain returns what to tell a caller of an error.
func Explain(err error) Failure {
	if refusal, ok := errors.AsType[projection.InputError](err); ok {
		return Failure{Code: "invalid", Message: string(refusal)}
	}
	f := Failure{Code: Internal}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			f.Code = c.code
			break
		}
	}
	if e, ok := errors.AsType[*columnError](err); ok {
		f.Message = e.message
	}
	if e, ok := errors.AsType[*rowError](err); ok {
		f.State, f.NextStates = e.state, e.next
	}
	if e, ok := errors.AsType[*occ.ViolationError](err); ok {
		for _, v := range e.Violations {
			f.Violations = append(f.Violations, Violation{v.Rule, v.Err.Error()})
		}
	}
	if e, ok := errors.AsType[*occ.ConflictError](err); ok {
		f.ReviewID = e.ReviewID
	}
	if e, ok := errors.AsType[*occ.HeldError](err); ok {
		f.ReviewID, f.Rules = e.ReviewID, e.Rules
	}
	if e, ok := errors.AsType[*occ.RejectedError](err); ok {
		f.Code, f.ReviewID, f.Reviewer, f.Reason = "rejected", e.ReviewID, e.Reviewer, e.Reason
	}
	return f
}
