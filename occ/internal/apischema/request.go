package apischema

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/projection"
)

// The functions here describe the parts of an HTTP request. Their schemas are those of [Input],
// except where that names one type for a value that may have any. A model's API needs that, but a
// gateway or a generated client would refuse a request that the service takes.

// Body describes the parameters of a create, a claim or an action.
func Body(params *projection.Params) *jsonschema.Schema {
	properties := Params(params)
	for i, param := range params.Fields {
		allowEveryType(properties[i].Schema, param.Field)
	}
	return Object("", properties...)
}

// MergePatch describes a change to a row.
func MergePatch(writable []projection.Field) *jsonschema.Schema {
	properties := Changes(writable)
	for i, column := range writable {
		allowEveryType(properties[i].Schema, column)
	}
	return Object("A JSON Merge Patch (RFC 7396). A column that is left out stays as it is, and null sets one to NULL. "+
		"An object is merged into a JSON document, where null removes a member.", properties...)
}

// InURL describes a value in a path or a query, which has no null.
func InURL(f projection.Field) *jsonschema.Schema {
	f.Nullable = false
	s := Input(f, false)
	if f.JSON {
		allowEveryType(s, f)
	}
	return s
}

// allowEveryType takes the type out of the schema of an interface{}, or of a document that no Go type describes.
func allowEveryType(s *jsonschema.Schema, f projection.Field) {
	isUnknownDocument := f.JSON && !describesDocument(deref(f.Type), f.JSON)
	if !isUnknownDocument && f.Type.Kind() != reflect.Interface {
		return
	}
	*s = jsonschema.Schema{Description: s.Description}
}
