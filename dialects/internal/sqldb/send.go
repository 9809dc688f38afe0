package sqldb

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// Send runs one statement at a time. Where the database is across a network, gets
// of one table that stand together are one statement, and so are records.
func (c *conn) Send(ctx context.Context, steps ...*driver.Step) error {
	err := c.send(ctx, steps)
	if err == nil && c.intact != nil {
		if err = c.intact(ctx, c.raw); err != nil { // so their answers mean nothing
			for _, s := range steps {
				s.Ran = false
			}
		}
	}
	return err
}

func (c *conn) send(ctx context.Context, steps []*driver.Step) error {
	for len(steps) > 0 {
		n := c.sendFirst(ctx, steps)
		for _, s := range steps[:n] {
			s.Ran = true
			if s.Err != nil && !errors.Is(s.Err, sql.ErrNoRows) {
				c.failure = s.Err
				return s.Err
			}
		}
		steps = steps[n:]
	}
	return nil
}

// sendFirst runs one statement, and says how many steps that served.
func (c *conn) sendFirst(ctx context.Context, steps []*driver.Step) (n int) {
	s, remote := steps[0], !c.engine.Traits.SingleWriter
	for n < min(len(steps), statement.MaxRows) && remote && c.wait == 0 && joins(steps[n], s) {
		n++
	}
	switch {
	case n > 1:
		s.Err = c.getMany(ctx, steps[:n])
		return n
	case s.Table != nil:
		s.Err = c.runTable(ctx, s)
	case s.Record && remote:
		return c.insertRecords(ctx, steps)
	case s.Store != nil:
		s.Err = s.Store(c.engine.Store(c))
	case s.Savepoint != "":
		s.Err = c.setSavepoint(ctx, c.savepoint(s.Savepoint))
	case s.RollbackTo != "":
		s.Err = Exec(ctx, c.raw, "ROLLBACK TO "+c.savepoint(s.RollbackTo))
	case s.CheckPath != nil:
		q := c.engine.CheckPath(c.Settings, s.CheckPath)
		_, s.Err = c.raw.ExecContext(ctx, q.SQL, q.Args...)
	case s.Set != nil:
		_, s.Err = c.engine.Set(ctx, c.raw, s.Set, false)
	case c.engine.Immediate != "":
		s.Err = Exec(ctx, c.raw, c.engine.Immediate)
	}
	return 1
}

// insertRecords runs the first steps, as far as they insert records, and says how many it has
// reached. The error of a statement goes to the first of its steps.
func (c *conn) insertRecords(ctx context.Context, steps []*driver.Step) (reached int) {
	for _, insert := range c.builder().Records(steps) {
		reached += len(insert.Steps)
		if _, err := c.ExecContext(ctx, insert.SQL, insert.Args...); err != nil {
			insert.Steps[0].Err = err
			break
		}
	}
	return reached
}

func joins(s, first *driver.Step) bool {
	ofSameTable := s.Layout != nil && s.Layout == first.Layout
	readsAlike := s.Verb == driver.Get && first.Verb == driver.Get && s.Lock == first.Lock
	isPlain := !s.NoWait && s.Unless == nil
	return ofSameTable && readsAlike && isPlain
}

// getMany reads the rows at once, and has each step scan its own. It returns the first
// step's error.
func (c *conn) getMany(ctx context.Context, gets []*driver.Step) error {
	rows, err := c.many(ctx, -1, gets)
	if err != nil {
		return err
	}
	for i, s := range gets {
		if rows[i] != nil {
			s.Err = s.Table(&recorder{echo: c.echo, reply: reply{cells: fit(s.Layout, rows[i])}})
		} else { // or two keys are spellings of one, and the first has the row
			s.Err = s.Table(&handle{c, &s.Statement})
		}
		if s.Err != nil && !errors.Is(s.Err, sql.ErrNoRows) {
			break
		}
	}
	return gets[0].Err
}

// many returns the driver's values of a column, or of all, for each get that finds a row.
func (c *conn) many(ctx context.Context, column int, gets []*driver.Step) ([][]any, error) {
	queries := make([]statement.Query, len(gets))
	for i, s := range gets {
		var err error
		if queries[i], err = c.captureGet(ctx, s); err != nil {
			return nil, err
		}
	}
	q := c.builder().Many(&gets[0].Statement, column, queries)
	found := make([][]any, len(gets))
	var n int
	err := c.scan(ctx, q, []any{&n}, func(cells []any) { found[n] = cells })
	return found, err
}

// scan calls each with every row, but for its first cells, which go to lead.
func (c *conn) scan(ctx context.Context, q statement.Query, lead []any, each func(cells []any)) error {
	rows, err := c.QueryContext(ctx, q.SQL, q.Args...)
	if err != nil {
		return err
	}
	return scanRows(rows, lead, each)
}

