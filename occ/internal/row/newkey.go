package row

import (
	sqldriver "database/sql/driver"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// HasSerialKey reports whether the key is a primary key of one integer, which an engine may generate.
func (t *Table) HasSerialKey() bool {
	if len(t.Spec.Key) != 1 || !t.HasIntegerKey() || !t.Catalog.HasPrimaryKey {
		return false
	}
	return slices.Equal(t.Catalog.Unique[0], []string{t.Catalog.Columns[t.Spec.Key[0]].Name})
}

// HasKey reports whether the reference's key surely has some values, one for each of its columns.
// They may be of any type that a driver takes or gives.
func (r Ref) HasKey(values []any) bool {
	return slices.EqualFunc(r.Parts(), values, func(part, value any) bool {
		identical := part != nil && reflect.DeepEqual(part, value)
		return identical || sameForDriver(part, value)
	})
}

func sameForDriver(a, b any) bool {
	x, xKnown := driverText(a)
	y, yKnown := driverText(b)
	return xKnown && yKnown && x == y
}

// driverText spells the value that a driver would be given for v. Drivers return an integer as
// text, and text as bytes, so those are spelled alike.
func driverText(v any) (text string, known bool) {
	converted, err := sqldriver.DefaultParameterConverter.ConvertValue(v)
	if err != nil {
		return "", false
	}
	switch converted := converted.(type) {
	case string:
		return converted, true
	case []byte:
		return string(converted), true
	case int64:
		return strconv.FormatInt(converted, 10), true
	case time.Time:
		return converted.Format(time.RFC3339Nano), true
	}
	return "", false
}
