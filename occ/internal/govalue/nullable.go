package govalue

import "reflect"

// NullableOf returns the T of a *T, or of a struct such as sql.Null[T].
func NullableOf(t reflect.Type) (_ reflect.Type, ok bool) {
	if t.Kind() == reflect.Pointer {
		return t.Elem(), true
	}
	if t.Kind() != reflect.Struct || t.NumField() != 2 || !t.Field(0).IsExported() {
		return nil, false
	}
	return t.Field(0).Type, t.Field(1).Name == "Valid" && t.Field(1).Type.Kind() == reflect.Bool
}
