package conformance

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// These tests are of writes that store something other than what the decision proposed.

func TestRulesJudgeARowAsAllOfTheCommitLeavesIt(t *testing.T) {
	each(t, func(w *world) {
		const debit = "UPDATE accounts SET balance = balance - NEW.amount, version = version + 1 WHERE id = NEW.account_id"
		w.alter(dialects{
			postgres: plpgsql("AFTER INSERT ON items", debit+"; RETURN NULL"),
			mysql:    []string{"CREATE TRIGGER t AFTER INSERT ON items FOR EACH ROW " + debit},
			sqlite:   []string{"CREATE TRIGGER t AFTER INSERT ON items BEGIN " + debit + "; END"},
		})
		v := w.open(rules(solvent))
		var parent *account
		buy := func(amount int64) error {
			return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) (err error) {
				if parent, err = v.accounts.In(work).Get(ctx, 1); err == nil {
					parent.Status = "buying"
					v.items.In(work).Insert(newItem(1, "a", amount))
				}
				return err
			}))
		}
		w.is(buy(500), errOverdrawn)
		w.holds(1, 100, 1)
		w.ok(buy(30))
		w.holds(1, 70, 3)
		w.equal("the work's row", []int64{parent.Balance, parent.Version}, []int64{70, 3})
	})
}

func TestRulesJudgeWhatALaterStatementOfAWorkDoesToItsRows(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(rules(solvent))
		for name, write := range map[string]func(context.Context, *occ.Work) error{
			"one": func(ctx context.Context, work *occ.Work) error {
				a, err := v.accounts.In(work).Get(ctx, 1)
				a.Beat++
				return err
			},
			"four": func(_ context.Context, work *occ.Work) error {
				v.accounts.In(work).Insert(newAccount("four"))
				return nil
			},
		} {
			w.is(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				defer occ.Exec(work, func(ctx context.Context, tx any) error {
					return exec(ctx, tx, "UPDATE accounts SET balance = -400, version = version + 1 WHERE name = '"+name+"'")
				})
				return write(ctx, work)
			})), errOverdrawn)
		}
		w.rows("accounts WHERE balance < 0", 0)
	})
}

func TestRulesJudgeWhatATriggerDoesAfterTheUpdateHasReturned(t *testing.T) {
	each(t, func(w *world) {
		w.sql(plpgsql("AFTER UPDATE OF status ON accounts", "UPDATE accounts SET balance = balance - 500 WHERE id = NEW.id; RETURN NULL")...)
		w.is(failed(w.open(rules(solvent)).accounts.Update(w.ctx, 1, status("fined"))), errOverdrawn)
		w.holds(1, 100, 1)
	}, "postgresql")
}

func TestAGuardThatTheDatabaseComputesIsTheOneThatIsLocked(t *testing.T) {
	each(t, func(w *world) {
		// A pair is a booking of 60, at hour a of day b. A day is an account, which has room for 100.
		w.sql("CREATE TABLE pairs (id BIGINT PRIMARY KEY, a BIGINT, b BIGINT GENERATED ALWAYS AS (a - 10) STORED, version BIGINT NOT NULL)",
			"INSERT INTO pairs (id, a, version) VALUES (1, 11, 1), (2, 12, 1)")
		v := w.open(setup{})
		var (
			pairs  *occ.Table[pair, int64, any]
			first  sync.Once
			second func() error
		)
		book := func(id int64) error {
			return failed(pairs.Update(w.ctx, id, func(_ context.Context, p *pair) error { p.A = 13; return nil }))
		}
		capped := occ.Guarded("cap", func(p pair) occ.Ref { return v.accounts.Ref(p.B) },
			func(ctx context.Context, tx any, c occ.Change[pair]) error {
				var booked int64
				err := scan(ctx, tx, fmt.Sprint("SELECT 60 * count(*) FROM pairs WHERE b = ", c.New.B), &booked)
				if c.New.ID == 1 && !w.on(dburl.SQLite) { // which has one writer at a time
					first.Do(func() { second = w.overtake(func() error { return book(2) }) })
				}
				if err == nil && booked > 100 {
					return errOverdrawn
				}
				return err
			})
		pairs, err := occ.NewTable(w.ctx, v.DB, pairSpec("pairs", "UPDATE pairs SET a = %d, version = version + 1 WHERE id = %d AND version = %d"),
			occ.TableConfig[pair]{Rules: []occ.Rule[pair]{capped}})
		w.ok(err)
		second = func() error { return book(2) }
		w.ok(book(1))
		w.is(second(), errOverdrawn)
		w.holds(1, 100, 2) // the day that it left
		w.holds(3, 100, 2) // the day that it joined
	})
}

