package tenancy

import (
	"fmt"
	"maps"
	"reflect"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// A Caller is all that one call needs to know of tenants. Its zero value is a caller with none.
type Caller struct {
	// Scope names the records that the caller writes.
	Scope Scope
	// Inherited are the scopes that its records had before, newest first. It still reads those, and
	// leaves a copy of each new key there, for replicas that do not know of its scope yet.
	Inherited []Scope
	// Operator sees the rows of every tenant, as far as row security lets it.
	Operator bool
	// Settings are the PostgreSQL settings from the service's configuration.
	Settings map[string]string
	// BatchKey is the same for callers that may run each other's queries.
	BatchKey string

	// ownRole, if it is set, takes the place of the role in Settings for occ's own statements.
	ownRole string
	// A hook is the service's own code that prepares a connection for a call's context, for example
	// by setting a role. Occ cannot see what it does.
	//
	// hooked says that the pool is known to have a hook, and knownUnhooked that it is known to have
	// none. mayBeHooked is for a PostgreSQL pool on which a hook cannot be ruled out.
	hooked, knownUnhooked, mayBeHooked bool
	// schemaChosenOutside says that such a hook, or the caller's transaction, may set a search path.
	schemaChosenOutside bool
	// inheritsFormat1Only is for a schema that shares the occ_ tables with others. In format 1 its
	// records were nobody's, but what is stored for nobody since then is not the schema's.
	inheritsFormat1Only bool
}

// Scopes returns the caller's scope, and then those that it inherits.
func (c Caller) Scopes() []Scope { return append([]Scope{c.Scope}, c.Inherited...) }

// inheriting returns the caller in another scope, which inherits from its present ones.
func (c Caller) inheriting(scope Scope) Caller {
	if scope != c.Scope {
		c.Inherited = c.Scopes()
		c.Scope = scope
	}
	return c
}

// MayRead reports whether the caller honours a key, an answer or an audit entry that is stored in
// one of its scopes. Op is the id of the commit that stored it.
func (c Caller) MayRead(scope Scope, op []byte) bool {
	if scope == c.Scope {
		return true
	}
	return string(op) != dbformat.CopyOpID && c.inherits(scope, dbformat.IsFormat1(op))
}

// inherits reports whether a record in one of the caller's inherited scopes may be its own.
func (c Caller) inherits(scope Scope, firstFormat bool) bool {
	return scope != "" || !c.inheritsFormat1Only || firstFormat
}

// RequireTenant refuses a table that needs a tenant, if the caller has none.
func (c Caller) RequireTenant(t *row.Table) error {
	if t.Tenant >= 0 && c.Scope.Tenant() == "" && !c.Operator {
		return failure.Invalid("the rows of %s belong to tenants, and the call names none: use occ.WithTenant", t.Name)
	}
	return nil
}

// Sees reports whether a table's tenant column, if it has one, lets the caller read a row.
func (c Caller) Sees(t *row.Table, r reflect.Value) bool {
	if t.Tenant < 0 || c.Operator {
		return true
	}
	return c.Scope.Tenant() != "" && t.TenantOf(r) == c.Scope.Tenant()
}

// MayHide reports whether a table may have rows that the caller cannot see.
func (c Caller) MayHide(t *row.Table) bool {
	hiddenByColumn := t.Tenant >= 0 && !c.Operator
	return hiddenByColumn || t.Catalog.HasRowSecurity
}

// SettingsHash is stored with a record, so that its author can be known once its row is gone.
func (c Caller) SettingsHash() []byte { return dbformat.Digest(fmt.Sprintf("%q", c.Settings))[:16] }

// OwnSettings returns the settings under which occ sends its own statements.
func (c Caller) OwnSettings() map[string]string {
	if c.ownRole == "" {
		return c.Settings
	}
	settings := maps.Clone(c.Settings)
	settings[roleSetting] = c.ownRole
	return settings
}

// RoleChanges returns the setting to apply before the user's queries run inside a call, and the one
// to apply after. Both are nil if those queries run in the same role as occ's own.
func (c Caller) RoleChanges() (toUsers, toOwn map[string]string) {
	if c.ownRole == "" {
		return nil, nil
	}
	return map[string]string{roleSetting: c.Settings[roleSetting]}, map[string]string{roleSetting: c.ownRole}
}

// SetsSearchPath reports whether the caller's settings choose its schemas.
func (c Caller) SetsSearchPath() bool { return c.Settings[pathSetting] != "" }

// withPath returns the caller with another search path.
func (c Caller) withPath(path string) Caller {
	settings := map[string]string{}
	maps.Copy(settings, c.Settings)
	settings[pathSetting] = path
	c.Settings = settings
	c.BatchKey += "\x00" + path
	return c
}

// SchemaMayVary reports whether the caller may find a table in another schema than its definition did.
func (c Caller) SchemaMayVary(t *row.Table) bool {
	return c.SetsSearchPath() || c.schemaChosenOutside || t.Catalog.NameInOtherSchemas
}

// MayQueueOnHiddenRow reports whether the caller's queue for a key may be that of a row which
// it cannot read. It must then read the row before it waits.
func (c Caller) MayQueueOnHiddenRow(t *row.Table) bool {
	return t.Catalog.HasRowSecurity && c.Scope.Tenant() == ""
}

// BatchSeesSameRows reports whether a row that another caller with the same BatchKey has read may be
// handed to this one.
func (c Caller) BatchSeesSameRows(t *row.Table) bool {
	return !t.Catalog.HasRowSecurity || c.Scope.Tenant() != "" || c.Settings != nil
}

// ConnectionsAreAlike reports whether the caller's connection is known to be the same as that of every
// other caller for whom this is true: no settings and no hook prepare it.
func (c Caller) ConnectionsAreAlike() bool { return c.Settings == nil && c.knownUnhooked }

// AnyCallerFinds reports whether a table's rows are found alike on every caller's connection, so
// that only occ keeps its tenants apart.
func (c Caller) AnyCallerFinds(t *row.Table) bool {
	seemUnprepared := c.Settings == nil && !c.hooked
	return seemUnprepared && t.Tenant >= 0 && !t.Catalog.HasRowSecurity
}

// OnlySettingsDiffer reports whether another caller's connection serves this one too, once this
// one's settings have been applied to it.
func (c Caller) OnlySettingsDiffer() bool { return c.Settings != nil && !c.hooked }
