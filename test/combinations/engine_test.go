package combinations

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
	mysqlstore "github.com/occkit/occkit/test/combinations/store/mysql"
	pgxstore "github.com/occkit/occkit/test/combinations/store/pgx"
	sqlitestore "github.com/occkit/occkit/test/combinations/store/sqlite"
)

// dbtx is the DBTX of whichever store is in use.
type dbtx = any

type (
	spec  = occ.Spec[model.Row, int64, dbtx]
	table = occ.Table[model.Row, int64, dbtx]
)

// An engine is a server, with the driver and the generated code that the service uses on it.
type engine struct {
	name   string
	server dbtest.Server
	// urlOptions is for the service's pool, and setUpOptions for the test's own.
	urlOptions, setUpOptions string
	connect                  func(t *testing.T, url string) pool
	accounts, items          spec
	// addTrigger makes the trigger of [model.Triggers], and dropTrigger drops it if it is there.
	addTrigger, dropTrigger string
}

// A pool is the service's connection to its database.
type pool struct {
	open  func(context.Context, occ.Config) (*occ.DB, error)
	begin func(context.Context) (transaction, error)
}

// A transaction is one of the service's own.
type transaction struct {
	tx               dbtx
	commit, rollBack func() error
}

var pgxEngine = engine{
	name:     "pgx",
	server:   dbtest.Postgres,
	connect:  connectPgx,
	accounts: convert(pgxstore.AccountSpec()),
	items:    convert(pgxstore.ItemSpec()),
	addTrigger: `CREATE FUNCTION upper_note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.note := upper(NEW.note); RETURN NEW; END';
		CREATE TRIGGER upper_note BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION upper_note()`,
	dropTrigger: "DROP TRIGGER IF EXISTS upper_note ON accounts; DROP FUNCTION IF EXISTS upper_note",
}

func mysqlEngine(server dbtest.Server) engine {
	return engine{
		name:         server.Name,
		server:       server,
		setUpOptions: "?multiStatements=true",
		connect:      connectMySQL,
		accounts:     convert(mysqlstore.AccountSpec()),
		items:        convert(mysqlstore.ItemSpec()),
		addTrigger:   "CREATE TRIGGER upper_note BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.note = UPPER(NEW.note)",
		dropTrigger:  "DROP TRIGGER IF EXISTS upper_note",
	}
}

// mysqlOpenEngine is MySQL on the service's own pool.
func mysqlOpenEngine() engine {
	e := mysqlEngine(dbtest.MySQL)
	e.name = "mysql-open"
	e.connect = connectSQL(mysql.Open)
	return e
}

// With a write-ahead log, others can write while the caller's transaction holds a snapshot.
const sqliteOptions = "?_pragma=journal_mode(wal)&_pragma=synchronous(off)&_pragma=busy_timeout(5000)"

var sqliteEngine = engine{
	name:         "sqlite",
	server:       dbtest.SQLite,
	urlOptions:   sqliteOptions,
	setUpOptions: sqliteOptions,
	connect:      connectSQL(sqlite.Open),
	accounts:     convert(sqlitestore.AccountSpec()),
	items:        convert(sqlitestore.ItemSpec()),
	addTrigger: `CREATE TRIGGER upper_note AFTER UPDATE OF note ON accounts WHEN NEW.note <> upper(NEW.note)
		BEGIN UPDATE accounts SET note = upper(note) WHERE id = NEW.id; END`,
	dropTrigger: "DROP TRIGGER IF EXISTS upper_note",
}

func (e engine) isPostgres() bool {
	return e.server == dbtest.Postgres
}

// poolSize leaves room for a connection at each depth of a script, and for each call of a queue.
const poolSize = 8

func connectPgx(t *testing.T, url string) pool {
	p, err := pgxpool.New(t.Context(), fmt.Sprintf("%s&pool_max_conns=%d", url, poolSize))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return pool{
		open: func(ctx context.Context, config occ.Config) (*occ.DB, error) {
			return postgres.Open(ctx, p, config)
		},
		begin: func(ctx context.Context) (transaction, error) {
			tx, err := p.Begin(ctx)
			return transaction{
				tx:       tx,
				commit:   func() error { return tx.Commit(ctx) },
				rollBack: func() error { return tx.Rollback(context.WithoutCancel(ctx)) },
			}, err
		},
	}
}

func connectSQL(open func(context.Context, *sql.DB, occ.Config) (*occ.DB, error)) func(*testing.T, string) pool {
	return func(t *testing.T, url string) pool {
		p := dbtest.Open(t, url)
		p.SetMaxIdleConns(poolSize)
		return pool{
			open: func(ctx context.Context, config occ.Config) (*occ.DB, error) {
				return open(ctx, p, config)
			},
			begin: func(ctx context.Context) (transaction, error) {
				tx, err := p.BeginTx(ctx, nil)
				return transaction{tx: tx, commit: tx.Commit, rollBack: tx.Rollback}, err
			},
		}
	}
}

// connectMySQL gives each DB a pool of its own, beside the one that has the service's transactions.
func connectMySQL(t *testing.T, url string) pool {
	source, err := dburl.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	open := func(ctx context.Context, _ *sql.DB, config occ.Config) (*occ.DB, error) {
		return mysql.Connect(ctx, source.DSN, config)
	}
	return connectSQL(open)(t, url)
}

// storedRow is any of the generated models.
type storedRow interface {
	pgxstore.Account | pgxstore.Item | mysqlstore.Account | mysqlstore.Item | sqlitestore.Account | sqlitestore.Item
}

// convert returns a generated spec with the same queries, but the types that serve every engine.
func convert[Row storedRow, DBTX any](generated occ.Spec[Row, int64, DBTX]) spec {
	return spec{
		Name:     generated.Name,
		Columns:  generated.Columns,
		Key:      generated.Key,
		Version:  generated.Version,
		Writes:   generated.Writes,
		Layout:   generated.Layout,
		Triggers: generated.Triggers,
		Get: func(ctx context.Context, tx dbtx, id int64) (model.Row, error) {
			row, err := generated.Get(ctx, tx.(DBTX), id)
			return model.Row(row), err
		},
		Update: func(ctx context.Context, tx dbtx, row model.Row) (model.Row, error) {
			stored, err := generated.Update(ctx, tx.(DBTX), Row(row))
			return model.Row(stored), err
		},
		Delete: func(ctx context.Context, tx dbtx, row model.Row) error {
			return generated.Delete(ctx, tx.(DBTX), Row(row))
		},
	}
}

// execute runs a statement of the service's own on either kind of driver.
func execute(ctx context.Context, tx dbtx, statement string) error {
	if native, isPgx := tx.(pgxstore.DBTX); isPgx {
		_, err := native.Exec(ctx, statement)
		return err
	}
	_, err := tx.(mysqlstore.DBTX).ExecContext(ctx, statement)
	return err
}

// query returns what a query of the service's own gives. Fields says where a row's columns go.
func query[T any](ctx context.Context, tx dbtx, text string, fields func(*T) []any) ([]T, error) {
	if native, isPgx := tx.(pgxstore.DBTX); isPgx {
		rows, err := native.Query(ctx, text)
		if err != nil {
			return nil, err
		}
		return pgx.CollectRows(rows, func(row pgx.CollectableRow) (T, error) {
			var value T
			err := row.Scan(fields(&value)...)
			return value, err
		})
	}

	rows, err := tx.(mysqlstore.DBTX).QueryContext(ctx, text)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		if err := rows.Scan(fields(&value)...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// oneColumn is for a query that has only one.
func oneColumn[T any](value *T) []any {
	return []any{value}
}
