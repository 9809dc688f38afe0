package driver

import "context"

// A Refusal says which part of a statement the database or the driver would not take. It
// holds names, and never a value. A field is empty where that is not known.
type Refusal struct {
	Table string
	// Columns has the column at fault. If it has several, the fault is with at least one of them.
	Columns    []string
	Constraint string
	// Written has all the columns that the statement gave values to.
	Written []string
	// Reason, if set, says more than [Dialect.Diagnose] can without the statement.
	Reason string
}

// An UnfitError is a dialect's own error for a value that the database would store otherwise
// than it was given. It counts as [Rejected]. Its reason does not quote the value.
type UnfitError struct{ Reason string }

// Error returns the reason.
func (e *UnfitError) Error() string { return e.Reason }

// A Blamer is a [Conn] that remembers its last statement.
type Blamer interface {
	// Blame works out what a failure, which has just happened on this connection, was about.
	Blame(ctx context.Context, err error, tables Tables) Refusal
}

// Tables finds one of the service's tables by its name, in any case and without a schema.
// For a table that occ does not guard, it returns one that has no columns.
type Tables func(name string) *Table
