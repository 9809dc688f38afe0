package occmcp

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A property is a member of an object in a JSON Schema.
type property struct {
	name     string
	schema   *jsonschema.Schema
	required bool
}

func required(name string, schema *jsonschema.Schema) property { return property{name, schema, true} }
func optional(name string, schema *jsonschema.Schema) property { return property{name, schema, false} }

// object describes an object that has no other properties.
func object(description string, properties ...property) *jsonschema.Schema {
	s := scalar("object", description)
	s.Properties = map[string]*jsonschema.Schema{}
	s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}} // sent as false
	for _, p := range properties {
		s.Properties[p.name] = p.schema
		s.PropertyOrder = append(s.PropertyOrder, p.name)
		if p.required {
			s.Required = append(s.Required, p.name)
		}
	}
	return s
}

func array(description string, items *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "array", Description: description, Items: items}
}

func scalar(kind, description string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: kind, Description: description}
}

func (t *tableTools[Row, Key, DBTX]) keyProperty() property {
	var columns []property
	for _, column := range t.table.View.Key {
		columns = append(columns, required(column.Name, inputSchema(column, false)))
	}
	names := strings.Join(projection.Names(t.table.View.Key), " and ")
	return required("key", object("The row's key, as an object with "+names+".", columns...))
}

func (t *tableTools[Row, Key, DBTX]) versionProperty() property {
	return required("version", scalar("integer", "The version that you read with "+t.toolName("get")+", and decided on."))
}

// rowProperties describe an [offer.ShownRow], which may be absent unless it is required.
func (t *tableTools[Row, Key, DBTX]) rowProperties(isRequired bool) []property {
	var columns []property
	for _, column := range t.table.View.Read {
		columns = append(columns, required(column.Name, outputSchema(column)))
	}
	return []property{
		{"version", scalar("integer", "The version of the row as it is shown."), isRequired},
		{"row", object("", columns...), isRequired},
	}
}

func timeoutProperty(limits *offer.WaitLimiter, byDefault time.Duration) property {
	s := scalar("number", fmt.Sprintf("The longest to wait. The default is %g.", byDefault.Seconds()))
	s.Minimum = new(0.0)
	s.Maximum = new(limits.MaxWait.Seconds())
	return optional("wait_seconds", s)
}

func pageProperties() []property {
	limit := scalar("integer", fmt.Sprintf("The most to list. The default is %d.", offer.DefaultPageSize))
	limit.Minimum = new(1.0)
	limit.Maximum = new(float64(offer.MaxPageSize))
	return []property{
		optional("cursor", scalar("string", "The next_cursor of the page before.")),
		optional("limit", limit),
	}
}

func idempotencyKeyProperty(isRequired bool) property {
	s := scalar("string", "A unique text for this call, such as a UUID. If a call is sent twice with the same one, the second reports the result of the first.")
	s.MaxLength = new(maxKeyBytes)
	return property{"idempotency_key", s, isRequired}
}

func reasonProperty() property {
	return optional("reason", scalar("string", "Why you do this, for the audit trail and for anyone who must approve it."))
}

// fenceProperty is the lease that a write is made under.
func fenceProperty() property {
	return optional("lease", scalar("string", "If this is work that you have claimed, the claim's lease. Then nothing is written if you have lost it."))
}

func replayedProperty() property {
	return optional("replayed", scalar("boolean", "An earlier call did this. A row is as it is now, or absent if it is gone."))
}

// paramProperties describe the parameters that a caller gives to a query or an action.
func paramProperties(params *projection.Params) []property {
	var properties []property
	for _, param := range params.Fields {
		s := inputSchema(param.Field, false)
		s.Description = strings.TrimSpace(param.Description + " " + s.Description)
		properties = append(properties, property{param.Name, s, param.Required})
	}
	return properties
}

// actionInputProperties describe the argument "input" of an action. An action with no parameters
// has no such argument, since Gemini refuses an object with no properties.
func actionInputProperties(params *projection.Params) []property {
	if len(params.Fields) == 0 {
		return nil
	}
	s := object("", paramProperties(params)...)
	return []property{{"input", s, len(s.Required) > 0}}
}
