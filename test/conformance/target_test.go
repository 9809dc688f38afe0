package conformance

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/lib/pq"

	occmysql "github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	pgstore "github.com/occkit/occkit/test/conformance/store/postgres"
	sqlitestore "github.com/occkit/occkit/test/conformance/store/sqlite"
)

type (
	account = sqlitestore.Account
	item    = sqlitestore.Item
	itemKey = sqlitestore.ItemKey

	accountSpec = occ.Spec[account, int64, any]
)

// A target is a driver on a server.
type target struct {
	name   string
	server dbtest.Server
	// driver is "pgxpool", the name of a driver of database/sql, or empty for dburl's own. On MySQL,
	// empty stands for mysql.Connect, and "mysql" for mysql.Open.
	driver string
}

var targets = []target{
	{"pgx", dbtest.Postgres, "pgxpool"},
	{"pgx-stdlib", dbtest.Postgres, ""},
	{"libpq", dbtest.Postgres, "postgres"},
	{"pgbouncer", dbtest.PgBouncer, "pgxpool"}, // with a tracer
	{"mysql", dbtest.MySQL, ""},
	{"mysql", dbtest.MySQL, "mysql"},
	{"mariadb", dbtest.MariaDB, ""},
	{"mariadb", dbtest.MariaDB, "mysql"},
	{"sqlite", dbtest.SQLite, ""},
	{"mattn", dbtest.SQLite, "sqlite3"},
	{"ncruces", dbtest.SQLite, "ncruces"},
	{"otelsql", dbtest.SQLite, "otelsql"},
}

//go:embed store/schema
var schemas embed.FS

// A world is a database of one test's own, with accounts 1, 2 and 3 at version 1,
// each with a balance of 100. They were there before accounts and items were adopted.
type world struct {
	*testing.T
	target
	ctx context.Context // ends after patience
	url string
	raw *sql.DB // for writers that do not use occ

	reshaped map[string]shape // the tables that no longer have the suite's shape
}

// label tells a target from all others, and names its subtests.
func (t target) label() string {
	if t.driver == "mysql" {
		return t.name + "-open"
	}
	return t.name
}

// ownsPool reports whether occ opens the pool itself, by mysql.Connect.
func (t target) ownsPool() bool { return t.server.Engine == dburl.MySQL && t.driver == "" }

// wraps reports whether a target only wraps the driver of another.
func (t target) wraps() bool { return t.name == "pgx-stdlib" || t.name == "otelsql" }

// isMain reports whether a target is the one on which its engine runs every test.
func (t target) isMain() bool { return slices.Contains([]string{"pgx", "mysql", "sqlite"}, t.label()) }

// each runs a test on the main target of each engine, and in the full matrix on all targets.
// If engines are given it keeps to those. A target that is given by name always runs.
func each(t *testing.T, test func(w *world), only ...string) {
	eachOf(t, test, only, func(t target) bool { return t.isMain() || dbtest.FullMatrix() })
}

// eachDriver is each for a test of something in which drivers or servers differ, such as
// error codes, cancellation or the encoding of values. It always runs on each driver and on each server.
func eachDriver(t *testing.T, test func(w *world), only ...string) {
	eachOf(t, test, only, func(t target) bool {
		addsNothing := t.wraps() || t.label() == "mariadb-open"
		return !addsNothing || dbtest.FullMatrix()
	})
}

// eachUnderLoad is each for a test that makes thousands of calls.
func eachUnderLoad(t *testing.T, test func(w *world)) {
	eachOf(t, test, nil, func(t target) bool { return t.isMain() || dbtest.FullMatrix() && !t.wraps() })
}

// eachOf runs a test on the targets that only names, and on the wanted ones of the engines
// that it names. If it names nothing, that is all engines.
func eachOf(t *testing.T, test func(w *world), only []string, wanted func(target) bool) {
	eachThat(t, test, func(t target) bool {
		if slices.Contains(only, t.label()) {
			return true
		}
		engineApplies := len(only) == 0 || slices.Contains(only, string(t.server.Engine))
		return engineApplies && wanted(t)
	})
}

func eachThat(t *testing.T, test func(w *world), wanted func(target) bool) {
	t.Parallel()
	for _, target := range targets {
		if wanted(target) {
			t.Run(target.label(), func(t *testing.T) { test(newWorld(t, target)) })
		}
	}
}

var servers = []string{"postgresql", "mysql"}

// patience is how long a test may take on one target. Only one that fails waits that long.
const patience = 3 * time.Minute

