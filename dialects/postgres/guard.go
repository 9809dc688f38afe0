package postgres

import (
	"database/sql"
	"math"
	"reflect"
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
	switch c.OID {
	case pgtype.NameOID:
		if text, _ := statement.DriverValue(v).(string); len(text) > maxName {
			return statement.Refused{Reason: "a value is too long for the type name, which holds 63 bytes"}
		}
	case pgtype.QCharOID:
		// A byte beyond ASCII is spelled as a backslash and three digits.
		text, _ := statement.DriverValue(v).(string)
		isEscapedByte := len(text) == 4 && text[0] == '\\'
		if len(text) > 1 && !isEscapedByte {
			return statement.Refused{Reason: `a value is too long for the type "char", which holds one byte`}
		}
	case pgtype.Float4OID:
		number, _ := statement.DriverValue(v).(float64)
		narrowed := float64(float32(number))
		overflows := math.IsInf(narrowed, 0) && !math.IsInf(number, 0)
		underflows := narrowed == 0 && number != 0
		if overflows || underflows {
			return statement.Refused{Reason: reasons["22003"]}
		}
	}
	return v
}
