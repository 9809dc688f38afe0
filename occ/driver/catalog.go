package driver

// A Table is what the database's catalog says about a table. It has no columns
// if there is no such table.
type Table struct {
	// ID is the same for every spelling of the table's name.
	ID      string
	Columns []Column
	// Unique lists the sets of columns that the database keeps unique at every
	// moment, the primary key first. Partial, deferred and expression indexes
	// are left out.
	Unique [][]string
	// HasPrimaryKey reports whether Unique[0] is the primary key.
	HasPrimaryKey bool
	// Rollback reports whether the table's storage engine can roll back.
	Rollback bool
	// Returning reports whether UPDATE … RETURNING gives the row as stored: the
	// engine has it, and no trigger runs after it.
	Returning bool
	// Recording reports whether such an update can have a [Record].
	Recording bool
}

// A Column is a column of a [Table].
type Column struct {
	Name      string
	Type      string // as the engine spells it, in lower case
	Nullable  bool
	Generated bool // the database refuses an assignment to it
	JSON      bool
}
