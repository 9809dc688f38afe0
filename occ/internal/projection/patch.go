package projection

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// Members are those of a caller's JSON object, from [Object].
type Members = map[string]json.RawMessage

// A Patch is a change to a row that names only listed columns.
type Patch struct {
	// Changes is a JSON Merge Patch (RFC 7396).
	Changes Members

	wary  bool
	clear map[string][]jsondoc.Path // by column; an empty path is all of it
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
	p := Patch{Changes: Members{}, wary: true, clear: map[string][]jsondoc.Path{}}
	for name, change := range changes {
		if change := jsondoc.WithoutNulls(change); change != nil {
			p.Changes[name] = change
		}
	}
	for _, entry := range cleared {
		name := entry
		if _, isColumn := find(v.Write, name); !isColumn {
			name, _, _ = strings.Cut(entry, "/")
		}
		f, writable := find(v.Write, name)
		path, err := jsondoc.ParsePath(entry[len(name):])
		canFollow := err == nil && (len(path) == 0 || f.JSON)
		if !writable || !canFollow {
			return Patch{}, Refuse(`"clear" cannot have %.64q: it takes any of %q, or a member of a JSON column as "column/member"`, entry, Names(v.Write))
		}
		p.clear[name] = append(p.clear[name], path)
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
		if err := v.applyTo(f, p, fields); err != nil {
			return err
		}
	}
	return nil
}

// Decide is [View.Apply] as a decision. A document that the patch clears as a whole is
// replaced, so that nothing stays of the members which its Go type does not show.
func (v *View[Row, Key]) Decide(ctx context.Context, p Patch, row *Row) error {
	for _, f := range v.Write {
		clearsAll := slices.ContainsFunc(p.clear[f.Name], func(path jsondoc.Path) bool { return len(path) == 0 })
		if clearsAll {
			occ.ReplaceDocument(ctx, reflect.ValueOf(row).Elem().Field(f.index).Addr().Interface())
		}
	}
	return v.Apply(p, row)
}

func (v *View[Row, Key]) applyTo(f Field, p Patch, row reflect.Value) error {
	now, err := f.marshal(row)
	if err != nil {
		return err
	}
	next, err := p.next(f, now)
	if err != nil {
		return err
	}
	switch {
	case jsondoc.Identical(now, next):
	case !slices.Contains(v.Write, f):
		if !f.respells(now, next) {
			return v.readOnly(f.Name)
		}
		return nil
	case IsNull(next) && !f.Nullable:
		return Refuse("%q cannot be null", f.Name)
	default:
		if err := f.set(row, now, next); err != nil {
			return err
		}
	}
	return p.checkRemovals(f, row, next)
}

// next returns what a column's value becomes.
func (p Patch) next(f Field, value json.RawMessage) (json.RawMessage, error) {
	change := p.Changes[f.Name]
	sentBack := p.clear[f.Name] == nil && jsondoc.Identical(value, change)
	if sentBack { // with its nulls, which in any other patch remove their members
		return value, nil
	}
	for _, path := range p.clear[f.Name] {
		var removed bool
		if value, removed = jsondoc.Remove(value, path); !removed {
			return nil, Refuse(`%.200q in "clear" is not a member of an object. An array is changed by sending all of it`, f.Name+path.String())
		}
	}
	if change == nil {
		return value, nil
	}
	if p.wary {
		if err := f.checkShape(value, change); err != nil {
			return nil, err
		}
	}
	if f.copiesWhole() {
		return change, nil
	}
	return jsondoc.Patch(value, change), nil
}

// checkRemovals refuses a patch that removes a member which the column's Go type does not have.
// The caller has misspelled a name, or else the member is stored, and would stay.
func (p Patch) checkRemovals(f Field, row reflect.Value, next json.RawMessage) error {
	if !f.JSON || !jsondoc.Decodes(f.Type) {
		return nil
	}
	var removals [][]byte
	for _, path := range p.clear[f.Name] {
		removals = append(removals, jsondoc.Removal(path))
	}
	if change := p.Changes[f.Name]; change != nil && !p.wary {
		removals = append(removals, change)
	}
	kept, err := f.marshal(row)
	if err != nil {
		return err
	}
	for _, removal := range removals {
		if err := jsondoc.CheckKept(f.Type, next, jsondoc.PatchKeepingNulls(next, removal), kept); err != nil {
			return Refuse("%q %v", f.Name, err)
		}
	}
	return nil
}

// checkShape refuses what a model sends by mistake for a document: a string that spells it, or a
// value of another kind in the place of an object or an array, which would erase all that is in it.
func (f Field) checkShape(value, change json.RawMessage) error {
	if !f.JSON {
		return nil
	}
	if err := f.unquotedDocument(change); err != nil {
		return err
	}
	if at, kind := jsondoc.Erases(value, change); kind != "" {
		return Refuse(`%.200q holds a JSON %s, which this value would erase. Send an %[2]s, with no quotes around it, `+
			`or name it in "clear" as well to replace it`, f.Name+at.String(), kind)
	}
	return nil
}

// unquotedDocument refuses a document that a model has wrapped in a string.
func (f Field) unquotedDocument(data json.RawMessage) error {
	var s string
	if f.JSON {
		_ = json.Unmarshal(data, &s) // any other value leaves it empty
	}
	s = strings.TrimSpace(s)
	if strings.HasPrefix(s, "{") || strings.HasPrefix(s, "[") {
		return Refuse(`%q holds JSON, so send the object or array itself, as in {%[1]q: {"a": 1}}, and not a string that spells it`, f.Name)
	}
	return nil
}

// respells reports whether two texts are one value of the column, as 1e3 and 1000 are.
func (f Field) respells(now, next json.RawMessage) bool {
	value, err := f.decode(next)
	if err == nil {
		next, err = f.encode(value)
	}
	return err == nil && jsondoc.Identical(now, next)
}
