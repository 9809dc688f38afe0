package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// These tests are about how occ makes sure that the function of an insert has returned the key
// of the one row that it inserted.

type insertFunc = func(ctx context.Context, tx any) (int64, error)

// insertBySelect inserts an account with a statement that shows neither its key nor its number of rows.
func insertBySelect(name string) insertFunc {
	return func(ctx context.Context, tx any) (id int64, err error) {
		if err := exec(ctx, tx, "INSERT INTO accounts (name) SELECT '"+name+"'"); err != nil {
			return 0, err
		}
		err = scan(ctx, tx, "SELECT id FROM accounts WHERE name = '"+name+"'", &id)
		return id, err
	}
}

// insertReturning inserts an account with a statement that returns its key.
func insertReturning(statement string) insertFunc {
	return func(ctx context.Context, tx any) (id int64, err error) {
		err = scan(ctx, tx, statement+" RETURNING id", &id)
		return id, err
	}
}

// insertClaiming runs statements, and then returns a key whatever they did.
func insertClaiming(key int64, statements ...string) insertFunc {
	return func(ctx context.Context, tx any) (int64, error) {
		for _, statement := range statements {
			if err := exec(ctx, tx, statement); err != nil {
				return 0, err
			}
		}
		return key, nil
	}
}

func countingRuns(runs *int, insert insertFunc) insertFunc {
	return func(ctx context.Context, tx any) (int64, error) {
		*runs++
		return insert(ctx, tx)
	}
}

// waysToInsert returns each call that can run the function of an insert.
func (w *world) waysToInsert(v *service) map[string]func(insertFunc) error {
	return map[string]func(insertFunc) error{
		"Insert": func(insert insertFunc) error { return failed(v.accounts.Insert(w.ctx, insert)) },
		"Work": func(insert insertFunc) error {
			return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				v.accounts.In(work).Insert(insert)
				return failed(v.accounts.In(work).Get(ctx, 3))
			}))
		},
		"WithTx": func(insert insertFunc) error {
			tx, end := v.begin(sql.LevelDefault)
			defer func() { w.ok(end(true)) }()
			return failed(v.accounts.WithTx(tx).Insert(w.ctx, insert))
		},
	}
}

func TestConcurrentInsertsThatSelectTheirValuesAllSucceed(t *testing.T) {
	each(t, func(w *world) {
		const goroutines, each = 4, 25
		v := w.open(setup{})
		w.ok(errors.Join(together(goroutines, func(g int) error {
			for n := range each {
				name := fmt.Sprint(g, "-", n)
				insert := insertBySelect(name)
				if n%2 == 0 && w.name != "mysql" {
					insert = insertReturning("INSERT INTO accounts (name) SELECT '" + name + "'")
				}
				res, err := v.accounts.Insert(w.ctx, insert)
				if err != nil {
					return err
				}
				if res.Row.Name != name {
					return fmt.Errorf("the insert of %s returned %s", name, res.Row.Name)
				}
			}
			return nil
		})...))
		w.rows("accounts", 3+goroutines*each)
		w.rows("occ_audit", goroutines*each)
	})
}

func TestAKeyThatAnotherInsertTakesDuringTheProbeIsNoDuplicate(t *testing.T) {
	each(t, func(w *world) {
		w.sql(plpgsql("BEFORE INSERT ON accounts", "RETURN NEW")...)
		v := w.open(setup{})
		// The rival waits for the table until the first run is undone, and the probe then waits for the rival.
		var rival func() error
		runs := 0
		res, err := v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
			runs++
			var id int64
			w.ok(scan(ctx, tx, "SELECT max(id) + 1 FROM accounts", &id))
			err := exec(ctx, tx, fmt.Sprintf("INSERT INTO accounts (id, name) SELECT %d, 'mine'", id))
			if runs == 1 {
				rival = w.overtake(func() error {
					return exec(w.ctx, w.raw, "LOCK TABLE accounts; INSERT INTO accounts (id, name) VALUES (4, 'rival')")
				})
			}
			return id, err
		})
		w.ok(err)
		w.ok(rival())
		w.equal("the row", []any{res.Row.ID, res.Row.Name}, []any{5, "mine"})
	}, "pgx")
}

