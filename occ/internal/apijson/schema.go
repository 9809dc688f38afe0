package apijson

import (
	"reflect"
	"strings"
)

// A Schema is the JSON Schema of a column's values. No type means any.
type Schema struct {
	Types       []string
	Description string
	Items       *Schema
	// Enum has the only strings that may be written. A read can show others, such as a value
	// that the database has gained since the code was generated.
	Enum []string
}

// Reads describes what Marshal and then ToCaller give for a type.
func Reads(t reflect.Type, document bool) Schema { return schemaOf(t, document, false) }

// Writes describes what Unmarshal takes for a type.
func Writes(t reflect.Type, document bool) Schema { return schemaOf(t, document, true) }

func schemaOf(t reflect.Type, document, write bool) Schema {
	if document || IsDocument(t) {
		return Schema{Description: "A JSON document."}
	}
	s := valueSchema(t, write)
	if s.Types != nil && Nullable(t) {
		s.Types = append(s.Types, "null")
	}
	return s
}

// valueSchema leaves null out. It names no format, since a date may be "infinity".
func valueSchema(t reflect.Type, write bool) Schema {
	of := func(types, description string) Schema {
		return Schema{Types: strings.Fields(types), Description: description}
	}
	if values := EnumValues(t); write && len(values) > 0 {
		return Schema{Types: []string{"string"}, Enum: values}
	}
	switch formOf(t, false) {
	case pointer:
		return valueSchema(t.Elem(), write)
	case wrapper:
		return valueSchema(t.Field(0).Type, write)
	case valuer:
		inner := reflect.TypeOf(sample(t))
		if inner != nil && inner != t {
			return valueSchema(inner, write)
		}
	case decimal:
		return of("string", `A decimal, such as "12.50".`)
	case date:
		return of("string", `A date, such as "2026-01-31".`)
	case instant:
		return of("string", `A time, such as "2026-01-31T09:30:00Z".`)
	case text, mac, str:
		return of("string", "")
	case binary:
		return of("string", "Bytes in base64.")
	case boolean:
		return of("boolean", "")
	case integer:
		if write && t.Bits() == 64 {
			return of("integer string", "An integer. Quote one of more than 15 digits, which a client may round.")
		}
		if t.Bits() == 64 {
			return of("integer string", "An integer, in quotes if it is too large for a float.")
		}
		return of("integer", "")
	case float:
		if write {
			return of("number", "")
		}
		return of("number string", `A number, or "NaN", "+Inf" or "-Inf".`)
	case list:
		items := schemaOf(t.Elem(), false, write)
		return Schema{Types: []string{"array"}, Items: &items}
	}
	return Schema{}
}
