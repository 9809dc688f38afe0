package sqldb

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// This file has a table's queries find a row whose key is stored in another spelling than
// the driver sends. See [Values.StoredKey].

// retryWithStoredKey runs a query again that has found no row, if the row is there under
// another spelling of its key. Otherwise it returns notFound.
func (c *conn) retryWithStoredKey(ctx context.Context, s *driver.Step, notFound error) error {
	if c.engine.Values.StoredKey == nil || s.Layout == nil {
		return notFound
	}
	args, found, err := c.withStoredKey(ctx, &s.Statement, c.capture(s.Table).Args)
	if err != nil {
		return err
	}
	if !found {
		return notFound
	}
	return s.Table(fixedArguments{&handle{c, &s.Statement}, args})
}

// withStoredKey returns the arguments of a generated query with the key spelled as it is
// stored, and whether that is another spelling.
func (c *conn) withStoredKey(ctx context.Context, s *driver.Statement, args []any) (_ []any, respelled bool, _ error) {
	if c.engine.Values.StoredKey == nil {
		return args, false, nil
	}
	from := 0 // where the key is among the arguments
	if s.Verb == driver.Update {
		from = len(s.Layout.Writes)
	}
	to := from + len(s.Layout.Key)
	stored, err := c.engine.Values.StoredKey(ctx, c, s.Layout, args[from:to])
	if stored == nil || err != nil {
		return args, false, err
	}
	return slices.Concat(args[:from], stored, args[to:]), true, nil
}

// fixedArguments is a DBTX that sends its own arguments in place of those that it is given.
type fixedArguments struct {
	DBTX
	args []any
}

func (f fixedArguments) ExecContext(ctx context.Context, query string, _ ...any) (sql.Result, error) {
	return f.DBTX.ExecContext(ctx, query, f.args...)
}

func (f fixedArguments) QueryRowContext(ctx context.Context, query string, _ ...any) *sql.Row {
	return f.DBTX.QueryRowContext(ctx, query, f.args...)
}

// captureGet returns the statement of a get, with a key that finds its row.
func (c *conn) captureGet(ctx context.Context, s *driver.Step) (q statement.Query, err error) {
	q = c.capture(s.Table)
	q.Args, _, err = c.withStoredKey(ctx, &s.Statement, q.Args)
	return q, err
}

// byHand is the DBTX for the queries of a table that is wired by hand. Those may do anything,
// and so are not run a second time: each statement's key is looked up before it is sent.
type byHand struct{ *handle }

func (h byHand) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	args, err := h.respell(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return h.handle.ExecContext(ctx, query, args...)
}

func (h byHand) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	args, err := h.respell(ctx, query, args)
	if err != nil {
		return reply{err: err}.row(ctx, h.echo)
	}
	return h.handle.QueryRowContext(ctx, query, args...)
}

// respell returns a statement's arguments, with any unique key that it compares spelled as it is stored.
func (h byHand) respell(ctx context.Context, query string, args []any) ([]any, error) {
	if !slices.ContainsFunc(args, mayBeTime) {
		return args, nil
	}
	all := h.engine.Syntax.Arguments(statement.Query{SQL: query, Args: args})
	layout, parts := h.keyAmong(all.Where(func(a statement.Argument) bool { return !a.Stored }))
	if layout == nil {
		return args, nil
	}
	key := make([]any, len(parts))
	for place, part := range parts {
		key[place] = part.Value
	}
	stored, err := h.engine.Values.StoredKey(ctx, h.conn, layout, key)
	if stored == nil || err != nil {
		return args, err
	}
	args = slices.Clone(args)
	for place, part := range parts {
		args[part.Number-1] = stored[place]
	}
	return args, nil
}

// mayBeTime spares the statements that have no time, or text of one, from being taken apart.
func mayBeTime(arg any) bool {
	switch value := statement.DriverValue(arg).(type) {
	case time.Time:
		return true
	case string:
		return len(value) > len(time.DateOnly) && value[len(time.DateOnly)] == 'T'
	}
	return false
}

// keyAmong finds a unique key whose columns are all among some arguments. It returns a layout
// of those columns alone, or nil, and the argument for each.
func (h byHand) keyAmong(compared statement.Arguments) (*driver.Layout, statement.Arguments) {
	if len(compared) == 0 {
		return nil, nil
	}
	name := compared[0].Table
	table := h.tables.table(name)
	for _, unique := range table.Unique {
		layout := &driver.Layout{Table: h.engine.Syntax.Quote(table.Schema) + "." + h.engine.Syntax.Quote(name)}
		var parts statement.Arguments
		for place, columnName := range unique {
			column, _ := table.Column(columnName)
			layout.Key = append(layout.Key, place)
			layout.Names = append(layout.Names, h.engine.Syntax.Quote(columnName))
			layout.Catalog = append(layout.Catalog, column)
			at := slices.IndexFunc(compared, func(a statement.Argument) bool { return strings.EqualFold(a.Column, columnName) })
			if at >= 0 {
				parts = append(parts, compared[at])
			}
		}
		if len(parts) == len(unique) {
			return layout, parts
		}
	}
	return nil, nil
}
