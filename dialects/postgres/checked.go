package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// A checkedDB is a connection of pgx that every statement of a conn passes through. It guards
// the arguments that pgx would mangle, and remembers which statement a failure may be about.
type checkedDB struct {
	dbtx
	wire *pgx.Conn
	// suspects has the last statement, or those of the last batch until one of them fails.
	suspects []statement.Query
	// copying is the CopyFrom that has come since, if one has.
	copying *guardedRows
}

// wrap puts the checkedDB in front of db, which runs on wire.
func (c *checkedDB) wrap(db dbtx, wire *pgx.Conn) dbtx {
	c.dbtx, c.wire = db, wire
	return c
}

// aborted reports whether the transaction has failed. What is sent after that is refused
// for the sake of an earlier statement, which stays the suspect.
func (c *checkedDB) aborted() bool { return c.wire.PgConn().TxStatus() == txAborted }

func (c *checkedDB) outgoing(query string, args []any) []any {
	args = guardArguments(args)
	if !c.aborted() {
		c.suspects, c.copying = []statement.Query{{SQL: query, Args: args}}, nil
	}
	return args
}

func (c *checkedDB) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	return c.dbtx.Exec(ctx, query, c.outgoing(query, args)...)
}

func (c *checkedDB) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	return c.dbtx.Query(ctx, query, c.outgoing(query, args)...)
}

func (c *checkedDB) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return c.dbtx.QueryRow(ctx, query, c.outgoing(query, args)...)
}

func (c *checkedDB) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	guarded := &guardedRows{CopyFromSource: rows, table: table, columns: columns}
	if !c.aborted() {
		c.suspects, c.copying = nil, guarded
	}
	return c.dbtx.CopyFrom(ctx, table, columns, guarded)
}

// guardedRows guards the rows of a CopyFrom, and remembers the last.
type guardedRows struct {
	pgx.CopyFromSource
	table   pgx.Identifier
	columns []string
	last    []any
}

func (g *guardedRows) Values() ([]any, error) {
	values, err := g.CopyFromSource.Values()
	g.last = guardArguments(values)
	return g.last, err
}

func (g *guardedRows) arguments() (args statement.Arguments) {
	for i, value := range g.last[:min(len(g.last), len(g.columns))] {
		args = append(args, statement.Argument{Number: i + 1, Value: value, Table: g.table[len(g.table)-1], Column: g.columns[i], Stored: true})
	}
	return args
}

func (c *checkedDB) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	queries := make([]statement.Query, len(b.QueuedQueries))
	for i, queued := range b.QueuedQueries {
		queued.Arguments = guardArguments(queued.Arguments)
		queries[i] = statement.Query{SQL: queued.SQL, Args: queued.Arguments}
	}
	if c.aborted() {
		return c.dbtx.SendBatch(ctx, b)
	}
	c.suspects, c.copying = queries, nil
	return &checkedResults{BatchResults: c.dbtx.SendBatch(ctx, b), db: c, unanswered: queries}
}

// checkedResults follows the replies to a batch, to see which statement the server refuses.
type checkedResults struct {
	pgx.BatchResults
	db         *checkedDB
	unanswered []statement.Query
}

// answered takes note of the reply to the next statement.
func (r *checkedResults) answered(err error) {
	if len(r.unanswered) == 0 {
		return
	}
	if err == nil || errors.Is(err, pgx.ErrNoRows) {
		r.unanswered = r.unanswered[1:]
		return
	}
	// A batch that fails before any of it runs says so in its first reply, whichever statement it was.
	if e, fromServer := errors.AsType[serverError](err); fromServer && !isInvalidQueryText(e) {
		r.db.suspects = r.unanswered[:1]
	}
	r.unanswered = nil
}

func (r *checkedResults) Exec() (pgconn.CommandTag, error) {
	tag, err := r.BatchResults.Exec()
	r.answered(err)
	return tag, err
}

func (r *checkedResults) Query() (pgx.Rows, error) {
	rows, err := r.BatchResults.Query()
	r.answered(err)
	return rows, err
}

func (r *checkedResults) QueryRow() pgx.Row { return checkedRow{r.BatchResults.QueryRow(), r} }

type checkedRow struct {
	pgx.Row
	results *checkedResults
}

func (r checkedRow) Scan(dest ...any) error {
	err := r.Row.Scan(dest...)
	r.results.answered(err)
	return err
}

// Blame implements driver.Blamer.
func (c *conn) Blame(_ context.Context, err error, tables driver.Tables) driver.Refusal {
	args := c.checked.argumentsAtFault(err)
	return args.WithWritten(blame(err, args, tables))
}

// argumentsAtFault returns the arguments of the statement that has failed, if that is known.
func (c *checkedDB) argumentsAtFault(err error) statement.Arguments {
	e, fromServer := errors.AsType[serverError](err)
	early, isEarly := errors.AsType[pgx.ErrPreprocessingBatch](err)
	_, numbered := statement.Unconverted(err)
	switch {
	case c.copying != nil:
		return c.copying.arguments()
	case isEarly:
		return c.firstSuspect(func(q statement.Query, _ statement.Argument) bool { return q.SQL == early.SQL() })
	case fromServer && isInvalidQueryText(e):
		return c.firstSuspect(func(_ statement.Query, a statement.Argument) bool { return isInvalidText(a) })
	case len(c.suspects) == 1 && (numbered || fromServer):
		return syntax.Arguments(c.suspects[0])
	case unencodable(err):
		// In its exec and simple_protocol modes pgx encodes by the Go type alone, which can be repeated here.
		return c.firstSuspect(func(_ statement.Query, a statement.Argument) bool { return c.cannotEncode(a) })
	}
	return nil
}

// firstSuspect returns the arguments at fault of the first suspect that has any.
func (c *checkedDB) firstSuspect(atFault func(statement.Query, statement.Argument) bool) statement.Arguments {
	for _, q := range c.suspects {
		args := syntax.Arguments(q).Where(func(a statement.Argument) bool { return atFault(q, a) })
		if len(args) > 0 {
			return args
		}
	}
	return nil
}

func (c *checkedDB) cannotEncode(a statement.Argument) bool {
	_, err := c.wire.TypeMap().Encode(0, pgtype.TextFormatCode, a.Value, nil)
	return err != nil
}
