// Package action stores and edits the input of an action.
//
// An action that waits for a person is stored as its name and its input, and runs again at approval,
// perhaps days later and after a deploy. So an input must come back from JSON whole. An [InputType]
// refuses a Go type for which that is in doubt, and lets a reviewer change only the fields that are
// tagged for it:
//
//	type Refund struct {
//		Ticket int64
//		Cents  int64 `occ:"editable"`
//	}
package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
)

// MaxInput is the size in bytes of the largest input, as JSON.
const MaxInput = 64 << 10

// An InputType is the Go type of an action's input. Its errors quote no value.
type InputType struct {
	goType reflect.Type
	fields []Field
}

// A Field is one member of an input's JSON object.
type Field struct {
	Name     string
	Editable bool
	// index is that of its Go field, as for reflect.Value.FieldByIndex.
	index []int
}

// NewInputType refuses a type of which JSON would lose a part.
func NewInputType(t reflect.Type) (*InputType, error) {
	if t.Kind() != reflect.Struct || decodesItself(t) {
		return nil, fmt.Errorf("its input must be a struct that encoding/json reads field by field, and %s is not", t)
	}
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		if err := checkStorable(t.FieldByIndex(f.index).Type, map[reflect.Type]bool{}); err != nil {
			return nil, fmt.Errorf("field %s of its input: %w", f.Name, err)
		}
	}
	return &InputType{goType: t, fields: fields}, nil
}

// Encode returns an input as it is stored.
func (t *InputType) Encode(input any) ([]byte, error) {
	data, err := apijson.Encode(input)
	if err != nil {
		return nil, errors.New("its input cannot be written as JSON: look for a NaN, or a time past the year 9999")
	}
	if len(data) > MaxInput {
		return nil, fmt.Errorf("its input is %d bytes of JSON, and the limit is %d: store large content in a row, and pass its key", len(data), MaxInput)
	}
	if _, err := idempotency.Canonical(input); err != nil {
		return nil, fmt.Errorf("its input cannot be stored: %w", err)
	}
	return data, nil
}

// Decode returns a new, addressable value with a stored input. It fails if the type has changed so
// that a part of the input would be dropped.
func (t *InputType) Decode(data []byte) (reflect.Value, error) {
	input := reflect.New(t.goType).Elem()
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil || members == nil {
		return input, errors.New("its input must be a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		f, err := t.field(name)
		if err != nil {
			return input, err
		}
		if err := t.decodeMember(f, members[name], input); err != nil {
			return input, err
		}
	}
	return input, nil
}

func (t *InputType) field(name string) (Field, error) {
	at := slices.IndexFunc(t.fields, func(f Field) bool { return f.Name == name })
	if at < 0 {
		return Field{}, fmt.Errorf("its input has no field %.64q", name)
	}
	return t.fields[at], nil
}

// decodeMember sets one field of an input. It goes through the whole struct, so that the options of
// the field's JSON tag apply.
func (t *InputType) decodeMember(f Field, member json.RawMessage, input reflect.Value) error {
	field := input.FieldByIndex(f.index)
	doesNotFit := fmt.Errorf("the value of field %q does not fit its Go type, %s", f.Name, field.Type())
	field.SetZero()
	// For null, encoding/json would leave an integer at 0, and fill a nil json.RawMessage with that text.
	if string(member) == "null" {
		if !takesNull(field.Type()) {
			return doesNotFit
		}
		return nil
	}
	object, err := apijson.Encode(map[string]json.RawMessage{f.Name: member})
	if err != nil {
		return doesNotFit
	}
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	if decoder.Decode(input.Addr().Interface()) != nil {
		return doesNotFit
	}
	return nil
}

// A FieldValue is a field with its value in one input.
type FieldValue struct {
	Field
	Value json.RawMessage
}

// Values returns each field of an input from Decode, with those that its JSON omits.
func (t *InputType) Values(input reflect.Value) []FieldValue {
	var members map[string]json.RawMessage
	data, _ := apijson.Encode(input.Interface()) // it has come from JSON
	_ = json.Unmarshal(data, &members)

	values := make([]FieldValue, len(t.fields))
	for i, f := range t.fields {
		value, isListed := members[f.Name]
		if !isListed {
			value, _ = apijson.Encode(input.FieldByIndex(f.index).Interface())
		}
		values[i] = FieldValue{f, value}
	}
	return values
}

// Edit returns a stored input as a reviewer has edited it, and what that has changed. Edited is a
// whole input, or a json.RawMessage with an object of some of its members.
func (t *InputType) Edit(stored []byte, edited any) (_ []byte, edits []row.Edit, _ error) {
	original, err := t.Decode(stored)
	if err != nil {
		return nil, nil, err
	}
	result, err := t.applyEdit(stored, edited)
	if err != nil {
		return nil, nil, err
	}
	before := t.Values(original)
	for i, after := range t.Values(result) {
		if jsondoc.Same(before[i].Value, after.Value, nil) {
			continue
		}
		if !after.Editable {
			return nil, nil, fmt.Errorf(`field %q of its input cannot be edited, since it is not tagged occ:"editable"`, after.Name)
		}
		edits = append(edits, row.Edit{Field: after.Name, From: before[i].Value, To: after.Value})
	}

	// Only the edits are taken, so that an approval which brings them back comes to the same bytes.
	for _, e := range edits {
		f, _ := t.field(e.Field)
		original.FieldByIndex(f.index).Set(result.FieldByIndex(f.index))
	}
	data, err := t.Encode(original.Interface())
	return data, edits, err
}

// applyEdit returns the input that a reviewer asks for, whichever fields that changes.
func (t *InputType) applyEdit(stored []byte, edited any) (reflect.Value, error) {
	patch, isPatch := edited.(json.RawMessage)
	if !isPatch {
		whole := reflect.Indirect(reflect.ValueOf(edited))
		if !whole.IsValid() || whole.Type() != t.goType {
			return whole, fmt.Errorf("its input is a %s, and not a %T", t.goType, edited)
		}
		data, err := t.Encode(whole.Interface())
		if err != nil {
			return whole, err
		}
		return t.Decode(data)
	}

	if len(patch) > MaxInput {
		return reflect.Value{}, fmt.Errorf("the edit is %d bytes of JSON, and the limit is %d", len(patch), MaxInput)
	}
	var members, changes map[string]json.RawMessage
	_ = json.Unmarshal(stored, &members) // Edit has decoded it
	if len(patch) > 0 && (json.Unmarshal(patch, &changes) != nil || !jsondoc.IsUnicode(patch)) {
		return reflect.Value{}, errors.New("an edit must be a JSON object in UTF-8, with a member for each field that it changes")
	}
	maps.Copy(members, changes)
	data, _ := apijson.Encode(members) // they have come from JSON
	return t.Decode(data)
}