func TestTheFunctionsOfAWorkRunAtMostTwiceEach(t *testing.T) {
	each(t, func(w *world) {
		const inserts = 60
		insertAll := func(prefix string, insert func(name string) insertFunc) {
			v, runs := w.open(setup{}), make([]int, inserts)
			made := make([]*account, inserts)
			w.ok(failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
				for n := range runs {
					made[n] = v.accounts.In(work).Insert(countingRuns(&runs[n], insert(fmt.Sprint(prefix, n))))
				}
				return nil
			})))
			if most := slices.Max(runs); most > 2 {
				w.Errorf("a function ran %d times", most)
			}
			w.rows(fmt.Sprintf("accounts WHERE name = '%s7' AND id = %d", prefix, made[7].ID), 1)
		}
		insertAll("selected", insertBySelect)
		w.alter(dialects{
			postgres: plpgsql("BEFORE INSERT ON accounts", "RETURN NEW"),
			sqlite:   []string{"CREATE TRIGGER t BEFORE INSERT ON accounts BEGIN SELECT 1; END"},
		})
		insertAll("triggered", newAccount)
		w.rows("occ_audit", 2*inserts)
	})
}

func TestAnInsertThatShowsItsKeyRunsOnce(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		serial := int64(500)
		for way, call := range w.waysToInsert(v) {
			serial++
			name := fmt.Sprint("n", serial)
			inserts := map[string]insertFunc{
				"a key in the statement": insertClaiming(serial*10, fmt.Sprintf("INSERT INTO accounts (name, id) VALUES ('%s', %d)", name, serial*10)),
				"a generated key":        newAccount(name + "g"),
			}
			if w.name != "mysql" {
				inserts["a returned key"] = insertReturning("INSERT INTO accounts (name) SELECT '" + name + "r'")
			}
			for kind, insert := range inserts {
				runs := 0
				w.ok(call(countingRuns(&runs, insert)))
				w.equal("the runs of "+kind+" in "+way, runs, 1)
			}
		}
	})
}

func TestAnInsertThatReturnsAnotherKeyOrAddsSeveralRowsIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		const seven = "INSERT INTO accounts (id, name) VALUES (7, 'seven')"
		for kind, insert := range map[string]insertFunc{
			"the number of rows":           insertClaiming(1, seven),
			"the same for a generated key": insertClaiming(1, "INSERT INTO accounts (name) VALUES ('seven')"),
			"the same after a select":      insertClaiming(1, "INSERT INTO accounts (id, name) SELECT 7, 'seven'"),
			"another column's value":       insertClaiming(2, "INSERT INTO accounts (id, name, balance) VALUES (7, 'seven', 2)"),
			"a row that it updated":        insertClaiming(1, seven, "UPDATE accounts SET balance = 0 WHERE id = 1"),
			"a key that no row has":        insertClaiming(8, seven),
			"two rows in one statement":    insertClaiming(7, seven+", (8, 'eight')"),
			"two rows in two statements":   insertClaiming(7, seven, "INSERT INTO accounts (id, name) VALUES (8, 'eight')"),
			"two rows that it selects":     insertClaiming(11, "INSERT INTO accounts (id, name) SELECT id + 10, id FROM accounts WHERE id < 3"),
		} {
			for way, call := range w.waysToInsert(v) {
				if err := call(insert); !errors.Is(err, occ.ErrInvalid) {
					w.Fatalf("%s, in %s: got error %v, want ErrInvalid", kind, way, err)
				}
			}
		}
		w.rows("accounts", 3)
		w.rows("accounts WHERE balance = 100", 3)
		w.rows("occ_audit", 0)
	})
}

func TestAnInsertThatReturnsTheKeyOfAnEarlierOneInItsWorkIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.is(failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
			first := v.accounts.In(work).Insert(insertBySelect("first"))
			v.accounts.In(work).Insert(func(ctx context.Context, tx any) (int64, error) {
				return first.ID, failed(insertBySelect("second")(ctx, tx))
			})
			return nil
		})), occ.ErrDuplicate)
		w.rows("accounts", 3)
	})
}

