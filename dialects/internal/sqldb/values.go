package sqldb

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// Values is how an engine sees to it that a value is stored as it was given, or is
// refused by the name of its column. Each field is optional.
type Values struct {
	// Argument returns what to send in place of an argument of any statement, which may
	// be a statement.Refused. With false, the argument is sent as it is, and the result is
	// only what the driver will make of it.
	Argument func(arg any) (replacement any, replaced bool)
	// Ambiguous picks the arguments whose meaning depends on the column that they are stored in.
	// Mismatch then says why that column must not be given one, or returns "".
	Ambiguous func(arg any) bool
	Mismatch  func(column driver.Column, arg any) string
	// CheckStored runs after a statement that writes. It fails if the database has stored
	// something else than it was given.
	CheckStored func(ctx context.Context, tx DBTX) error
	// StoredKey looks for a row that a key did not find because it is stored in another
	// spelling. It returns arguments that find that row, or nil.
	StoredKey func(ctx context.Context, tx DBTX, layout *driver.Layout, key []any) ([]any, error)
	// Blame names what the database has refused.
	Blame func(ctx context.Context, f Failure) driver.Refusal
}

// A Failure is an error, with all that may help to explain it.
type Failure struct {
	Err error
	// Query is the last statement that was sent, and Arguments are its own.
	Query     statement.Query
	Arguments statement.Arguments
	// Written has the last statements that came from the service's queries. A constraint
	// that is checked at the commit is about one of those.
	Written []statement.Query
	Tables  driver.Tables
	// DB is the connection. If its transaction has ended, it may refuse queries, which Pool then takes.
	DB, Pool DBTX
}

// A history is what a conn remembers of its statements, to explain a failure.
type history struct {
	last    statement.Query
	written []statement.Query
}

// noteWritten keeps the last statement among those for [Failure.Written].
func (h *history) noteWritten() {
	const most = 16
	if len(h.written) == most {
		h.written = slices.Delete(h.written, 0, 1)
	}
	h.written = append(h.written, h.last)
}

// describedTables remembers the columns of the tables that a dialect has described.
type describedTables struct{ byName sync.Map }

func (d *describedTables) add(name string, t driver.Table) { d.byName.Store(strings.ToLower(name), &t) }

// table implements driver.Tables.
func (d *describedTables) table(name string) *driver.Table {
	if t, ok := d.byName.Load(strings.ToLower(name)); ok {
		return t.(*driver.Table)
	}
	return &driver.Table{}
}

// checkStored fails if the last statement has stored something else than it was given.
// Outside a transaction it could not be undone, nor would the check reach the same connection.
func (c *conn) checkStored(ctx context.Context) error {
	if c.engine.Values.CheckStored == nil || c.commit == nil {
		return nil
	}
	if verb, _ := c.engine.Syntax.Target(c.history.last.SQL); verb == "" || verb == "DELETE" {
		return nil
	}
	return c.engine.Values.CheckStored(ctx, c.raw)
}

// Blame implements driver.Blamer.
func (c *conn) Blame(ctx context.Context, err error, tables driver.Tables) driver.Refusal {
	f := Failure{Err: err, Query: c.history.last, Written: c.history.written, Tables: tables, DB: c.raw, Pool: c.pool}
	f.Arguments = c.engine.Syntax.Arguments(f.Query)

	var refusal driver.Refusal
	if number, ok := statement.Unconverted(err); ok {
		refusal = f.Arguments.Numbered(number).Blame()
	} else if c.engine.Values.Blame != nil {
		refusal = c.engine.Values.Blame(ctx, f)
	}
	return f.Arguments.WithWritten(refusal)
}
