package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

func TestARowIsInsertedReadUpdatedAndDeleted(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		made, err := v.accounts.Insert(w.ctx, newAccount("four"))
		w.ok(err)
		id, first := made.Row.ID, w.firstVersion("accounts", made.Version)
		w.equal("the new row, with its defaults", made, occ.Result[account]{
			Row: account{ID: id, Name: "four", Status: "new", Version: first}, Version: first, Attempts: 1,
		})

		// A distinct value in each column shows any that is bound to another's place.
		note := "n"
		want := account{ID: id, Name: "a", Status: "b", Owner: "c", Balance: 4, Beat: 5, Note: &note, Version: first}
		updated, err := v.accounts.Update(w.ctx, id, set(func(a *account) { *a = want }))
		w.ok(err)
		want.Version = first + 1
		w.equal("the result", updated, occ.Result[account]{Row: want, Version: first + 1, Attempts: 1})
		got, err := v.accounts.Get(w.ctx, id)
		w.ok(err)
		w.equal("the stored row", got, want)

		w.is(failed(v.accounts.Delete(w.ctx, id, func(context.Context, *account) error { return errRefused })), errRefused)
		deleted, err := v.accounts.Delete(w.ctx, id, nil)
		w.ok(err)
		w.equal("the deleted row", deleted, occ.Result[account]{Row: want, Attempts: 1})
		w.is(failed(v.accounts.Get(w.ctx, id)), occ.ErrNotFound)
		w.is(failed(v.accounts.Update(w.ctx, id, w.never)), occ.ErrNotFound)
		w.is(failed(v.accounts.Delete(w.ctx, id, w.never)), occ.ErrNotFound)
	})
}

func TestACompositeKeyFindsOneRow(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.sql("INSERT INTO items (account_id, name, amount) VALUES (1, 'a', 1), (1, 'b', 1), (2, 'a', 1)")
		w.ok(failed(v.items.Update(w.ctx, itemKey{AccountID: 1, Name: "a"}, func(_ context.Context, i *item) error {
			i.Amount = 10
			return nil
		})))
		w.ok(failed(v.items.Delete(w.ctx, itemKey{AccountID: 1, Name: "b"}, nil)))
		w.equal("the sum", w.number("SELECT sum(amount) FROM items"), 11)
	})
}

func TestEachKindOfChangeIsWrittenAndRaisesTheVersion(t *testing.T) {
	each(t, func(w *world) {
		w.beforeAdoption("accounts", "UPDATE accounts SET note = 'old'")
		v := w.open(setup{})
		for i, c := range []struct {
			where  string
			change func(*account)
		}{
			{"note = 'new'", func(a *account) { *a.Note = "new" }},
			{"note = ''", func(a *account) { *a.Note = "" }},
			{"note IS NULL", func(a *account) { a.Note = nil }},
			{"balance = 0", func(a *account) { a.Balance = 0 }},
		} {
			w.ok(failed(v.accounts.Update(w.ctx, 1, set(c.change))))
			w.equal("the version where "+c.where, w.number("SELECT version FROM accounts WHERE id = 1 AND "+c.where), i+2)
		}
	})
}

func TestNoChangeMeansNoWrite(t *testing.T) {
	each(t, func(w *world) {
		res, err := w.open(setup{}).accounts.Update(w.ctx, 1, add(0))
		w.ok(err)
		w.equal("version and name", []any{res.Version, res.Row.Name}, []any{1, "one"})
		w.holds(1, 100, 1)
		w.rows("occ_audit", 0)
	})
}

func TestAColumnThatWasLeftAloneIsNotWritten(t *testing.T) {
	each(t, func(w *world) {
		w.reshape(noTrigger, "accounts")
		w.ok(failed(w.open(setup{}).accounts.Update(w.ctx, 1, func(_ context.Context, a *account) error {
			w.sql("UPDATE accounts SET beat = 7") // behind the version's back
			a.Balance = 5
			return nil
		})))
		w.equal("beat", w.number("SELECT beat FROM accounts WHERE id = 1"), 7)
	})
}

func TestADecisionMayNotChangeTheKeyOrTheVersion(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.is(failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.ID, a.Balance = 2, 0 }))), occ.ErrInvalid)
		w.is(failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Version++ }))), occ.ErrInvalid)
		// A delete takes no notice of what its decision scribbles.
		w.ok(failed(v.accounts.Delete(w.ctx, 3, set(func(a *account) { a.ID = 2 }))))
		w.holds(1, 100, 1)
		w.holds(2, 100, 1)
	})
}

