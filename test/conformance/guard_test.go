package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// guardingItems opens a service whose accounts guard their items, and have no rule of their own.
func (w *world) guardingItems() (v *service) {
	allow := func(context.Context, any, occ.Change[item]) error { return nil }
	guarded := occ.Guarded("guard", func(i item) occ.Ref { return v.accounts.Ref(i.AccountID) }, allow)
	v = w.open(setup{items: occ.TableConfig[item]{Rules: []occ.Rule[item]{guarded}}})
	return v
}

func TestALockedDecisionOnAnOldSnapshotOfItsItemsIsAConflict(t *testing.T) {
	each(t, func(w *world) {
		v := w.guardingItems()
		tx, end := v.begin(sql.LevelRepeatableRead)
		w.ok(scan(w.ctx, tx, "SELECT count(*) FROM items", new(int64)))
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 60))))

		total := func(ctx context.Context, a *account) error {
			return scan(ctx, tx, "SELECT coalesce(sum(amount), 0) FROM items WHERE account_id = 1", &a.Balance)
		}
		w.is(failed(v.accounts.WithTx(tx).Update(w.ctx, 1, total, occ.Lock(0))), occ.ErrConflict)
		w.ok(end(false))
	}, "pgx", "mysql", "mariadb")
}

func TestAGuardThatIsDeletedAfterTheCallersSnapshotIsAConflictAndNoMissingItem(t *testing.T) {
	each(t, func(w *world) {
		// The guard is the account that the amount names, which no foreign key keeps from being deleted.
		var v *service
		allow := func(context.Context, any, occ.Change[item]) error { return nil }
		guarded := occ.Guarded("guard", func(i item) occ.Ref { return v.accounts.Ref(i.Amount) }, allow)
		v = w.open(setup{items: occ.TableConfig[item]{Rules: []occ.Rule[item]{guarded}}})
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 2))))

		for guard, write := range map[int]func(tx any) error{
			2: func(tx any) error {
				return failed(v.items.WithTx(tx).Delete(w.ctx, itemKey{AccountID: 1, Name: "a"}, nil))
			},
			3: func(tx any) error { return failed(v.items.WithTx(tx).Insert(w.ctx, newItem(1, "b", 3))) },
		} {
			tx, end := v.begin(sql.LevelRepeatableRead)
			w.ok(scan(w.ctx, tx, "SELECT count(*) FROM items", new(int64)))
			w.sql(fmt.Sprint("DELETE FROM accounts WHERE id = ", guard))
			w.is(write(tx), occ.ErrConflict)
			_ = end(false) // MariaDB may have ended it
		}
	}, "pgx", "mysql", "mariadb")
}

func TestARefusalThatCannotBeCheckedAgainstItsGuardIsStillReturned(t *testing.T) {
	each(t, func(w *world) {
		v := w.guardingItems()
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		refusal := errors.New("the model has not answered")
		_, err := v.accounts.Update(ctx, 1, func(context.Context, *account) error {
			cancel()
			return refusal
		})
		w.is(err, refusal)
		w.is(err, context.Canceled)
	})
}
