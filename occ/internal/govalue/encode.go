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

// The values of Encoded.Type that name no Go type.
const (
	storedAsValuer = "valuer"
	storedAsJSON   = "json"
)

// maxDepth bounds the nesting of a value, and so ends a cycle of pointers.
const maxDepth = 1000

// The errors of other packages are dropped here, since they quote values.
var (
	errEncode = errors.New("cannot be stored exactly")
	errDecode = errors.New("no longer fits what was stored")
)

// dynamicTypes has, by name, the types that an interface may contain: what drivers and JSON produce.
var dynamicTypes = map[string]reflect.Type{}

func init() {
	for _, v := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		float32(0), 0.0, time.Time{}, []byte{}, []string{}, []any{}, map[string]any{}, json.Number(""), json.RawMessage{},
		[16]byte{},
	} {
		dynamicTypes[fmt.Sprintf("%T", v)] = reflect.TypeOf(v)
	}
}

// Encode encodes an addressable value, and checks that it decodes to the same.
// A type that talks to the driver is stored as the driver would see it, so a
// column that encrypts itself stays encrypted.
func Encode(v reflect.Value) (*Encoded, error) {
	for _, try := range []func(reflect.Value) (*Encoded, bool){encodeExactly, encodeStandIn, encodeAsJSON} {
		if e, ok := try(v); ok {
			return e, nil
		}
	}
	return nil, fmt.Errorf("a value of type %s %w", v.Type(), errEncode)
}

// encodeExactly takes a value apart, and reports whether it can be put together again as the same.
func encodeExactly(v reflect.Value) (*Encoded, bool) {
	e, err := encode(v, 0)
	if err != nil {
		return nil, false
	}
	back, err := Decode(e, v.Type())
	return e, err == nil && Same(v, back)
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

// encode takes an addressable value apart. A type that can marshal itself is asked to.
func encode(v reflect.Value, depth int) (*Encoded, error) {
	if depth > maxDepth {
		return nil, errEncode
	}
	switch self := v.Addr().Interface().(type) {
	case *time.Time:
		return encodeTime(*self)
	case sql.Scanner:
		if x, ok := valueToScan(v); ok {
			return encodeItems(storedAsValuer, depth, reflect.ValueOf(&x).Elem())
		}
	case binaryCodec:
		data, err := self.MarshalBinary()
		return &Encoded{Bytes: data}, err
	case textCodec:
		if v.Kind() == reflect.Struct {
			data, err := self.MarshalText()
			return &Encoded{Bytes: data}, err
		}
	}
	return encodeByKind(v, depth)
}

// valueToScan returns what a Scanner gives the driver, if it can be stored as that.
func valueToScan(v reflect.Value) (any, bool) {
	x, ok := Driver(v)
	if ok && ofPgx(v.Type()) {
		// Not all of pgx's types scan what they give. Those can be stored by their fields, which hide nothing.
		ok = rescan(Addressable(v))
	}
	return x, ok
}

func encodeByKind(v reflect.Value, depth int) (*Encoded, error) {
	if IsNil(v) {
		return nil, nil
	}
	if data, ok := scalarBytes(v); ok {
		return &Encoded{Bytes: data}, nil
	}
	switch v.Kind() {
	case reflect.Pointer:
		return encodeItems("", depth, v.Elem())
	case reflect.Interface:
		return encodeItems(v.Elem().Type().String(), depth, Addressable(v.Elem()))
	case reflect.Slice, reflect.Array:
		elements := make([]reflect.Value, v.Len())
		for i := range elements {
			elements[i] = v.Index(i)
		}
		return encodeItems("", depth, elements...)
	case reflect.Map:
		return encodeItems("", depth, keysAndValues(v)...)
	case reflect.Struct:
		return encodeFields(v, depth)
	}
	return nil, errEncode
}

// scalarBytes returns a boolean, a number, a string or bytes as Encoded.Bytes has it.
func scalarBytes(v reflect.Value) (_ []byte, isScalar bool) {
	switch {
	case v.Kind() == reflect.Bool:
		return strconv.AppendBool(nil, v.Bool()), true
	case v.CanInt():
		return strconv.AppendInt(nil, v.Int(), 10), true
	case v.CanUint():
		return strconv.AppendUint(nil, v.Uint(), 10), true
	case v.CanFloat():
		return strconv.AppendFloat(nil, v.Float(), 'g', -1, 64), true
	case v.Kind() == reflect.String:
		return []byte(v.String()), true
	case IsBytes(v.Type()):
		return v.Bytes(), true
	}
	return nil, false
}

// keysAndValues returns each key of a map, followed by its value. The keys are sorted, so that equal
// maps encode alike.
func keysAndValues(m reflect.Value) (items []reflect.Value) {
	keys := map[string]reflect.Value{}
	for key := range m.Seq() {
		keys[fmt.Sprintf("%#v", key)] = key
	}
	for _, text := range slices.Sorted(maps.Keys(keys)) {
		key := keys[text]
		items = append(items, Addressable(key), Addressable(m.MapIndex(key)))
	}
	return items
}

func encodeItems(typeName string, depth int, items ...reflect.Value) (*Encoded, error) {
	e := &Encoded{Type: typeName}
	for _, item := range items {
		encoded, err := encode(item, depth+1)
		if err != nil {
			return nil, err
		}
		e.Items = append(e.Items, encoded)
	}
	return e, nil
}

func encodeFields(v reflect.Value, depth int) (*Encoded, error) {
	e := &Encoded{Fields: map[string]*Encoded{}}
	for i := range v.NumField() {
		f := v.Type().Field(i)
		if isProtobufState(f.Type) {
			continue
		}
		encoded, err := encode(field(v, i), depth+1)
		if err != nil {
			return nil, err
		}
		e.Fields[f.Name] = encoded
	}
	return e, nil
}

// encodeTime stores a time as MarshalBinary does, and the name and offset of its zone as two items.
// MarshalBinary drops the name, without which SQLite's driver cannot read back what it writes.
func encodeTime(t time.Time) (*Encoded, error) {
	var e Encoded
	if t.Location() != time.UTC {
		name, offset := t.Zone()
		e.Items = []*Encoded{{Bytes: []byte(name)}, {Bytes: strconv.AppendInt(nil, int64(offset), 10)}}
		// MarshalBinary garbles an offset with odd seconds, and takes one of -1 minute for its mark of UTC.
		if offset%60 != 0 || offset == -60 {
			t = t.UTC()
		}
	}
	var err error
	e.Bytes, err = t.MarshalBinary()
	return &e, err
}
