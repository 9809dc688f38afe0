package document

import (
	"fmt"
	"reflect"

	"github.com/occkit/occkit/occ/internal/value"
)

// Text returns the JSON that a driver makes of a column's addressable value, which it
// may share memory with. typed reports that the Go type decodes the document, and so
// may have dropped members or rounded numbers.
func Text(v reflect.Value) (text []byte, typed bool, err error) {
	if text, err = value.JSON(v); err != nil {
		return nil, false, fmt.Errorf("a value of type %s cannot be written as JSON", v.Type())
	}
	if v.Kind() == reflect.Interface {
		return text, !v.IsNil() && decodes(v.Elem().Type()), nil
	}
	return text, decodes(v.Type()), nil
}

func decodes(t reflect.Type) bool {
	switch {
	case t.Kind() == reflect.Pointer:
		return decodes(t.Elem())
	case value.Wraps(t):
		return decodes(t.Field(0).Type)
	}
	return !value.IsText(t)
}
