package tenancy

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// The settings that occ itself looks at.
const (
	roleSetting = "role"
	pathSetting = "search_path"
	// ownRoleSetting is not PostgreSQL's. It names the role for occ's own statements.
	ownRoleSetting = "occ.role"
)

// maxKnownLocations bounds the memory of a service with very many roles or search paths.
const maxKnownLocations = 4096

// A Database is the database as one caller finds it.
type Database interface {
	// Get reads a row. No row is no error.
	Get(ctx context.Context, ref row.Ref, how driver.Statement) (reflect.Value, error)
	// Location says where a table is found. Its name may be empty.
	Location(ctx context.Context, schema, name string) (driver.Location, error)
	// FindKey returns a row of occ_keys, or nil.
	FindKey(ctx context.Context, name []byte) (*driver.Key, error)
}

// A Resolver finds the Caller of each call on one DB.
type Resolver struct {
	// Settings and InheritRecords are those of the DB's configuration. Settings may be nil.
	Settings       func(context.Context) map[string]string
	InheritRecords bool
	Traits         driver.Traits

	// severalSchemas is set once a table's name has been found in two schemas, or a schema that
	// shares the occ_ tables with others.
	severalSchemas atomic.Bool
	locations      sync.Map // a driver.Location for each role and search path
	locationCount  atomic.Int64
	schemaMarks    sync.Map // for each schema that shares the occ_ tables, the *driver.Key that the migration left
}

// Identify returns the caller of a context, without asking the database. That is enough to read
// rows. To use the occ_ tables, it must go through Locate. Joined says that the call runs in the
// caller's own transaction.
func (r *Resolver) Identify(ctx context.Context, joined bool) (Caller, error) {
	id := From(ctx)
	if err := id.validate(); err != nil {
		return Caller{}, err
	}
	c := Caller{
		Scope:               OfTenant(id.Tenant),
		Operator:            id.Operator,
		BatchKey:            string(OfTenant(id.Tenant)),
		hooked:              r.Traits.Hooks,
		knownUnhooked:       r.Traits.NoHooks,
		mayBeHooked:         r.Traits.Settings && !r.Traits.NoHooks,
		schemaChosenOutside: r.Traits.Settings && (joined || r.Traits.Hooks),
	}
	if c.Operator {
		c.BatchKey = "operator"
	}
	if r.Settings == nil {
		return c, nil
	}
	for name, value := range r.Settings(ctx) {
		if c.Settings == nil {
			c.Settings = map[string]string{}
		}
		c.Settings[strings.ToLower(name)] = value
	}
	c.BatchKey += fmt.Sprintf("\x00%q", c.Settings)

	c.ownRole = c.Settings[ownRoleSetting]
	delete(c.Settings, ownRoleSetting)
	if c.ownRole != "" && c.Settings[roleSetting] == "" {
		return Caller{}, failure.Invalid("Config.Settings gives %q without %q: name the role for your own queries too", ownRoleSetting, roleSetting)
	}
	return c, nil
}

// NoteTable tells the resolver of a table that is being defined, and of where that happens.
func (r *Resolver) NoteTable(t driver.Table, location driver.Location) {
	if t.NameInOtherSchemas || location.SharesOwnTables {
		r.severalSchemas.Store(true)
	}
}

// Locate gives a caller from Identify its scopes. With no tenant named, a schema that shares the
// occ_ tables with others is a scope of its own. Under InheritRecords, a tenant inherits the scope
// that it would have had without its name.
func (r *Resolver) Locate(ctx context.Context, c Caller, db Database) (Caller, error) {
	tenant := c.Scope
	if tenant != "" && !r.InheritRecords {
		return c, nil
	}
	c.Scope = ""
	if r.Traits.Settings {
		var err error
		c, err = r.inSchema(ctx, c, db)
		if err != nil {
			return c, err
		}
	}
	if tenant != "" {
		c = c.inheriting(tenant)
	}
	return c, nil
}

// inSchema gives a caller the scope of its schema, if that shares the occ_ tables with other schemas.
//
// Format 1 stored the records of all such schemas under no scope. The migration to format 2 left a mark
// for each schema that it found, with Version 1 if no two schemas had an audited table of the same name,
// and otherwise 2. With 1, the old records cannot be mixed up, so the schema goes on under no scope.
func (r *Resolver) inSchema(ctx context.Context, c Caller, db Database) (Caller, error) {
	location, err := r.locationOf(ctx, c, db)
	if err != nil {
		return c, err
	}
	c.BatchKey += location.Schema
	if !location.SharesOwnTables {
		return c, nil
	}
	mark, err := r.markOf(ctx, location.Schema, db)
	switch {
	case err != nil:
		return c, err
	case mark == nil: // the schema was made after the migration, so it has no older records
		c.Scope = OfSchema(location.Schema)
	case mark.Version > 1: // a record under no scope may be any of those schemas'
		c = c.inheriting(OfSchema(location.Schema))
		c.inheritsFormat1Only = true
	}
	return c, nil
}

// locationOf asks where the caller finds its tables, unless that follows from its settings.
func (r *Resolver) locationOf(ctx context.Context, c Caller, db Database) (driver.Location, error) {
	mayHaveHiddenHook := c.mayBeHooked && r.severalSchemas.Load()
	followsFromSettings := !c.schemaChosenOutside && !mayHaveHiddenHook

	path := c.Settings[pathSetting]
	key := [3]string{c.Settings[roleSetting], c.ownRole, path}
	known, ok := r.locations.Load(key)
	if ok && followsFromSettings {
		return known.(driver.Location), nil
	}
	location, err := db.Location(ctx, "", "")
	if err != nil {
		return location, err
	}
	if location.SharesOwnTables && path == "" {
		r.severalSchemas.Store(true)
	}
	first, _, _ := strings.Cut(path, ",")
	// If the first schema on the path is missing, it may yet be made, and the answer would then change.
	firstExists := path == "" || strings.Trim(first, `" `) == location.Schema
	if followsFromSettings && firstExists && r.locationCount.Add(1) <= maxKnownLocations {
		r.locations.Store(key, location)
	}
	return location, nil
}

// markOf returns the key that the migration to format 2 left for a schema, or nil.
func (r *Resolver) markOf(ctx context.Context, schema string, db Database) (*driver.Key, error) {
	if known, ok := r.schemaMarks.Load(schema); ok {
		return known.(*driver.Key), nil
	}
	mark, err := db.FindKey(ctx, append([]byte{dbformat.SchemaKey}, schema...))
	if err == nil {
		r.schemaMarks.Store(schema, mark)
	}
	return mark, err
}
