package occ

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/value"
)

// layout is the one Spec.Layout that the dialects know.
const layout = 1

// A table is a Table's definition, without its types. Columns go by their index,
// which is also that of their field.
type table struct {
	name, id string
	rowType  reflect.Type
	keyType  reflect.Type
	columns  []Column
	key      []int
	version  int
	writes   []int // in the order of the update's assignments
	deep     []int // the columns that assignment does not copy

	generated bool // its queries can be altered
	returning bool // its update returns the row as stored
	recording bool // and can store a key and an audit entry too

	get    func(ctx context.Context, tx, key any) (reflect.Value, error)
	update func(ctx context.Context, tx any, row reflect.Value) (reflect.Value, error)
	remove func(ctx context.Context, tx any, row reflect.Value) error // may be nil

	rules       []rule
	guarded     bool // some rule has a guard
	audit       bool
	auditValues []int
}

func define[Row, Key, DBTX any](ctx context.Context, db *DB, spec Spec[Row, Key, DBTX], config TableConfig[Row]) (*table, error) {
	t := &table{
		name:    strings.TrimPrefix(spec.Schema+"."+spec.Name, "."),
		rowType: reflect.TypeFor[Row](), keyType: reflect.TypeFor[Key](),
		generated: spec.Layout != 0,
		audit:     !config.NoAudit,
		get: func(ctx context.Context, tx, key any) (reflect.Value, error) {
			typed, _ := key.(Key) // it is nil if Key is an interface that holds nothing
			row, err := spec.Get(ctx, tx.(DBTX), typed)
			return reflect.ValueOf(&row).Elem(), err
		},
		update: func(ctx context.Context, tx any, row reflect.Value) (reflect.Value, error) {
			stored, err := spec.Update(ctx, tx.(DBTX), *pointer[Row](row))
			return reflect.ValueOf(&stored).Elem(), err
		},
	}
	if spec.Delete != nil {
		t.remove = func(ctx context.Context, tx any, row reflect.Value) error {
			return spec.Delete(ctx, tx.(DBTX), *pointer[Row](row))
		}
	}

	var (
		found  driver.Table
		watch  driver.Watch
		handle any
	)
	err := db.persist(ctx, func() (err error) {
		if found, err = db.dialect.Describe(ctx, spec.Schema, spec.Name); err != nil {
			return db.explain(ctx, err)
		}
		if watch, err = db.dialect.Watch(ctx, spec.Schema, spec.Name, spec.Key, spec.Version); err != nil {
			return db.explain(ctx, err)
		}
		return db.run(ctx, driver.Read, func(c driver.Conn) error {
			handle = c.Handle(driver.Statement{})
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	switch _, fits := handle.(DBTX); {
	case !fits:
		err = errors.New("its queries are for another driver than this DB's: " +
			"sqlc's pgx/v5 code needs postgres.Open, and its database/sql code a *sql.DB")
	case spec.Get == nil || spec.Update == nil:
		err = errors.New("its Spec needs a Get and an Update")
	case t.generated && spec.Layout != layout:
		err = errors.New("another release of occ generated it: run `occ generate` with this one")
	default:
		err = t.mapColumns(spec.Columns, spec.Key, spec.Version, spec.Writes)
	}
	if err == nil {
		err = t.verify(found)
	}
	if err == nil && spec.Triggers && watch.Gap != "" {
		err = errors.New(watch.Gap)
	}
	if err == nil {
		err = configure(t, config, handle)
	}
	if err == nil {
		err = db.register(t)
	}
	if err != nil {
		return nil, fmt.Errorf("occ: table %s: %w", t.name, err)
	}
	return t, nil
}

// mapColumns pairs the Spec's names with the row's fields.
func (t *table) mapColumns(columns, key []string, version string, writes []string) (err error) {
	if t.rowType.Kind() != reflect.Struct || t.rowType.NumField() != len(columns) {
		return fmt.Errorf("%s does not have one field for each of the %d columns that occ knows: "+
			"run `occ generate`, or bring a hand-written Spec up to date", t.rowType, len(columns))
	}
	for i, name := range columns {
		t.columns = append(t.columns, Column{Name: name})
		field := t.rowType.Field(i)
		if !field.IsExported() {
			return fmt.Errorf("field %s of %s is not exported", field.Name, t.rowType)
		}
		if !value.Flat(field.Type) {
			t.deep = append(t.deep, i)
		}
	}
	if t.version, err = t.index(version); err != nil {
		return err
	}
	if v := reflect.Zero(t.rowType).Field(t.version); !v.CanInt() && !v.CanUint() {
		return fmt.Errorf("its version has the Go type %s: make the column an integer that is NOT NULL", v.Type())
	}
	t.columns[t.version].Version = true

	if t.key, err = t.indexes(key); err != nil {
		return err
	}
	parts := []reflect.Type{t.keyType}
	if len(key) > 1 && t.keyType.Kind() == reflect.Struct {
		parts = nil
		for field := range t.keyType.Fields() {
			if field.IsExported() {
				parts = append(parts, field.Type)
			}
		}
	}
	if !slices.EqualFunc(t.key, parts, func(i int, part reflect.Type) bool { return t.rowType.Field(i).Type == part }) {
		return fmt.Errorf("the type %s does not match the fields of its key %q", t.keyType, key)
	}
	for place, i := range t.key {
		t.columns[i].Key = place + 1
	}

	if t.writes, err = t.indexes(writes); err != nil {
		return err
	}
	for _, i := range t.writes {
		c := &t.columns[i]
		if c.Writable = true; c.Version || c.Key > 0 {
			return fmt.Errorf("column %q is its key or version, so Spec.Writes must not list it", c.Name)
		}
	}
	return nil
}

// verify checks what safety rests on against the catalog.
func (t *table) verify(found driver.Table) error {
	if len(found.Columns) == 0 {
		return errors.New("the database has no such table: apply your migrations first")
	}
	if !found.Rollback {
		return errors.New("its storage engine cannot roll back: run ALTER TABLE … ENGINE = InnoDB")
	}
	var key []string
	for i := range t.columns {
		c := &t.columns[i]
		// sqlc folds the case of names that only PostgreSQL tells apart.
		at := slices.IndexFunc(found.Columns, func(f driver.Column) bool { return f.Name == c.Name })
		if at < 0 {
			at = slices.IndexFunc(found.Columns, func(f driver.Column) bool { return strings.EqualFold(f.Name, c.Name) })
		}
		if at < 0 {
			return fmt.Errorf("the database has no column %q: apply your migrations, the one from `occ adopt` too", c.Name)
		}
		f := found.Columns[at]
		switch c.JSON, c.Nullable = f.JSON, f.Nullable; {
		case c.Version && f.Nullable:
			return fmt.Errorf("its version column %q can be NULL: make it NOT NULL", c.Name)
		case c.Writable && f.Generated:
			return fmt.Errorf("the database computes column %q, so it cannot be written: "+
				"list it under `generated` in occ.yaml and run `occ generate`", c.Name)
		case c.Key > 0:
			key = append(key, f.Name)
		}
	}
	outside := func(name string) bool { return !slices.Contains(key, name) }
	if !slices.ContainsFunc(found.Unique, func(unique []string) bool { return !slices.ContainsFunc(unique, outside) }) {
		return fmt.Errorf("its key %q is not unique: add a primary key or a plain unique index on it, or choose another key", key)
	}
	t.id, t.returning, t.recording = found.ID, found.Returning && t.generated, found.Recording
	return nil
}

func configure[Row any](t *table, config TableConfig[Row], handle any) (err error) {
	for _, r := range config.Rules {
		if r == nil {
			return errors.New("one of its rules is nil")
		}
		compiled, err := r.compile(nil, handle)
		if err != nil {
			return fmt.Errorf("rule %q: %w", compiled.name, err)
		}
		t.rules = append(t.rules, compiled)
		t.guarded = t.guarded || compiled.guard != nil
	}
	if config.NoAudit && len(config.AuditValues) > 0 {
		return errors.New("AuditValues has no effect with NoAudit: drop one of them")
	}
	t.auditValues, err = t.indexes(config.AuditValues)
	return err
}

func (db *DB) register(t *table) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, other := range db.tables {
		if other.id == t.id {
			return errors.New("this DB already has a definition of it: construct a table once, and share it")
		}
	}
	db.tables[t.name] = t
	return nil
}

// table returns the definition of a table, or nil.
func (db *DB) table(name string) *table {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.tables[name]
}

func (t *table) cannotDelete() error {
	return invalid("the Spec of %s has no Delete: give it one", t.name)
}

func (t *table) index(name string) (int, error) {
	i := slices.IndexFunc(t.columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		all := make([]int, len(t.columns))
		for i := range all {
			all[i] = i
		}
		return 0, fmt.Errorf("there is no column %q among %q", name, t.names(all))
	}
	return i, nil
}

func (t *table) indexes(names []string) (indexes []int, err error) {
	indexes = make([]int, len(names))
	for n, name := range names {
		if indexes[n], err = t.index(name); err != nil {
			return nil, err
		}
	}
	return indexes, nil
}

func (t *table) names(indexes []int) []string {
	names := make([]string, len(indexes))
	for n, i := range indexes {
		names[n] = t.columns[i].Name
	}
	return names
}
