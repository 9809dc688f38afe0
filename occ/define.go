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

	// Check the Spec against its Go types.
	switch {
	case spec.Get == nil || spec.Update == nil:
		return refuse(errors.New("its Spec needs a Get and an Update"))
	case spec.Layout != 0 && spec.Layout != layout:
		return refuse(errors.New("another release of occ generated it: run `occ generate` with this one"))
	}
	if err := t.MapColumns(spec.Columns, spec.Key, spec.Version, spec.Writes); err != nil {
		return refuse(err)
	}

	// Read the catalog.
	s, err := db.rowSession(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.Describe(ctx, withQueries(ctx, t.Spec, spec))
	if err != nil {
		return nil, err
	}
	location, err := s.Location(ctx, "", "")
	if err != nil {
		return nil, err
	}

	// Check the Spec and the configuration against that.
	if _, fits := found.Handle.(DBTX); !fits {
		return refuse(errors.New("its queries are for another driver than this DB's: " +
			"sqlc's pgx/v5 code needs postgres.Open, and its database/sql code a *sql.DB"))
	}
	if err := db.checkPrivileges(found.Privileges, !config.NoAudit); err != nil {
		return refuse(err)
	}
	if err := checkOwnTablesArePrivate(found.Privileges); err != nil {
		return refuse(err)
	}
	t.Standby = db.traits.Standby
	if err := t.Verify(found); err != nil {
		return refuse(err)
	}
	if err := config.apply(t, db); err != nil {
		return refuse(err)
	}
	if err := db.checkRecordsAreInReach(ctx, s, t, location); err != nil {
		return refuse(err)
	}
	if err := db.addTable(t, found, location); err != nil {
		return refuse(err)
	}
	return t, nil
}

// addTable makes the last checks of a table, and adds it to db.
func (db *DB) addTable(t *row.Table, found driver.Table, location driver.Location) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, other := range db.tables {
		if other.Catalog.ID == found.ID || other.Name == t.Name {
			return errors.New("this DB already has a definition of it: construct a table once, and share it")
		}
	}
	switch {
	case found.QueryError != nil:
		return found.QueryError
	case t.Spec.Triggers && found.Versioning.Problem != "":
		return errors.New(found.Versioning.Problem)
	}
	db.tenants.NoteTable(found, location)
	if t.Guarded() {
		db.hasGuards.Store(true)
	}
	db.tables[t.Name] = t
	return nil
}

// untyped returns a table whose queries take and give rows of any type.
func untyped[Row, Key, DBTX any](spec Spec[Row, Key, DBTX]) *row.Table {
	t := &row.Table{
		Name:    strings.TrimPrefix(spec.Schema+"."+spec.Name, "."),
		Spec:    driver.Spec{Schema: spec.Schema, Name: spec.Name, Triggers: spec.Triggers},
		RowType: reflect.TypeFor[Row](),
		KeyType: reflect.TypeFor[Key](),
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

// withQueries adds to s a way to call each of a table's generated queries with zero arguments. The
// dialect calls them on a DBTX that only records, to learn their SQL.
func withQueries[Row, Key, DBTX any](ctx context.Context, s driver.Spec, spec Spec[Row, Key, DBTX]) driver.Spec {
	if spec.Layout == 0 { // queries that are wired by hand may do anything
		return s
	}
	add := func(verb driver.Verb, query func(DBTX) error) {
		s.Queries[verb] = func(handle any) error {
			tx, fits := handle.(DBTX)
			if !fits { // define reports that
				return nil
			}
			return query(tx)
		}
	}
	var (
		zeroKey Key
		zeroRow Row
	)
	add(driver.Get, func(tx DBTX) error {
		_, err := spec.Get(ctx, tx, zeroKey)
		return err
	})
	add(driver.Update, func(tx DBTX) error {
		_, err := spec.Update(ctx, tx, zeroRow)
		return err
	})
	if spec.Delete != nil {
		add(driver.Delete, func(tx DBTX) error { return spec.Delete(ctx, tx, zeroRow) })
	}
	return s
}

// apply checks the configuration, and gives it to a table.
func (config TableConfig[Row]) apply(t *row.Table, db *DB) error {
	if err := config.compileRulesAndEffects(t, db); err != nil {
		return err
	}
	if err := config.applyAudit(t); err != nil {
		return err
	}
	if err := config.applyTenantColumn(t); err != nil {
		return err
	}
	if err := config.applyIgnore(t); err != nil {
		return err
	}
	// SQLite checks a deferred foreign key only at the commit, so one call could fail a whole group.
	checksOnlyAtCommit := db.traits.SingleWriter && t.Catalog.HasDeferredChecks
	t.SharesCommits = config.ShareCommits && !checksOnlyAtCommit
	return nil
}

func (config TableConfig[Row]) compileRulesAndEffects(t *row.Table, db *DB) error {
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
		for _, warning := range compiled.Warnings {
			db.config.Logger.Warn("occ: a rule does not fit its table", "table", t.Name, "rule", compiled.Name, "problem", warning)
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
	return nil
}

func (config TableConfig[Row]) applyAudit(t *row.Table) (err error) {
	if config.NoAudit && len(config.AuditValues) > 0 {
		return errors.New("AuditValues has no effect with NoAudit: drop one of them")
	}
	if config.NoAudit && config.Revertible {
		return errors.New("NoAudit turns off the audit trail, in which Revertible keeps its values: drop one of them")
	}
	t.Audit = !config.NoAudit
	t.Revertible = config.Revertible
	t.AuditValues, err = t.Indexes(config.AuditValues)
	return err
}

func (config TableConfig[Row]) applyTenantColumn(t *row.Table) error {
	if config.TenantColumn == "" {
		return nil
	}
	i, err := t.Index(config.TenantColumn)
	if err != nil {
		return err
	}
	c := &t.Columns[i]
	if c.Version || c.JSON || t.IsTimeColumn(i) {
		return fmt.Errorf("column %q cannot be its TenantColumn, which must be text, an integer or a UUID", c.Name)
	}
	t.Tenant = i
	c.Tenant = true
	return nil
}

func (config TableConfig[Row]) applyIgnore(t *row.Table) error {
	ignored, err := t.Indexes(config.Ignore)
	if err != nil {
		return err
	}
	for _, i := range ignored {
		c := t.Columns[i]
		if c.Key > 0 || c.Version || c.Tenant {
			return fmt.Errorf("column %q is its key, version or tenant, so Ignore must not list it", c.Name)
		}
	}
	t.Ignore = ignored
	return nil
}
