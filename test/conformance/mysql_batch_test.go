package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
)

// These tests are about what can go wrong when mysql.Connect sends many statements at once. They
// run through mysql.Open too, which must do the same.

func TestAnUpdateThatGivesUpOnALockedRowDoesNotCommitLater(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		holder, end := v.begin(0)
		w.ok(scan(w.ctx, holder, "SELECT id FROM accounts WHERE id = 1 FOR UPDATE", new(int64)))
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		wait := w.overtake(func() error { return failed(v.accounts.Update(ctx, 1, add(1))) })
		cancel()
		err := wait()
		w.is(err, context.Canceled)
		w.equal("its outcome is unknown", errors.Is(err, occ.ErrUnknownOutcome), false)

		// This one waits behind whatever the server still has of the first.
		next := start(func() error { return failed(v.accounts.Update(w.ctx, 1, add(10), occ.Lock(patience))) })
		w.ok(end(true))
		w.ok(next())
		w.holds(1, 110, 2)
	}, "mysql")
}

func TestAnUpdateWaitsForALockedRowAndThenSeesWhatItsHolderDid(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		for id, c := range map[int64]struct {
			commits           bool
			attempts, balance int
		}{1: {false, 1, 101}, 2: {true, 2, 106}} {
			holder, end := v.begin(0)
			w.ok(exec(w.ctx, holder, fmt.Sprint("UPDATE accounts SET balance = 105, version = 2 WHERE id = ", id)))
			var res occ.Result[account]
			wait := w.overtake(func() (err error) {
				res, err = v.accounts.Update(w.ctx, id, add(1))
				return err
			})
			w.ok(end(c.commits))
			w.ok(wait())
			w.equal("attempts and balance", []int{res.Attempts, int(res.Row.Balance)}, []int{c.attempts, c.balance})
			w.awaitBlocked(0) // MariaDB's view lags, and would show this wait as the next one's
		}
		w.rows("occ_audit", 2)
	}, "mysql")
}

func TestAFailureInTheMiddleOfACommitLeavesNothingAndIsNotInDoubt(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{poolSize: 1})
		judged := w.open(setup{poolSize: 1, accounts: occ.TableConfig[account]{Rules: []occ.Rule[account]{solvent}}})
		// The audit entry is the last statement before COMMIT. Error 1114 is none that occ knows.
		w.sql("CREATE TRIGGER no_room BEFORE INSERT ON occ_audit FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114")
		for _, v := range []*service{v, judged} {
			err := failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("k", nil)))
			w.says(err, "1114")
			w.equal("its outcome is unknown", errors.Is(err, occ.ErrUnknownOutcome), false)
			// A transaction that was left open on the pool's one connection would commit now.
			_, end := v.begin(0)
			w.ok(end(true))
		}
		w.holds(1, 100, 1)
		w.rows("occ_keys", 0)
	}, "mysql")
}

func TestADeadlockInTheMiddleOfACommitAppliesItOnce(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.addAccounts(9)
		w.sql("CREATE TRIGGER also AFTER UPDATE ON accounts FOR EACH ROW UPDATE items SET amount = amount + 1 WHERE account_id = NEW.id",
			"INSERT INTO items (account_id, name, amount) VALUES (1, 'a', 0)")
		v := w.open(setup{})
		// The rival writes more, so the server rolls the update back, which has its row and waits for the item.
		rival, end := v.begin(sql.LevelReadCommitted)
		w.ok(exec(w.ctx, rival, "UPDATE accounts SET beat = 1 WHERE id > 1"))
		w.ok(scan(w.ctx, rival, "SELECT amount FROM items WHERE account_id = 1 AND name = 'a' FOR UPDATE", new(int64)))
		wait := w.overtake(func() error { return failed(v.accounts.Update(w.ctx, 1, add(1), occ.MaxAttempts(1))) })
		w.ok(scan(w.ctx, rival, "SELECT id FROM accounts WHERE id = 1 FOR UPDATE", new(int64)))
		w.ok(end(false))
		w.ok(wait())
		w.holds(1, 101, 2)
		w.rows("occ_audit", 1)
		w.rows("items WHERE amount = 1", 1)
	}, "mysql")
}

