package conformance

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	pgstore "github.com/occkit/occkit/test/conformance/store/postgres"
)

// quotedPath is the search path that the manual shows.
func quotedPath(ctx context.Context) map[string]string {
	tenant := occ.TenantFrom(ctx)
	if tenant == "" {
		return nil
	}
	return map[string]string{"search_path": `"tenant_` + strings.ReplaceAll(tenant, `"`, `""`) + `", public`}
}

func TestATenantWhoseSchemaPostgreSQLWouldNotFindAsNamedIsRefused(t *testing.T) {
	each(t, func(w *world) {
		fits := strings.Repeat("a", 56)
		for _, schema := range []string{`"tenant_` + fits + `"`, `"tenant_O""Brien, Inc"`} {
			w.sql("CREATE SCHEMA "+schema, "CREATE TABLE "+schema+".accounts (LIKE accounts INCLUDING ALL)",
				"INSERT INTO "+schema+".accounts SELECT * FROM accounts")
		}
		w.sql("CREATE SCHEMA tenant_unmigrated")
		v := w.open(setup{config: occ.Config{Settings: quotedPath}})
		for _, tenant := range []string{fits, `O"Brien, Inc`} {
			w.ok(failed(v.accounts.Update(occ.WithTenant(w.ctx, tenant), 1, add(1))))
		}
		for tenant, cause := range map[string]string{fits + "b": "63 bytes", "absent": "search path", "unmigrated": "search path"} {
			ctx := occ.WithTenant(w.ctx, tenant)
			tx, end := v.begin(sql.LevelDefault)
			for _, err := range []error{
				failed(v.accounts.Get(ctx, 1)),
				failed(v.accounts.Update(ctx, 1, w.never)),
				failed(v.accounts.Update(ctx, 1, w.never, occ.Lock(0))),
				failed(v.accounts.WithTx(tx).Update(ctx, 1, w.never)),
				failed(v.accounts.Insert(ctx, newAccount("new"))),
				failed(v.accounts.Find(ctx, func(context.Context, any) ([]account, error) { return nil, nil })),
				v.accounts.Claim(ctx, offering(1), func(context.Context, account) error { return nil }),
			} {
				w.is(err, occ.ErrInvalid)
				w.says(err, cause)
			}
			w.ok(end(true))
		}
		w.rows("public.accounts WHERE balance = 100", 3)

		absent := occ.WithTenant(w.ctx, "absent")
		w.says(failed(v.Work(absent, func(_ context.Context, work *occ.Work) error { post(work, "posted"); return nil })), "search path")
		w.rows("outbox", 0)
		w.ok(failed(v.EraseTenant(absent))) // as after its schema has been dropped
	}, "pgx", "libpq", "pgbouncer")
}

func TestARoleWhoseNamePostgreSQLWouldCutShortIsRefused(t *testing.T) {
	each(t, func(w *world) {
		role := strings.Repeat("r", 64)
		v := w.connect(setup{config: occ.Config{Settings: func(context.Context) map[string]string { return map[string]string{"role": role} }}})
		w.says(v.Migrate(w.ctx), "63 bytes")
	}, "pgx")
}

func TestTenantsWithAnEnumEachShareAConnection(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, false)
		for _, schema := range []string{"public", "acme", "globex"} {
			w.sql("CREATE TYPE "+schema+".state AS ENUM ('new', 'open', 'shut')",
				"ALTER TABLE "+schema+".accounts ALTER status DROP DEFAULT, ALTER status TYPE "+schema+".state USING status::"+schema+".state")
		}
		v := e.serve(setup{poolSize: 1})
		const inState = "SELECT id FROM accounts WHERE status = $1"
		for _, state := range []string{"open", "shut", "new"} {
			for id, ctx := range map[int64]context.Context{1: e.acme, 2: e.globex} {
				w.ok(failed(v.accounts.Update(ctx, id, status(state))))

				tx, end := v.begin(sql.LevelDefault)
				w.ok(failed(v.accounts.WithTx(tx).Update(ctx, id, status("open"))))
				w.ok(end(false))

				w.ok(failed(v.accounts.Find(ctx, func(ctx context.Context, tx any) ([]account, error) {
					if native, ok := tx.(pgxstore.DBTX); ok {
						return nil, native.QueryRow(ctx, inState, state).Scan(new(int64))
					}
					return nil, tx.(pgstore.DBTX).QueryRowContext(ctx, inState, state).Scan(new(int64))
				})))
			}
		}
	}, "pgx", "pgx-stdlib")
}
