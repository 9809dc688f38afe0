package conformance

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/occ"
)

// These tests are of services that have tenants, and set nothing of occ's for them.

func TestPoolsThatShareTheOccTablesUnderTheirOwnSchemasAreApart(t *testing.T) {
	each(t, func(w *world) {
		w.estate(bySchema, true).sql("UPDATE globex.accounts SET id = 1")
		w.open(setup{})
		acme, globex := w.desk(setup{url: w.onPath("acme,public")}).service, w.desk(setup{url: w.onPath("globex,public")}).service
		ctx := occ.WithActor(w.ctx, occ.Actor{ID: "agent"})
		for name, v := range map[string]*service{"acme": acme, "globex": globex} {
			w.equal("the history", w.trail(v.accounts.History(ctx, 1, occ.Page{})), "[]")
			w.equal("a replay", w.replayed(v.accounts.Update(ctx, 1, add(1), occ.Idempotent("key", nil))), false)
			answer, _, err := v.Once(ctx, "key", nil, answering(name))
			w.ok(err)
			w.equal("the answer", string(answer), name)
		}
		id := w.heldFor(ctx, acme, 1)
		w.equal("globex's reviews", len(w.reviewIDs(ctx, globex, occ.ReviewOpen)), 0)
		w.is(globex.Approve(ctx, id, occ.Approval{Reviewer: "reviewer", Version: 2}), occ.ErrNotFound)
		w.ok(acme.Approve(ctx, id, occ.Approval{Reviewer: "reviewer", Version: 2}))
		w.rows("globex.accounts WHERE balance = 101", 1)
	}, "pgx", "libpq")
}

func TestAChangeOfTheSearchPathThatWouldHideEarlierKeysIsRefused(t *testing.T) {
	for name, change := range map[string][]string{
		"an empty schema in front": {"CREATE SCHEMA app"},
		"the table moved in front": {"CREATE SCHEMA app", "ALTER TABLE accounts SET SCHEMA app"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(w *world) {
				w.ok(failed(w.open(setup{}).accounts.Update(w.ctx, 1, add(1), occ.Idempotent("key", nil))))
				w.sql(change...)

				changed := w.connect(setup{url: w.onPath("app,public")})
				w.says(failed(occ.NewTable(w.ctx, changed.DB, w.accountSpec(), occ.TableConfig[account]{})), "stored under another search path")

				mended := w.open(setup{url: w.onPath("public,app")})
				w.equal("a replay", w.replayed(mended.accounts.Update(w.ctx, 1, w.never, occ.Idempotent("key", nil))), true)
			}, "pgx", "libpq")
		})
	}
}

func TestASchemaWithTablesOfItsOwnMayJoinInWritingASharedTable(t *testing.T) {
	each(t, func(w *world) {
		w.ok(failed(w.open(setup{}).accounts.Update(w.ctx, 1, add(1))))
		w.sql("CREATE SCHEMA billing", "CREATE TABLE billing.invoices (id bigint)")

		billing := w.open(setup{url: w.onPath("billing,public")})
		w.ok(failed(billing.accounts.Update(w.ctx, 1, add(1))))
		w.equal("its history", w.trail(billing.accounts.History(w.ctx, 1, occ.Page{})), "[update 2-3]")
	}, "pgx")
}

func TestAServiceThatHasWrittenUnderItsSearchPathStartsAgain(t *testing.T) {
	each(t, func(w *world) {
		admin := w.open(setup{})
		w.sql("CREATE SCHEMA app")
		app := w.open(setup{url: w.onPath("app,public")})
		w.ok(failed(app.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("key", nil))))
		w.ok(failed(admin.accounts.Update(w.ctx, 1, add(1))))

		app = w.open(setup{url: w.onPath("app,public")})
		w.equal("a replay", w.replayed(app.accounts.Update(w.ctx, 1, w.never, occ.Idempotent("key", nil))), true)
	}, "pgx")
}

func TestTheNoticesOfTenantsTouchesAreNotTakenForHistoryUnderAnotherSearchPath(t *testing.T) {
	each(t, func(w *world) {
		w.open(setup{})
		w.sql("CREATE SCHEMA app")
		onPath := setup{url: w.onPath("app,public")}
		acme := occ.WithTenant(w.ctx, "acme")
		w.ok(failed(w.capped(onPath).items.Insert(acme, newItem(1, "a", 10))))
		w.rows("occ_audit WHERE table_name = 'accounts'", 1)

		w.ok(failed(w.capped(onPath).items.Insert(acme, newItem(1, "b", 10))))
	}, "pgx")
}

