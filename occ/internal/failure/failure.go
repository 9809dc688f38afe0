// Package failure holds the errors that all of occ returns. Package occ exports and documents them;
// they are here so that its internal packages can use them too.
//
// An error has a kind, for errors.Is, and a text that fits the case:
//
//	failure.New(failure.ErrNotFound, "%s was not found", ref)  // occ: accounts 7 was not found
//
// No text has the value of a column. A driver's message may, so a [DBError] stands in front of it.
package failure

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// The kinds.
var (
	ErrConflict       = errors.New("occ: conflict")
	ErrNeedsReview    = errors.New("occ: needs review")
	ErrNotFound       = error(notFound{})
	ErrViolation      = errors.New("occ: violation")
	ErrKeyReused      = errors.New("occ: idempotency key reused")
	ErrUnknownOutcome = errors.New("occ: unknown outcome")
	ErrLocked         = errors.New("occ: locked")
	ErrInvalid        = errors.New("occ: invalid")
	ErrDuplicate      = New(ErrInvalid, "duplicate")
	ErrForbidden      = errors.New("occ: forbidden")
	ErrReviewClosed   = errors.New("occ: review closed")
	ErrInFlight       = errors.New("occ: request in flight")
	ErrNothingToClaim = errors.New("occ: nothing to claim")
	ErrUnknownHistory = errors.New("occ: unknown history")
	ErrLeaseLost      = errors.New("occ: lease lost")
	ErrErased         = errors.New("occ: answer erased")
)

// ErrClosed is returned by a wait or a background job on a DB that is closed.
var ErrClosed = errors.New("occ: the DB is closed")

// notFound is ErrNotFound. It also counts as a driver's own error for a missing row, which the callers
// of a service's store test for.
type notFound struct{} //nolint:errname // it is the type of one sentinel

func (notFound) Error() string { return "occ: not found" }

// Is matches sql.ErrNoRows and pgx.ErrNoRows. Package occ imports no driver, so it knows pgx's by what
// that wraps and says. A service's own error that wraps sql.ErrNoRows says something else.
func (notFound) Is(target error) bool {
	isPgxNoRows := errors.Unwrap(target) == sql.ErrNoRows && target.Error() == "no rows in result set"
	return target == sql.ErrNoRows || isPgxNoRows
}

type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return "occ: " + e.text }
func (e *kindError) Unwrap() error { return e.kind }

// New returns an error of a kind, in words that fit the case.
func New(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// Invalid is New of ErrInvalid.
func Invalid(format string, args ...any) error { return New(ErrInvalid, format, args...) }

// A DBError is a failure of the database or its driver. Their messages can quote the
// values of columns, so it has a text of its own.
type DBError struct {
	Fault driver.Fault
	Text  string
	Cause error
	Doubt bool  // a write may have been committed
	Kind  error // what else it counts as, or nil

	// Table, Columns and Constraint name what the database has refused, as far as that is known.
	// Several columns share a constraint, or else the fault is with at least one of them.
	Table      string
	Columns    []string
	Constraint string
	// OnlySuspected says that Columns are all those that were written. The text leaves them out.
	OnlySuspected bool
	// ShowCause adds the driver's message to the text.
	ShowCause bool
}

func (e *DBError) Error() string {
	text := "occ: " + e.subject() + e.Text
	if e.ShowCause && e.Cause != nil && !strings.Contains(e.Text, e.Cause.Error()) {
		text += " [" + e.Cause.Error() + "]"
	}
	return text
}

// subject returns the opening of the text, such as `table orders, column "total": `.
func (e *DBError) subject() string {
	var parts []string
	if e.Table != "" {
		parts = append(parts, "table "+e.Table)
	}
	if e.Constraint != "" {
		parts = append(parts, fmt.Sprintf("constraint %q", e.Constraint))
	}
	quoted := make([]string, len(e.Columns))
	for i, column := range e.Columns {
		quoted[i] = strconv.Quote(column)
	}
	faultIsJoint := e.Constraint != "" || e.Fault == driver.Duplicate
	switch {
	case e.OnlySuspected: // to name them would mislead
	case len(quoted) == 1:
		parts = append(parts, "column "+quoted[0])
	case len(quoted) > 1 && faultIsJoint:
		parts = append(parts, "columns "+strings.Join(quoted, " and "))
	case len(quoted) > 1:
		parts = append(parts, "column "+strings.Join(quoted, " or "))
	}
	if parts == nil {
		return ""
	}
	return strings.Join(parts, ", ") + ": "
}

func (e *DBError) Unwrap() error { return e.Cause }

// Is reports whether the error counts as target.
func (e *DBError) Is(target error) bool { return e.Kind != nil && errors.Is(e.Kind, target) }

// FaultOf returns the fault of a DBError, and driver.Unrelated for any other.
func FaultOf(err error) driver.Fault {
	if e, ok := errors.AsType[*DBError](err); ok {
		return e.Fault
	}
	return driver.Unrelated
}

// IsTransient reports whether a retry of the same statements may succeed.
func IsTransient(err error) bool {
	fault := FaultOf(err)
	return fault == driver.Transient || fault == driver.Busy || fault == driver.Broken
}

// InDoubt reports whether a write may have been committed in spite of err.
func InDoubt(err error) bool {
	e, ok := errors.AsType[*DBError](err)
	return ok && e.Doubt
}

// A UserCodeError carries an error of the user's code out of a transaction. It has no Unwrap, so that
// occ does not take the user's error for a transient one of its own, and retry.
type UserCodeError struct{ Err error }

func (e *UserCodeError) Error() string { return e.Err.Error() }

// UnwrapUserError returns the user's error that err carries, or else err.
func UnwrapUserError(err error) error {
	if e, ok := errors.AsType[*UserCodeError](err); ok {
		return e.Err
	}
	return err
}
