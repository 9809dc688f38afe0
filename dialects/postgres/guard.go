package postgres

import (
	"database/sql"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// guardArgument returns what to send in place of an argument that pgx would change without an error.
func guardArgument(arg any) (_ any, replaced bool) {
	switch arg.(type) {
	case nil, string, int64, int32, bool, []byte:
		return arg, false
	}
	if hasDistantTime(reflect.ValueOf(arg)) {
		return statement.Refused{Reason: "a date or a time is out of range"}, true
	}
	return guardArray(arg)
}

// guardArguments is guardArgument for all of a statement's. It leaves their slice alone.
func guardArguments(args []any) []any {
	for i, arg := range args {
		if guarded, replaced := guardArgument(arg); replaced {
			args = slices.Clone(args)
			args[i] = guarded
		}
	}
	return args
}

// The years that PostgreSQL's types reach. Well beyond them, pgx's count of days or of
// microseconds overflows, and lands on a time that the server accepts.
const (
	firstYear         = -4713
	lastTimestampYear = 294276
	lastDateYear      = 5874897
)

// hasDistantTime reports whether a value is a time that no column can hold, or is an array or a range of such.
func hasDistantTime(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer:
		return !v.IsNil() && hasDistantTime(v.Elem())
	case reflect.Slice:
		if elem := v.Type().Elem().Kind(); elem != reflect.Struct && elem != reflect.Pointer && elem != reflect.Slice {
			return false
		}
		for i := range v.Len() {
			if hasDistantTime(v.Index(i)) {
				return true
			}
		}
	case reflect.Struct:
		return isDistantTime(v)
	}
	return false
}

func isDistantTime(v reflect.Value) bool {
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Time]():
		return beyond(v, lastTimestampYear)
	case t == reflect.TypeFor[pgtype.Date]():
		return beyond(v.FieldByName("Time"), lastDateYear)
	case t == reflect.TypeFor[pgtype.Timestamp](), t == reflect.TypeFor[pgtype.Timestamptz](), t == reflect.TypeFor[sql.NullTime]():
		return beyond(v.FieldByName("Time"), lastTimestampYear)
	case t.PkgPath() == reflect.TypeFor[pgtype.Date]().PkgPath() && strings.HasPrefix(t.Name(), "Range["):
		return hasDistantTime(v.FieldByName("Lower")) || hasDistantTime(v.FieldByName("Upper"))
	}
	return false
}

func beyond(v reflect.Value, lastYear int) bool {
	t, _ := reflect.TypeAssert[time.Time](v)
	return t.Year() < firstYear || t.Year() > lastYear
}

// guardColumn refuses a value that pgx or the server would cut to fit its column without an error.
func guardColumn(c driver.Column, v any) any {
	var reason string
	if elementType, isArray := guardedArrays[c.OID]; isArray {
		reason = whyElementIsCut(elementType, reflect.ValueOf(v))
	} else {
		reason = whyCut(c.OID, v)
	}
	if reason != "" {
		return statement.Refused{Reason: reason}
	}
	return v
}

// guardedArrays gives the type of the elements, for the arrays of the types that whyCut knows.
var guardedArrays = map[uint32]uint32{
	pgtype.NameArrayOID:   pgtype.NameOID,
	pgtype.QCharArrayOID:  pgtype.QCharOID,
	pgtype.Float4ArrayOID: pgtype.Float4OID,
}

// escapedByte matches how a "char" beyond ASCII is spelled: a backslash and its code in octal.
var escapedByte = regexp.MustCompile(`^\\[0-3][0-7][0-7]$`)

// whyCut says why a type would not keep a value, or returns "".
func whyCut(oid uint32, v any) string {
	switch oid {
	case pgtype.NameOID:
		if text, _ := statement.DriverValue(v).(string); len(text) > maxName {
			return "a value is too long for the type name, which holds 63 bytes"
		}
	case pgtype.QCharOID:
		if text, _ := statement.DriverValue(v).(string); len(text) > 1 && !escapedByte.MatchString(text) {
			return `a value is too long for the type "char", which holds one byte`
		}
	case pgtype.Float4OID:
		number, _ := statement.DriverValue(v).(float64)
		narrowed := float64(float32(number))
		overflows := math.IsInf(narrowed, 0) && !math.IsInf(number, 0)
		underflows := narrowed == 0 && number != 0
		if overflows || underflows {
			return reasons["22003"]
		}
	}
	return ""
}

// whyElementIsCut is whyCut for each element of an array, of any number of dimensions.
func whyElementIsCut(oid uint32, v reflect.Value) string {
	switch v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.Pointer, reflect.Interface:
		return whyElementIsCut(oid, v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if reason := whyElementIsCut(oid, v.Index(i)); reason != "" {
				return reason
			}
		}
		return ""
	case reflect.Struct:
		for _, name := range []string{"Elements", "A"} { // of pgx's Array, and of lib/pq's GenericArray
			if elements := v.FieldByName(name); elements.IsValid() {
				return whyElementIsCut(oid, elements)
			}
		}
	}
	return whyCut(oid, v.Interface())
}
