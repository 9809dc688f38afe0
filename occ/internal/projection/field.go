package projection

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// A Field is a column, or a parameter, with its place in a struct. It converts between the
// struct's value and a caller's JSON.
type Field struct {
	occ.Column
	// Type is the Go type whose JSON callers see. It is the struct field's own type, unless
	// the column has a converter.
	Type reflect.Type

	index     int        // of the field in its struct
	converter *converter // nil for most columns
	place     apijson.Place
}

// newField returns the field at an index of a struct.
func newField(column occ.Column, goType reflect.Type, index int) Field {
	f := Field{Column: column, Type: goType, index: index}
	if column.Key == 0 {
		f.converter = converterFor(column.SQLType, goType)
	}
	if f.converter != nil {
		f.Type = f.converter.shownType
	}
	f.JSON = f.JSON || apijson.IsDocument(f.Type)
	f.Nullable = f.Nullable && apijson.Nullable(f.Type)
	f.place = apijson.PlaceOf(f.Type, f.JSON)
	return f
}

// isDynamic reports whether the field's Go type is an interface.
func (f Field) isDynamic() bool { return f.Type.Kind() == reflect.Interface }

// show returns the field's value in a struct as a caller gets it, with large integers in quotes.
func (f Field) show(row reflect.Value) (json.RawMessage, error) {
	data, err := f.encodeFrom(row)
	if err != nil {
		return nil, err
	}
	return apijson.ToCaller(data, f.place), nil
}

// receive is the first step with any value from a caller. It takes integers out of their quotes, and
// refuses a number that may have been rounded. Current is the JSON that the caller is changing, or nil.
func (f Field) receive(data, current json.RawMessage) (json.RawMessage, error) {
	exact, err := apijson.FromCaller(data, f.place, current)
	if err != nil {
		return nil, f.refuse(err)
	}
	return exact, nil
}

// encodeFrom returns the JSON of the field's value in a struct.
func (f Field) encodeFrom(row reflect.Value) (json.RawMessage, error) {
	return f.encode(row.Field(f.index))
}

// encode returns the JSON of a value of the field.
func (f Field) encode(field reflect.Value) (json.RawMessage, error) {
	value := field.Interface()
	if f.converter != nil {
		value = f.converter.toShown(value)
	}
	marshal := apijson.Marshal
	if f.isDynamic() {
		marshal = apijson.MarshalDynamic
	}
	data, err := marshal(value, f.JSON)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", f.Name, err)
	}
	return data, nil
}

// decode returns the field's value for some JSON. An error's text is the rest of a sentence
// that starts with the field's name, such as "must be an integer".
func (f Field) decode(data json.RawMessage) (reflect.Value, error) {
	value, err := apijson.Unmarshal(data, f.Type, f.JSON)
	if err != nil {
		return value, err
	}
	if err := fitColumn(value, f.SQLType, data); err != nil {
		return value, err
	}
	if f.converter != nil {
		value = f.converter.toModel(value)
	}
	return value, nil
}

// set decodes a caller's value into the field's place in a struct. It refuses a value of which
// the field's Go type would silently drop a part. Before is the JSON of the value that the caller
// has changed, or nil.
func (f Field) set(target reflect.Value, before, data json.RawMessage) error {
	value, err := f.decode(data)
	if err != nil {
		return f.refuse(err)
	}
	target.Field(f.index).Set(value)

	if !f.mayDropPartOf(data) {
		return nil
	}
	kept, err := f.encodeFrom(target)
	if err != nil {
		return Refuse("%q is not a value that its type can hold", f.Name)
	}
	if err := jsondoc.CheckKept(f.Type, before, data, kept); err != nil {
		return f.refuse(err)
	}
	return nil
}

// mayDropPartOf reports whether data is on its way to a column through a Go type that decodes
// it, and so ignores members that it does not know. An object that is only the input of an action
// does not count: its type need not encode all that it decodes.
func (f Field) mayDropPartOf(data json.RawMessage) bool {
	isTyped := !f.isDynamic() && jsondoc.Decodes(f.Type)
	isObjectForColumn := f.SQLType != "" && bytes.HasPrefix(data, []byte("{"))
	return isTyped && (f.JSON || isObjectForColumn)
}

// refuse returns an [InputError] of the field's name and the rest of a sentence about it.
func (f Field) refuse(predicate error) error { return Refuse("%q %v", f.Name, predicate) }
