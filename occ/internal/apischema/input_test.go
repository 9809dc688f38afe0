package apischema

import (
	"database/sql"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

func TestAJSONColumnHasItsMembersIfItsGoTypeTells(t *testing.T) {
	type item struct {
		SKU string `json:"sku"`
	}
	type cart struct {
		Items []item `json:"items"`
	}
	const unknown = `{"type":"object","description":"A JSON document, with no quotes around it.","additionalProperties":true}`
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[[]byte]():          unknown,
		reflect.TypeFor[json.RawMessage](): unknown,
		reflect.TypeFor[string]():          unknown,
		reflect.TypeFor[sql.NullString]():  unknown,
		reflect.TypeFor[[]string]():        `{"type":"array","items":{"type":"string"}}`,
		reflect.TypeFor[*cart](): `{"type":"object","properties":{"items":{"type":["array","null"],"items":{"type":"object",` +
			`"properties":{"sku":{"type":"string"}},"required":["sku"],"additionalProperties":false}}},"additionalProperties":false}`,
	} {
		if got, err := json.Marshal(Input(projection.Field{Column: occ.Column{JSON: true}, Type: typ}, true)); err != nil || string(got) != want {
			t.Errorf("%s is %s, %v", typ, got, err)
		}
	}
}
