package view

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/plain"
)

// merge applies a merge patch to a value. Both are valid JSON.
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
			if merged[name] = change; IsNull(change) {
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
	if x, y := letters(a), letters(b); x != y && x['\\']+y['\\'] == 0 {
		return false // as most are, and much sooner than by parsing
	}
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

// letters counts the bytes of a text, but for spacing.
func letters(text []byte) (count [256]int) {
	for _, c := range text {
		if c > ' ' {
			count[c]++
		}
	}
	return count
}

// dropNulls takes the nulls out of a patch, with the objects that held nothing else.
func (changes object) dropNulls() {
	for name, change := range changes {
		switch change := change.(type) {
		case object:
			had := len(change)
			if change.dropNulls(); had > 0 && len(change) == 0 {
				delete(changes, name)
			}
		case json.RawMessage:
			if IsNull(change) {
				delete(changes, name)
			}
		}
	}
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// remove takes the member at a JSON Pointer, less its first slash, out of a parsed
// value. It reports false if the way there leads through anything but objects.
func remove(value any, pointer string) bool {
	members, ok := value.(object)
	if !ok {
		raw, _ := value.(json.RawMessage)
		return raw == nil || IsNull(raw)
	}
	name, rest, deeper := strings.Cut(pointer, "/")
	if name = unescapePointer.Replace(name); deeper {
		return remove(members[name], rest)
	}
	delete(members, name)
	return true
}

// shape returns "object" or "array" for a parsed value that is one, and whether it
// has any content.
func shape(value any) (kind string, filled bool) {
	if members, ok := value.(object); ok {
		return "object", len(members) > 0
	}
	if raw, _ := value.(json.RawMessage); bytes.HasPrefix(raw, []byte("[")) {
		return "array", bytes.TrimSpace(raw[1:])[0] != ']'
	}
	return "", false
}

// keepsShape refuses a change that would put a value of another kind in the place of
// an object or an array, and so erase all that is in it.
func keepsShape(path string, target, change any) error {
	was, filled := shape(target)
	if is, _ := shape(change); filled && is != was {
		return Refuse(`%.200q holds a JSON %s, which this value would erase. Send an %[2]s, with no quotes around it, `+
			`or name it in "clear" as well to replace it`, path, was)
	}
	members, _ := target.(object)
	changes, _ := change.(object)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if members[name] == nil {
			continue
		}
		if err := keepsShape(path+"/"+name, members[name], changes[name]); err != nil {
			return err
		}
	}
	return nil
}

// unquotedDocument refuses a document that a model has wrapped in a string.
func (f Field) unquotedDocument(data json.RawMessage) error {
	var s string
	if f.JSON {
		_ = json.Unmarshal(data, &s) // any other value leaves it empty
	}
	if s = strings.TrimSpace(s); strings.HasPrefix(s, "{") || strings.HasPrefix(s, "[") {
		return Refuse(`%q holds JSON, so send the object or array itself, as in {%[1]q: {"a": 1}}, and not a string that spells it`, f.Name)
	}
	return nil
}
