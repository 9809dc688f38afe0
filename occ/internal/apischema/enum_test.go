package apischema

import (
	"database/sql/driver"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/projection"
)

type Mood string

func (Mood) EnumValues() []string { return []string{"Glad", "sad"} }

// NullMood is what sqlc writes for an enum that can be NULL.
type NullMood struct {
	Mood  Mood
	Valid bool
}

func (m NullMood) Value() (driver.Value, error) {
	if !m.Valid {
		return nil, nil
	}
	return string(m.Mood), nil
}

func TestAnEnumListsItsValuesAndTakesNoOther(t *testing.T) {
	const (
		plain    = `{"type":"string","enum":["Glad","sad"]}`
		nullable = `{"type":["string","null"],"enum":["Glad","sad",null]}`
	)
	for _, c := range []struct {
		goType       reflect.Type
		isNullable   bool
		schema       string
		right, wrong string
	}{
		{reflect.TypeFor[Mood](), false, plain, `"Glad"`, `"glad"`},
		{reflect.TypeFor[*Mood](), true, nullable, `null`, `""`},
		{reflect.TypeFor[NullMood](), true, nullable, `"sad"`, `2`},
		{reflect.TypeFor[[]Mood](), false, `{"type":"array","items":` + plain + `}`, `["sad"]`, `["sad","mad"]`},
	} {
		field := projection.Field{Column: occ.Column{Nullable: c.isNullable}, Type: c.goType}
		schema, err := json.Marshal(Input(field, false))
		if err != nil || string(schema) != c.schema {
			t.Errorf("%s is %s, %v", c.goType, schema, err)
		}
		if _, err := apijson.Unmarshal([]byte(c.right), c.goType, false); err != nil {
			t.Errorf("%s refuses %s: %v", c.goType, c.right, err)
		}
		if _, err := apijson.Unmarshal([]byte(c.wrong), c.goType, false); err == nil {
			t.Errorf("%s takes %s", c.goType, c.wrong)
		}
	}
}