// upserts returns statements that leave the item (1, "a") in place, whether or not it was.
func (w *world) upserts() map[string]string {
	const row = " INTO items (account_id, name, amount) VALUES (1, 'a', 9) "
	if w.on(dburl.MySQL) {
		return map[string]string{
			"ignore":                    "INSERT IGNORE" + row,
			"update":                    "INSERT" + row + "ON DUPLICATE KEY UPDATE amount = 9",
			"update, raise the version": "INSERT" + row + "ON DUPLICATE KEY UPDATE amount = 9, version = version + 1",
			"update nothing":            "INSERT" + row + "ON DUPLICATE KEY UPDATE name = name",
			"replace":                   "REPLACE" + row,
		}
	}
	upserts := map[string]string{
		"ignore":                    "INSERT" + row + "ON CONFLICT DO NOTHING",
		"update":                    "INSERT" + row + "ON CONFLICT (account_id, name) DO UPDATE SET amount = 9",
		"update, raise the version": "INSERT" + row + "ON CONFLICT (account_id, name) DO UPDATE SET amount = 9, version = items.version + 1",
	}
	if w.on(dburl.SQLite) {
		upserts["replace"] = "REPLACE" + row
	}
	return upserts
}

func sending(statement string) func(context.Context, any) (itemKey, error) {
	return func(ctx context.Context, tx any) (itemKey, error) {
		return itemKey{AccountID: 1, Name: "a"}, exec(ctx, tx, statement)
	}
}

func TestAnInsertWhoseRowWasAlreadyThereIsRefused(t *testing.T) {
	eachDriver(t, func(w *world) {
		v, statements := w.open(setup{}), w.upserts()
		statements["no insert"] = "UPDATE items SET amount = 9 WHERE account_id = 1"
		for name, statement := range statements {
			for way, insert := range map[string]func() error{
				"Insert": func() error { return failed(v.items.Insert(w.ctx, sending(statement), occ.Idempotent(name, nil))) },
				"Work": func() error {
					return failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
						v.items.In(work).Insert(sending(statement))
						return nil
					}))
				},
				"WithTx": func() error {
					tx, end := v.begin(0)
					defer func() { w.ok(end(true)) }()
					return failed(v.items.WithTx(tx).Insert(w.ctx, sending(statement)))
				},
			} {
				w.sql("DELETE FROM items", "INSERT INTO items (account_id, name, amount) VALUES (1, 'a', 1)")
				if err := insert(); !errors.Is(err, occ.ErrInvalid) || w.number("SELECT sum(amount) FROM items") != 1 {
					w.Errorf("%s, in %s: got error %v, want ErrInvalid and no write", name, way, err)
				}
			}
		}
		w.rows("occ_audit", 0)
		w.rows("occ_keys", 0)
	})
}

func TestAnInsertThatIgnoresARowMadeMeanwhileIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		rival := sync.OnceFunc(func() { w.sql("INSERT INTO items (account_id, name, amount) VALUES (1, 'a', 1)") })
		w.is(failed(v.items.Insert(w.ctx, func(ctx context.Context, tx any) (itemKey, error) {
			rival()
			return sending(w.upserts()["ignore"])(ctx, tx)
		})), occ.ErrInvalid)
		w.rows("occ_audit", 0)
	}, servers...)
}

