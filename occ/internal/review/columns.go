package review

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/row"
)

// A review may wait for days, and meanwhile a migration may add, rename or drop a column, or change
// whether it can be NULL. This file fits a review's stored values to the table as it is now.

// storedColumns holds the encoded values of a row, by the names of their columns.
type storedColumns = map[string]*govalue.Encoded

func encodeColumns(t *row.Table, r reflect.Value, columns []int) (storedColumns, error) {
	encoded := storedColumns{}
	for _, i := range columns {
		e, err := govalue.Encode(r.Field(i))
		if err != nil {
			return nil, fmt.Errorf("occ: column %q of %s: %w", t.Columns[i].Name, t.Name, err)
		}
		encoded[t.Columns[i].Name] = e
	}
	return encoded, nil
}

// decodeProposed returns the values that a proposal writes, by column. All must still fit.
func decodeProposed(t *row.Table, stored storedColumns) (map[int]reflect.Value, error) {
	values := map[int]reflect.Value{}
	for name, e := range stored {
		i, err := t.Index(name)
		if err != nil {
			return nil, fmt.Errorf("it writes a column that %s no longer has", t.Name)
		}
		if values[i], err = decodeValue(e, t.Spec.Types[i]); err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
	}
	return values, nil
}

// decodeSeen returns what a decision saw, by column. It leaves out the columns that are newer than
// the review and, if the row is unwritten since, those whose type has changed.
func decodeSeen(t *row.Table, stored storedColumns, current reflect.Value, unwritten bool) (map[int]reflect.Value, error) {
	seen := map[int]reflect.Value{}
	for i, column := range t.Columns {
		e, ok := stored[column.Name]
		if !ok {
			continue
		}
		v, err := decodeValue(e, t.Spec.Types[i])
		switch {
		case err == nil:
			seen[i] = v
		case !unwritten && current.IsValid() && !t.Ignores(i):
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
	}
	if !unwritten && current.IsValid() {
		addRenamed(t, stored, current, seen)
	}
	return seen, nil
}

// addRenamed adds to seen the new columns that may be old ones under another name, so that a change to
// one is not missed. The database cannot tell a rename from a drop and an add, nor which old name has
// become which new one. So a new column counts as unchanged only if it equals each old value that it
// may have had, and otherwise gets one that differs.
func addRenamed(t *row.Table, stored storedColumns, current reflect.Value, seen map[int]reflect.Value) {
	var gone []*govalue.Encoded
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if !slices.Contains(t.Spec.Columns, name) {
			gone = append(gone, stored[name])
		}
	}
	if len(gone) == 0 {
		return
	}
	for i, column := range t.Columns {
		if _, wasStored := stored[column.Name]; !wasStored && !column.Version {
			seen[i] = leastFavourable(gone, current.Field(i))
		}
	}
}

// leastFavourable returns the one of some old values to compare a column with: one that differs from
// its current value, if there is any. If none fits its type, that may have changed along with its name,
// and the result is the zero value.
func leastFavourable(candidates []*govalue.Encoded, current reflect.Value) reflect.Value {
	chosen := reflect.New(current.Type()).Elem()
	for _, candidate := range candidates {
		old, err := decodeValue(candidate, current.Type())
		if err != nil {
			continue
		}
		chosen = old
		if !govalue.Same(old, current) {
			break
		}
	}
	return chosen
}

// decodeValue is govalue.Decode for a column that may have become nullable, or ceased to be.
func decodeValue(e *govalue.Encoded, t reflect.Type) (reflect.Value, error) {
	v, err := govalue.Decode(e, t)
	// An empty string is encoded as nothing at all, which a struct would take for its NULL.
	isEmptyString := reflect.DeepEqual(e, &govalue.Encoded{})
	if e == nil || err == nil && !isEmptyString {
		return v, err
	}
	if inner, ok := govalue.NullableOf(t); ok {
		if content, err := govalue.Decode(e, inner); err == nil {
			return present(t, content), nil
		}
	}
	if err != nil && len(e.Items) == 1 && e.Items[0] != nil { // it was a pointer, or what a Valuer gave
		if content, err := decodeValue(e.Items[0], t); err == nil {
			return content, nil
		}
	}
	return v, err
}

// present returns the value of a nullable type that holds some addressable content.
func present(nullable reflect.Type, content reflect.Value) reflect.Value {
	v := reflect.New(nullable).Elem()
	if nullable.Kind() == reflect.Pointer {
		v.Set(content.Addr())
		return v
	}
	v.Field(0).Set(content)
	v.Field(1).SetBool(true)
	return v
}
