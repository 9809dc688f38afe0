package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/internal/deadline"
	"github.com/occkit/occkit/dialects/internal/statement"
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
type dialect struct {
	pool    *pgxpool.Pool
	spare   spare
	hooks   bool
	standby driver.Standby
	types   schemaTypes
	untyped bool // pgx does not ask the server for the types of parameters
}

func newDialect(pool *pgxpool.Pool) *dialect {
	config := pool.Config()
	mode := config.ConnConfig.DefaultQueryExecMode
	return &dialect{
		pool:    pool,
		hooks:   config.PrepareConn != nil || config.BeforeAcquire != nil, //nolint:staticcheck // services still set it
		untyped: mode == pgx.QueryExecModeExec || mode == pgx.QueryExecModeSimpleProtocol,
	}
}

func (d *dialect) Traits() driver.Traits {
	return driver.Traits{
		Pipelines:    true,
		WritableCTEs: true,
		Settings:     true,
		MaySkipRows:  true,
		Standby:      &d.standby,
		Hooks:        d.hooks,
		NoHooks:      !d.hooks,
	}
}

func (d *dialect) Diagnose(err error) (driver.Fault, string) { return diagnose(err) }

func (d *dialect) Migrate(ctx context.Context, from int64, settings map[string]string) error {
	script, err := migration(from, settings)
	if err != nil {
		return err
	}
	_, err = d.pool.Exec(ctx, script)
	return err
}

func (d *dialect) Close() error {
	d.spare.close()
	return nil
}

// A conn implements driver.Conn. To save round trips, BEGIN and the settings wait to go with its
// first batch, and COMMIT goes with the last.
type conn struct {
	*dialect
	driver.Access

	// db is where statements go: through checked, to wire or to the caller's transaction.
	db      dbtx
	checked checkedDB
	wire    *pgx.Conn
	// own is nil in the caller's transaction.
	own *pgxpool.Conn

	// begun says that a transaction or a savepoint of ours is open.
	begun  bool
	closed bool
	// tag ends the statements on the user's tables: see schemaTypes.
	tag string
	// pending holds statements that go ahead of the next one.
	pending []statement.Query
	// restore gives the caller's transaction its own settings back.
	restore statement.Query
	// location is set if join has found it.
	location *driver.Location
}

func (d *dialect) Begin(ctx context.Context, access driver.Access) (_ driver.Conn, err error) {
	if err := checkSettingLengths(access.Settings); err != nil {
		return nil, err
	}
	c := &conn{dialect: d, Access: access, tag: d.types.tag(access)}
	if !access.Joined {
		if c.own, err = d.acquire(ctx, access.PoolWait); err != nil {
			return nil, err
		}
		c.wire = c.own.Conn()
		c.db = c.checked.wrap(c.wire, c.wire)
		return c, nil
	}
	tx, ok := access.Tx.(pgx.Tx)
	if !ok {
		return nil, fmt.Errorf("occ: WithTx needs a pgx.Tx on this DB, not %T", access.Tx)
	}
	c.wire = tx.Conn()
	c.db = c.checked.wrap(tx, c.wire)
	if err := c.join(ctx); err != nil {
		c.Close(ctx)
		return nil, err
	}
	return c, nil
}

// opening returns the statements that have to come before the next one.
//
// A batch is a transaction by itself, so a read or a lone write needs no BEGIN. But settings end
// with their transaction. If they must outlast this batch, it needs a BEGIN too.
func (c *conn) opening(outlast bool) (queries []statement.Query) {
	if c.begun {
		queries, c.pending = c.pending, nil
		return queries
	}
	hasSettings := len(c.Settings) > 0
	if c.modeNeedsBegin() || hasSettings && outlast {
		c.begun = true
		queries = append(queries, statement.Query{SQL: "BEGIN ISOLATION LEVEL READ COMMITTED"})
	}
	if hasSettings {
		queries = append(queries, applySettings(c.Settings))
	}
	return queries
}

// modeNeedsBegin reports whether the conn is for more than reads or one write.
func (c *conn) modeNeedsBegin() bool { return c.Mode != driver.Read && c.Mode != driver.Write }

// closing returns the statements that commit.
func (c *conn) closing() []statement.Query {
	switch {
	case c.restore.SQL != "":
		return []statement.Query{c.restore, {SQL: "RELEASE SAVEPOINT occ"}}
	case c.Joined:
		return []statement.Query{{SQL: "RELEASE SAVEPOINT occ"}}
	case c.begun:
		return []statement.Query{{SQL: "COMMIT"}}
	}
	return nil
}

// open readies the connection for statements that are not part of a batch.
func (c *conn) open(ctx context.Context) error {
	var b batch
	b.add(c.opening(true)...)
	return b.send(ctx, c)
}