func TestAnInsertLeavesAnUpsertIntoANamesakeAsItIs(t *testing.T) {
	each(t, func(w *world) {
		v, other := w.open(setup{poolSize: 1}), "archive"
		switch w.server.Engine {
		case dburl.Postgres:
			w.sql("CREATE SCHEMA archive")
		case dburl.MySQL:
			other = path.Base(w.server.NewURL(w))
		case dburl.SQLite:
			w.ok(exec(w.ctx, v.pool, "ATTACH ':memory:' AS archive"))
		}
		w.ok(exec(w.ctx, v.pool, "CREATE TABLE "+other+".items (account_id BIGINT, name VARCHAR(9), amount BIGINT, PRIMARY KEY (account_id, name))"))
		archive := sending(strings.Replace(w.upserts()["update"], "items", other+".items", 1))
		w.ok(failed(archive(w.ctx, v.pool)))
		w.ok(failed(v.items.Insert(w.ctx, func(ctx context.Context, tx any) (itemKey, error) {
			w.ok(failed(archive(ctx, tx)))
			return newItem(1, "a", 1)(ctx, tx)
		})))
		w.ok(exec(w.ctx, v.pool, "DELETE FROM "+other+".items"))
		w.is(failed(v.items.Insert(w.ctx, archive)), occ.ErrDuplicate) // it inserts, but not there
		w.rows("occ_audit", 1)
	}, "pgx", "mariadb", "mattn")
}

func TestAnUpsertThatNamesATenantsSchemaIsStillADuplicate(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, false)
		w.is(failed(e.serve(setup{}).accounts.Insert(e.globex, func(ctx context.Context, tx any) (id int64, err error) {
			err = scan(ctx, tx, "INSERT INTO globex.accounts (id, name) VALUES (2, 'two') ON CONFLICT DO NOTHING RETURNING id", &id)
			return id, err
		})), occ.ErrDuplicate)
	}, "pgx")
}

func TestAUniqueViolationIsErrDuplicate(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 1))))
		for _, err := range []error{
			failed(v.accounts.Insert(w.ctx, newAccount("one"))),
			failed(v.items.Insert(w.ctx, newItem(1, "a", 2))),
			failed(v.items.Insert(w.ctx, sending(w.upserts()["ignore"]))),
			failed(v.accounts.Update(w.ctx, 2, set(func(a *account) { a.Name = "one" }), occ.Idempotent("k", nil))),
			failed(v.accounts.Update(w.ctx, 2, set(func(a *account) { a.Name = "one" }), occ.Lock(0))),
			failed(v.both(w.ctx, 1, 2, func(x, y *account) error { y.Name = x.Name; return nil })),
		} {
			w.is(err, occ.ErrDuplicate)
			w.is(err, occ.ErrInvalid)
		}
		w.equal("a CHECK is a duplicate", errors.Is(failed(v.accounts.Update(w.ctx, 1, add(-9_000_000))), occ.ErrDuplicate), false)
		w.rows("occ_audit", 1)
	})
}

func TestCallsThatCreateOrUpdateByAnOutsideIDAtOnceMakeOneRowAndLoseNothing(t *testing.T) {
	each(t, func(w *world) {
		const n = 8
		services, meet := []*service{w.open(setup{}), w.open(setup{})}, barrier(n)
		w.ok(errors.Join(together(n, func(i int) error {
			v, key := services[i%2], occ.Idempotent(fmt.Sprint(i), nil)
			meet()
			_, err := v.accounts.Insert(w.ctx, newAccount("cus_1"), key)
			if !errors.Is(err, occ.ErrDuplicate) {
				return err
			}
			return failed(v.accounts.Update(w.ctx, w.number("SELECT id FROM accounts WHERE name = 'cus_1'"), add(1), key, occ.MaxAttempts(n)))
		})...))
		w.rows("occ_audit WHERE operation = 'insert'", 1)
		first := w.firstVersion("accounts", w.number("SELECT version_after FROM occ_audit WHERE operation = 'insert'"))
		w.holds(w.number("SELECT id FROM accounts WHERE name = 'cus_1'"), n-1, first+n-1)
	})
}