// scanRows is scan for a query that has been sent. It closes the rows.
func scanRows(rows *sql.Rows, lead []any, each func(cells []any)) error {
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, dest := make([]any, len(names)-len(lead)), slices.Clone(lead)
		for i := range cells {
			dest = append(dest, &cells[i])
		}
		if err = rows.Scan(dest...); err == nil {
			each(cells)
		}
	}
	return errors.Join(err, rows.Err())
}

func (c *conn) ReadText(ctx context.Context, column int, gets ...*driver.Step) (texts [][]byte, _ error) {
	for gets := range slices.Chunk(gets, statement.MaxRows) {
		rows, err := c.many(ctx, column, gets)
		if err != nil {
			return nil, err
		}
		for _, cells := range rows {
			var text sql.Null[[]byte]
			if cells != nil {
				err = errors.Join(err, text.Scan(cells[0]))
			}
			texts = append(texts, text.V)
		}
		if err != nil {
			return nil, err
		}
	}
	return texts, nil
}

func (c *conn) builder() *statement.Builder {
	return &statement.Builder{Syntax: c.engine.Syntax, Encode: c.engine.Encode, Capture: c.captureOwn}
}

// capture returns the statement that a query sends, which goes nowhere.
func (d *Dialect) capture(query func(tx any) error) statement.Query {
	r := &recorder{echo: d.echo, reply: reply{err: sql.ErrNoRows}}
	_ = query(r)
	return r.Query
}

// prepared returns the cached statement for a query, or nil.
func (c *conn) prepared(ctx context.Context, query string) *sql.Stmt {
	// database/sql runs a prepared statement on a given connection only inside a transaction.
	onBareConn := c.own != nil && c.tx == nil
	if c.cache == nil || c.Joined || c.uncached || onBareConn {
		return nil
	}
	stmt := c.cache.get(query)
	switch {
	case stmt == nil && c.tx == nil:
		return c.cache.prepare(ctx, query)
	case stmt == nil:
		if len(c.unprepared) < cacheSize && !slices.Contains(c.unprepared, query) {
			c.unprepared = append(c.unprepared, query)
		}
	case c.tx != nil:
		return c.tx.StmtContext(ctx, stmt)
	}
	return stmt
}

// A conn is also a DBTX, which goes through the statement cache.

func (c *conn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	args = c.outgoing(query, args)
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return c.raw.ExecContext(ctx, query, args...)
}

func (c *conn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	args = c.outgoing(query, args)
	if c.wait > 0 { // past the cache, since each limit makes another statement
		return c.raw.QueryContext(ctx, c.engine.LimitQuery(query, c.wait), args...)
	}
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return c.raw.QueryContext(ctx, query, args...)
}

func (c *conn) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	args = c.outgoing(query, args)
	if c.wait > 0 {
		return c.raw.QueryRowContext(ctx, c.engine.LimitQuery(query, c.wait), args...)
	}
	if stmt := c.prepared(ctx, query); stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	row := c.raw.QueryRowContext(ctx, query, args...)
	c.refused = row.Err() != nil
	return row
}

func (c *conn) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }

// A handle is the DBTX on which a table's own queries run.
type handle struct {
	*conn
	statement *driver.Statement
}

func (h *handle) rewrite(query string, args []any) statement.Query {
	return h.builder().Rewrite(h.statement, statement.Query{SQL: query, Args: args})
}

func (h *handle) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	q := h.rewrite(query, args)
	result, err := h.conn.ExecContext(ctx, q.SQL, q.Args...)
	if err != nil {
		return nil, err
	}
	// The version always changes, so MySQL's changed and matched rows agree.
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		err = sql.ErrNoRows
	}
	return result, err
}

func (h *handle) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	q := h.rewrite(query, args)
	return h.conn.QueryContext(ctx, q.SQL, q.Args...)
}

func (h *handle) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	q, l := h.rewrite(query, args), h.statement.Layout
	if l == nil || !slices.Contains(l.Types, rawJSON) {
		return h.conn.QueryRowContext(ctx, q.SQL, q.Args...)
	}
	var r reply
	r.err = h.scan(ctx, q, nil, func(cells []any) { r.cells = fit(l, cells) })
	return r.row(ctx, h.echo)
}

var rawJSON = reflect.TypeFor[json.RawMessage]()

// fit makes bytes of a NULL or of text that is meant for a json.RawMessage. sqlc gives
// that type to such columns, and database/sql can scan neither into it.
func fit(l *driver.Layout, cells []any) []any {
	for i, t := range l.Types {
		if text, ok := cells[i].(string); t == rawJSON && ok {
			cells[i] = []byte(text)
		} else if t == rawJSON && cells[i] == nil {
			cells[i] = []byte(nil)
		}
	}
	return cells
}
