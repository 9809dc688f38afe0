package batching

import (
	"bytes"
	"cmp"
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/occkit/occkit/dialects/internal/sqldb"
)

// Run runs a batch on a pool, or on one connection of it, that has a connector from [NewConnector].
//
// database/sql has no call for that, and the service may have put wrappers around the connections. So
// the batch rides on the context of an Exec. Its text only describes the batch, without any value,
// for whatever traces it on the way.
func Run(ctx context.Context, db sqldb.DBTX, batch *sqldb.Batch) error {
	r := &request{batch: batch, description: describe(batch)}
	if _, err := db.ExecContext(context.WithValue(ctx, requestKey{}, r), r.description); err != nil {
		return err
	}
	if batch.Answered < len(batch.Statements) {
		return errors.New("occ: a wrapper of the connection has not passed a batch on, with its context, to ExecContext")
	}
	return nil
}

type requestKey struct{}

// A request is a batch on its way to a connection.
type request struct {
	batch       *sqldb.Batch
	description string
}

// requestFor returns the request that a statement stands for. A wrapper may have added a comment to
// it, or may be sending a statement of its own under the same context.
func requestFor(ctx context.Context, query string) (_ *request, ok bool) {
	r, ok := ctx.Value(requestKey{}).(*request)
	return r, ok && strings.Contains(query, r.description)
}

// describe returns the first statements of a batch. It is no valid SQL, so that it fails if it is ever sent.
func describe(batch *sqldb.Batch) string {
	const enough = 2 << 10
	var b strings.Builder
	b.WriteString("BATCH OF")
	for _, s := range batch.Statements {
		if b.Len()+len(s.SQL) > enough {
			b.WriteString("\n...")
			break
		}
		b.WriteString("\n")
		b.WriteString(s.SQL)
	}
	return b.String()
}

// countQuery follows a statement whose affected rows are needed. The driver passes over the results
// that have no columns, and so would tell neither their counts nor which of them has failed.
const countQuery = ";SELECT ROW_COUNT()"

// runBatch sends a batch in as few texts as it can.
func (c *conn) runBatch(ctx context.Context, b *sqldb.Batch) (err error) {
	b.Sent, b.Answered = 0, 0 // a pool tries again after a bad connection
	if c.session == nil {
		if c.session, err = c.readSession(ctx); err != nil {
			return err
		}
	}
	for b.Answered < len(b.Statements) {
		if err := ctx.Err(); err != nil {
			return err
		}
		text, count := c.spell(b.Statements[b.Answered:])
		if count > 0 {
			b.Sent += count
			err = c.sendText(ctx, b, text)
		} else {
			err = c.sendPrepared(ctx, b)
		}
		if err != nil {
			return err
		}
		b.Answered = b.Sent
	}
	return nil
}

// spell returns one text for as many of the first statements as can share it, and how many those are.
func (c *conn) spell(statements []sqldb.Statement) (_ string, count int) {
	text := make([]byte, 0, 2<<10)
	for _, s := range statements {
		args, err := c.convert(s.Args)
		if err != nil {
			break
		}
		longer := text
		if count > 0 {
			longer = append(longer, ';')
		}
		longer, ok := c.session.appendStatement(longer, s.SQL, args, s.ColumnTypes)
		if s.Wants == sqldb.AffectedRows {
			longer = append(longer, countQuery...)
		}
		if !ok || len(longer) > c.session.maxText {
			break
		}
		text = longer
		count++
	}
	return string(text), count
}

// convert makes the driver's values of arguments. It fails in the words of database/sql, which occ knows.
func (c *conn) convert(args []any) ([]sqldriver.NamedValue, error) {
	values := make([]sqldriver.NamedValue, len(args))
	for i, arg := range args {
		values[i] = sqldriver.NamedValue{Ordinal: i + 1, Value: arg}
		if err := c.inner.CheckNamedValue(&values[i]); err != nil {
			return nil, fmt.Errorf("sql: converting argument $%d type: %w", i+1, err)
		}
	}
	return values, nil
}

// sendText sends the text of a batch's statements from Answered up to Sent, and reads their answers.
func (c *conn) sendText(ctx context.Context, b *sqldb.Batch, text string) (err error) {
	results, err := c.inner.QueryContext(ctx, text, nil)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, results.Close()) }()
	sets := results.(sqldriver.RowsNextResultSet)

	hasSet := len(sets.Columns()) > 0
	for at := b.Answered; at < b.Sent; at++ {
		s := &b.Statements[at]
		if s.Wants == sqldb.NoAnswer {
			continue
		}
		if !hasSet {
			return errOutOfStep
		}
		if err := readAnswer(sets, s); err != nil {
			return err
		}
		b.Answered = at + 1
		// This is where the failure of a later statement shows, COMMIT's included.
		err := sets.NextResultSet()
		hasSet = err == nil
		if err != nil && err != io.EOF { //nolint:errorlint // only the bare one means the end
			return err
		}
	}
	if hasSet {
		return errOutOfStep
	}
	return nil
}

var errOutOfStep = errors.New("occ: the server's results do not match the statements of a batch")

// readAnswer reads the current result, which is a statement's own or that of its countQuery.
func readAnswer(results sqldriver.Rows, s *sqldb.Statement) error {
	rows, err := readRows(results)
	if err != nil || s.Wants == sqldb.ResultRows {
		s.Rows = rows
		return err
	}
	if len(rows) != 1 {
		return errOutOfStep
	}
	affected, ok := rows[0][0].(int64)
	if !ok {
		return errOutOfStep
	}
	s.Affected = affected
	return nil
}

// readRows reads the current result to its end.
func readRows(results sqldriver.Rows) (rows [][]any, _ error) {
	values := make([]sqldriver.Value, len(results.Columns()))
	for {
		err := results.Next(values)
		if err == io.EOF { //nolint:errorlint // only the bare one means the end
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		cells := make([]any, len(values))
		for i, value := range values {
			cells[i] = ownCopy(value)
		}
		rows = append(rows, cells)
	}
}

// ownCopy returns a value that outlasts the driver's buffer, in the type that a prepared statement gives it.
func ownCopy(value sqldriver.Value) any {
	switch typed := value.(type) {
	case []byte:
		return bytes.Clone(typed)
	case uint64:
		if typed > math.MaxInt64 {
			return strconv.AppendUint(nil, typed, 10)
		}
		return int64(typed)
	}
	return value
}

// sendPrepared runs the next statement of a batch by itself.
func (c *conn) sendPrepared(ctx context.Context, b *sqldb.Batch) error {
	s := &b.Statements[b.Answered]
	if s.NoPrepare {
		return sqldb.ErrNeedsPrepare
	}
	args, err := c.convert(s.Args)
	if err != nil {
		return err
	}
	b.Sent++
	if s.Wants == sqldb.ResultRows {
		s.Rows, err = c.queryAll(ctx, s.SQL, args)
		return err
	}
	result, err := c.exec(ctx, s.SQL, args)
	if err != nil {
		return err
	}
	s.Affected, err = result.RowsAffected()
	return err
}

// queryAll runs one query, and returns all its rows.
func (c *conn) queryAll(ctx context.Context, query string, args []sqldriver.NamedValue) ([][]any, error) {
	results, err := c.query(ctx, query, args)
	if err != nil {
		return nil, err
	}
	rows, err := readRows(results)
	return rows, cmp.Or(err, results.Close())
}
