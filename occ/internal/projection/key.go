package projection

import (
	"encoding/json"
	"reflect"

	"github.com/occkit/occkit/occ/internal/apijson"
)

// KeyParts are the values of a key's columns as JSON, in the key's order. No integer is in quotes.
type KeyParts = []json.RawMessage

// KeyFromJSON reads a key from an object that has a member for each of its columns, and no other.
func (v *View[Row, Key]) KeyFromJSON(data json.RawMessage) (Key, error) {
	parts, ok := v.partsOfObject(data)
	var none Key
	if !ok {
		return none, Refuse("key must be an object with a value for each of %q, and nothing else", Names(v.Key))
	}
	for i, field := range v.Key {
		exact, err := field.receive(parts[i], nil)
		if err != nil {
			return none, err
		}
		parts[i] = exact
	}
	return v.KeyFromParts(parts)
}

func (v *View[Row, Key]) partsOfObject(data json.RawMessage) (parts KeyParts, ok bool) {
	var members Members
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, false
	}
	for _, field := range v.Key {
		part := members[field.Name]
		if part == nil || IsNull(part) {
			return nil, false
		}
		parts = append(parts, part)
	}
	return parts, len(members) == len(parts)
}

// KeyFromText reads a key from the segments of a URL's path, one for each of its columns.
func (v *View[Row, Key]) KeyFromText(segments []string) (key Key, err error) {
	parts := make(KeyParts, len(v.Key))
	for i, field := range v.Key {
		parts[i], err = jsonOfText(field.Name, field.Type, field.JSON, segments[i])
		if err != nil {
			return key, err
		}
	}
	return v.KeyFromParts(parts)
}

// KeyFromParts is the reverse of [View.KeyPartsOf].
func (v *View[Row, Key]) KeyFromParts(parts KeyParts) (Key, error) {
	var key Key
	for i, field := range v.Key {
		value, err := apijson.Unmarshal(parts[i], field.Type, field.JSON)
		if err != nil {
			return key, field.refuse(err)
		}
		v.keyColumn(&key, i).Set(value)
	}
	return key, nil
}

// KeyPartsOf returns a row's key as JSON.
func (v *View[Row, Key]) KeyPartsOf(row *Row) (KeyParts, error) {
	parts := make(KeyParts, len(v.Key))
	for i, field := range v.Key {
		part, err := field.encodeFrom(reflect.ValueOf(row).Elem())
		if err != nil {
			return nil, err
		}
		parts[i] = part
	}
	return parts, nil
}

// KeyOf returns a row's key as the table's methods take it.
func (v *View[Row, Key]) KeyOf(row *Row) Key {
	var key Key
	for i, field := range v.Key {
		v.keyColumn(&key, i).Set(reflect.ValueOf(row).Elem().Field(field.index))
	}
	return key
}

// keyColumn returns the place of a key's i'th column. A key of several columns is a struct, and a
// key of one is the value itself.
func (v *View[Row, Key]) keyColumn(key *Key, i int) reflect.Value {
	if len(v.Key) > 1 {
		return reflect.ValueOf(key).Elem().Field(i)
	}
	return reflect.ValueOf(key).Elem()
}

// ListsKey reports whether callers see every column of the key.
func (v *View[Row, Key]) ListsKey() bool {
	for _, field := range v.Key {
		if !v.Lists(field.Name) {
			return false
		}
	}
	return true
}

// ShowKey returns a key as a JSON object, with a member for each of its columns.
func (v *View[Row, Key]) ShowKey(key Key) (json.RawMessage, error) {
	row := reflect.New(reflect.TypeFor[Row]()).Elem()
	for i, field := range v.Key {
		row.Field(field.index).Set(v.keyColumn(&key, i))
	}
	return encodeObject(v.Key, row)
}
