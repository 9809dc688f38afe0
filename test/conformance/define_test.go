package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/schema"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
)

type pair struct{ ID, A, B, Version int64 }

// pairSpec is a table that is wired by hand.
func pairSpec(table, update string) occ.Spec[pair, int64, any] {
	return occ.Spec[pair, int64, any]{
		Name: table, Columns: []string{"id", "a", "b", "version"}, Key: []string{"id"}, Version: "version", Writes: []string{"a"},
		Get: func(ctx context.Context, tx any, id int64) (p pair, err error) {
			err = scan(ctx, tx, fmt.Sprintf("SELECT id, a, b, version FROM %s WHERE id = %d LIMIT 1 -- as users write it", table, id),
				&p.ID, &p.A, &p.B, &p.Version)
			return p, err
		},
		Update: func(ctx context.Context, tx any, p pair) (pair, error) {
			return p, exec(ctx, tx, fmt.Sprintf(update, p.A, p.ID, p.Version))
		},
	}
}

func TestATableThatCannotBeGuardedIsRefused(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		const rest = "b BIGINT, version BIGINT NOT NULL"
		cases := map[string][]string{
			"no such table":       nil,
			"is not unique":       {"CREATE TABLE %s (id BIGINT, a BIGINT, " + rest + ")", "CREATE INDEX plain ON %s (id)"},
			"or choose another":   {"CREATE TABLE %s (id BIGINT, a BIGINT, " + rest + ", PRIMARY KEY (id, a))"},
			"can be NULL":         {"CREATE TABLE %s (id BIGINT PRIMARY KEY, a BIGINT, b BIGINT, version BIGINT)"},
			`no column "version"`: {"CREATE TABLE %s (id BIGINT PRIMARY KEY, a BIGINT, b BIGINT)"},
			`computes column "a"`: {"CREATE TABLE %s (id BIGINT PRIMARY KEY, " + rest + ", a BIGINT GENERATED ALWAYS AS (b) STORED)"},
		}
		if w.on(dburl.MySQL) {
			cases["cannot roll back"] = []string{"CREATE TABLE %s (id BIGINT PRIMARY KEY, a BIGINT, " + rest + ") ENGINE = MyISAM"}
		} else {
			cases["a plain unique index"] = []string{
				"CREATE TABLE %s (id BIGINT, a BIGINT, " + rest + ")", "CREATE UNIQUE INDEX partial ON %s (id) WHERE a > 0",
			}
		}
		n := 0
		for words, statements := range cases {
			n++
			name := fmt.Sprint("t", n)
			for _, s := range statements {
				w.sql(fmt.Sprintf(s, name))
			}
			w.says(failed(occ.NewTable(w.ctx, v.DB, pairSpec(name, ""), occ.TableConfig[pair]{})), "table "+name, words)
		}
	})
}

func TestASpecThatDoesNotFitIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.connect(setup{})
		define := func(spec occ.Spec[account, int64, any], config occ.TableConfig[account]) error {
			return failed(occ.NewTable(w.ctx, v.DB, spec, config))
		}
		behind := w.accountSpec() // sqlc has added a field, and occ has not run
		behind.Columns = behind.Columns[:len(behind.Columns)-1]
		w.says(define(behind, occ.TableConfig[account]{}), "run `occ generate`")
		w.says(define(w.accountSpec(), occ.TableConfig[account]{AuditValues: []string{"nope"}}), `no column "nope"`)
		if w.driver == "pgxpool" {
			w.says(failed(mysqlstore.NewAccountTable(w.ctx, v.DB, occ.TableConfig[mysqlstore.Account]{})), "another driver")
		} else {
			w.says(failed(pgxstore.NewAccountTable(w.ctx, v.DB, occ.TableConfig[pgxstore.Account]{})), "another driver")
		}

		w.ok(define(w.accountSpec(), occ.TableConfig[account]{}))
		w.says(define(w.accountSpec(), occ.TableConfig[account]{}), "already has a definition")
		alias := w.accountSpec()
		w.ok(scan(w.ctx, w.raw, map[dburl.Engine]string{
			dburl.Postgres: "SELECT current_schema()", dburl.MySQL: "SELECT DATABASE()", dburl.SQLite: "SELECT 'main'",
		}[w.server.Engine], &alias.Schema))
		w.says(define(alias, occ.TableConfig[account]{}), "already has a definition")
	})
}

