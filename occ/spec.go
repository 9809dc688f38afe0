package occ

import "context"

// A Spec ties a table to its sqlc queries. `occ generate` writes one; a table
// can also be wired by hand from a get query and a versioned update.
//
// Row is sqlc's model, and DBTX is sqlc's interface of that name. Key is the
// type of the key's field or, for a composite key, a struct of those fields in
// the key's order.
type Spec[Row, Key, DBTX any] struct {
	// Schema and Name are spelled as in the database's catalog, without quotes.
	// An empty Schema is the connection's own.
	Schema, Name string

	// Columns names the column of each field of Row, in the fields' order.
	Columns []string
	// Key names the columns that identify a row.
	Key []string
	// Version names the version column.
	Version string
	// Writes names the columns that Update assigns, in its order and without the
	// version. A decision that changes any other column is refused.
	Writes []string

	// Layout is the format of the queries that `occ generate` wrote, which lets
	// occ leave unchanged columns out. Leave it zero for queries of your own:
	// they run as written, under the row's lock.
	Layout int
	// Triggers says that the table was adopted with occ's triggers. [NewTable] then
	// refuses it if a write from outside occ might not move the version.
	Triggers bool

	// Get reads a row by its key, with a plain SELECT.
	Get func(ctx context.Context, tx DBTX, key Key) (Row, error)
	// Update stores row if it is still at row's version, and raises the version.
	// It returns what the query returns or, if that is nothing, row. It need not
	// count the affected rows.
	Update func(ctx context.Context, tx DBTX, row Row) (Row, error)
	// Delete removes row if it is still at row's version. It may be nil.
	Delete func(ctx context.Context, tx DBTX, row Row) error
}
