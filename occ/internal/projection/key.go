package projection

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/internal/apijson"
)

// KeyFromJSON reads a key from an object with a member for each of its columns.
func (v *View[Row, Key]) KeyFromJSON(data json.RawMessage) (key Key, err error) {
	var members map[string]json.RawMessage
	parts := make([]json.RawMessage, len(v.Key))
	if json.Unmarshal(data, &members) == nil && len(members) == len(parts) {
		for i, f := range v.Key {
			parts[i] = members[f.Name]
		}
	}
	if slices.ContainsFunc(parts, func(part json.RawMessage) bool { return part == nil || IsNull(part) }) {
		return key, Refuse("key must be an object with a value for each of %q, and nothing else", Names(v.Key))
	}
	return v.KeyFromParts(parts)
}

// KeyFromText reads a key from a path's segments, one for each of its columns.
func (v *View[Row, Key]) KeyFromText(segments []string) (key Key, err error) {
	parts := make([]json.RawMessage, len(v.Key))
	for i, f := range v.Key {
		if parts[i], err = fromText(f.Name, f.Type, f.JSON, segments[i]); err != nil {
			return key, err
		}
	}
	return v.KeyFromParts(parts)
}

// KeyFromParts is the reverse of [View.KeyOf].
func (v *View[Row, Key]) KeyFromParts(parts []json.RawMessage) (key Key, err error) {
	for i, f := range v.Key {
		value, err := apijson.Unmarshal(parts[i], f.Type, f.JSON)
		if err != nil {
			return key, Refuse("%q %v", f.Name, err)
		}
		v.keyPart(&key, i).Set(value)
	}
	return key, nil
}

// fromText returns the JSON that a piece of a URL stands for.
func fromText(name string, t reflect.Type, document bool, s string) (json.RawMessage, error) {
	if !utf8.ValidString(s) || strings.ContainsRune(s, 0) {
		return nil, Refuse("%q must be UTF-8, with no NUL", name)
	}
	types := apijson.Writes(t, document).Types
	takesNoString := types != nil && !slices.Contains(types, "string")
	if takesNoString && json.Valid([]byte(s)) && !IsNull([]byte(s)) {
		return []byte(s), nil
	}
	return apijson.Encode(s)
}

// KeyOf returns the columns of a row's key, in the key's order.
func (v *View[Row, Key]) KeyOf(row *Row) (parts []json.RawMessage, err error) {
	parts = make([]json.RawMessage, len(v.Key))
	for i, f := range v.Key {
		if parts[i], err = f.marshal(reflect.ValueOf(row).Elem()); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// TypedKeyOf returns a row's key as the table takes it.
func (v *View[Row, Key]) TypedKeyOf(row *Row) (key Key) {
	for i, f := range v.Key {
		v.keyPart(&key, i).Set(reflect.ValueOf(row).Elem().Field(f.index))
	}
	return key
}

func (v *View[Row, Key]) keyPart(key *Key, i int) reflect.Value {
	if len(v.Key) > 1 {
		return reflect.ValueOf(key).Elem().Field(i)
	}
	return reflect.ValueOf(key).Elem()
}

// ListsKey reports whether callers see every column of the key.
func (v *View[Row, Key]) ListsKey() bool {
	return !slices.ContainsFunc(v.Key, func(f Field) bool { return !slices.Contains(v.Read, f) })
}