func TestATableWiredByHandIsAsSafe(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE TABLE pairs (id BIGINT NOT NULL UNIQUE, a BIGINT, b BIGINT, version BIGINT NOT NULL)", "INSERT INTO pairs VALUES (1, 0, 0, 1)")
		wire := func(update string) *occ.Table[pair, int64, any] {
			table, err := occ.NewTable(w.ctx, w.open(setup{}).DB, pairSpec("pairs", update), occ.TableConfig[pair]{})
			w.ok(err)
			return table
		}
		raced := func(ctx context.Context, p *pair) error {
			if occ.AttemptFrom(ctx).Number == 1 {
				w.sql("UPDATE pairs SET a = a + 10, version = version + 1")
			}
			p.A++
			return nil
		}
		pairs := wire("UPDATE pairs SET a = %d, version = version + 1 WHERE id = %d AND version = %d")
		res, err := pairs.Update(w.ctx, 1, raced, occ.Idempotent("k", nil))
		w.ok(err)
		w.equal("the row", res.Row, pair{1, 11, 0, 3})
		res, err = pairs.Update(w.ctx, 1, raced, occ.Idempotent("k", nil))
		w.ok(err)
		w.equal("replayed, and decisions", []any{res.Replayed, res.Attempts}, []any{true, 0})
		w.says(failed(pairs.Update(w.ctx, 1, func(_ context.Context, p *pair) error { p.B++; return nil })), `"b"`, "does not write")
		w.says(failed(pairs.Delete(w.ctx, 1, nil)), "no Delete")

		res, err = wire("UPDATE pairs SET a = %d, version = version + 1 WHERE id = %d -- forgets %d").Update(w.ctx, 1, raced)
		w.ok(err)
		w.equal("the row after a query with no version check", res.Row, pair{1, 22, 0, 5})
		w.says(failed(wire("UPDATE pairs SET a = %d WHERE id = %d AND version = %d").Update(w.ctx, 1, raced)), "did not raise")
		w.equal("a", w.number("SELECT a FROM pairs"), 32)
	})
}

func TestManyProcessesMigrateAtOnce(t *testing.T) {
	eachDriver(t, func(w *world) {
		var services [8]*service
		for i := range services {
			services[i] = w.connect(setup{})
		}
		w.ok(errors.Join(together(8, func(i int) error { return services[i].Migrate(w.ctx) })...))
		w.rows("occ_schema", 1)
	})
}

func TestWithoutTheTablesTheFirstWriteSaysWhatToRun(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.connect(setup{})
		accounts, err := occ.NewTable(w.ctx, v.DB, w.accountSpec(), occ.TableConfig[account]{})
		w.ok(err)
		w.says(failed(accounts.Update(w.ctx, 1, w.never)), "DB.Migrate", "occ schema")

		script, err := schema.SQL(string(w.server.Engine))
		w.ok(err)
		w.sql(strings.Split(strings.TrimSuffix(script, ";\n"), ";\n")...)
		w.ok(failed(accounts.Update(w.ctx, 1, add(1))))
	})
}

func TestARoleWithNoRightToChangeTheSchemaCanDoEverything(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.open(setup{})
		database := w.url[strings.LastIndex(w.url, "/")+1:]
		database, _, _ = strings.Cut(database, "?")
		var url string
		if w.on(dburl.Postgres) {
			w.sql("CREATE ROLE "+database+" LOGIN", "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO "+database)
			w.Cleanup(func() { w.sql("DROP OWNED BY "+database, "DROP ROLE "+database) })
			url = strings.Replace(w.url, "//postgres@", "//"+database+"@", 1)
		} else {
			user := database + "@localhost"
			w.sql("CREATE USER "+user, "GRANT SELECT, INSERT, UPDATE, DELETE ON "+database+".* TO "+user)
			w.Cleanup(func() { w.sql("DROP USER " + user) })
			url = strings.Replace(w.url, "//root@", "//"+database+"@", 1)
		}
		if url == w.url {
			w.Skip("this server was not started by scripts/servers")
		}
		w.ok(failed(w.open(setup{url: url}).accounts.Update(w.ctx, 1, w.losing(1, add(1)), occ.Idempotent("k", nil))))
		w.holds(1, 102, 3)
	}, "pgx", "mysql")
}

func TestTablesOfANewerReleaseAreRefused(t *testing.T) {
	each(t, func(w *world) {
		w.open(setup{})
		w.sql("INSERT INTO occ_schema VALUES (99)")
		v := w.connect(setup{})
		w.says(v.Migrate(w.ctx), "newer release", "99")
		accounts, err := occ.NewTable(w.ctx, v.DB, w.accountSpec(), occ.TableConfig[account]{})
		w.ok(err)
		w.says(failed(accounts.Update(w.ctx, 1, w.never)), "newer release")
	})
}
