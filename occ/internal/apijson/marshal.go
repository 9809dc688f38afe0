package apijson

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/internal/govalue"
)

// Marshal returns v as plain JSON. If document is set, v's text or bytes are JSON
// already.
func Marshal(v any, document bool) (json.RawMessage, error) {
	var data json.RawMessage
	x, err := unwrap(v, document)
	if err == nil {
		data, err = Encode(x)
	}
	if err != nil {
		return nil, fmt.Errorf("a value of type %T has no JSON form", v)
	}
	if isTooDeepToEmbed(data) {
		return Encode(string(data))
	}
	if utf8.Valid(data) {
		return data, nil
	}
	return bytes.ToValidUTF8(data, []byte("\uFFFD")), nil
}

// isTooDeepToEmbed reports whether JSON would be too deep for Go to read once it is inside a response.
func isTooDeepToEmbed(data []byte) bool {
	const (
		maxDepth      = 10_000 // of encoding/json
		responseDepth = 100
	)
	if len(data) <= maxDepth {
		return false
	}
	embedded := slices.Concat(bytes.Repeat([]byte("["), responseDepth), data, bytes.Repeat([]byte("]"), responseDepth))
	return !json.Valid(embedded)
}

// Encode is json.Marshal without the escapes for HTML, which would respell the text
// of a stored document.
func Encode(v any) (json.RawMessage, error) {
	// Most columns and their names are one of these, for which an Encoder would take most of the time.
	switch v := v.(type) {
	case nil:
		return json.RawMessage("null"), nil
	case int64:
		return strconv.AppendInt(nil, v, 10), nil
	case string:
		if !strings.ContainsFunc(v, mayNeedEscape) {
			return json.RawMessage(`"` + v + `"`), nil
		}
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}

func mayNeedEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

// unwrap returns what encoding/json should see in place of x.
func unwrap(x any, document bool) (any, error) {
	if x == nil || govalue.IsNil(reflect.ValueOf(x)) {
		return nil, nil
	}
	v := govalue.Addressable(reflect.ValueOf(x))
	f := formOf(v.Type(), document)
	switch f {
	case pointer:
		return unwrap(v.Elem().Interface(), document)
	case wrapper:
		if !v.Field(1).Bool() {
			return nil, nil
		}
		return unwrap(v.Field(0).Interface(), document)
	case valuer, decimal, date:
		inner, ok := govalue.Driver(v)
		if !ok {
			return nil, errUnfit
		}
		if reflect.TypeOf(inner) == v.Type() {
			return x, nil
		}
		if day, ok := inner.(time.Time); ok && f == date {
			return day.Format(time.DateOnly), nil
		}
		return unwrap(inner, document)
	case instant:
		return as[*time.Time](v).Format(time.RFC3339Nano), nil
	case text:
		data, err := as[encoding.TextMarshaler](v).MarshalText()
		if len(data) == 0 && v.Kind() == reflect.Struct { // the zero netip.Addr is NULL
			return nil, err
		}
		return string(data), err
	case mac:
		return as[*net.HardwareAddr](v).String(), nil
	case verbatim:
		data := v.Convert(reflect.TypeFor[[]byte]()).Bytes()
		if !json.Valid(data) {
			return string(data), nil
		}
		return json.RawMessage(data), nil
	case boolean:
		return v.Bool(), nil
	case integer:
		if v.CanUint() {
			return v.Uint(), nil
		}
		return v.Int(), nil
	case float:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return strconv.FormatFloat(v.Float(), 'g', -1, 64), nil
		}
		if v.Kind() == reflect.Float32 {
			return float32(v.Float()), nil
		}
		return v.Float(), nil
	case str:
		return v.String(), nil
	case binary:
		return v.Bytes(), nil
	case list:
		return unwrapItems(v)
	}
	data, err := Encode(v.Addr().Interface())
	if err != nil && !document && v.Kind() == reflect.Struct {
		return unwrapFields(v)
	}
	return data, err
}

// unwrapFields is for a struct that holds what JSON lacks, as a range of dates may.
func unwrapFields(v reflect.Value) (_ any, err error) {
	fields := map[string]any{}
	for f, field := range v.Fields() {
		// A pointer may be part of a cycle.
		if !f.IsExported() || f.Type.Kind() == reflect.Pointer {
			return nil, errUnfit
		}
		if fields[f.Name], err = unwrap(field.Interface(), false); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func unwrapItems(v reflect.Value) (_ any, err error) {
	items := make([]any, v.Len())
	for i := range items {
		if items[i], err = unwrap(v.Index(i).Interface(), false); err != nil {
			return nil, err
		}
	}
	return items, nil
}