func TestTheRulesOfAGuardSeeWhatATriggerDidWhicheverNewRowNamesItFirst(t *testing.T) {
	each(t, func(w *world) {
		const debit = "UPDATE accounts SET balance = balance - NEW.amount WHERE id = 3"
		w.alter(dialects{
			postgres: plpgsql("AFTER INSERT ON items", debit+"; RETURN NULL"),
			mysql:    []string{"CREATE TRIGGER t AFTER INSERT ON items FOR EACH ROW " + debit},
			sqlite:   []string{"CREATE TRIGGER t AFTER INSERT ON items BEGIN " + debit + "; END"},
		})
		var v *service
		v = w.open(setup{
			accounts: occ.TableConfig[account]{Rules: []occ.Rule[account]{solvent, occ.Guarded("of three",
				func(account) occ.Ref { return v.accounts.Ref(3) },
				func(context.Context, any, occ.Change[account]) error { return nil })}},
			items: occ.TableConfig[item]{Rules: []occ.Rule[item]{occ.Guarded("of three",
				func(item) occ.Ref { return v.accounts.Ref(3) },
				func(context.Context, any, occ.Change[item]) error { return nil })}},
		})
		w.is(failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
			v.accounts.In(work).Insert(insertClaiming(7, "INSERT INTO accounts (id, name) VALUES (7, 'seven')"))
			v.items.In(work).Insert(newItem(1, "too dear", 101))
			return nil
		})), occ.ErrViolation)
		w.holds(3, 100, 1)
	})
}

func TestAWorkCanDeleteARowAndInsertItsKeyAgain(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			err := v.accounts.In(work).Delete(ctx, 2)
			v.accounts.In(work).Insert(insertClaiming(2, "INSERT INTO accounts (id, name) SELECT 2, 'again'"))
			return err
		})))
		w.rows("accounts WHERE id = 2 AND name = 'again'", 1)
	})
}

func TestAWorkCanInsertARowAndTheGuardOfIt(t *testing.T) {
	each(t, func(w *world) {
		w.alter(dialects{postgres: plpgsql("AFTER INSERT ON items", "RETURN NULL")})
		var v *service
		guarded := occ.Guarded("any", func(i item) occ.Ref { return v.accounts.Ref(i.AccountID) },
			func(context.Context, any, occ.Change[item]) error { return nil })
		s := rules(solvent)
		s.items.Rules = []occ.Rule[item]{guarded}
		v = w.open(s)
		w.ok(failed(v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
			parent := v.accounts.In(work).Insert(newAccount("parent"))
			v.items.In(work).Insert(func(ctx context.Context, tx any) (itemKey, error) { return newItem(parent.ID, "a", 1)(ctx, tx) })
			return nil
		})))
		w.rows("items", 1)
	})
}

func TestAProbeKeepsTheLocksOfItsWork(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var rival func() error
		blockRival := sync.OnceFunc(func() {
			rival = w.overtake(func() error {
				return exec(w.ctx, w.raw, "UPDATE accounts SET balance = balance * 2, version = version + 1 WHERE id = 1")
			})
		})
		res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			v.accounts.In(work).Insert(func(ctx context.Context, tx any) (int64, error) {
				blockRival()
				return insertBySelect("new")(ctx, tx)
			})
			a, err := v.accounts.In(work).Get(ctx, 1)
			a.Balance++
			return err
		})
		w.ok(err)
		w.ok(rival())
		w.equal("the attempts", res.Attempts, 1)
		w.rows("accounts WHERE id = 1 AND balance = 202", 1)
	}, servers...)
}

func TestAnUpsertIntoATableOfTheSameNameIsLeftAloneUnderASearchPath(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, false)
		w.sql("CREATE SCHEMA archive", "CREATE TABLE archive.accounts (id bigint PRIMARY KEY)", "INSERT INTO archive.accounts VALUES (7)",
			`CREATE TABLE acme."Accounts" (id bigint PRIMARY KEY)`, `INSERT INTO acme."Accounts" VALUES (7)`)
		runs := 0
		w.ok(failed(e.serve(setup{}).accounts.Insert(e.acme, countingRuns(&runs, insertClaiming(7,
			"INSERT INTO acme.accounts (id, name) VALUES (7, 'seven')",
			"INSERT INTO archive.accounts VALUES (7) ON CONFLICT DO NOTHING",
			`INSERT INTO "Accounts" VALUES (7) ON CONFLICT DO NOTHING`,
		)))))
		w.equal("the runs", runs, 1)
		w.rows("acme.accounts WHERE id = 7", 1)
	}, "pgx", "libpq")
}

// padNotes makes the database store "bob " and "bob" alike, in the note of account 1.
func (w *world) padNotes() {
	w.alter(dialects{
		postgres: []string{"ALTER TABLE accounts ALTER note TYPE char(4)"},
		mysql:    []string{"ALTER TABLE accounts MODIFY note CHAR(4)"},
	})
	w.sql("UPDATE accounts SET note = 'bob' WHERE id = 1")
}

// respellNote changes the note to the spelling that the database did not give.
func (w *world) respellNote(a *account) {
	a.Note = new("bob ")
	if w.on(dburl.Postgres) {
		a.Note = new("bob")
	}
}

