package occ

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/contention"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// WithTenant returns a context whose calls are a tenant's. Their keys, answers, history,
// reviews, turns and leases are apart from every other tenant's, and so are the rows of
// a table with a [TableConfig.TenantColumn]. A tenant is up to 255 bytes, compared
// exactly. The empty one is no tenant.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return tenancy.With(ctx, tenancy.Identity{Tenant: tenant})
}

// TenantFrom returns the tenant that [WithTenant] put on ctx, or "".
func TenantFrom(ctx context.Context) string { return tenancy.From(ctx).Tenant }

// AcrossTenants returns a context for an operator, who has no tenant and sees the rows and
// reviews of all. A write needs an actor, and goes into its row's history with the reason,
// even under [TableConfig.NoAudit]. Row security still holds, for rows and for their records:
// see [IsAcrossTenants].
func AcrossTenants(ctx context.Context, reason string) context.Context {
	return tenancy.With(ctx, tenancy.Identity{Operator: true, Reason: reason})
}

// IsAcrossTenants reports whether ctx is an operator's, so that [Config.Settings] can give it a
// role that sees every tenant's rows. While an operator reads or settles a tenant's review, it is
// still true, and [TenantFrom] gives that tenant.
func IsAcrossTenants(ctx context.Context) bool {
	id := tenancy.From(ctx)
	return id.Operator || id.ByOperator
}

// rowSession returns the session of a call that touches no occ_ table.
func (db *DB) rowSession(ctx context.Context) (session.Session, error) {
	if _, lent := db.tx.(driver.Lent); lent {
		return session.Session{}, errLentTx
	}
	caller, err := db.tenants.Identify(ctx, db.joined)
	s := session.Session{Dialect: db.dialect, Traits: db.traits, Reporting: db.reporting, Joined: db.joined, Tx: db.tx}
	return s.As(caller), err
}

// session returns the session of a call.
func (db *DB) session(ctx context.Context) (session.Session, error) {
	s, err := db.rowSession(ctx)
	if err != nil {
		return s, err
	}
	return db.locate(ctx, s)
}

// querySession is session for a call whose first statement follows at once. In the caller's
// transaction, the schema is then asked for with that statement's savepoint. Unless it fails, the
// caller must defer CloseSavepoint.
func (db *DB) querySession(ctx context.Context) (session.Session, error) {
	s, err := db.rowSession(ctx)
	if err != nil {
		return s, err
	}
	s, err = db.locate(ctx, s.WithSavepoint(new(session.Savepoint)))
	if err != nil {
		s.CloseSavepoint(ctx)
	}
	return s, err
}

// locate makes a bare session ready to use the occ_ tables.
func (db *DB) locate(ctx context.Context, s session.Session) (_ session.Session, err error) {
	if err := db.checkSchema(ctx, s); err != nil {
		return s, err
	}
	s.Caller, err = db.tenants.Locate(ctx, s.Caller, s)
	return s, err
}

// visibility returns the filter that every record passes on its way to a caller.
func (db *DB) visibility(s session.Session) *tenancy.Filter {
	return db.tenants.NewFilter(s.Caller, tenancy.Sources{
		Database: func(c tenancy.Caller) tenancy.Database { return s.As(c) },
		Log:      auditlog.Log{Session: s},
		Table:    db.table,
	})
}

// EraseTenant deletes all that the occ_ tables hold of the tenant on ctx: keys, answers,
// history, reviews, leases and hot rows, and any operator's review that has one of its rows. It works in
// small batches, and counts what it deleted. Stop the tenant's calls first, since a request that
// is sent again afterwards is applied again.
func (db *DB) EraseTenant(ctx context.Context) (total int64, err error) {
	s, err := db.session(ctx)
	if err != nil {
		return 0, err
	}
	if s.Scope.Tenant() == "" {
		return 0, failure.Invalid("EraseTenant needs the tenant on its context: use WithTenant")
	}
	lowKey, highKey := s.Scope.Keys()
	lowName, highName := s.Scope.Names()
	lowActor, highActor := s.Scope.Texts()
	db.contention.Forget(s.Scope)
	total, err = deleteAll(ctx, s,
		func(store driver.Store) (int64, error) {
			return store.EraseReviews(ctx, []byte(s.Scope), s.Scope.Mark())
		},
		func(store driver.Store) (int64, error) { return store.EraseKeys(ctx, lowKey, highKey) },
		func(store driver.Store) (int64, error) { return store.EraseRequests(ctx, lowName, highName) },
		func(store driver.Store) (int64, error) { return store.EraseLeases(ctx, lowName, highName) },
		func(store driver.Store) (int64, error) { return store.EraseEntries(ctx, lowActor, highActor) },
	)
	if err != nil {
		return total, err
	}
	reports, err := deleteAll(ctx, s, contention.EraseQueries(ctx, s.Scope)...)
	total += reports
	if err != nil {
		return total, err
	}
	return total, review.EraseTerms(ctx, s)
}
