package idempotency

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A request's fingerprint is a hash of its JSON. If encoding/json dropped a part of the request, two
// different requests could pass for one, and the second would be answered with the first one's result.
// This file finds such parts, and describes each so that it completes the sentence "it has …".

const notUTF8 = "a string that is not UTF-8; use []byte"

// findLoss describes a part of v that encoding/json drops silently, if there is one.
// It goes only where json.Marshal has been, so it meets no cycle.
func findLoss(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.Pointer, reflect.Interface:
		return findLoss(v.Elem())
	}
	s := shapeOf(v.Type(), v.CanAddr())
	switch {
	case s.lost != "", s.whole:
		return s.lost
	case s.text:
		return findTextLoss(v)
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return notUTF8
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		for key, elem := range v.Seq2() {
			if part := cmp.Or(findTextLoss(key), findLoss(elem)); part != "" {
				return part
			}
		}
	case reflect.Struct:
		for _, index := range s.fields {
			field, _ := v.FieldByIndexErr(index) // none behind an embedded nil
			if part := findLoss(field); part != "" {
				return part
			}
		}
	}
	return ""
}

// findTextLoss checks a map's key, or a value that marshals to text.
func findTextLoss(v reflect.Value) string {
	if v.CanAddr() {
		v = v.Addr()
	}
	if v.Kind() == reflect.String && !utf8.ValidString(v.String()) {
		return notUTF8
	}
	if !v.CanInterface() || v.Kind() == reflect.Pointer && v.IsNil() {
		return ""
	}
	if m, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
		if text, _ := m.MarshalText(); !utf8.Valid(text) {
			return notUTF8
		}
	}
	return ""
}

// A shape is what a type alone tells of how its values marshal.
type shape struct {
	lost   string  // what all of them lose
	whole  bool    // none loses anything
	text   bool    // they marshal to text
	fields [][]int // what a struct marshals
}

// Methods with a pointer receiver count only for an addressable value.
type subject struct {
	reflect.Type
	addressable bool
}

var shapes sync.Map // of subject to *shape

func shapeOf(t reflect.Type, addressable bool) *shape {
	if s, ok := shapes.Load(subject{t, addressable}); ok {
		return s.(*shape)
	}
	s := new(shape)
	methods := t
	if addressable {
		methods = reflect.PointerTo(t)
	}
	kind := t.Kind()
	switch {
	case marshals(methods):
		s.lost = embeddedMarshaler(t, map[reflect.Type]bool{})
		s.whole = methods.Implements(jsonMarshaler) // its own JSON is taken on trust
		s.text = true
	case kind == reflect.Struct:
		s.lost = s.collect(t, nil, map[string]bool{}, map[reflect.Type]bool{})
	case kind == reflect.Slice, kind == reflect.Array:
		s.whole = t.Elem() == reflect.TypeFor[byte]()
	}
	shapes.Store(subject{t, addressable}, s)
	return s
}

var (
	jsonMarshaler = reflect.TypeFor[json.Marshaler]()
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
	// encoding/json ignores a tag's name that has any other character.
	validName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]+$`)
)

func marshals(t reflect.Type) bool { return t.Implements(jsonMarshaler) || t.Implements(textMarshaler) }

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// embeddedMarshaler describes a struct that has several fields, one of which lends it a
// marshaling method, as time.Time does.
func embeddedMarshaler(t reflect.Type, entered map[reflect.Type]bool) string {
	if t.Kind() != reflect.Struct || entered[t] {
		return ""
	}
	entered[t] = true
	for f := range t.Fields() {
		if !f.Anonymous || !marshals(f.Type) && !marshals(reflect.PointerTo(f.Type)) {
			continue
		}
		if t.NumField() == 1 {
			return embeddedMarshaler(indirect(f.Type), entered)
		}
		return fmt.Sprintf("%s, whose embedded field marshals in place of all the others; name that field", t)
	}
	return ""
}

// collect adds to s.fields the fields of a struct, and of those that it embeds, and describes the first
// that JSON would lose. At is the index of the struct in the outermost one, names holds the JSON names
// so far, of which each can be used once, and entered holds the structs that are being collected.
func (s *shape) collect(t reflect.Type, at []int, names map[string]bool, entered map[reflect.Type]bool) string {
	if entered[t] {
		return fmt.Sprintf("%s, which embeds itself; name that field", t)
	}
	entered[t] = true
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		if !validName.MatchString(name) {
			name = ""
		}
		index := slices.Concat(at, f.Index)
		embeds := f.Anonymous && indirect(f.Type).Kind() == reflect.Struct
		switch {
		case tag == "-": // left out on purpose
		case embeds && name == "":
			if part := s.collect(indirect(f.Type), index, names, entered); part != "" {
				return part
			}
		case embeds || f.IsExported():
			name = cmp.Or(name, f.Name)
			if names[name] {
				return fmt.Sprintf("two fields named %q in JSON, one of them in %s; give each a name of its own", name, t)
			}
			names[name] = true
			if f.Type.Size() > 0 {
				s.fields = append(s.fields, index)
			}
		case f.Type.Size() > 0 && !protobufState(t, f.Name):
			return fmt.Sprintf(`the unexported field %s of %s; export it, or tag it json:"-"`, f.Name, t)
		}
	}
	delete(entered, t)
	return ""
}

// protobufState reports whether a field is one that protoc adds to every message.
func protobufState(t reflect.Type, field string) bool {
	_, isMessage := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return isMessage && slices.Contains([]string{"state", "sizeCache", "unknownFields"}, field)
}
