package view

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/plain"
)

// A Patch is a JSON Merge Patch (RFC 7396) of a row, from [Object].
type Patch = map[string]json.RawMessage

// Check refuses a patch that names an unlisted column. It says the same of one that
// is hidden as of one that does not exist.
func (v *View[Row, Key]) Check(patch Patch) error {
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		if _, ok := find(v.Read, name); !ok {
			return v.readOnly(name)
		}
	}
	return nil
}

func (v *View[Row, Key]) readOnly(name string) error {
	return refuse("%.64q is not a column that can be changed: those are %q", name, Names(v.Write))
}

// Apply changes a row by a patch that has passed Check. A value that is as the row
// shows it is left alone, so a caller can send back all that it read, and a value
// that JSON only approximates is not overwritten by that.
func (v *View[Row, Key]) Apply(patch Patch, row *Row) error {
	fields := reflect.ValueOf(row).Elem()
	for _, f := range v.Read {
		next, ok := patch[f.Name]
		if !ok {
			continue
		}
		now, err := f.marshal(fields)
		if err != nil {
			return err
		}
		if next, err = merge(now, next); err != nil {
			return err
		}
		if same(now, next) {
			continue
		}
		if _, ok := find(v.Write, f.Name); !ok {
			return v.readOnly(f.Name)
		}
		if isNull(next) && !f.Nullable {
			return refuse("%q cannot be null", f.Name)
		}
		value, err := plain.Unmarshal(next, f.Type, f.JSON)
		if err != nil {
			return refuse("%q %v", f.Name, err)
		}
		fields.Field(f.index).Set(value)
	}
	return nil
}

// merge applies a patch to a value. Both are valid JSON.
func merge(target, patch json.RawMessage) (json.RawMessage, error) {
	changes, ok := parse(patch, nil).(object)
	if !ok {
		return patch, nil
	}
	return plain.Encode(changes.mergeInto(parse(target, changes)))
}

// An object's members are objects or json.RawMessage, which keeps its spelling.
type object map[string]any

func (changes object) mergeInto(target any) object {
	merged, ok := target.(object)
	if !ok {
		merged = object{}
	}
	for name, change := range changes {
		switch change := change.(type) {
		case object:
			merged[name] = change.mergeInto(merged[name])
		case json.RawMessage:
			if merged[name] = change; isNull(change) {
				delete(merged, name)
			}
		}
	}
	return merged
}

// parse opens valid JSON in one pass: all its objects or, given a guide, only those
// that the guide has too.
func parse(data []byte, guide object) any {
	d := json.NewDecoder(bytes.NewReader(data))
	var value func(part any) any
	value = func(part any) any {
		within, guided := part.(object)
		if next := bytes.TrimLeft(data[d.InputOffset():], ": \t\r\n"); next[0] != '{' || guide != nil && !guided {
			var raw json.RawMessage
			_ = d.Decode(&raw)
			return raw
		}
		members := object{}
		for _, _ = d.Token(); d.More(); {
			token, _ := d.Token()
			name, _ := token.(string)
			members[name] = value(within[name])
		}
		_, _ = d.Token()
		return members
	}
	return value(guide)
}

// same compares JSON without regard to spacing or the order of members.
func same(a, b json.RawMessage) bool {
	tree := func(data json.RawMessage) (x any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if decoder.Decode(&x) != nil {
			return data
		}
		return x
	}
	return reflect.DeepEqual(tree(a), tree(b))
}
