// Package apijson converts column values to and from the JSON that a person or a
// model would write, whatever Go type wraps them.
//
// Integers are numbers, and never pass through a float. Decimals are strings, times
// are RFC 3339 and bytes are base64. A type that talks to the driver appears as the
// driver sees it. No error quotes a value. [ToCaller] and [FromCaller] keep a large integer
// safe from a client that does pass it through a float.
//
//	Go value                        encoding/json                  this package
//	sql.NullString{"a", true}       {"String":"a","Valid":true}    "a"
//	pgtype.Numeric for 12.50        12.50                          "12.50"
//
// Each Go type has one form, which [Marshal], [Unmarshal] and the schemas all go by.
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

// formOf returns the form of a type. Document says that the column holds JSON.
func formOf(t reflect.Type, document bool) form {
	k := t.Kind()
	zero := reflect.Zero(t)
	bytes := (k == reflect.Slice || k == reflect.Array) && t.Elem().Kind() == reflect.Uint8
	stringOrByteSlice := k == reflect.String || (k == reflect.Slice && bytes)
	textual := govalue.Has[encoding.TextMarshaler](t) && govalue.Has[encoding.TextUnmarshaler](t)
	talksToDriver := govalue.Has[driver.Valuer](t) && (govalue.Has[sql.Scanner](t) || k == reflect.Struct)
	// Such as pq.StringArray, which is better shown as a list than as the text that it gives the driver.
	collection := !bytes && (k == reflect.Slice || k == reflect.Map)
	switch {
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
	case talksToDriver && document:
		return valuer
	case talksToDriver && !collection:
		return valuerForm(t, textual)
	case t == reflect.TypeFor[json.RawMessage](), document && stringOrByteSlice:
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

// valuerForm returns the form of a driver.Valuer, by what it gives the driver.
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

// samples caches the result of sample for each type.
var samples sync.Map

// sample returns a value such as a valuer gives the driver, or nil if its zero
// value does not show.
func sample(t reflect.Type) driver.Value {
	if s, ok := samples.Load(t); ok {
		return s
	}
	v := reflect.New(t).Elem()
	setValid(v)
	s, ok := govalue.Driver(v)
	if !ok {
		s = nil
	}
	samples.Store(t, s)
	return s
}

// setValid sets a struct's field Valid, if it has one, so that it does not stand for NULL.
func setValid(v reflect.Value) {
	if v.Kind() != reflect.Struct {
		return
	}
	f, found := v.Type().FieldByName("Valid")
	if !found || f.Type.Kind() != reflect.Bool {
		return
	}
	valid, err := v.FieldByIndexErr(f.Index)
	if err == nil && valid.CanSet() {
		valid.SetBool(true)
	}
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