func TestWhatALockedDecisionDoesInTheCallersTransactionStays(t *testing.T) {
	each(t, func(w *world) {
		decisions := map[string]struct {
			decide decision
			want   error
		}{
			"a refusal":   {func(context.Context, *account) error { return errRefused }, errRefused},
			"a violation": {add(-1000), occ.ErrViolation},
			"a write":     {add(1), nil},
		}
		if !w.on(dburl.SQLite) {
			w.padNotes()
			respelled := decisions["a write"]
			respelled.decide = set(w.respellNote)
			decisions["a write that changes nothing"] = respelled
		}
		v := w.open(rules(solvent))
		for name, d := range decisions {
			tx, end := v.begin(sql.LevelDefault)
			w.is(failed(v.accounts.WithTx(tx).Update(w.ctx, 1, func(ctx context.Context, a *account) error {
				w.ok(exec(ctx, tx, "INSERT INTO outbox VALUES ('"+name+"')"))
				return d.decide(ctx, a)
			}, occ.Lock(0))), d.want)
			w.ok(end(true))
			w.rows("outbox WHERE message = '"+name+"'", 1)
		}
		w.rows("occ_audit", 1)
	})
}

func TestAWriteThatChangesNothingKeepsItsLock(t *testing.T) {
	each(t, func(w *world) {
		w.padNotes()
		v := w.open(setup{})
		var rival func() error
		res, err := v.accounts.Update(w.ctx, 1, func(_ context.Context, a *account) error {
			rival = w.overtake(func() error {
				return exec(w.ctx, w.raw, "UPDATE accounts SET balance = 7, version = version + 1 WHERE id = 1")
			})
			w.respellNote(a)
			return nil
		}, occ.Lock(0), occ.Idempotent("key", nil))
		w.ok(err)
		w.ok(rival())
		w.equal("the balance that it returns", res.Row.Balance, 100)
		w.rows("occ_keys", 1)
		w.rows("occ_audit", 0)
	}, servers...)
}

func TestARepeatThatItsTransactionCannotSeeTheKeyOfIsAConflictAndNoDuplicate(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		tx, end := v.begin(sql.LevelRepeatableRead)
		w.ok(failed(v.accounts.WithTx(tx).Get(w.ctx, 1)))
		w.ok(failed(v.accounts.Insert(w.ctx, newAccount("new"), occ.Idempotent("key", nil))))
		w.is(failed(v.accounts.WithTx(tx).Insert(w.ctx, newAccount("new"), occ.Idempotent("key", nil))), occ.ErrConflict)
		w.is(failed(v.accounts.WithTx(tx).Insert(w.ctx, newAccount("new"), occ.Idempotent("other", nil))), occ.ErrDuplicate)
		w.ok(end(true))
		w.rows("occ_keys", 1)
	}, servers...)
}

func TestARepeatedDeleteThatItsTransactionCannotSeeTheKeyOfIsAConflict(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		tx, end := v.begin(sql.LevelRepeatableRead)
		w.ok(failed(v.accounts.WithTx(tx).Get(w.ctx, 1)))
		w.ok(failed(v.accounts.Delete(w.ctx, 1, nil, occ.Idempotent("key", nil))))
		w.is(failed(v.accounts.WithTx(tx).Delete(w.ctx, 1, nil, occ.Idempotent("key", nil))), occ.ErrConflict)
		w.is(failed(v.accounts.WithTx(tx).Delete(w.ctx, 9, nil, occ.Idempotent("other", nil))), occ.ErrNotFound)
		w.ok(end(true))
		w.rows("occ_keys", 1)
	}, servers...)
}

func TestACallInsideAWorkLeavesItTheSavepointOfItsProbe(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		tx, end := v.begin(sql.LevelDefault)
		probed := func(id int64) func(context.Context, any) (int64, error) {
			return func(ctx context.Context, tx any) (int64, error) {
				return id, exec(ctx, tx, fmt.Sprintf("INSERT INTO accounts (id, name) SELECT %d + 0, 'n%[1]d'", id))
			}
		}
		_, err := v.WithTx(tx).Work(w.ctx, func(_ context.Context, work *occ.Work) error {
			occ.Exec(work, func(ctx context.Context, _ any) error {
				return failed(v.accounts.WithTx(tx).Insert(ctx, probed(11)))
			})
			v.accounts.In(work).Insert(probed(12))
			return nil
		})
		w.ok(err)
		w.ok(end(true))
		w.rows("accounts WHERE id IN (11, 12)", 2)
	})
}
