package govalue

import (
	"database/sql/driver"
	"encoding/json"
	"reflect"
)

// Plain returns an addressable value as the basic one that the driver has read: nil, or a bool, an int64, a
// uint64, a float64, a string, a []byte or a time.Time. It reports false if the type may have changed or dropped
// something on the way, as one with a Scan method may. With labels, a named string that is sent as it is
// counts as plain too, which sqlc's enums are.
func Plain(v reflect.Value, labels bool) (_ any, ok bool) {
	t := v.Type()
	switch {
	case t.Kind() == reflect.Pointer && v.IsNil():
		return nil, true
	case t.Kind() == reflect.Pointer:
		return Plain(v.Elem(), labels)
	case Wraps(t) && !v.Field(1).Bool():
		return nil, true
	case Wraps(t):
		return Plain(v.Field(0), labels)
	case t == timeType:
		return v.Interface(), true
	case t == reflect.TypeFor[[]byte](), t == reflect.TypeFor[json.RawMessage]():
		if v.IsNil() {
			return nil, true
		}
		return v.Bytes(), true
	case t.PkgPath() == "":
		return basic(v)
	case labels && t.Kind() == reflect.String && !Has[driver.Valuer](t):
		return v.String(), true
	}
	return nil, false
}

func basic(v reflect.Value) (_ any, ok bool) {
	switch {
	case v.CanInt():
		return v.Int(), true
	case v.CanUint():
		return v.Uint(), true
	case v.Kind() == reflect.Bool, v.Kind() == reflect.Float64, v.Kind() == reflect.String:
		return v.Interface(), true
	}
	return nil, false
}
