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

// A Patch is a change to a row that names only listed columns. Make one with [View.MergePatch]
// or [View.ModelPatch].
type Patch struct {
	// Changes is a JSON Merge Patch (RFC 7396), with a member for each column that it changes.
	Changes Members

	// fromModel says that only clear may erase anything. See [View.ModelPatch].
	fromModel bool
	// clear has, by column, the members to remove before Changes is applied. An empty path
	// stands for the column's whole value.
	clear map[string][]jsondoc.Path
}

// MergePatch returns the patch that RFC 7396 makes of changes. It refuses an unlisted column in
// the same words as one that does not exist.
func (v *View[Row, Key]) MergePatch(changes Members) (Patch, error) {
	if err := v.checkListed(changes); err != nil {
		return Patch{}, err
	}
	return Patch{Changes: changes}, nil
}

// ModelPatch returns a patch that a language model wrote. It erases only what toClear names: a
// column, or a member of a document as "column/member". A null in changes leaves its value alone,
// since a client in strict mode sends one for everything that the model did not mention.
func (v *View[Row, Key]) ModelPatch(changes Members, toClear []string) (Patch, error) {
	if err := v.checkListed(changes); err != nil {
		return Patch{}, err
	}
	patch := Patch{Changes: Members{}, fromModel: true, clear: map[string][]jsondoc.Path{}}
	for column, change := range changes {
		if rest := jsondoc.WithoutNulls(change); rest != nil {
			patch.Changes[column] = rest
		}
	}
	for _, entry := range toClear {
		column, path, err := v.parseClearEntry(entry)
		if err != nil {
			return Patch{}, err
		}
		patch.clear[column] = append(patch.clear[column], path)
	}
	return patch, nil
}

// parseClearEntry splits "column/member" into a writable column and a JSON Pointer into it.
func (v *View[Row, Key]) parseClearEntry(entry string) (column string, path jsondoc.Path, err error) {
	column = entry
	if !hasField(v.Write, entry) { // a column's own name may have a slash
		column, _, _ = strings.Cut(entry, "/")
	}
	field, isWritable := findField(v.Write, column)
	path, err = jsondoc.ParsePath(entry[len(column):])
	pathFits := err == nil && (len(path) == 0 || field.JSON)
	if !isWritable || !pathFits {
		return "", nil, Refuse(`"clear" cannot have %.64q: it takes any of %q, or a member of a JSON column as "column/member"`, entry, Names(v.Write))
	}
	return column, path, nil
}

func (v *View[Row, Key]) checkListed(changes Members) error {
	for _, column := range slices.Sorted(maps.Keys(changes)) {
		if !v.Lists(column) {
			return v.notWritable(column)
		}
	}
	return nil
}

func (v *View[Row, Key]) notWritable(column string) error {
	return Refuse("%.64q is not a column that can be changed: those are %q", column, Names(v.Write))
}

// Decision returns [View.Apply] as the decision of an update. If the patch clears a whole
// document, the decision replaces that in the database too, so that nothing stays of the members
// which its Go type does not show.
func (v *View[Row, Key]) Decision(patch Patch) func(context.Context, *Row) error {
	return func(ctx context.Context, row *Row) error {
		for _, field := range v.Write {
			if patch.clearsWhole(field.Name) {
				document := reflect.ValueOf(row).Elem().Field(field.index)
				occ.ReplaceDocument(ctx, document.Addr().Interface())
			}
		}
		return v.Apply(patch, row)
	}
}

func (p Patch) clearsWhole(column string) bool {
	return slices.ContainsFunc(p.clear[column], func(path jsondoc.Path) bool { return len(path) == 0 })
}

// Apply changes a row. It leaves a column alone if the patch gives the value that a read shows.
// So a caller can send back all that it read, and a value that JSON only approximates is not
// overwritten by the approximation.
func (v *View[Row, Key]) Apply(patch Patch, row *Row) error {
	for _, field := range v.Read {
		isMentioned := patch.Changes[field.Name] != nil || patch.clear[field.Name] != nil
		if !isMentioned {
			continue
		}
		if err := v.applyToColumn(patch, field, reflect.ValueOf(row).Elem()); err != nil {
			return err
		}
	}
	return nil
}

