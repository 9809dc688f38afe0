package values

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// sameMeaning reports whether a value is shown as it was sent, or in another spelling of the same.
func (s *service) sameMeaning(sent, shown string, column occ.Column) bool {
	if s.hasOwnGrammar(column) {
		return shown != "null"
	}
	return equal(decode(sent), decode(shown), column)
}

// hasOwnGrammar reports whether only the engine or the driver can say what an input means for a
// column, as that "(1,2)" is an empty range, or "2" a time of two seconds.
func (s *service) hasOwnGrammar(column occ.Column) bool {
	names := []string{"a_money", "a_tsvector", "an_interval", "a_range", "a_bytea_domain"}
	switch {
	case s.server.Engine == dburl.MySQL:
		names = []string{"a_time", "a_bit"}
	case s.store == "pgx": // it reads each number of this document as a float
		names = append(names, "a_jsonb_domain")
	}
	return slices.Contains(names, column.Name)
}

func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func equal(sent, shown any, column occ.Column) bool {
	if reflect.DeepEqual(sent, shown) {
		return true
	}
	if elements, isArray := sent.([]any); isArray {
		shownElements, _ := shown.([]any)
		return slices.EqualFunc(elements, shownElements, func(a, b any) bool { return equal(a, b, column) })
	}
	a, b := textOf(sent), textOf(shown)
	return a != "" && a == b || sameNumber(a, b, column) || sameTime(a, b, column) || samePadded(a, b, column)
}

// textOf returns a scalar as text, with one spelling for what engines take for one value.
func textOf(value any) string {
	switch value := value.(type) {
	case json.Number:
		return value.String()
	case bool:
		return map[bool]string{false: "0", true: "1"}[value]
	case map[string]any:
		encoded, _ := value["base64"].(string)
		text, _ := base64.StdEncoding.DecodeString(encoded)
		return textOf(string(text))
	case string:
		return strings.NewReplacer("Infinity", "Inf", "infinity", "Inf", "true", "1").Replace(value)
	}
	return ""
}

func sameNumber(sent, shown string, column occ.Column) bool {
	a, isNumber := new(big.Rat).SetString(sent)
	b, isNumberToo := new(big.Rat).SetString(shown)
	if !isNumber || !isNumberToo {
		return false
	}
	x, _ := a.Float64()
	y, exact := b.Float64()
	_, sentExact := a.Float64()
	switch {
	case a.Cmp(b) == 0, sentExact && !exact && x == y: // a float is shown with its fewest digits
		return true
	case column.SQLType == "real", column.SQLType == "float":
		return y != 0 && float32(x) == float32(y)
	}
	return false
}

func sameTime(sent, shown string, column occ.Column) bool {
	a, b := parseTime(sent), parseTime(shown)
	if a == nil || b == nil {
		return false
	}
	if column.SQLType == "date" {
		return a.Format(time.DateTime) == b.Format(time.DateTime)
	}
	return a.Equal(*b)
}

func parseTime(text string) *time.Time {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return &t
		}
	}
	return nil
}

var binaryType = regexp.MustCompile(`bytea|blob|binary`)

// samePadded reports whether a string is shown as its column pads it, or in the other alphabet of base64.
func samePadded(sent, shown string, column occ.Column) bool {
	switch {
	case strings.HasPrefix(column.SQLType, "character("):
		return sent == strings.TrimRight(shown, " ")
	case binaryType.MatchString(column.SQLType):
		want, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(sent, "="))
		got, _ := base64.StdEncoding.DecodeString(shown)
		return err == nil && bytes.Equal(bytes.TrimRight(got, "\x00"), bytes.TrimRight(want, "\x00"))
	}
	return false
}
