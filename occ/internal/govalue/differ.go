package govalue

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// SurelyDiffer reports whether the database would surely store two addressable values of a
// column differently. sqlType is as the engine's catalog has it, in lower case. False
// means only that the database must be asked: it may round, pad or respell them alike.
func SurelyDiffer(a, b reflect.Value, sqlType string) bool {
	elem, isArray := strings.CutSuffix(sqlType, "[]")
	if isArray && a.Kind() == reflect.Slice && !IsBytes(a.Type()) {
		return arraysDiffer(a, b, elem)
	}
	c := columnOf(sqlType)
	x, err1 := sent(a)
	y, err2 := sent(b)
	switch {
	case err1 != nil || err2 != nil:
		return false
	case !x.IsValid() || !y.IsValid():
		return isSurelyNotNull(x) || isSurelyNotNull(y)
	case c.family == document:
		return documentsDiffer(x, y)
	case x.Type() != y.Type():
		return false
	case x.Type() == timeType:
		return c.timesDiffer(x.Interface().(time.Time), y.Interface().(time.Time))
	case x.Kind() == reflect.Bool:
		return !x.Equal(y)
	case x.CanInt() || x.CanUint():
		if c.family == integer || c.family == text || c.family == unknown {
			return !x.Equal(y)
		}
	case IsBytes(x.Type()) && (c.family == binary || x.Kind() == reflect.Array):
		return !bytes.Equal(bytes.TrimRight(x.Bytes(), "\x00"), bytes.TrimRight(y.Bytes(), "\x00")) // BINARY pads
	}
	s, ok := asText(x)
	t, _ := asText(y)
	return ok && c.textsDiffer(s, t)
}

// isSurelyNotNull reports whether a value is surely not NULL. Some drivers take no bytes, or
// the zero value of a struct, for NULL.
func isSurelyNotNull(v reflect.Value) bool {
	switch {
	case !v.IsValid():
		return false
	case v.Kind() == reflect.Struct:
		valid := v.FieldByName("Valid")
		return !v.IsZero() && (!valid.IsValid() || !valid.IsZero())
	}
	return !IsBytes(v.Type()) || v.Len() > 0
}

// asText returns a string, bytes or a number as a driver would send it in text.
func asText(v reflect.Value) (string, bool) {
	switch {
	case v.Kind() == reflect.String:
		return v.String(), true
	case IsBytes(v.Type()):
		return string(v.Bytes()), true
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), true
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), true
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), true
	}
	return "", false
}

// arraysDiffer is SurelyDiffer for an SQL array whose elements have the type elem.
func arraysDiffer(a, b reflect.Value, elem string) bool {
	if a.Len() != b.Len() {
		t := a.Type().Elem()
		return t.Kind() != reflect.Slice || IsBytes(t) // an array of empty arrays is empty
	}
	for i := range a.Len() {
		if SurelyDiffer(a.Index(i), b.Index(i), elem) {
			return true
		}
	}
	return false
}

// documentsDiffer reads as little into JSON as any engine does: MySQL's numbers are floats.
func documentsDiffer(a, b reflect.Value) bool {
	var trees [2]any
	for i, v := range []reflect.Value{a, b} {
		data, err := JSON(v)
		if err != nil || json.Unmarshal(data, &trees[i]) != nil {
			return false
		}
	}
	return !reflect.DeepEqual(trees[0], trees[1])
}

// A family is a set of SQL types that keep the same of a value.
type family int

const (
	unknown family = iota // such as a domain or an enum
	opaque                // with spellings that only the database knows
	integer
	decimal
	single // a float that may have 32 bits
	text
	binary
	document
	uuid
	timestamp
	clock
)

var families = func() map[string]family {
	all := map[string]family{"": text} // SQLite converts nothing in a column with no type
	for f, names := range map[family]string{
		opaque:    "year bit interval money",
		integer:   "tinyint smallint mediumint int integer bigint int2 int4 int8",
		decimal:   "numeric decimal double",
		single:    "real float",
		text:      "char character nchar varchar nvarchar bpchar tinytext text mediumtext longtext citext clob",
		binary:    "bytea binary varbinary tinyblob blob mediumblob longblob",
		document:  "json jsonb",
		uuid:      "uuid",
		timestamp: "timestamp timestamptz datetime",
		clock:     "time",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = f
		}
	}
	return all
}()

