package govalue

import (
	"database/sql"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// An Encoded is a value in a form that marshals to JSON and loses nothing. It is
// a stored format. The Go type says which field is in use, and nil is a nil.
type Encoded struct {
	// Bytes holds a string, bytes, a number as text, or what a type marshals to.
	Bytes []byte `json:"b,omitempty"`
	// Items holds elements, a map's keys and values in turn, or the one value
	// behind a pointer, an interface or a driver.Valuer.
	Items []*Encoded `json:"i,omitempty"`
	// Fields holds a struct.
	Fields map[string]*Encoded `json:"f,omitempty"`
	// Type names the type of the value in an interface, or else says that the value
	// is stored as a "valuer" gives it or as "json".
	Type string `json:"t,omitempty"`
}

const maxDepth = 1000

// The errors of other packages are dropped here, since they quote values.
var (
	errEncode = errors.New("cannot be stored exactly")
	errDecode = errors.New("no longer fits what was stored")
)

// dynamic holds the types that an interface may contain: what drivers and JSON produce.
var dynamic = map[string]reflect.Type{}

func init() {
	for _, v := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		float32(0), 0.0, time.Time{}, []byte{}, []string{}, []any{}, map[string]any{}, json.Number(""), json.RawMessage{},
		[16]byte{},
	} {
		dynamic[fmt.Sprintf("%T", v)] = reflect.TypeOf(v)
	}
}

// Encode encodes an addressable value, and checks that it decodes to the same.
// A type that talks to the driver is stored as the driver would see it, so a
// column that encrypts itself stays encrypted.
func Encode(v reflect.Value) (*Encoded, error) {
	for _, try := range []func(reflect.Value) (*Encoded, bool){exactly, asSent, asJSON} {
		if e, ok := try(v); ok {
			return e, nil
		}
	}
	return nil, fmt.Errorf("a value of type %s %w", v.Type(), errEncode)
}

func exactly(v reflect.Value) (*Encoded, bool) {
	e, err := encode(v, 0)
	if err != nil {
		return nil, false
	}
	back, err := Decode(e, v.Type())
	return e, err == nil && Same(v, back)
}

// Decode returns the addressable value of type t that e holds.
func Decode(e *Encoded, t reflect.Type) (reflect.Value, error) {
	v := reflect.New(t).Elem()
	if decode(e, v) != nil {
		return v, fmt.Errorf("type %s %w", t, errDecode)
	}
	return v, nil
}

type (
	binaryCodec interface {
		encoding.BinaryMarshaler
		encoding.BinaryUnmarshaler
	}
	textCodec interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
)

func encode(v reflect.Value, depth int) (*Encoded, error) {
	var (
		e     Encoded
		items []reflect.Value
		err   error
	)
	if depth > maxDepth {
		return nil, errEncode
	}
	switch self := v.Addr().Interface().(type) {
	case *time.Time:
		return encodeTime(*self)
	case sql.Scanner:
		// Not all of pgx's types scan what they give, and their fields hide nothing.
		if x, ok := Driver(v); ok && (!ofPgx(v.Type()) || rescan(Addressable(v))) {
			return encodeItems(&Encoded{Type: "valuer"}, []reflect.Value{reflect.ValueOf(&x).Elem()}, depth)
		}
	case binaryCodec:
		e.Bytes, err = self.MarshalBinary()
		return &e, err
	case textCodec:
		if v.Kind() == reflect.Struct {
			e.Bytes, err = self.MarshalText()
			return &e, err
		}
	}
	switch kind := v.Kind(); {
	case IsNil(v):
		return nil, nil
	case kind == reflect.Bool:
		e.Bytes = strconv.AppendBool(nil, v.Bool())
	case v.CanInt():
		e.Bytes = strconv.AppendInt(nil, v.Int(), 10)
	case v.CanUint():
		e.Bytes = strconv.AppendUint(nil, v.Uint(), 10)
	case v.CanFloat():
		e.Bytes = strconv.AppendFloat(nil, v.Float(), 'g', -1, 64)
	case kind == reflect.String:
		e.Bytes = []byte(v.String())
	case IsBytes(v.Type()):
		e.Bytes = v.Bytes()
	case kind == reflect.Pointer:
		items = append(items, v.Elem())
	case kind == reflect.Interface:
		e.Type, items = v.Elem().Type().String(), append(items, Addressable(v.Elem()))
	case kind == reflect.Slice, kind == reflect.Array:
		for i := range v.Len() {
			items = append(items, v.Index(i))
		}
	case kind == reflect.Map:
		// In order, so that equal values encode alike.
		keys := map[string]reflect.Value{}
		for key := range v.Seq() {
			keys[fmt.Sprintf("%#v", key)] = key
		}
		for _, name := range slices.Sorted(maps.Keys(keys)) {
			items = append(items, Addressable(keys[name]), Addressable(v.MapIndex(keys[name])))
		}
	case kind == reflect.Struct:
		e.Fields = map[string]*Encoded{}
		for i := range v.NumField() {
			if f := v.Type().Field(i); !bookkeeping(f.Type) && err == nil {
				e.Fields[f.Name], err = encode(field(v, i), depth+1)
			}
		}
		return &e, err
	default:
		return nil, errEncode
	}
	return encodeItems(&e, items, depth)
}

