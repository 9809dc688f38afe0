package projection

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"reflect"
	"regexp"
	"unicode/utf8"
)

// A converter shows a column as another Go type than the one that sqlc chose for it. It is for
// the few columns whose Go type would give misleading JSON, such as base64 for a text.
type converter struct {
	// The converter applies to a column of this SQL type, whose field has the type modelType.
	sqlType   *regexp.Regexp
	modelType reflect.Type

	shownType reflect.Type
	toShown   func(model any) any
	toModel   func(shown reflect.Value) reflect.Value
}

var converters = []*converter{
	// On MySQL, a binary column that can be NULL is a string, though its bytes need not be UTF-8.
	newConverter(`^((tiny|medium|long)?blob|(var)?binary\(\d+\))$`, bytesOfNullString, nullStringOfBytes),
	// On pgx, an array of documents is an array of bytes.
	newConverter(`^jsonb?\[\]$`, convertElements[[]byte, json.RawMessage], convertElements[json.RawMessage, []byte]),
	// PostgreSQL's drivers give the text of these types as bytes, where sqlc has no Go type for them.
	newConverter(`^(xml|ts(vector|query)|point|line|lseg|box|path|polygon|circle|bit varying.*|\w+range)$`, textOfBytes, unchanged),
}

func newConverter[Model, Shown any](sqlType string, toShown func(Model) Shown, toModel func(Shown) Model) *converter {
	return &converter{
		sqlType:   regexp.MustCompile(sqlType),
		modelType: reflect.TypeFor[Model](),
		shownType: reflect.TypeFor[Shown](),
		toShown: func(value any) any {
			model, _ := value.(Model) // fails only for a nil interface, which is then the zero Model
			return toShown(model)
		},
		toModel: func(value reflect.Value) reflect.Value {
			shown, _ := reflect.TypeAssert[Shown](value)
			model := toModel(shown)
			return reflect.ValueOf(&model).Elem() // by a pointer, so that a nil interface keeps its type
		},
	}
}

// converterFor returns the converter of a column, or nil if it needs none.
func converterFor(sqlType string, modelType reflect.Type) *converter {
	for _, c := range converters {
		if c.modelType == modelType && c.sqlType.MatchString(sqlType) {
			return c
		}
	}
	return nil
}

func unchanged(value any) any { return value }

func textOfBytes(value any) any {
	data, isBytes := value.([]byte)
	isText := isBytes && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 // MySQL's point is binary
	if !isText {
		return value
	}
	return string(data)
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
