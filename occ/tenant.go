package occ

import (
	"context"
	"fmt"
	"strings"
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
		Dialect: db.dialect, Traits: db.traits, Reporting: db.reporting, Joined: db.joined, Tx: db.tx,
		Scope: ident.OfTenant(t.tenant), Operator: t.operator,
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
		for name, value := range db.config.Settings(ctx) {
			if s.Settings == nil {
				s.Settings = map[string]string{}
			}
			s.Settings[strings.ToLower(name)] = value
		}
		s.Circle += fmt.Sprintf("\x00%q", s.Settings)
	}
	return s, nil
}

// places remembers where a DB's connections find their tables.
type places struct {
	several atomic.Bool // a table has a namesake, or a schema has shared the occ_ tables
	known   sync.Map    // a driver.Place for each role and search path
	count   atomic.Int64
	marks   sync.Map // for each schema that shares the occ_ tables, the key that the migration left, or nil
}

// session returns the session of a call. With no tenant named, a schema that shares the
// occ_ tables with others is a scope of its own.
func (db *DB) session(ctx context.Context) (session.Session, error) {
	s, err := db.bare(ctx)
	if err == nil {
		err = db.checkSchema(ctx, s)
	}
	tenant := s.Scope
	if err != nil || tenant != "" && !db.config.InheritRecords {
		return s, err
	}
	if s.Scope = ""; s.Traits.Settings {
		s, err = db.places.locate(ctx, s)
	}
	if tenant != "" {
		s = s.Inheriting(tenant)
	}
	return s, err
}

// locate gives a session the scope of its schema, if that has one.
func (p *places) locate(ctx context.Context, s session.Session) (_ session.Session, err error) {
	// Where a hook or the caller may choose the schema, each call has to ask.
	fixed := !s.Joined && !s.Traits.Hooks && (s.Traits.NoHooks || !p.several.Load())
	path := s.Settings["search_path"]
	key := [2]string{s.Settings["role"], path}
	known, _ := p.known.Load(key)
	place, ok := known.(driver.Place)
	if !ok || !fixed {
		if place, err = s.Place(ctx, "", ""); err != nil {
			return s, err
		}
		if place.Shares && path == "" {
			p.several.Store(true)
		}
		first, _, _ := strings.Cut(path, ",") // which may be yet to be made
		if fixed && (path == "" || strings.Trim(first, `" `) == place.Schema) && p.count.Add(1) <= 4096 {
			p.known.Store(key, place)
		}
	}
	if s.Circle += place.Schema; !place.Shares {
		return s, nil
	}
	known, _ = p.marks.Load(place.Schema)
	mark, ok := known.(*driver.Key)
	if !ok {
		name := append([]byte{ident.SchemaKey}, place.Schema...)
		if mark, err = session.Find(ctx, s, func(store driver.Store) (driver.Key, error) { return store.GetKey(ctx, name) }); err != nil {
			return s, err
		}
		p.marks.Store(place.Schema, mark)
	}
	switch {
	case mark == nil:
		s.Scope = ident.OfSchema(place.Schema)
	case mark.Version > 1: // nobody's records may be any of several schemas'
		s = s.Inheriting(ident.OfSchema(place.Schema))
		s.Shares = true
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
