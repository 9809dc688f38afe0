package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	pgstore "github.com/occkit/occkit/test/conformance/store/postgres"
)

// A pool's setting either works, or is refused at start-up by its name.

// under returns the world's URL with "name=value", or with "PRAGMA name=value" as its driver spells that.
func (w *world) under(setting string) string {
	name, value, _ := strings.Cut(setting, "=")
	name, pragma := strings.CutPrefix(name, "PRAGMA ")
	switch {
	case pragma && w.name == "mattn":
		return w.with("_"+name, value)
	case pragma:
		return w.with("_pragma", name+"("+value+")")
	}
	return w.with(name, value)
}

// exercise uses each feature once on a pool, and allows no error and no warning.
func (w *world) exercise(url string) {
	var log bytes.Buffer
	s := setup{url: url, poolSize: 2, config: occ.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))}}
	s.accounts.AuditValues = []string{"status"}
	d := w.desk(s)
	const odd = `a\'"é😀`
	for range 2 {
		w.ok(failed(d.accounts.Update(w.ctx, 2, w.losing(1, status(odd)), occ.Idempotent("k\x00\\'\xff", nil), as(odd))))
		w.ok(failed(d.items.Insert(w.ctx, newItem(2, "a", 1), occ.Idempotent("insert", nil))))
		w.once(d.service, func(ctx context.Context) { w.ok(failed(d.both(ctx, 2, 3, move))) })
	}
	w.ok(failed(d.accounts.Update(w.ctx, 2, add(1), occ.Lock(time.Minute))))
	w.ok(failed(d.accounts.Update(w.ctx, 2, add(1), occ.TakeTurn())))
	w.ok(failed(d.items.Delete(w.ctx, itemKey{AccountID: 2, Name: "a"}, nil, occ.Lock(0))))
	w.ok(d.approve(d.propose(status("approved"))))
	w.ok(d.Reject(w.ctx, d.propose(status("rejected")).ID, "reviewer", "no"))
	w.holds(2, 102, 6)
	history := w.history(d.service, 2)
	w.equal("the history", steps(history), "[update 5-6 update 4-5 update 3-4 update 2-3]")
	w.equal("the actor", history[3].Actor.ID, odd)
	w.ok(failed(d.PruneHistory(w.ctx, time.Hour)))

	w.sql("UPDATE occ_keys SET expires_at = 1", "UPDATE occ_requests SET expires_at = 1")
	next := w.open(s)
	w.ok(failed(next.accounts.Update(w.ctx, 3, add(1))))
	w.ok(errors.Join(d.Close(), next.Close()))
	w.equal("warnings", log.String(), "")
	w.rows("occ_keys", 0)
	w.rows("occ_requests", 0)
	w.rows("occ_turns", 0)
}

// refusal returns the error of opening a pool of database/sql.
func (w *world) refusal(url string) error {
	source, pool := w.sqlPool(w.driver, url)
	db, err := source.Connect(w.ctx, pool, occ.Config{})
	if err == nil {
		w.ok(db.Close())
	}
	return err
}

