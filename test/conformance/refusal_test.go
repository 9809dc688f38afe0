package conformance

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// These tests are of values that the database or its driver will not take.

// underEachEncoding runs a test with each setting that changes how the driver sends a value,
// or what the server does with one that does not fit.
func (w *world) underEachEncoding(test func(d *desk, setting string)) {
	settings := []string{""}
	switch {
	case w.name == "pgx":
		for _, mode := range []string{"cache_describe", "describe_exec", "exec", "simple_protocol"} {
			settings = append(settings, "default_query_exec_mode="+mode)
		}
	case w.name == "libpq":
		settings = append(settings, "binary_parameters=yes")
	case w.on(dburl.MySQL):
		settings = append(settings, "sql_mode=''", "interpolateParams=true")
	case w.on(dburl.SQLite):
		settings = []string{"PRAGMA foreign_keys=on"}
	}
	for _, setting := range settings {
		url := w.url
		if setting != "" {
			url = w.under(setting)
		}
		d := w.desk(setup{url: url, poolSize: 1}) // so that the driver's caches are warm
		d.part(setting, func(*world) { test(d, setting) })
		for _, table := range d.Tables() {
			if strings.HasPrefix(table, "cells") {
				w.sql("DROP TABLE " + table)
			}
		}
	}
}

// refuses gives a column a bad value by each way of writing. Each must be refused with some
// words, which show nothing of the value and blame no other column, and must write nothing.
func refuses[V any](d *desk, sqlType string, good, bad V, words ...string) {
	d.part(fmt.Sprintf("%s as %T", sqlType, bad), func(w *world) {
		type row = cell[int64, V]
		c := newCells(w, d.service, "bigint", sqlType, occ.TableConfig[row]{})
		c.plainly("INSERT INTO %s (k, v) VALUES (1, ?)", good)
		insert := func(ctx context.Context, tx any) (int64, error) {
			return 2, w.execute(ctx, tx, "INSERT INTO "+c.Name()+" (n, v, k) VALUES (?, ?, ?)", 123456789, bad, 2)
		}
		assign := func(r *row) { r.V, r.N = bad, 123456789 }
		work := func(do func(context.Context, *occ.Work) error) error { return failed(d.Work(w.ctx, do)) }
		for way, err := range map[string]error{
			"update": failed(c.update(1, assign)),
			"insert": failed(c.Insert(w.ctx, insert)),
			"work": work(func(ctx context.Context, work *occ.Work) error {
				w.ok(add(1)(ctx, found(w, func() (*account, error) { return d.accounts.In(work).Get(ctx, 1) })))
				assign(found(w, func() (*row, error) { return c.In(work).Get(ctx, 1) }))
				return nil
			}),
			"exec": work(func(_ context.Context, work *occ.Work) error {
				occ.Exec(work, func(ctx context.Context, tx any) error {
					return w.execute(ctx, tx, "UPDATE "+c.Name()+" SET n = n + ?, v = ? WHERE k = ?", 123456789, bad, 1)
				})
				return nil
			}),
		} {
			text := fmt.Sprint(err)
			missing := slices.ContainsFunc(append(words, c.Name()), func(word string) bool { return !strings.Contains(text, word) })
			tooMuch := strings.Contains(text, "s3cret") || strings.Contains(text, `"n"`) || strings.Contains(text, `"k"`)
			if !errors.Is(err, occ.ErrInvalid) || missing || tooMuch {
				w.Errorf("%s: got error %.300s (%.200v), want ErrInvalid with %q", way, text, errors.Unwrap(err), words)
			}
		}
		w.rows(c.Name(), 1)
		w.rows(c.Name()+" WHERE n = 0 AND version = 1", 1)
	})
}

func found[T any](w *world, get func() (T, error)) T {
	w.Helper()
	value, err := get()
	w.ok(err)
	return value
}

// An unconvertible is text that fails on its way to the driver, unless it is "good".
type unconvertible string

func (u unconvertible) Value() (driver.Value, error) {
	if u != "good" {
		return nil, errors.New("cannot convert " + string(u))
	}
	return string(u), nil
}

const columnV = `column "v"`