func TestTheResultShowsWhatTriggersDid(t *testing.T) {
	eachDriver(t, func(w *world) {
		switch w.server.Engine {
		case dburl.Postgres:
			w.sql(`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN UPDATE accounts SET beat = 9, version = version + 1 WHERE id = NEW.id; RETURN NULL; END'`,
				"CREATE TRIGGER t AFTER UPDATE OF balance ON accounts FOR EACH ROW EXECUTE FUNCTION f()")
		case dburl.MySQL:
			w.sql("CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.beat = 9, NEW.version = NEW.version + 1")
		case dburl.SQLite:
			w.sql(`CREATE TRIGGER t AFTER UPDATE OF balance ON accounts
				BEGIN UPDATE accounts SET beat = 9, version = version + 1 WHERE id = NEW.id; END`)
		}
		res, err := w.open(setup{}).accounts.Update(w.ctx, 1, add(1))
		w.ok(err)
		w.equal("beat and version", []int64{res.Row.Beat, res.Version}, []int64{9, 3})
		w.equal("the audited version", w.number("SELECT version_after FROM occ_audit"), 3)
	})
}

func TestAWriteThatATriggerSkipsIsNoConflict(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE TRIGGER t BEFORE UPDATE ON accounts BEGIN SELECT RAISE(IGNORE); END")
		w.says(failed(w.open(setup{}).accounts.Update(w.ctx, 1, add(1))), "affected nothing", "trigger")
	}, "sqlite")
}

func TestAConflictReadsAndDecidesAgain(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var attempts []occ.Attempt
		res, err := v.accounts.Update(w.ctx, 1, w.losing(2, func(ctx context.Context, a *account) error {
			attempts = append(attempts, occ.AttemptFrom(ctx))
			a.Beat = a.Balance // a column that the other writer does not touch
			return nil
		}))
		w.ok(err)
		w.equal("attempts", attempts, []occ.Attempt{{Number: 1}, {Number: 2, Changed: []string{"balance"}}, {Number: 3, Changed: []string{"balance"}}})
		w.equal("the result", []int64{int64(res.Attempts), res.Row.Beat, res.Version}, []int64{3, 102, 4})

		res, err = v.accounts.Delete(w.ctx, 2, w.losing(1, add(0)))
		w.ok(err)
		w.equal("the delete", []int64{int64(res.Attempts), res.Row.Balance}, []int64{2, 101})
	})
}

func TestOfTwoCallersOnOneVersionTheSecondConflicts(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		second := w.pause(v, 1, add(5), occ.IfVersion(1))
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(20), occ.IfVersion(1), as("first"))))
		err := second()
		w.is(err, occ.ErrConflict)
		w.says(err, "accounts 1", "expected version 1, found 2", `"first"`)
		w.holds(1, 120, 2)

		e, _ := errors.AsType[*occ.ConflictError](err)
		w.equal("the error", []any{e.Table, e.Key, e.Expected, e.Found, e.Changed, e.Winner.Actor.ID},
			[]any{"accounts", "1", 1, 2, []string{"balance"}, "first"})
		read, proposed, current := occ.ConflictRows[account](err)
		w.equal("balances", []int64{read.Balance, proposed.Balance, current.Balance}, []int64{100, 105, 120})

		for _, call := range []func(context.Context, int64, decision, ...occ.Option) (occ.Result[account], error){v.accounts.Update, v.accounts.Delete} {
			err = failed(call(w.ctx, 1, w.never, occ.IfVersion(1), occ.MaxAttempts(5)))
			w.is(err, occ.ErrConflict)
			w.says(err, "expected version 1, found 2")
		}
	})
}

func TestAttemptsRunOut(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		res, err := v.accounts.Update(w.ctx, 1, w.losing(99, status("x")))
		w.is(err, occ.ErrConflict)
		w.equal("attempts", res.Attempts, 3)
		w.equal("needs review", errors.Is(err, occ.ErrNeedsReview), false)
		res, err = v.accounts.Update(w.ctx, 1, w.losing(99, status("x")), occ.MaxAttempts(2), occ.NoTurn())
		w.is(err, occ.ErrConflict)
		w.equal("attempts", res.Attempts, 2)
		w.rows("accounts WHERE status = 'x'", 0)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.MaxAttempts(0))), occ.ErrInvalid)
	})
}

func TestARowDeletedDuringTheDecisionIsNotFound(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for id := range int64(2) {
			resume := w.pause(v, id+1, add(1), occ.MaxAttempts(int(id)+1))
			w.sql(fmt.Sprint("DELETE FROM accounts WHERE id = ", id+1))
			w.is(resume(), occ.ErrNotFound)
		}
	})
}

func TestAnotherCallsConflictIsTheDecisionsOwnError(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		res, err := v.accounts.Update(w.ctx, 1, func(ctx context.Context, _ *account) error {
			return failed(v.accounts.Update(ctx, 2, w.never, occ.IfVersion(9)))
		})
		w.says(err, "accounts 2")
		w.equal("attempts", res.Attempts, 1)
	})
}

