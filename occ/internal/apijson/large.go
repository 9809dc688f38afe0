package apijson

import (
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Many clients hold every JSON number in a float64, which has the integers only up to 2^53.
// JavaScript reads the id 123456789012345678 as 123456789012345680, and sends that back. So a large
// integer travels in quotes, and a bare one that such a client could have written is refused.
//
// Marshal and Unmarshal know nothing of this, since their JSON is also stored and compared.
// ToCaller and FromCaller convert at the edge.

const (
	// firstUnsafe is the least integer whose float also stands for another.
	firstUnsafe = 1 << 53
	// floatDigits is how many digits of any decimal survive a float64.
	floatDigits = 15
)

var (
	errMayBeRounded = errors.New(`has a number that may have been rounded, as clients do past 15 digits: ` +
		`send its exact digits in quotes, as in "123456789012345678"`)

	integerLiteral = regexp.MustCompile(`^-?(0|[1-9][0-9]*)$`)
	// mayHaveLargeInteger spares most values from being parsed. 2^53 has 16 digits.
	mayHaveLargeInteger = regexp.MustCompile(`[0-9]{16}`)
)

// An Int64 is an integer of the library's own that callers see, such as a version. It is in quotes
// if it is large.
type Int64 int64

// MarshalJSON implements [json.Marshaler].
func (n Int64) MarshalJSON() ([]byte, error) {
	digits := strconv.FormatInt(int64(n), 10)
	if isLargeInteger(digits) {
		return []byte(strconv.Quote(digits)), nil
	}
	return []byte(digits), nil
}

// ToCaller returns the JSON of a value with its large integers in quotes. One in a document of no
// known type stays bare, since nothing would tell it from a string when it came back.
func ToCaller(data json.RawMessage, at Place) json.RawMessage {
	staysAsItIs := at.holds == holdsNoExactNumber || at.holds == holdsUnknownJSON
	if staysAsItIs || !mayHaveLargeInteger.Match(data) {
		return data
	}
	quoted, _ := replaceScalars(data, at, func(literal string, holds content) (string, error) {
		switch {
		case !isLargeInteger(literal):
			return literal, nil
		case holds == holdsInteger, holds == holdsScanned:
			return strconv.Quote(literal), nil
		case holds == holdsDynamic:
			return `{"integer":"` + literal + `"}`, nil
		}
		return literal, nil
	})
	return quoted
}

// FromCaller is the reverse of [ToCaller], for a value or a merge patch of one. It refuses a number
// that may have been rounded, with an error like those of [Unmarshal].
//
// Current is the value that the caller is changing, or nil. In a document of no known type, a number
// that is there already may be sent back.
func FromCaller(data json.RawMessage, at Place, current json.RawMessage) (json.RawMessage, error) {
	present := sync.OnceValue(func() largeNumbers { return largeNumbersIn(current) })
	return replaceScalars(data, at, func(literal string, holds content) (string, error) {
		text, isString := strings.CutPrefix(literal, `"`)
		if isString {
			digits := strings.TrimSuffix(text, `"`)
			if holds == holdsInteger && integerLiteral.MatchString(digits) {
				return digits, nil
			}
			return literal, nil
		}
		if !mayBeRounded(literal, holds) {
			return literal, nil
		}
		if holds == holdsUnknownJSON && present().hasOnly(literal) {
			return literal, nil
		}
		return "", errMayBeRounded
	})
}

// mayBeRounded reports whether a number has more digits than a float keeps, in a place where they
// count, and is just what a float would have made of them.
func mayBeRounded(number string, holds content) bool {
	x, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	var needsMoreDigits bool
	switch holds {
	case holdsInteger, holdsUnknownJSON:
		needsMoreDigits = isLarge(x)
	case holdsDynamic, holdsScanned: // where any other spelling means a float
		needsMoreDigits = isLarge(x) && integerLiteral.MatchString(number)
	case holdsDecimal:
		isLongFraction := x != math.Trunc(x) && len(significantDigits(number)) > floatDigits
		needsMoreDigits = math.Abs(x) >= firstUnsafe || isLongFraction
	}
	return needsMoreDigits && isSpellingOf(x, number)
}

// isLarge reports whether a float lies among the 64-bit integers that floats cannot tell apart.
func isLarge(x float64) bool { return math.Abs(x) >= firstUnsafe && math.Abs(x) <= 1<<64 }

func isLargeInteger(literal string) bool {
	if len(literal) <= floatDigits || !integerLiteral.MatchString(literal) {
		return false
	}
	x, _ := strconv.ParseFloat(literal, 64) // infinite, if it is out of range
	return math.Abs(x) >= firstUnsafe
}

// isSpellingOf reports whether a client could have printed a float as a number: in the fewest digits
// that identify it, or rounded to however many the number has. No client prints a float as
// 123456789012345678, so that one is exact.
func isSpellingOf(x float64, number string) bool {
	digits := significantDigits(number)
	shortest := strconv.FormatFloat(x, 'e', -1, 64)
	rounded := strconv.FormatFloat(x, 'e', len(digits)-1, 64)
	return digits == significantDigits(shortest) || digits == significantDigits(rounded)
}

// significantDigits returns "125" for -0.01250e3.
func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// largeNumbers has the significant digits of a document's large numbers, by their nearest float.
// Where different numbers share a float, the digits are "".
type largeNumbers map[float64]string

func largeNumbersIn(document json.RawMessage) largeNumbers {
	numbers := largeNumbers{}
	_, _ = replaceScalars(document, Place{holds: holdsUnknownJSON}, func(literal string, _ content) (string, error) {
		x, err := strconv.ParseFloat(literal, 64)
		isLargeNumber := err == nil && isLarge(x)
		if !isLargeNumber {
			return literal, nil
		}
		digits := significantDigits(literal)
		if earlier, isShared := numbers[x]; isShared && earlier != digits {
			digits = ""
		}
		numbers[x] = digits
		return literal, nil
	})
	return numbers
}

// hasOnly reports whether the document has a number, and no other that could have been rounded to it.
func (numbers largeNumbers) hasOnly(number string) bool {
	x, _ := strconv.ParseFloat(number, 64)
	return numbers[x] == significantDigits(number)
}
