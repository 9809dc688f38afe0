package occmcp

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apischema"
)

// MCP allows any JSON Schema, but a client hands a tool's schemas on to a model's API, and each
// API takes only some. It checks all tools with every request, so one that it refuses ends the
// whole conversation. This file rewrites a schema into what OpenAI, Anthropic and Gemini all take.

// The limits of one schema in OpenAI's strict mode, from "Supported schemas" in its guide to
// structured outputs.
const (
	maxNesting    = 10
	maxProperties = 5000
	maxEnumValues = 1000 // in all of its enums
	// maxValuesOfOneEnum is the size above which an enum's characters have a limit of their own.
	maxValuesOfOneEnum = 250
	maxCharacters      = 120_000 // in the names of properties, and the values of enums
)

// portableInput returns the schema of a tool's arguments.
func portableInput(arguments []apischema.Property) (*jsonschema.Schema, error) {
	root := apischema.Object("", arguments...).CloneSchemas()
	limitNesting(root, 1)
	limitEnums(root)
	if err := checkSize(root); err != nil {
		return nil, err
	}
	for part := range partsOf(root) {
		allowNullForOptional(part)
		splitTypes(part)
	}
	return root, nil
}

// portableOutput returns the schema of a tool's result, which Google's SDK hands on too.
func portableOutput(members []apischema.Property) *jsonschema.Schema {
	root := apischema.Object("", members...).CloneSchemas()
	for part := range partsOf(root) {
		splitTypes(part)
	}
	return root
}

// childrenOf returns the schemas that are directly inside one, always in the same order.
func childrenOf(s *jsonschema.Schema) []*jsonschema.Schema {
	children := slices.Clone(s.AnyOf)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		children = append(children, s.Properties[name])
	}
	if s.Items != nil {
		children = append(children, s.Items)
	}
	if s.AdditionalProperties != nil {
		children = append(children, s.AdditionalProperties)
	}
	return children
}

// partsOf yields a schema and all that are inside it, each before its children. The loop may
// change the part that it is given.
func partsOf(root *jsonschema.Schema) iter.Seq[*jsonschema.Schema] {
	return func(yield func(*jsonschema.Schema) bool) {
		for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
			if !yield(queue[0]) {
				return
			}
			queue = append(queue, childrenOf(queue[0])...)
		}
	}
}

// allowNullForOptional lets a model send null for a member that it would leave out. OpenAI's strict
// mode requires every member, and some converters add no null when they make it so. A model would
// then have to invent a value, and that would be stored.
func allowNullForOptional(object *jsonschema.Schema) {
	for name, member := range object.Properties {
		if !slices.Contains(object.Required, name) {
			apischema.AllowNull(member)
		}
	}
}

// splitTypes turns a list of types, which Gemini refuses, into an anyOf of one type each. Vertex AI
// refuses any keyword beside anyOf, so all others move into the first choice.
func splitTypes(s *jsonschema.Schema) {
	if len(s.AnyOf) > 0 && s.Description != "" {
		s.AnyOf[0].Description = s.Description
		s.Description = ""
	}
	if len(s.Types) == 0 {
		return
	}
	first := *s
	first.Type, first.Types = s.Types[0], nil
	first.Enum = slices.DeleteFunc(slices.Clone(s.Enum), func(value any) bool { return value == nil })

	choices := []*jsonschema.Schema{&first}
	for _, name := range s.Types[1:] {
		choices = append(choices, apischema.Scalar(name, ""))
	}
	*s = jsonschema.Schema{AnyOf: choices}
}

// limitNesting describes an object that lies too deep as any document. That also keeps converters
// from making the tool strict.
func limitNesting(s *jsonschema.Schema, level int) {
	if level >= maxNesting && len(s.Properties) > 0 {
		*s = *apischema.AnyDocument()
		return
	}
	for _, child := range childrenOf(s) {
		limitNesting(child, level+1)
	}
}

// limitEnums moves the values of an enum into its description, if an API would refuse them.
func limitEnums(root *jsonschema.Schema) {
	room := maxEnumValues
	for part := range partsOf(root) {
		values := enumValues(part)
		fits := len(values) <= min(room, maxValuesOfOneEnum)
		if fits && !slices.ContainsFunc(values, isRefusedInEnum) {
			room -= len(values)
			continue
		}
		part.Enum = nil
		part.Description = strings.TrimSpace(fmt.Sprintf("%s One of %q.", part.Description, values))
	}
}

func enumValues(s *jsonschema.Schema) []string {
	var values []string
	for _, value := range s.Enum {
		if text, isString := value.(string); isString {
			values = append(values, text)
		}
	}
	return values
}

// isRefusedInEnum reports whether a value is empty, which Gemini refuses, or needs an escape in
// JSON, which OpenAI's strict mode does.
func isRefusedInEnum(value string) bool {
	return value == "" || strings.ContainsAny(value, `"\`) || strings.ContainsFunc(value, unicode.IsControl)
}

// checkSize refuses a schema that is too large to mend.
func checkSize(root *jsonschema.Schema) error {
	var properties, characters int
	for part := range partsOf(root) {
		properties += len(part.Properties)
		for name := range part.Properties {
			characters += len(name)
		}
		for _, value := range enumValues(part) {
			characters += len(value)
		}
	}
	if properties > maxProperties || characters > maxCharacters {
		return fmt.Errorf("its arguments have %d members, and %d characters in names and enums, where OpenAI takes %d and %d: offer fewer columns or smaller types",
			properties, characters, maxProperties, maxCharacters)
	}
	return nil
}
