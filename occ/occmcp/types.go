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

// inputSchema describes a value that a model writes. If it is a patch, the members of its objects
// are all optional.
//
// Each part of the schema has exactly one type, since Gemini refuses a list of types, and a part
// with none. So the tools take more than it says: null, an integer in quotes, a document of
// another kind.
func inputSchema(f projection.Field, isPatch bool) *jsonschema.Schema {
	accepted := apijson.Writes(f.Type, f.JSON)
	acceptsAnyJSON := accepted.Types == nil
	if acceptsAnyJSON {
		return documentSchema(f.Type, f.JSON, isPatch)
	}
	s := scalar(accepted.Types[0], accepted.Description)
	if accepted.Items == nil {
		return s
	}
	if f.Type.Kind() != reflect.Struct {
		s.Items = inputSchema(projection.Field{Type: deref(f.Type).Elem()}, false)
		return s
	}
	// A struct that is sent as an array, such as pgtype.Array, has no element type to describe.
	itemType := "string"
	if len(accepted.Items.Types) > 0 {
		itemType = accepted.Items.Types[0]
	}
	s.Items = scalar(itemType, accepted.Items.Description)
	return s
}

func deref(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// documentSchema describes a value that may be any JSON, as closely as its Go type tells.
func documentSchema(t reflect.Type, isJSONColumn, isPatch bool) *jsonschema.Schema {
	t = deref(t)
	if t.Kind() == reflect.Interface && !isJSONColumn {
		return scalar("string", "Text, a number or a boolean.")
	}
	if !describesDocument(t, isJSONColumn) {
		return anyDocument()
	}
	overrides := map[reflect.Type]*jsonschema.Schema{}
	findCustomEncodings(t, overrides, map[reflect.Type]bool{})
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{IgnoreInvalidTypes: true, TypeSchemas: overrides})
	if err != nil || s == nil { // as for a recursive type
		return anyDocument()
	}
	simplify(s, isPatch)
	return s
}

// describesDocument reports whether a type has the structure of its document. A type that only
// holds the document's text, such as a string or an sql.NullString, does not. The test for those
// is that callers see their zero value otherwise than encoding/json writes it.
func describesDocument(t reflect.Type, isJSONColumn bool) bool {
	if t.Kind() == reflect.String || isBytes(t) {
		return false
	}
	zero := reflect.Zero(t).Interface()
	shown, _ := apijson.Marshal(zero, isJSONColumn)
	encoded, err := apijson.Encode(zero)
	return err == nil && bytes.Equal(shown, encoded)
}

func anyDocument() *jsonschema.Schema {
	return scalar("object", "A JSON document, with no quotes around it.")
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// findCustomEncodings adds to schemas each type within t whose JSON does not follow from its fields
// or elements.
func findCustomEncodings(t reflect.Type, schemas map[reflect.Type]*jsonschema.Schema, seen map[reflect.Type]bool) {
	t = deref(t)
	if seen[t] {
		return
	}
	seen[t] = true
	pointer := reflect.PointerTo(t)
	switch {
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		schemas[t] = scalar("string", "")
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		schemas[t] = anyDocument()
	case isBytes(t):
		schemas[t] = scalar("string", "Bytes in base64.")
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			findCustomEncodings(field.Type, schemas, seen)
		}
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array, t.Kind() == reflect.Map:
		findCustomEncodings(t.Elem(), schemas, seen)
	}
}

// simplify leaves each part of a schema with exactly one type. In a patch no member is required,
// except inside an array, which is sent whole.
func simplify(s *jsonschema.Schema, isPatch bool) {
	keepOneType(s)
	if isPatch {
		s.Required = nil
	}
	for _, member := range s.Properties {
		simplify(member, isPatch)
	}
	if s.Items != nil {
		simplify(s.Items, false)
	}

	// These are the values of a map. A struct has "not anything" here, to forbid other members.
	mapValues := s.AdditionalProperties
	if mapValues == nil || mapValues.Not != nil {
		return
	}
	allowsAnything := mapValues.Type == "" && mapValues.Types == nil
	if allowsAnything {
		s.AdditionalProperties = nil
		return
	}
	simplify(mapValues, isPatch)
}

// keepOneType keeps a schema's first type other than null. With none, it is called an object.
func keepOneType(s *jsonschema.Schema) {
	types := append(slices.Clone(s.Types), s.Type)
	s.Types = nil
	for _, name := range types {
		if name != "null" && name != "" {
			s.Type = name
			return
		}
	}
	s.Type = "object"
	s.Description = cmp.Or(s.Description, "Any JSON value.")
}

// outputSchema describes a value that is shown. Clients hold results to it, so it
// allows all that can come.
func outputSchema(f projection.Field) *jsonschema.Schema {
	return anyOfTypes(apijson.Reads(f.Type, f.JSON))
}

// anyOfTypes returns a schema that allows each of the types in s.
func anyOfTypes(s apijson.Schema) *jsonschema.Schema {
	var choices []*jsonschema.Schema
	for _, kind := range s.Types {
		choice := scalar(kind, "")
		if kind == "array" {
			choice.Items = anyOfTypes(*s.Items)
		}
		choices = append(choices, choice)
	}
	switch len(choices) {
	case 0:
		// An empty schema would be sent as true, which some clients refuse.
		return &jsonschema.Schema{Description: cmp.Or(s.Description, "A JSON value.")}
	case 1:
		choices[0].Description = s.Description
		return choices[0]
	}
	return &jsonschema.Schema{Description: s.Description, AnyOf: choices}
}
