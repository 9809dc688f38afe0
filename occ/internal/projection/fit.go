package projection

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/apijson"
)

// decimalType matches a decimal column's type, and captures its scale if it has one.
var decimalType = regexp.MustCompile(`^(?:numeric|decimal)\(\d+(?:, ?(\d+))?\)`)

// fitColumn refuses a value that its Go type can hold, but that the database would change without
// an error. Data is the JSON that the value came from. A date is also normalized, in place.
func fitColumn(value reflect.Value, sqlType string, data json.RawMessage) error {
	if sqlType == "" || IsNull(data) {
		return nil
	}
	elementType, isArray := strings.CutSuffix(sqlType, "[]")
	if isArray && value.Kind() == reflect.Slice {
		return fitElements(value, elementType, data)
	}

	text := strings.Trim(string(data), `"`)
	decimal := decimalType.FindStringSubmatch(sqlType)
	if decimal != nil && !isFloat(value.Type()) {
		scale, _ := strconv.Atoi(decimal[1]) // 0 if there is none
		return fitScale(text, scale)
	}

	isString := data[0] == '"'
	isObject := data[0] == '{'
	typeName, _, _ := strings.Cut(sqlType, "(")
	switch typeName {
	case "date":
		return fitDate(value, text)
	case "year":
		return fitYear(text)
	case "bit", "bit varying":
		return fitBits(value, text, isString)
	case "xml": // pgx would wrap a number or a boolean in an XML element
		if !isString && !isObject {
			return errors.New("must be a string")
		}
	}
	return nil
}

// fitBits refuses a string with other characters than 0 and 1, which pgx would take for 0, and
// a fraction, which MySQL would round.
func fitBits(value reflect.Value, text string, isString bool) error {
	_, isFraction := value.Interface().(float64)
	isSpelledInDigits := value.Kind() == reflect.Struct || value.Kind() == reflect.Interface
	hasOtherCharacters := isString && isSpelledInDigits && strings.Trim(text, "01") != ""
	if isFraction || hasOtherCharacters {
		return errors.New("must be bits, as a read shows them")
	}
	return nil
}

// fitYear refuses a short year, since MySQL takes 2 for 2002.
func fitYear(number string) error {
	year, err := strconv.ParseFloat(number, 64)
	isShort := year > 0 && year < 100
	if err == nil && isShort {
		return errors.New("must be a year of four digits")
	}
	return nil
}

// fitElements applies [fitColumn] to each element of an array.
func fitElements(array reflect.Value, sqlType string, data json.RawMessage) error {
	var elements []json.RawMessage
	err := json.Unmarshal(data, &elements)
	if err != nil || len(elements) != array.Len() {
		return nil //nolint:nilerr // the JSON of this Go type is not an array of its elements
	}
	for i, element := range elements {
		if err := fitColumn(array.Index(i), sqlType, element); err != nil {
			return fmt.Errorf("at index %d %w", i, err)
		}
	}
	return nil
}

// isFloat reports whether a type is a float, as sqlc's is for a decimal on SQLite, which keeps any scale.
func isFloat(t reflect.Type) bool {
	types := apijson.Writes(t, false).Types
	return len(types) > 0 && types[0] == "number"
}

// decimalParts captures the whole part, the fraction and the exponent of a number.
var decimalParts = regexp.MustCompile(`^\s*[-+]?(\d*)\.?(\d*)(?:[eE]([-+]?\d+))?\s*$`)

// fitScale refuses a decimal that the database would round.
func fitScale(number string, scale int) error {
	parts := decimalParts.FindStringSubmatch(number)
	if parts == nil {
		return nil // the database judges it
	}
	whole, fraction := parts[1], parts[2]
	exponent, _ := strconv.Atoi(parts[3])
	significant := strings.TrimRight(whole+fraction, "0")
	if significant == "" { // zero
		return nil
	}
	// The exponent stays on its own side, since it may be large enough to overflow a sum.
	excessPlaces := len(significant) - len(whole) - scale
	if excessPlaces > exponent {
		return fmt.Errorf("may have at most %d digits after the decimal point", scale)
	}
	return nil
}

// fitDate refuses a time of day for a date whose Go type is a time. Midnight east of UTC is on
// the day before in UTC, and is moved forward so that the day is the one that was written.
func fitDate(value reflect.Value, text string) error {
	written, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return nil //nolint:nilerr // it is not spelled as a time
	}
	year, month, day := written.Date()
	if !written.Equal(time.Date(year, month, day, 0, 0, 0, 0, written.Location())) {
		return errors.New(`must be a date such as "2026-01-31", with no time of day`)
	}
	midnightUTC := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if !written.Before(midnightUTC) {
		return nil
	}
	switch t := value.Addr().Interface().(type) {
	case *time.Time:
		*t = midnightUTC
	case **time.Time:
		**t = midnightUTC
	case *sql.NullTime:
		t.Time = midnightUTC
	}
	return nil
}
