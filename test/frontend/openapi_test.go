package frontend

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
)

// at returns a part of a value's JSON.
func at(t *testing.T, value any, path ...string) (part any) {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	must(t, json.Unmarshal(data, &part))
	for _, name := range path {
		members, _ := part.(map[string]any)
		if part = members[name]; part == nil {
			t.Fatalf("there is nothing at %q", path)
		}
	}
	return part
}

// withoutDescriptions is for comparing, since a tool has the description of a choice on its first branch.
func withoutDescriptions(schema any) any {
	switch parts := schema.(type) {
	case map[string]any:
		delete(parts, "description")
		for _, part := range parts {
			withoutDescriptions(part)
		}
	case []any:
		for _, part := range parts {
			withoutDescriptions(part)
		}
	}
	return schema
}

func TestTheOpenAPIDocumentHasTheSchemasOfTheTools(t *testing.T) {
	_, s := openShop(t, dbtest.SQLite.NewURL(t), dbConfig(), "tenant_id")
	outputs := map[string]any{}
	for tool, err := range s.tools.Tools(t.Context(), nil) {
		must(t, err)
		outputs[tool.Name] = tool.OutputSchema
	}
	for schema, ofTool := range map[string]any{
		"OrdersRow": at(t, outputs, "orders_get", "properties", "row"),
		"History":   at(t, outputs, "orders_history"),
		"Review":    at(t, outputs, "orders_review"),
		"Lease":     at(t, outputs, "orders_renew"),
	} {
		if inDocument := at(t, s.checked, "components", "schemas", schema); !reflect.DeepEqual(withoutDescriptions(inDocument), withoutDescriptions(ofTool)) {
			t.Errorf("%s is %v, and for the tool %v", schema, inDocument, ofTool)
		}
	}
}
