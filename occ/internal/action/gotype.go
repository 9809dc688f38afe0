package action

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/govalue"
)

// This file looks at a Go type as encoding/json does.

// fieldsOf returns the members of a struct's JSON object, with those of the structs that it embeds.
func fieldsOf(t reflect.Type) (fields []Field, _ error) {
	for goField := range t.Fields() {
		found, err := membersOf(goField)
		if err != nil {
			return nil, fmt.Errorf("field %s of %s %w", goField.Name, t, err)
		}
		for _, f := range found {
			if slices.ContainsFunc(fields, func(other Field) bool { return other.Name == f.Name }) {
				return nil, fmt.Errorf("%s has two fields named %q in JSON: give each a name of its own", t, f.Name)
			}
			f.index = slices.Concat(goField.Index, f.index)
			fields = append(fields, f)
		}
	}
	return fields, nil
}

// membersOf returns the members that one Go field gives its struct. Its error completes a sentence
// that begins with the field.
func membersOf(f reflect.StructField) ([]Field, error) {
	jsonTag, occTag := f.Tag.Get("json"), f.Tag.Get("occ")
	name, _, _ := strings.Cut(jsonTag, ",")
	isFlattened := f.Anonymous && name == ""
	switch {
	case f.Type.Size() == 0:
		return nil, nil
	case occTag != "" && occTag != "editable":
		return nil, fmt.Errorf(`has the tag occ:%q, and the only one that there is is occ:"editable"`, occTag)
	case jsonTag == "-":
		return nil, errors.New(`is tagged json:"-", so a review would lose it: take the tag or the field out`)
	case isFlattened && f.Type.Kind() == reflect.Pointer:
		return nil, errors.New("is an embedded pointer: embed the struct itself, or name the field")
	case isFlattened && f.Type.Kind() == reflect.Struct && occTag != "":
		return nil, errors.New("is embedded, so its tag has no effect: tag the fields inside it")
	case isFlattened && f.Type.Kind() == reflect.Struct:
		return fieldsOf(f.Type)
	case !f.IsExported():
		return nil, errors.New("is not exported, so a review would lose it: export it")
	}
	return []Field{{Name: cmp.Or(name, f.Name), Editable: occTag != ""}}, nil
}

// checkStorable refuses the type of a field whose values may not come back from JSON as they were.
func checkStorable(t reflect.Type, checked map[reflect.Type]bool) error {
	if checked[t] || decodesItself(t) {
		return nil
	}
	checked[t] = true
	if govalue.Has[json.Marshaler](t) || govalue.Has[encoding.TextMarshaler](t) {
		return fmt.Errorf("%s can write itself as JSON, but not read itself: give it an UnmarshalJSON or an UnmarshalText", t)
	}
	switch t.Kind() {
	case reflect.Interface:
		return fmt.Errorf("%s is an interface, whose value would come back as another type: use a concrete type, or json.RawMessage", t)
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%s has no JSON form", t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkStorable(t.Elem(), checked)
	case reflect.Struct:
		return checkNestedStruct(t, checked)
	}
	return nil
}

func checkNestedStruct(t reflect.Type, checked map[reflect.Type]bool) error {
	fields, err := fieldsOf(t)
	if err != nil {
		return err
	}
	for _, f := range fields {
		if f.Editable {
			return fmt.Errorf("field %s of %s is tagged editable, which only the input's own fields can be", f.Name, t)
		}
		if err := checkStorable(t.FieldByIndex(f.index).Type, checked); err != nil {
			return err
		}
	}
	return nil
}

func decodesItself(t reflect.Type) bool {
	return govalue.Has[json.Unmarshaler](t) || govalue.Has[encoding.TextUnmarshaler](t)
}

// takesNull reports whether JSON's null is a value of a type.
func takesNull(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return true
	}
	zero, err := json.Marshal(reflect.New(t).Interface())
	return err == nil && string(zero) == "null"
}
