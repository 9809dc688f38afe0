package row

import (
	"cmp"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/govalue"
)

// A Ref refers to a row. Only the database knows which keys are one row's, so a row's
// name is the key that it is stored with, and Found gives that to a Ref.
type Ref struct {
	ID
	Key any // of the table's KeyType; what the row is looked for by
}

// An ID is a key's spelling. It can be a map's key.
type ID struct {
	Table   *Table
	Text    string // as the occ_ tables have it
	variant string // what Text leaves out, though a database may not: zones and dynamic types
}

// Ref returns a reference by a key of the table's KeyType.
func (t *Table) Ref(key any) Ref {
	r := Ref{ID{Table: t}, key}
	if len(t.Spec.Key) == 1 {
		r.spell("", r.part(0))
		return r
	}
	parts := make([]reflect.Value, len(t.Spec.Key))
	for place := range parts {
		parts[place] = r.part(place)
	}
	r.spell(",", parts...)
	return r
}

func (r Ref) part(place int) reflect.Value {
	if len(r.Table.Spec.Key) == 1 {
		return reflect.ValueOf(r.Key)
	}
	return reflect.ValueOf(r.Key).Field(place)
}

// Parts returns the key's value for each of its columns.
func (r Ref) Parts() []any {
	if len(r.Table.Spec.Key) == 1 {
		return []any{r.Key}
	}
	parts := make([]any, len(r.Table.Spec.Key))
	for place := range parts {
		parts[place] = r.part(place).Interface()
	}
	return parts
}

// WithStoredKey returns the reference under the name of the row that it found, if it found one.
func (r Ref) WithStoredKey(row reflect.Value) Ref {
	t := r.Table
	if !row.IsValid() || t.HasIntegerKey() {
		return r
	}
	parts, separator := make([]reflect.Value, len(t.Spec.Key)), ","
	for place, i := range t.Spec.Key {
		parts[place] = row.Field(i)
	}
	if len(parts) == 1 {
		separator = ""
	}
	r.spell(separator, parts...)
	return r
}

// HasIntegerKey reports whether a key has only one spelling.
func (t *Table) HasIntegerKey() bool {
	return !slices.ContainsFunc(t.Spec.Key, func(i int) bool { return !integer(t.Spec.Types[i]) })
}

// RowWithKey returns a shallow copy of row with the key that found it. The stored one may
// not find it again, once Go and the driver have respelled it.
func (r Ref) RowWithKey(row reflect.Value) reflect.Value {
	if r.Table.HasIntegerKey() || r.Key == nil {
		return row
	}
	row = govalue.Addressable(row)
	for place, i := range r.Table.Spec.Key {
		row.Field(i).Set(r.part(place))
	}
	return row
}

// spell is a stored format: integers are decimal, bytes are hex, and text is quoted only
// if it could be misread.
func (id *ID) spell(separator string, parts ...reflect.Value) {
	texts := make([]string, len(parts))
	id.variant = ""
	for place, part := range parts {
		v := scalar(part)
		if id.Table.Spec.Types[id.Table.Spec.Key[place]].Kind() == reflect.Interface {
			id.variant += v.Kind().String()
		}
		switch {
		case !v.IsValid():
			texts[place] = `\N`
		case v.CanInt():
			texts[place] = strconv.FormatInt(v.Int(), 10)
		case v.CanUint():
			texts[place] = strconv.FormatUint(v.Uint(), 10)
		case v.Type() == reflect.TypeFor[time.Time]():
			at, _ := reflect.TypeAssert[time.Time](v)
			texts[place], id.variant = at.UTC().Format(time.RFC3339Nano), id.variant+at.Format("-070000")
		case govalue.IsBytes(v.Type()):
			texts[place] = hex.EncodeToString(v.Bytes())
		default:
			texts[place] = quote(v, separator)
		}
	}
	id.Text = dbformat.Shorten(strings.Join(texts, separator))
}

