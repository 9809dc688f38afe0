package occmcp

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/projection"
)

// inputSchema describes a value that a model writes. Each part of it has exactly one
// type, since Gemini refuses a list of types, and a part with none. The tools take more
// than it says: null, an integer in quotes, a document of another kind.
func inputSchema(f projection.Field, merged bool) *jsonschema.Schema {
	s := apijson.Writes(f.Type, f.JSON)
	if s.Types == nil {
		return documentSchema(f.Type, f.JSON, merged)
	}
	out := scalar(s.Types[0], s.Description)
	if s.Items != nil && f.Type.Kind() != reflect.Struct {
		out.Items = inputSchema(projection.Field{Type: deref(f.Type).Elem()}, false)
	} else if s.Items != nil {
		out.Items = scalar(append(s.Items.Types, "string")[0], s.Items.Description)
	}
	return out
}

func deref(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// documentSchema describes a value by its Go type, if that is what spells it.
func documentSchema(t reflect.Type, column, merged bool) *jsonschema.Schema {
	if t = deref(t); t.Kind() == reflect.Interface && !column {
		return scalar("string", "Text, a number or a boolean.")
	}
	zero := reflect.Zero(t).Interface()
	shown, _ := apijson.Marshal(zero, column)
	spelled, err := apijson.Encode(zero)
	if err != nil || !bytes.Equal(shown, spelled) || t.Kind() == reflect.String || isBytes(t) {
		return anyDocument()
	}
	own := map[reflect.Type]*jsonschema.Schema{}
	ownSpellings(t, own, map[reflect.Type]bool{})
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{IgnoreInvalidTypes: true, TypeSchemas: own})
	if err != nil || s == nil { // a type that holds itself, say
		return anyDocument()
	}
	simplify(s, merged)
	return s
}

func anyDocument() *jsonschema.Schema {
	return scalar("object", "A JSON document, with no quotes around it.")
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// ownSpellings finds the types in t whose JSON is not that of their fields or items.
func ownSpellings(t reflect.Type, own map[reflect.Type]*jsonschema.Schema, seen map[reflect.Type]bool) {
	if t = deref(t); seen[t] {
		return
	}
	seen[t] = true
	switch p := reflect.PointerTo(t); {
	case p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		own[t] = scalar("string", "")
	case p.Implements(reflect.TypeFor[json.Unmarshaler]()):
		own[t] = anyDocument()
	case isBytes(t):
		own[t] = scalar("string", "Bytes in base64.")
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			ownSpellings(f.Type, own, seen)
		}
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array, t.Kind() == reflect.Map:
		ownSpellings(t.Elem(), own, seen)
	}
}

// simplify leaves each part of a schema one type. A merge needs no member but those
// that change, whereas an array is sent whole.
func simplify(s *jsonschema.Schema, merged bool) {
	types := slices.DeleteFunc(append(s.Types, s.Type), func(t string) bool { return t == "null" || t == "" })
	if len(types) == 0 {
		types, s.Description = []string{"object"}, cmp.Or(s.Description, "Any JSON value.")
	}
	s.Type, s.Types = types[0], nil
	if merged {
		s.Required = nil
	}
	for _, member := range s.Properties {
		simplify(member, merged)
	}
	if s.Items != nil {
		simplify(s.Items, false)
	}
	if rest := s.AdditionalProperties; rest != nil && rest.Not == nil {
		if rest.Type == "" && rest.Types == nil {
			s.AdditionalProperties = nil
		} else {
			simplify(rest, merged)
		}
	}
}

// outputSchema describes a value that is shown. Clients hold results to it, so it
// allows all that can come.
func outputSchema(f projection.Field) *jsonschema.Schema {
	return choices(apijson.Reads(f.Type, f.JSON))
}

func choices(s apijson.Schema) *jsonschema.Schema {
	var each []*jsonschema.Schema
	for _, kind := range s.Types {
		choice := scalar(kind, "")
		if kind == "array" {
			choice.Items = choices(*s.Items)
		}
		each = append(each, choice)
	}
	switch len(each) {
	case 0:
		// An empty schema would be sent as true, which some clients refuse.
		return &jsonschema.Schema{Description: cmp.Or(s.Description, "A JSON value.")}
	case 1:
		each[0].Description = s.Description
		return each[0]
	}
	return &jsonschema.Schema{Description: s.Description, AnyOf: each}
}
