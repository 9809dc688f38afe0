package occmcp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ/internal/plain"
	"github.com/occkit/occkit/occ/internal/view"
)

// A tool is what a model is told of one.
type tool struct {
	verb, description string
	input, output     *jsonschema.Schema
	writes            bool
}

func (spec tool) describe(config Config) *mcp.Tool {
	return &mcp.Tool{
		Name:         config.Name + "_" + spec.verb,
		Description:  strings.TrimSpace(spec.description + "\n\n" + config.Description),
		InputSchema:  spec.input,
		OutputSchema: spec.output,
		// An update is idempotent even with no key, as its version can match only once.
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !spec.writes, IdempotentHint: true, OpenWorldHint: new(false)},
	}
}

func (t *tools[Row, Key, DBTX]) getTool() tool {
	return tool{
		verb:        "get",
		description: "Read one row of " + t.config.Name + ", with its version.",
		input:       object("", t.keyProperty()),
		output:      object("", property{"version", scalar("integer", versionText), true}, property{"row", t.rowSchema(), true}),
	}
}

const versionText = "The version of the row as it is shown."

func (t *tools[Row, Key, DBTX]) updateTool() tool {
	var changes []property
	for _, f := range t.view.Write {
		changes = append(changes, property{f.Name, writeSchema(f, f.Nullable), false})
	}
	idemKey := scalar("string", "A unique text for this update. If a call is sent twice with the same one, the second reports the success of the first.")
	idemKey.MaxLength = new(maxKey)
	return tool{
		verb: "update", writes: true,
		description: "Change one row of " + t.config.Name + ". Read it first with " + t.config.Name + "_get, and pass the version that you read. " +
			"If the row has changed since, nothing is written, and the error shows the row as it is now: decide again from that.",
		input: object("",
			t.keyProperty(),
			property{"version", scalar("integer", "The version that you read with "+t.config.Name+"_get, and decided on."), true},
			property{"changes", object("The new values of the columns to change. An object is merged into a JSON document, "+
				"where null removes a member (JSON Merge Patch).", changes...), true},
			property{"reason", scalar("string", "Why you make the change, for the audit trail."), false},
			property{"idempotency_key", idemKey, false},
		),
		output: object("",
			property{"version", scalar("integer", versionText), false},
			property{"row", t.rowSchema(), false},
			property{"replayed", scalar("boolean", "An earlier call made this update. The row is as it is now, or absent if it is gone."), false},
			property{"committed_version", scalar("integer", "On a replay, the version that the earlier call committed."), false},
		),
	}
}

func (t *tools[Row, Key, DBTX]) historyTool() tool {
	limit := scalar("integer", "The most writes to list.")
	limit.Minimum, limit.Maximum = new(1.0), new(100.0)
	entry := object("",
		property{"op", scalar("string", `"insert", "update", "delete", "touch" (only the version moved) or "outside" (an unrecorded write).`), true},
		property{"version_before", scalar("integer", ""), true},
		property{"version_after", scalar("integer", ""), true},
		property{"time", scalar("string", ""), false},
		property{"actor", object("", property{"id", scalar("string", ""), true}, property{"model", scalar("string", ""), false}), false},
		property{"reviewer", scalar("string", "The person who approved the write."), false},
		property{"columns", &jsonschema.Schema{Type: "array", Items: scalar("string", "")}, false},
		property{"old", scalar("object", "The values before, of the columns whose values are recorded."), false},
		property{"new", scalar("object", "The values after."), false},
	)
	return tool{
		verb:        "history",
		description: "List the writes to one row of " + t.config.Name + ", newest first: who changed which columns, and when.",
		input: object("",
			t.keyProperty(),
			property{"cursor", scalar("string", "The next_cursor of the page before."), false},
			property{"limit", limit, false},
		),
		output: object("",
			property{"entries", &jsonschema.Schema{Type: "array", Items: entry}, true},
			property{"next_cursor", scalar("string", "Present if there are older writes."), false},
		),
	}
}

func (t *tools[Row, Key, DBTX]) keyProperty() property {
	var parts []property
	for _, f := range t.view.Key {
		parts = append(parts, property{f.Name, writeSchema(f, false), true})
	}
	return property{"key", object("The row's key, as an object with "+strings.Join(view.Names(t.view.Key), " and ")+".", parts...), true}
}

func (t *tools[Row, Key, DBTX]) rowSchema() *jsonschema.Schema {
	var columns []property
	for _, f := range t.view.Read {
		columns = append(columns, property{f.Name, convert(plain.Reads(f.Type, f.JSON)), true})
	}
	return object("", columns...)
}

func writeSchema(f view.Field, nullable bool) *jsonschema.Schema {
	s := plain.Writes(f.Type, f.JSON)
	if !nullable {
		s.Types = slices.DeleteFunc(s.Types, func(t string) bool { return t == "null" })
	}
	return convert(s)
}

func convert(s plain.Schema) *jsonschema.Schema {
	out := &jsonschema.Schema{Description: s.Description}
	switch len(s.Types) {
	case 0:
		// An empty schema would be sent as true, which some clients refuse.
		out.Description = cmp.Or(s.Description, "A JSON value.")
	case 1:
		out.Type = s.Types[0]
	default:
		out.Types = s.Types
	}
	if s.Items != nil {
		out.Items = convert(*s.Items)
	}
	return out
}

type property struct {
	name     string
	schema   *jsonschema.Schema
	required bool
}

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

func scalar(kind, description string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: kind, Description: description}
}
