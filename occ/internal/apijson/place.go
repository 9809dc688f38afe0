package apijson

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/occkit/occkit/occ/internal/govalue"
)

// A Place is a column, a parameter, or a part of one. Its Go type says what a number means there:
// 1e18 is an id in an int64, and a measurement in a float64.
type Place struct {
	holds content
	// container is the Go type of a list or of a typed document.
	container reflect.Type
}

// A content is what a [Place] holds, as far as numbers go.
type content int

const (
	holdsNoExactNumber content = iota // such as text, a float, or an integer of 32 bits
	holdsInteger                      // of 64 bits or more
	holdsDecimal                      // which callers see as a string
	holdsDynamic                      // whatever the JSON says, for an interface{} column
	holdsScanned                      // whatever a sql.Scanner takes
	holdsUnknownJSON                  // a document, or a part of one, that no Go type describes
	holdsList                         // of values such as a column has
	holdsTypedJSON                    // a struct, a map or a slice, as encoding/json has it
)

// PlaceOf returns the place of a column or a parameter. Document says that it holds JSON.
func PlaceOf(t reflect.Type, document bool) Place {
	switch formOf(t, document) {
	case pointer:
		return PlaceOf(t.Elem(), document)
	case wrapper:
		return PlaceOf(t.Field(0).Type, document)
	case dynamic:
		if document {
			return Place{holds: holdsUnknownJSON}
		}
		return Place{holds: holdsDynamic}
	case valuer:
		return placeOfValuer(t, document)
	case verbatim:
		return Place{holds: holdsUnknownJSON}
	case decimal:
		return Place{holds: holdsDecimal}
	case list:
		return Place{holds: holdsList, container: t}
	case integer:
		return placeOfInteger(t)
	case other:
		return placeInDocument(t)
	}
	return Place{}
}

func placeOfValuer(t reflect.Type, document bool) Place {
	if document && givesDriverItsJSON(t) {
		return placeInDocument(t)
	}
	if document {
		return Place{holds: holdsUnknownJSON}
	}
	inner := reflect.TypeOf(sample(t))
	if inner == nil || inner == t {
		return Place{holds: holdsScanned}
	}
	return PlaceOf(inner, false)
}

// givesDriverItsJSON reports whether a valuer's document is what encoding/json makes of its fields.
// It judges by the zero value.
func givesDriverItsJSON(t reflect.Type) bool {
	zero := reflect.New(t).Elem()
	given, _ := Marshal(zero.Interface(), true)
	encoded, err := encodeSafely(zero)
	return err == nil && bytes.Equal(given, encoded)
}

// encodeSafely encodes a value that its own MarshalJSON may not expect.
func encodeSafely(v reflect.Value) (data json.RawMessage, err error) {
	defer govalue.RecoverPanic(&err)
	return Encode(v.Addr().Interface())
}

func placeOfInteger(t reflect.Type) Place {
	if t.Bits() < 64 {
		return Place{}
	}
	return Place{holds: holdsInteger}
}

// placeInDocument returns the place of a value that encoding/json reads and writes.
func placeInDocument(t reflect.Type) Place {
	zero := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return placeInDocument(t.Elem())
	case kind == reflect.Interface, t == reflect.TypeFor[json.Number]():
		return Place{holds: holdsUnknownJSON}
	case govalue.Has[json.Marshaler](t), govalue.Has[json.Unmarshaler](t):
		return placeOfOwnEncoding(zero)
	case govalue.Has[encoding.TextMarshaler](t):
		return Place{}
	case zero.CanInt(), zero.CanUint():
		return placeOfInteger(t)
	case slices.Contains([]reflect.Kind{reflect.Struct, reflect.Map, reflect.Slice, reflect.Array}, kind):
		return Place{holds: holdsTypedJSON, container: t}
	}
	return Place{}
}

// placeOfOwnEncoding is for a type with JSON methods. One that writes its zero as 0, as pgtype.Int8
// and big.Int do, is taken for an integer.
func placeOfOwnEncoding(zero reflect.Value) Place {
	setValid(zero)
	data, err := encodeSafely(zero)
	if err == nil && string(data) == "0" {
		return Place{holds: holdsInteger}
	}
	return Place{holds: holdsUnknownJSON}
}

// element returns the place of an array's elements, or of a map's values.
func (p Place) element() Place {
	switch {
	case p.holds == holdsUnknownJSON:
		return p
	case p.holds == holdsList:
		return PlaceOf(p.container.Elem(), false)
	case p.holds == holdsTypedJSON && p.container.Kind() != reflect.Struct:
		return placeInDocument(p.container.Elem())
	}
	return Place{}
}

// member returns the place of an object's member. Like encoding/json, it takes a field whose name
// differs in case if none matches exactly.
func (p Place) member(name string) Place {
	if p.holds != holdsTypedJSON || p.container.Kind() != reflect.Struct {
		return p.element()
	}
	fields := fieldsOf(p.container)
	i := slices.IndexFunc(fields, func(f structField) bool { return f.name == name })
	if i < 0 {
		i = slices.IndexFunc(fields, func(f structField) bool { return strings.EqualFold(f.name, name) })
	}
	if i < 0 {
		return Place{}
	}
	return fields[i].place
}

// A structField is a field under the name that encoding/json gives it.
type structField struct {
	name  string
	place Place
}

// structFields caches the result of fieldsOf for each type.
var structFields sync.Map

func fieldsOf(t reflect.Type) []structField {
	if cached, ok := structFields.Load(t); ok {
		return cached.([]structField)
	}
	// A field hides those of its name that are embedded more deeply.
	visible := reflect.VisibleFields(t)
	slices.SortStableFunc(visible, func(a, b reflect.StructField) int { return len(a.Index) - len(b.Index) })

	var fields []structField
	for _, f := range visible {
		tag := f.Tag.Get("json")
		if !f.IsExported() || tag == "-" {
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		field := structField{name: cmp.Or(name, f.Name)}
		isAlwaysQuoted := slices.Contains(strings.Split(options, ","), "string")
		if !isAlwaysQuoted {
			field.place = placeInDocument(f.Type)
		}
		fields = append(fields, field)
	}
	structFields.Store(t, fields)
	return fields
}
