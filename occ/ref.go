package occ

import (
	"cmp"
	"crypto/sha256"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/internal/value"
)

// A Ref refers to one row of one table. [Table.Ref] makes one, and the zero Ref
// refers to no row.
type Ref struct {
	table *table
	key   any    // of the table's Key type
	text  string // the key as the occ_ tables have it
}

// A rowID is a Ref that can be a map's key.
type rowID struct {
	table *table
	text  string
}

func (r Ref) id() rowID { return rowID{r.table, r.text} }

// compare is the one order in which every commit locks its rows.
func (r Ref) compare(other Ref) int {
	return cmp.Or(strings.Compare(r.table.name, other.table.name), strings.Compare(r.text, other.text))
}

// String names the row. It shows the key only if that is made of integers, since
// another may be an e-mail address or a token.
func (r Ref) String() string {
	if r.table == nil {
		return "no row"
	}
	for _, i := range r.table.key {
		if v := reflect.Zero(r.table.rowType).Field(i); r.key == nil || !v.CanInt() && !v.CanUint() {
			return "a row of " + r.table.name
		}
	}
	return r.table.name + " " + r.text
}

func (r Ref) notFound() error { return failure(ErrNotFound, "%s was not found", r) }

func (t *table) ref(key any) Ref {
	v := reflect.ValueOf(key)
	if len(t.key) == 1 {
		return Ref{t, key, shorten(keyText(v, ""))}
	}
	parts := make([]string, len(t.key))
	for i := range parts {
		parts[i] = keyText(v.Field(i), ",")
	}
	return Ref{t, key, shorten(strings.Join(parts, ","))}
}

// refOf refers to a row by the key that it has, which a collation may let differ
// from the key that found it.
func (t *table) refOf(row reflect.Value) Ref {
	if len(t.key) == 1 {
		return t.ref(row.Field(t.key[0]).Interface())
	}
	key := reflect.New(t.keyType).Elem()
	for place, i := range t.key {
		key.Field(place).Set(row.Field(i))
	}
	return t.ref(key.Interface())
}

// keyText spells one column of a key. This is a stored format: integers are
// decimal, bytes are hex, and text is quoted only if it could be misread.
func keyText(v reflect.Value, separator string) string {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch {
	case !v.IsValid():
		return `\N`
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.Kind() == reflect.String:
		s := v.String()
		if quoted := strconv.Quote(s); s == "" || len(quoted) != len(s)+2 || strings.ContainsAny(s, separator) {
			return quoted
		}
		return s
	}
	v = value.Addressable(v)
	switch x := v.Addr().Interface().(type) {
	case *time.Time:
		return x.UTC().Format(time.RFC3339Nano)
	case sqldriver.Valuer:
		if inner, err := x.Value(); err == nil && reflect.TypeOf(inner) != v.Type() {
			return keyText(reflect.ValueOf(inner), separator)
		}
	case fmt.Stringer:
		return keyText(reflect.ValueOf(x.String()), separator)
	}
	if k := v.Kind(); (k == reflect.Slice || k == reflect.Array) && v.Type().Elem().Kind() == reflect.Uint8 {
		return hex.EncodeToString(v.Bytes())
	}
	return keyText(reflect.ValueOf(fmt.Sprint(v)), separator)
}

// shorten fits a key's text into an indexed column.
func shorten(text string) string {
	if len(text) <= 255 {
		return text
	}
	cut := 180
	for cut > 0 && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return fmt.Sprintf(`%s\#%x`, text[:cut], sha256.Sum256([]byte(text)))
}

// encodeKey stores the key so that decodeKey can find the row again.
func (r Ref) encodeKey() ([]byte, error) {
	key := reflect.New(r.table.keyType).Elem() // which may be an interface
	key.Set(reflect.ValueOf(r.key))
	e, err := value.Encode(key)
	if err != nil {
		return nil, fmt.Errorf("occ: the key of %s: %w", r, err)
	}
	return json.Marshal(e)
}

func (t *table) decodeKey(data []byte) (Ref, error) {
	var e *value.Encoded
	if err := json.Unmarshal(data, &e); err != nil {
		return Ref{}, fmt.Errorf("occ: a stored key of %s is damaged", t.name)
	}
	key, err := value.Decode(e, t.keyType)
	if err != nil {
		return Ref{}, fmt.Errorf("occ: the key of %s: %w", t.name, err)
	}
	return t.ref(key.Interface()), nil
}
