package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// Send runs one statement at a time. Gets of one table that stand together are one statement. Where
// the database is across a network, so are records.
func (c *conn) Send(ctx context.Context, steps ...*driver.Step) error {
	if err := c.send(ctx, steps); err != nil {
		return err
	}
	if c.intact == nil {
		return nil
	}
	err := c.intact(ctx, c.raw)
	if err != nil { // the transaction had ended, so their answers mean nothing
		for _, s := range steps {
			s.Ran = false
		}
	}
	return err
}

func (c *conn) send(ctx context.Context, steps []*driver.Step) error {
	for len(steps) > 0 {
		n := c.sendFirst(ctx, steps)
		for _, s := range steps[:n] {
			s.Ran = true
			if failed(s) {
				c.failure = s.Err
				return s.Err
			}
		}
		steps = steps[n:]
	}
	return nil
}

// failed reports whether a step has failed. To find no row is not a failure.
func failed(s *driver.Step) bool { return s.Err != nil && !errors.Is(s.Err, sql.ErrNoRows) }

// sendFirst runs the first step, with those after it that can share its statement. It sets their
// errors, and returns how many it has run.
func (c *conn) sendFirst(ctx context.Context, steps []*driver.Step) int {
	first := steps[0]
	if first.Record && c.isRemote() {
		return c.insertRecords(ctx, steps)
	}
	if n := c.getsToCombine(steps); n > 1 {
		c.getMany(ctx, steps[:n])
		return n
	}
	c.instant = c.isInstant(first)
	first.Err = c.sendOne(ctx, first)
	c.instant = false
	return 1
}

// isInstant reports whether a step ends within microseconds whatever else goes on. That is so of a
// read by key or a record on SQLite, once the transaction has the one write lock.
func (c *conn) isInstant(s *driver.Step) bool {
	holdsWriteLock := !c.isRemote() && c.tx != nil && c.wroteRow
	return holdsWriteLock && (s.Record || isPlainGet(s))
}

func (c *conn) sendOne(ctx context.Context, s *driver.Step) error {
	switch {
	case s.Table != nil:
		return c.runTable(ctx, s)
	case s.Store != nil:
		return s.Store(c.engine.Store(c))
	case s.Savepoint != "":
		return c.setSavepoint(ctx, c.savepointSQL(s.Savepoint))
	case s.RollbackTo != "":
		return Exec(ctx, c.raw, "ROLLBACK TO "+c.savepointSQL(s.RollbackTo))
	case s.CheckPath != nil:
		q := c.engine.CheckPath(c.Settings, s.CheckPath)
		_, err := c.raw.ExecContext(ctx, q.SQL, q.Args...)
		return err
	case s.Set != nil:
		_, err := c.engine.Set(ctx, c.raw, s.Set, false)
		return err
	case s.CheckDeferred && c.engine.CheckDeferred != "":
		return Exec(ctx, c.raw, c.engine.CheckDeferred)
	}
	return nil
}

// runTable runs one of a table's own queries.
func (c *conn) runTable(ctx context.Context, s *driver.Step) error {
	h := &handle{c, &s.Statement}
	var tx DBTX = h
	if s.Layout == nil && c.engine.Values.StoredKey != nil {
		tx = byHand{h}
	}
	err := s.Table(tx)
	if errors.Is(err, sql.ErrNoRows) {
		err = c.retryWithStoredKey(ctx, s, err)
	}
	if errors.Is(err, errNothingToScan) {
		err = nil
	}
	if err != nil || s.Verb == driver.Get {
		return err
	}
	c.wroteRow = true
	c.history.noteWritten()
	return c.checkStored(ctx)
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

// localGets is how many gets make one statement where there is no round trip to save. Fewer do not
// repay the cost of combining them, and with more the statement takes longer to tell its rows apart.
const localGets = 32

// getsToCombine returns how many of the first steps are gets that one statement should serve.
func (c *conn) getsToCombine(steps []*driver.Step) int {
	switch {
	case c.lockTimeout > 0:
		return 0
	case c.isRemote():
		return countLikeGets(steps, statement.MaxRows)
	case countLikeGets(steps, localGets) == localGets:
		return localGets
	}
	return 0
}

// countLikeGets returns how many of the first steps are plain gets of one table, up to a limit.
func countLikeGets(steps []*driver.Step, limit int) int {
	first := steps[0]
	n := 0
	for _, s := range steps[:min(len(steps), limit)] {
		likeFirst := s.Layout == first.Layout && s.Lock == first.Lock
		if !likeFirst || !isPlainGet(s) {
			break
		}
		n++
	}
	return n
}

func isPlainGet(s *driver.Step) bool {
	isGeneratedGet := s.Layout != nil && s.Verb == driver.Get && s.Exact == nil
	return isGeneratedGet && !s.NoWait && s.Unless == nil
}

// getMany reads the rows of several gets at once, and has each step scan its own.
func (c *conn) getMany(ctx context.Context, gets []*driver.Step) {
	rows, err := c.many(ctx, statement.AllColumns, gets)
	if err != nil {
		gets[0].Err = err
		return
	}
	for i, s := range gets {
		if rows[i] != nil {
			s.Err = s.Table(&recorder{echo: c.echo, reply: reply{cells: withRawJSON(s.Layout, rows[i])}})
		} else { // It is not there, or two keys are spellings of one and the first has got the row.
			s.Err = s.Table(&handle{c, &s.Statement})
		}
		if failed(s) {
			return
		}
	}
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
	var index int // of the get that a row answers
	err := c.scan(ctx, q, []any{&index}, func(cells []any) { found[index] = cells })
	return found, err
}

// scan runs a query. It scans the first cells of every row into lead, and calls each with the rest.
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
	if err != nil {
		return errors.Join(err, rows.Err())
	}
	for rows.Next() {
		cells := make([]any, len(names)-len(lead))
		dest := slices.Clone(lead)
		for i := range cells {
			dest = append(dest, &cells[i])
		}
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		each(cells)
	}
	return rows.Err()
}

func (c *conn) ReadText(ctx context.Context, column int, gets ...*driver.Step) (texts [][]byte, _ error) {
	for chunk := range slices.Chunk(gets, statement.MaxRows) {
		rows, err := c.many(ctx, column, chunk)
		if err != nil {
			return nil, err
		}
		for _, cells := range rows {
			var text sql.Null[[]byte]
			if cells != nil {
				if err := text.Scan(cells[0]); err != nil {
					return nil, err
				}
			}
			texts = append(texts, text.V)
		}
	}
	return texts, nil
}

func (c *conn) builder() *statement.Builder {
	return &statement.Builder{Syntax: c.engine.Syntax, Encode: c.engine.Encode, Capture: c.captureOwn}
}

// capture calls one of sqlc's methods only to learn its statement, and sends nothing.
func (d *Dialect) capture(query func(tx any) error) statement.Query {
	r := &recorder{echo: d.echo, reply: reply{err: sql.ErrNoRows}}
	_ = query(r)
	return r.Query
}
