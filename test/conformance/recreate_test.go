package conformance

import (
	"context"
	"database/sql"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// The new row is just like the old, but for a column that no decision here depends on.
const (
	removeOne = "DELETE FROM accounts WHERE id = 1"
	createOne = "INSERT INTO accounts (id, name, balance, owner) VALUES (1, 'one', 100, 'new')"
)

// eachColumn runs a test with the triggers of a version that occ added, and of one that was there.
func eachColumn(t *testing.T, test func(w *world, v *service), only ...string) {
	t.Parallel()
	for name, existing := range map[string]bool{"added": false, "existing": true} {
		t.Run(name, func(t *testing.T) {
			eachDriver(t, func(w *world) {
				w.sql("DROP TABLE items") // its foreign key would stop a TRUNCATE
				w.guardAccounts(existing)
				v := w.connect(setup{})
				w.ok(v.Migrate(w.ctx))
				spec := w.accountSpec()
				spec.Triggers = true
				var err error
				v.accounts, err = occ.NewTable(w.ctx, v.DB, spec, occ.TableConfig[account]{})
				w.ok(err)
				test(w, v)
			}, only...)
		})
	}
}

func TestADecisionIsMadeAgainForARowThatTookOverItsKey(t *testing.T) {
	eachColumn(t, func(w *world, v *service) {
		const other = "INSERT INTO accounts (id, name, balance) VALUES (9, 'nine', 100)"
		ways := [][]string{
			{removeOne, createOne},
			{removeOne, "INSERT INTO accounts (id, name, balance, version) VALUES (1, 'one', 100, 1)"},
			{other, removeOne, "UPDATE accounts SET id = 1 WHERE id = 9"},
			{"UPDATE accounts SET id = 8, name = 'eight' WHERE id = 1", createOne},
		}
		if w.on(dburl.SQLite) {
			ways = append(ways, []string{other, "UPDATE OR REPLACE accounts SET name = 'one' WHERE id = 9", "UPDATE accounts SET name = 'nine' WHERE id = 9", createOne})
		} else {
			ways = append(ways, []string{"TRUNCATE accounts", createOne})
		}
		for _, way := range ways {
			for _, options := range [][]occ.Option{nil, {occ.DependsOn("balance")}} {
				w.sql("DELETE FROM accounts", createOne) // so that the row is young
				res, err := v.accounts.Update(w.ctx, 1, w.overtaken(add(1), way...), options...)
				w.ok(err)
				if res.Attempts != 2 {
					w.Errorf("with %d options, a decision took %d attempts across %q", len(options), res.Attempts, way)
				}
			}
		}
	})
}

func TestADecisionIsMadeAgainForARowThatWasCreatedBeforeItsReadAndCommittedAfter(t *testing.T) {
	eachColumn(t, func(w *world, v *service) {
		tx, err := w.raw.BeginTx(w.ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		w.ok(err)
		defer tx.Rollback()
		w.sql(removeOne, createOne)
		w.ok(exec(w.ctx, tx, removeOne))
		w.ok(exec(w.ctx, tx, createOne))
		res, err := v.accounts.Update(w.ctx, 1, func(ctx context.Context, a *account) error {
			if a.Balance++; occ.AttemptFrom(ctx).Number == 1 {
				return tx.Commit()
			}
			return nil
		}, occ.DependsOn("balance"))
		w.ok(err)
		w.equal("the attempts", res.Attempts, 2)
	}, servers...)
}

func TestADecisionIsCarriedAcrossOutsideWritesToTheSameRow(t *testing.T) {
	eachColumn(t, func(w *world, v *service) {
		const beat = "UPDATE accounts SET beat = beat + 1 WHERE id = 1"
		for _, age := range [][]string{nil, {removeOne, createOne}} {
			w.sql(age...)
			res, err := v.accounts.Update(w.ctx, 1, w.overtaken(add(1), beat, beat), occ.DependsOn("balance"))
			w.ok(err)
			w.equal("the attempts and the row", []any{res.Attempts, res.Row.Balance, res.Row.Beat}, []any{1, 101, 2})
		}
	})
}
