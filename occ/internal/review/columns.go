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
		pairRenamed(t, stored, current, seen)
	}
	return seen, nil
}

// pairRenamed adds to seen the columns that may have had another name. No catalog tells a rename
// from a drop and an add, so it pairs the names that have gone with those that have come: first
// where the value is the same, and then where the type fits, which counts as a change.
func pairRenamed(t *row.Table, stored storedColumns, current reflect.Value, seen map[int]reflect.Value) {
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(stored)), func(name string) bool {
		return slices.Contains(t.Spec.Columns, name)
	})
	// pair gives a new column the old value of the first name in gone that fits it, and takes that name out.
	pair := func(column int, fits func(old reflect.Value) bool) {
		for n, name := range gone {
			old, err := decodeValue(stored[name], t.Spec.Types[column])
			if err == nil && fits(old) {
				seen[column] = old
				gone = slices.Delete(gone, n, n+1)
				return
			}
		}
	}
	var added []int
	for i, column := range t.Columns {
		if _, wasStored := stored[column.Name]; !wasStored && !column.Version {
			added = append(added, i)
		}
	}
	for _, i := range added {
		pair(i, func(old reflect.Value) bool { return govalue.Same(old, current.Field(i)) })
	}
	for _, i := range added {
		if !seen[i].IsValid() {
			pair(i, func(reflect.Value) bool { return true })
		}
	}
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