func quote(v reflect.Value, separator string) string {
	s := v.String()
	if v.Kind() != reflect.String {
		s = fmt.Sprint(v)
	}
	if quoted := strconv.Quote(s); s == "" || len(quoted) != len(s)+2 || strings.ContainsAny(s, separator) {
		return quoted
	}
	return s
}

// scalar returns what is behind pointers, a driver.Valuer or a Stringer, or no value for NULL.
func scalar(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || v.CanInt() || v.CanUint() || v.Kind() == reflect.String {
		return v
	}
	v = govalue.Addressable(v)
	switch x := v.Addr().Interface().(type) {
	case *time.Time:
	case sqldriver.Valuer:
		if inner, err := x.Value(); err == nil && reflect.TypeOf(inner) != v.Type() {
			return scalar(reflect.ValueOf(inner))
		}
	case fmt.Stringer:
		return reflect.ValueOf(x.String())
	}
	return v
}

// Compare is the one order in which every commit locks its rows. For integers it is that
// of an index, in which one statement would lock them.
func (id ID) Compare(other ID) int {
	if c := strings.Compare(id.Table.Name, other.Table.Name); c != 0 {
		return c
	}
	a, errA := strconv.ParseInt(id.Text, 10, 64)
	b, errB := strconv.ParseInt(other.Text, 10, 64)
	if errA == nil && errB == nil && len(id.Table.Spec.Key) == 1 && id.Table.HasIntegerKey() {
		return cmp.Compare(a, b)
	}
	return cmp.Or(strings.Compare(id.Text, other.Text), strings.Compare(id.variant, other.variant))
}

// String names the row. It shows the key only if that is made of integers, since
// another may be an e-mail address or a token.
func (r Ref) String() string {
	switch {
	case r.Table == nil:
		return "no row"
	case r.Key == nil || !r.Table.HasIntegerKey():
		return "a row of " + r.Table.Name
	}
	return r.Table.Name + " " + r.Text
}

// NotFound returns the error for a row that is not there.
func (r Ref) NotFound() error { return failure.New(failure.ErrNotFound, "%s was not found", r) }

// EncodeKey stores the key so that Decode can find the row again.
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

// RefOfRecord finds the row of a record again: by its encoded key or, if it has none, by its text.
func (t *Table) RefOfRecord(encoded []byte, text string) (Ref, bool) {
	if encoded != nil {
		r, err := t.DecodeKey(encoded)
		r.Text = text
		return r, err == nil
	}
	key, rest := reflect.New(t.KeyType).Elem(), text
	for place := range t.Spec.Key {
		into, part := key, rest
		if len(t.Spec.Key) > 1 {
			into = key.Field(place)
			part, _, _ = strings.Cut(rest, ",")
		}
		if quoted, err := strconv.QuotedPrefix(rest); err == nil && rest[0] == '"' {
			part = quoted
		}
		rest = strings.TrimPrefix(rest[len(part):], ",")
		unspell(part, into)
	}
	r := t.Ref(key.Interface())
	return r, r.Text == text
}

// unspell does its best to undo spell for one part of a key. Its caller checks the result.
func unspell(text string, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if plain, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		text = plain
	}
	n, notInteger := strconv.ParseInt(text, 10, 64)
	raw, _ := hex.DecodeString(text)
	switch x := into.Addr().Interface().(type) {
	case *any:
		*x = text
		if notInteger == nil {
			*x = n
		}
	case *[]byte:
		*x = raw
	case *[16]byte:
		copy(x[:], raw)
	case *time.Time:
		*x, _ = time.Parse(time.RFC3339Nano, text)
	default:
		switch u, _ := strconv.ParseUint(text, 10, 64); {
		case into.Kind() == reflect.String:
			into.SetString(text)
		case into.CanInt():
			into.SetInt(n)
		case into.CanUint():
			into.SetUint(u)
		default:
			govalue.Scan(into, text, raw)
		}
	}
}
