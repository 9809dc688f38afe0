package projection

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"unicode/utf8"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// A Field is a column with its place in the row.
type Field struct {
	occ.Column
	// Type is the Go type whose JSON callers see. Unless the field has a stand-in, that is its own.
	Type reflect.Type

	index   int
	standIn *standIn
}

// A standIn is a Go type that is shown in the place of the one from sqlc, where that hides what
// a column holds.
type standIn struct {
	sqlType    *regexp.Regexp
	own, shown reflect.Type
	show       func(own any) (shown any)
	take       func(shown reflect.Value) (own reflect.Value)
}

func newStandIn[Own, Shown any](sqlType string, show func(Own) Shown, take func(Shown) Own) *standIn {
	return &standIn{
		sqlType: regexp.MustCompile(sqlType), own: reflect.TypeFor[Own](), shown: reflect.TypeFor[Shown](),
		show: func(v any) any {
			own, _ := v.(Own) // a nil interface has no type
			return show(own)
		},
		take: func(v reflect.Value) reflect.Value {
			shown, _ := reflect.TypeAssert[Shown](v)
			return reflect.ValueOf(new(take(shown))).Elem()
		},
	}
}

var standIns = []*standIn{
	// On MySQL, a binary column that can be NULL is a string, though its bytes need not be UTF-8.
	newStandIn(`^((tiny|medium|long)?blob|(var)?binary\(\d+\))$`, bytesOfNullString, nullStringOfBytes),
	// On pgx, an array of documents is an array of bytes.
	newStandIn(`^jsonb?\[\]$`, convertElements[[]byte, json.RawMessage], convertElements[json.RawMessage, []byte]),
	// PostgreSQL's drivers give the text of these types as bytes, where sqlc has no Go type for them.
	newStandIn(`^(xml|ts(vector|query)|point|line|lseg|box|path|polygon|circle|bit varying.*|\w+range)$`, textOfBytes, func(v any) any { return v }),
}

func textOfBytes(v any) any {
	b, isBytes := v.([]byte)
	if !isBytes || !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0 { // MySQL's point is binary
		return v
	}
	return string(b)
}

func bytesOfNullString(s sql.NullString) []byte {
	if !s.Valid {
		return nil
	}
	return []byte(s.String)
}

func nullStringOfBytes(b []byte) sql.NullString {
	return sql.NullString{String: string(b), Valid: b != nil}
}

func convertElements[From, To ~[]byte](from []From) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = To(element)
	}
	return to
}

// newField returns the field at an index of a struct.
func newField(column occ.Column, t reflect.Type, index int) Field {
	f := Field{Column: column, Type: t, index: index}
	for _, s := range standIns {
		if s.own == t && column.Key == 0 && s.sqlType.MatchString(column.SQLType) {
			f.Type, f.standIn = s.shown, s
		}
	}
	f.JSON = f.JSON || apijson.IsDocument(f.Type)
	f.Nullable = f.Nullable && apijson.Nullable(f.Type)
	return f
}

// copiesWhole reports whether an object is the spelling of one value, and so is never merged.
func (f Field) copiesWhole() bool { return !f.JSON && f.Type.Kind() == reflect.Interface }

// marshal returns the JSON of the field's value in a struct.
func (f Field) marshal(row reflect.Value) (json.RawMessage, error) {
	return f.encode(row.Field(f.index))
}

func (f Field) encode(field reflect.Value) (data json.RawMessage, err error) {
	value := field.Interface()
	if f.standIn != nil {
		value = f.standIn.show(value)
	}
	if f.Type.Kind() == reflect.Interface {
		data, err = apijson.MarshalDynamic(value, f.JSON)
	} else {
		data, err = apijson.Marshal(value, f.JSON)
	}
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", f.Name, err)
	}
	return data, nil
}

// decode returns the field's value for some JSON. An error's text follows the field's name.
func (f Field) decode(data json.RawMessage) (reflect.Value, error) {
	value, err := apijson.Unmarshal(data, f.Type, f.JSON)
	if err != nil {
		return value, err
	}
	if err := fitColumn(value, f.SQLType, data); err != nil {
		return value, err
	}
	if f.standIn != nil {
		value = f.standIn.take(value)
	}
	return value, nil
}

// set reads a caller's value into the field's place in a struct. Before is the JSON of the
// value that the caller has changed, or nil.
func (f Field) set(target reflect.Value, before, data json.RawMessage) error {
	value, err := f.decode(data)
	if err != nil {
		return Refuse("%q %v", f.Name, err)
	}
	target.Field(f.index).Set(value)

	// Any other object is the input of an action, whose type need not write what it reads.
	isObjectForColumn := f.SQLType != "" && bytes.HasPrefix(data, []byte("{"))
	typed := f.Type.Kind() != reflect.Interface && jsondoc.Decodes(f.Type)
	if !typed || !f.JSON && !isObjectForColumn {
		return nil
	}
	kept, err := f.marshal(target)
	if err != nil {
		return Refuse("%q is not a value that its type can hold", f.Name)
	}
	if err := jsondoc.CheckKept(f.Type, before, data, kept); err != nil {
		return Refuse("%q %v", f.Name, err)
	}
	return nil
}
