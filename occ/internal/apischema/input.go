package apischema

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/projection"
)

// Input describes a value that a model writes. If it is a patch, the members of its objects
// are all optional.
//
// Each part of the schema has exactly one type, since Gemini refuses a list of types, and a part
// with none. So the tools take more than it says: null, an integer in quotes, a document of
// another kind.
func Input(f projection.Field, isPatch bool) *jsonschema.Schema {
	accepted := apijson.Writes(f.Type, f.JSON)
	acceptsAnyJSON := accepted.Types == nil
	if acceptsAnyJSON {
		return documentSchema(f.Type, f.JSON, isPatch)
	}
	s := Scalar(accepted.Types[0], accepted.Description)
	if accepted.Items == nil {
		return s
	}
	if f.Type.Kind() != reflect.Struct {
		s.Items = Input(projection.Field{Type: deref(f.Type).Elem()}, false)
		return s
	}
	// A struct that is sent as an array, such as pgtype.Array, has no element type to describe.
	itemType := "string"
	if len(accepted.Items.Types) > 0 {
		itemType = accepted.Items.Types[0]
	}
	s.Items = Scalar(itemType, accepted.Items.Description)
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
		return Scalar("string", "Text, a number or a boolean.")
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
	return Scalar("object", "A JSON document, with no quotes around it.")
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
		schemas[t] = Scalar("string", "")
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		schemas[t] = anyDocument()
	case isBytes(t):
		schemas[t] = Scalar("string", "Bytes in base64.")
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

// Key describes a row's key, as an object with a member for each of its columns.
func Key(key []projection.Field) *jsonschema.Schema {
	var columns []Property
	for _, column := range key {
		columns = append(columns, Required(column.Name, Input(column, false)))
	}
	names := strings.Join(projection.Names(key), " and ")
	return Object("The row's key, as an object with "+names+".", columns...)
}

// Changes describe the columns that an update may set.
func Changes(writable []projection.Field) []Property {
	var columns []Property
	for _, column := range writable {
		columns = append(columns, Optional(column.Name, Input(column, true)))
	}
	return columns
}

// Params describe the parameters that a caller gives to a query or an action.
func Params(params *projection.Params) []Property {
	var properties []Property
	for _, param := range params.Fields {
		s := Input(param.Field, false)
		s.Description = strings.TrimSpace(param.Description + " " + s.Description)
		properties = append(properties, Property{Name: param.Name, Schema: s, Required: param.Required})
	}
	return properties
}
