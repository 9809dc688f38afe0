package occ

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
)

// layout is the one Spec.Layout that the dialects know.
const layout = 1

// define checks a table against the database, and adds it to db.
func define[Row, Key, DBTX any](ctx context.Context, db *DB, spec Spec[Row, Key, DBTX], config TableConfig[Row]) (*row.Table, error) {
	t := untyped(spec)
	refuse := func(err error) (*row.Table, error) { return nil, fmt.Errorf("occ: table %s: %w", t.Name, err) }
	switch {
	case spec.Get == nil || spec.Update == nil:
		return refuse(errors.New("its Spec needs a Get and an Update"))
	case spec.Layout != 0 && spec.Layout != layout:
		return refuse(errors.New("another release of occ generated it: run `occ generate` with this one"))
	}
	if err := t.MapColumns(spec.Columns, spec.Key, spec.Version, spec.Writes); err != nil {
		return refuse(err)
	}
	s, err := db.rowSession(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.Describe(ctx, withQueries(ctx, t.Spec, spec))
	if err != nil {
		return nil, err
	}
	place, err := s.Location(ctx, "", "")
	if err != nil {
		return nil, err
	}
	if _, fits := found.Handle.(DBTX); !fits {
		return refuse(errors.New("its queries are for another driver than this DB's: " +
			"sqlc's pgx/v5 code needs postgres.Open, and its database/sql code a *sql.DB"))
	}
	if err := db.checkPrivileges(found.Privileges, !config.NoAudit); err != nil {
		return refuse(err)
	}
	t.Standby = db.traits.Standby
	if err := t.Verify(found); err != nil {
		return refuse(err)
	}
	if err := config.apply(t, db); err != nil {
		return refuse(err)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, other := range db.tables {
		if other.Catalog.ID == found.ID || other.Name == t.Name {
			return refuse(errors.New("this DB already has a definition of it: construct a table once, and share it"))
		}
	}
	switch {
	case found.QueryError != nil:
		return refuse(found.QueryError)
	case spec.Triggers && found.Versioning.Problem != "":
		return refuse(errors.New(found.Versioning.Problem))
	}
	db.tenants.NoteTable(found, place)
	if t.Guarded() {
		db.hasGuards.Store(true)
	}
	db.tables[t.Name] = t
	return t, nil
}

// untyped returns a table whose queries take and give rows of any type.
func untyped[Row, Key, DBTX any](spec Spec[Row, Key, DBTX]) *row.Table {
	t := &row.Table{
		Name:    strings.TrimPrefix(spec.Schema+"."+spec.Name, "."),
		Spec:    driver.Spec{Schema: spec.Schema, Name: spec.Name, Triggers: spec.Triggers},
		RowType: reflect.TypeFor[Row](), KeyType: reflect.TypeFor[Key](),
		Get: func(ctx context.Context, tx, key any) (reflect.Value, error) {
			typed, _ := key.(Key) // it is nil if Key is an interface that holds nothing
			found, err := spec.Get(ctx, tx.(DBTX), typed)
			return reflect.ValueOf(&found).Elem(), err
		},
		Update: func(ctx context.Context, tx any, r reflect.Value) (reflect.Value, error) {
			stored, err := spec.Update(ctx, tx.(DBTX), *pointer[Row](r))
			return reflect.ValueOf(&stored).Elem(), err
		},
	}
	if spec.Delete != nil {
		t.Delete = func(ctx context.Context, tx any, r reflect.Value) error {
			return spec.Delete(ctx, tx.(DBTX), *pointer[Row](r))
		}
	}
	return t
}

// withQueries lets the dialect call a table's generated queries, to see what they send.
func withQueries[Row, Key, DBTX any](ctx context.Context, s driver.Spec, spec Spec[Row, Key, DBTX]) driver.Spec {
	var (
		key  Key
		zero Row
	)
	for verb, query := range []func(DBTX) error{
		driver.Get:    func(tx DBTX) error { _, err := spec.Get(ctx, tx, key); return err },
		driver.Update: func(tx DBTX) error { _, err := spec.Update(ctx, tx, zero); return err },
		driver.Delete: func(tx DBTX) error { return spec.Delete(ctx, tx, zero) },
	} {
		if spec.Layout != 0 && (driver.Verb(verb) != driver.Delete || spec.Delete != nil) {
			s.Queries[verb] = func(handle any) error {
				if tx, fits := handle.(DBTX); fits {
					return query(tx)
				}
				return nil
			}
		}
	}
	return s
}

// apply gives a table its settings.
func (config TableConfig[Row]) apply(t *row.Table, db *DB) (err error) {
	if slices.Contains(config.Rules, nil) || slices.Contains(config.Effects, nil) {
		return errors.New("one of its rules or effects is nil")
	}
	for _, r := range config.Rules {
		compiled, err := r.compile(nil, t)
		if err == nil && compiled.Gate != nil && db.config.OnReview == nil {
			err = errors.New("nobody would be told of the writes that it holds: set Config.OnReview")
		}
		if err != nil {
			return fmt.Errorf("rule %q: %w", compiled.Name, err)
		}
		t.Rules = append(t.Rules, compiled)
	}
	for _, e := range config.Effects {
		compiled, err := e.compile(nil, t)
		if err != nil {
			return err
		}
		t.Effects = append(t.Effects, compiled)
	}
	if config.NoAudit && len(config.AuditValues) > 0 {
		return errors.New("AuditValues has no effect with NoAudit: drop one of them")
	}
	if t.AuditValues, err = t.Indexes(config.AuditValues); err != nil {
		return err
	}
	if config.TenantColumn != "" {
		if t.Tenant, err = t.Index(config.TenantColumn); err != nil {
			return err
		} else if c := t.Columns[t.Tenant]; c.Version || c.JSON || t.IsTimeColumn(t.Tenant) {
			return fmt.Errorf("column %q cannot be its TenantColumn, which must be text, an integer or a UUID", c.Name)
		}
		t.Columns[t.Tenant].Tenant = true
	}
	if t.Ignore, err = t.Indexes(config.Ignore); err != nil {
		return err
	}
	for _, i := range t.Ignore {
		if c := t.Columns[i]; c.Key > 0 || c.Version || i == t.Tenant {
			return fmt.Errorf("column %q is its key, version or tenant, so Ignore must not list it", c.Name)
		}
	}
	// SQLite cannot check a deferred foreign key before the commit, and so not for each call.
	t.Audit, t.SharesCommits = !config.NoAudit, config.ShareCommits && (!db.traits.SingleWriter || !t.Catalog.HasDeferredChecks)
	return nil
}
