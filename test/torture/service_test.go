//go:build unix

package torture

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/lib/pq"

	"github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	pgstore "github.com/occkit/occkit/test/conformance/store/postgres"
	sqlitestore "github.com/occkit/occkit/test/conformance/store/sqlite"
	"github.com/occkit/occkit/test/torture/history"
	mysqljobs "github.com/occkit/occkit/test/torture/store/mysql"
	pgxjobs "github.com/occkit/occkit/test/torture/store/pgx"
	pgjobs "github.com/occkit/occkit/test/torture/store/postgres"
	sqlitejobs "github.com/occkit/occkit/test/torture/store/sqlite"
)

type (
	account = sqlitestore.Account
	hold    = sqlitestore.Item
	holdKey = sqlitestore.ItemKey
	job     = sqlitejobs.Job
)

// A service is what one client process has: a pool, a DB and its tables.
type service struct {
	db       *occ.DB
	accounts *occ.Table[account, int64, any]
	holds    *occ.Table[hold, holdKey, any]
	jobs     *occ.Table[job, int64, any]
	actions
	profile

	engine dburl.Engine
	plain  *sql.DB // for the writers that do not use occ
	pool   pool
}

// A pool is pgx's or database/sql's.
type pool struct {
	begin func() (tx any, commit, rollback func() error, err error)
	inUse func() int
	close func()
}

// A profile says what kind of service a client is.
type profile struct {
	URL    string
	Driver string // "pgxpool", "postgres" for lib/pq, or empty for dburl's own
	// Ruleless leaves the accounts' rules to the decisions. Only a table with no rules
	// gets PostgreSQL's commit in one statement.
	Ruleless bool
	Shares   bool // the accounts' commits
}

func openService(ctx context.Context, p profile) (_ *service, err error) {
	source, err := dburl.Parse(p.URL)
	if err != nil {
		return nil, err
	}
	s := &service{profile: p, engine: source.Engine}
	if s.plain, err = source.Open(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	config := occ.Config{
		OnReview:      func(context.Context, occ.Review) {},
		OnReviewClose: occ.EffectOnClose(recordClosing),
		MaxWait:       150 * time.Millisecond, // or each killed client would stop the run for a lease
		Logger:        slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	switch p.Driver {
	case "pgxpool":
		err = s.connectPgx(ctx, config)
	case ownMySQLPool:
		err = s.connectMySQL(ctx, source, config)
	default:
		source.Driver = cmp.Or(p.Driver, source.Driver)
		err = s.connectSQL(ctx, source, config)
	}
	if err == nil {
		err = s.db.Migrate(ctx)
	}
	if err == nil {
		err = s.define(ctx)
	}
	if err == nil {
		err = s.defineActions()
	}
	return s, err
}

func (s *service) connectPgx(ctx context.Context, config occ.Config) error {
	p, err := pgxpool.New(ctx, fmt.Sprint(s.URL, "&pool_max_conns=", callsPerClient))
	if err != nil {
		return err
	}
	s.pool = pool{
		inUse: func() int { return int(p.Stat().AcquiredConns()) }, close: p.Close,
		begin: func() (any, func() error, func() error, error) {
			tx, err := p.Begin(ctx)
			return tx, func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) }, err
		},
	}
	s.db, err = postgres.Open(ctx, p, config)
	return err
}

func (s *service) connectSQL(ctx context.Context, source dburl.Source, config occ.Config) error {
	p, err := source.Open()
	if err != nil {
		return err
	}
	s.usePool(ctx, p)
	s.db, err = source.Connect(ctx, p, config)
	return err
}

// ownMySQLPool is the Driver of a client that uses mysql.Connect.
const ownMySQLPool = "mysql.Connect"

func (s *service) connectMySQL(ctx context.Context, source dburl.Source, config occ.Config) (err error) {
	s.db, err = mysql.ConnectWith(ctx, source.DSN, config, mysql.PoolConfig{Pool: func(p *sql.DB) { s.usePool(ctx, p) }})
	return err
}

func (s *service) usePool(ctx context.Context, p *sql.DB) {
	p.SetMaxOpenConns(callsPerClient) // a call that needs two at once will hang
	p.SetMaxIdleConns(callsPerClient)
	s.pool = pool{
		inUse: func() int { return p.Stats().InUse }, close: func() { _ = p.Close() },
		begin: func() (any, func() error, func() error, error) {
			tx, err := p.BeginTx(ctx, nil)
			return tx, tx.Commit, tx.Rollback, err
		},
	}
}

