package occreview

import (
	"bytes"
	"encoding/json"
	"math/big"
	"reflect"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/number"
)

// A value is what a column holds, as the page shows it. It has either a Label or content.
type value struct {
	Label   string // stands for what is not text, such as NULL
	content string // the whole value
	Text    text   // the content, shortened and marked up
	Link    string // downloads the content, if Text leaves some out

	isNumber bool
	// Difference is how far a number is from the one that it replaces, such as "+20".
	Difference string
}

const (
	labelHidden     = "hidden"
	labelUnreadable = "cannot be shown"
)

const (
	// maxIndentedBytes limits the size that indenting may give to a JSON document.
	maxIndentedBytes = 4 << 20
	// maxDifferenceDigits limits the difference that is shown beside a number.
	maxDifferenceDigits = 40
)

// value converts a field of a row. Every value of a row reaches the page through here,
// so that none can get past the mask. The caller sets Text.
func (m mask) value(c occ.Column, field any) value {
	if m.hides(c.Name) {
		return value{Label: labelHidden}
	}
	v := valueOfField(c, field)
	if isDecimalType(c.SQLType) { // which Go often holds in a string
		v.isNumber = true
	}
	return v
}

func valueOfField(c occ.Column, field any) value {
	// A string does not go through JSON, which would replace the bytes that are not UTF-8.
	if s, ok := plainString(field); ok && !c.JSON {
		return valueOfText(s)
	}
	data, err := apijson.Marshal(field, c.JSON)
	if err != nil {
		return value{Label: labelUnreadable}
	}
	if !c.JSON {
		return valueOfJSON(data)
	}
	if data[0] == '"' { // keep the quotes: "1" and 1 are different documents
		return value{content: unescapeHTML.Replace(string(data))}
	}
	document := valueOfJSON(data)
	document.content = indent(document.content)
	return document
}

// plainString returns a field that is a string, or points to one, unless its type has
// methods: one of those may encode it.
func plainString(field any) (string, bool) {
	v := reflect.Indirect(reflect.ValueOf(field))
	if v.Kind() != reflect.String || v.Type().NumMethod() > 0 {
		return "", false
	}
	return v.String(), true
}

// unescapeHTML undoes what encoding/json does to <, > and &.
var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func valueOfJSON(data json.RawMessage) value {
	if string(data) == "null" {
		return value{Label: "NULL"}
	}
	var s string
	if json.Unmarshal(data, &s) == nil {
		return valueOfText(s)
	}
	var n json.Number
	return value{content: unescapeHTML.Replace(string(data)), isNumber: json.Unmarshal(data, &n) == nil}
}

func valueOfText(s string) value {
	if s == "" {
		return value{Label: "empty"}
	}
	return value{content: s}
}

func isDecimalType(sqlType string) bool {
	return strings.HasPrefix(sqlType, "numeric") || strings.HasPrefix(sqlType, "decimal")
}

// difference spells after minus before with its sign, such as "−12.5". It returns "" if that is
// zero or too long to help, or unless both are numbers that the page shows.
func difference(before, after value) string {
	if !before.isNumber || !after.isNumber {
		return ""
	}
	fraction, ok := number.Difference([]byte(before.content), []byte(after.content))
	if !ok {
		return ""
	}
	amount, ok := new(big.Rat).SetString(fraction)
	if !ok || amount.Sign() == 0 {
		return ""
	}
	sign := "+"
	if amount.Sign() < 0 {
		sign = "−"
	}
	places, _ := amount.FloatPrec() // the difference of two decimals always has an end
	digits := amount.Abs(amount).FloatString(places)
	if len(digits) > maxDifferenceDigits {
		return ""
	}
	return sign + digits
}

// sameAs reports whether two values look the same on the page.
func (v value) sameAs(other value) bool { return v.Label == other.Label && v.content == other.content }

// indent lays a JSON document out, unless it might be nested so deep that this would
// make it huge.
func indent(document string) string {
	maxDepth := strings.Count(document, "{") + strings.Count(document, "[")
	if len(document) > maxIndentedBytes/(maxDepth+1) {
		return document
	}
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(document), "", "  ") != nil {
		return document
	}
	return indented.String()
}