func TestNothingIsHeldDuringADecisionOrAfterAPanic(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{poolSize: 1})
		w.is(failed(v.accounts.Update(w.ctx, 1, func(_ context.Context, a *account) error {
			w.equal("connections in use", v.inUse(), 0)
			a.Balance = 0
			return errRefused
		})), errRefused)

		boom := func(context.Context, *account) error { panic("boom") }
		for _, call := range []func(){
			func() { _, _ = v.accounts.Update(w.ctx, 1, boom, occ.TakeTurn()) },
			func() { _, _ = v.accounts.Update(w.ctx, 1, boom, occ.Lock(0)) },
			func() {
				_, _ = v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
					w.ok(failed(newAccount("four")(ctx, tx)))
					panic("boom")
				})
			},
		} {
			func() {
				defer func() { w.equal("the panic", recover(), "boom") }()
				call()
			}()
			w.equal("connections in use", v.inUse(), 0)
		}
		w.rows("occ_turns", 0)
		w.rows("accounts", 3)
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Lock(0))))
		w.holds(1, 101, 2)
	})
}

func TestACallCancelledBeforeItsCommitWritesNothing(t *testing.T) {
	eachDriver(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		w.is(failed(w.open(setup{}).accounts.Update(ctx, 1, set(func(a *account) { a.Balance = 0; cancel() }))), context.Canceled)
		w.holds(1, 100, 1)
	})
}

func TestErrorsAndLogsShowNoValueAndNoTextKey(t *testing.T) {
	eachDriver(t, func(w *world) {
		var log bytes.Buffer
		v := w.open(setup{config: occ.Config{
			Logger:   slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
			OnReview: func(_ context.Context, r occ.Review) { slog.New(slog.NewJSONHandler(&log, nil)).Info("", "review", r) },
		}})
		w.sql("UPDATE accounts SET name = 'secret' WHERE id = 2", "INSERT INTO items (account_id, name, amount) VALUES (1, 'secret', 1)")
		key := itemKey{AccountID: 1, Name: "secret"}
		for want, errs := range map[error][]error{
			occ.ErrInvalid: {
				failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Name = "secret" }))),
				failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Status, a.Balance = "secret", -7777777 }))),
				failed(v.accounts.Insert(w.ctx, newAccount("secret"))),
			},
			occ.ErrNotFound: {failed(v.items.Get(w.ctx, itemKey{AccountID: 2, Name: "secret"}))},
			occ.ErrConflict: {failed(v.items.Update(w.ctx, key, func(_ context.Context, i *item) error {
				w.sql("UPDATE items SET version = version + 1")
				i.Amount = 7777777
				return nil
			}))},
		} {
			for _, err := range errs {
				w.is(err, want)
				fmt.Fprintf(&log, "%v %+v\n", err, err)
			}
		}
		if text := log.String(); strings.Contains(text, "secret") || strings.Contains(text, "7777777") || !strings.Contains(text, "needs review") {
			w.Fatalf("a value leaked, or nothing was logged:\n%s", text)
		}
	})
}

func TestNoUpdateIsLostAmongFourProcesses(t *testing.T) {
	eachUnderLoad(t, func(w *world) {
		var services [4]*service
		for i := range services {
			services[i] = w.open(setup{})
		}
		var decisions atomic.Int64
		meet := barrier(32)
		w.ok(errors.Join(together(32, func(i int) error {
			for range 100 {
				_, err := services[i%4].accounts.Update(w.ctx, 1, func(_ context.Context, a *account) error {
					meet()
					decisions.Add(1)
					a.Beat++
					return nil
				}, occ.MaxAttempts(1000))
				if err != nil {
					return err
				}
			}
			return nil
		})...))
		w.equal("the counter", w.number("SELECT beat FROM accounts WHERE id = 1"), 3200)
		w.equal("conflicts happened", decisions.Load() > 3200, true)
		w.rows("occ_audit", 3200)
		w.rows("occ_turns", 0)
	})
}

func TestSpansNestAndSayHowTheyEnded(t *testing.T) {
	each(t, func(w *world) {
		type parent struct{}
		var spans []string
		v := w.open(setup{config: occ.Config{Trace: func(ctx context.Context, s occ.Span) (context.Context, func(occ.Outcome)) {
			path := fmt.Sprint(ctx.Value(parent{}), "/", s.Kind, s.Attempt)
			return context.WithValue(ctx, parent{}, path), func(o occ.Outcome) { spans = append(spans, path[5:]+" "+string(o)) }
		}}})
		w.ok(failed(v.accounts.Update(w.ctx, 1, w.losing(1, add(1)))))
		w.equal("spans", spans, []string{
			"/call0/attempt1/decision1 done", "/call0/attempt1 conflict", "/call0/wait2 done",
			"/call0/attempt2/decision2 done", "/call0/attempt2 committed", "/call0 committed",
		})
	}, "sqlite")
}
