package driver

import "strings"

// Insert is the verb of an [Exact] statement that adds a row. No generated query has it.
const Insert = Delete + 1

// An Exact is a statement on exact values, which the dialect spells from the table's layout. It is sent by
// [Table.Send] or [Table.Fetch], with the arguments that the generated query of its verb would have.
// An Insert takes those of a get.
//
// A Go value need not say all that a column holds. SQLite's times have many spellings, a struct knows
// only some members of its document, and a FLOAT drifts on its way through Go. To undo a write, occ
// therefore keeps an exact value: one that, as an argument, stores the very same bytes again. It is nil,
// or a bool, an int64, a uint64, a float64, a string, a []byte or a time.Time.
type Exact struct {
	// Columns are those that a get returns, that an update assigns or that an insert gives.
	// A get of none returns one cell.
	Columns []int
	// Values has what an update or an insert stores, for each of Columns.
	Values []any
	// ReferredBy makes a get find its row only if a row refers to it by this foreign key.
	ReferredBy *ForeignKey
	// BlocksReferrers makes a get lock its row so that no other row can begin to refer to it.
	BlocksReferrers bool
}

// ExactValues is what a dialect knows about exact values.
type ExactValues interface {
	// IsExact reports whether what a plain get has read from a column, into a basic type, is exact.
	IsExact(column Column, value any) bool
	// FromCell returns the exact value in a cell that an [Exact] get has returned.
	FromCell(column Column, cell any) any
}

// A ForeignKey is one that refers to a [Table].
type ForeignKey struct {
	// Schema and Table are those of the rows that refer.
	Schema, Table string
	// Columns refer to ParentColumns, in the same order.
	Columns, ParentColumns []string
	// Cascades reports whether a delete of the parent deletes or changes the rows that refer to it.
	Cascades bool
}

// IsEnum reports whether the column has one of a list of labels. On PostgreSQL, any type that a user
// has defined counts.
func (c Column) IsEnum() bool {
	const firstUserOID = 16384
	return c.OID >= firstUserOID || strings.HasPrefix(c.Type, "enum(")
}
