package conformance

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// pools returns URLs for the ways in which a service may have set up its pool.
func (w *world) pools() map[string]string {
	pools := map[string]string{}
	switch {
	case w.name == "pgbouncer":
		for _, mode := range []string{"simple_protocol", "cache_describe"} {
			pools[mode] = w.url[:len(w.url)-len("exec")] + mode
		}
	case w.on(dburl.Postgres):
		for _, level := range []string{"repeatable read", "serializable"} {
			pools[level] = w.with("default_transaction_isolation", level)
		}
	case w.on(dburl.MySQL):
		variable := "transaction_isolation"
		if w.name == "mariadb" {
			variable = "tx_isolation"
			pools["snapshot"] = w.with("innodb_snapshot_isolation", "ON")
		}
		for _, level := range []string{"READ-UNCOMMITTED", "SERIALIZABLE"} {
			pools[level] = w.with(variable, "'"+level+"'")
		}
		pools["found rows"] = w.with("clientFoundRows", "true")
		pools["no autocommit"] = w.with("autocommit", "0")
		pools["interpolated"] = w.with("interpolateParams", "true")
	default:
		pools["immediate"] = w.with("_txlock", "immediate")
		pools["shared cache"] = "sqlite:file:" + w.with("cache", "shared")[len("sqlite:"):]
	}
	return pools
}

func TestAnyPoolLosesNoUpdateAndPaysForNoDecisionTwice(t *testing.T) {
	eachDriver(t, func(w *world) {
		want := int64(100)
		for name, url := range w.pools() {
			v := w.open(setup{url: url})
			var decisions, attempts atomic.Int64
			meet := barrier(8)
			w.ok(errors.Join(together(8, func(i int) error {
				res, err := v.accounts.Update(w.ctx, 1, set(func(a *account) {
					meet()
					decisions.Add(1)
					a.Balance++
				}), occ.Idempotent(name+string(rune('a'+i)), nil), occ.MaxAttempts(10))
				attempts.Add(int64(res.Attempts))
				return err
			})...))
			want += 8
			w.holds(1, want, want-99)
			w.equal(name+": decisions", decisions.Load(), attempts.Load())
		}
	})
}

func TestAValueThatTheEngineStoresUnchangedIsNoConflictAndNoWrite(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("ALTER TABLE accounts MODIFY status CHAR(10) NOT NULL DEFAULT 'new'")
		for _, found := range []string{"false", "true"} {
			v := w.open(setup{url: w.with("clientFoundRows", found)})
			res, err := v.accounts.Update(w.ctx, 1, status("new ")) // CHAR drops the space
			w.ok(err)
			w.equal("the result", []any{res.Attempts, res.Row.Status, res.Version}, []any{1, "new", 1})
		}
	}, "mysql")
}

func TestADecisionNeverSeesUncommittedData(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{url: w.pools()["READ-UNCOMMITTED"]})
		tx, _ := w.open(setup{}).begin(sql.LevelDefault)
		w.ok(exec(w.ctx, tx, "UPDATE accounts SET balance = 0, version = 2"))
		a, err := v.accounts.Get(w.ctx, 1)
		w.ok(err)
		w.equal("the balance", a.Balance, 100)
	}, "mysql")
}

func TestATransientFailureRedoesTheWriteAndNotTheDecision(t *testing.T) {
	eachDriver(t, func(w *world) {
		codes := []string{"40001", "40P01"}
		if w.on(dburl.MySQL) {
			codes = []string{"1213", "1020"}
		}
		// The trigger fails twice. Its counter is of a kind that no rollback undoes.
		if w.on(dburl.MySQL) {
			w.sql("CREATE TABLE tries (n INT) ENGINE = MEMORY", "INSERT INTO tries VALUES (0)",
				`CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW BEGIN
					UPDATE tries SET n = n + 1;
					IF (SELECT n FROM tries) = 1 THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = `+codes[0]+`; END IF;
					IF (SELECT n FROM tries) = 2 THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = `+codes[1]+`; END IF;
				END`)
		} else {
			w.sql("CREATE SEQUENCE counter", "CREATE VIEW tries AS SELECT last_value AS n FROM counter",
				`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					CASE nextval('counter') WHEN 1 THEN RAISE SQLSTATE '`+codes[0]+`'; WHEN 2 THEN RAISE SQLSTATE '`+codes[1]+`';
					ELSE RETURN NEW; END CASE;
				END $$`, "CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION f()")
		}
		res, err := w.open(setup{}).accounts.Update(w.ctx, 1, add(1), occ.MaxAttempts(1))
		w.ok(err)
		w.equal("decisions and tries", []int64{int64(res.Attempts), w.number("SELECT n FROM tries")}, []int64{1, 3})
		w.holds(1, 101, 2)
	}, servers...)
}

