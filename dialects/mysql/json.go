package mysql

import (
	"encoding/json"
	"strconv"
	"strings"
)

// MySQL's JSON keeps a number as a 64-bit integer if it can, and otherwise rounds it to a
// double without a warning. MariaDB's keeps the text.

// exactDigits is how many significant digits survive in any double.
const exactDigits = 15

// mayHaveLongNumber is a quick test of whether a text may be JSON with a number that a double
// cannot hold: one of many digits, or with an exponent.
func mayHaveLongNumber[Text string | []byte](text Text) bool {
	digits := 0
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			digits++
		case c == '.':
		case digits > 0 && (c == 'e' || c == 'E'):
			return true
		default:
			digits = 0
		}
		if digits > exactDigits {
			return true
		}
	}
	return false
}

// roundsNumber reports whether MySQL would change a number of a document.
func roundsNumber(document string) bool {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return false // at the end, or else the server will refuse it
		}
		if number, ok := token.(json.Number); ok && !survives(string(number)) {
			return true
		}
	}
}

// survives reports whether MySQL gives a number back with the same value.
func survives(number string) bool {
	if _, err := strconv.ParseInt(number, 10, 64); err == nil {
		return true
	}
	if _, err := strconv.ParseUint(number, 10, 64); err == nil {
		return true
	}
	double, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	digits := significand(number)
	if digits == significand(strconv.FormatFloat(double, 'e', -1, 64)) {
		return true
	}
	// Some programs print each double with 17 digits. What is read back is then the same double.
	return strings.Contains(number, ".") && digits == significand(strconv.FormatFloat(double, 'e', 16, 64))
}

// significand returns a number's digits, without the zeros at either end.
func significand(number string) string {
	digits, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(digits, ".", "", 1), "-0")
}
