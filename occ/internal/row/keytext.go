package row

import (
	sqldriver "database/sql/driver"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/govalue"
)

// This file converts a key to and from the text that the occ_ tables have for it. That is a stored
// format: integers are decimal, times are RFC 3339 in UTC, bytes are hex, NULL is \N, and text is quoted
// only if it could be misread. Commas separate the parts of a composite key:
//
//	(7, "a,b")  ->  7,"a,b"

// idOf returns the ID of a key. Part returns the key's value for the column at each position.
func (t *Table) idOf(part func(position int) reflect.Value) ID {
	id := ID{Table: t}
	separator := ""
	if len(t.Spec.Key) > 1 {
		separator = ","
	}
	texts := make([]string, len(t.Spec.Key))
	for position, column := range t.Spec.Key {
		v := scalar(part(position))
		if t.Spec.Types[column].Kind() == reflect.Interface {
			id.variant += v.Kind().String()
		}
		text, zone := formatKeyPart(v, separator)
		texts[position] = text
		id.variant += zone
	}
	id.Text = dbformat.Shorten(strings.Join(texts, separator))
	return id
}

// formatKeyPart returns the text of a value from scalar and, for a time, its offset from UTC.
func formatKeyPart(v reflect.Value, separator string) (text, zone string) {
	switch {
	case !v.IsValid():
		return `\N`, ""
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), ""
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), ""
	case v.Type() == reflect.TypeFor[time.Time]():
		at, _ := reflect.TypeAssert[time.Time](v)
		return at.UTC().Format(time.RFC3339Nano), at.Format("-070000")
	case govalue.IsBytes(v.Type()):
		return hex.EncodeToString(v.Bytes()), ""
	case v.Kind() == reflect.String:
		return quoteIfAmbiguous(v.String(), separator), ""
	}
	return quoteIfAmbiguous(fmt.Sprint(v), separator), ""
}

func quoteIfAmbiguous(s, separator string) string {
	quoted := strconv.Quote(s)
	hasEscapes := len(quoted) != len(s)+len(`""`)
	if s == "" || hasEscapes || strings.ContainsAny(s, separator) {
		return quoted
	}
	return s
}

// scalar returns what is behind pointers, a driver.Valuer or a Stringer, or no value for NULL.
func scalar(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	isBasic := v.CanInt() || v.CanUint() || v.Kind() == reflect.String
	if !v.IsValid() || isBasic {
		return v
	}
	v = govalue.Addressable(v)
	switch x := v.Addr().Interface().(type) {
	case *time.Time: // it is a Stringer, but has a format of its own here
	case sqldriver.Valuer:
		inner, err := x.Value()
		if err == nil && reflect.TypeOf(inner) != v.Type() {
			return scalar(reflect.ValueOf(inner))
		}
	case fmt.Stringer:
		return reflect.ValueOf(x.String())
	}
	return v
}

// parseKey returns its best guess at the key that has a text. Not every key can be had back, so the
// caller must check that the result has that text.
func (t *Table) parseKey(text string) any {
	key := reflect.New(t.KeyType).Elem()
	isComposite := len(t.Spec.Key) > 1
	for position := range t.Spec.Key {
		var part string
		part, text = cutKeyPart(text, isComposite)
		if isComposite {
			parseKeyPart(part, key.Field(position))
		} else {
			parseKeyPart(part, key)
		}
	}
	return key.Interface()
}

// cutKeyPart returns the first part of a key's text, without any quotes, and the parts after it.
func cutKeyPart(text string, isComposite bool) (part, rest string) {
	quoted, err := strconv.QuotedPrefix(text)
	if err == nil && text[0] == '"' {
		part, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		return part, strings.TrimPrefix(text[len(quoted):], ",")
	}
	if !isComposite {
		return text, ""
	}
	part, rest, _ = strings.Cut(text, ",")
	return part, rest
}

// parseKeyPart sets one part of a key from its text. It ignores errors: see parseKey.
func parseKeyPart(text string, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	asInt, errNotInt := strconv.ParseInt(text, 10, 64)
	asBytes, _ := hex.DecodeString(text)
	switch x := into.Addr().Interface().(type) {
	case *any:
		*x = text
		if errNotInt == nil {
			*x = asInt
		}
		return
	case *[]byte:
		*x = asBytes
		return
	case *[16]byte:
		copy(x[:], asBytes)
		return
	case *time.Time:
		*x, _ = time.Parse(time.RFC3339Nano, text)
		return
	}
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.CanInt():
		into.SetInt(asInt)
	case into.CanUint():
		asUint, _ := strconv.ParseUint(text, 10, 64)
		into.SetUint(asUint)
	default:
		govalue.Scan(into, text, asBytes)
	}
}
