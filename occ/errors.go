package occ

import (
	"errors"
	"fmt"
)

// The errors to test for with [errors.Is]. Only after ErrUnknownOutcome may the
// write have happened. An error from a function of yours is returned as it is.
//
// No other error's text shows the value of a column, or a key other than an integer.
var (
	// ErrConflict means that the row changed while it was being decided on. The
	// error is usually a [*ConflictError].
	ErrConflict = errors.New("occ: conflict")
	// ErrNeedsReview comes with ErrConflict when the proposal has been stored for a
	// person. [ConflictError.ReviewID] says where.
	ErrNeedsReview = errors.New("occ: needs review")
	// ErrNotFound means that there is no such row or review.
	ErrNotFound = errors.New("occ: not found")
	// ErrViolation means that the write broke a rule. The error is a [*ViolationError].
	ErrViolation = errors.New("occ: violation")
	// ErrKeyReused means that an idempotency key was used before for another
	// request, actor, row or operation.
	ErrKeyReused = errors.New("occ: idempotency key reused")
	// ErrUnknownOutcome means that the reply to a commit was lost, and the call could
	// not find out what happened. With an idempotency key, it is safe to send again.
	ErrUnknownOutcome = errors.New("occ: unknown outcome")
	// ErrLocked means that a lock was not to be had in time.
	ErrLocked = errors.New("occ: locked")
	// ErrInvalid means that the call can never succeed as it is: an argument is out
	// of bounds, or a value does not fit its column or breaks a constraint.
	ErrInvalid = errors.New("occ: invalid")
	// ErrReviewClosed means that a review has already been settled, or has expired.
	ErrReviewClosed = errors.New("occ: review closed")
	// ErrInFlight means that another run of [DB.Once] holds the key.
	ErrInFlight = errors.New("occ: request in flight")
)

// A kindError is one of the errors above, in words that fit the case.
type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return "occ: " + e.text }
func (e *kindError) Unwrap() error { return e.kind }

func failure(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return failure(ErrInvalid, format, args...) }
