package occ

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/session"
)

type tenantKey struct{}

// A tenancy is for whom a context acts: a tenant, or an operator with a reason, or nobody.
type tenancy struct {
	tenant   string
	operator bool
	reason   string
}

func tenancyOf(ctx context.Context) tenancy {
	t, _ := ctx.Value(tenantKey{}).(tenancy)
	return t
}

// WithTenant returns a context whose calls are a tenant's. Their keys, answers, history,
// reviews, turns and leases are apart from every other tenant's, and so are the rows of
// a table with a [TableConfig.TenantColumn]. A tenant is up to 255 bytes, compared
// exactly. The empty one is no tenant.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenancy{tenant: tenant})
}

// TenantFrom returns the tenant that [WithTenant] put on ctx, or "".
func TenantFrom(ctx context.Context) string { return tenancyOf(ctx).tenant }

// AcrossTenants returns a context for an operator, who has no tenant and sees the rows and
// reviews of all. A write needs an actor, and goes into its row's history with the reason,
// even under [TableConfig.NoAudit]. Row security still holds.
func AcrossTenants(ctx context.Context, reason string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenancy{operator: true, reason: reason})
}

// bare returns the session of a call that touches no occ_ table.
func (db *DB) bare(ctx context.Context) (session.Session, error) {
	t := tenancyOf(ctx)
	s := session.Session{
		Dialect: db.dialect, Traits: db.traits, Joined: db.joined, Tx: db.tx,
		Scope: ident.OfTenant(t.tenant), Operator: t.operator, Inherits: db.config.InheritRecords && t.tenant != "",
	}
	switch {
	case len(t.tenant) > 255:
		return s, failure.Invalid("a tenant is at most 255 bytes long")
	case t.operator && ident.Blank(t.reason):
		return s, failure.Invalid("AcrossTenants needs a reason, for the audit trail")
	}
	if s.Circle = string(s.Scope); t.operator {
		s.Circle = "operator"
	}
	if db.config.Settings != nil {
		s.Settings = db.config.Settings(ctx)
		s.Circle += fmt.Sprintf("\x00%q", s.Settings)
	}
	return s, nil
}

// places remembers where a DB's connections find their tables.
type places struct {
	namesakes atomic.Bool // some table has one in another schema
	known     sync.Map    // a driver.Place for each role and search path
	count     atomic.Int64
}

// session returns the session of a call. With no tenant named, a schema that shares the
// occ_ tables with others is a scope of its own.
func (db *DB) session(ctx context.Context) (session.Session, error) {
	s, err := db.bare(ctx)
	if err == nil {
		err = db.checkSchema(ctx, s)
	}
	if err != nil || s.Scope != "" || !s.Traits.Settings {
		return s, err
	}
	// Where a hook or the caller may choose the schema, each call has to ask.
	fixed := !s.Traits.Hooks && !(db.places.namesakes.Load() && (s.Joined || !s.Traits.NoHooks))
	key := [2]string{s.Settings["role"], s.Settings["search_path"]}
	known, _ := db.places.known.Load(key)
	place, ok := known.(driver.Place)
	if !ok || !fixed {
		if place, err = s.Place(ctx, "", ""); err != nil {
			return s, err
		}
		if fixed && !s.Joined && db.places.count.Add(1) <= 4096 {
			db.places.known.Store(key, place)
		}
	}
	if s.Circle += place.Schema; place.Shares {
		s.Scope = ident.OfSchema(place.Schema)
	}
	return s, nil
}

// EraseTenant deletes all that the occ_ tables hold of the tenant on ctx: keys, answers,
// history, reviews and leases. It works in small batches, and counts what it deleted. Stop the
// tenant's calls first, since a request that is sent again afterwards is applied again.
func (db *DB) EraseTenant(ctx context.Context) (total int64, err error) {
	s, err := db.session(ctx)
	if err != nil {
		return 0, err
	} else if s.Scope.Tenant() == "" {
		return 0, failure.Invalid("EraseTenant needs the tenant on its context: use WithTenant")
	}
	lowKey, highKey := s.Scope.Keys()
	lowName, highName := s.Scope.Names()
	lowActor, highActor := s.Scope.Texts()
	return deleteAll(ctx, s,
		func(store driver.Store) (int64, error) { return store.EraseReviews(ctx, []byte(s.Scope)) },
		func(store driver.Store) (int64, error) { return store.EraseKeys(ctx, lowKey, highKey) },
		func(store driver.Store) (int64, error) { return store.EraseRequests(ctx, lowName, highName) },
		func(store driver.Store) (int64, error) { return store.EraseLeases(ctx, lowName, highName) },
		func(store driver.Store) (int64, error) { return store.EraseEntries(ctx, lowActor, highActor) },
	)
}
