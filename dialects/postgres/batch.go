package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/dialects/internal/store"
	gen "github.com/occkit/occkit/gen/pgx"
	"github.com/occkit/occkit/occ/driver"
)

// A batch is statements that travel together. sqlc's methods send one at a time, so
// each is called twice: on a DBTX that records its statement, and on one that has the reply.
type batch struct {
	pgx.Batch
	replies []func(pgx.BatchResults) error
}

func (b *batch) queue(q statement.Query, reply func(pgx.BatchResults) error) {
	b.Queue(q.SQL, q.Args...)
	b.replies = append(b.replies, reply)
}

func (b *batch) add(queries ...statement.Query) {
	for _, q := range queries {
		b.queue(q, func(results pgx.BatchResults) error {
			tag, err := results.Exec()
			if err == nil && tag.String() == "ROLLBACK" {
				err = pgx.ErrTxCommitRollback
			}
			return err
		})
	}
}

func (b *batch) send(ctx context.Context, c *conn) (err error) {
	if b.Len() == 0 {
		return nil
	}
	results := c.db.SendBatch(ctx, &b.Batch)
	defer func() { err = cmp.Or(err, results.Close()) }()
	for _, reply := range b.replies {
		if err := reply(results); err != nil {
			return err
		}
	}
	return nil
}

// pipeline sends what fill queues, between the opening and, if it is the last, the closing.
// Outlast is as for opening.
func (c *conn) pipeline(ctx context.Context, last, outlast bool, fill func(*batch)) error {
	appliesSettings := !c.begun && len(c.Settings) > 0

	var b batch
	b.add(c.opening(outlast)...)
	fill(&b)
	if last {
		b.add(c.closing()...)
	}
	err := b.send(ctx, c)
	if !appliesSettings || !c.preparedTooEarly(err) {
		return err
	}

	// Nothing has been committed. Apply the settings first, and prepare the statements again.
	if c.wire.PgConn().TxStatus() != 'I' {
		if _, err := c.db.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
	}
	c.begun = false
	if err := c.open(ctx); err != nil {
		return err
	}
	return c.pipeline(ctx, last, outlast, fill)
}

// preparedTooEarly reports whether a batch may have failed because pgx prepares all of it before
// it runs any, and so without the settings. The server then finds no table, or another schema's.
func (c *conn) preparedTooEarly(err error) bool {
	if _, unprepared := errors.AsType[pgx.ErrPreprocessingBatch](err); unprepared {
		return true
	}
	return c.tag != "" && isTypeMismatch(err)
}

func (c *conn) send(ctx context.Context, steps []*driver.Step, last bool) error {
	// A query that is wired by hand may do anything, so it is called only once.
	byHand := slices.IndexFunc(steps, func(s *driver.Step) bool { return s.Table != nil && s.Layout == nil })
	switch {
	case byHand >= 0:
		err := c.send(ctx, steps[:byHand], false)
		if err == nil {
			err = c.open(ctx)
		}
		if err == nil {
			err = c.run(steps[byHand], c.db, true)
		}
		if err != nil {
			return err
		}
		return c.send(ctx, steps[byHand+1:], last)
	case len(steps) == 0 && (!last || !c.begun):
		return nil
	case len(steps) == 1 && c.Mode < driver.Atomic && !c.begun && len(c.Settings) == 0:
		return c.run(steps[0], c.db, true)
	}
	for _, s := range steps {
		if err := checkNames(s.Set); err != nil {
			return err
		}
	}
	return c.pipeline(ctx, last, needsTransaction(steps, last), func(b *batch) {
		for rest := steps; len(rest) > 0; {
			rest = rest[c.queueFirst(b, rest):]
		}
	})
}

// needsTransaction reports whether a batch of reads must begin a transaction, and not be one by itself.
func needsTransaction(steps []*driver.Step, last bool) bool {
	if slices.ContainsFunc(steps, func(s *driver.Step) bool { return s.ResetSettings }) {
		return true
	}
	if last || len(steps) == 0 {
		return false
	}
	// These come before the user's statements, which cannot be batched, and open the work for them.
	end := steps[len(steps)-1]
	return end.Set != nil || end.CheckPath != nil
}