func (s *service) close() {
	if s.db != nil {
		_ = s.db.Close()
	}
	if s.pool.close != nil {
		s.pool.close()
	}
	_ = s.plain.Close()
}

func specs[A, H, K, D any](a occ.Spec[A, int64, D], h occ.Spec[H, K, D]) (occ.Spec[account, int64, any], occ.Spec[hold, holdKey, any]) {
	return anyengine.Spec[account, int64, any](a), anyengine.Spec[hold, holdKey, any](h)
}

// define guards only the holds, so that the update of an account rests on its WHERE alone.
func (s *service) define(ctx context.Context) (err error) {
	accounts, holds := specs(sqlitestore.AccountSpec(), sqlitestore.ItemSpec())
	jobs := anyengine.Spec[job, int64, any](sqlitejobs.JobSpec())
	switch {
	case s.Driver == "pgxpool":
		accounts, holds = specs(pgxstore.AccountSpec(), pgxstore.ItemSpec())
		jobs = anyengine.Spec[job, int64, any](pgxjobs.JobSpec())
	case s.engine == dburl.Postgres:
		accounts, holds = specs(pgstore.AccountSpec(), pgstore.ItemSpec())
		jobs = anyengine.Spec[job, int64, any](pgjobs.JobSpec())
	case s.engine == dburl.MySQL:
		accounts, holds = specs(mysqlstore.AccountSpec(), mysqlstore.ItemSpec())
		jobs = anyengine.Spec[job, int64, any](mysqljobs.JobSpec())
	}
	rules := []occ.Rule[account]{
		notNegative(func(a *account) int64 { return a.Balance }),
		occ.Lifecycle[account, string]{
			State: func(a account) string { return a.Status }, Initial: []string{history.New}, Next: history.Moves,
		},
		occ.RequireApproval("large", func(c occ.Change[account]) bool {
			return c.Old != nil && c.New != nil && max(c.New.Balance-c.Old.Balance, c.Old.Balance-c.New.Balance) > history.GateLimit
		}),
	}
	if s.Ruleless {
		rules = nil
	}
	if s.accounts, err = occ.NewTable(ctx, s.db, accounts, occ.TableConfig[account]{Rules: rules, ShareCommits: s.Shares}); err != nil {
		return err
	}
	if s.jobs, err = occ.NewTable(ctx, s.db, jobs, occ.TableConfig[job]{
		TenantColumn: "tenant", Ignore: []string{"beat"}, ShareCommits: true, Rules: []occ.Rule[job]{
			notNegative(func(j *job) int64 { return j.Balance }),
			occ.Ownership[job]{
				Owner: func(j job) string { return j.Owner }, Columns: []string{"balance"}, WhileFree: func(occ.Change[job]) bool { return true },
			},
		},
	}); err != nil {
		return err
	}
	s.holds, err = occ.NewTable(ctx, s.db, holds, occ.TableConfig[hold]{AuditValues: []string{"amount"}, Rules: []occ.Rule[hold]{
		notNegative(func(h *hold) int64 { return h.Amount }),
		occ.Guarded("limit", func(h hold) occ.Ref { return s.accounts.Ref(h.AccountID) }, withinLimit),
	}})
	return err
}

func notNegative[Row any](value func(*Row) int64) occ.Rule[Row] {
	return occ.Check("not negative", func(c occ.Change[Row]) error {
		if c.New != nil && value(c.New) < 0 {
			return errors.New("it would be negative")
		}
		return nil
	})
}

func withinLimit(ctx context.Context, tx any, c occ.Change[hold]) (err error) {
	if c.New == nil {
		return nil
	}
	var sum int64
	query := fmt.Sprint("SELECT SUM(amount) FROM items WHERE account_id = ", c.New.AccountID)
	if db, ok := tx.(pgxstore.DBTX); ok {
		err = db.QueryRow(ctx, query).Scan(&sum)
	} else {
		err = tx.(sqlitestore.DBTX).QueryRowContext(ctx, query).Scan(&sum)
	}
	if err == nil && sum > history.HoldLimit {
		err = errors.New("the holds would be over their limit")
	}
	return err
}

func recordClosing(ctx context.Context, tx any, review occ.Review) error {
	return execOn(ctx, tx, fmt.Sprintf("INSERT INTO closings (review, state) VALUES ('%s', '%s')", review.ID, review.State))
}

func execOn(ctx context.Context, tx any, query string) (err error) {
	if db, ok := tx.(pgxstore.DBTX); ok {
		_, err = db.Exec(ctx, query)
	} else {
		_, err = tx.(sqlitestore.DBTX).ExecContext(ctx, query)
	}
	return err
}
