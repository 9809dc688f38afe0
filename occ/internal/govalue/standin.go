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

// An interface may hold a type that another process cannot make from its name. What
// is stored then is a stand-in: a value that the database takes for the same.

func asSent(v reflect.Value) (*Encoded, bool) {
	x, err := sent(v)
	if err != nil || v.Type() != reflect.TypeFor[any]() {
		return nil, false
	}
	var stand any
	if x.IsValid() {
		stand = standIn(x).Interface()
	}
	return exactly(reflect.ValueOf(&stand).Elem())
}

// standIn returns an addressable value of a basic type for one that sent returned, if
// there is one. It knows what pgx puts in an interface, as for a column of a domain.
func standIn(v reflect.Value) reflect.Value {
	x, t := v.Interface(), v.Type()
	stringer, prints := x.(fmt.Stringer)
	switch {
	case prints && (ofPgx(t) || t.PkgPath() == "net" || t.PkgPath() == "net/netip"):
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
	if t := reflect.TypeOf(x); t == nil || !ofPgx(t) && !strings.HasPrefix(t.PkgPath(), "net") {
		return x
	}
	if v, err := sent(v); err != nil {
		return x
	} else if v.IsValid() {
		return standIn(v).Interface()
	}
	return nil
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

// asJSON stores a decoded document as its text. It is for one that is too deep to
// take apart, or that has types of the caller's in its interfaces.
func asJSON(v reflect.Value) (*Encoded, bool) {
	text, err := JSON(v)
	if err != nil || ofPgx(v.Type()) || Has[driver.Valuer](v.Type()) || bytes.IndexAny(text, "{[") != 0 {
		return nil, false
	}
	x, _ := sent(v)
	hides := x.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(x.Type()), func(f reflect.StructField) bool { return !f.IsExported() })
	// The first item is there if numbers are floats, as a driver reads them. Three items
	// fit no type, so a release that lacks this form refuses it.
	for _, floats := range []*Encoded{{}, nil} {
		e := &Encoded{Type: "json", Bytes: text, Items: []*Encoded{floats, nil, nil}}
		if back, err := Decode(e, v.Type()); err == nil && (Same(v, back) || floats == nil && !hides && sameJSON(text, back)) {
			return e, true
		}
	}
	return nil, false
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
	var x, y any
	return err == nil && decodeJSON(&Encoded{Bytes: text}, reflect.ValueOf(&x).Elem()) == nil &&
		decodeJSON(&Encoded{Bytes: again}, reflect.ValueOf(&y).Elem()) == nil && reflect.DeepEqual(x, y)
}