func TestSchemasThatACallersTransactionChoosesAreApart(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{}) // before there is a second schema
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("key", nil))))
		w.estate(bySchema, true).sql("UPDATE globex.accounts SET id = 1")
		for _, tenant := range []string{"acme", "globex"} {
			tx, end := v.begin(sql.LevelDefault)
			w.ok(exec(w.ctx, tx, "SET LOCAL search_path = "+tenant+", public"))
			w.equal("a replay", w.replayed(v.accounts.WithTx(tx).Update(w.ctx, 1, add(1), occ.Idempotent("key", nil))), false)
			w.ok(end(true))
		}
	}, "pgx", "libpq")
}

func TestSchemasThatAHookOfDatabaseSQLChoosesAreApartFromTheFirstOneOn(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, true)
		w.ok(w.connect(setup{}).Migrate(w.ctx))
		w.sql("ALTER TABLE public.accounts RENAME TO template", "ALTER TABLE globex.accounts RENAME TO later", "UPDATE globex.later SET id = 1")
		config, err := pgx.ParseConfig(w.url)
		w.ok(err)
		choose := func(ctx context.Context, conn *pgx.Conn) error {
			return failed(conn.Exec(ctx, "SELECT set_config('search_path', $1, false)", cmp.Or(ownTenant(ctx), "public")+", public"))
		}
		pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(choose), stdlib.OptionResetSession(choose))
		defer pool.Close()
		db, err := postgres.OpenSQL(w.ctx, pool, occ.Config{})
		w.ok(err)
		defer db.Close()
		accounts, err := occ.NewTable(e.acme, db, w.accountSpec(), occ.TableConfig[account]{})
		w.ok(err)
		w.ok(failed(db.Reviews(w.ctx, occ.ReviewQuery{}))) // as nobody

		w.sql("ALTER TABLE globex.later RENAME TO accounts")
		for _, ctx := range []context.Context{e.acme, e.globex} {
			w.equal("a replay", w.replayed(accounts.Update(ctx, 1, add(1), occ.Idempotent("key", nil))), false)
		}
	}, "pgx-stdlib")
}

func TestSchemasAreApartHoweverTheirSettingIsSpelledAndWheneverTheyAreMade(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, true)
		w.sql("DROP SCHEMA acme, globex CASCADE")
		for _, name := range []string{"search_path", "SEARCH_PATH"} {
			v := e.serve(setup{config: occ.Config{Settings: func(ctx context.Context) map[string]string {
				if ownTenant(ctx) == "" {
					return nil
				}
				return map[string]string{name: ownTenant(ctx) + ", public"}
			}}})
			for _, tenant := range []string{"acme", "globex"} {
				w.ok(failed(v.History(e.as(tenant), occ.HistoryQuery{Actor: "agent"}))) // before the schema is there
				w.sql("CREATE SCHEMA IF NOT EXISTS " + tenant)
				answer, _, err := v.Once(e.as(tenant), name, nil, answering(tenant))
				w.ok(err)
				w.equal("the answer", string(answer), tenant)
			}
		}
	}, "pgx")
}

func TestWhatRowSecurityHidesHasNoHistoryAndNoReview(t *testing.T) {
	eachShape(t, []shape{addedColumn, noTrigger}, func(w *world) {
		e := w.estate(byPolicy, true)
		v := e.serveByHook()
		w.ok(failed(v.accounts.Update(e.acme, 1, add(1))))
		_, err := v.accounts.Update(e.acme, 1, w.losing(1, status("held")), occ.MaxAttempts(1))
		w.is(err, occ.ErrNeedsReview)
		w.equal("acme's history", w.trail(v.accounts.History(e.acme, 1, occ.Page{})), "[outside 2-3 update 1-2]")
		id := w.reviewIDs(e.acme, v, occ.ReviewOpen)[0]
		hidden := func(when, history string) {
			w.Helper()
			w.equal("the history "+when, w.trail(v.accounts.History(e.globex, 1, occ.Page{})), history)
			w.equal("the actor's history "+when, w.trail(v.History(e.globex, occ.HistoryQuery{Actor: "agent"})), history)
			w.equal("the reviews "+when, len(w.reviewIDs(e.globex, v, occ.ReviewOpen)), 0)
			w.is(failed(v.Review(e.globex, id)), occ.ErrNotFound)
			w.is(v.Reject(e.globex, id, "reviewer", "no"), occ.ErrNotFound)
		}
		hidden("of a hidden row", "[]")
		w.ok(failed(v.accounts.Delete(e.acme, 1, nil)))
		hidden("of a row that is gone", "[]")
		w.ok(failed(v.accounts.Insert(e.globex, ownAccount(1))))
		first := w.firstVersion("accounts", w.version(1))
		hidden("of a key that is used again", fmt.Sprintf("[insert 0-%d]", first))
		w.ok(failed(v.accounts.Update(e.globex, 1, add(1))))
		// Without triggers, the new row is now at the version that the review saw.
		hidden("after an update", fmt.Sprintf("[update %d-%d insert 0-%[1]d]", first, first+1))
	}, "pgx")
}

