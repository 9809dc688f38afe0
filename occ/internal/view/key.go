package view

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/internal/plain"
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
	if slices.ContainsFunc(parts, func(part json.RawMessage) bool { return part == nil || isNull(part) }) {
		return key, refuse("key must be an object with a value for each of %q, and nothing else", Names(v.Key))
	}
	return v.key(parts)
}

// KeyFromText reads a key from a path's segments, one for each of its columns.
func (v *View[Row, Key]) KeyFromText(segments []string) (key Key, err error) {
	parts := make([]json.RawMessage, len(v.Key))
	for i, f := range v.Key {
		s := segments[i]
		if !utf8.ValidString(s) || strings.ContainsRune(s, 0) {
			return key, refuse("%q must be UTF-8, with no NUL", f.Name)
		}
		parts[i], _ = plain.Encode(s) // a string always encodes
		if types := plain.Writes(f.Type, f.JSON).Types; types != nil && !slices.Contains(types, "string") &&
			json.Valid([]byte(s)) && !isNull([]byte(s)) {
			parts[i] = []byte(s)
		}
	}
	return v.key(parts)
}

func (v *View[Row, Key]) key(parts []json.RawMessage) (key Key, err error) {
	for i, f := range v.Key {
		value, err := plain.Unmarshal(parts[i], f.Type, f.JSON)
		if err != nil {
			return key, refuse("%q %v", f.Name, err)
		}
		target := reflect.ValueOf(&key).Elem()
		if len(v.Key) > 1 {
			target = target.Field(i)
		}
		target.Set(value)
	}
	return key, nil
}