// paths returns each way in which a decision can update account 1.
func (w *world) paths() map[string]func(decision) error {
	v, bare := w.open(setup{}), w.open(setup{accounts: occ.TableConfig[account]{NoAudit: true}})
	ruled := w.open(rules(solvent))
	return map[string]func(decision) error{
		"by default":  func(d decision) error { return failed(v.accounts.Update(w.ctx, 1, d)) },
		"no audit":    func(d decision) error { return failed(bare.accounts.Update(w.ctx, 1, d)) },
		"with a rule": func(d decision) error { return failed(ruled.accounts.Update(w.ctx, 1, d)) },
		"DependsOn":   func(d decision) error { return failed(v.accounts.Update(w.ctx, 1, d, occ.DependsOn("balance"))) },
		"Lock":        func(d decision) error { return failed(v.accounts.Update(w.ctx, 1, d, occ.Lock(0))) },
		"Work": func(d decision) error {
			return failed(v.both(w.ctx, 1, 2, func(a, _ *account) error { return d(w.ctx, a) }))
		},
	}
}

func TestAnUpdateThatATriggerSkipsIsOneDecisionAndWritesNothing(t *testing.T) {
	each(t, func(w *world) {
		const note = "INSERT INTO outbox VALUES ('skipped'); "
		w.alter(dialects{
			postgres: plpgsql("BEFORE UPDATE ON accounts", note+"RETURN NULL"),
			sqlite:   []string{"CREATE TRIGGER t BEFORE UPDATE ON accounts BEGIN " + note + "SELECT RAISE(IGNORE); END"},
		})
		for name, update := range w.paths() {
			decisions := 0
			err := update(set(func(a *account) { decisions++; a.Balance++ }))
			if written := w.number("SELECT count(*) FROM outbox"); decisions != 1 || written != 0 {
				w.Errorf("%s: %d decisions and %d rows written, with error %v", name, decisions, written, err)
			}
			w.says(err, "trigger")
			w.sql("DELETE FROM outbox")
		}
	}, "postgresql", "sqlite")
}

func TestADeleteThatATriggerTurnsIntoAnUpdateIsOneDecision(t *testing.T) {
	each(t, func(w *world) {
		const soft = "UPDATE accounts SET status = 'deleted', version = version + 1 WHERE id = OLD.id; "
		w.alter(dialects{
			postgres: plpgsql("BEFORE DELETE ON accounts", soft+"RETURN NULL"),
			sqlite:   []string{"CREATE TRIGGER t BEFORE DELETE ON accounts BEGIN " + soft + "SELECT RAISE(IGNORE); END"},
		})
		for id, config := range []occ.TableConfig[account]{{}, {NoAudit: true}} {
			res, err := w.open(setup{accounts: config}).accounts.Delete(w.ctx, int64(id+1), nil)
			w.says(err, "trigger")
			w.equal("decisions", res.Attempts, 1)
			w.holds(int64(id+1), 100, 1)
		}
	}, "postgresql", "sqlite")
}

func TestAnUpdateWhoseTriggerChangesTheKeyIsRefused(t *testing.T) {
	each(t, func(w *world) {
		w.alter(dialects{
			postgres: plpgsql("BEFORE UPDATE ON accounts", "NEW.id = NEW.id + 100; RETURN NEW"),
			mysql:    []string{"CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.id = NEW.id + 100"},
			sqlite:   []string{"CREATE TRIGGER t AFTER UPDATE OF balance ON accounts BEGIN UPDATE accounts SET id = id + 100 WHERE id = NEW.id; END"},
		})
		for name, update := range w.paths() {
			w.Log(name)
			w.says(update(add(1)), "trigger", "key")
			w.holds(1, 100, 1)
		}
		w.rows("occ_audit", 0)
	})
}
