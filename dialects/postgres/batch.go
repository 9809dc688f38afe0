package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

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
func (c *conn) pipeline(ctx context.Context, last bool, fill func(*batch)) error {
	var b batch
	begun := c.begun
	b.add(c.opening(false)...)
	if fill(&b); last {
		b.add(c.closing()...)
	}
	err := b.send(ctx, c)
	// pgx prepares a batch before it runs any of it, and so without the settings, which
	// may be what finds the tables. Nothing has run then.
	if _, early := errors.AsType[pgx.ErrPreprocessingBatch](err); !early || begun || len(c.Settings) == 0 {
		return err
	}
	c.begun = false
	if err := c.open(ctx); err != nil {
		return err
	}
	return c.pipeline(ctx, last, fill)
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
	return c.pipeline(ctx, last, func(b *batch) {
		for rest := steps; len(rest) > 0; {
			rest = rest[c.queueFirst(b, rest):]
		}
	})
}

// queueFirst queues one statement, and says how many steps that serves.
func (c *conn) queueFirst(b *batch, steps []*driver.Step) int {
	s := steps[0]
	switch {
	case s.Table != nil:
		b.queue(c.builder().Rewrite(&s.Statement, capture(s.Table)), func(r pgx.BatchResults) error { return c.run(s, replay{r}, false) })
		return 1
	case s.Store != nil && !s.Record:
		b.queue(captureOwn(s.Store), func(r pgx.BatchResults) error { return c.run(s, replay{r}, false) })
		return 1
	}
	q, n := statement.Query{SQL: immediate}, 1
	if s.Record {
		q, n = c.builder().Records(steps)
	}
	b.queue(q, func(r pgx.BatchResults) error {
		for _, s := range steps[:n] {
			s.Ran = true
		}
		_, s.Err = r.Exec()
		return s.Err
	})
	return n
}

// run calls a step's query on a DBTX, and returns its failure.
func (c *conn) run(s *driver.Step, db gen.DBTX, rewrite bool) error {
	switch s.Ran = true; {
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

func (c *conn) Peek(ctx context.Context, column int, gets ...*driver.Step) ([][]byte, error) {
	texts := make([][]byte, len(gets))
	return texts, c.pipeline(ctx, false, func(b *batch) {
		for from := 0; from < len(gets); from += statement.MaxRows {
			var queries []statement.Query
			for _, s := range gets[from:min(from+statement.MaxRows, len(gets))] {
				queries = append(queries, capture(s.Table))
			}
			b.queue(c.builder().Many(&gets[0].Statement, column, queries), func(results pgx.BatchResults) error {
				var (
					n    int
					text []byte
				)
				rows, _ := results.Query() // its error is in rows too
				_, err := pgx.ForEachRow(rows, []any{&n, &text}, func() error { texts[from+n] = text; return nil })
				return err
			})
		}
	})
}

func (c *conn) builder() *statement.Builder {
	b := &statement.Builder{Syntax: syntax, Capture: captureOwn}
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
