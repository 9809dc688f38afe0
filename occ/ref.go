package occ

import "github.com/occkit/occkit/occ/internal/row"

// A Ref refers to one row of one table. [Table.Ref] makes one, and the zero Ref
// refers to no row.
type Ref struct{ ref row.Ref }

// Table returns the name of the row's table, or "" for the zero Ref.
func (r Ref) Table() string {
	if r.ref.Table == nil {
		return ""
	}
	return r.ref.Table.Name
}

// String names the row. It shows the key only if that is made of integers, since
// another may be an e-mail address or a token.
func (r Ref) String() string { return r.ref.String() }

// An Op is what was done to a row. The names are stored in the audit trail.
type Op string

// The operations.
const (
	OpInsert Op = "insert"
	OpUpdate Op = "update"
	OpDelete Op = "delete"
	// OpTouch raised the version for a row that guards others, for [Rows.Touch] or for an eviction.
	// It wrote no column but those of [TableConfig.Ignore].
	OpTouch Op = "touch"
	// OpOutside stands in a history for one or more writes that did not go through occ.
	OpOutside Op = "outside"
	// OpWork is a whole [DB.Work], in a [Span] or a [Review].
	OpWork Op = "work"
	// OpRead is a row that a work only read, in a [Review].
	OpRead Op = "read"
	// OpClaim is the taking of a lease, and OpWait a wait for a row or a review, in a [Span].
	OpClaim Op = "claim"
	OpWait  Op = "wait"
)