// applyToColumn patches a column's JSON, and decodes the result back into the row.
func (v *View[Row, Key]) applyToColumn(patch Patch, field Field, row reflect.Value) error {
	current, err := field.encodeFrom(row)
	if err != nil {
		return err
	}
	patch, err = patch.received(field, current)
	if err != nil {
		return err
	}
	patched, err := patch.patchValue(field, current)
	if err != nil {
		return err
	}
	if jsondoc.Identical(current, patched) {
		return patch.checkRemovals(field, row, patched)
	}

	if !hasField(v.Write, field.Name) {
		if field.sameValue(current, patched) {
			return nil
		}
		return v.notWritable(field.Name)
	}
	if IsNull(patched) && !field.Nullable {
		return Refuse("%q cannot be null", field.Name)
	}
	if err := field.set(row, current, patched); err != nil {
		return err
	}
	return patch.checkRemovals(field, row, patched)
}

// received returns the patch of one column, whose change has been through [Field.receive].
func (p Patch) received(field Field, current json.RawMessage) (Patch, error) {
	change, err := field.receive(p.Changes[field.Name], current)
	p.Changes = Members{field.Name: change}
	return p, err
}

// patchValue returns what the patch makes of a column's JSON: first it clears, then it merges.
func (p Patch) patchValue(field Field, value json.RawMessage) (json.RawMessage, error) {
	change := p.Changes[field.Name]
	toClear := p.clear[field.Name]

	// A document that comes back as it was read may hold nulls, which a merge would remove.
	if toClear == nil && jsondoc.Identical(value, change) {
		return value, nil
	}
	for _, path := range toClear {
		rest, ok := jsondoc.Remove(value, path)
		if !ok {
			return nil, Refuse(`%.200q in "clear" is not a member of an object. An array is changed by sending all of it`, field.Name+path.String())
		}
		value = rest
	}
	if change == nil {
		return value, nil
	}
	if p.fromModel {
		if err := field.checkErasesNothing(value, change); err != nil {
			return nil, err
		}
	}
	// In such a column an object spells one value, as {"base64":"AP8="} does, and cannot be merged.
	if field.isDynamic() && !field.JSON {
		return change, nil
	}
	return jsondoc.Patch(value, change), nil
}

// checkRemovals refuses a patch that removes a member which the column's Go type does not have.
// Either the caller has misspelled a name, or the member is in the database and would stay there.
func (p Patch) checkRemovals(field Field, row reflect.Value, patched json.RawMessage) error {
	isTypedDocument := field.JSON && jsondoc.Decodes(field.Type)
	if !isTypedDocument {
		return nil
	}
	kept, err := field.encodeFrom(row)
	if err != nil {
		return err
	}
	for _, removal := range p.removals(field.Name) {
		// With a null at each removed member, the document shows which members the caller named.
		withNulls := jsondoc.PatchKeepingNulls(patched, removal)
		if err := jsondoc.CheckKept(field.Type, patched, withNulls, kept); err != nil {
			return field.refuse(err)
		}
	}
	return nil
}

// removals returns the merge patches whose nulls remove members from a column.
func (p Patch) removals(column string) [][]byte {
	var removals [][]byte
	for _, path := range p.clear[column] {
		removals = append(removals, jsondoc.Removal(path))
	}
	change := p.Changes[column]
	if change != nil && !p.fromModel {
		removals = append(removals, change)
	}
	return removals
}

// checkErasesNothing refuses what a model sends by mistake for a document: a string that spells
// it, or a value of another kind in the place of an object or an array. Either would erase all
// that is there.
func (f Field) checkErasesNothing(value, change json.RawMessage) error {
	if !f.JSON {
		return nil
	}
	if err := f.checkNotQuoted(change); err != nil {
		return err
	}
	path, erasedKind := jsondoc.Erases(value, change)
	if erasedKind != "" {
		return Refuse(`%.200q holds a JSON %s, which this value would erase. Send an %[2]s, with no quotes around it, `+
			`or name it in "clear" as well to replace it`, f.Name+path.String(), erasedKind)
	}
	return nil
}

// checkNotQuoted refuses a document that has been wrapped in a string, as models often do.
func (f Field) checkNotQuoted(data json.RawMessage) error {
	if !f.JSON {
		return nil
	}
	var text string
	_ = json.Unmarshal(data, &text) // any other value leaves it empty
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		return Refuse(`%q holds JSON, so send the object or array itself, as in {%[1]q: {"a": 1}}, and not a string that spells it`, f.Name)
	}
	return nil
}

// sameValue reports whether a caller's JSON is another spelling of the value that a read shows,
// as 1e3 is of 1000.
func (f Field) sameValue(shown, sent json.RawMessage) bool {
	value, err := f.decode(sent)
	if err != nil {
		return false
	}
	normalized, err := f.encode(value)
	return err == nil && jsondoc.Identical(shown, normalized)
}
