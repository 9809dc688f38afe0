// Package catalog reads what each engine's catalog says about a table.
//
// occ's promises rest on facts that the service's code cannot know: that the key is unique, that
// the table can roll back, that the user may write it, and that triggers raise the version when
// plain SQL writes. An [Engine] has the queries for those, and turns their rows into a driver.Table:
//
//	table, err := catalog.MySQL.Inspect(ctx, catalog.SQL(pool), spec)
//
// The dialects and the command line share the package, so it imports no driver. It sends its
// queries through a [Query], and reads every result as text.
package catalog

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// A Query runs a statement and returns its rows as text.
type Query func(ctx context.Context, query string, args ...any) ([][]string, error)

// An Engine holds one engine's catalog queries. Each takes a schema, which may
// be empty, and a table's name. Truth is the text "1".
type Engine struct {
	// table has one row: the table's id and schema, and then the facts that readTable lists.
	table string
	// columns has a row for each: its name, its type, whether it is nullable, generated and JSON, its OID,
	// and whether it is an identity.
	columns string
	// unique has a row for each column of a unique index, the primary key first: the index, whether
	// that is the primary key, and the column.
	unique string
	// location has one row, with the fields of a driver.Location. It is empty where there is nothing to ask.
	location string
	// referrers is described in referrers.go.
	referrers string
	// namesAreUTF8MB3 says that the catalog cannot hold a character above U+FFFF, nor be asked for one.
	namesAreUTF8MB3 bool

	versioning func(*inspector, context.Context) error
	// privileges is nil where the engine has none.
	privileges func(context.Context, Query, driver.Spec) (driver.Privileges, error)

	prober Querier // see Probing
}

// Probing returns an Engine that may test triggers which it cannot read, with an update on q that it
// rolls back. Only MySQL hides triggers.
func (e Engine) Probing(q Querier) Engine {
	e.prober = q
	return e
}

// Describe reads one table. The result has no columns if there is no such table.
func (e Engine) Describe(ctx context.Context, query Query, schema, name string) (driver.Table, error) {
	var t driver.Table
	rows, err := query(ctx, e.table, schema, name)
	if err != nil || len(rows) == 0 {
		return t, err
	}
	readTable(&t, rows[0])

	if rows, err = query(ctx, e.columns, schema, name); err != nil {
		return t, err
	}
	readColumns(&t, rows)

	if rows, err = query(ctx, e.unique, schema, name); err != nil {
		return t, err
	}
	readUniqueIndexes(&t, rows)
	return t, nil
}

// TableID returns the ID that Describe would give a table, or "" if there is no such table.
func (e Engine) TableID(ctx context.Context, query Query, schema, name string) (string, error) {
	takesFourBytes := func(r rune) bool { return r > 0xFFFF }
	if e.namesAreUTF8MB3 && strings.ContainsFunc(schema+name, takesFourBytes) {
		return "", nil
	}
	rows, err := query(ctx, e.table, schema, name)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	var t driver.Table
	readTable(&t, rows[0])
	return t.ID, nil
}

func isTrue(cell string) bool { return cell == "1" }

func readTable(t *driver.Table, row []string) {
	t.ID = row[0]
	t.Schema = row[1]
	t.Transactional = isTrue(row[2])
	t.ReturningIsFinal = isTrue(row[3])
	t.HasTriggers = isTrue(row[4])
	t.IgnoresConflicts = isTrue(row[5])
	t.HasDeferredChecks = isTrue(row[6])
	t.HasRowSecurity = isTrue(row[7])
	t.NameInOtherSchemas = isTrue(row[8])
	t.FirstSchemaHasOnlyOthers = isTrue(row[9])
}

func readColumns(t *driver.Table, rows [][]string) {
	for _, row := range rows {
		oid, _ := strconv.ParseUint(row[5], 10, 32) // 0 is none
		t.Columns = append(t.Columns, driver.Column{
			Name:      row[0],
			Type:      row[1],
			Nullable:  isTrue(row[2]),
			Generated: isTrue(row[3]),
			JSON:      isTrue(row[4]),
			OID:       uint32(oid),
			Identity:  isTrue(row[6]),
		})
	}
}