func TestSQLiteDoesNotTakeACommitThatAReaderBlockedForWritten(t *testing.T) {
	eachDriver(t, func(w *world) {
		for id, config := range []occ.TableConfig[account]{{}, {NoAudit: true}} {
			v := w.open(setup{poolSize: 1, accounts: config})
			reader, err := w.raw.BeginTx(w.ctx, nil)
			w.ok(err)
			w.ok(scan(w.ctx, reader, "SELECT count(*) FROM accounts", new(int64)))
			ctx, cancel := context.WithTimeout(w.ctx, 100*time.Millisecond)
			err = failed(v.accounts.Update(ctx, int64(id+1), add(1)))
			cancel()
			w.ok(reader.Rollback())
			w.equal("it failed", err != nil, true)
			w.holds(int64(id+1), 100, 1)
			w.ok(failed(v.accounts.Update(w.ctx, int64(id+1), add(1))))
			w.holds(int64(id+1), 101, 2)
		}
	}, "sqlite")
}

func TestSQLiteInMemoryIsRefusedUnlessItsConnectionsShareIt(t *testing.T) {
	for dsn, shared := range map[string]bool{":memory:": false, "file:shared?mode=memory&cache=shared": true} {
		db, err := sqlite.Open(t.Context(), dbtest.Open(t, "sqlite:"+dsn), occ.Config{})
		if (err == nil) != shared {
			t.Errorf("%s: got error %v", dsn, err)
		} else if shared {
			_ = db.Close()
		}
	}
	pool := dbtest.Open(t, "sqlite::memory:")
	pool.SetMaxOpenConns(1)
	db, err := sqlite.Open(t.Context(), pool, occ.Config{})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.Migrate(t.Context()), db.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestPreparedStatementsStayFewAndAreGivenBack(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.open(setup{}) // makes the occ_ tables, since a prepare that fails without them would count as open
		v := w.open(setup{poolSize: 1})
		counter := func(name string) (n int64) {
			w.ok(scan(context.Background(), v.pool, "SHOW SESSION STATUS LIKE '"+name+"'", &name, &n))
			return n
		}
		// The counters are those of one connection. On a slow machine the sweep at start-up runs
		// out of time, which costs the connection, and the next one has then deleted nothing.
		for counter("Com_delete") == 0 {
			w.ok(v.Close())
			v = w.open(setup{poolSize: 1})
		}
		open := func() int64 { return counter("Com_stmt_prepare") - counter("Com_stmt_close") }
		for shape := 1; shape < 64; shape++ { // every subset of six columns is a statement
			w.ok(failed(v.accounts.Update(w.ctx, 1, set(func(a *account) {
				for bit, change := range []func(){
					func() { a.Name += "x" }, func() { a.Status += "x" }, func() { a.Owner += "x" },
					func() { a.Balance++ }, func() { a.Beat++ }, func() { a.Note = new(a.Name + string(rune('0'+shape))) },
				} {
					if shape&(1<<bit) != 0 {
						change()
					}
				}
			}))))
		}
		w.holds(1, 132, 64)
		before := open()
		w.ok(v.Close())
		w.equal("the statements that are open before and after Close", []int64{before, open()}, []int64{48, 0})
	}, "mysql-open", "mariadb-open")
}
