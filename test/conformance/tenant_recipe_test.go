package conformance

import (
	"context"
	"crypto/rand"
	"database/sql"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// A recipe is a world in which the SQL of the manual's page on tenants has been run.
type recipe struct {
	*estate
	app, own, support string // its roles
}

func (w *world) followManual() *recipe {
	prefix := "occ_test_" + strings.ToLower(rand.Text()[:12])
	r := &recipe{estate: w.estate(byColumn, false), app: prefix + "_a", own: prefix + "_o", support: prefix + "_s"}
	page, err := os.ReadFile("../../docs/tenants.md")
	w.ok(err)
	names := strings.NewReplacer("'app.", "'app.", "app_occ", r.own, "app", r.app, "support", r.support, "tenant_id", "owner",
		"orders TO", "accounts, items, outbox TO", "orders", "accounts")
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllSubmatch(page, -1) {
		for statement := range strings.Lines(names.Replace(string(block[1]))) {
			w.sql(statement)
		}
	}
	roles := r.app + ", " + r.own + ", " + r.support
	w.Cleanup(func() { w.sql("DROP OWNED BY "+roles, "DROP ROLE "+roles) })
	return r
}

func (r *recipe) open(s setup) *service {
	s.config.OnReview = func(context.Context, occ.Review) {}
	s.config.Settings = func(ctx context.Context) map[string]string {
		if occ.IsAcrossTenants(ctx) {
			return map[string]string{"role": r.support, "app.tenant": occ.TenantFrom(ctx)}
		}
		return map[string]string{"role": r.app, "occ.role": r.own, "app.tenant": occ.TenantFrom(ctx)}
	}
	return r.world.open(s)
}

func TestAfterTheManualsRecipeATenantsRoleHasNoRightToAnyRecord(t *testing.T) {
	eachDriver(t, func(w *world) {
		r := w.followManual()
		v := r.open(setup{poolSize: 2})
		w.leaveRecords(r.acme, v)
		w.rows(`pg_class WHERE relname LIKE 'occ\_%' AND relkind = 'r' AND `+
			"has_table_privilege('"+r.app+"', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')", 0)

		for _, query := range []string{"SELECT * FROM occ_audit", "DELETE FROM occ_audit", "SELECT * FROM occ_reviews"} {
			own := func(ctx context.Context, tx any) error { return exec(ctx, tx, query) }
			tx, end := v.begin(sql.LevelDefault)
			for _, err := range []error{
				failed(v.accounts.Find(r.globex, func(ctx context.Context, tx any) ([]account, error) { return nil, own(ctx, tx) })),
				failed(v.accounts.Insert(r.globex, func(ctx context.Context, tx any) (int64, error) { return 4, own(ctx, tx) })),
				failed(v.accounts.WithTx(tx).Insert(r.globex, func(ctx context.Context, tx any) (int64, error) { return 4, own(ctx, tx) })),
				failed(v.Work(r.globex, func(ctx context.Context, work *occ.Work) error {
					post(work, "first")
					w.ok(v.accounts.In(work).Delete(ctx, 2))
					occ.Exec(work, own)
					return nil
				})),
			} {
				w.says(err, "42501")
			}
			w.ok(end(false))
		}
		w.rows("occ_audit", 1)
	}, "postgresql")
}

func TestEveryKindOfCallWorksUnderTheManualsRecipe(t *testing.T) {
	eachDriver(t, func(w *world) {
		r := w.followManual()
		var v *service
		asApp := func(ctx context.Context, tx any, _ occ.Change[account]) error {
			var role string
			err := scan(ctx, tx, "SELECT current_user::text", &role)
			if !occ.IsAcrossTenants(ctx) {
				w.equal("the role of a rule or an effect", role, r.app)
			}
			return err
		}
		v = r.open(setup{poolSize: 1, accounts: occ.TableConfig[account]{
			Rules:   []occ.Rule[account]{occ.Guarded("rule", func(a account) occ.Ref { return v.accounts.Ref(a.ID) }, asApp)},
			Effects: []occ.TableEffect[account]{occ.Effect("effect", asApp)},
		}})
		id := w.leaveRecords(r.acme, v)
		w.equal("what acme sees", w.seenBy(r.acme, v, "agent", id), seenAll)
		w.equal("what globex sees", w.seenBy(r.globex, v, "agent", id), seen{})
		w.is(failed(v.accounts.Get(r.globex, 1)), occ.ErrNotFound)
		w.ok(v.Approve(r.operator(), id, occ.Approval{Reviewer: "support", Version: 2}))
		w.ok(failed(v.accounts.Update(r.operator(), 2, add(1))))

		w.ok(failed(v.accounts.Update(r.acme, 1, add(1), occ.Lock(0), occ.Idempotent("key", nil))))
		w.ok(failed(v.accounts.Insert(r.acme, ownAccount(4), occ.Idempotent("insert", nil))))
		w.ok(failed(v.accounts.Insert(r.acme, func(ctx context.Context, tx any) (int64, error) { // whose key has to be probed
			return 5, exec(ctx, tx, "INSERT INTO accounts (id, name, owner) SELECT 2 + 3, 'five', 'acme'")
		})))
		w.ok(failed(v.accounts.Delete(r.acme, 4, nil)))

		tx, end := v.begin(sql.LevelDefault)
		before := w.whoIs(tx)
		w.ok(failed(v.accounts.WithTx(tx).Insert(r.acme, ownAccount(6))))
		w.equal("the transaction after a call", w.whoIs(tx), before)
		w.ok(failed(v.accounts.WithTx(tx).Update(r.acme, 1, func(ctx context.Context, a *account) error {
			w.equal("the transaction during a locked decision", w.whoIs(tx), before)
			return add(1)(ctx, a)
		}, occ.Lock(0))))
		w.ok(end(true))
		w.ok(failed(v.EraseTenant(r.acme)))
	}, "postgresql")
}

func TestARoleOfOccsOwnCostsNoRoundTripOnPgx(t *testing.T) {
	each(t, func(w *world) {
		r, proxy := w.followManual(), netfault.New(w, w.url)
		plain, secured := w.open(setup{url: proxy.URL, poolSize: 1}), r.open(setup{url: proxy.URL, poolSize: 1})
		id := int64(10)
		for name, call := range map[string]func(*service) error{
			"an update": func(v *service) error { return failed(v.accounts.Update(r.acme, 1, add(1))) },
			"an insert": func(v *service) error {
				id++
				return failed(v.accounts.Insert(r.acme, ownAccount(id)))
			},
		} {
			w.equal("the round trips of "+name,
				w.fewestTrips(proxy, func() error { return call(secured) }), w.fewestTrips(proxy, func() error { return call(plain) }))
		}
	}, "pgx")
}

func TestARoleOfOccsOwnNeedsARoleBesideIt(t *testing.T) {
	each(t, func(w *world) {
		v := w.connect(setup{config: occ.Config{Settings: func(context.Context) map[string]string {
			return map[string]string{"occ.role": "app_occ"}
		}}})
		w.says(v.Migrate(w.ctx), "occ.role", "your own queries")
	}, "pgx")
}

func TestAnOperatorsWriteDoesNotCutOffTheHistoryOfADeletedRow(t *testing.T) {
	each(t, func(w *world) {
		r := w.followManual()
		v := r.open(setup{accounts: occ.TableConfig[account]{TenantColumn: "owner"}})
		w.ok(failed(v.accounts.Update(r.acme, 1, add(1))))
		w.ok(failed(v.accounts.Update(r.operator(), 1, add(1))))
		w.ok(failed(v.accounts.Delete(r.acme, 1, nil)))
		w.equal("the history", w.trail(v.accounts.History(r.acme, 1, occ.Page{})), "[delete 3-0 outside 2-3 update 1-2]")
	}, "pgx")
}
