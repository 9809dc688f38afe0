// Package catalog reads what each engine's catalog says about a table. The
// dialects and the command line share it, so it imports no driver.
package catalog

import (
	"context"
	"database/sql"

	"github.com/occkit/occkit/occ/driver"
)

// A Query runs a statement and returns its rows as text.
type Query func(ctx context.Context, query string, args ...any) ([][]string, error)

// An Engine holds one engine's catalog queries. Each takes a schema, which may
// be empty, and a table's name. Truth is the text "1".
type Engine struct {
	table   string // id, rollback, returning
	columns string // name, type, nullable, generated, JSON
	unique  string // index, is primary, column; the primary key first
}

// Describe reads one table. The result has no columns if there is no such table.
func (e Engine) Describe(ctx context.Context, query Query, schema, name string) (driver.Table, error) {
	var t driver.Table
	rows, err := query(ctx, e.table, schema, name)
	if err != nil || len(rows) == 0 {
		return t, err
	}
	t.ID, t.Rollback, t.Returning = rows[0][0], rows[0][1] == "1", rows[0][2] == "1"

	if rows, err = query(ctx, e.columns, schema, name); err != nil {
		return t, err
	}
	for _, r := range rows {
		t.Columns = append(t.Columns, driver.Column{
			Name: r[0], Type: r[1], Nullable: r[2] == "1", Generated: r[3] == "1", JSON: r[4] == "1",
		})
	}

	if rows, err = query(ctx, e.unique, schema, name); err != nil {
		return t, err
	}
	t.HasPrimaryKey = len(rows) > 0 && rows[0][1] == "1"
	for i, r := range rows {
		if i == 0 || r[0] != rows[i-1][0] {
			t.Unique = append(t.Unique, nil)
		}
		last := &t.Unique[len(t.Unique)-1]
		*last = append(*last, r[2])
	}
	return t, nil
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
