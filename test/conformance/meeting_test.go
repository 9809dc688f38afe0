package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// These tests are of places where two features meet.

func (w *world) once(v *service, handle func(context.Context)) {
	w.Helper()
	w.ok(failedOnce(v.Once(occ.WithActor(w.ctx, occ.Actor{ID: "a"}), "k", nil, func(ctx context.Context) ([]byte, error) {
		handle(ctx)
		return nil, nil
	})))
}

func TestAFallbackWriteCannotTakeTheKeyOfAnUnnamedWriteThatWasRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(rules(solvent))
		w.once(v, func(ctx context.Context) {
			w.is(failed(v.accounts.Update(ctx, 1, w.never, occ.IfVersion(9))), occ.ErrConflict)
			w.is(failed(v.accounts.Update(ctx, 1, add(-500))), occ.ErrViolation)
			w.says(failed(v.accounts.Update(ctx, 1, status("unpaid"))), "occ.Step")
		})
		w.rows("occ_keys", 0)
	}, "sqlite")
}

func TestAStepInATransactionThatWasRolledBackCanBeMadeAgainButOnlyOnce(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.once(v, func(ctx context.Context) {
			for _, commit := range []bool{false, true} {
				tx, end := v.begin(0)
				w.ok(failed(v.accounts.WithTx(tx).Update(ctx, 1, add(1), occ.Step("credit"))))
				w.ok(end(commit))
			}
			w.says(failed(v.accounts.Update(ctx, 1, w.never, occ.Step("credit"))), "occ.Step")
		})
		w.holds(1, 101, 2)
	})
}

func TestTheRenewalOfARequestsKeyDoesNotFailItsTransaction(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		err := w.sendOnce(v, func(ctx context.Context) error {
			tx, end := v.begin(sql.LevelRepeatableRead)
			w.ok(failed(v.accounts.WithTx(tx).Get(ctx, 1)))
			w.sql("UPDATE occ_requests SET held_until = held_until + 1")
			w.ok(failed(v.accounts.WithTx(tx).Update(ctx, 1, add(1))))

			// But nobody can take the key over until the transaction has ended.
			wait := start(func() error { return exec(w.ctx, w.raw, "UPDATE occ_requests SET holder = ''") })
			w.awaitBlocked(1)
			w.ok(errors.Join(end(true), wait()))
			return nil
		})
		w.is(err, occ.ErrInFlight)
		w.holds(1, 101, 2)
	}, "pgx", "libpq")
}

func TestTheReviewHookIsNoPartOfTheRequest(t *testing.T) {
	each(t, func(w *world) {
		var v *service
		v = w.open(setup{config: occ.Config{OnReview: func(ctx context.Context, _ occ.Review) {
			w.ok(failed(v.accounts.Update(ctx, 2, add(1))))
		}}})
		w.once(v, func(ctx context.Context) {
			w.is(failed(v.accounts.Update(ctx, 1, w.losing(3, add(1)))), occ.ErrNeedsReview)
		})
		w.holds(2, 101, 2)
	}, "sqlite")
}

func TestWorkDoesNotOverwriteWhatItsOwnStatementWrote(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.is(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			occ.Exec(work, func(ctx context.Context, tx any) error {
				return exec(ctx, tx, "UPDATE accounts SET balance = balance - 5, version = version + 1 WHERE id = 1")
			})
			a, err := v.accounts.In(work).Get(ctx, 1)
			a.Balance += 10
			return err
		})), occ.ErrInvalid)
		w.holds(1, 100, 1)
	})
}

func TestAStatementOfAWorkSeesTheRowThatItHasInserted(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var made *account
		w.is(failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
			made = v.accounts.In(work).Insert(newAccount("four"))
			occ.Exec(work, func(ctx context.Context, _ any) error {
				w.equal("the name", made.Name, "four")
				w.is(failed(v.accounts.In(work).Get(ctx, 1)), occ.ErrInvalid)
				return errRefused
			})
			return nil
		})), errRefused)
		w.equal("the row of a work that failed", *made, account{})
	})
}

