package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/internal/store"
	gen "github.com/occkit/occkit/gen/pgx"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// dbtx is the widest interface that sqlc generates for pgx.
type dbtx interface {
	gen.DBTX
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// A dialect runs on pgx, which caches prepared statements itself.
type dialect struct{ pool *pgxpool.Pool }

func (d dialect) Run(ctx context.Context, mode driver.Mode, fn func(driver.Conn) error) error {
	own, err := d.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer own.Release()
	c := own.Conn()
	switch mode {
	case driver.Read:
		return fn(&conn{c, c})
	case driver.Write:
		return doubt(c, fn(&conn{c, c}))
	}

	tx, err := c.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return err
	}
	defer undo(ctx, tx.Rollback)
	if err := fn(&conn{tx, c}); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return doubt(c, tx.Commit(ctx))
}

// doubt marks the failure of a commit, unless a healthy connection has refused it.
// A row that fails to scan has been written.
func doubt(c *pgx.Conn, err error) error {
	if err == nil {
		return nil
	}
	_, scanning := errors.AsType[pgx.ScanArgError](err)
	if fault, _ := diagnose(err); scanning || fault == driver.Broken || c.IsClosed() {
		return &driver.DoubtError{Err: err}
	}
	return err
}

func (d dialect) Join(ctx context.Context, callers any, fn func(driver.Conn) error) error {
	tx, ok := callers.(pgx.Tx)
	if !ok {
		return fmt.Errorf("occ: WithTx needs a pgx.Tx on this DB, not %T", callers)
	}
	if _, err := tx.Exec(ctx, "SAVEPOINT occ"); err != nil {
		return err
	}
	released := false
	defer undo(ctx, func(ctx context.Context) error {
		if released {
			return nil
		}
		_, err := tx.Exec(ctx, "ROLLBACK TO SAVEPOINT occ; RELEASE SAVEPOINT occ")
		return err
	})
	if err := fn(&conn{tx, tx.Conn()}); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, "RELEASE SAVEPOINT occ")
	released = err == nil
	return err
}

// undo runs a rollback even after ctx has ended. If that fails the connection is
// closed or its transaction aborted, so nothing can be committed.
func undo(ctx context.Context, rollback func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = rollback(ctx)
}

func (d dialect) Diagnose(err error) (driver.Fault, string) { return diagnose(err) }

func (d dialect) Describe(ctx context.Context, schema, name string) (driver.Table, error) {
	t, err := catalog.Postgres.Describe(ctx, text(d.pool), schema, name)
	t.Recording = true
	return t, err
}

func (d dialect) Watch(ctx context.Context, schema, name string, key []string, version string) (driver.Watch, error) {
	return catalog.Postgres.Watch(ctx, text(d.pool), schema, name, key, version)
}

func (d dialect) Migrate(ctx context.Context, from int64) error {
	script, err := migration(from)
	if err == nil {
		_, err = d.pool.Exec(ctx, script)
	}
	return err
}

func (d dialect) Close() error { return nil }

func text(db gen.DBTX) catalog.Query {
	return func(ctx context.Context, query string, args ...any) ([][]string, error) {
		rows, err := db.Query(ctx, query, args...)
		if err != nil {
			return nil, err
		}
		return pgx.CollectRows(rows, func(row pgx.CollectableRow) (cells []string, err error) {
			for _, raw := range row.RawValues() {
				cells = append(cells, string(raw))
			}
			return cells, nil
		})
	}
}

type conn struct {
	db   dbtx
	wire *pgx.Conn
}

func (c *conn) Store() driver.Store { return store.New(gen.New(c.db)) }

func (c *conn) Handle(s driver.Statement) any { return &handle{c.db, s} }

// Lend needs no guard: PostgreSQL itself refuses every statement after a failed one.
func (c *conn) Lend(_ context.Context, fn func(handle any)) error {
	fn(struct{ dbtx }{c.db})
	switch {
	case c.wire.IsClosed():
		return pgconn.ErrConnClosed
	case c.wire.PgConn().TxStatus() != 'T':
		return errors.New("occ: a statement failed inside the commit, and its error was ignored; return it")
	}
	return nil
}

func (c *conn) Lock(ctx context.Context, wait time.Duration, fn func() error) error {
	restore, err := limitWait(ctx, text(c.db), wait)
	if err == nil {
		err = fn()
	}
	if err == nil && restore != "" { // after an error, the rollback does it
		_, err = c.db.Exec(ctx, restore)
	}
	return err
}

// A handle is the DBTX on which a table's own queries run.
type handle struct {
	dbtx
	statement driver.Statement
}

func (h *handle) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	query, args = syntax.Rewrite(&h.statement, query, args)
	tag, err := h.dbtx.Exec(ctx, query, args...)
	if err == nil && tag.RowsAffected() == 0 {
		err = sql.ErrNoRows
	}
	return tag, err
}

func (h *handle) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	query, args = syntax.Rewrite(&h.statement, query, args)
	return h.dbtx.Query(ctx, query, args...)
}

func (h *handle) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	query, args = syntax.Rewrite(&h.statement, query, args)
	return h.dbtx.QueryRow(ctx, query, args...)
}
