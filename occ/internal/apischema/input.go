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

// Input describes a value that a caller writes. If it is a patch, the members of its objects
// are all optional.
//
// Where a value may be of several JSON types, the schema lists them with the usual one first.
func Input(f projection.Field, isPatch bool) *jsonschema.Schema {
	s := nonNullInput(f, isPatch)
	if f.Nullable {
		AllowNull(s)
	}
	return s
}

func nonNullInput(f projection.Field, isPatch bool) *jsonschema.Schema {
	accepted := apijson.Writes(f.Type, f.JSON)
	acceptsAnyJSON := accepted.Types == nil
	if acceptsAnyJSON {
		return documentSchema(f.Type, f.JSON, isPatch)
	}
	s := valueSchema(accepted)
	if accepted.Items == nil {
		return s
	}
	if f.Type.Kind() == reflect.Struct {
		// A struct that is sent as an array, such as pgtype.Array, has no element type to describe.
		s.Items = valueSchema(*accepted.Items)
		return s
	}
	element := projection.Field{Type: deref(f.Type).Elem()}
	element.Nullable = apijson.Nullable(element.Type)
	s.Items = Input(element, false)
	return s
}

// valueSchema describes a value, but for null and for its items. One of no known type is called a string.
func valueSchema(accepted apijson.Schema) *jsonschema.Schema {
	s := Scalar("string", accepted.Description)
	if types := withoutNull(accepted.Types); len(types) > 0 {
		setTypes(s, types)
	}
	for _, value := range accepted.Enum {
		s.Enum = append(s.Enum, value)
	}
	return s
}

// AllowNull makes a schema of [Input] allow null too.
func AllowNull(s *jsonschema.Schema) {
	types := TypesOf(s)
	if slices.Contains(types, "null") {
		return
	}
	setTypes(s, append(types, "null"))
	if s.Enum != nil {
		s.Enum = append(slices.Clip(s.Enum), nil)
	}
}

// TypesOf returns the types that a schema names, whether it has one or a list of them.
func TypesOf(s *jsonschema.Schema) []string {
	if s.Type != "" {
		return []string{s.Type}
	}
	return slices.Clone(s.Types)
}

func setTypes(s *jsonschema.Schema, types []string) {
	if len(types) == 1 {
		s.Type, s.Types = types[0], nil
		return
	}
	s.Type, s.Types = "", types
}

func withoutNull(types []string) []string {
	return slices.DeleteFunc(slices.Clone(types), func(name string) bool { return name == "null" })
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
		return AnyDocument()
	}
	overrides := map[reflect.Type]*jsonschema.Schema{}
	findCustomEncodings(t, overrides, map[reflect.Type]bool{})
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{IgnoreInvalidTypes: true, TypeSchemas: overrides})
	if err != nil || s == nil { // as for a recursive type
		return AnyDocument()
	}
	simplify(s, isPatch)
	setTypes(s, withoutNull(TypesOf(s))) // the column says whether the whole may be null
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

// AnyDocument describes a document of which nothing is known. It says outright that any member
// is allowed, since a converter to OpenAI's strict mode would otherwise allow none.
func AnyDocument() *jsonschema.Schema {
	s := Scalar("object", "A JSON document, with no quotes around it.")
	s.AdditionalProperties = &jsonschema.Schema{} // sent as true
	return s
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
	case len(apijson.EnumValues(t)) > 0:
		schemas[t] = valueSchema(apijson.Writes(t, false))
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		schemas[t] = Scalar("string", "")
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		schemas[t] = AnyDocument()
	case slices.Contains([]reflect.Kind{reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64}, t.Kind()):
		schemas[t] = &jsonschema.Schema{Types: []string{"integer", "string"}} // which is how a large one comes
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

// simplify gives each part of a document's schema a type, and says of each object whether it may
// have other members. In a patch no member is required, except inside an array, which is sent whole.
func simplify(s *jsonschema.Schema, isPatch bool) {
	normalizeTypes(s)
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
	if mapValues != nil && len(TypesOf(mapValues)) > 0 {
		simplify(mapValues, isPatch)
	}
}

// normalizeTypes puts null last among a schema's types. One with no other type is called an object.
func normalizeTypes(s *jsonschema.Schema) {
	allowsNull := slices.Contains(s.Types, "null")
	types := withoutNull(TypesOf(s))
	if len(types) == 0 {
		types = []string{"object"}
		s.Description = cmp.Or(s.Description, "Any JSON value.")
		s.AdditionalProperties = &jsonschema.Schema{}
	}
	setTypes(s, types)
	if allowsNull {
		AllowNull(s)
	}
}

// VersionInput describes a version that a caller sends back.
func VersionInput(description string) *jsonschema.Schema {
	return &jsonschema.Schema{Description: description, Types: []string{"integer", "string"}}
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
