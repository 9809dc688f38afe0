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

// add queues statements whose results are of no interest.
func (b *batch) add(queries ...statement.Query) {
	for _, q := range queries {
		b.queue(q, func(results pgx.BatchResults) error {
			tag, err := results.Exec()
			if err == nil && tag.String() == "ROLLBACK" { // the answer to a COMMIT in a transaction that has failed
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

// pipeline sends one batch: the conn's opening statements, what fill queues and, if this is the
// last batch, the commit. Outlast says that the settings are needed after this batch too.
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
	if c.txStatus() != txIdle {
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

// send runs steps in as few batches as it can. If last is true, no steps will follow, and it commits.
func (c *conn) send(ctx context.Context, steps []*driver.Step, last bool) error {
	if at := slices.IndexFunc(steps, isWiredByHand); at >= 0 {
		return c.sendAround(ctx, steps, at, last)
	}
	mustCommit := last && c.begun
	if len(steps) == 0 && !mustCommit {
		return nil
	}
	if len(steps) == 1 && c.canRunAlone(steps[0]) {
		return c.runNow(steps[0])
	}
	for _, s := range steps {
		if err := checkSettingLengths(s.Set); err != nil {
			return err
		}
	}
	return c.pipeline(ctx, last, settingsMustOutlast(steps, last), func(b *batch) {
		for rest := steps; len(rest) > 0; {
			queued := c.queueFirst(b, rest)
			rest = rest[queued:]
		}
	})
}

// canRunAlone reports whether a step needs no batch: it calls one of sqlc's methods, and neither
// BEGIN nor settings have to go with it.
func (c *conn) canRunAlone(s *driver.Step) bool {
	callsMethod := s.Table != nil || s.Store != nil
	needsOpening := c.modeNeedsBegin() || len(c.Settings) > 0
	return callsMethod && !needsOpening && !c.begun
}

// isWiredByHand reports whether a step calls a function that the user has written for a table, and
// not a query that occ has generated and so knows the layout of.
func isWiredByHand(s *driver.Step) bool { return s.Table != nil && s.Layout == nil }

// sendAround is send for steps of which one is a query that is wired by hand. That may do
// anything, so it cannot be called twice as a batch would. It runs alone, between two batches.
func (c *conn) sendAround(ctx context.Context, steps []*driver.Step, byHand int, last bool) error {
	if err := c.send(ctx, steps[:byHand], false); err != nil {
		return err
	}
	if err := c.open(ctx); err != nil {
		return err
	}
	if err := c.runNow(steps[byHand]); err != nil {
		return err
	}
	return c.send(ctx, steps[byHand+1:], last)
}

// settingsMustOutlast reports whether the settings are needed after a batch of reads. It must then
// begin a transaction, and not be one by itself.
func settingsMustOutlast(steps []*driver.Step, last bool) bool {
	if slices.ContainsFunc(steps, func(s *driver.Step) bool { return s.ResetSettings }) {
		return true
	}
	if last || len(steps) == 0 {
		return false
	}
	// These come before the user's statements, which cannot be batched, and begin the transaction for them.
	end := steps[len(steps)-1]
	return end.Set != nil || end.CheckPath != nil
}

// queueFirst queues the first step, with any records that follow a record, and returns how many
// steps it has queued.
func (c *conn) queueFirst(b *batch, steps []*driver.Step) (queued int) {
	s := steps[0]
	scan := func(results pgx.BatchResults) error { return c.scanReply(s, results) }
	switch {
	case s.Record:
		for _, insert := range c.builder().Records(steps) {
			b.queueExec(insert.Query, insert.Steps)
			queued += len(insert.Steps)
		}
		return queued
	case s.Table != nil:
		b.queue(c.rewrite(&s.Statement, capture(s.Table)), scan)
	case s.Store != nil:
		b.queue(captureOwn(s.Store), scan)
	default:
		if s.ResetSettings {
			b.add(statement.Query{SQL: "COMMIT AND CHAIN"})
		}
		b.queueExec(c.command(s), steps[:1])
	}
	return 1
}

// command returns the statement of a step that calls none of sqlc's methods.
func (c *conn) command(s *driver.Step) statement.Query {
	switch {
	case s.Savepoint != "":
		return statement.Query{SQL: "SAVEPOINT " + s.Savepoint}
	case s.RollbackTo != "":
		return statement.Query{SQL: "ROLLBACK TO SAVEPOINT " + s.RollbackTo}
	case s.CheckPath != nil:
		return checkPath(c.Settings, s.CheckPath)
	case s.Set != nil:
		return applySettings(s.Set)
	}
	return statement.Query{SQL: checkDeferred}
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

// runNow runs a step's query outside any batch.
func (c *conn) runNow(s *driver.Step) error {
	return run(s, &handle{dbtx: c.db, db: c.db, conn: c, statement: &s.Statement})
}

// scanReply calls a step's query for the second time, so that it scans the batch's next reply.
func (c *conn) scanReply(s *driver.Step, results pgx.BatchResults) error {
	return run(s, &handle{dbtx: c.db, db: replay{results}})
}

// run calls a step's query, and returns its failure. To find no row is none.
func run(s *driver.Step, h *handle) error {
	s.Ran = true
	if s.Store != nil {
		s.Err = s.Store(store.New(gen.New(h.db)))
	} else {
		s.Err = s.Table(h)
	}
	if errors.Is(s.Err, sql.ErrNoRows) {
		return nil
	}
	return s.Err
}

func (c *conn) ReadText(ctx context.Context, column int, gets ...*driver.Step) ([][]byte, error) {
	texts := make([][]byte, len(gets))
	err := c.pipeline(ctx, false, settingsMustOutlast(gets, false), func(b *batch) {
		for at := 0; at < len(gets); {
			if gets[at].Set != nil {
				at += c.queueFirst(b, gets[at:])
			} else {
				at += c.queueReadText(b, column, gets[at:], texts[at:])
			}
		}
	})
	return texts, err
}

// queueReadText queues one statement for the first gets, and says how many that serves.
func (c *conn) queueReadText(b *batch, column int, gets []*driver.Step, texts [][]byte) int {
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

// capture calls one of sqlc's methods only to learn its statement, and sends nothing.
func capture(query func(tx any) error) statement.Query {
	var r recorder
	_ = query(&r)
	return r.query
}

// captureOwn is capture for a query on the occ_ tables.
func captureOwn(query func(driver.Store) error) statement.Query {
	var r recorder
	_ = query(store.New(gen.New(&r)))
	return r.query
}
