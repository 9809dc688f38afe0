// Package row holds a table's definition, and the keys, copies and changes of its rows.
// It sends nothing to the database.
//
// The public API is generic in the type of a row, but one commit may hold rows of many types. So
// below that API a row is an addressable reflect.Value of sqlc's model, and the zero Value stands for
// a row that is absent. A column goes by its index, which is also that of its field.
//
// A [Table] describes the rows, a [Ref] names one of them, and a [Change] says what a decision saw of
// one and wants of it.
package row

import (
	"context"
	"fmt"
	"reflect"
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

	Rules   []Rule
	Effects []Effect
	// Audit says that writes are recorded in the audit log, with the values of the columns in AuditValues.
	Audit       bool
	AuditValues []int
	// Revertible says that those entries keep the values that their writes replace.
	Revertible bool
	// HasUnknownColumns says that the database stores columns which the row's type lacks.
	HasUnknownColumns bool
	// Ignore lists the columns whose changes do not make a decision stale.
	Ignore []int
	// Tenant is the column that says whose a row is, or -1.
	Tenant int
	// SharesCommits lets the updates of one row be committed in groups.
	SharesCommits bool

	// NeedsTransaction is set once a trigger has been seen to change a row in a way that an update in
	// a single statement, with its key and audit entry, cannot record.
	NeedsTransaction atomic.Bool
	// NoSpeculationUntil is the time, in Unix nanoseconds, until which no decision should rest on
	// a row that is not yet stored.
	NoSpeculationUntil atomic.Int64

	// needDeepCopy lists the columns that assignment does not copy.
	needDeepCopy []int
	// mayHoldJSON lists the columns for text whose Go type encodes itself, perhaps as JSON.
	mayHoldJSON []int
}

// A Column is one field of a table's row.
type Column struct {
	Name     string
	Key      int // its position in the key, counted from 1, or 0
	Version  bool
	Tenant   bool
	Writable bool
	Nullable bool
	JSON     bool
	SQLType  string
}

// Generated reports whether `occ generate` wrote the table's queries. Occ can then alter and batch
// them. Those of a table that is wired by hand run as they are written.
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

// Names returns the names of some columns.
func (t *Table) Names(indexes []int) (names []string) {
	for _, i := range indexes {
		names = append(names, t.Columns[i].Name)
	}
	return names
}

// Version returns a row's version, or 0 if the row is absent.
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

// IsUnchanged reports whether two reads found a row in the same state, or both found none. It compares
// the versions and, where those may mislead, the columns too.
func (t *Table) IsUnchanged(a, b reflect.Value) bool {
	if !t.SameVersion(a, b) {
		return false
	}
	return !t.VersionMayMislead() || len(t.Diff(a, b)) == 0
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
	for _, i := range t.needDeepCopy {
		govalue.Unshare(c.Field(i))
	}
	return c
}

// Diff returns the columns, other than the version, in which two rows differ. It returns none if
// either row is absent.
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
	return slices.Contains(t.mayHoldJSON, i) && jsondoc.Structured(row.Field(i))
}

// Ignores reports whether the table ignores all of some columns.
func (t *Table) Ignores(columns ...int) bool {
	return len(t.Ignore) > 0 && containsAll(t.Ignore, columns)
}

// IsTimeColumn reports whether a column holds a time.
func (t *Table) IsTimeColumn(i int) bool { return strings.Contains(t.Catalog.Columns[i].Type, "time") }

// TenantOf returns what a row has in the tenant column, as text. Sixteen bytes are a UUID,
// unless the column is one for text.
func (t *Table) TenantOf(row reflect.Value) string {
	v := scalar(row.Field(t.Tenant))
	sqlType := t.Catalog.Columns[t.Tenant].Type
	switch {
	case !v.IsValid():
		return ""
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.Kind() == reflect.String && strings.HasPrefix(sqlType, "character("): // PostgreSQL pads it
		return strings.TrimRight(v.String(), " ")
	case v.Kind() == reflect.String:
		return v.String()
	case !govalue.IsBytes(v.Type()):
		return fmt.Sprint(v)
	}
	b := govalue.Addressable(v).Bytes()
	holdsText := strings.Contains(sqlType, "char") || strings.Contains(sqlType, "text")
	holdsOtherLengths := strings.HasPrefix(sqlType, "varbinary") && sqlType != "varbinary(16)"
	if len(b) != 16 || holdsText || holdsOtherLengths {
		return string(b)
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// MayChangeTenant reports whether a key and a version that were read of one tenant's row could later
// match another tenant's. That takes a tenant column outside the key, and no triggers that keep
// versions rising.
func (t *Table) MayChangeTenant() bool {
	tenantIsOutsideKey := t.Tenant >= 0 && t.Columns[t.Tenant].Key == 0
	return tenantIsOutsideKey && t.Catalog.Versioning.Problem != ""
}
