package conformance

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// These tests are of what an error of the database means, and of what it shows.

// errorReply is a server's whole reply to a message that failed with a code.
func (w *world) errorReply(code string) []byte {
	if w.on(dburl.Postgres) {
		reply, _ := (&pgproto3.ErrorResponse{Severity: "ERROR", Code: code, Message: "no answer"}).Encode(nil)
		reply, _ = (&pgproto3.ReadyForQuery{TxStatus: 'I'}).Encode(reply)
		return reply
	}
	number, _ := strconv.Atoi(code)
	body := append(binary.LittleEndian.AppendUint16([]byte{0xff}, uint16(number)), "#HY000no answer"...)
	return append([]byte{byte(len(body)), 0, 0, 1}, body...)
}

func TestAnErrorInReplyToACommitIsNotTakenForARollback(t *testing.T) {
	eachDriver(t, func(w *world) {
		codes := []string{"08006", "08P01", "57014", "55000", "XX000", "HV000", "99999"}
		if w.on(dburl.MySQL) {
			codes = []string{"2013", "2006", "1105", "1158", "1180", "1317", "3024", "9001"}
		}
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL})
		bare := w.open(setup{url: proxy.URL, accounts: occ.TableConfig[account]{NoAudit: true}})
		// An update raises the version of account 1, and an insert adds a row.
		const writes = "SELECT sum(CASE id WHEN 1 THEN version ELSE 1 END) FROM accounts"
		for name, call := range map[string]func() error{
			"update": func() error { return failed(v.accounts.Update(w.ctx, 1, add(1))) },
			"locked": func() error { return failed(v.accounts.Update(w.ctx, 1, add(1), occ.Lock(time.Minute))) },
			"insert": func() error { return failed(v.accounts.Insert(w.ctx, newAccount(rand.Text()))) },
			"work":   func() error { return failed(v.both(w.ctx, 1, 2, move)) },
			"no audit": func() error {
				if err := failed(bare.accounts.Update(w.ctx, 1, add(1))); !errors.Is(err, occ.ErrUnknownOutcome) {
					return err
				}
				return nil
			},
		} {
			for _, code := range codes {
				var answered atomic.Bool
				before := w.number(writes)
				proxy.RewriteReplies(func(reply []byte) []byte {
					if w.number(writes) > before && !answered.Swap(true) {
						return w.errorReply(code)
					}
					return reply
				})
				err := call()
				proxy.RewriteReplies(nil)
				if n := w.number(writes) - before; err != nil || n != 1 || !answered.Load() {
					w.Errorf("%s, answered with %s: %d writes, and error %v", name, code, n, err)
				}
			}
		}
	}, servers...)
}

func TestAConstraintThatRefusesAtTheCommitIsNoDoubt(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE TABLE owners (name text PRIMARY KEY)", "INSERT INTO owners VALUES ('')")
		if w.on(dburl.SQLite) {
			w.url = w.under("PRAGMA foreign_keys=on")
			w.sql("ALTER TABLE accounts DROP note", "ALTER TABLE accounts ADD note text REFERENCES owners DEFERRABLE INITIALLY DEFERRED")
		} else {
			w.sql("ALTER TABLE accounts ADD FOREIGN KEY (note) REFERENCES owners DEFERRABLE INITIALLY DEFERRED")
		}
		for _, update := range w.paths() {
			w.is(update(set(func(a *account) { a.Note = new("nobody") })), occ.ErrInvalid)
			w.ok(update(add(1)))
		}
		w.rows("accounts WHERE note IS NOT NULL", 0)
	}, "postgresql", "sqlite")
}

func TestATriggerThatSignalsASerializationFailureHasTheWriteRedone(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE TABLE tries (n INT) ENGINE = MEMORY", "INSERT INTO tries VALUES (0)",
			`CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW BEGIN
				UPDATE tries SET n = n + 1;
				IF (SELECT n FROM tries) % 2 = 1 THEN SIGNAL SQLSTATE '40001'; END IF;
			END`)
		v := w.open(setup{})
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.MaxAttempts(1))))
		tx, end := v.begin(0)
		w.is(failed(v.accounts.WithTx(tx).Update(w.ctx, 1, add(1))), occ.ErrConflict)
		w.ok(end(false))
		w.holds(1, 101, 2)
	}, "mysql")
}

func TestAColumnThatIsWidenedCostsNoDecisionAndNoLaterCall(t *testing.T) {
	eachDriver(t, func(w *world) {
		width := 400
		widen := func() {
			width++
			w.alter(dialects{
				postgres: []string{fmt.Sprintf("ALTER TABLE accounts ALTER status TYPE varchar(%d)", width)},
				mysql:    []string{fmt.Sprintf("ALTER TABLE accounts MODIFY status VARCHAR(%d) NOT NULL DEFAULT 'new'", width)},
			})
		}
		for name, update := range w.paths() {
			w.ok(update(add(1))) // so that its statements are prepared
			decisions := 0
			w.ok(update(set(func(a *account) {
				if decisions++; name != "Lock" {
					widen()
				}
				a.Balance++
			})))
			w.equal(name+": decisions", decisions, 1)
			widen()
			w.ok(update(add(1)))
		}
		w.holds(1, 118, 19)
	}, servers...)
}

