package tenancy

import (
	"bytes"
	"context"
	"reflect"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// A Log is the audit log, which tells one row from another that has had its key. Each method reads
// the entries in the scopes of the caller that it is given.
type Log interface {
	// Latest returns a key's newest entries, newest first.
	Latest(ctx context.Context, c Caller, ref row.Ref, limit int) ([]driver.EntrySummary, error)
	// FirstEntry returns the id of the oldest entry, down to a floor, of the row that has a version.
	FirstEntry(ctx context.Context, c Caller, ref row.Ref, version, floor int64) (int64, error)
	// SameRow reports whether two versions are known to be of one row. The first was read at a time.
	SameRow(ctx context.Context, c Caller, ref row.Ref, from, to, readAt int64) (bool, error)
}

// A Filter is the visibility filter of one call. It lets a record through in these cases alone:
//
//   - Its scope shows that the caller can read its row, and no row security applies.
//   - The caller can read its row: that very row, and not a later one with the same key.
//   - Its row has been deleted, and it was written under the caller's own scope and settings.
//
// It remembers what it has asked the database.
type Filter struct {
	caller   Caller
	resolver *Resolver
	sources  Sources
	db       Database

	locations map[string]driver.Location // by table
	rows      map[rowName]*cachedRow
	// bySchema has an operator's filter for each tenant whose review it has come to.
	bySchema map[Scope]*Filter
}

// Sources are what a Filter asks.
type Sources struct {
	// Database returns the database as a caller finds it.
	Database func(Caller) Database
	Log      Log
	// Table finds a definition by its name, or nil.
	Table func(name string) *row.Table
}

type rowName struct{ table, key string }

// A cachedRow is a row as the caller has found it.
type cachedRow struct {
	row.Ref
	current reflect.Value // not valid if there is no row, or it is hidden
	// readEarly says that it was read before the records that are being filtered.
	readEarly bool
	// firstEntry is what Log.FirstEntry gave for floor, or 0.
	firstEntry, floor int64
}

func (r *cachedRow) version() int64 { return r.Table.Version(r.current) }

// NewFilter returns a filter for a caller.
func (r *Resolver) NewFilter(c Caller, sources Sources) *Filter {
	return &Filter{
		caller: c, resolver: r, sources: sources, db: sources.Database(c),
		locations: map[string]driver.Location{}, rows: map[rowName]*cachedRow{}, bySchema: map[Scope]*Filter{},
	}
}

// inSchemaOf returns the filter for an operator's look at a tenant's rows. If that tenant has a
// search path of its own, they are found by it, and with all of the operator's other settings.
func (f *Filter) inSchemaOf(ctx context.Context, owner Scope) (*Filter, error) {
	if known := f.bySchema[owner]; known != nil {
		return known, nil
	}
	asTenant, changed := ActFor(ctx, owner)
	if !changed {
		return f, nil
	}
	tenant, err := f.resolver.Identify(asTenant, false)
	if err != nil {
		return nil, err
	}
	f.bySchema[owner] = f
	path := tenant.Settings[pathSetting]
	if path != "" && path != f.caller.Settings[pathSetting] {
		f.bySchema[owner] = f.resolver.NewFilter(f.caller.withPath(path), f.sources)
	}
	return f.bySchema[owner], nil
}

// Remember spares the filter the read of a row that the caller has just made.
func (f *Filter) Remember(ref row.Ref, current reflect.Value) {
	f.rows[rowName{ref.Table.Name, ref.Text}] = &cachedRow{Ref: ref, current: current, readEarly: true}
}

// A record is something that is stored about a row.
type record struct {
	rowName
	encodedKey   []byte // may be nil
	settingsHash []byte // may be nil
	inherited    bool
	// owner has the audit entries of the row.
	owner Caller
	// isOf reports whether the record is about the row that now has its key.
	isOf func(*cachedRow) (bool, error)
}

// shows reports whether the caller may see a record. It applies the cases that [Filter] lists, and
// reads the record's row only if the first of them does not hold.
func (f *Filter) shows(ctx context.Context, r record) (bool, error) {
	t := f.sources.Table(r.table)
	inOwnScope := f.scopeVouchesFor(t, r.inherited)
	location, err := f.locationOf(ctx, r.table)
	switch {
	case err != nil:
		return false, err
	case location.TableMissing && f.isDefinedSecured(r.table): // so its row security cannot be asked
		return false, nil
	case inOwnScope && !location.RowSecurityApplies:
		return true, nil
	case t == nil:
		return false, nil
	}

	found, err := f.find(ctx, t, r)
	if found == nil {
		return false, err
	}
	isOwn := inOwnScope && f.isOwn(r.settingsHash)
	switch {
	case found.current.IsValid() && isOwn:
		return true, nil
	case found.current.IsValid():
		return r.isOf(found)
	case isOwn: // unless the row has been deleted, it has passed to somebody else
		last, err := f.sources.Log.Latest(ctx, r.owner, found.Ref, 1)
		return len(last) == 1 && last[0].Operation == string(row.Delete), err
	}
	return false, nil
}

// scopeVouchesFor reports whether a record in the caller's scopes is known to be about a row that the
// table's tenant column, if any, lets it read. The table may be nil.
func (f *Filter) scopeVouchesFor(t *row.Table, inherited bool) bool {
	switch {
	case f.caller.Operator:
		return true
	case f.caller.Scope.Tenant() != "":
		return !inherited
	}
	return t == nil || t.Tenant < 0
}

// isOwn reports whether a record was written under the settings that decide what the caller sees.
// Where there are none, or a hook may add its own, equal settings do not make equal readers.
func (f *Filter) isOwn(settingsHash []byte) bool {
	return f.caller.OnlySettingsDiffer() && bytes.Equal(settingsHash, f.caller.SettingsHash())
}

// locationOf says whether the caller finds a table, and whether row security applies to it there.
func (f *Filter) locationOf(ctx context.Context, table string) (driver.Location, error) {
	if location, known := f.locations[table]; known {
		return location, nil
	}
	schema, name := f.splitName(table)
	location, err := f.db.Location(ctx, schema, name)
	if err == nil {
		f.locations[table] = location
	}
	return location, err
}

// splitName returns the schema, which may be empty, and the name of a table as a record has it.
func (f *Filter) splitName(table string) (schema, name string) {
	if t := f.sources.Table(table); t != nil {
		return t.Spec.Schema, t.Spec.Name
	}
	if schema, name, qualified := strings.Cut(table, "."); qualified {
		return schema, name
	}
	return "", table
}

// find returns what now has a record's key. It is nil if the key cannot be made out.
func (f *Filter) find(ctx context.Context, t *row.Table, r record) (*cachedRow, error) {
	if found := f.rows[r.rowName]; found != nil {
		return found, nil
	}
	ref, ok := t.RefOfRecord(r.encodedKey, r.key)
	if !ok {
		return nil, nil
	}
	found := &cachedRow{Ref: ref}
	if err := f.read(ctx, found); err != nil {
		return nil, err
	}
	f.rows[r.rowName] = found
	return found, nil
}

func (f *Filter) read(ctx context.Context, r *cachedRow) error {
	current, err := f.db.Get(ctx, r.Ref, driver.Statement{})
	*r = cachedRow{Ref: r.Ref, current: current}
	return err
}

// CheckReplay refuses to answer from a key that may be another tenant's: one that is stored with no
// tenant, where row security keeps callers apart on one of some tables.
func (f *Filter) CheckReplay(ctx context.Context, tables ...string) error {
	if f.caller.Scope.Tenant() != "" || f.caller.Operator {
		return nil
	}
	for _, name := range tables {
		if !f.sources.Table(name).Catalog.HasRowSecurity {
			continue
		}
		location, err := f.locationOf(ctx, name)
		if err != nil {
			return err
		}
		if location.RowSecurityApplies {
			return failure.Invalid("this idempotency key has been used, and under the row security of %s occ cannot tell "+
				"whether by the same tenant: name the tenant with occ.WithTenant", name)
		}
	}
	return nil
}
