package apischema

import (
	"cmp"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/projection"
)

// Output describes a value that is shown. Clients hold results to it, so it
// allows all that can come.
func Output(f projection.Field) *jsonschema.Schema {
	return anyOfTypes(apijson.Reads(f.Type, f.JSON))
}

// anyOfTypes returns a schema that allows each of the types in s.
func anyOfTypes(s apijson.Schema) *jsonschema.Schema {
	var choices []*jsonschema.Schema
	for _, kind := range s.Types {
		choice := Scalar(kind, "")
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