// A column is what SurelyDiffer knows of an SQL type.
type column struct {
	family
	size string // what stands in parentheses
}

func columnOf(sqlType string) column {
	name, size, _ := strings.Cut(sqlType, "(")
	name, _, _ = strings.Cut(name, " ")
	size, _, _ = strings.Cut(size, ")")
	if strings.HasSuffix(sqlType, "[]") {
		return column{family: opaque}
	}
	return column{families[name], size}
}

// timesDiffer allows for a column that keeps the instant, the wall clock as given, or
// the wall clock in the driver's zone, which is that of the time that was read.
func (c column) timesDiffer(a, b time.Time) bool {
	for _, pair := range [][2]time.Time{{a.UTC(), b.UTC()}, {a, b}, {a, b.In(a.Location())}, {a.In(b.Location()), b}} {
		x, y := wall(pair[0]), wall(pair[1])
		const day = 24 * time.Hour
		gap := x.Sub(y).Abs()
		switch c.family {
		case timestamp, text: // all of the gap counts
		case clock:
			gap = min(gap%day, day-gap%day)
		default: // it may be a date
			gap = min(gap, x.Truncate(day).Sub(y.Truncate(day)).Abs())
		}
		if gap < time.Second {
			return false
		}
	}
	return c.family != opaque
}

// wall returns the time in UTC that shows the same wall clock as t does in its own zone.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

var (
	numberSyntax = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)
	labelSyntax  = regexp.MustCompile(`^[A-Za-z][A-Za-z_ -]*[0-9]*$`)
	separators   = strings.NewReplacer("-", "", "_", "", " ", "", "{", "", "}", "", "urn:uuid:", "")
	// A domain may be over a type that takes several of these for one value.
	keywords = strings.Fields("true false yes no on off infinity now today")
)

// textsDiffer is SurelyDiffer for two values that are sent as text.
func (c column) textsDiffer(a, b string) bool {
	switch {
	case c.family == text: // CHAR pads, and VARCHAR cuts spaces that do not fit
		return strings.TrimRight(a, " \t\r\n") != strings.TrimRight(b, " \t\r\n")
	case c.family == uuid:
		return withoutSeparators(a) != withoutSeparators(b)
	case isDecimal(a) && isDecimal(b):
		return c.numbersDiffer(a, b)
	case c.family == unknown && labelSyntax.MatchString(a) && labelSyntax.MatchString(b):
		a, b = withoutSeparators(a), withoutSeparators(b)
		return a != b && (!mayBeKeyword(a) || !mayBeKeyword(b))
	}
	return false
}

// maxDecimal is the length of the longest text that is compared as a number, which takes time.
const maxDecimal = 300

func isDecimal(s string) bool { return len(s) <= maxDecimal && numberSyntax.MatchString(s) }

func withoutSeparators(s string) string { return separators.Replace(strings.ToLower(s)) }

// mayBeKeyword reports whether a word is one of the keywords, or short for one as "t" is.
func mayBeKeyword(s string) bool {
	return slices.ContainsFunc(keywords, func(word string) bool { return strings.HasPrefix(word, s) })
}

// numbersDiffer reports whether two decimal numbers still differ once the column has rounded them.
func (c column) numbersDiffer(a, b string) bool {
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	gap := math.Abs(x - y)
	size := max(math.Abs(x), math.Abs(y))
	switch {
	case gap <= size*1e-14: // SQLite keeps a decimal in a float
		return false
	case c.family == integer, c.family == unknown:
		return gap > 1 && gap > size*1e-6
	case c.family != decimal && c.family != single:
		return false
	case c.family == single && float32(x) == float32(y):
		return false
	case c.size == "": // it has no scale to round to
		return true
	}
	_, digits, _ := strings.Cut(c.size, ",")
	scale, _ := strconv.Atoi(strings.TrimSpace(digits))
	return scale >= 0 && rounded(a, scale) != rounded(b, scale)
}

// rounded rounds halves away from zero, as the engines do.
func rounded(number string, scale int) string {
	exact, _ := new(big.Rat).SetString(number)
	s := exact.FloatString(scale)
	if strings.Trim(s, "-0.") == "" {
		return "0"
	}
	return s
}