func TestARefusedValueIsNamedByItsColumnOrItsConstraint(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE TABLE parents (name varchar(20) PRIMARY KEY)", "INSERT INTO parents VALUES ('good')")
		if w.on(dburl.Postgres) {
			w.sql("CREATE TYPE mood AS ENUM ('calm')", "CREATE DOMAIN brief AS varchar(4)", "CREATE DOMAIN tidy AS text CONSTRAINT is_good CHECK (VALUE = 'good')")
		}
		w.underEachEncoding(func(d *desk, _ string) {
			refuses(d, "varchar(20) NOT NULL", new("good"), nil, columnV)
			if w.name == "mariadb" { // which calls a column's own check by the column
				refuses(d, "varchar(20) CHECK (v = 'good')", "good", "s3cret", columnV)
				refuses(d, "varchar(20), CONSTRAINT is_good CHECK (v = 'good')", "good", "s3cret", `constraint "is_good"`)
			} else {
				refuses(d, "varchar(20) CONSTRAINT is_good CHECK (v = 'good')", "good", "s3cret", `constraint "is_good"`)
			}
			refuses(d, "varchar(20)", unconvertible("good"), "s3cret", columnV, "convert")
			switch w.server.Engine {
			case dburl.Postgres:
				postgresRefusals(d)
			case dburl.MySQL:
				mysqlRefusals(d)
			default:
				sqliteRefusals(d)
			}
		})
	})
}

func postgresRefusals(d *desk) {
	refuses(d, "varchar(20) REFERENCES parents", "good", "s3cret", columnV, "_v_fkey")
	refuses(d, "varchar(20) REFERENCES parents DEFERRABLE INITIALLY DEFERRED", "good", "s3cret", columnV, "_v_fkey")
	refuses(d, "varchar(4)", "good", "s3cret", columnV, "too long")
	refuses(d, "brief", "good", "s3cret", columnV, "too long")
	refuses(d, "tidy", "good", "s3cret", columnV, "is_good")
	refuses(d, "smallint", 1, 70000, columnV, "range")
	refuses(d, "numeric(4,2)", "1", "99.999", columnV, "range")
	refuses(d, "mood", "calm", "s3cret", columnV, "enum")
	refuses(d, "uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "s3cret", columnV, "malformed")
	refuses(d, "jsonb", "1", "{s3cret", columnV, "malformed")
	refuses(d, "jsonb", "1", `"s3cret\u0000"`, columnV, "NUL")
	refuses(d, "text", "good", "s3cret\xff", columnV, "encoding")
	refuses(d, "text", "good", "s3cret\x00", columnV, "NUL")
	distant := time.Date(586600, 1, 1, 0, 0, 0, 0, time.UTC) // whose microseconds overflow into our own century
	refuses(d, "timestamptz", time.Unix(0, 0), distant, columnV, "range")
	refuses(d, "tsquery", "good", "s3cret ) (", columnV)
}

func mysqlRefusals(d *desk) {
	refuses(d, "varchar(20), FOREIGN KEY (v) REFERENCES parents (name)", "good", "s3cret", columnV, "constraint")
	refuses(d, "varchar(4)", "good", "s3cret", columnV)
	refuses(d, "smallint", 1, 70000, columnV, "range")
	refuses(d, "decimal(4,2)", "1", "99.999", columnV, "range")
	refuses(d, "int", "1", "s3cret", columnV)
	refuses(d, "enum('calm')", "calm", "s3cret", columnV)
	refuses(d, "set('a','b')", "a", "a,s3cret", columnV)
	refuses(d, "json", "1", "{s3cret", columnV)
	refuses(d, "text", "good", "s3cret\xff", columnV)
	refuses(d, "text CHARACTER SET latin1", "good", "s3cret😀", columnV)
	refuses(d, "double", 1, math.Inf(1), columnV)
	day := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	refuses(d, "timestamp NULL", day, day.AddDate(200, 0, 0), columnV)
	refuses(d, "datetime", day, day.AddDate(9000, 0, 0), columnV)
}

func sqliteRefusals(d *desk) {
	refuses(d, "varchar(20) REFERENCES parents", "good", "s3cret", columnV, "FOREIGN KEY")
	refuses(d, "varchar(20) REFERENCES parents DEFERRABLE INITIALLY DEFERRED", "good", "s3cret", columnV, "FOREIGN KEY")
	refuses(d, "real", sql.NullFloat64{Float64: 1, Valid: true}, sql.NullFloat64{Float64: math.NaN(), Valid: true}, columnV, "NaN")
	refuses(d, "decimal", "1.5", "12345678901234567890.5", columnV, "digits")
	refuses(d, "uuid", "good", "123e4567", columnV, "TEXT")
	refuses(d, "string", "good", "007", columnV, "TEXT")
	refuses(d, "integer", uint64(1), math.MaxUint64, columnV, "convert")
	day := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	refuses(d, "datetime", day, day.AddDate(9000, 0, 0), columnV, "9999")
}

func TestADuplicateIsNamedByItsColumns(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		w.ok(failed(v.accounts.Update(w.ctx, 2, set(func(a *account) { a.Name = "s3cret' for key 'x" }))))
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "s3cret", 1))))
		for columns, err := range map[string]error{
			`column "name"`:                   failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Name = "s3cret' for key 'x" }))),
			`columns "account_id" and "name"`: failed(v.items.Insert(w.ctx, newItem(1, "s3cret", 1))),
		} {
			w.is(err, occ.ErrDuplicate)
			w.says(err, columns)
			w.equal("it shows the value", strings.Contains(err.Error(), "s3cret"), false)
		}
	})
}

