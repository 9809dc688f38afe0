package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	sqlitestore "github.com/occkit/occkit/test/conformance/store/sqlite"
)

func TestACallWithNoTenantIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v, ctx := w.estate(byColumn, false).serve(setup{}), occ.WithTenant(w.ctx, "")
		for _, err := range []error{
			failed(v.accounts.Get(ctx, 1)),
			failed(v.accounts.Update(ctx, 1, w.never)),
			failed(v.accounts.Delete(ctx, 1, nil)),
			failed(v.accounts.Insert(ctx, ownAccount(4))),
			failed(v.accounts.History(ctx, 1, occ.Page{})),
			failed(v.History(ctx, occ.HistoryQuery{Table: "accounts", Key: "1"})),
			failed(v.accounts.Wait(ctx, 1, func(account) bool { return true })),
			v.accounts.Claim(ctx, offering(1), func(context.Context, account) error { return nil }),
			failed(v.Work(ctx, func(ctx context.Context, work *occ.Work) error { return failed(v.accounts.In(work).Get(ctx, 1)) })),
		} {
			w.is(err, occ.ErrInvalid)
			w.says(err, "accounts", "WithTenant")
		}
	}, "sqlite")
}

func TestNoWriteGivesARowToAnotherTenant(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		w.is(failed(v.accounts.Update(e.acme, 1, set(func(a *account) { a.Owner = "globex" }))), occ.ErrInvalid)
		for _, owner := range []string{"globex", "ACME", ""} {
			w.is(failed(v.accounts.Insert(context.WithValue(e.acme, ownTenantKey{}, owner), ownAccount(4))), occ.ErrInvalid)
		}
		upsert := "INSERT INTO accounts (id, name, owner) VALUES (2, 'taken', 'acme') ON CONFLICT (id) DO UPDATE SET owner = 'acme'"
		if w.on(dburl.MySQL) {
			upsert = "INSERT INTO accounts (id, name, owner) VALUES (2, 'taken', 'acme') ON DUPLICATE KEY UPDATE owner = 'acme'"
		}
		w.is(failed(v.accounts.Insert(e.acme, func(ctx context.Context, tx any) (int64, error) { return 2, exec(ctx, tx, upsert) })), occ.ErrDuplicate)
		w.rows("accounts", 3)
		w.rows("accounts WHERE owner = 'acme' AND version = 1", 2)
	})
}

func TestARowThatPassesToAnotherTenantMidCallIsNotShownInAConflict(t *testing.T) {
	eachShape(t, []shape{addedColumn, noTrigger}, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		for id, version := range map[int64]int{1: 1, 3: 7} { // without triggers, a new row can have the old one's version
			var replaced int64
			_, err := v.accounts.Update(e.acme, id, func(_ context.Context, a *account) error {
				w.sql(fmt.Sprint("DELETE FROM accounts WHERE id = ", id),
					fmt.Sprintf("INSERT INTO accounts (id, name, owner, version) VALUES (%d, 'n%[1]d', 'globex', %d)", id, version))
				replaced = w.version(id)
				a.Balance++
				return nil
			}, occ.MaxAttempts(1))
			w.is(err, occ.ErrNotFound)
			w.holds(id, 0, replaced)
		}
	})
}

func TestAGuardOfAnotherTenantsIsNeitherLockedNorTouched(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		var v *service
		guarded := occ.Guarded("limit", func(i item) occ.Ref { return v.accounts.Ref(i.AccountID) },
			func(context.Context, any, occ.Change[item]) error { return nil })
		v = e.serve(setup{items: occ.TableConfig[item]{Rules: []occ.Rule[item]{guarded}}})
		w.sql("INSERT INTO items (account_id, name, amount) VALUES (1, 'a', 1)")
		w.lockRows("accounts", "id = 1")
		for _, option := range []occ.Option{occ.TakeTurn(), occ.Lock(time.Hour)} {
			w.is(failed(v.items.Update(e.globex, itemKey{AccountID: 1, Name: "a"}, func(_ context.Context, i *item) error {
				i.Amount++
				return nil
			}, option)), occ.ErrViolation)
		}
		w.holds(1, 100, 1)
	})
}

func TestAnIntegerInsideTheKeyCanBeTheTenant(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{items: occ.TableConfig[item]{TenantColumn: "account_id"}})
		one, key := occ.WithTenant(w.ctx, "1"), itemKey{AccountID: 1, Name: "a"}
		made, err := v.items.Insert(one, newItem(1, "a", 7))
		w.ok(err)
		first := w.firstVersion("items", made.Version)
		w.is(failed(v.items.Insert(one, newItem(2, "a", 7))), occ.ErrInvalid)
		for _, other := range []string{"2", "01", "1 ", "+1"} {
			w.is(failed(v.items.Delete(occ.WithTenant(w.ctx, other), key, nil)), occ.ErrNotFound)
		}
		w.ok(failed(v.items.Delete(one, key, nil)))
		w.equal("the history", w.trail(v.items.History(one, key, occ.Page{})), fmt.Sprintf("[delete %d-0 insert 0-%[1]d]", first))
	})
}

// A lodger is a row whose tenant has any type.
type lodger[T any] struct {
	Tenant         T
	ID, N, Version int64
}

// tariff has a name of its own, which is not what the column holds.
type tariff int32

func (tariff) String() string { return "a tariff" }