func TestAPolicyWithinATenantHidesRecordsToo(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		v := e.serve(setup{})
		author, colleague := occ.WithTenant(e.acme, "one firm"), occ.WithTenant(e.globex, "one firm")
		w.ok(failed(v.accounts.Update(author, 1, add(1))))
		w.ok(failed(v.accounts.Delete(author, 3, nil)))
		w.heldFor(author, v, 1)
		_, _, err := v.accounts.Acquire(author, offering(1))
		w.ok(err)
		for ctx, want := range map[context.Context][]any{author: {"[delete 1-0 update 1-2]", 1, 1}, colleague: {"[]", 0, 0}} {
			leases, err := v.Leases(ctx, occ.LeaseQuery{})
			w.ok(err)
			w.equal("the records", []any{
				w.trail(v.History(ctx, occ.HistoryQuery{Actor: "agent"})), len(w.reviewIDs(ctx, v, occ.ReviewOpen)), len(leases.Leases),
			}, want)
		}
	}, "pgx")
}

func TestOneRequestForTwoTenantsUnderAHookMakesTwoRowsOrIsRefused(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		v, id := e.serveByHook(), int64(10)
		post := func(ctx context.Context, key string) (string, error) {
			answer, _, err := v.Once(ctx, key, "body", func(ctx context.Context) ([]byte, error) {
				id++
				res, err := v.accounts.Insert(ctx, ownAccount(id))
				return []byte(res.Row.Owner), err
			})
			return string(answer), err
		}
		w.ok(failed(post(e.acme, "unnamed")))
		w.says(failed(post(e.globex, "unnamed")), "WithTenant")
		for _, tenant := range []string{"acme", "globex", "acme"} {
			answer, err := post(occ.WithTenant(e.as(tenant), tenant), "named")
			w.ok(err)
			w.equal("the answer", answer, tenant)
		}
		w.rows("accounts WHERE id > 10", 3)
	}, "pgx")
}

func TestARequestIsRenewedWithItsContextsValues(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, true)
		v := e.serveByHook()
		for _, err := range together(2, func(n int) error {
			tenant := []string{"acme", "globex"}[n]
			w.ok(w.connect(setup{url: w.onPath(tenant)}).Migrate(w.ctx)) // only the hook finds these
			return failedOnce(v.Once(e.as(tenant), "key", nil, func(context.Context) ([]byte, error) {
				query := fmt.Sprintf("SELECT held_until FROM %s.occ_requests", tenant)
				first := w.number(query)
				w.poll(query, func(until int64) bool { return until > first })
				w.is(failedOnce(v.Once(e.as(tenant), "key", nil, nil)), occ.ErrInFlight)
				return nil, nil
			}))
		}) {
			w.ok(err)
		}
	}, "pgx")
}

func TestARowThatMayBeReadButNotLockedGivesOneClearError(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		w.sql("CREATE POLICY anyone ON accounts FOR SELECT USING (true)")
		v := e.serve(setup{})
		res, err := v.Work(e.acme, func(ctx context.Context, work *occ.Work) error {
			w.ok(failed(v.accounts.In(work).Get(ctx, 2)))
			return failed(v.accounts.In(work).Touch(ctx, 1))
		})
		w.is(err, occ.ErrInvalid)
		w.is(err, occ.ErrForbidden)
		w.says(err, "row security", "accounts 2", "UPDATE policy")
		w.equal("the decisions", res.Attempts, 1)
		for _, option := range []occ.Option{occ.NoTurn(), occ.Lock(0)} {
			w.says(failed(v.accounts.Update(e.acme, 2, add(1), option)), "row security")
			w.says(failed(v.accounts.Delete(e.acme, 2, nil, option)), "row security")
		}
	}, "pgx", "libpq")
}
