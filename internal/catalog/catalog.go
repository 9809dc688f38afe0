// Package catalog reads what each engine's catalog says about a table. The
// dialects and the command line share it, so it imports no driver.
package catalog

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// A Query runs a statement and returns its rows as text.
type Query func(ctx context.Context, query string, args ...any) ([][]string, error)

// An Engine holds one engine's catalog queries. Each takes a schema, which may
// be empty, and a table's name. Truth is the text "1".
type Engine struct {
	table   string // id, schema, rollback, returning, triggers, absorbs, defers, secured, namesakes
	columns string // name, type, nullable, generated, JSON, OID
	unique  string // index, is primary, column; the primary key first
	place   string // schema, shares, hides; empty where there is nothing to ask

	watch      func(*watcher, context.Context) error
	privileges func(context.Context, Query, driver.Spec) (driver.Privileges, error) // nil where there are none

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
	t.ID, t.Schema = rows[0][0], rows[0][1]
	for i, fact := range []*bool{&t.Transactional, &t.ReturningIsFinal, &t.HasTriggers, &t.IgnoresConflicts, &t.HasDeferredChecks, &t.HasRowSecurity, &t.NameInOtherSchemas} {
		*fact = rows[0][i+2] == "1"
	}

	if rows, err = query(ctx, e.columns, schema, name); err != nil {
		return t, err
	}
	for _, r := range rows {
		oid, _ := strconv.ParseUint(r[5], 10, 32) // 0 is none
		t.Columns = append(t.Columns, driver.Column{
			Name: r[0], Type: r[1], OID: uint32(oid), Nullable: r[2] == "1", Generated: r[3] == "1", JSON: r[4] == "1",
		})
	}

	if rows, err = query(ctx, e.unique, schema, name); err != nil {
		return t, err
	}
	t.HasPrimaryKey = len(rows) > 0 && rows[0][1] == "1"
	for i, r := range rows {
		if i == 0 || r[0] != rows[i-1][0] {
			t.Unique, t.Indexes = append(t.Unique, nil), append(t.Indexes, r[0])
		}
		last := &t.Unique[len(t.Unique)-1]
		*last = append(*last, r[2])
	}
	return t, nil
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

	// Describe goes by names, and has passed over a trigger of the user's that is named like occ's.
	for _, trigger := range guards.Triggers {
		if strings.HasPrefix(trigger.Name, "occ_") && !trigger.IsOurs() {
			t.HasTriggers = true
			t.ReturningIsFinal = false
			t.IgnoresConflicts = t.IgnoresConflicts || strings.HasSuffix(trigger.Event, "insert") && trigger.Event != "after insert"
		}
	}
	return t, err
}

// Location says where a connection finds a table.
func (e Engine) Location(ctx context.Context, query Query, schema, name string) (driver.Location, error) {
	if e.place == "" {
		return driver.Location{}, nil
	}
	rows, err := query(ctx, e.place, schema, name)
	if err != nil {
		return driver.Location{}, err
	}
	found := rows[0]
	return driver.Location{Schema: found[0], SharesOwnTables: found[1] == "1", RowSecurityApplies: found[2] == "1", TableMissing: found[3] == "1"}, nil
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
		cells, dest := make([]sql.NullString, len(names)), make([]any, len(names))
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