func TestRecordsAreTrueOfATriggerThatIsAddedWhileTheServiceRuns(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		w.sql("CREATE TRIGGER leap BEFORE UPDATE ON accounts FOR EACH ROW " +
			"SET NEW.version = NEW.version + 5, NEW.id = IF(OLD.id = 2, 20, OLD.id)")
		w.is(failed(v.accounts.Update(w.ctx, 2, add(1))), occ.ErrInvalid)
		w.holds(2, 100, 1)

		res, err := v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("k", nil))
		w.ok(err)
		w.equal("the version", res.Version, 7)
		w.rows("occ_audit", 1)
		w.rows("occ_audit WHERE version_after = 7", 1)
		w.rows("occ_keys WHERE version = 7", 1)
	}, "mysql")
}

// changeAll makes a change to each of accounts 1 to n, in one work.
func (v *service) changeAll(ctx context.Context, n int64, change func(ctx context.Context, a *account)) (occ.WorkResult, error) {
	var ids []int64
	for id := range n {
		ids = append(ids, id+1)
	}
	return v.Work(ctx, func(ctx context.Context, work *occ.Work) error {
		rows, err := v.accounts.In(work).GetMany(ctx, ids)
		for _, a := range rows {
			change(ctx, a)
		}
		return err
	})
}

func TestManyLikeUpdatesDoWhatTheyWouldOneByOne(t *testing.T) {
	eachDriver(t, func(w *world) {
		const n = 8
		w.addAccounts(n)
		w.sql("UPDATE accounts SET balance = 0")
		v := w.open(setup{})

		_, err := v.changeAll(w.ctx, n, func(_ context.Context, a *account) {
			a.Balance = -a.ID
			a.Note = new(fmt.Sprint("it's ", a.ID))
		})
		w.ok(err)
		w.rows("accounts WHERE balance = -id AND note = CONCAT('it''s ', id)", n)

		// One row has changed, which would also make another's value wrong.
		res, err := v.changeAll(w.ctx, n, func(ctx context.Context, a *account) {
			a.Balance += 10
			isFirstAttempt := occ.AttemptFrom(ctx).Number == 1
			if isFirstAttempt && a.ID == 5 {
				w.interfere(3)
			}
			if isFirstAttempt && a.ID == 7 {
				a.Balance = -2_000_000
			}
		})
		w.ok(err)
		w.equal("attempts", res.Attempts, 2)
		w.rows("accounts WHERE balance = 10 - id + (id = 3)", n)

		// One row has changed, and nothing fails.
		res, err = v.changeAll(w.ctx, n, func(ctx context.Context, a *account) {
			a.Balance += 10
			if occ.AttemptFrom(ctx).Number == 1 && a.ID == 5 {
				w.interfere(3)
			}
		})
		w.ok(err)
		w.equal("attempts", res.Attempts, 2)
		w.rows("accounts WHERE balance = 20 - id + 2 * (id = 3)", n)

		// One value is refused, by the server or for having no literal.
		for _, bad := range []string{strings.Repeat("x", 401), "\xff"} {
			_, err = v.changeAll(w.ctx, n, func(_ context.Context, a *account) {
				a.Status = "good"
				if a.ID == 6 {
					a.Status = bad
				}
			})
			w.is(err, occ.ErrInvalid)
			w.says(err, `"status"`)
		}
		w.rows("accounts WHERE status = 'new'", n)
		w.rows("occ_audit", 3*n)
	}, "mysql")
}

func TestABatchIsCutToFitThePacketLimit(t *testing.T) {
	eachDriver(t, func(w *world) {
		const n = 40
		w.addAccounts(n)
		w.sql("ALTER TABLE accounts MODIFY note TEXT")
		v := w.open(setup{url: w.with("maxAllowedPacket", "16384")})
		_, err := v.changeAll(w.ctx, n, func(_ context.Context, a *account) { a.Note = new(strings.Repeat("x", 1000)) })
		w.ok(err)
		w.rows("accounts WHERE LENGTH(note) = 1000", n)

		// This one fits as a parameter, and would not as a literal.
		w.ok(failed(v.accounts.Update(w.ctx, 1, set(func(a *account) {
			a.Balance++
			a.Note = new(strings.Repeat("x", 10_000))
		}))))
		w.rows("accounts WHERE LENGTH(note) = 10000", 1)
		w.rows("occ_audit", n+1)
	}, "mysql")
}

