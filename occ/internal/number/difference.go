package number

import (
	"math/big"
	"regexp"
	"strconv"
)

var (
	// ordinary matches the numbers that are cheap to subtract exactly. 1e999999 is not.
	ordinary = regexp.MustCompile(`^[+-]?[\d.]+([eE][+-]?\d{1,3})?$`)
	// floatNoise matches the digits that binary floating point adds, as in 20.200000000000003.
	floatNoise = regexp.MustCompile(`\.\d*(0{8}|9{8})\d{1,2}$`)
)

// maxDigits is the length of the longest number that is subtracted.
const maxDigits = 1000

// floatDigits is the number of significant digits that a difference keeps if it has such noise.
const floatDigits = 10

// Difference returns after minus before, in one spelling for each amount. It reports false unless
// both are numbers.
func Difference(before, after []byte) (amount string, ok bool) {
	from, fromIsNumber := parse(before)
	to, toIsNumber := parse(after)
	if !fromIsNumber || !toIsNumber {
		return "", false
	}
	difference := to.Sub(to, from)
	if hasFloatNoise(before) || hasFloatNoise(after) {
		approximate, _ := difference.Float64()
		difference.SetString(strconv.FormatFloat(approximate, 'g', floatDigits, 64))
	}
	return difference.RatString(), true
}

func parse(text []byte) (_ *big.Rat, ok bool) {
	if len(text) > maxDigits || !ordinary.Match(text) {
		return nil, false
	}
	return new(big.Rat).SetString(string(text))
}

// hasFloatNoise reports whether a number is spelled as only the result of a float's arithmetic is.
// A decimal that merely has many places is not, since no float64 prints that way.
func hasFloatNoise(text []byte) bool {
	const leastNoisyLength = 17 // 16 digits and the point
	f, err := strconv.ParseFloat(string(text), 64)
	isShortestFloat := err == nil && strconv.FormatFloat(f, 'f', -1, 64) == string(text)
	return isShortestFloat && len(text) >= leastNoisyLength && floatNoise.Match(text)
}
