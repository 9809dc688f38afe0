package row

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/govalue"
)

// A Ref refers to a row by a key.
//
// Several keys may find one row: 'Ann' and 'ann' do under a case-insensitive collation. Only the
// database knows which, so occ names a row by the key that it is stored with. [Ref.WithStoredKey]
// gives a Ref that name once the row has been read.
type Ref struct {
	ID
	// Key is what the row is looked for by. It has the table's KeyType.
	Key any
}

// An ID is a table and a key as text. It is comparable, so it can be a map's key.
type ID struct {
	Table *Table
	// Text is the key as the occ_ tables have it.
	Text string
	// variant has what Text leaves out, although a database may tell keys apart by it: the zone of a
	// time, and the kind of value in an interface.
	variant string
}

// Ref returns a reference by a key of the table's KeyType.
func (t *Table) Ref(key any) Ref {
	r := Ref{ID: ID{Table: t}, Key: key}
	r.ID = t.idOf(r.part)
	return r
}

// part returns the key's value for one of its columns, by the column's position in the key.
func (r Ref) part(position int) reflect.Value {
	if len(r.Table.Spec.Key) == 1 {
		return reflect.ValueOf(r.Key)
	}
	return reflect.ValueOf(r.Key).Field(position)
}

// Parts returns the key's value for each of its columns.
func (r Ref) Parts() []any {
	if len(r.Table.Spec.Key) == 1 {
		return []any{r.Key}
	}
	parts := make([]any, len(r.Table.Spec.Key))
	for position := range parts {
		parts[position] = r.part(position).Interface()
	}
	return parts
}

// WithStoredKey returns the reference with the ID of the row that it has found, if it found one.
func (r Ref) WithStoredKey(row reflect.Value) Ref {
	t := r.Table
	if !row.IsValid() || t.HasIntegerKey() {
		return r
	}
	r.ID = t.idOf(func(position int) reflect.Value { return row.Field(t.Spec.Key[position]) })
	return r
}

// HasIntegerKey reports whether all of the key's columns are integers. Such a key has only one spelling.
func (t *Table) HasIntegerKey() bool {
	return !slices.ContainsFunc(t.Spec.Key, func(i int) bool { return !isInteger(t.Spec.Types[i]) })
}

// RowWithKey returns a shallow copy of row with the key that found it. The stored one may
// not find it again, once Go and the driver have respelled it.
func (r Ref) RowWithKey(row reflect.Value) reflect.Value {
	if r.Table.HasIntegerKey() || r.Key == nil {
		return row
	}
	row = govalue.Addressable(row)
	for position, i := range r.Table.Spec.Key {
		row.Field(i).Set(r.part(position))
	}
	return row
}

// Compare is the one order in which every commit locks its rows. For integers it is that
// of an index, in which one statement would lock them.
func (id ID) Compare(other ID) int {
	if c := strings.Compare(id.Table.Name, other.Table.Name); c != 0 {
		return c
	}
	if len(id.Table.Spec.Key) == 1 && id.Table.HasIntegerKey() {
		a, errA := strconv.ParseInt(id.Text, 10, 64)
		b, errB := strconv.ParseInt(other.Text, 10, 64)
		if errA == nil && errB == nil {
			return cmp.Compare(a, b)
		}
	}
	return cmp.Or(strings.Compare(id.Text, other.Text), strings.Compare(id.variant, other.variant))
}

// String names the row. It shows the key only if that is made of integers, since
// another may be an e-mail address or a token.
func (r Ref) String() string {
	switch {
	case r.Table == nil:
		return "an unspecified row"
	case r.Key == nil || !r.Table.HasIntegerKey():
		return "a row of " + r.Table.Name
	}
	return r.Table.Name + " " + r.Text
}

// NotFound returns the error for a row that is not there.
func (r Ref) NotFound() error { return failure.New(failure.ErrNotFound, "%s was not found", r) }

// EncodeKey stores the key so that DecodeKey can find the row again.
func (r Ref) EncodeKey() ([]byte, error) {
	key := reflect.New(r.Table.KeyType).Elem() // which may be an interface
	if r.Key != nil {
		key.Set(reflect.ValueOf(r.Key))
	}
	e, err := govalue.Encode(key)
	if err != nil {
		return nil, fmt.Errorf("occ: the key of %s: %w", r, err)
	}
	return json.Marshal(e)
}

// DecodeKey undoes Ref.EncodeKey.
func (t *Table) DecodeKey(data []byte) (Ref, error) {
	var e *govalue.Encoded
	if err := json.Unmarshal(data, &e); err != nil {
		return Ref{}, fmt.Errorf("occ: a stored key of %s is damaged", t.Name)
	}
	key, err := govalue.Decode(e, t.KeyType)
	if err != nil {
		return Ref{}, fmt.Errorf("occ: the key of %s: %w", t.Name, err)
	}
	return t.Ref(key.Interface()), nil
}

// RefOfRecord returns the reference to the row that an audit entry, a lease or a review is about. It
// uses the record's encoded key or, if that is nil, its key as text. It reports false if the key
// cannot be made out.
func (t *Table) RefOfRecord(encoded []byte, text string) (Ref, bool) {
	if encoded != nil {
		r, err := t.DecodeKey(encoded)
		r.Text = text
		return r, err == nil
	}
	r := t.Ref(t.parseKey(text))
	return r, r.Text == text
}
