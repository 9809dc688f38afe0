package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A style is a way to keep tenants' rows apart.
type style int

const (
	byColumn style = iota
	byPolicy
	bySchema
)

// An estate is a world with tenants. Accounts 1 and 3 are acme's, and 2 is globex's.
type estate struct {
	*world
	style   style
	unnamed bool   // the service has tenants, but does not tell occ
	role    string // that row security applies to

	acme, globex context.Context
}

// eachStyle runs a test for every style, and for those of PostgreSQL also with no tenant named.
func eachStyle(t *testing.T, test func(e *estate)) {
	t.Parallel()
	for name, s := range map[string]struct {
		style   style
		unnamed bool
		only    []string
	}{
		"a column":              {byColumn, false, []string{"pgx", "libpq", "mysql", "sqlite"}},
		"row security":          {byPolicy, false, []string{"pgx", "libpq", "pgbouncer"}},
		"row security, unnamed": {byPolicy, true, []string{"pgx"}},
		"a schema":              {bySchema, false, []string{"pgx", "pgbouncer"}},
		"a schema, unnamed":     {bySchema, true, []string{"pgx", "pgx-stdlib"}},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(w *world) { test(w.estate(s.style, s.unnamed)) }, s.only...)
		})
	}
}

func (w *world) estate(s style, unnamed bool) *estate {
	e := &estate{world: w, style: s, unnamed: unnamed}
	e.acme, e.globex = e.as("acme"), e.as("globex")
	w.beforeAdoption("accounts", "UPDATE accounts SET owner = CASE id WHEN 2 THEN 'globex' ELSE 'acme' END")
	switch s {
	case byPolicy:
		e.role = w.newRole()
		w.sql("ALTER TABLE accounts ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY own ON accounts USING (owner = current_setting('app.tenant', true))")
	case bySchema:
		w.newSchema("acme")
		w.newSchema("globex")
	}
	return e
}

// newRole returns a role that may use every table, and to which policies apply.
func (w *world) newRole() string {
	role := "occ_test_" + strings.ToLower(rand.Text()[:12])
	w.sql("CREATE ROLE "+role, "GRANT ALL ON ALL TABLES IN SCHEMA public TO "+role, "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO "+role)
	w.Cleanup(func() { w.sql("DROP OWNED BY "+role, "DROP ROLE "+role) })
	return role
}

// newSchema gives a tenant a table of its own, with its accounts.
func (w *world) newSchema(tenant string) {
	w.sql("CREATE SCHEMA "+tenant, "CREATE TABLE "+tenant+".accounts (LIKE public.accounts INCLUDING ALL)",
		"INSERT INTO "+tenant+".accounts SELECT * FROM public.accounts WHERE owner = '"+tenant+"'")
	w.adoptIn(tenant)
}

// ownTenantKey is where the service keeps its tenant.
type ownTenantKey struct{}

func ownTenant(ctx context.Context) string {
	tenant, _ := ctx.Value(ownTenantKey{}).(string)
	return tenant
}

// as returns a context of a tenant's. All tenants have an actor of one name.
func (e *estate) as(tenant string) context.Context {
	ctx := context.WithValue(occ.WithActor(e.ctx, occ.Actor{ID: "agent"}), ownTenantKey{}, tenant)
	if e.unnamed {
		return ctx
	}
	return occ.WithTenant(ctx, tenant)
}

// accountsOf returns the name of the table that has a tenant's accounts.
func (e *estate) accountsOf(tenant string) string {
	if e.style == bySchema {
		return tenant + ".accounts"
	}
	return "accounts"
}

func (e *estate) settings(ctx context.Context) map[string]string {
	switch tenant := ownTenant(ctx); {
	case e.style == byPolicy:
		return map[string]string{"role": e.role, "app.tenant": tenant}
	case tenant != "":
		return map[string]string{"search_path": tenant + ", public"}
	}
	return nil
}

// serve opens a service that keeps tenants apart, and has review turned on.
func (e *estate) serve(s setup) *service {
	e.Helper()
	if e.style == byColumn {
		s.accounts.TenantColumn = "owner"
	} else if s.config.Settings == nil {
		s.config.Settings = e.settings
	}
	if s.config.OnReview == nil {
		s.config.OnReview = func(context.Context, occ.Review) {}
	}
	return e.open(s)
}

