package postgres

import (
	sqldriver "database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// byColumn returns a function that encodes a value for its column's type.
//
// In its exec and simple_protocol modes pgx does not ask the server for a parameter's
// type, and goes by the Go type: JSON's bytes would be sent as bytea, and a time without
// a zone would be moved to UTC. The catalog knows better.
func byColumn(types *pgtype.Map) func(driver.Column, any) any {
	return func(c driver.Column, v any) any {
		if _, known := types.TypeForOID(c.OID); !known {
			return v
		}
		v, _ = guardArgument(guardColumn(c, v))
		text, err := types.Encode(c.OID, pgtype.TextFormatCode, v, []byte{})
		switch {
		case err != nil:
			return v // for pgx to refuse
		case text == nil:
			return nil
		}
		return string(text)
	}
}

// jsonAsText does for database/sql what can be done without pgx's types.
func jsonAsText(c driver.Column, v any) any {
	raw, isBytes := v.([]byte)
	if message, ok := v.(json.RawMessage); ok {
		raw, isBytes = message, true
	}
	switch {
	case isBytes && raw == nil && c.Nullable:
		return nil // some releases of lib/pq would send an empty value
	case isBytes && raw != nil && c.JSON:
		return string(raw)
	case raw != nil && c.OID == pgtype.ByteaOID && c.Type != "bytea":
		return `\x` + hex.EncodeToString(raw) // for a domain, lib/pq would send the bytes as text, and have them unescaped
	case c.OID == pgtype.ByteaArrayOID:
		return keepNullElements(v)
	}
	return guardColumn(c, v)
}

// keepNullElements encodes lib/pq's ByteaArray if that has a NULL, for which it would send empty bytes.
func keepNullElements(v any) any {
	array := reflect.Indirect(reflect.ValueOf(v))
	plain := reflect.TypeFor[[][]byte]()
	if !array.IsValid() || array.Type().Name() != "ByteaArray" || !array.CanConvert(plain) {
		return v
	}
	elements, _ := reflect.TypeAssert[[][]byte](array.Convert(plain))
	if !slices.ContainsFunc(elements, func(element []byte) bool { return element == nil }) {
		return v
	}
	text, err := pgtype.NewMap().Encode(pgtype.ByteaArrayOID, pgtype.TextFormatCode, elements, nil)
	if err != nil {
		return v
	}
	return string(text)
}

const raggedReason = "PostgreSQL has no array whose rows differ in length, or are empty: fill the rows up, or use a jsonb column"

// A raggedList is a slice of slices that is not a rectangle, as an array of one dimension.
// It is no slice itself, since pgx keeps one plan for all the slices that it reads by reflection.
type raggedList struct{ rows reflect.Value }

func (l raggedList) Dimensions() []pgtype.ArrayDimension {
	return []pgtype.ArrayDimension{{Length: int32(l.rows.Len()), LowerBound: 1}} //nolint:gosec // no array is that long
}
func (l raggedList) Index(i int) any              { return raggedRow{l.rows.Index(i)} }
func (l raggedList) IndexType() any               { return raggedRow{} }
func (l raggedList) MarshalJSON() ([]byte, error) { return json.Marshal(l.rows.Interface()) }

// A raggedRow can be encoded only as JSON.
type raggedRow struct{ row reflect.Value }

func (r raggedRow) MarshalJSON() ([]byte, error) { return json.Marshal(r.row.Interface()) }

// guardArray keeps pgx from taking a ragged slice of slices for an array of several dimensions.
//
// pgx checks the shape only when it first meets a Go type on a connection. After that it measures
// the first row, and then drops what lies beyond in the others, or panics. As a plain list of
// its rows, such a value is still good JSON, and pgx refuses it for an array of anything else.
func guardArray(arg any) (_ any, replaced bool) {
	switch arg.(type) {
	case sqldriver.Valuer, json.Marshaler:
		return arg, false
	}
	v := reflect.ValueOf(arg)
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if !v.IsValid() || !isNested(v.Type()) {
		return arg, false
	}
	if v.Len() == 0 || hasShape(v, shapeOf(v)) {
		return arg, false
	}
	return raggedList{v}, true
}

func isRagged(a statement.Argument) bool {
	_, guarded := a.Value.(raggedList)
	_, ragged := guardArray(a.Value)
	return guarded || ragged
}

// isNested reports whether a type is a slice of slices. Bytes are one value, and so is a
// slice that encodes itself.
func isNested(t reflect.Type) bool {
	if t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.Slice {
		return false
	}
	row := t.Elem()
	return row.Elem().Kind() != reflect.Uint8 && !row.Implements(reflect.TypeFor[sqldriver.Valuer]())
}

// shapeOf returns the length of each dimension, going by the first row.
func shapeOf(v reflect.Value) []int {
	if !isNested(v.Type()) || v.Len() == 0 {
		return []int{v.Len()}
	}
	return append([]int{v.Len()}, shapeOf(v.Index(0))...)
}

func hasShape(v reflect.Value, shape []int) bool {
	if v.Len() != shape[0] || v.Len() == 0 {
		return false
	}
	if len(shape) == 1 {
		return true
	}
	for i := range v.Len() {
		if !hasShape(v.Index(i), shape[1:]) {
			return false
		}
	}
	return true
}