func newWorld(t *testing.T, target target) *world {
	w := &world{T: t, target: target, url: target.server.NewURL(t), reshaped: map[string]shape{}}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	w.ctx = ctx
	t.Cleanup(func() {
		if cancel(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("the test has taken more than %v", patience)
		}
	})
	rawDriver, rawURL := "", w.url
	switch {
	case w.name == "pgbouncer":
		w.url = w.with("default_query_exec_mode", "exec")
		rawURL = w.url
	case w.name == "mattn":
		rawURL += "?_busy_timeout=30000&_sync=off"
		w.url += "?_sync=off"
	case w.on(dburl.SQLite):
		rawURL += "?_pragma=busy_timeout(30000)&_pragma=synchronous(off)"
		w.url += "?_pragma=synchronous(off)" // otherwise the default DSN, with no busy_timeout
	}
	if w.on(dburl.SQLite) {
		rawDriver = w.driver // two copies of SQLite in one process do not see each other's locks
	}
	_, w.raw = w.sqlPool(rawDriver, rawURL)
	w.createTables()
	return w
}

// createTables makes the tables and rows that every world starts with.
func (w *world) createTables() {
	w.script(w.schemaName())
	w.sql("INSERT INTO accounts (id, name, balance) VALUES (1, 'one', 100), (2, 'two', 100), (3, 'three', 100)")
	w.adopt("accounts", suiteShape())
	w.adopt("items", suiteShape())
}

func init() { _ = mysql.SetLogger(&mysql.NopLogger{}) } // it reports each cut connection

func (w *world) on(engine dburl.Engine) bool { return w.server.Engine == engine }

func (w *world) schemaName() string {
	return strings.Replace(string(w.server.Engine), "postgresql", "postgres", 1)
}

func (w *world) schemaText(name string) string {
	text, err := schemas.ReadFile("store/schema/" + name + ".sql")
	w.ok(err)
	return string(text)
}

func (w *world) script(name string) {
	w.sql(strings.Split(strings.TrimSuffix(w.schemaText(name), ";\n"), ";\n")...)
}

// with returns the world's URL with a parameter of the driver's or the server's.
func (w *world) with(name, value string) string {
	separator := "?"
	if strings.Contains(w.url, "?") {
		separator = "&"
	}
	return w.url + separator + name + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

func (w *world) sql(statements ...string) {
	w.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), patience) // cleanups use it too
	defer cancel()
	for _, statement := range statements {
		if _, err := w.raw.ExecContext(ctx, statement); err != nil {
			w.Fatalf("%s: %v", statement, err)
		}
	}
}

// dialects holds statements for each engine.
type dialects struct{ postgres, mysql, sqlite []string }

// alter runs the statements for the world's engine.
func (w *world) alter(d dialects) {
	w.Helper()
	w.sql(map[dburl.Engine][]string{dburl.Postgres: d.postgres, dburl.MySQL: d.mysql, dburl.SQLite: d.sqlite}[w.server.Engine]...)
}

// plpgsql returns the statements that make a trigger for each row on PostgreSQL.
func plpgsql(event, body string) []string {
	return []string{
		"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + "; END $$",
		"CREATE TRIGGER t " + event + " FOR EACH ROW EXECUTE FUNCTION f()",
	}
}

func (w *world) number(query string) (n int64) {
	w.Helper()
	w.ok(w.raw.QueryRowContext(w.ctx, query).Scan(&n))
	return n
}

// interfere is an outside writer that adds 1 to an account's balance.
func (w *world) interfere(id int64) {
	w.Helper()
	w.sql(fmt.Sprint("UPDATE accounts SET balance = balance + 1, version = version + 1 WHERE id = ", id))
}

// A setup says how to open a service. Its zero value is all defaults.
type setup struct {
	url      string
	poolSize int
	config   occ.Config
	accounts occ.TableConfig[account]
	items    occ.TableConfig[item]
	spec     func(*accountSpec) // alters the generated one
}

// A service is what one process has: a pool, a DB and its tables.
type service struct {
	*occ.DB
	accounts *occ.Table[account, int64, any]
	items    *occ.Table[item, itemKey, any]

	pool  any
	inUse func() int
	begin func(isolation sql.IsolationLevel) (tx any, end func(commit bool) error)
}

func (w *world) open(s setup) *service {
	w.Helper()
	v := w.connect(s)
	w.ok(v.Migrate(w.ctx))
	spec := w.accountSpec()
	if s.spec != nil {
		s.spec(&spec)
	}
	var err error
	v.accounts, err = occ.NewTable(w.ctx, v.DB, spec, s.accounts)
	w.ok(err)
	v.items, err = occ.NewTable(w.ctx, v.DB, w.itemSpec(), s.items)
	w.ok(err)
	return v
}

func (w *world) connect(s setup) *service {
	w.Helper()
	if s.url == "" {
		s.url = w.url
	}
	if s.poolSize == 0 {
		s.poolSize = 8
	}
	if s.config.Logger == nil {
		s.config.Logger = slog.New(slog.DiscardHandler)
	}
	connect := w.connectSQL
	switch {
	case w.driver == "pgxpool":
		connect = w.connectPgx
	case w.ownsPool():
		connect = w.connectMySQL
	}
	v := connect(s)
	w.Cleanup(func() { w.ok(v.Close()) })
	return v
}