func TestARowThatAnotherRefersToIsRefusedWithThatOnesTable(t *testing.T) {
	eachDriver(t, func(w *world) {
		if w.on(dburl.SQLite) {
			w.url = w.under("PRAGMA foreign_keys=on")
		}
		v := w.open(setup{})
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 1))))
		err := failed(v.accounts.Delete(w.ctx, 1, nil))
		w.is(err, occ.ErrInvalid)
		w.says(err, "items", "account_id")
	})
}

func TestOfSeveralTextsOnlyTheOneThatIsTooLongIsBlamed(t *testing.T) {
	each(t, func(w *world) {
		w.sql("ALTER TABLE accounts ALTER status TYPE varchar(8), ALTER owner TYPE varchar(8), ALTER note TYPE varchar(80)")
		const long = "more than eight"
		v := w.open(setup{})
		for _, err := range []error{
			failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Name, a.Status, a.Owner, a.Note = long, "short", long, new(long) }))),
			failed(v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (id int64, err error) {
				const insert = `INSERT INTO public.accounts (name, status, "owner", note) VALUES (lower(?), ?, coalesce(?, ''), ?) RETURNING id`
				return id, w.queryRow(ctx, tx, insert, long, "short", long, long)(&id)
			})),
		} {
			w.says(err, `table accounts, column "owner": `)
		}
	}, "pgx", "pgx-stdlib", "libpq")
}

func TestAKeyThatTheDatabaseCannotReadIsNamedByItsColumn(t *testing.T) {
	each(t, func(w *world) {
		c := newCells(w, w.open(setup{}), "uuid", "bigint", occ.TableConfig[cell[string, int64]]{})
		for _, err := range []error{failed(c.Get(w.ctx, "s3cret")), failed(c.update("s3cret", nil))} {
			w.is(err, occ.ErrInvalid)
			w.says(err, `column "k"`)
			w.equal("it shows the key", strings.Contains(err.Error(), "s3cret"), false)
		}
	}, "pgx", "pgx-stdlib", "libpq", "pgbouncer")
}

func TestTheDriversMessageIsInAnErrorOnlyIfThatIsAskedFor(t *testing.T) {
	eachDriver(t, func(w *world) {
		trigger := []string{"CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW BEGIN " + w.traps()[0] + "; END"}
		w.alter(dialects{plpgsql("BEFORE UPDATE ON accounts", "RAISE '%', NEW.status"), trigger, trigger})
		for _, show := range []bool{false, true} {
			v := w.open(setup{config: occ.Config{ShowDriverMessages: show}})
			err := failed(v.accounts.Update(w.ctx, 1, status("s3cret")))
			w.is(err, occ.ErrInvalid)
			w.equal("it shows the message", strings.Contains(err.Error(), "s3cret"), show)
		}
	})
}

func TestACallOnAClosedDBSaysSo(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.ok(v.Close())
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never)), occ.ErrClosed)
		w.is(failed(v.accounts.Insert(w.ctx, newAccount("a"))), occ.ErrClosed)
		w.is(failed(v.both(w.ctx, 1, 2, move)), occ.ErrClosed)
	}, "sqlite")
}

func TestAWriteThatFailsForATriggersDefinerSaysWhatToDo(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.sql("CREATE DEFINER = 'gone'@'%' TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.beat = 1")
		w.says(failed(v.accounts.Update(w.ctx, 1, add(1))), "accounts", "trigger", "no longer exists", "occ check")

		user := fmt.Sprintf("'occ_%d'@'%%'", time.Now().UnixNano())
		w.sql("DROP TRIGGER t", "CREATE USER "+user)
		w.Cleanup(func() { dbtest.Exec(w, w.raw, "DROP USER "+user) })
		w.sql("CREATE DEFINER = " + user + " TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.beat = 1")
		w.says(failed(v.accounts.Update(w.ctx, 1, add(1))), "accounts", "TRIGGER privilege", "occ check")
	}, "mysql", "mariadb")
}
