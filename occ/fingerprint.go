package occ

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
	"unicode/utf8"
)

// digest hashes a list of strings. Like canonical, it is a stored format.
func digest(parts ...string) []byte {
	data := make([]byte, 0, 256)
	for _, part := range parts {
		data = append(binary.BigEndian.AppendUint64(data, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(data)
	return sum[:]
}

// canonical returns a request as JSON with sorted keys, so that neither the order of
// a struct's fields nor a switch between a struct and a map makes it another request.
func canonical(request any) ([]byte, error) {
	data, err := json.Marshal(request)
	if err != nil || !utf8.Valid(data) {
		return nil, invalid("the request of an idempotency key must be encodable as JSON, and this %T is not", request)
	}
	if lost := unfaithful(reflect.ValueOf(request)); lost != "" {
		return nil, invalid("JSON would lose part of the request, so two requests could pass for one: it has %s", lost)
	}
	if !bytes.ContainsAny(data, `{\`) {
		return data, nil // it has no other spelling
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, invalid("the request of an idempotency key is nested too deeply")
	}
	return json.Marshal(tree)
}

var (
	jsonMarshaler = reflect.TypeFor[json.Marshaler]()
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
)

// unfaithful describes a part of v that encoding/json drops silently, if there is
// one. It goes only where json.Marshal has been, so it meets no cycle.
func unfaithful(v reflect.Value) string {
	if !v.IsValid() {
		return ""
	}
	t := v.Type()
	if v.CanAddr() {
		t = reflect.PointerTo(t)
	}
	if (t.Implements(jsonMarshaler) || t.Implements(textMarshaler)) && !embedsMarshaler(v.Type()) {
		return ""
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return "a string that is not UTF-8; use []byte"
		}
	case reflect.Pointer, reflect.Interface:
		return unfaithful(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		if v.Kind() != reflect.Map && v.Type().Elem().Kind() == reflect.Uint8 {
			return ""
		}
		for key, elem := range v.Seq2() {
			if lost := unfaithful(key) + unfaithful(elem); lost != "" {
				return lost
			}
		}
	case reflect.Struct:
		return unfaithfulFields(v)
	}
	return ""
}

func unfaithfulFields(v reflect.Value) string {
	t := v.Type()
	if embedsMarshaler(t) {
		return fmt.Sprintf("%s, whose embedded field marshals in place of all the others; name that field", t)
	}
	for i := range t.NumField() {
		f := t.Field(i)
		promotes := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
		switch {
		case f.Tag.Get("json") == "-", f.Type.Size() == 0:
		case f.IsExported() || promotes:
			if lost := unfaithful(v.Field(i)); lost != "" {
				return lost
			}
		case !protobufState(t, f.Name):
			return fmt.Sprintf(`the unexported field %s of %s; export it, or tag it json:"-"`, f.Name, t)
		}
	}
	return ""
}

// embedsMarshaler reports whether a struct has several fields, one of which lends
// it a marshaling method, as time.Time does.
func embedsMarshaler(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() < 2 {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(jsonMarshaler) || f.Type.Implements(textMarshaler)) {
			return true
		}
	}
	return false
}

// protobufState reports whether a field is one that protoc adds to every message.
func protobufState(t reflect.Type, field string) bool {
	_, message := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return message && (field == "state" || field == "sizeCache" || field == "unknownFields")
}
