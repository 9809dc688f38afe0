package conformance

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A limitedUser is a database user with only the privileges that a test gives it.
type limitedUser struct {
	*world
	account string // as GRANT names it
	url     string
}

func (w *world) newLimitedUser() limitedUser {
	w.Helper()
	address, err := url.Parse(w.url)
	w.ok(err)
	name := "occ_test_" + strings.ToLower(rand.Text()[:12])
	address.User = url.User(name)
	u := limitedUser{world: w, account: name, url: address.String()}
	if w.on(dburl.Postgres) {
		w.sql("CREATE ROLE " + name + " LOGIN")
		w.Cleanup(func() { w.sql("DROP OWNED BY "+name, "DROP ROLE "+name) })
		return u
	}
	u.account += "@'127.0.0.1'"
	w.sql("CREATE USER " + u.account)
	w.Cleanup(func() { w.sql("DROP USER " + u.account) })
	return u
}

func (u limitedUser) grant(privileges string, tables ...string) {
	u.Helper()
	for _, table := range tables {
		u.sql("GRANT " + privileges + " ON " + table + " TO " + u.account)
	}
}

func (u limitedUser) start(config occ.Config) (*occ.Table[account, int64, any], error) {
	db := u.connect(setup{url: u.url, config: config}).DB
	return occ.NewTable(u.ctx, db, u.accountSpec(), occ.TableConfig[account]{})
}

// startsAfterAdvice runs each GRANT that a refusal names, until the table opens. It returns how many.
func (u limitedUser) startsAfterAdvice(config occ.Config) (table *occ.Table[account, int64, any], grants int) {
	u.Helper()
	for range 3 {
		table, err := u.start(config)
		if err == nil {
			return table, grants
		}
		u.says(err, "GRANT ")
		_, advice, _ := strings.Cut(err.Error(), "GRANT ")
		statements := strings.Split("GRANT "+advice, "; ")
		u.sql(statements...)
		grants += len(statements)
	}
	u.Fatal("the advice does not help")
	return nil, 0
}

const allRows = "SELECT, INSERT, UPDATE, DELETE"

var occTables = []string{
	"occ_schema", "occ_migrations", "occ_keys", "occ_audit", "occ_reviews", "occ_review_index",
	"occ_turns", "occ_requests", "occ_leases", "occ_contention",
}

// grantingTargets have users of their own. PgBouncer knows only one.
var grantingTargets = []string{"pgx", "libpq", "mysql"}

func TestAUserWhoMayUpdateAColumnButNotTheVersionIsRefusedWithTheGrant(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.open(setup{})
		u := w.newLimitedUser()
		u.grant(allRows, occTables...)
		u.grant("SELECT, UPDATE (balance)", "accounts")
		w.says(failed(u.start(occ.Config{})), "accounts", "GRANT UPDATE (", "version")

		accounts, grants := u.startsAfterAdvice(occ.Config{})
		w.equal("the grants", grants, 1)
		result, err := accounts.Update(w.ctx, 1, w.losing(1, add(1)))
		w.ok(err)
		w.equal("the balance", result.Row.Balance, 102)
	}, grantingTargets...)
}

func TestAUserWhoMayReadOnlySomeColumnsIsRefusedWithTheGrant(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.open(setup{})
		u := w.newLimitedUser()
		u.grant(allRows, occTables...)
		u.grant("SELECT (id, balance)", "accounts")
		w.says(failed(u.start(occ.Config{})), "GRANT SELECT")

		accounts, _ := u.startsAfterAdvice(occ.Config{})
		w.ok(failed(accounts.Get(w.ctx, 1)))
	}, grantingTargets...)
}

func TestAWriterWithoutTheOccTablesIsRefusedWithTheGrants(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.open(setup{})
		u := w.newLimitedUser()
		u.grant(allRows, "accounts")
		w.says(failed(u.start(occ.Config{})), "occ_keys", "occ_audit")

		accounts, _ := u.startsAfterAdvice(occ.Config{})
		w.ok(failed(accounts.Update(w.ctx, 1, w.losing(2, add(1)), occ.Idempotent("k", nil))))
		w.ok(failed(accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
			return 9, exec(ctx, tx, "INSERT INTO accounts (id, name) VALUES (9, 'nine')")
		})))

		// Reviews need two more.
		_, grants := u.startsAfterAdvice(occ.Config{OnReview: func(context.Context, occ.Review) {}})
		w.equal("the grants", grants, 2)
	}, grantingTargets...)
}

func TestAUserWhoOnlyReadsOrMayNotDeleteStarts(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.open(setup{})
		u := w.newLimitedUser()
		u.grant("SELECT", "accounts")
		accounts, err := u.start(occ.Config{})
		w.ok(err)
		w.ok(failed(accounts.Get(w.ctx, 1)))

		u.grant("UPDATE", "accounts")
		u.grant("SELECT, INSERT", occTables...)
		u.grant("UPDATE, DELETE", "occ_turns", "occ_keys")
		accounts, err = u.start(occ.Config{})
		w.ok(err)
		w.ok(failed(accounts.Update(w.ctx, 1, add(1))))
	}, grantingTargets...)
}

func TestARoleWithNoPrivilegeStartsOnlyIfSettingsCanChooseAnother(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.open(setup{})
		u := w.newLimitedUser()
		w.says(failed(u.start(occ.Config{})), "GRANT SELECT")
		w.ok(failed(u.start(occ.Config{Settings: func(context.Context) map[string]string { return nil }})))
	}, "pgx")
}
