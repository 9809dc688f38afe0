package govalue

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// Decode returns the addressable value of type t that e holds. The type may have changed since e was
// stored, so it fails if e does not have the shape that Encode would give a value of that type.
func Decode(e *Encoded, t reflect.Type) (reflect.Value, error) {
	v := reflect.New(t).Elem()
	if decode(e, v) != nil {
		return v, fmt.Errorf("type %s %w", t, errDecode)
	}
	return v, nil
}

// decode sets v, which is zero. Its cases mirror those of encode.
func decode(e *Encoded, v reflect.Value) error {
	if e == nil {
		return nil
	}
	if e.Type == storedAsJSON {
		return decodeJSON(e, v)
	}
	switch self := v.Addr().Interface().(type) {
	case *time.Time:
		return decodeTime(e, self)
	case sql.Scanner:
		if e.Type == storedAsValuer {
			return decodeValuer(e, v)
		}
	case binaryCodec:
		return self.UnmarshalBinary(e.Bytes)
	case textCodec:
		if v.Kind() == reflect.Struct {
			return self.UnmarshalText(e.Bytes)
		}
	}

	kind := v.Kind()
	isList := (kind == reflect.Slice || kind == reflect.Array) && !IsBytes(v.Type())
	switch {
	case kind == reflect.Pointer:
		return decodePointer(e, v)
	case kind == reflect.Interface:
		return decodeInterface(e, v)
	case kind == reflect.Map:
		return decodeMap(e, v)
	case kind == reflect.Struct:
		return decodeStruct(e, v)
	case isList:
		return decodeList(e, v)
	case len(e.Items) > 0 || e.Fields != nil:
		return errDecode
	}
	return decodeScalar(e.Bytes, v)
}

func decodeTime(e *Encoded, t *time.Time) error {
	if err := t.UnmarshalBinary(e.Bytes); err != nil {
		return err
	}
	hasZone := len(e.Items) == 2 && !slices.Contains(e.Items, nil)
	if !hasZone {
		return nil
	}
	name := string(e.Items[0].Bytes)
	offset, err := strconv.Atoi(string(e.Items[1].Bytes))
	if err != nil {
		return err
	}
	gotName, gotOffset := t.Zone()
	if gotName != name || gotOffset != offset {
		*t = t.In(time.FixedZone(name, offset))
	}
	return nil
}

// decodeValuer has a Scanner scan what it once gave the driver.
func decodeValuer(e *Encoded, v reflect.Value) error {
	if len(e.Items) != 1 {
		return errDecode
	}
	var x any
	if err := decode(e.Items[0], reflect.ValueOf(&x).Elem()); err != nil {
		return err
	}
	scanned := Scan(v, x)
	if !scanned && x != nil { // for a type that refuses NULL, the zero value stands for it
		return errDecode
	}
	return nil
}

func decodePointer(e *Encoded, v reflect.Value) error {
	if len(e.Items) != 1 {
		return errDecode
	}
	v.Set(reflect.New(v.Type().Elem()))
	return decode(e.Items[0], v.Elem())
}

func decodeInterface(e *Encoded, v reflect.Value) error {
	t := dynamicTypes[e.Type]
	if len(e.Items) != 1 || t == nil || !t.AssignableTo(v.Type()) {
		return errDecode
	}
	inner, err := Decode(e.Items[0], t)
	v.Set(inner)
	return err
}

func decodeMap(e *Encoded, v reflect.Value) error {
	if len(e.Items)%2 != 0 {
		return errDecode
	}
	t := v.Type()
	v.Set(reflect.MakeMap(t))
	for pair := range slices.Chunk(e.Items, 2) {
		key, err := Decode(pair[0], t.Key())
		if err != nil {
			return err
		}
		value, err := Decode(pair[1], t.Elem())
		if err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func decodeStruct(e *Encoded, v reflect.Value) error {
	if e.Bytes != nil || len(e.Items) > 0 {
		return errDecode
	}
	for name, encoded := range e.Fields {
		f, found := v.Type().FieldByName(name)
		isPromoted := len(f.Index) > 1
		if !found || isPromoted {
			return errDecode
		}
		if err := decode(encoded, field(v, f.Index[0])); err != nil {
			return err
		}
	}
	return nil
}

func decodeList(e *Encoded, v reflect.Value) error {
	n := len(e.Items)
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	if e.Bytes != nil || v.Len() != n {
		return errDecode
	}
	for i, item := range e.Items {
		if err := decode(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(data []byte, v reflect.Value) error {
	text := string(data)
	t := v.Type()
	switch {
	case t.Kind() == reflect.String:
		v.SetString(text)
	case IsBytes(t) && t.Kind() == reflect.Slice:
		v.SetBytes(append([]byte{}, data...))
	case IsBytes(t) && t.Len() == len(data):
		copy(v.Bytes(), data)
	case t.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return err
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, t.Bits())
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, t.Bits())
		v.SetUint(n)
		return err
	case v.CanFloat():
		f, err := strconv.ParseFloat(text, 64)
		v.SetFloat(f)
		return err
	default:
		return errDecode
	}
	return nil
}
