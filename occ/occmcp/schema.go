package occmcp

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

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
	s.Properties, s.AdditionalProperties = map[string]*jsonschema.Schema{}, &jsonschema.Schema{Not: &jsonschema.Schema{}}
	for _, p := range properties {
		s.Properties[p.name], s.PropertyOrder = p.schema, append(s.PropertyOrder, p.name)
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

func (t *tools[Row, Key, DBTX]) keyProperty() property {
	var parts []property
	for _, f := range t.desk.Key {
		parts = append(parts, required(f.Name, inputSchema(f, false)))
	}
	return required("key", object("The row's key, as an object with "+strings.Join(projection.Names(t.desk.Key), " and ")+".", parts...))
}

func (t *tools[Row, Key, DBTX]) versionProperty() property {
	return required("version", scalar("integer", "The version that you read with "+t.name("get")+", and decided on."))
}

// stateProperties describe an [offer.State].
func (t *tools[Row, Key, DBTX]) stateProperties(always bool) []property {
	var columns []property
	for _, f := range t.desk.Read {
		columns = append(columns, required(f.Name, outputSchema(f)))
	}
	return []property{{"version", scalar("integer", "The version of the row as it is shown."), always}, {"row", object("", columns...), always}}
}

func (t *tools[Row, Key, DBTX]) patienceProperty(otherwise time.Duration) property {
	s := scalar("number", fmt.Sprintf("The longest to wait. The default is %g.", otherwise.Seconds()))
	s.Minimum, s.Maximum = new(0.0), new(t.desk.MaxWait.Seconds())
	return optional("wait_seconds", s)
}

func pageProperties() []property {
	limit := scalar("integer", fmt.Sprintf("The most to list. The default is %d.", offer.DefaultPage))
	limit.Minimum, limit.Maximum = new(1.0), new(float64(offer.MaxPage))
	return []property{optional("cursor", scalar("string", "The next_cursor of the page before.")), optional("limit", limit)}
}

func keyOfCall(needed bool) property {
	s := scalar("string", "A unique text for this call, such as a UUID. If a call is sent twice with the same one, the second reports the result of the first.")
	s.MaxLength = new(maxKey)
	return property{"idempotency_key", s, needed}
}

func replayedProperty() property {
	return optional("replayed", scalar("boolean", "An earlier call did this. A row is as it is now, or absent if it is gone."))
}

func parameters(params *projection.Params) (properties []property) {
	for _, p := range params.Given {
		s := inputSchema(p.Field, false)
		s.Description = strings.TrimSpace(p.Description + " " + s.Description)
		properties = append(properties, property{p.Name, s, p.Required})
	}
	return properties
}