// serveByHook opens a service that gives occ no settings: a hook of its pool applies them.
func (e *estate) serveByHook() *service {
	config, err := pgxpool.ParseConfig(e.url)
	e.ok(err)
	config.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (bool, error) {
		_, err := conn.Exec(ctx, "RESET search_path")
		for name, value := range e.settings(ctx) {
			if err == nil {
				_, err = conn.Exec(ctx, "SELECT set_config($1, $2, false)", name, value)
			}
		}
		return true, err
	}
	e.ok(e.connect(setup{}).Migrate(e.ctx))
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	e.ok(err)
	e.Cleanup(pool.Close)
	v := &service{pool: pool}
	v.DB, err = postgres.Open(e.ctx, pool, occ.Config{OnReview: func(context.Context, occ.Review) {}, Logger: slog.New(slog.DiscardHandler)})
	e.ok(err)
	e.Cleanup(func() { e.ok(v.Close()) })
	v.accounts, err = occ.NewTable(e.ctx, v.DB, e.accountSpec(), occ.TableConfig[account]{})
	e.ok(err)
	return v
}

// onPath returns the world's URL with a search path.
func (w *world) onPath(path string) string {
	u, err := url.Parse(w.url)
	w.ok(err)
	u.RawQuery += "&search_path=" + path
	return u.String()
}

// ownAccount inserts an account for the tenant on the call's context.
func ownAccount(id int64) func(context.Context, any) (int64, error) {
	return func(ctx context.Context, tx any) (int64, error) {
		return id, exec(ctx, tx, fmt.Sprintf("INSERT INTO accounts (id, name, owner) VALUES (%d, 'n%[1]d', '%s')", id, ownTenant(ctx)))
	}
}

// offering is a query for candidates that pays no heed to tenants.
func offering(ids ...int64) func(context.Context, any, int) ([]int64, error) {
	return func(context.Context, any, int) ([]int64, error) { return ids, nil }
}

// heldFor has a credit held for a person, and returns its review's id.
func (w *world) heldFor(ctx context.Context, v *service, id int64, options ...occ.Option) string {
	w.Helper()
	_, err := v.accounts.Update(ctx, id, func(ctx context.Context, a *account) error {
		occ.AskForApproval(ctx, "large")
		a.Balance += 1000
		return nil
	}, options...)
	held, ok := errors.AsType[*occ.HeldError](err)
	if !ok {
		w.Fatalf("got error %v, want a write that is held", err)
	}
	return held.ReviewID
}

// trail returns a page of history in the form of steps.
func (w *world) trail(h occ.History, err error) string {
	w.Helper()
	w.ok(err)
	return steps(h.Entries)
}

func (w *world) reviewIDs(ctx context.Context, v *service, state occ.ReviewState) (ids []string) {
	w.Helper()
	list, err := v.Reviews(ctx, occ.ReviewQuery{State: state})
	w.ok(err)
	for _, r := range list.Reviews {
		ids = append(ids, r.ID)
	}
	return ids
}

// replayed reports whether a write that succeeded was a replay.
func (w *world) replayed(res occ.Result[account], err error) bool {
	w.Helper()
	w.ok(err)
	return res.Replayed
}

func answering(answer string) func(context.Context) ([]byte, error) {
	return func(context.Context) ([]byte, error) { return []byte(answer), nil }
}

// lockRows holds a lock on some rows until the returned function is called. SQLite has no such locks.
func (w *world) lockRows(table, where string) (unlock func()) {
	if w.on(dburl.SQLite) {
		return func() {}
	}
	tx, err := w.raw.BeginTx(w.ctx, nil)
	w.ok(err)
	unlock = func() { _ = tx.Rollback() }
	w.Cleanup(unlock)
	w.ok(exec(w.ctx, tx, "SELECT id FROM "+table+" WHERE "+where+" FOR UPDATE"))
	return unlock
}

