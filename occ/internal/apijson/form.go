// Package apijson converts column values to and from the JSON that a person or a
// model would write, whatever Go type wraps them.
//
// Integers are numbers, and never pass through a float. Decimals are strings, times
// are RFC 3339 and bytes are base64. A type that talks to the driver appears as the
// driver sees it. No error quotes a value.
package apijson

import (
	"database/sql"
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"net"
	"reflect"
	"regexp"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/govalue"
)

// A form is the way in which a Go type maps to JSON.
type form int

const (
	other    form = iota // as encoding/json has it
	pointer              // nil, or its element
	wrapper              // a value and Valid, like sql.NullString
	dynamic              // an interface
	valuer               // what it gives the driver
	decimal              // a valuer of a number in a string
	date                 // a valuer of a time, of which the day counts
	instant              // time.Time
	text                 // an encoding.TextMarshaler
	mac                  // net.HardwareAddr
	verbatim             // a string or bytes that hold JSON
	boolean
	integer
	float
	str
	binary
	list
)

var decimalSyntax = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)

func formOf(t reflect.Type, document bool) form {
	k := t.Kind()
	bytes := (k == reflect.Slice || k == reflect.Array) && t.Elem().Kind() == reflect.Uint8
	collection := !bytes && (k == reflect.Slice || k == reflect.Map)
	textual := govalue.Has[encoding.TextMarshaler](t) && govalue.Has[encoding.TextUnmarshaler](t)
	switch zero := reflect.Zero(t); {
	case k == reflect.Pointer:
		return pointer
	case k == reflect.Interface:
		return dynamic
	case t == reflect.TypeFor[time.Time]():
		return instant
	case t == reflect.TypeFor[net.HardwareAddr]():
		return mac
	case govalue.Wraps(t):
		return wrapper
	case govalue.Has[driver.Valuer](t) && (govalue.Has[sql.Scanner](t) || k == reflect.Struct) && (document || !collection):
		if document {
			return valuer
		}
		return valuerForm(t, textual)
	case t == reflect.TypeFor[json.RawMessage](), document && (k == reflect.String || k == reflect.Slice && bytes):
		return verbatim
	case document:
		return other
	case textual:
		return text
	case k == reflect.Bool:
		return boolean
	case zero.CanInt(), zero.CanUint():
		return integer
	case zero.CanFloat():
		return float
	case k == reflect.String:
		return str
	case bytes:
		return binary
	case k == reflect.Slice:
		return list
	}
	return other
}

func valuerForm(t reflect.Type, textual bool) form {
	switch s := sample(t).(type) {
	case string:
		if t.Kind() == reflect.Struct && decimalSyntax.MatchString(s) {
			return decimal
		}
	case []byte:
		if textual { // an id that is stored in binary
			return text
		}
	case time.Time:
		if t.Name() == "Date" {
			return date
		}
	}
	return valuer
}

var samples sync.Map

// sample returns a value such as a valuer gives the driver, or nil if its zero
// value does not show.
func sample(t reflect.Type) driver.Value {
	if s, ok := samples.Load(t); ok {
		return s
	}
	v := reflect.New(t).Elem()
	if t.Kind() == reflect.Struct {
		if f, ok := t.FieldByName("Valid"); ok && f.Type.Kind() == reflect.Bool {
			if valid, err := v.FieldByIndexErr(f.Index); err == nil && valid.CanSet() {
				valid.SetBool(true)
			}
		}
	}
	s, ok := govalue.Driver(v)
	if !ok {
		s = nil
	}
	samples.Store(t, s)
	return s
}

// as returns the methods of an addressable value, or nil.
func as[Interface any](v reflect.Value) Interface {
	methods, _ := reflect.TypeAssert[Interface](v.Addr())
	return methods
}

// Nullable reports whether a type can hold NULL.
func Nullable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return true
	}
	data, err := Marshal(reflect.Zero(t).Interface(), false)
	return err == nil && string(data) == "null"
}

// IsDocument reports whether a type holds JSON, whatever the column's type says.
func IsDocument(t reflect.Type) bool {
	switch formOf(t, false) {
	case pointer:
		return IsDocument(t.Elem())
	case wrapper:
		return IsDocument(t.Field(0).Type)
	case verbatim:
		return true
	}
	return false
}
