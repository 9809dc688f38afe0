package occmcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/view"
)

// A failure is a tool error, with what a model needs for its next step.
type failure struct {
	Code    string `json:"error"`
	Message string `json:"message"`

	Violations []view.Violation `json:"violations,omitempty"`
	Changed    []string         `json:"changed,omitempty"`
	Writes     []view.Entry     `json:"writes,omitempty"`
	More       bool             `json:"more_writes,omitempty"`
	state
}

func (f *failure) Error() string { return "occmcp: " + f.Code }

func newFailure(code, message string) *failure { return &failure{Code: code, Message: message} }

func refuse(format string, args ...any) error { return view.InputError(fmt.Sprintf(format, args...)) }

var (
	errUnauthorized = newFailure("unauthorized", "The service does not accept this connection's credentials. No argument can change that.")
	errViolation    = newFailure("violation", "Nothing was written: the change breaks a rule. Choose one that the rule allows, or leave the row as it is.")
	errInternal     = newFailure("internal", "The service failed. Its log says why.")
)

// failures maps errors to answers, and the first that matches wins. The words are
// fixed, since an error's own may name columns that the agent cannot see.
var failures = []struct {
	err error
	*failure
}{
	{occ.ErrUnknownOutcome, newFailure("unknown_outcome",
		"The update may or may not have been made. Send the same call again: its version keeps it from being applied twice.")},
	{occ.ErrConflict, newFailure("conflict", "The row changed meanwhile. Read it and decide again.")},
	{occ.ErrNotFound, newFailure("not_found", "There is no row with this key.")},
	{occ.ErrKeyReused, newFailure("key_reused", "Nothing was written: you used this idempotency_key before, for another update. Choose a new one.")},
	{occ.ErrLocked, newFailure("locked", "Nothing was written: the row is locked. Send the same call again in a moment.")},
	{occ.ErrInvalid, newFailure("invalid", "Nothing was written: a value does not fit its column, or breaks a constraint.")},
	{context.DeadlineExceeded, newFailure("timeout", "Nothing was written: the call ran out of time. Send it again.")},
	{context.Canceled, newFailure("cancelled", "Nothing was written: the call was cancelled.")},
}

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if refusal, ok := errors.AsType[view.InputError](err); ok {
		return newFailure("invalid", string(refusal))
	}
	for _, row := range failures {
		if errors.Is(err, row.err) {
			return row.failure
		}
	}
	return errInternal
}