func TestTheEntryTheReviewTheLeaseAndTheHookNameTheTenant(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		var told []string
		v := e.serve(setup{config: occ.Config{OnReview: func(ctx context.Context, r occ.Review) {
			told = append(told, occ.TenantFrom(ctx), r.Tenant)
		}}})
		id := w.heldFor(e.acme, v, 1)
		w.ok(v.Approve(e.acme, id, occ.Approval{Reviewer: "reviewer", Version: 1}))
		r, err := v.Review(e.acme, id)
		w.ok(err)
		h, err := v.History(e.acme, occ.HistoryQuery{Actor: "agent"})
		w.ok(err)
		_, lease, err := v.accounts.Acquire(e.acme, offering(1))
		w.ok(err)
		entry := h.Entries[0]
		w.equal("the names", []any{told, r.Tenant, lease.Tenant, entry.Tenant, entry.Table, entry.Actor.ID},
			[]any{[]string{"acme", "acme"}, "acme", "acme", "acme", "accounts", "agent"})
	})
}

func TestTenantsAreComparedAsExactBytes(t *testing.T) {
	long := strings.Repeat("é", 127)
	tenants := []string{"", "a", "A", "a ", "a+", "ä", "a\x00", "a\x1fb", "\xff", "'; --", "%", long + "x", long + "y"}
	each(t, func(w *world) {
		v := w.desk(setup{}).service
		actor := occ.Actor{ID: strings.Repeat("n", 255)}
		for _, tenant := range tenants {
			ctx := occ.WithActor(occ.WithTenant(w.ctx, tenant), actor)
			w.equal("a replay", w.replayed(v.accounts.Update(ctx, 1, add(1), occ.Idempotent("key", nil))), false)
			w.ok(failedOnce(v.Once(ctx, "key", nil, answering(tenant))))
			w.heldFor(ctx, v, 2)
		}
		for n, tenant := range tenants {
			ctx := occ.WithActor(occ.WithTenant(w.ctx, tenant), actor)
			answer, _, err := v.Once(ctx, "key", nil, nil)
			w.ok(err)
			h, err := v.History(ctx, occ.HistoryQuery{Actor: actor.ID})
			w.equal(fmt.Sprintf("the records of %q", tenant),
				[]any{string(answer), w.trail(h, err), h.Entries[0].Actor, len(w.reviewIDs(ctx, v, occ.ReviewOpen))},
				[]any{tenant, fmt.Sprintf("[update %d-%d]", n+1, n+2), actor, 1})
			if tenant != "" {
				erased, err := v.EraseTenant(ctx)
				w.ok(err)
				w.equal("the records erased", erased, 4)
			}
		}
		w.says(failed(v.accounts.Get(occ.WithTenant(w.ctx, long+"xx"), 1)), "255 bytes")
	}, "pgx", "libpq", "mysql", "sqlite")
}

func TestNoActorOrTableCanBeSpelledAsAnotherTenants(t *testing.T) {
	each(t, func(w *world) {
		v, acme := w.open(setup{}), occ.WithTenant(w.ctx, "acme")
		w.ok(failed(v.accounts.Update(acme, 1, add(1), as("agent"))))
		w.equal("by row", w.trail(v.History(w.ctx, occ.HistoryQuery{Table: "\x1ftacme\x1faccounts", Key: "1"})), "[]")
		w.equal("by actor", w.trail(v.History(w.ctx, occ.HistoryQuery{Actor: "\x1ftacme\x1fagent"})), "[]")
		w.is(failed(v.accounts.Update(w.ctx, 1, add(1), as("\x1ftacme\x1fagent"))), occ.ErrInvalid)
	}, "sqlite")
}

func TestOneTenantsTurnDoesNotHoldUpAnother(t *testing.T) {
	eachStyle(t, func(e *estate) {
		v, want := e.serve(setup{config: occ.Config{Trace: func(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
			return ctx, func(o occ.Outcome) {
				if span.Kind == occ.SpanWait && o != occ.OutcomeDone {
					e.Error("a call has waited until its time ran out")
				}
			}
		}}}), occ.ErrNotFound
		if e.style == bySchema {
			e.sql("UPDATE globex.accounts SET id = 1")
			want = nil
		}
		e.ok(failed(v.accounts.Update(e.acme, 1, func(_ context.Context, a *account) error {
			a.Balance++
			e.is(aside(func() error { return failed(v.accounts.Update(e.globex, 1, add(1), occ.TakeTurn())) }), want)
			return nil
		}, occ.TakeTurn(), occ.MaxAttempts(1))))
	})
}