func TestEverythingWorksUnderAnUnusualSetting(t *testing.T) {
	for setting, on := range map[string][]string{
		"default_query_exec_mode=exec":            {"pgx", "pgx-stdlib"},
		"default_query_exec_mode=simple_protocol": {"pgx", "pgx-stdlib"},
		"default_query_exec_mode=describe_exec":   {"pgx"},
		"binary_parameters=yes":                   {"libpq"},
		"bytea_output=escape":                     {"pgx", "libpq"},
		"standard_conforming_strings=off":         {"pgx", "libpq"},
		"default_transaction_deferrable=on":       {"pgx"},

		"sql_safe_updates=1":                 {"mysql"},
		"sql_mode='ORACLE'":                  {"mariadb"},
		"sql_auto_is_null=1":                 {"mysql"},
		"sql_mode=''":                        {"mysql"},
		"sql_mode='ANSI,TRADITIONAL'":        {"mysql"},
		"sql_mode='NO_BACKSLASH_ESCAPES'":    {"mysql"},
		"sql_mode='PAD_CHAR_TO_FULL_LENGTH'": {"mysql"},
		"time_zone='-09:30'":                 {"mysql"},
		"columnsWithAlias=true":              {"mysql"},
		"interpolateParams=true":             {"mysql"},
		"autocommit=0":                       {"mysql"},

		"_txlock=immediate":                   {"sqlite"},
		"_txlock=exclusive":                   {"sqlite"},
		"PRAGMA foreign_keys=on":              {"sqlite"},
		"PRAGMA recursive_triggers=on":        {"sqlite"},
		"PRAGMA reverse_unordered_selects=on": {"sqlite"},
		"PRAGMA journal_mode=wal":             {"sqlite"},
	} {
		t.Run(setting, func(t *testing.T) { each(t, func(w *world) { w.exercise(w.under(setting)) }, on...) })
	}
}

func TestASettingThatCannotWorkIsRefusedByItsName(t *testing.T) {
	for setting, c := range map[string]struct{ on, named string }{
		"completion_type=1":               {"mysql", "completion_type"},
		"completion_type=2":               {"mysql", "completion_type"},
		"sql_select_limit=1":              {"mysql", "sql_select_limit"},
		"sql_mode='EMPTY_STRING_IS_NULL'": {"mariadb", "EMPTY_STRING_IS_NULL"},
		"PRAGMA journal_mode=off":         {"sqlite", "journal_mode"},
	} {
		t.Run(setting, func(t *testing.T) {
			eachDriver(t, func(w *world) {
				w.says(w.refusal(w.under(setting)), c.named)
			}, c.on)
		})
	}
}

// loggingServer starts a MariaDB that keeps a binary log, which cannot be turned on later.
func loggingServer(t *testing.T) (url string) {
	dir, err := os.MkdirTemp("", "occ-binlog-") // not t.TempDir, which the server's own user could not enter
	if err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) ([]byte, error) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		cmd := osexec.CommandContext(ctx, "../../scripts/servers", args...)
		cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))
		return cmd.Output()
	}
	t.Cleanup(func() {
		if err := errors.Join(failed(run("stop", dir)), os.RemoveAll(dir)); err != nil {
			t.Error(err)
		}
	})
	const wrapper = "#!/bin/sh\nPATH=${PATH#*:} exec mariadbd \"$@\" --log-bin=log --server-id=1\n"
	err = os.WriteFile(filepath.Join(dir, "mariadbd"), []byte(wrapper), 0o755)
	exports, failure := run("start", dir, "mariadb")
	if err := errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(exports), "'")[1]
}

func TestABinaryLogOfStatementsIsRefused(t *testing.T) {
	each(t, func(w *world) {
		w.ok(w.refusal(w.with("binlog_format", "'STATEMENT'"))) // with no log, its format is of no account

		server := loggingServer(w.T)
		dbtest.Exec(w, dbtest.Open(w, server), "CREATE DATABASE mysql_logged")
		w.url = server + "_logged"
		w.raw = dbtest.Open(w, w.url)
		w.createTables()
		w.says(w.refusal(w.with("binlog_format", "'STATEMENT'")), "binlog_format", "ROW")
		w.exercise(w.with("binlog_format", "'MIXED'"))
	}, "mariadb")
}

