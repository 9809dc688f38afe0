package driver

import (
	"context"
	"reflect"
	"slices"
	"strings"
)

// A Spec is what the service's code says about a table.
type Spec struct {
	Schema, Name string
	Columns      []string
	Types        []reflect.Type // of the columns' fields
	Key, Writes  []int          // by their place in Columns
	Version      int
	// Triggers says that the table should have occ's triggers.
	Triggers bool
	// Queries calls each generated query on a sqlc DBTX, by its [Verb]. All are nil
	// for a table that is wired by hand.
	Queries [3]func(tx any) error
}

// A Table is what the database's catalog says about a table. It has no columns
// if there is no such table.
type Table struct {
	// ID is the same for every spelling of the table's name.
	ID      string
	Schema  string
	Columns []Column
	// Unique lists the sets of columns that the database keeps unique at every
	// moment, the primary key first, and Indexes their names. Partial, deferred and
	// expression indexes are left out.
	Unique  [][]string
	Indexes []string
	// HasPrimaryKey reports whether Unique[0] is the primary key.
	HasPrimaryKey bool
	// Transactional reports whether the table's storage engine can roll back.
	Transactional bool
	// ReturningIsFinal reports whether UPDATE … RETURNING gives the row as stored: the
	// engine has it, and no trigger runs but before the row is written.
	ReturningIsFinal bool
	// HasTriggers reports whether the table may have triggers or rules other than occ's.
	HasTriggers bool
	// HasKnownTriggers reports whether such a trigger has been seen.
	HasKnownTriggers bool
	// IgnoresConflicts reports whether a plain INSERT may meet an existing row without an error.
	IgnoresConflicts bool
	// HasDeferredChecks reports whether the database has triggers, or on SQLite foreign keys,
	// that run only when a transaction commits.
	HasDeferredChecks bool
	// HasRowSecurity reports whether the table has row security.
	HasRowSecurity bool
	// NameInOtherSchemas reports whether another schema has a table of the same name.
	NameInOtherSchemas bool
	// FirstSchemaHasOnlyOthers reports that the first schema on the search path has tables or
	// views, and that this table is not among them.
	FirstSchemaHasOnlyOthers bool
	// Versioning is what keeps the version rising when plain SQL writes.
	Versioning Versioning
	// Privileges may be set where there are no columns, since MySQL hides a table from a
	// user who has none.
	Privileges Privileges

	// Handle is a sample of the sqlc DBTX that the dialect supplies.
	Handle any
	// Layout is nil for a table that is wired by hand, and where QueryError is set.
	Layout *Layout
	// Direct is a layout for a table that is wired by hand, spelled from the catalog. Its
	// queries are sent by Send, with the arguments that generated ones would have.
	Direct *Layout
	Send   func(ctx context.Context, tx any, args ...any) error
	// Fetch is Send for an [Exact] get of n columns, and returns its cells. Exact says what they mean.
	Fetch func(ctx context.Context, tx any, n int, args ...any) ([]any, error)
	Exact ExactValues
	// QueryError says why the table's queries cannot be used, with the way out.
	QueryError error
}

// Column finds a column. sqlc folds the case of names that only PostgreSQL tells apart.
func (t *Table) Column(name string) (Column, bool) {
	at := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		return Column{}, false
	}
	return t.Columns[at], true
}

// A Column is a column of a [Table].
type Column struct {
	Name      string
	Type      string // as the engine spells it, in lower case
	OID       uint32 // on PostgreSQL, of the type beneath any domain
	Nullable  bool
	Generated bool // the database refuses an assignment to it
	Identity  bool // though it is Generated, an insert can insist on a value
	JSON      bool
}

// Privileges are what the connection's user may do. They are zero on an engine that has none.
// Names are spelled as GRANT takes them.
type Privileges struct {
	Grantee, Table string
	// Columns has each of the Spec's columns, but for those that are known not to exist.
	Columns []ColumnRights
	// OwnTables has each of the occ_ tables by its name, with the same exception.
	OwnTables map[string]Rights
	// OpenToAnybody names those of them that are granted to anon, the role of a host's public API.
	OpenToAnybody []string
}

// Rights are the privileges that can be held on a column as well as on a table.
type Rights struct {
	Select, Insert, Update bool
}

// ColumnRights are the [Rights] on one column.
type ColumnRights struct {
	Name      string
	IsVersion bool
	Rights
}

// HoldsDocuments reports whether the column is one of PostgreSQL's arrays of JSON documents.
// [Conn.ReadText] gives such a column as one JSON array.
func (c Column) HoldsDocuments() bool { return c.Type == "json[]" || c.Type == "jsonb[]" }

// A Layout is a table's generated queries, taken apart and checked. Names are
// spelled as those queries spell them.
type Layout struct {
	Spec
	Headings [3]string // the comments that name the queries, by [Verb]
	Table    string
	Names    []string // of Spec.Columns
	Catalog  []Column // of the same
	AllNames string   // Names, with commas between them
	Index    string   // that makes the key unique
	Returns  bool     // the update has RETURNING
}

// A Location is where a connection finds tables. It is zero on an engine where a pool
// has one schema and sees every row.
type Location struct {
	// Schema is the first on the search path.
	Schema string
	// SharesOwnTables reports that the occ_ tables lie further along the path, where other
	// schemas may use them too.
	SharesOwnTables bool
	// RowSecurityApplies reports whether row security applies to the table, for this role.
	RowSecurityApplies bool
	// TableMissing reports that the search path does not lead to the table.
	TableMissing bool
}