func TestErasingATenantLeavesNothingOfItAndAllOfTheOthers(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		for id, ctx := range map[int64]context.Context{1: e.acme, 2: e.globex} {
			w.ok(failed(v.accounts.Update(ctx, id, add(1), occ.Idempotent("key", nil))))
			w.ok(failedOnce(v.Once(ctx, "key", nil, answering("answer"))))
			w.heldFor(ctx, v, id)
			_, _, err := v.accounts.Acquire(ctx, offering(id))
			w.ok(err)
		}
		const copied = "op_id, table_name, row_key, operation, version_before, version_after, actor, model, " +
			"reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at"
		for range 10 { // to more than two batches
			w.sql("INSERT INTO occ_audit (" + copied + ") SELECT " + copied + " FROM occ_audit WHERE row_key = '1'")
		}
		w.is(failed(v.EraseTenant(w.ctx)), occ.ErrInvalid)
		w.is(failed(v.EraseTenant(occ.AcrossTenants(w.ctx, "tidying"))), occ.ErrInvalid)
		erased, err := v.EraseTenant(e.acme)
		w.ok(err)
		w.equal("the records erased", erased, 1024+4)
		for _, table := range []string{"occ_audit", "occ_keys", "occ_requests", "occ_reviews", "occ_leases"} {
			w.rows(table, 1)
		}
		w.equal("globex's key", w.replayed(v.accounts.Update(e.globex, 2, w.never, occ.Idempotent("key", nil))), true)
		w.holds(1, 101, 2)
	})
}

func TestAnOperatorSeesAllTenantsAndIsAudited(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{accounts: occ.TableConfig[account]{NoAudit: true}})
		operator := occ.AcrossTenants(e.globex, "ticket 7")
		w.is(failed(v.accounts.Get(occ.AcrossTenants(w.ctx, " "), 1)), occ.ErrInvalid)
		w.says(failed(v.accounts.Update(occ.AcrossTenants(w.ctx, "ticket 7"), 1, w.never)), "actor")
		w.is(failed(v.accounts.Update(operator, 1, set(func(a *account) { a.Owner = "globex" }))), occ.ErrInvalid)
		w.ok(failed(v.Work(operator, func(ctx context.Context, work *occ.Work) error {
			rows, err := v.accounts.In(work).GetMany(ctx, []int64{1, 2})
			for _, a := range rows {
				a.Balance++
			}
			return err
		})))
		for id, ctx := range map[int64]context.Context{1: e.acme, 2: e.globex} {
			for _, reader := range []context.Context{ctx, operator} {
				h, err := v.accounts.History(reader, id, occ.Page{})
				w.equal("the history", w.trail(h, err), "[update 1-2]")
				w.equal("the entry", []string{h.Entries[0].Tenant, h.Entries[0].Reason}, []string{ownTenant(ctx), "across tenants: ticket 7"})
			}
		}

		first, second := w.heldFor(e.acme, v, 1), w.heldFor(e.globex, v, 2)
		w.equal("the reviews", w.reviewIDs(operator, v, occ.ReviewOpen), []string{second, first})
		w.ok(v.Approve(operator, first, occ.Approval{Reviewer: "reviewer", Version: 2}))
		h, err := v.accounts.History(e.acme, 1, occ.Page{})
		w.equal("the history after an approval", w.trail(h, err), "[update 2-3 update 1-2]")
		w.equal("its reason", h.Entries[0].Reason, "large; across tenants: ticket 7")

		w.ok(v.Approve(operator, w.heldFor(operator, v, 3), occ.Approval{Reviewer: "reviewer", Version: 1}))
		h, err = v.accounts.History(e.acme, 3, occ.Page{})
		w.equal("the history of the operator's own proposal", w.trail(h, err), "[update 1-2]")
		w.equal("its reason", h.Entries[0].Reason, "across tenants: ticket 7; large")
	}, "pgx", "libpq", "mysql", "sqlite")
}
