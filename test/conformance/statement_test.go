package conformance

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/occkit/occkit/occ"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	sqlitestore "github.com/occkit/occkit/test/conformance/store/sqlite"
)

// edited makes a spec send what it would if occ.sql had been edited before sqlc ran.
func edited(edit func(string) string) func(*accountSpec) {
	body := func(query string) string {
		name, rest, _ := strings.Cut(query, "\n")
		return name + "\n" + edit(strings.TrimSpace(rest)) + "\n"
	}
	wrap := func(tx any) any {
		if db, ok := tx.(pgxstore.DBTX); ok {
			return editedPgx{db, body}
		}
		return editedSQL{tx.(sqlitestore.DBTX), body}
	}
	return func(s *accountSpec) {
		was := *s
		s.Get = func(ctx context.Context, tx any, id int64) (account, error) { return was.Get(ctx, wrap(tx), id) }
		s.Update = func(ctx context.Context, tx any, a account) (account, error) { return was.Update(ctx, wrap(tx), a) }
		s.Delete = func(ctx context.Context, tx any, a account) error { return was.Delete(ctx, wrap(tx), a) }
	}
}

type editedPgx struct {
	pgxstore.DBTX
	edit func(string) string
}

func (e editedPgx) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	return e.DBTX.Exec(ctx, e.edit(query), args...)
}

func (e editedPgx) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return e.DBTX.QueryRow(ctx, e.edit(query), args...)
}

type editedSQL struct {
	sqlitestore.DBTX
	edit func(string) string
}

func (e editedSQL) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return e.DBTX.ExecContext(ctx, e.edit(query), args...)
}

func (e editedSQL) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return e.DBTX.QueryRowContext(ctx, e.edit(query), args...)
}

func replacing(pattern, with string) func(string) string {
	return func(query string) string { return regexp.MustCompile(pattern).ReplaceAllString(query, with) }
}

func TestAFormatterDoesNotChangeWhatAStatementWrites(t *testing.T) {
	each(t, func(w *world) {
		for name, format := range map[string]func(string) string{
			"SET on its own line": replacing(` SET`, "\nSET"),
			"one line":            replacing(`\s+`, " "),
			"a word on each line": replacing(`\s+`, "\n\t"),
			"leading commas":      replacing(`,\n`, "\n,"),
			"no spaces":           replacing(` ([=+]) `, "$1"),
			"blank lines":         replacing(`\n`, "\n\n"),
			"CRLF":                replacing(`\n`, "\r\n"),
			"lower case":          strings.ToLower,
			"comments":            replacing(`(?m)$`, " /* a, b = c */ -- and WHERE d"),
		} {
			w.Log(name)
			w.beforeAdoption("accounts", "DELETE FROM accounts",
				"INSERT INTO accounts (id, name, balance) VALUES (1, 'one', 100), (2, 'two', 100), (3, 'three', 100)")
			v := w.open(setup{spec: edited(format)})
			w.ok(failed(v.accounts.Update(w.ctx, 1, w.losing(1, status("paid")), occ.Idempotent(name, nil))))
			w.ok(failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Beat = 7 }), occ.Lock(0))))
			w.ok(failed(v.both(w.ctx, 1, 2, move)))
			w.ok(failed(v.accounts.Delete(w.ctx, 3, nil)))
			got, err := v.accounts.Get(w.ctx, 1)
			w.ok(err)
			w.equal("the row", got, account{ID: 1, Name: "one", Status: "paid", Balance: 100, Beat: 7, Version: 5})
			w.rows("accounts", 2)
		}
	}, "pgx", "libpq", "mysql", "sqlite")
}

func TestAStatementThatDoesNotMatchItsTableIsRefused(t *testing.T) {
	each(t, func(w *world) {
		w.open(setup{})
		for name, alter := range map[string]func(*accountSpec){
			"writes in another order":      func(s *accountSpec) { s.Writes = slices.Clone(s.Writes); slices.Reverse(s.Writes) },
			"a write too few":              func(s *accountSpec) { s.Writes = s.Writes[1:] },
			"another column":               edited(replacing(`status = `, "owner = ")),
			"another table":                edited(replacing(`UPDATE accounts`, "UPDATE items")),
			"a version that does not rise": edited(replacing(`version \+ 1`, "version")),
			"no check of the version":      edited(replacing(`AND version =`, "AND beat <>")),
			"a wider check":                edited(replacing(`AND version =`, "OR version =")),
			"a get by another column":      edited(replacing(`(?s)^(SELECT.*WHERE) id`, "$1 beat")),
			"a delete by another column":   edited(replacing(`(?s)^(DELETE.*WHERE) id`, "$1 beat")),
		} {
			spec := w.accountSpec()
			alter(&spec)
			_, err := occ.NewTable(w.ctx, w.connect(setup{}).DB, spec, occ.TableConfig[account]{})
			if err == nil || !strings.Contains(err.Error(), "occ generate") {
				w.Errorf("%s: got error %v, want one that names `occ generate`", name, err)
			}
		}
		w.rows("accounts WHERE version = 1", 3)
	}, "pgx", "libpq", "mysql", "sqlite")
}