func (w *world) connectPgx(s setup) *service {
	config, err := pgxpool.ParseConfig(s.url)
	w.ok(err)
	config.MaxConns = int32(s.poolSize)
	if w.name == "pgbouncer" {
		config.ConnConfig.Tracer = tracer()
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	w.ok(err)
	w.Cleanup(pool.Close)
	db, err := postgres.Open(w.ctx, pool, s.config)
	w.ok(err)
	return &service{
		DB: db, pool: pool, inUse: func() int { return int(pool.Stat().AcquiredConns()) },
		begin: func(isolation sql.IsolationLevel) (any, func(bool) error) {
			level := strings.TrimSuffix(strings.ToLower(isolation.String()), "default")
			tx, err := pool.BeginTx(w.ctx, pgx.TxOptions{IsoLevel: pgx.TxIsoLevel(level)})
			w.ok(err)
			w.Cleanup(func() { _ = tx.Rollback(context.Background()) })
			return tx, func(commit bool) error {
				if commit {
					return tx.Commit(w.ctx)
				}
				return tx.Rollback(w.ctx)
			}
		},
	}
}

func (w *world) connectSQL(s setup) *service {
	source, pool := w.sqlPool(w.driver, s.url)
	pool.SetMaxOpenConns(s.poolSize)
	pool.SetMaxIdleConns(s.poolSize)
	db, err := source.Connect(w.ctx, pool, s.config)
	w.ok(err)
	return w.serviceOn(db, pool)
}

// connectMySQL has the service use occ's pool for its own transactions too, so that a test can fill that pool.
func (w *world) connectMySQL(s setup) *service {
	source, err := dburl.Parse(s.url)
	w.ok(err)
	var pool *sql.DB
	db, err := occmysql.ConnectWith(w.ctx, source.DSN, s.config, occmysql.PoolConfig{Pool: func(own *sql.DB) {
		pool = own
		pool.SetMaxOpenConns(s.poolSize)
		pool.SetMaxIdleConns(s.poolSize)
	}})
	w.ok(err)
	return w.serviceOn(db, pool)
}

func (w *world) serviceOn(db *occ.DB, pool *sql.DB) *service {
	return &service{
		DB: db, pool: pool, inUse: func() int { return pool.Stats().InUse },
		begin: func(isolation sql.IsolationLevel) (any, func(bool) error) {
			tx, err := pool.BeginTx(w.ctx, &sql.TxOptions{Isolation: isolation})
			w.ok(err)
			w.Cleanup(func() { _ = tx.Rollback() })
			return tx, func(commit bool) error {
				if commit {
					return tx.Commit()
				}
				return tx.Rollback()
			}
		},
	}
}

// accountSpec returns the spec that `occ generate` writes for the table's present shape.
func (w *world) accountSpec() occ.Spec[account, int64, any] {
	spec := w.generatedAccountSpec()
	spec.Triggers = spec.Triggers && w.shapeOf("accounts") != noTrigger
	return spec
}

func (w *world) itemSpec() occ.Spec[item, itemKey, any] {
	spec := w.generatedItemSpec()
	spec.Triggers = spec.Triggers && w.shapeOf("items") != noTrigger
	return spec
}

func (w *world) generatedAccountSpec() occ.Spec[account, int64, any] {
	switch {
	case w.driver == "pgxpool":
		return anyengine.Spec[account, int64, any](pgxstore.AccountSpec())
	case w.on(dburl.Postgres):
		return anyengine.Spec[account, int64, any](pgstore.AccountSpec())
	case w.on(dburl.MySQL):
		return anyengine.Spec[account, int64, any](mysqlstore.AccountSpec())
	}
	return anyengine.Spec[account, int64, any](sqlitestore.AccountSpec())
}

func (w *world) generatedItemSpec() occ.Spec[item, itemKey, any] {
	switch {
	case w.driver == "pgxpool":
		return anyengine.Spec[item, itemKey, any](pgxstore.ItemSpec())
	case w.on(dburl.Postgres):
		return anyengine.Spec[item, itemKey, any](pgstore.ItemSpec())
	case w.on(dburl.MySQL):
		return anyengine.Spec[item, itemKey, any](mysqlstore.ItemSpec())
	}
	return anyengine.Spec[item, itemKey, any](sqlitestore.ItemSpec())
}

// exec and scan are a service's own queries, on either kind of DBTX.

func exec(ctx context.Context, tx any, query string) (err error) {
	if db, ok := tx.(pgxstore.DBTX); ok {
		_, err = db.Exec(ctx, query)
	} else {
		_, err = tx.(sqlitestore.DBTX).ExecContext(ctx, query)
	}
	return err
}

func scan(ctx context.Context, tx any, query string, dest ...any) error {
	if db, ok := tx.(pgxstore.DBTX); ok {
		return db.QueryRow(ctx, query).Scan(dest...)
	}
	return tx.(sqlitestore.DBTX).QueryRowContext(ctx, query).Scan(dest...)
}
