// Package openapi has the objects of an OpenAPI 3.1 document, with only the fields that package
// occhttp fills in. Their names and meanings are those of https://spec.openapis.org/oas/v3.1.0.
//
// A schema in version 3.1 is plain JSON Schema, so those of package apischema go in unchanged.
package openapi

import "github.com/google/jsonschema-go/jsonschema"

// Version is that of the specification.
const Version = "3.1.0"

// A Document describes an API.
type Document struct {
	OpenAPI  string                `json:"openapi"`
	Info     Info                  `json:"info"`
	Servers  []Server              `json:"servers"`
	Security []map[string][]string `json:"security"`
	// Paths has the operations by their path, and then by their method in lower case.
	Paths      map[string]map[string]*Operation `json:"paths"`
	Components Components                       `json:"components"`
}

// Info names an API.
type Info struct {
	Title   string `json:"title"`
	Version string `json:"version"`
}

// A Server is what the paths are relative to.
type Server struct {
	URL string `json:"url"`
}

// Components are the objects that others refer to by name.
type Components struct {
	Schemas         map[string]*jsonschema.Schema `json:"schemas"`
	Responses       map[string]*Response          `json:"responses"`
	SecuritySchemes map[string]map[string]any     `json:"securitySchemes"`
}

// AddSchema stores a schema under a name, and returns a reference to it. Generators make a named
// type of each such schema.
func (c *Components) AddSchema(name string, schema *jsonschema.Schema) *jsonschema.Schema {
	c.Schemas[name] = schema
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}

// AddResponse stores a response under a name, and returns a reference to it.
func (c *Components) AddResponse(name string, response *Response) *Response {
	c.Responses[name] = response
	return &Response{Ref: "#/components/responses/" + name}
}

// An Operation is one method of one path.
type Operation struct {
	ID          string            `json:"operationId"`
	Summary     string            `json:"summary"`
	Description string            `json:"description,omitempty"`
	Tags        []string          `json:"tags"`
	Parameters  []Parameter       `json:"parameters,omitempty"`
	RequestBody *RequestBody      `json:"requestBody,omitempty"`
	Responses   map[int]*Response `json:"responses"`
}

// Where a [Parameter] is.
const (
	InPath   = "path"
	InQuery  = "query"
	InHeader = "header"
)

// A Parameter is a part of a request other than its body. It has either Schema or Content.
type Parameter struct {
	Name        string             `json:"name"`
	In          string             `json:"in"`
	Description string             `json:"description,omitempty"`
	Required    bool               `json:"required,omitempty"`
	Schema      *jsonschema.Schema `json:"schema,omitempty"`
	Content     Content            `json:"content,omitempty"`
}

// A RequestBody is what an operation takes.
type RequestBody struct {
	Required bool    `json:"required"`
	Content  Content `json:"content"`
}

// A Response is an answer with one status, or a reference to one.
type Response struct {
	Ref         string            `json:"$ref,omitempty"`
	Description string            `json:"description,omitempty"`
	Headers     map[string]Header `json:"headers,omitempty"`
	Content     Content           `json:"content,omitempty"`
}

// A Header is one of a response.
type Header struct {
	Description string             `json:"description"`
	Required    bool               `json:"required,omitempty"`
	Schema      *jsonschema.Schema `json:"schema"`
}

// Content describes a body, by its media type.
type Content map[string]MediaType

// A MediaType describes a body of one type.
type MediaType struct {
	Schema *jsonschema.Schema `json:"schema"`
}
