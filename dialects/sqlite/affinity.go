package sqlite

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// SQLite turns text that looks like a number into one, in every column whose type does not
// name text or a blob. That takes in types that it does not know, such as UUID and STRING.

var (
	numberText  = regexp.MustCompile(`^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$`)
	keepsText   = regexp.MustCompile(`char|clob|text|blob|^$|^any$`)
	numericType = regexp.MustCompile(`int|real|float|double|num|dec|money|bool|date|time|json`)
)

// maxNumberLength is the length from which a text is not looked at as a possible number.
const maxNumberLength = 400

func isNumberText(arg any) bool {
	text, isText := arg.(string)
	if !isText || text == "" || len(text) >= maxNumberLength {
		return false
	}
	startsWithLetter := text[0] > '9' // which spares most texts the pattern
	return !startsWithLetter && numberText.MatchString(text)
}

// alteredNumber says why a column would not keep a text that looks like a number, or returns "".
func alteredNumber(c driver.Column, arg any) string {
	if keepsText.MatchString(c.Type) {
		return ""
	}
	text, _ := arg.(string)
	integer, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	isInteger := err == nil
	number, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)

	if !numericType.MatchString(c.Type) {
		readBack := strconv.FormatFloat(number, 'g', -1, 64)
		if isInteger {
			readBack = strconv.FormatInt(integer, 10)
		}
		if readBack == text {
			return ""
		}
		return "SQLite would turn this text into a number that is spelled otherwise: give the column the type TEXT"
	}
	// A fraction is rounded, as in any column of numbers. Digits before the point must stay.
	whole, _, _ := strings.Cut(strings.ToLower(text), "e")
	digits := len(strings.Trim(strings.NewReplacer(".", "", "-", "", "+", "").Replace(whole), "0 "))
	losesDigits := !isInteger && math.Abs(number) >= 1<<53 && digits > 15
	if losesDigits || math.IsInf(number, 0) {
		return "a number has more digits than SQLite keeps: give the column the type TEXT"
	}
	return ""
}