func readUniqueIndexes(t *driver.Table, rows [][]string) {
	t.HasPrimaryKey = len(rows) > 0 && isTrue(rows[0][1])
	for i, row := range rows {
		index, column := row[0], row[2]
		startsIndex := i == 0 || index != rows[i-1][0]
		if startsIndex {
			t.Indexes = append(t.Indexes, index)
			t.Unique = append(t.Unique, nil)
		}
		last := len(t.Unique) - 1
		t.Unique[last] = append(t.Unique[last], column)
	}
}

// Inspect is Describe, with this user's privileges and what keeps the table's version rising.
func (e Engine) Inspect(ctx context.Context, query Query, spec driver.Spec) (driver.Table, error) {
	t, err := e.Describe(ctx, query, spec.Schema, spec.Name)
	if err == nil && e.privileges != nil {
		t.Privileges, err = e.privileges(ctx, query, spec)
	}
	if err != nil || len(t.Columns) == 0 {
		return t, err
	}

	var key []string
	for _, i := range spec.Key {
		key = append(key, spec.Columns[i])
	}
	if !spec.Triggers {
		e.prober = nil // there is nothing to test
	}
	guards, err := e.Guards(ctx, query, spec.Schema, spec.Name, key, spec.Columns[spec.Version])
	t.Versioning = guards.Versioning

	for _, trigger := range guards.Triggers {
		if !trigger.IsOurs() {
			noteUsersTrigger(&t, trigger, key)
		}
	}
	return t, err
}

// noteUsersTrigger corrects what Describe has found without reading the bodies of triggers.
func noteUsersTrigger(t *driver.Table, trigger Trigger, key []string) {
	precedesInsert := strings.HasSuffix(trigger.Event, "insert") && trigger.Event != "after insert"
	// With another key the insert is no duplicate, though a row has the key that it gave.
	if precedesInsert && assignsAny(trigger.Body, key) {
		t.IgnoresConflicts = true
	}
	// Describe takes every trigger whose name begins so for one of occ's, and leaves it out.
	if strings.HasPrefix(trigger.Name, "occ_") {
		t.HasTriggers = true
		t.ReturningIsFinal = false
		t.IgnoresConflicts = t.IgnoresConflicts || precedesInsert // it may skip the row, or update another
	}
	t.HasKnownTriggers = t.HasTriggers // which leaves out those of PostgreSQL's own foreign keys
}

// assignsAny reports whether the words of a trigger's body may set one of some columns of the new
// row: by SET, by SELECT … INTO, or by passing it to a procedure.
func assignsAny(words string, columns []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool {
		field := `new \. ` + regexp.QuoteMeta(strings.ToLower(column))
		assigned := ` (?:set|,) ` + field + ` (?:: )?= | (?:into (?:new \. \S+ , )*|call [^;]* )` + field + ` `
		return regexp.MustCompile(assigned).MatchString(words)
	})
}

// Location says where a connection finds a table.
func (e Engine) Location(ctx context.Context, query Query, schema, name string) (driver.Location, error) {
	if e.location == "" {
		return driver.Location{}, nil
	}
	rows, err := query(ctx, e.location, schema, name)
	if err != nil {
		return driver.Location{}, err
	}
	row := rows[0]
	return driver.Location{
		Schema:             row[0],
		SharesOwnTables:    isTrue(row[1]),
		RowSecurityApplies: isTrue(row[2]),
		TableMissing:       isTrue(row[3]),
	}, nil
}

// A Querier is a pool, a connection or a transaction of database/sql.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// SQL returns the Query that runs on q. NULL is read as empty text.
func SQL(q Querier) Query {
	return func(ctx context.Context, query string, args ...any) ([][]string, error) {
		rows, err := q.QueryContext(ctx, query, args...)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		names, err := rows.Columns()
		if err != nil {
			return nil, err
		}
		cells := make([]sql.NullString, len(names))
		dest := make([]any, len(names))
		for i := range cells {
			dest[i] = &cells[i]
		}
		var all [][]string
		for rows.Next() {
			if err := rows.Scan(dest...); err != nil {
				return nil, err
			}
			row := make([]string, len(cells))
			for i, c := range cells {
				row[i] = c.String
			}
			all = append(all, row)
		}
		return all, rows.Err()
	}
}
