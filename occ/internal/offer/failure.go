package offer

import (
	"context"
	"errors"
	"log/slog"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A Failure is all that a caller may know of an error. The error's own text is not part of it,
// since that may name columns which the caller cannot see.
type Failure struct {
	// Code says what kind of failure it is. Each front end has a standard message for each code.
	Code string
	// Message replaces the standard message, if the error's text was written for the caller.
	Message string
	// Row is the row that a conflict or a violation is about, if that is known.
	Row ShownRow
	Details
}

// Details are the members that a failure's JSON has in every front end.
type Details struct {
	Violations []Violation `json:"violations,omitempty"`
	NextStates []string    `json:"next_states,omitempty"`

	ReviewID string   `json:"review_id,omitempty"`
	Rules    []string `json:"rules,omitempty"` // that held the write
	Reviewer string   `json:"reviewer,omitempty"`
	Reason   string   `json:"reason,omitempty"` // of a rejection
	// SentBack is the review before this one, if a reviewer sent the request back and it is held anew.
	SentBack *Review `json:"sent_back,omitempty"`
}

// A Violation is a broken rule. A rule's message is meant for the caller.
type Violation struct {
	Rule   string `json:"rule"`
	Detail string `json:"detail"`
}

// The codes of failures. Callers' programs depend on them.
const (
	CodeCancelled      = "cancelled"
	CodeConflict       = "conflict"
	CodeDuplicate      = "duplicate"
	CodeForbidden      = "forbidden"
	CodeInFlight       = "in_flight"
	CodeInternal       = "internal" // for an error that has no other
	CodeInvalid        = "invalid"
	CodeKeyReused      = "key_reused"
	CodeLeaseLost      = "lease_lost"
	CodeLocked         = "locked"
	CodeNeedsReview    = "needs_review"
	CodeNotFound       = "not_found"
	CodeNothingToClaim = "nothing_to_claim"
	CodeRejected       = "rejected"
	CodeReviewClosed   = "review_closed"
	CodeTimeout        = "timeout"
	CodeTooManyWaiters = "too_many_waiters"
	CodeUnauthorized   = "unauthorized"
	CodeUnknownOutcome = "unknown_outcome"
	CodeViolation      = "violation"
)

// errorCodes gives each error its code. An error can match several, and the first one counts.
var errorCodes = []struct {
	err  error
	code string
}{
	{ErrUnauthorized, CodeUnauthorized},
	{occ.ErrUnknownOutcome, CodeUnknownOutcome},
	{occ.ErrLeaseLost, CodeLeaseLost},
	{occ.ErrNothingToClaim, CodeNothingToClaim},
	{errTooManyWaiters, CodeTooManyWaiters},
	{occ.ErrViolation, CodeViolation},
	{occ.ErrNeedsReview, CodeNeedsReview},
	{occ.ErrConflict, CodeConflict},
	{occ.ErrInFlight, CodeInFlight},
	{occ.ErrLocked, CodeLocked},
	{occ.ErrReviewClosed, CodeReviewClosed},
	{occ.ErrNotFound, CodeNotFound},
	{occ.ErrKeyReused, CodeKeyReused},
	{occ.ErrDuplicate, CodeDuplicate},
	{occ.ErrForbidden, CodeForbidden},
	{occ.ErrInvalid, CodeInvalid},
	{context.DeadlineExceeded, CodeTimeout},
	{context.Canceled, CodeCancelled},
}

func codeOf(err error) string {
	for _, known := range errorCodes {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	return CodeInternal
}

// FailureOf returns what to tell a caller about an error.
func FailureOf(err error) Failure {
	if refusal, ok := errors.AsType[projection.InputError](err); ok {
		return Failure{Code: CodeInvalid, Message: string(refusal)}
	}
	f := Failure{Code: codeOf(err)}
	if e, ok := errors.AsType[*columnError](err); ok {
		f.Message = e.message
	}
	if e, ok := errors.AsType[*rowError](err); ok {
		f.Row = e.row
		f.NextStates = e.nextStates
	}
	if e, ok := errors.AsType[*occ.ViolationError](err); ok {
		for _, violation := range e.Violations {
			f.Violations = append(f.Violations, Violation{Rule: violation.Rule, Detail: violation.Err.Error()})
		}
	}
	if e, ok := errors.AsType[*violationsError](err); ok {
		f.Violations = e.shown
	}
	f.addReview(err)
	return f
}

// addReview adds what an error says about the write's review, if it has one.
func (f *Failure) addReview(err error) {
	if conflict, ok := errors.AsType[*occ.ConflictError](err); ok {
		f.ReviewID = conflict.ReviewID
	}
	if held, ok := errors.AsType[*occ.HeldError](err); ok {
		f.ReviewID = held.ReviewID
		f.Rules = held.Rules
		f.SentBack = showSentBack(held.SentBack)
	}
	if rejected, ok := errors.AsType[*occ.RejectedError](err); ok {
		f.Code = CodeRejected
		f.ReviewID = rejected.ReviewID
		f.Reviewer = rejected.Reviewer
		f.Reason = rejected.Reason
	}
}

// LogLevel says whether to log an error, and at which level. A failure of the service is always
// logged. So is [occ.ErrInvalid], for debugging: its text is kept from the caller, and may point at
// a mistake in the service's code. [occ.ErrForbidden] is a warning, since a grant may have been forgotten.
func LogLevel(err error, serviceFailed bool) (level slog.Level, log bool) {
	if serviceFailed {
		return slog.LevelError, true
	}
	if errors.Is(err, occ.ErrForbidden) {
		return slog.LevelWarn, true
	}
	return slog.LevelDebug, errors.Is(err, occ.ErrInvalid)
}
