package govalue

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// An interface may hold a type that another process cannot make from its name. What is stored then is
// a stand-in: a value of a basic type that the database takes for the same. A netip.Prefix, for example,
// is stored as the string "10.0.0.0/8".

// encodeStandIn encodes the stand-in for the value in an empty interface.
func encodeStandIn(v reflect.Value) (*Encoded, bool) {
	x, err := sent(v)
	if err != nil || v.Type() != reflect.TypeFor[any]() {
		return nil, false
	}
	var stand any
	if x.IsValid() {
		stand = standIn(x).Interface()
	}
	return encodeExactly(reflect.ValueOf(&stand).Elem())
}

// standIn returns an addressable value of a basic type for one that sent returned, if
// there is one. It knows what pgx puts in an interface, as for a column of a domain.
func standIn(v reflect.Value) reflect.Value {
	x := v.Interface()
	t := v.Type()
	stringer, isStringer := x.(fmt.Stringer)
	isAddress := t.PkgPath() == "net" || t.PkgPath() == "net/netip"
	switch {
	case isStringer && (ofPgx(t) || isAddress):
		x = stringer.String()
	case ofPgx(t) && strings.HasPrefix(t.Name(), "Range["):
		x = rangeText(v)
	case ofPgx(t) && strings.HasPrefix(t.Name(), "Multirange["):
		var ranges []string
		for i := range v.Len() {
			ranges = append(ranges, rangeText(v.Index(i)))
		}
		x = "{" + strings.Join(ranges, ",") + "}"
	case t == reflect.TypeFor[[]any]():
		items := make([]any, v.Len())
		for i := range items {
			items[i] = element(v.Index(i))
		}
		x = items
	case t.Kind() == reflect.String && IsText(t):
		x = v.String()
	}
	return Addressable(reflect.ValueOf(x))
}

// element is standIn for a part of an array or a range. It leaves other types than
// pgx's alone, since the array may be JSON, in which a Valuer does not count.
func element(v reflect.Value) any {
	x := v.Interface()
	t := reflect.TypeOf(x)
	isFromPgx := t != nil && (ofPgx(t) || strings.HasPrefix(t.PkgPath(), "net"))
	if !isFromPgx {
		return x
	}
	inner, err := sent(v)
	switch {
	case err != nil:
		return x
	case !inner.IsValid():
		return nil
	}
	return standIn(inner).Interface()
}

// rangeText spells a pgtype.Range as PostgreSQL reads it.
func rangeText(v reflect.Value) string {
	bound := func(side, inclusive, exclusive string) (bracket, text string) {
		x := element(v.FieldByName(side))
		if t, ok := x.(time.Time); ok {
			x = t.Format("2006-01-02 15:04:05.999999Z07:00:00")
		}
		switch v.FieldByName(side + "Type").Uint() {
		case 'i':
			return inclusive, fmt.Sprintf(`"%v"`, x)
		case 'e':
			return exclusive, fmt.Sprintf(`"%v"`, x)
		}
		return exclusive, ""
	}
	if v.FieldByName("LowerType").Uint() == 'E' {
		return "empty"
	}
	left, lower := bound("Lower", "[", "(")
	right, upper := bound("Upper", "]", ")")
	return left + lower + "," + upper + right
}

// encodeAsJSON stores a decoded document as its text. It is for one that is too deep to take apart, or
// that has types of the caller's in its interfaces.
func encodeAsJSON(v reflect.Value) (*Encoded, bool) {
	if ofPgx(v.Type()) || Has[driver.Valuer](v.Type()) {
		return nil, false
	}
	text, err := JSON(v)
	isObjectOrArray := bytes.IndexAny(text, "{[") == 0
	if err != nil || !isObjectOrArray {
		return nil, false
	}

	// A driver reads the numbers in an interface as floats, so that is tried first.
	withFloats := jsonEncoded(text, true)
	back, err := Decode(withFloats, v.Type())
	if err == nil && Same(v, back) {
		return withFloats, true
	}
	withExactNumbers := jsonEncoded(text, false)
	back, err = Decode(withExactNumbers, v.Type())
	if err != nil {
		return nil, false
	}
	// The same JSON is enough, unless the value has fields that JSON does not show.
	isFaithful := Same(v, back) || (!hasUnexportedFields(v) && sameJSON(text, back))
	return withExactNumbers, isFaithful
}

// jsonEncoded returns the stored form of a document's text. Its first item is there if numbers are to be
// read as floats. Three items fit no type, so a release that lacks this form refuses it.
func jsonEncoded(text []byte, floats bool) *Encoded {
	e := &Encoded{Type: storedAsJSON, Bytes: text, Items: make([]*Encoded, 3)}
	if floats {
		e.Items[0] = &Encoded{}
	}
	return e
}

// hasUnexportedFields reports whether a driver would be given a struct that has some.
func hasUnexportedFields(v reflect.Value) bool {
	x, _ := sent(v)
	if x.Kind() != reflect.Struct {
		return false
	}
	return slices.ContainsFunc(reflect.VisibleFields(x.Type()), func(f reflect.StructField) bool { return !f.IsExported() })
}

func decodeJSON(e *Encoded, v reflect.Value) (err error) {
	defer RecoverPanic(&err)
	decoder := json.NewDecoder(bytes.NewReader(e.Bytes))
	if len(e.Items) == 0 || e.Items[0] == nil {
		decoder.UseNumber()
	}
	decoder.DisallowUnknownFields()
	return decoder.Decode(v.Addr().Interface())
}

// sameJSON reports whether v marshals to text, in any order of members.
func sameJSON(text []byte, v reflect.Value) bool {
	again, err := JSON(v)
	if err != nil {
		return false
	}
	var trees [2]any
	for i, data := range [][]byte{text, again} {
		if decodeJSON(jsonEncoded(data, false), reflect.ValueOf(&trees[i]).Elem()) != nil {
			return false
		}
	}
	return reflect.DeepEqual(trees[0], trees[1])
}