func TestADocumentIsWrittenWhenPgxDoesNotAskForItsType(t *testing.T) {
	for _, mode := range []string{"exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			eachDriver(t, func(w *world) {
				w.script("postgres_kinds")
				w.script("pgx_kinds")
				w.sql(postgresNulls)
				db := w.open(setup{url: w.with("default_query_exec_mode", mode)}).DB
				const doc = `{"a": "b\\c"}`
				if w.driver == "pgxpool" {
					kinds, err := pgxstore.NewKindTable(w.ctx, db, occ.TableConfig[pgxstore.Kind]{})
					w.ok(err)
					w.ok(failed(kinds.Update(w.ctx, 2, func(_ context.Context, k *pgxstore.Kind) error {
						k.Doc, k.Tree, k.Bytes = []byte(doc), []byte(doc), []byte(doc)
						return nil
					})))
				} else {
					kinds, err := pgstore.NewKindTable(w.ctx, db, occ.TableConfig[pgstore.Kind]{})
					w.ok(err)
					w.ok(failed(kinds.Update(w.ctx, 2, func(_ context.Context, k *pgstore.Kind) error {
						k.Doc, k.Tree, k.Bytes = []byte(doc), []byte(doc), []byte(doc)
						return nil
					})))
				}
				w.rows(fmt.Sprintf("kinds WHERE doc::text = '%s' AND tree = '%[1]s' AND convert_from(bytes, 'UTF8') = '%[1]s'", doc), 1)
			}, "pgx", "pgx-stdlib")
		})
	}
}

func TestLibPQThroughPgBouncerLosesNoCall(t *testing.T) {
	each(t, func(w *world) {
		w.driver = "postgres"
		w.url = strings.Replace(w.url, "&default_query_exec_mode=exec", "", 1)
		v := w.open(setup{poolSize: 12})
		w.ok(errors.Join(together(12, func(i int) (err error) {
			for n := 0; n < 30 && err == nil; n++ {
				err = failed(v.accounts.Update(w.ctx, int64(1+i%3), add(1), occ.MaxAttempts(100), occ.NoTurn()))
			}
			return err
		})...))
		w.rows("accounts WHERE balance = 220", 3)
	}, "pgbouncer")
}

func TestPgxWithItsStatementCacheThroughPgBouncerIsToldWhatToSet(t *testing.T) {
	each(t, func(w *world) {
		w.open(setup{})
		url := strings.Replace(w.url, "&default_query_exec_mode=exec", "", 1)
		for range 4 { // each pool prepares the same names, on the few connections that they share
			source, pool := w.sqlPool("", url)
			db, err := source.Connect(w.ctx, pool, occ.Config{})
			if err == nil {
				err = errors.Join(db.Migrate(w.ctx), db.Close())
			}
			if err != nil { // PgBouncer copes from 1.21 on
				w.says(err, "default_query_exec_mode")
			}
		}
	}, "pgbouncer")
}

func TestAMySQLColumnIsScannedOrNamedAtStartUp(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.script("mysql_kinds")
		w.sql(mysqlNulls)
		get := func(url string) (atStart, later error) {
			kinds, err := mysqlstore.NewKindTable(w.ctx, w.open(setup{url: url}).DB, occ.TableConfig[mysqlstore.Kind]{})
			if err != nil {
				return err, nil
			}
			return nil, failed(kinds.Get(w.ctx, 2))
		}
		atStart, _ := get(w.with("parseTime", "false")) // accounts, which has no time, is not refused
		w.says(atStart, "kinds", `"day"`, "parseTime=true")

		w.sql("ALTER TABLE kinds MODIFY doc JSON NULL", "UPDATE kinds SET doc = NULL")
		w.ok(errors.Join(get(w.url)))
	}, "mysql")
}

func TestALockOnSQLiteWaitsNoLongerThanItWasTold(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.url = w.under("PRAGMA busy_timeout=20000")
		for _, mode := range []string{"deferred", "immediate", "exclusive"} {
			v := w.open(setup{url: w.with("_txlock", mode)})
			w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
			holder := w.pause(w.open(setup{}), 1, add(1), occ.Lock(0))
			for _, wait := range []time.Duration{0, 50 * time.Millisecond} {
				began := time.Now()
				w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.Lock(wait))), occ.ErrLocked)
				w.equal(mode+": it waited for the busy timeout", time.Since(began) > 15*time.Second, false)
			}
			w.ok(holder())
		}
	}, "sqlite")
}
