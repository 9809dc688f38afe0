package view

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/plain"
)

// Members are those of a caller's JSON object, from [Object].
type Members = map[string]json.RawMessage

// A Patch is a change to a row that names only listed columns.
type Patch struct {
	// Changes is a JSON Merge Patch (RFC 7396).
	Changes Members

	wary  bool
	clear map[string][]string // by column: pointers into it, each with its first slash, or "" for all of it
}

// MergePatch returns the patch that RFC 7396 makes of changes. It says the same of a
// column that is hidden as of one that does not exist.
func (v *View[Row, Key]) MergePatch(changes Members) (Patch, error) {
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if _, ok := find(v.Read, name); !ok {
			return Patch{}, v.readOnly(name)
		}
	}
	return Patch{Changes: changes}, nil
}

// WaryPatch returns a patch from a model, which erases only what cleared names: a
// column, or a member as "column/member". A null leaves its value alone, since a
// client in strict mode sends one for all that the model did not mention.
func (v *View[Row, Key]) WaryPatch(changes Members, cleared []string) (Patch, error) {
	if _, err := v.MergePatch(changes); err != nil {
		return Patch{}, err
	}
	p := Patch{Changes: Members{}, wary: true, clear: map[string][]string{}}
	tree := object{}
	for name, change := range changes {
		tree[name] = parse(change, nil)
	}
	tree.dropNulls()
	for name, change := range tree {
		p.Changes[name], _ = plain.Encode(change) // it came from JSON
	}
	for _, path := range cleared {
		name := path
		if _, ok := find(v.Write, name); !ok {
			name, _, _ = strings.Cut(path, "/")
		}
		if f, ok := find(v.Write, name); !ok || name != path && !f.JSON {
			return Patch{}, Refuse(`"clear" cannot have %.64q: it takes any of %q, or a member of a JSON column as "column/member"`, path, Names(v.Write))
		}
		p.clear[name] = append(p.clear[name], path[len(name):])
	}
	return p, nil
}

func (v *View[Row, Key]) readOnly(name string) error {
	return Refuse("%.64q is not a column that can be changed: those are %q", name, Names(v.Write))
}

// Apply changes a row. A value that is as the row shows it is left alone, so a caller
// can send back all that it read, and a value that JSON only approximates is not
// overwritten by that.
func (v *View[Row, Key]) Apply(p Patch, row *Row) error {
	fields := reflect.ValueOf(row).Elem()
	for _, f := range v.Read {
		if p.Changes[f.Name] == nil && p.clear[f.Name] == nil {
			continue
		}
		now, err := f.marshal(fields)
		if err != nil {
			return err
		}
		next, err := p.next(f, now)
		switch {
		case err != nil:
			return err
		case same(now, next):
		case !slices.Contains(v.Write, f):
			if !f.respells(now, next) {
				return v.readOnly(f.Name)
			}
		case IsNull(next) && !f.Nullable:
			return Refuse("%q cannot be null", f.Name)
		default:
			if err := f.set(fields, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// next returns what a column's value becomes.
func (p Patch) next(f Field, value json.RawMessage) (_ json.RawMessage, err error) {
	change := p.Changes[f.Name]
	if !p.wary || p.clear[f.Name] == nil && same(value, change) {
		return merge(value, change)
	}
	tree := parse(value, nil)
	for _, pointer := range p.clear[f.Name] {
		if pointer == "" {
			tree = json.RawMessage("null")
		} else if !remove(tree, pointer[1:]) {
			return nil, Refuse(`%.200q in "clear" is not a member of an object. An array is changed by sending all of it`, f.Name+pointer)
		}
	}
	if p.clear[f.Name] != nil {
		if value, err = plain.Encode(tree); err != nil || change == nil {
			return value, err
		}
	}
	if err := f.unquotedDocument(change); err != nil {
		return nil, err
	}
	if f.JSON {
		if err := keepsShape(f.Name, tree, parse(change, nil)); err != nil {
			return nil, err
		}
	}
	return merge(value, change)
}

// respells reports whether two texts are one value of the column, as 1e3 and 1000 are.
func (f Field) respells(now, next json.RawMessage) bool {
	value, err := plain.Unmarshal(next, f.Type, f.JSON)
	if err == nil {
		next, err = plain.Marshal(value.Interface(), f.JSON)
	}
	return err == nil && same(now, next)
}