func TestAFinishedDecisionOutlastsARestartOfTheServer(t *testing.T) {
	eachDriver(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v, meet := w.open(setup{url: proxy.URL}), barrier(3)
		var back atomic.Pointer[time.Time]
		proxy.Intercept(func() netfault.Fault {
			return netfault.Fault{Cut: back.Load() != nil && time.Now().Before(*back.Load())}
		})
		restart := func(a *account) {
			meet()
			back.CompareAndSwap(nil, new(time.Now().Add(2*time.Second)))
			a.Balance++
		}
		w.ok(errors.Join(together(3, func(i int) error {
			switch i {
			case 0:
				return failed(v.accounts.Update(w.ctx, 1, set(restart), occ.MaxAttempts(1)))
			case 1:
				return failed(v.accounts.Update(w.ctx, 2, set(restart), occ.Lock(time.Minute)))
			}
			return failed(v.both(w.ctx, 3, 3, func(a, _ *account) error { restart(a); return nil }, occ.MaxAttempts(1)))
		})...))
		w.rows("accounts WHERE balance = 101", 3)
	}, servers...)
}

func TestAValueTooLargeForTheDatabaseIsInvalid(t *testing.T) {
	eachDriver(t, func(w *world) {
		var name strings.Builder
		for range 400 { // too long for an index, even when it is compressed
			name.WriteString(rand.Text())
		}
		values := []string{name.String()}
		if w.on(dburl.MySQL) {
			values = append(values, strings.Repeat("x", int(w.number("SELECT @@max_allowed_packet"))+1))
		}
		v := w.open(setup{})
		for _, value := range values {
			res, err := v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Name = value }))
			w.is(err, occ.ErrInvalid)
			w.equal("decisions", res.Attempts, 1)
		}
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
		w.holds(1, 101, 2)
	}, servers...)
}

func TestALockThatOutwaitsTheSessionsTimeoutIsErrLocked(t *testing.T) {
	eachDriver(t, func(w *world) {
		url := w.with("statement_timeout", "300")
		switch w.name {
		case "mysql":
			url = w.with("max_execution_time", "300")
		case "mariadb":
			url = w.with("max_statement_time", "0.3")
		}
		w.open(setup{}) // the migration needs longer
		v, holder := w.open(setup{url: url}), w.pause(w.open(setup{}), 1, add(1), occ.Lock(0))
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.Lock(700*time.Millisecond))), occ.ErrLocked)
		w.ok(holder())
	}, "pgx", "pgx-stdlib", "libpq", "mysql")
}

// traps returns the bodies of triggers that fail with a message which quotes NEW.status.
func (w *world) traps() (bodies []string) {
	switch w.server.Engine {
	case dburl.Postgres:
		return []string{
			"EXECUTE 'SELECT ' || NEW.status", "EXECUTE format('SELECT %I', NEW.status)", "EXECUTE format('TABLE %I', NEW.status)",
			"RAISE '%', NEW.status USING ERRCODE = '23505', CONSTRAINT = NEW.status", "ASSERT false, NEW.status",
		}
	case dburl.MySQL:
		for _, number := range []string{"1644", "1048", "1452", "3819", "1142", "1146", "1205"} {
			bodies = append(bodies, "SET @m = NEW.status; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = @m, MYSQL_ERRNO = "+number)
		}
		return bodies
	}
	bodies = []string{"SELECT RAISE(ABORT, NEW.status)", "SELECT json_extract('{}', NEW.status)"}
	if w.name != "sqlite" { // not every driver is built with full-text search
		return bodies
	}
	w.sql("CREATE VIRTUAL TABLE words USING fts5(word)")
	return append(bodies,
		"SELECT 1 FROM words WHERE words MATCH '*' || NEW.status", "SELECT 1 FROM words WHERE words MATCH 'NEAR(a, ' || NEW.status",
		"SELECT 1 FROM words WHERE words MATCH replace(NEW.status, ' ', ':')",
	)
}

func TestNoErrorQuotesAValueThatTheDatabaseTookForSomethingElse(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		spring := func(trap string) {
			if err := failed(v.accounts.Update(w.ctx, 1, status("s3cret ) ("))); err == nil || strings.Contains(err.Error(), "s3cret") {
				w.Errorf("%s: got error %v", trap, err)
			}
		}
		for _, body := range w.traps() {
			trigger := []string{"CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW BEGIN " + body + "; END"}
			w.alter(dialects{plpgsql("BEFORE UPDATE ON accounts", body), trigger, trigger})
			spring(body)
			w.alter(dialects{[]string{"DROP FUNCTION f CASCADE"}, []string{"DROP TRIGGER t"}, []string{"DROP TRIGGER t"}})
		}
		if !w.on(dburl.Postgres) {
			return
		}
		for _, check := range []string{
			"to_tsquery(status)", "status::jsonpath", "status::int", "current_setting(status)", "set_config('role', status, true)",
			"left(status, 6)::regclass", "left(status, 6)::regrole", "left(status, 6)::regnamespace", "left(status, 6)::regtype",
			"date_trunc(status, interval '1 day')",
		} {
			w.sql("ALTER TABLE accounts DROP CONSTRAINT IF EXISTS c, ADD CONSTRAINT c CHECK ((" + check + ")::text <> '') NOT VALID")
			spring(check)
		}
	})
}

