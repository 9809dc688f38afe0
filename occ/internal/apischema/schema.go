// Package apischema describes in JSON Schema what remote callers send, and what they are shown.
//
// An MCP tool and an operation of the OpenAPI document are two ways to make the same call, and they
// must not disagree about a row, a parameter or an answer. So both take their schemas from here.
//
// [Input] and [Output] describe one column or parameter, by its Go type. The functions in answer.go
// describe the answers of package offer. A schema is made from listed columns alone, so it cannot
// name another.
package apischema

import "github.com/google/jsonschema-go/jsonschema"

// A Property is a member of an object.
type Property struct {
	Name     string
	Schema   *jsonschema.Schema
	Required bool
}

// Required returns a member that is always present.
func Required(name string, schema *jsonschema.Schema) Property {
	return Property{Name: name, Schema: schema, Required: true}
}

// Optional returns a member that may be absent.
func Optional(name string, schema *jsonschema.Schema) Property {
	return Property{Name: name, Schema: schema}
}

// Object describes an object that has no other properties.
func Object(description string, properties ...Property) *jsonschema.Schema {
	s := Scalar("object", description)
	s.Properties = map[string]*jsonschema.Schema{}
	s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}} // sent as false
	for _, p := range properties {
		s.Properties[p.Name] = p.Schema
		s.PropertyOrder = append(s.PropertyOrder, p.Name)
		if p.Required {
			s.Required = append(s.Required, p.Name)
		}
	}
	return s
}

// Array describes a list of items.
func Array(description string, items *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "array", Description: description, Items: items}
}

// Scalar describes a value of which only the JSON type is known.
func Scalar(kind, description string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: kind, Description: description}
}
