// Package row holds a table's definition, and the keys, copies and changes of its rows.
// It knows nothing of the database.
//
// A row is an addressable reflect.Value, and the zero Value is no row. That lets one
// commit hold rows of many types. A column goes by its index, which is its field's too.
package row

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// A Table is a table's definition, without its types.
type Table struct {
	Name    string // with its schema, if the Spec has one
	Spec    driver.Spec
	Catalog driver.Table
	Standby *driver.Standby // as in driver.Traits
	Columns []Column

	RowType, KeyType reflect.Type
	Get              func(ctx context.Context, tx, key any) (reflect.Value, error)
	Update           func(ctx context.Context, tx any, row reflect.Value) (reflect.Value, error)
	Delete           func(ctx context.Context, tx any, row reflect.Value) error // may be nil

	Rules         []Rule
	Effects       []Effect
	Audit         bool
	AuditValues   []int
	Ignore        []int
	Tenant        int // the column, or -1
	SharesCommits bool

	// NeedsTransaction is set once a trigger has been seen to do more than an update that carries
	// its own records allows.
	NeedsTransaction atomic.Bool
	// NoSpeculationUntil is the time, in Unix nanoseconds, until which no decision should rest on
	// a row that is not yet stored.
	NoSpeculationUntil atomic.Int64

	deep    []int // the columns that assignment does not copy
	encoded []int // those for text whose Go type encodes itself, perhaps as JSON
}

// A Column is one field of a table's row.
type Column struct {
	Name     string
	Key      int // its place in the key, counted from 1, or 0
	Version  bool
	Tenant   bool
	Writable bool
	Nullable bool
	JSON     bool
	SQLType  string
}

// MapColumns pairs the names of a Spec with the row's fields.
func (t *Table) MapColumns(columns, key []string, version string, writes []string) (err error) {
	if t.RowType.Kind() != reflect.Struct || t.RowType.NumField() != len(columns) {
		return fmt.Errorf("%s does not have one field for each of the %d columns that occ knows: "+
			"run `occ generate`, or bring a hand-written Spec up to date", t.RowType, len(columns))
	}
	s := &t.Spec
	s.Columns, t.Tenant = columns, -1
	for i, name := range columns {
		field := t.RowType.Field(i)
		if !field.IsExported() {
			return fmt.Errorf("field %s of %s is not exported", field.Name, t.RowType)
		}
		if !govalue.CopiesByAssignment(field.Type) {
			t.deep = append(t.deep, i)
		}
		t.Columns, s.Types = append(t.Columns, Column{Name: name}), append(s.Types, field.Type)
	}
	if s.Version, err = t.Index(version); err != nil {
		return err
	}
	if !integer(s.Types[s.Version]) {
		return fmt.Errorf("its version has the Go type %s: make the column an integer that is NOT NULL", s.Types[s.Version])
	}
	t.Columns[s.Version].Version = true

	if s.Key, err = t.Indexes(key); err != nil {
		return err
	}
	parts := []reflect.Type{t.KeyType}
	if len(key) > 1 && t.KeyType.Kind() == reflect.Struct {
		parts = nil
		for field := range t.KeyType.Fields() {
			if field.IsExported() {
				parts = append(parts, field.Type)
			}
		}
	}
	if !slices.EqualFunc(s.Key, parts, func(i int, part reflect.Type) bool { return s.Types[i] == part }) {
		return fmt.Errorf("the type %s does not match the fields of its key %q", t.KeyType, key)
	}
	for place, i := range s.Key {
		t.Columns[i].Key = place + 1
	}

	if s.Writes, err = t.Indexes(writes); err != nil {
		return err
	}
	for _, i := range s.Writes {
		c := &t.Columns[i]
		c.Writable = true
		if c.Version || c.Key > 0 {
			return fmt.Errorf("column %q is its key or version, so Spec.Writes must not list it", c.Name)
		}
	}
	return nil
}

func integer(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return zero.CanInt() || zero.CanUint()
}

var textual = regexp.MustCompile(`text|char|[bc]lob`)

// Verify checks what safety rests on against the catalog, and keeps that.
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
		f, ok := found.Column(c.Name)
		c.SQLType = f.Type
		columns[i], c.JSON, c.Nullable = f, f.JSON, f.Nullable
		switch {
		case !ok:
			return fmt.Errorf("the database has no column %q: apply your migrations, the one from `occ adopt` too", c.Name)
		case c.Version && f.Nullable:
			return fmt.Errorf("its version column %q can be NULL: make it NOT NULL", c.Name)
		case c.Writable && f.Generated:
			return fmt.Errorf("the database computes column %q, so it cannot be written: "+
				"list it under `generated` in occ.yaml and run `occ generate`", c.Name)
		case c.Key > 0:
			key = append(key, f.Name)
		}
		if textual.MatchString(f.Type) && jsondoc.Decodes(t.Spec.Types[i]) {
			t.encoded = append(t.encoded, i)
		}
	}
	outside := func(name string) bool { return !slices.Contains(key, name) }
	if !slices.ContainsFunc(found.Unique, func(unique []string) bool { return !slices.ContainsFunc(unique, outside) }) {
		return fmt.Errorf("its key %q is not unique: add a primary key or a plain unique index on it, or choose another key", key)
	}
	t.Catalog, t.Catalog.Columns = found, columns
	return nil
}