// encodeTime adds the zone where MarshalBinary would not do. That drops its name, without
// which SQLite's driver cannot read back what it writes, and garbles an offset of odd seconds.
func encodeTime(t time.Time) (*Encoded, error) {
	var e Encoded
	if t.Location() != time.UTC {
		name, offset := t.Zone()
		e.Items = []*Encoded{{Bytes: []byte(name)}, {Bytes: strconv.AppendInt(nil, int64(offset), 10)}}
		if offset%60 != 0 || offset == -60 {
			t = t.UTC()
		}
	}
	var err error
	e.Bytes, err = t.MarshalBinary()
	return &e, err
}

func decodeTime(e *Encoded, t *time.Time) error {
	if err := t.UnmarshalBinary(e.Bytes); err != nil || len(e.Items) != 2 || slices.Contains(e.Items, nil) {
		return err
	}
	offset, err := strconv.Atoi(string(e.Items[1].Bytes))
	if name, now := t.Zone(); name != string(e.Items[0].Bytes) || now != offset {
		*t = t.In(time.FixedZone(string(e.Items[0].Bytes), offset))
	}
	return err
}

func encodeItems(e *Encoded, items []reflect.Value, depth int) (*Encoded, error) {
	for _, item := range items {
		encoded, err := encode(item, depth+1)
		if err != nil {
			return nil, err
		}
		e.Items = append(e.Items, encoded)
	}
	return e, nil
}

// decode sets v, which is zero.
func decode(e *Encoded, v reflect.Value) error {
	if e == nil {
		return nil
	}
	if e.Type == "json" {
		return decodeJSON(e, v)
	}
	switch self := v.Addr().Interface().(type) {
	case *time.Time:
		return decodeTime(e, self)
	case sql.Scanner:
		if e.Type == "valuer" {
			var x any
			// The zero value is the best NULL that some types have.
			if len(e.Items) != 1 || decode(e.Items[0], reflect.ValueOf(&x).Elem()) != nil || !Scan(v, x) && x != nil {
				return errDecode
			}
			return nil
		}
	case binaryCodec:
		return self.UnmarshalBinary(e.Bytes)
	case textCodec:
		if v.Kind() == reflect.Struct {
			return self.UnmarshalText(e.Bytes)
		}
	}
	t, n := v.Type(), len(e.Items)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer && n == 1:
		v.Set(reflect.New(t.Elem()))
		return decode(e.Items[0], v.Elem())
	case kind == reflect.Interface && n == 1 && dynamic[e.Type] != nil && dynamic[e.Type].AssignableTo(t):
		elem, err := Decode(e.Items[0], dynamic[e.Type])
		v.Set(elem)
		return err
	case kind == reflect.Map && n%2 == 0:
		v.Set(reflect.MakeMap(t))
		for pair := range slices.Chunk(e.Items, 2) {
			key, err1 := Decode(pair[0], t.Key())
			elem, err2 := Decode(pair[1], t.Elem())
			if err1 != nil || err2 != nil {
				return errDecode
			}
			v.SetMapIndex(key, elem)
		}
		return nil
	case kind == reflect.Struct && e.Bytes == nil && n == 0:
		for name, encoded := range e.Fields {
			f, ok := t.FieldByName(name)
			if !ok || len(f.Index) > 1 || decode(encoded, field(v, f.Index[0])) != nil {
				return errDecode
			}
		}
		return nil
	case !IsBytes(t) && e.Bytes == nil && (kind == reflect.Slice || kind == reflect.Array && n == t.Len()):
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(t, n, n))
		}
		for i, item := range e.Items {
			if err := decode(item, v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case n > 0 || e.Fields != nil:
		return errDecode
	}
	return decodeScalar(e.Bytes, v)
}

func decodeScalar(data []byte, v reflect.Value) error {
	text, t := string(data), v.Type()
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