// queueFirst queues one statement, and says how many steps that serves.
func (c *conn) queueFirst(b *batch, steps []*driver.Step) int {
	s := steps[0]
	scan := func(r pgx.BatchResults) error { return c.run(s, replay{r}, false) }
	var q statement.Query
	served := 1
	switch {
	case s.Table != nil:
		b.queue(c.rewrite(&s.Statement, capture(s.Table)), scan)
		return served
	case s.Record:
		served = 0
		for _, insert := range c.builder().Records(steps) {
			b.queueExec(insert.Query, insert.Steps)
			served += len(insert.Steps)
		}
		return served
	case s.Store != nil:
		b.queue(captureOwn(s.Store), scan)
		return served
	case s.Savepoint != "":
		q.SQL = "SAVEPOINT " + s.Savepoint
	case s.RollbackTo != "":
		q.SQL = "ROLLBACK TO SAVEPOINT " + s.RollbackTo
	case s.CheckPath != nil:
		q = checkPath(c.Settings, s.CheckPath)
	case s.Set != nil:
		if s.ResetSettings {
			b.add(statement.Query{SQL: "COMMIT AND CHAIN"})
		}
		q = local(s.Set, false, false)
	default:
		q.SQL = immediate
	}
	b.queueExec(q, steps[:1])
	return served
}

// queueExec queues a statement with no result, which serves some steps. Its error goes to the first.
func (b *batch) queueExec(q statement.Query, steps []*driver.Step) {
	b.queue(q, func(results pgx.BatchResults) error {
		for _, s := range steps {
			s.Ran = true
		}
		_, steps[0].Err = results.Exec()
		return steps[0].Err
	})
}

// rewrite returns what to send in place of one of a table's queries.
func (c *conn) rewrite(s *driver.Statement, q statement.Query) statement.Query {
	q = c.builder().Rewrite(s, q)
	q.SQL = c.tagged(q.SQL)
	return q
}

// tagged returns the text under which pgx is to prepare a statement on the user's tables. A text
// of one word is the name of a statement that the user has prepared.
func (c *conn) tagged(query string) string {
	if c.tag == "" || !strings.ContainsAny(query, " \n\t") {
		return query
	}
	return query + c.tag
}

// run calls a step's query on a DBTX, and returns its failure.
func (c *conn) run(s *driver.Step, db gen.DBTX, rewrite bool) error {
	s.Ran = true
	switch {
	case s.Store != nil:
		s.Err = s.Store(store.New(gen.New(db)))
	case rewrite:
		s.Err = s.Table(&handle{dbtx: c.db, db: db, conn: c, statement: &s.Statement})
	default:
		s.Err = s.Table(&handle{dbtx: c.db, db: db})
	}
	if errors.Is(s.Err, sql.ErrNoRows) {
		return nil
	}
	return s.Err
}

func (c *conn) ReadText(ctx context.Context, column int, gets ...*driver.Step) ([][]byte, error) {
	texts := make([][]byte, len(gets))
	err := c.pipeline(ctx, false, needsTransaction(gets, false), func(b *batch) {
		for at := 0; at < len(gets); {
			if gets[at].Set != nil {
				at += c.queueFirst(b, gets[at:])
			} else {
				at += c.queuePeek(b, column, gets[at:], texts[at:])
			}
		}
	})
	return texts, err
}

// queuePeek queues one statement for the first gets, and says how many that serves.
func (c *conn) queuePeek(b *batch, column int, gets []*driver.Step, texts [][]byte) int {
	var queries []statement.Query
	for _, s := range gets[:min(statement.MaxRows, len(gets))] {
		if s.Set != nil {
			break
		}
		queries = append(queries, capture(s.Table))
	}
	q := c.builder().Many(&gets[0].Statement, column, queries)
	q.SQL = c.tagged(q.SQL)
	b.queue(q, func(results pgx.BatchResults) error {
		var (
			n    int
			text []byte
		)
		rows, _ := results.Query() // its error is in rows too
		_, err := pgx.ForEachRow(rows, []any{&n, &text}, func() error {
			texts[n] = text
			return nil
		})
		return err
	})
	return len(queries)
}

func (c *conn) builder() *statement.Builder {
	b := &statement.Builder{Syntax: syntax, Capture: captureOwn, Encode: guardColumn}
	if c.untyped {
		b.Encode = byColumn(c.wire.TypeMap())
	}
	return b
}

// capture returns the statement that a query sends, which goes nowhere.
func capture(query func(tx any) error) statement.Query {
	var r recorder
	_ = query(&r)
	return r.query
}

func captureOwn(query func(driver.Store) error) statement.Query {
	var r recorder
	_ = query(store.New(gen.New(&r)))
	return r.query
}
