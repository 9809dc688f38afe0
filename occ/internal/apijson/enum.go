package apijson

import (
	"fmt"
	"reflect"
	"slices"
)

// An enum is an occ.Enum. This package lies below occ, and cannot name that.
type enum interface{ EnumValues() []string }

// EnumValues returns the values of a string type that knows them, and nil for any other type.
func EnumValues(t reflect.Type) []string {
	if t.Kind() != reflect.String {
		return nil
	}
	e, isEnum := reflect.TypeAssert[enum](reflect.New(t))
	if !isEnum {
		return nil
	}
	return e.EnumValues()
}

// setEnum takes only one of an enum's values. The database would refuse another too, but
// PostgreSQL does not say for which column, and no engine says what the values are.
func setEnum(v reflect.Value, data []byte, values []string) error {
	s, err := stringOf(data)
	if err != nil || !slices.Contains(values, s) {
		return fmt.Errorf("must be one of %q", values)
	}
	v.SetString(s)
	return nil
}