func (c *conn) Send(ctx context.Context, steps ...*driver.Step) error {
	return c.send(ctx, steps, false)
}

func (c *conn) Commit(ctx context.Context, steps ...*driver.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.send(ctx, steps, true)
	if err == nil {
		c.begun = false
		return nil
	}
	commitsNoWrite := c.Mode == driver.Read || c.Joined
	if commitsNoWrite || c.wasNeverSent(err) {
		return err
	}
	return &driver.DoubtError{Err: err}
}

// wasNeverSent reports whether an error kept a batch from leaving. That is true of pgx's own errors
// on a connection that still works, but for a failure to scan a row, which has been written.
func (c *conn) wasNeverSent(err error) bool {
	if _, scanning := errors.AsType[pgx.ScanArgError](err); scanning {
		return false
	}
	fault, _ := diagnose(err)
	return fault == driver.Unrelated && !c.wire.IsClosed()
}

// The states of a transaction, as the server reports them after each statement.
const (
	txIdle    = 'I'
	txOpen    = 'T'
	txAborted = 'E'
)

func (c *conn) txStatus() byte { return c.wire.PgConn().TxStatus() }

// Close rolls back. If that fails the connection is closed or its transaction aborted,
// so nothing can be committed.
func (c *conn) Close(ctx context.Context) {
	if c.closed {
		return
	}
	c.closed = true
	if c.begun && c.txStatus() != txIdle {
		c.rollback(ctx)
	}
	if c.own != nil {
		c.own.Release()
	}
}

func (c *conn) rollback(ctx context.Context) {
	query := "ROLLBACK"
	if c.Joined {
		query = "ROLLBACK TO SAVEPOINT occ; RELEASE SAVEPOINT occ"
		ctx = context.WithoutCancel(ctx) // to give up early would cost the caller its transaction
	}
	ctx, cancel := deadline.ForUndo(ctx)
	defer cancel()
	_, _ = c.db.Exec(ctx, query)
}

func (c *conn) RunUserCode(ctx context.Context, insertion *driver.Insertion, fn func(handle any)) error {
	if err := c.open(ctx); err != nil {
		return err
	}
	tx := c.newUserTx(insertion)
	defer tx.returned.Store(true)
	fn(tx)
	switch {
	case c.wire.IsClosed():
		return pgconn.ErrConnClosed
	case c.begun && c.txStatus() != txOpen:
		return errors.New("occ: a statement failed inside the commit, and its error was ignored; return it")
	}
	return nil
}

func (c *conn) Lock(ctx context.Context, wait time.Duration, fn func() error) error {
	restoreWait, err := set(ctx, c.text, lockTimeout(wait), true)
	if err != nil {
		return err
	}
	if err := fn(); err != nil {
		return err // and the rollback sets the limit back
	}
	if restoreWait.SQL != "" {
		c.pending = append(c.pending, restoreWait)
	}
	return nil
}

func (c *conn) Describe(ctx context.Context, spec driver.Spec) (driver.Table, error) {
	t, err := catalog.Postgres.Inspect(ctx, c.text, spec)
	t.Handle = &userTx{}
	t.Send = func(ctx context.Context, tx any, args ...any) error {
		_, err := tx.(gen.DBTX).Exec(ctx, "", args...)
		return err
	}
	t.Fetch = func(ctx context.Context, tx any, n int, args ...any) ([]any, error) {
		cells, pointers := statement.Cells(n)
		return cells, tx.(gen.DBTX).QueryRow(ctx, "", args...).Scan(pointers...)
	}
	t.Exact = syntax.Exact
	syntax.TakeApart(&t, spec, capture)
	if err != nil {
		return t, err
	}
	return t, c.types.learn(ctx, c.text, t)
}

func (c *conn) TableID(ctx context.Context, schema, name string) (string, error) {
	return catalog.Postgres.TableID(ctx, c.text, schema, name)
}

func (c *conn) Referrers(ctx context.Context, schema, name string) ([]driver.ForeignKey, error) {
	return catalog.Postgres.Referrers(ctx, c.text, schema, name)
}

// text is the catalog.Query that runs on the conn.
func (c *conn) text(ctx context.Context, query string, args ...any) ([][]string, error) {
	if err := c.open(ctx); err != nil {
		return nil, err
	}
	return text(c.db)(ctx, query, args...)
}

func text(db gen.DBTX) catalog.Query {
	return func(ctx context.Context, query string, args ...any) ([][]string, error) {
		rows, err := db.Query(ctx, query, args...)
		if err != nil {
			return nil, err
		}
		return collectText(rows)
	}
}

func collectText(rows pgx.Rows) ([][]string, error) {
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (cells []string, err error) {
		for _, raw := range row.RawValues() {
			cells = append(cells, string(raw))
		}
		return cells, nil
	})
}
