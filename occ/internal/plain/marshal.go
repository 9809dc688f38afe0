// Package plain converts column values to and from the JSON that a person or a
// model would write, whatever Go type wraps them.
package plain

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
)

// Marshal returns v as plain JSON. If document is set, v's text or bytes are JSON
// already. Its errors quote no value.
func Marshal(v any, document bool) (json.RawMessage, error) {
	data, err := json.Marshal(unwrap(v, document))
	if err != nil {
		return nil, fmt.Errorf("a value of type %T has no JSON form", v)
	}
	return data, nil
}

func unwrap(x any, document bool) any {
	v := reflect.ValueOf(x)
	if !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil() {
		return nil
	}
	if valuer, ok := x.(driver.Valuer); ok && v.Kind() != reflect.Slice {
		if inner, err := valuer.Value(); err == nil && reflect.TypeOf(inner) != v.Type() {
			return unwrap(inner, document)
		}
	}
	switch {
	case v.Kind() == reflect.Pointer:
		return unwrap(v.Elem().Interface(), document)
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case v.Kind() == reflect.String && document && json.Valid([]byte(v.String())):
		return json.RawMessage(v.String())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		if document && json.Valid(v.Bytes()) {
			return json.RawMessage(v.Bytes())
		}
	case v.Kind() == reflect.Slice && !document:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = unwrap(v.Index(i).Interface(), false)
		}
		return items
	}
	return x
}