func TestATableInATransactionCannotJoinAWorkOutsideIt(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		tx, _ := v.begin(0)
		w.says(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			return v.accounts.WithTx(tx).In(work).Delete(ctx, 1)
		})), "WithTx on the DB")
	}, "sqlite")
}

func TestGetOrCreateLosesAsAConflict(t *testing.T) {
	each(t, func(w *world) {
		v, meet := w.open(setup{}), barrier(3)
		w.ok(errors.Join(together(3, func(int) error {
			return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				i, err := v.items.In(work).Get(ctx, itemKey{AccountID: 1, Name: "a"})
				if meet(); errors.Is(err, occ.ErrNotFound) {
					v.items.In(work).Insert(newItem(1, "a", 1))
					return nil
				}
				i.Amount++
				return err
			}))
		})...))
		w.equal("the amount", w.number("SELECT amount FROM items"), 3)
	})
}

func TestARefusalThatRestsOnAParentAndItsChildrenIsChecked(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			w.ok(failed(v.accounts.In(work).Get(ctx, 1)))
			if occ.AttemptFrom(ctx).Number == 1 {
				w.interfere(1) // before the children are listed
			}
			return errRefused
		})
		w.is(err, errRefused)
		w.equal("attempts", res.Attempts, 2)
	}, "sqlite")
}

func TestRulesJudgeWhatTheDatabaseWouldStore(t *testing.T) {
	each(t, func(w *world) {
		switch w.server.Engine {
		case dburl.Postgres:
			w.sql("CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.balance = NEW.balance - 500; RETURN NEW; END'",
				"CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION f()")
		case dburl.MySQL:
			w.sql("CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.balance = NEW.balance - 500")
		case dburl.SQLite:
			w.sql("CREATE TRIGGER t AFTER UPDATE OF version ON accounts BEGIN UPDATE accounts SET balance = balance - 500 WHERE id = NEW.id; END")
		}
		v := w.open(rules(solvent))
		w.is(failed(v.accounts.Update(w.ctx, 1, add(1))), errOverdrawn)
		w.is(failed(v.accounts.Update(w.ctx, 1, add(-9_000_000))), errOverdrawn) // which breaks a CHECK too
		w.holds(1, 100, 1)
	})
}

func TestARulesOwnErrorIsNotTakenForABrokenConnection(t *testing.T) {
	eachDriver(t, func(w *world) {
		runs := 0
		v := w.open(rules(occ.Guarded("parses", func(account) occ.Ref { return occ.Ref{} },
			func(context.Context, any, occ.Change[account]) error { runs++; return io.ErrUnexpectedEOF })))
		w.is(failed(v.accounts.Update(w.ctx, 1, add(1))), occ.ErrViolation)
		w.is(failed(v.accounts.Insert(w.ctx, func(context.Context, any) (int64, error) { runs++; return 0, io.EOF })), io.EOF)
		w.equal("runs", runs, 2)
	})
}

func TestACallersOwnWriteToAGuardDoesNotHideItsOldSnapshot(t *testing.T) {
	each(t, func(w *world) {
		v := w.capped(setup{})
		tx, end := v.begin(sql.LevelRepeatableRead)
		w.ok(scan(w.ctx, tx, "SELECT count(*) FROM items", new(int64)))
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 60))))
		if exec(w.ctx, tx, "UPDATE accounts SET beat = 1, version = version + 1 WHERE id = 1") != nil {
			w.Skip("this server has snapshot isolation, and refuses the write itself")
		}
		w.is(failed(v.items.WithTx(tx).Insert(w.ctx, newItem(1, "b", 60))), occ.ErrConflict)
		w.ok(end(false))

		tx, end = v.begin(sql.LevelRepeatableRead)
		w.ok(failed(v.items.WithTx(tx).Insert(w.ctx, newItem(1, "b", 20))))
		w.ok(failed(v.items.WithTx(tx).Insert(w.ctx, newItem(1, "c", 20))))
		w.ok(end(true))
	}, "mysql")
}