func TestAnErrorStillNamesTheConstraintOrTheColumn(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		check := "balance"
		if w.name == "mysql" {
			check = "accounts_chk_1"
		}
		w.says(failed(v.accounts.Update(w.ctx, 1, add(-9_000_000))), check)
		w.says(failed(v.items.Insert(w.ctx, sending("INSERT INTO items (account_id, name, amount) VALUES (1, 'a', NULL)"))), "amount")
		w.says(failed(v.items.Insert(w.ctx, sending("INSERT INTO itemz (account_id) VALUES (1)"))), "itemz")
		w.says(failed(v.items.Insert(w.ctx, sending("INSERT INTO items (amuont) VALUES (1)"))), "amuont")
	})
}

func TestAValueThatDoesNotFitItsFieldIsNamedByTableAndColumn(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		w.alter(dialects{
			postgres: []string{"ALTER TABLE accounts ALTER beat DROP DEFAULT, ALTER beat TYPE text"},
			mysql:    []string{"ALTER TABLE accounts MODIFY beat TEXT"},
		})
		w.sql("UPDATE accounts SET beat = 's3cret'")
		for _, err := range []error{failed(v.accounts.Get(w.ctx, 1)), failed(v.accounts.Update(w.ctx, 1, w.never))} {
			w.says(err, "accounts", "beat")
			w.equal("it shows the value", strings.Contains(err.Error(), "s3cret"), false)
		}
	})
}

// flicker deletes account 3 before the nth message from now, and creates it again before
// the mth. It does neither to a row that is locked. Undo reports whether there were m messages.
func (w *world) flicker(proxy *netfault.Proxy, n, m int64) (undo func() bool) {
	var (
		messages atomic.Int64
		gone     atomic.Bool
		created  func() error
	)
	create := func() error {
		return exec(w.ctx, w.raw, fmt.Sprintf("INSERT INTO accounts (id, name, version) VALUES (3, 'three', %d)", time.Now().UnixMicro()))
	}
	proxy.Intercept(func() netfault.Fault {
		switch at := messages.Add(1); {
		case at == n && exec(w.ctx, w.raw, "SELECT id FROM accounts WHERE id = 3 FOR UPDATE NOWAIT") == nil:
			gone.Store(exec(w.ctx, w.raw, "DELETE FROM accounts WHERE id = 3") == nil)
		case at == m && gone.Swap(false):
			created = w.overtake(create)
		}
		return netfault.Fault{}
	})
	return func() bool {
		if proxy.Intercept(nil); gone.Load() {
			w.ok(create())
		} else if created != nil {
			w.ok(created())
		}
		return messages.Load() >= m
	}
}

func TestARowThatIsAbsentForAMomentIsALostRaceAndNoTriggersDoing(t *testing.T) {
	eachDriver(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		v := w.open(setup{url: proxy.URL, poolSize: 1})
		transfer := func(db *occ.DB, arm func(), refusal error) error {
			return failed(db.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				from, err := v.accounts.In(work).Get(ctx, 1)
				if err = errors.Join(err, failed(v.accounts.In(work).Get(ctx, 3))); err != nil {
					return err
				}
				from.Balance--
				arm()
				return refusal
			}, occ.Idempotent(rand.Text(), nil), occ.MaxAttempts(1)))
		}
		for name, call := range map[string]func(arm func()) error{
			"a work":              func(arm func()) error { return transfer(v.DB, arm, nil) },
			"a work that refuses": func(arm func()) error { return transfer(v.DB, arm, errRefused) },
			"a work in a transaction": func(arm func()) error {
				tx, end := v.begin(0)
				defer func() { _ = end(false) }()
				return transfer(v.WithTx(tx), arm, nil)
			},
			"an update": func(arm func()) error {
				return failed(v.accounts.Update(w.ctx, 3, set(func(a *account) { a.Balance++; arm() }), occ.MaxAttempts(1)))
			},
		} {
			for n, more := int64(1), true; more; n++ {
				for _, gap := range []int64{3, 2, 1} {
					var undo func() bool
					err := call(func() { undo = w.flicker(proxy, n, n+gap) })
					more = undo()
					if err != nil && !errors.Is(err, occ.ErrConflict) && !errors.Is(err, occ.ErrNotFound) && !errors.Is(err, errRefused) {
						w.Errorf("%s, with the row away from message %d to %d: %v", name, n, n+gap, err)
					}
				}
			}
		}
	}, "pgx", "pgx-stdlib", "mysql")
}
