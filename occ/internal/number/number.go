// Package number says what counts as a number in a row, which approvals treat with special care.
//
// A number is usually worked out from other numbers, and often moved by an amount. To write a stale
// one makes or loses money in a way that no reviewer sees. The column's type in the database decides,
// so a NUMERIC is a number even in a Go string, and a postcode in a TEXT column is not. In a JSON
// document, both 12.5 and "12.50" are.
package number

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
)

// A typeClass is what a column's SQL type says about numbers.
type typeClass int

const (
	// byValue is for a type that does not say, such as a composite one or SQLite's ANY.
	byValue typeClass = iota
	numeric
	notNumeric
	// textual holds no number, unless its text is a JSON object or array.
	textual
)

var typeClasses = func() map[string]typeClass {
	all := map[string]typeClass{}
	for class, names := range map[typeClass]string{
		numeric: "tinyint smallint mediumint int integer bigint int2 int4 int8 numeric decimal dec number real float double " +
			"money interval int4range int8range numrange int4multirange int8multirange nummultirange",
		notNumeric: "bool boolean date time timestamp timestamptz datetime year uuid enum set bit inet cidr macaddr " +
			"daterange tsrange tstzrange tsvector binary",
		textual: "char character nchar varchar nvarchar bpchar tinytext text mediumtext longtext citext clob " +
			"bytea varbinary tinyblob blob mediumblob longblob",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = class
		}
	}
	return all
}()

// baseTypes names PostgreSQL's built-in types by their OIDs, since a domain goes by a name of its own.
var baseTypes = map[uint32]string{
	16: "bool", 17: "bytea", 20: "int8", 21: "int2", 23: "int4", 25: "text", 700: "real", 701: "double", 790: "money",
	1009: "text[]", 1042: "char", 1043: "varchar", 1082: "date", 1083: "time", 1114: "timestamp", 1184: "timestamptz",
	1186: "interval", 1700: "numeric", 2950: "uuid",
}

func classOf(c driver.Column) typeClass {
	sqlType := c.Type
	if base, ok := baseTypes[c.OID]; ok {
		sqlType = base
	}
	isArray := strings.HasSuffix(sqlType, "[]")
	if end := strings.IndexAny(sqlType, "( ["); end >= 0 {
		sqlType = sqlType[:end]
	}
	switch class := typeClasses[sqlType]; {
	case isArray && class == textual:
		return notNumeric
	case isArray && strings.HasPrefix(sqlType, "json"): // its documents are not looked into
		return numeric
	default:
		return class
	}
}

// IsColumn reports whether a column's type in the database is one of numbers.
func IsColumn(t *row.Table, column int) bool {
	return classOf(t.Catalog.Columns[column]) == numeric && !isFlag(t.Spec.Types[column])
}

// Changed returns where two values of a column differ in a number. The empty path is the
// column as a whole, and a path into an array ends at the array.
func Changed(t *row.Table, column int, a, b reflect.Value) []jsondoc.Path {
	c := t.Columns[column]
	if c.Key > 0 || c.Version || govalue.Same(a, b) {
		return nil
	}
	whole := []jsondoc.Path{nil}
	textA, errA := govalue.JSON(a)
	textB, errB := govalue.JSON(b)
	class := classOf(t.Catalog.Columns[column])
	switch {
	case class == numeric && isFlag(a.Type()): // MySQL's BOOLEAN is a TINYINT
		return nil
	case class == numeric:
		return whole
	case class == notNumeric:
		return nil
	case errA != nil || errB != nil:
		return whole
	case c.JSON, class == textual && (IsContainer(textA) || IsContainer(textB)):
		return changedInTrees(ParseJSON(textA), ParseJSON(textB), nil)
	case isGoNumber(a) || isGoNumber(b): // SQLite keeps a number as such even in a BLOB
		return whole
	case class == byValue && (numberWord.Match(textA) || numberWord.Match(textB)):
		return whole
	}
	return nil
}

// isFlag reports whether a Go type is a bool, which may be nullable.
func isFlag(t reflect.Type) bool {
	if inner, ok := govalue.NullableOf(t); ok {
		t = inner
	}
	return t.Kind() == reflect.Bool
}

func isGoNumber(v reflect.Value) bool {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v.CanInt() || v.CanUint() || v.CanFloat()
}

var (
	decimalText = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	// numberWord finds a number among other text, as in (100,USD), but not in a label such as tier1.
	numberWord = regexp.MustCompile(`(^|[\s"(\[{,:])[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?($|[\s")\]},])`)
)

// IsContainer reports whether text is a JSON object or array.
func IsContainer(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.IndexAny(text, "{[") == 0 && json.Valid(text)
}

// ParseJSON returns a document as maps and slices, with exact numbers. Other text is a string.
func ParseJSON(text []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return string(text)
	}
	return tree
}

// changedInTrees is Changed for two values at a path of their documents.
func changedInTrees(a, b any, at jsondoc.Path) (changed []jsondoc.Path) {
	objectA, _ := a.(map[string]any)
	objectB, _ := b.(map[string]any)
	for name, member := range objectA {
		changed = append(changed, changedInTrees(member, objectB[name], append(at, name))...)
	}
	for name, member := range objectB {
		if _, compared := objectA[name]; !compared {
			changed = append(changed, changedInTrees(nil, member, append(at, name))...)
		}
	}
	if elementsDiffer(a, b) || !jsondoc.Same(InJSON(a), InJSON(b), nil) {
		changed = append(changed, slices.Clone(at))
	}
	return changed
}

// elementsDiffer reports whether two values, taken as arrays, differ in a number at some index.
func elementsDiffer(a, b any) bool {
	arrayA, _ := a.([]any)
	arrayB, _ := b.([]any)
	for i := range max(len(arrayA), len(arrayB)) {
		if changedInTrees(elementAt(arrayA, i), elementAt(arrayB, i), nil) != nil {
			return true
		}
	}
	return false
}

func elementAt(array []any, i int) any {
	if i < len(array) {
		return array[i]
	}
	return nil
}

// InJSON returns the text of a JSON value that is a number, or nil. JSON has no decimal type,
// so money is usually kept in a string such as "12.50", and that counts.
func InJSON(v any) []byte {
	switch v := v.(type) {
	case json.Number:
		return []byte(v)
	case string:
		if decimalText.MatchString(v) {
			return []byte(v)
		}
	}
	return nil
}

// Overlap reports whether a path in one list leads to, or into, a path in the other.
func Overlap(some, others []jsondoc.Path) bool {
	for _, a := range some {
		for _, b := range others {
			common := min(len(a), len(b))
			if slices.EqualFunc(a[:common], b[:common], strings.EqualFold) {
				return true
			}
		}
	}
	return false
}