func TestALockCoversTheRowsGuardToo(t *testing.T) {
	each(t, func(w *world) {
		v := w.capped(setup{})
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 1))))
		holder := w.pause(v, 1, add(1), occ.Lock(0))
		w.is(failed(v.items.Delete(w.ctx, itemKey{AccountID: 1, Name: "a"}, nil, occ.Lock(0))), occ.ErrLocked)
		w.ok(holder())
	})
}

func TestALockFindsARowThatWasReplacedWhileItWaited(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		tx, end := v.begin(0)
		w.ok(exec(w.ctx, tx, "DELETE FROM accounts WHERE id = 1"))
		w.ok(exec(w.ctx, tx, "INSERT INTO accounts (id, name, version) VALUES (1, 'one', 7)"))
		var replaced int64 // 7, unless a trigger has raised it
		w.ok(scan(w.ctx, tx, "SELECT version FROM accounts WHERE id = 1", &replaced))
		wait := start(func() error { return failed(v.accounts.Update(w.ctx, 1, add(1), occ.Lock(time.Minute))) })
		w.awaitBlocked(1)
		w.ok(errors.Join(end(true), wait()))
		w.holds(1, 1, replaced+1)
	}, "pgx", "libpq")
}

func TestALockedDecisionCanReadInTheCallersTransaction(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{poolSize: 1})
		tx, end := v.begin(0)
		w.ok(failed(v.accounts.WithTx(tx).Update(w.ctx, 1, func(ctx context.Context, a *account) error {
			other, err := v.accounts.WithTx(tx).Get(ctx, 2)
			a.Balance += other.Balance
			return err
		}, occ.Lock(0))))
		w.ok(end(true))
		w.holds(1, 200, 2)
	})
}

func TestATriggersOwnMessageStaysOutOfTheError(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not %', NEW.status USING ERRCODE = 'check_violation'; END $$",
			"CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION f()")
		err := failed(w.open(setup{}).accounts.Update(w.ctx, 1, status("secret")))
		w.is(err, occ.ErrInvalid)
		w.says(errors.Unwrap(err), "secret")
		w.equal("it leaks", strings.Contains(err.Error(), "secret"), false)
	}, "postgresql")
}

func TestARejectionWhoseReplyIsLostDoesNotClaimToHaveFailed(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		d := w.desk(setup{url: proxy.URL})
		for n, more := int64(1), true; more; n++ {
			r := d.propose(status(fmt.Sprint(n)))
			happened := cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: true})
			err := d.Reject(w.ctx, r.ID, "reviewer", "no")
			if more = happened(); err != nil {
				w.is(err, occ.ErrUnknownOutcome)
			}
		}
	}, "pgx", "libpq", "mariadb")
}

func TestAKeyOfInterfaceTypeIsStoredAndFoundAgain(t *testing.T) {
	eachDriver(t, func(w *world) {
		type tag struct { // as sqlc makes it of a type that it does not know
			ID      any
			Version int64
		}
		w.sql("CREATE TABLE tags (id UUID PRIMARY KEY, version INTEGER NOT NULL DEFAULT 1)")
		tags, err := occ.NewTable(w.ctx, w.open(setup{}).DB, occ.Spec[tag, any, any]{
			Name: "tags", Columns: []string{"id", "version"}, Key: []string{"id"}, Version: "version",
			Get: func(ctx context.Context, tx, id any) (t tag, err error) {
				err = scan(ctx, tx, fmt.Sprintf("SELECT id, version FROM tags WHERE id = '%v'", id), &t.ID, &t.Version)
				return t, err
			},
			Update: func(context.Context, any, tag) (tag, error) { return tag{}, errRefused },
		}, occ.TableConfig[tag]{})
		w.ok(err)
		for range 2 {
			res, err := tags.Insert(w.ctx, func(ctx context.Context, tx any) (any, error) {
				return "a", exec(ctx, tx, "INSERT INTO tags (id) VALUES ('a')")
			}, occ.Idempotent("k", nil))
			w.ok(err)
			w.equal("the row", res.Row, tag{"a", 1})
		}
		w.is(failed(tags.Get(w.ctx, nil)), occ.ErrNotFound)
	}, "sqlite")
}
