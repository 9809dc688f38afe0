package occ

import "github.com/occkit/occkit/occ/internal/failure"

// The errors to test for with [errors.Is]. Only after ErrUnknownOutcome may the
// write have happened. An error from a function of yours is returned as it is.
//
// No error of occ's own shows the value of a column, or a key other than an integer.
var (
	// ErrConflict means that the row changed while it was being decided on. The
	// error is usually a [*ConflictError].
	ErrConflict = failure.ErrConflict
	// ErrNeedsReview means that the write has been stored for a person. The error is a
	// [*HeldError] or, if the write kept losing, a [*ConflictError].
	ErrNeedsReview = failure.ErrNeedsReview
	// ErrNotFound means that there is no such row or review, for this tenant. It matches
	// sql.ErrNoRows and pgx.ErrNoRows too, for code that was written for sqlc's own queries.
	ErrNotFound = failure.ErrNotFound
	// ErrViolation means that the write broke a rule. The error is a [*ViolationError].
	ErrViolation = failure.ErrViolation
	// ErrKeyReused means that an idempotency key was used before for another
	// request, actor, row or operation.
	ErrKeyReused = failure.ErrKeyReused
	// ErrUnknownOutcome means that the reply to a commit was lost, and the call could
	// not find out what happened. With an idempotency key, it is safe to send again.
	ErrUnknownOutcome = failure.ErrUnknownOutcome
	// ErrLocked means that a lock was not to be had in time.
	ErrLocked = failure.ErrLocked
	// ErrInvalid means that the call can never succeed as it is: an argument is out
	// of bounds, or a value does not fit its column or breaks a constraint.
	ErrInvalid = failure.ErrInvalid
	// ErrDuplicate means that another row has the key or a unique value. It matches
	// ErrInvalid too.
	ErrDuplicate = failure.ErrDuplicate
	// ErrForbidden means that PostgreSQL does not permit the call to its role: by row security,
	// for want of a grant on a table of yours, or by a trigger that raises insufficient_privilege.
	ErrForbidden = failure.ErrForbidden
	// ErrReviewClosed means that a review has already been settled, or has expired.
	ErrReviewClosed = failure.ErrReviewClosed
	// ErrInFlight means that another run of [DB.Once] holds the key.
	ErrInFlight = failure.ErrInFlight
	// ErrNothingToClaim means that [Table.Claim] found no candidate that nobody holds.
	ErrNothingToClaim = failure.ErrNothingToClaim
	// ErrLeaseLost means that the lease under which a write was made has ended, or has another holder.
	ErrLeaseLost = failure.ErrLeaseLost
	// ErrErased means that a request of [DB.Once] has run before, and that [Table.EraseRecords] has
	// erased its answer.
	ErrErased = failure.ErrErased
	// ErrUnknownHistory means that [Table.At] cannot tell what a row was, or that [Table.EraseRecords]
	// cannot find all of its records.
	ErrUnknownHistory = failure.ErrUnknownHistory
	// ErrClosed means that [DB.Close] was called before the call began, or while it waited.
	// [Table.Get] and [Table.Find] need only the pool, and do not check.
	ErrClosed = failure.ErrClosed
)
