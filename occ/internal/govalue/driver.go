package govalue

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
)

var errMethod = errors.New("the type's own method failed")

// RecoverPanic is deferred, and turns a panic into an error. A type's methods are written
// for what a database sends, and may assert a type or a length that other input lacks.
func RecoverPanic(err *error) {
	if recover() != nil {
		*err = errMethod
	}
}

// Driver returns what an addressable driver.Valuer gives the driver. The type's own
// error is dropped, since it may quote the value.
func Driver(v reflect.Value) (x driver.Value, ok bool) {
	defer func() { _ = recover() }()
	valuer, isValuer := reflect.TypeAssert[driver.Valuer](v.Addr())
	if !isValuer {
		return nil, false
	}
	x, err := valuer.Value()
	return x, err == nil
}

// Scan gives an addressable sql.Scanner the first of the values that it takes. Drivers
// turn text into bytes or the reverse, and many Scanners take only one of the two.
func Scan(v reflect.Value, values ...any) bool {
	try := func(x any) (err error) {
		defer RecoverPanic(&err)
		v.SetZero()
		return v.Addr().Interface().(sql.Scanner).Scan(x)
	}
	return Has[sql.Scanner](v.Type()) && slices.ContainsFunc(values, func(x any) bool {
		switch s := x.(type) {
		case string:
			return try(s) == nil || try([]byte(s)) == nil
		case []byte:
			return try(s) == nil || try(string(s)) == nil
		}
		return try(x) == nil
	})
}

// Has reports whether an addressable value of a type has an interface's methods.
func Has[Interface any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Interface]())
}

// sent returns what the driver finds behind the pointers, interfaces and Valuers of
// an addressable value. The result is addressable, or invalid for NULL.
func sent(v reflect.Value) (reflect.Value, error) {
	for range maxDepth {
		if _, ok := reflect.TypeAssert[driver.Valuer](v.Addr()); ok {
			x, ok := Driver(v)
			if !ok {
				return v, errMethod
			}
			if reflect.TypeOf(x) == v.Type() {
				return Addressable(reflect.ValueOf(x)), nil
			}
			v = reflect.ValueOf(&x).Elem()
		}
		switch {
		case IsNil(v):
			return reflect.Value{}, nil
		case v.Kind() == reflect.Pointer:
			v = v.Elem()
		case v.Kind() == reflect.Interface:
			v = Addressable(v.Elem())
		default:
			return v, nil
		}
	}
	return v, errMethod
}

// IsNil is v.IsNil, for a value of any kind.
func IsNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return v.IsNil()
	default:
		return false
	}
}

// IsBytes reports whether a type is a slice or an array of bytes.
func IsBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem() == reflect.TypeFor[byte]()
}

// Wraps reports whether a type only adds NULL to its first field. The shape alone
// does not tell: pgtype.Time has it too, around a count of microseconds.
func Wraps(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() != 2 {
		return false
	}
	endsInValid := t.Field(1).Name == "Valid" && t.Field(1).Type.Kind() == reflect.Bool
	if !t.Field(0).IsExported() || !endsInValid {
		return false
	}
	inner := t.Field(0)
	switch {
	case t.PkgPath() == "database/sql":
		return true
	case ofPgx(t):
		return strings.EqualFold(inner.Name, inner.Type.Kind().String())
	default:
		// Like sqlc's enums and uuid.NullUUID. Around a bare string it may encrypt.
		return strings.HasPrefix(t.Name(), "Null") && inner.Type.PkgPath() != ""
	}
}

// ofPgx reports whether a type is one of pgx's, from its package pgtype.
func ofPgx(t reflect.Type) bool { return strings.HasSuffix(t.PkgPath(), "/pgtype") }

// IsText reports whether a driver takes a type for the very text of a JSON document.
func IsText(t reflect.Type) bool {
	if t.Kind() == reflect.String {
		return !Has[json.Marshaler](t)
	}
	return t.Kind() == reflect.Slice && IsBytes(t)
}

// FromJSON returns the addressable value that a driver makes of a JSON column's text.
func FromJSON(text []byte, t reflect.Type) (_ reflect.Value, err error) {
	defer RecoverPanic(&err)
	v := reflect.New(t).Elem()
	inner := v
	for ; inner.Kind() == reflect.Pointer; inner = inner.Elem() {
		inner.Set(reflect.New(inner.Type().Elem()))
	}
	var ok bool
	if Has[sql.Scanner](inner.Type()) {
		ok = Scan(inner, bytes.Clone(text))
	} else {
		ok = json.Unmarshal(text, inner.Addr().Interface()) == nil
	}
	if !ok {
		return v, errMethod
	}
	return v, nil
}

// JSON returns the text that a driver makes of an addressable value for a JSON
// column, or nil for NULL.
func JSON(v reflect.Value) (_ []byte, err error) {
	defer RecoverPanic(&err)
	v, err = sent(v)
	switch {
	case err != nil || !v.IsValid():
		return nil, err
	case IsText(v.Type()):
		return v.Convert(reflect.TypeFor[[]byte]()).Bytes(), nil
	}
	return json.Marshal(v.Addr().Interface())
}
