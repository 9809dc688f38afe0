package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// Location takes one round trip, with the work's settings, or none after joinAndLocate.
func (c *conn) Location(ctx context.Context, schema, name string) (driver.Location, error) {
	if c.place != nil && name == "" {
		return *c.place, nil
	}
	query := func(ctx context.Context, sql string, args ...any) (rows [][]string, _ error) {
		err := c.pipeline(ctx, false, false, func(b *batch) { b.queueText(statement.Query{SQL: sql, Args: args}, &rows) })
		return rows, err
	}
	return catalog.Postgres.Location(ctx, query, schema, name)
}

// joinAndLocate is join, and in the same round trip finds the first schema on the search path. Its
// batch names none of the user's tables, so nothing in it fails to be prepared before the savepoint.
func (c *conn) joinAndLocate(ctx context.Context, _ pgx.Tx) error {
	query := func(ctx context.Context, sql string, args ...any) (rows [][]string, _ error) {
		var (
			b        batch
			settings [][]string
		)
		b.queue(statement.Query{SQL: "SAVEPOINT occ"}, func(results pgx.BatchResults) error {
			_, err := results.Exec()
			c.begun = err == nil
			return err
		})
		if len(c.Settings) > 0 {
			b.queueText(local(c.Settings, true, false), &settings)
		}
		b.queueText(statement.Query{SQL: sql, Args: args}, &rows)
		err := b.send(ctx, c)
		if len(settings) > 0 {
			c.restore = undoing(settings[0])
		}
		return rows, err
	}
	place, err := catalog.Postgres.Location(ctx, query, "", "")
	c.place = &place
	c.CallerKey += place.Schema
	c.tag = c.types.tag(c.Access)
	return err
}

// queueText queues a query whose columns are all text.
func (b *batch) queueText(q statement.Query, into *[][]string) {
	b.queue(q, func(results pgx.BatchResults) (err error) {
		rows, _ := results.Query() // its error is in rows too
		*into, err = collectText(rows)
		return err
	})
}
