package row

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// This file checks a table's definition: first against its Go types, then against the database.
// The caller puts the table's name in front of each error.

// MapColumns pairs the names of a Spec with the row's fields.
func (t *Table) MapColumns(columns, key []string, version string, writes []string) error {
	if err := t.mapFields(columns); err != nil {
		return err
	}
	if err := t.mapVersion(version); err != nil {
		return err
	}
	if err := t.mapKey(key); err != nil {
		return err
	}
	return t.mapWrites(writes)
}

func (t *Table) mapFields(columns []string) error {
	if t.RowType.Kind() != reflect.Struct || t.RowType.NumField() != len(columns) {
		return fmt.Errorf("%s does not have one field for each of the %d columns that occ knows: "+
			"run `occ generate`, or bring a hand-written Spec up to date", t.RowType, len(columns))
	}
	t.Spec.Columns = columns
	t.Tenant = -1
	for i, name := range columns {
		field := t.RowType.Field(i)
		if !field.IsExported() {
			return fmt.Errorf("field %s of %s is not exported", field.Name, t.RowType)
		}
		if !govalue.CopiesByAssignment(field.Type) {
			t.needDeepCopy = append(t.needDeepCopy, i)
		}
		t.Columns = append(t.Columns, Column{Name: name})
		t.Spec.Types = append(t.Spec.Types, field.Type)
	}
	return nil
}

func (t *Table) mapVersion(name string) error {
	i, err := t.Index(name)
	if err != nil {
		return err
	}
	if !isInteger(t.Spec.Types[i]) {
		return fmt.Errorf("its version has the Go type %s: make the column an integer that is NOT NULL", t.Spec.Types[i])
	}
	t.Spec.Version = i
	t.Columns[i].Version = true
	return nil
}

func (t *Table) mapKey(names []string) error {
	key, err := t.Indexes(names)
	if err != nil {
		return err
	}
	partTypes := []reflect.Type{t.KeyType}
	if len(key) > 1 && t.KeyType.Kind() == reflect.Struct {
		partTypes = exportedFieldTypes(t.KeyType)
	}
	hasType := func(column int, partType reflect.Type) bool { return t.Spec.Types[column] == partType }
	if !slices.EqualFunc(key, partTypes, hasType) {
		return fmt.Errorf("the type %s does not match the fields of its key %q", t.KeyType, names)
	}
	t.Spec.Key = key
	for position, i := range key {
		t.Columns[i].Key = position + 1
	}
	return nil
}

func (t *Table) mapWrites(names []string) error {
	writes, err := t.Indexes(names)
	if err != nil {
		return err
	}
	for _, i := range writes {
		c := &t.Columns[i]
		if c.Version || c.Key > 0 {
			return fmt.Errorf("column %q is its key or version, so Spec.Writes must not list it", c.Name)
		}
		c.Writable = true
	}
	t.Spec.Writes = writes
	return nil
}

func exportedFieldTypes(t reflect.Type) (types []reflect.Type) {
	for field := range t.Fields() {
		if field.IsExported() {
			types = append(types, field.Type)
		}
	}
	return types
}

func isInteger(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return zero.CanInt() || zero.CanUint()
}

// textType matches the SQL types in which a Go type might keep JSON.
var textType = regexp.MustCompile(`text|char|[bc]lob`)

// Verify checks that the table in the database is one that occ can write safely, and keeps what the
// catalog says of it. From then on, Catalog.Columns has the same order as Columns.
func (t *Table) Verify(found driver.Table) error {
	if len(found.Columns) == 0 {
		return errors.New("the database has no such table: apply your migrations first")
	}
	if !found.Transactional {
		return errors.New("its storage engine cannot roll back: run ALTER TABLE … ENGINE = InnoDB")
	}
	var key []string
	columns := make([]driver.Column, len(t.Columns))
	for i := range t.Columns {
		c := &t.Columns[i]
		inCatalog, err := c.findIn(found)
		if err != nil {
			return err
		}
		columns[i] = inCatalog
		c.SQLType = inCatalog.Type
		c.JSON = inCatalog.JSON
		c.Nullable = inCatalog.Nullable
		if c.Key > 0 {
			key = append(key, inCatalog.Name)
		}
		if textType.MatchString(inCatalog.Type) && jsondoc.Decodes(t.Spec.Types[i]) {
			t.mayHoldJSON = append(t.mayHoldJSON, i)
		}
	}
	makesKeyUnique := func(index []string) bool { return containsAll(key, index) }
	if !slices.ContainsFunc(found.Unique, makesKeyUnique) {
		return fmt.Errorf("its key %q is not unique: add a primary key or a plain unique index on it, or choose another key", key)
	}
	isUnknown := func(c driver.Column) bool { return !c.Generated && !slices.Contains(columns, c) }
	t.HasUnknownColumns = slices.ContainsFunc(found.Columns, isUnknown)
	t.Catalog = found
	t.Catalog.Columns = columns
	return nil
}

// findIn returns the column as the catalog has it, if it is fit for its use.
func (c *Column) findIn(table driver.Table) (driver.Column, error) {
	found, ok := table.Column(c.Name)
	switch {
	case !ok:
		return found, fmt.Errorf("the database has no column %q: apply your migrations, the one from `occ adopt` too", c.Name)
	case c.Version && found.Nullable:
		return found, fmt.Errorf("its version column %q can be NULL: make it NOT NULL", c.Name)
	case c.Writable && found.Generated:
		return found, fmt.Errorf("the database computes column %q, so it cannot be written: "+
			"list it under `generated` in occ.yaml and run `occ generate`", c.Name)
	}
	return found, nil
}

func containsAll[T comparable](set, items []T) bool {
	for _, item := range items {
		if !slices.Contains(set, item) {
			return false
		}
	}
	return true
}