func TestABatchReadsEveryColumnTypeAsAPreparedStatementDoes(t *testing.T) {
	eachOwnPool(t, func(w *world) {
		w.script("mysql_kinds")
		w.sql(mysqlKinds, mysqlNulls)
		for _, types := range []string{"single FLOAT, MODIFY `double` DOUBLE", "single FLOAT(12, 3), MODIFY `double` DOUBLE(30, 20)"} {
			w.sql("ALTER TABLE kinds MODIFY "+types, "UPDATE kinds SET single = 1234567.89, `double` = 1 / 3e0 WHERE id = 1")
			v := w.open(setup{})
			kinds, err := mysqlstore.NewKindTable(w.ctx, v.DB, occ.TableConfig[mysqlstore.Kind]{})
			w.ok(err)
			prepared := func(id int64) mysqlstore.Kind {
				row, err := kinds.Get(w.ctx, id)
				w.ok(err)
				return row
			}
			for _, id := range []int64{1, 2} {
				res, err := kinds.Update(w.ctx, id, func(_ context.Context, k *mysqlstore.Kind) error {
					k.Step++
					return nil
				})
				w.ok(err)
				w.equal("the row that an update read back", res.Row, prepared(id))
			}
			w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				rows, err := kinds.In(work).GetMany(ctx, []int64{1, 2})
				w.ok(err)
				w.equal("the rows of GetMany", []mysqlstore.Kind{*rows[0], *rows[1]}, []mysqlstore.Kind{prepared(1), prepared(2)})
				return nil
			})))
		}
	})
}

func TestAColumnThatBecomesAFloatWhileTheServiceRunsKeepsItsDigits(t *testing.T) {
	eachOwnPool(t, func(w *world) {
		w.script("mysql_kinds")
		w.sql(mysqlKinds, mysqlNulls, "ALTER TABLE kinds MODIFY single DOUBLE")
		var tables [2]*mysqlstore.KindTable // of which each meets the change in its own way
		var reader *service
		for i := range tables {
			reader = w.open(setup{})
			var err error
			tables[i], err = mysqlstore.NewKindTable(w.ctx, reader.DB, occ.TableConfig[mysqlstore.Kind]{})
			w.ok(err)
		}
		w.sql("ALTER TABLE kinds MODIFY single FLOAT")
		const want = 1234567.9 // which text would round to 1234570

		res, err := tables[0].Update(w.ctx, 1, func(_ context.Context, k *mysqlstore.Kind) error {
			k.Step++
			return nil
		})
		w.ok(err)
		w.equal("what an update read back", []float64{res.Row.Single.Float64, float64(res.Row.Step)}, []float64{want, 2})
		w.rows("occ_audit", 1)

		w.ok(failed(reader.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			rows, err := tables[1].In(work).GetMany(ctx, []int64{1, 2})
			w.ok(err)
			w.equal("what GetMany read", rows[0].Single.Float64, want)
			return nil
		})))
	})
}

func TestARevertRestoresEveryColumnTypeOfManyRows(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.script("mysql_kinds")
		w.sql("ALTER TABLE kinds MODIFY `order` VARCHAR(50) CHARACTER SET utf16", mysqlKinds)
		const columns = "step, `order`, fixed, small, big, single, `double`, exact, flag, bytes, bits, day, naive, zoned, doc, mood, secret"
		ids := []int64{1, 2, 3, 4, 5}
		for _, id := range ids[1:] {
			w.sql(fmt.Sprintf("INSERT INTO kinds (id, %s) SELECT %d, %[1]s FROM kinds WHERE id = 1", columns, id))
		}
		w.sql("CREATE TABLE kinds_before SELECT id, " + columns + " FROM kinds")
		v := w.open(setup{})
		kinds, err := mysqlstore.NewKindTable(w.ctx, v.DB, occ.TableConfig[mysqlstore.Kind]{Revertible: true})
		w.ok(err)

		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			rows, err := kinds.In(work).GetMany(ctx, ids)
			for _, k := range rows {
				*k = mysqlstore.Kind{ID: k.ID, Twice: k.Twice, Touched: k.Touched, Version: k.Version, Bytes: []byte{}, Doc: []byte("{}")}
			}
			return err
		}, as("bot"))))
		w.ok(failed(kinds.Delete(w.ctx, 5, nil, as("bot"))))
		w.revertsAs(v, "bot", "reverted, reverted")
		w.rows("kinds JOIN kinds_before USING (id, "+columns+")", int64(len(ids)))
	}, "mysql")
}