// Generated reports whether the table's queries are occ's, and so can be altered.
func (t *Table) Generated() bool { return t.Catalog.Layout != nil }

// Index returns the index of a column.
func (t *Table) Index(name string) (int, error) {
	i := slices.Index(t.Spec.Columns, name)
	if i < 0 {
		return 0, fmt.Errorf("there is no column %q among %q", name, t.Spec.Columns)
	}
	return i, nil
}

// Indexes is Index for a list.
func (t *Table) Indexes(names []string) (indexes []int, err error) {
	indexes = make([]int, len(names))
	for n, name := range names {
		if indexes[n], err = t.Index(name); err != nil {
			return nil, err
		}
	}
	return indexes, nil
}

// Names undoes Indexes.
func (t *Table) Names(indexes []int) (names []string) {
	for _, i := range indexes {
		names = append(names, t.Columns[i].Name)
	}
	return names
}

// Version returns a row's version, or 0 for no row.
func (t *Table) Version(row reflect.Value) int64 {
	if !row.IsValid() {
		return 0
	}
	v := row.Field(t.Spec.Version)
	if v.CanUint() {
		return int64(v.Uint()) //nolint:gosec // versions stay below 2^53
	}
	return v.Int()
}

// WithVersion returns a shallow copy of a row with another version.
func (t *Table) WithVersion(row reflect.Value, version int64) reflect.Value {
	row = govalue.Addressable(row)
	if field := row.Field(t.Spec.Version); field.CanUint() {
		field.SetUint(uint64(version)) //nolint:gosec // versions are positive
	} else {
		field.SetInt(version)
	}
	return row
}

// SameVersion reports whether two reads found the same version of a row, or both none.
func (t *Table) SameVersion(a, b reflect.Value) bool {
	return a.IsValid() == b.IsValid() && t.Version(a) == t.Version(b)
}

// IsUnchanged is Unmoved, and also compares the columns where a write can leave the version.
func (t *Table) IsUnchanged(a, b reflect.Value) bool {
	return t.SameVersion(a, b) && (!t.VersionMayMislead() || len(t.Diff(a, b)) == 0)
}

// VersionMayMislead reports whether one version of a row may stand for two states of it: a write
// can leave the version as it is, or a failover can undo a write, whose version another then takes.
func (t *Table) VersionMayMislead() bool {
	return t.Catalog.Versioning.MayMissWrites || t.Standby.Seen()
}

// Clone returns a copy that shares nothing with row.
func (t *Table) Clone(row reflect.Value) reflect.Value {
	if !row.IsValid() {
		return row
	}
	c := govalue.Addressable(row)
	for _, i := range t.deep {
		govalue.Unshare(c.Field(i))
	}
	return c
}

// Diff returns the columns but the version in which two rows differ, if there are two.
func (t *Table) Diff(a, b reflect.Value) (columns []int) {
	if !a.IsValid() || !b.IsValid() {
		return nil
	}
	for i := range t.Columns {
		if i != t.Spec.Version && !govalue.Same(a.Field(i), b.Field(i)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// IsPartialDocument reports whether a column of a row is a document whose Go type may know only a part of it.
func (t *Table) IsPartialDocument(row reflect.Value, i int) bool {
	if t.Columns[i].JSON {
		return jsondoc.Typed(row.Field(i))
	}
	if t.Catalog.Columns[i].HoldsDocuments() {
		return jsondoc.DecodesElements(t.Spec.Types[i]) && !row.Field(i).IsZero()
	}
	return slices.Contains(t.encoded, i) && jsondoc.Structured(row.Field(i))
}

// Ignores reports whether the table ignores all of some columns.
func (t *Table) Ignores(columns ...int) bool {
	return len(t.Ignore) > 0 && !slices.ContainsFunc(columns, func(i int) bool { return !slices.Contains(t.Ignore, i) })
}

// IsTimeColumn reports whether a column holds a time.
func (t *Table) IsTimeColumn(i int) bool { return strings.Contains(t.Catalog.Columns[i].Type, "time") }

// TenantOf returns what a row has in the tenant column, as text. Sixteen bytes are a UUID,
// unless the column is one for text.
func (t *Table) TenantOf(row reflect.Value) string {
	v, kind := scalar(row.Field(t.Tenant)), t.Catalog.Columns[t.Tenant].Type
	switch {
	case !v.IsValid():
		return ""
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.Kind() == reflect.String && strings.HasPrefix(kind, "character("): // PostgreSQL pads it
		return strings.TrimRight(v.String(), " ")
	case v.Kind() == reflect.String:
		return v.String()
	case !govalue.IsBytes(v.Type()):
		return fmt.Sprint(v)
	}
	b := govalue.Addressable(v).Bytes()
	holdsText := strings.Contains(kind, "char") || strings.Contains(kind, "text")
	holdsOtherLengths := strings.HasPrefix(kind, "varbinary") && kind != "varbinary(16)"
	if len(b) != 16 || holdsText || holdsOtherLengths {
		return string(b)
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// MayChangeTenant reports whether a key and a version could come to be another tenant's row's.
func (t *Table) MayChangeTenant() bool {
	return t.Tenant >= 0 && t.Columns[t.Tenant].Key == 0 && t.Catalog.Versioning.Problem != ""
}
