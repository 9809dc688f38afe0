package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// join begins in the caller's transaction, with a savepoint in place of BEGIN. It takes one round
// trip, in which it also applies the settings and, if that is asked for, finds the schema.
//
// It cannot wait to go with the first steps. pgx prepares a whole batch before it runs any of it,
// and a statement that failed to be prepared would abort the caller's transaction.
func (c *conn) join(ctx context.Context) error {
	if !c.Locate {
		return c.sendSavepoint(ctx, func(*batch) {})
	}
	query := func(ctx context.Context, sql string, args ...any) (rows [][]string, _ error) {
		err := c.sendSavepoint(ctx, func(b *batch) { b.queueText(statement.Query{SQL: sql, Args: args}, &rows) })
		return rows, err
	}
	location, err := catalog.Postgres.Location(ctx, query, "", "")
	c.location = &location
	c.CallerKey += location.Schema
	c.tag = c.types.tag(c.Access)
	return err
}

// sendSavepoint sends the savepoint, the settings, and then what fill queues. That must name none
// of the user's tables, so that it is sure to be prepared.
func (c *conn) sendSavepoint(ctx context.Context, fill func(*batch)) error {
	var b batch
	b.queue(statement.Query{SQL: "SAVEPOINT occ"}, func(results pgx.BatchResults) error {
		_, err := results.Exec()
		c.begun = err == nil
		return err
	})
	var settings [][]string
	if len(c.Settings) > 0 {
		b.queueText(swapSettings(c.Settings), &settings)
	}
	fill(&b)
	err := b.send(ctx, c)
	if len(settings) > 0 {
		c.restore = restoreSettings(settings[0])
	}
	return err
}

// Location takes one round trip, or none if join has found the answer.
func (c *conn) Location(ctx context.Context, schema, name string) (driver.Location, error) {
	if c.location != nil && name == "" {
		return *c.location, nil
	}
	query := func(ctx context.Context, sql string, args ...any) (rows [][]string, _ error) {
		err := c.pipeline(ctx, false, false, func(b *batch) { b.queueText(statement.Query{SQL: sql, Args: args}, &rows) })
		return rows, err
	}
	return catalog.Postgres.Location(ctx, query, schema, name)
}

// queueText queues a query whose columns are all text.
func (b *batch) queueText(q statement.Query, into *[][]string) {
	b.queue(q, func(results pgx.BatchResults) (err error) {
		rows, _ := results.Query() // its error is in rows too
		*into, err = collectText(rows)
		return err
	})
}