// tenantColumn checks a table whose tenant column has a type and a value, first outside the key
// and then inside it. The tenant is how WithTenant spells that value.
func tenantColumn[T any](w *world, sqlType, literal, tenant string) {
	w.Helper()
	for _, key := range []string{"id", "tenant, id"} {
		w.sql("DROP TABLE IF EXISTS lodgers", fmt.Sprintf("CREATE TABLE lodgers (tenant %s NOT NULL, id bigint NOT NULL, "+
			"n bigint NOT NULL, version bigint NOT NULL, PRIMARY KEY (%s))", sqlType, key), "INSERT INTO lodgers VALUES ("+literal+", 1, 0, 1)")
		v := w.connect(setup{poolSize: 1})
		w.ok(v.Migrate(w.ctx))
		var err error
		if key == "id" {
			err = visitLodger[T](w, v, tenant, int64(1), "id")
		} else {
			k := struct {
				Tenant T
				ID     int64
			}{ID: 1}
			w.ok(scan(w.ctx, v.pool, "SELECT tenant FROM lodgers", &k.Tenant))
			err = visitLodger[T](w, v, tenant, k, "tenant", "id")
		}
		if err != nil {
			w.Errorf("%s as %T, with the key (%s): %v", sqlType, *new(T), key, err)
		}
	}
}

func visitLodger[T, Key any](w *world, v *service, tenant string, key Key, keyColumns ...string) error {
	get := func(ctx context.Context, tx any, _ Key) (l lodger[T], err error) {
		err = scan(ctx, tx, "SELECT tenant, id, n, version FROM lodgers WHERE id = 1", &l.Tenant, &l.ID, &l.N, &l.Version)
		return l, err
	}
	lodgers, err := occ.NewTable(w.ctx, v.DB, occ.Spec[lodger[T], Key, any]{
		Name: "lodgers", Columns: []string{"tenant", "id", "n", "version"}, Key: keyColumns, Version: "version", Writes: []string{"n"}, Get: get,
		Update: func(ctx context.Context, tx any, l lodger[T]) (lodger[T], error) {
			query := fmt.Sprintf("UPDATE lodgers SET n = %d, version = version + 1 WHERE id = 1 AND version = %d", l.N, l.Version)
			if db, ok := tx.(pgxstore.DBTX); ok {
				return l, failed(db.Exec(ctx, query))
			}
			return l, failed(tx.(sqlitestore.DBTX).ExecContext(ctx, query))
		},
	}, occ.TableConfig[lodger[T]]{TenantColumn: "tenant"})
	if err != nil {
		return err
	}
	raise := func(_ context.Context, l *lodger[T]) error { l.N++; return nil }
	w.is(failed(lodgers.Update(occ.WithTenant(w.ctx, tenant+"0"), key, raise)), occ.ErrNotFound)
	return failed(lodgers.Update(occ.WithTenant(w.ctx, tenant), key, raise))
}

func TestTextIntegersAndUUIDsCanBeTheTenant(t *testing.T) {
	const uuid, raw = "0a1b2c3d-0000-4000-8000-00000000000f", "x'0a1b2c3d00004000800000000000000f'"
	eachDriver(t, func(w *world) {
		tenantColumn[string](w, "varchar(20)", "'acmé'", "acmé")
		tenantColumn[string](w, "char(8)", "'acme'", "acme")
		tenantColumn[sql.NullString](w, "varchar(20)", "'acme'", "acme")
		tenantColumn[*int64](w, "bigint", "-7", "-7")
		tenantColumn[tariff](w, "int", "7", "7")
		switch {
		case w.driver == "pgxpool":
			tenantColumn[pgtype.UUID](w, "uuid", "'"+uuid+"'", uuid)
			tenantColumn[[16]byte](w, "uuid", "'"+uuid+"'", uuid)
			tenantColumn[pgtype.Int4](w, "int", "7", "7")
		case w.on(dburl.Postgres), w.name == "mariadb":
			tenantColumn[string](w, "uuid", "'"+uuid+"'", uuid)
		case w.on(dburl.SQLite):
			tenantColumn[[]byte](w, "blob", raw, uuid)
			tenantColumn[any](w, "uuid", "'"+uuid+"'", uuid)
		}
		if w.on(dburl.MySQL) {
			tenantColumn[[]byte](w, "binary(16)", raw, uuid)
			tenantColumn[[]byte](w, "varbinary(64)", "'sixteen-letters!'", "sixteen-letters!")
			tenantColumn[uint64](w, "bigint unsigned", "18446744073709551615", "18446744073709551615")
		}
	}, "pgx", "libpq", "mysql", "sqlite")
}

func TestATenantColumnThatCannotBeOneIsRefusedAtStartUp(t *testing.T) {
	each(t, func(w *world) {
		v := w.connect(setup{})
		for _, column := range []string{"tenant_id", "version"} {
			w.says(failed(occ.NewTable(w.ctx, v.DB, w.accountSpec(), occ.TableConfig[account]{TenantColumn: column})), "accounts", column)
		}
	}, "sqlite")
}

func TestAnOperatorsOldSnapshotOfAGuardIsCaughtByItsTenantsHistory(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := w.capped(setup{accounts: occ.TableConfig[account]{TenantColumn: "owner"}})
		tx, _ := v.begin(sql.LevelRepeatableRead)
		w.ok(scan(w.ctx, tx, "SELECT count(*) FROM items", new(int64)))
		w.ok(failed(v.items.Insert(e.acme, newItem(1, "a", 60))))
		if exec(w.ctx, tx, "UPDATE accounts SET beat = 1, version = version + 1 WHERE id = 1") != nil {
			w.Skip("this server has snapshot isolation, and refuses the write itself")
		}
		w.is(failed(v.items.WithTx(tx).Insert(occ.AcrossTenants(e.acme, "ticket 7"), newItem(1, "b", 60))), occ.ErrConflict)
	}, "mysql")
}
