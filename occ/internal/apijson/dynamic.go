package apijson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// sqlc gives interface{} for a column whose type it does not know, and for one of SQLite's that has
// no type. There the JSON alone has to say what kind of value it is.

// A taggedValue tells bytes, or an integer in quotes, from a string. It has one of its members.
type taggedValue struct {
	Base64  json.RawMessage `json:"base64,omitempty"`
	Integer json.RawMessage `json:"integer,omitempty"`
}

// MarshalDynamic is [Marshal] for the value in an interface.
func MarshalDynamic(v any, document bool) (json.RawMessage, error) {
	data, err := Marshal(v, document)
	if err != nil || document {
		return data, err
	}
	switch v := v.(type) {
	case []byte:
		if v == nil { // a driver's empty blob
			data = json.RawMessage(`""`)
		}
		return Encode(taggedValue{Base64: data})
	case [16]byte: // pgx's UUID
		return Encode(fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:]))
	case fmt.Stringer:
		if reflect.ValueOf(v).Kind() == reflect.Int8 { // pgx's infinity
			return Encode(v.String())
		}
	case float64:
		if !bytes.ContainsAny(data, `.e"`) { // or it would come back as an integer
			data = append(data, ".0"...)
		}
	}
	return data, nil
}

// setDynamic gives an interface a value that every driver takes.
func setDynamic(v reflect.Value, data json.RawMessage, document bool) error {
	var t reflect.Type
	switch {
	case v.NumMethod() > 0:
		return errUnfit
	case document, bytes.HasPrefix(data, []byte(`"`)):
		t = reflect.TypeFor[string]()
	case string(data) == "true", string(data) == "false":
		t = reflect.TypeFor[bool]()
	case bytes.HasPrefix(data, []byte("{")), bytes.HasPrefix(data, []byte("[")):
		var err error
		if t, data, err = untag(data); err != nil {
			return err
		}
	case bytes.ContainsAny(data, ".eE"):
		t = reflect.TypeFor[float64]()
	default:
		t = reflect.TypeFor[int64]()
	}
	x, err := Unmarshal(data, t, document)
	v.Set(x)
	return err
}

// untag returns the type and the JSON of what a [taggedValue] holds.
func untag(data json.RawMessage) (reflect.Type, json.RawMessage, error) {
	var tagged taggedValue
	isTagged := setOther(reflect.ValueOf(&tagged).Elem(), data) == nil
	switch {
	case isTagged && tagged.Base64 != nil && tagged.Integer == nil:
		return reflect.TypeFor[[]byte](), tagged.Base64, nil
	case isTagged && tagged.Base64 == nil && bytes.HasPrefix(tagged.Integer, []byte(`"`)):
		return reflect.TypeFor[int64](), tagged.Integer, nil
	}
	return nil, nil, errors.New(`must be a string, a number or a boolean, bytes as {"base64": "…"}, or a large integer as {"integer": "…"}`)
}
