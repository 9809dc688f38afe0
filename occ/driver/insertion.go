package driver

// An Insertion asks a dialect to watch the user's statements while they insert a row into a
// table, and to report what they show. The dialect also takes out the clauses that would let an
// INSERT into that table meet an existing row, so that the database refuses a duplicate.
type Insertion struct {
	// Schema and Name are the table's, as in its [Spec].
	Schema, Name string
	// DefaultSchema is where the connection finds a table of this name if a statement gives no
	// schema. If it is empty, the dialect asks the database when it has to know.
	DefaultSchema string
	// Key names the key's columns, as the catalog spells them.
	Key []string
	// Serial reports that the key is a primary key of one integer, which the engine may generate.
	Serial bool
	// Savepoint, if it is not empty, names a savepoint to set before the first statement. The
	// dialect leaves it out if that statement is an INSERT which will show the new row's key.
	Savepoint string

	// The dialect fills in the rest.

	// SavepointSet reports that the savepoint has been set.
	SavepointSet bool
	// Rows counts the rows that the statements are known to have inserted into the table.
	Rows int
	// NewKey is the key of such a row, with a value for each of Key, or nil if no statement showed it.
	NewKey []any
	// KeyGiven reports that the INSERT itself supplied every column of NewKey, as an argument or a
	// literal. It is false if the database generated one, and if the statement does not show which.
	KeyGiven bool
}
