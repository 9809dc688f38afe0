package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// A sample is repeated measurements of one thing.
type sample []float64

func (s sample) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	place := q * float64(len(s)-1)
	low, high := sorted[int(place)], sorted[int(math.Ceil(place))]
	return low + (high-low)*(place-math.Floor(place))
}

func (s sample) median() float64 { return s.quantile(0.5) }

// over divides each measurement by the one that was made beside it.
func (s sample) over(base sample) sample {
	ratios := make(sample, len(s))
	for i := range s {
		ratios[i] = s[i] / base[i]
	}
	return ratios
}

// String gives the median and the quartiles of a sample of ratios.
func (s sample) String() string {
	if len(s) == 1 {
		return fmt.Sprintf("%.2f", s[0])
	}
	return fmt.Sprintf("%.2f (%.2f–%.2f)", s.median(), s.quantile(0.25), s.quantile(0.75))
}

func duration(seconds float64) string {
	switch {
	case seconds >= 1:
		return fmt.Sprintf("%.2f s", seconds)
	case seconds >= 0.01:
		return fmt.Sprintf("%.0f ms", seconds*1e3)
	case seconds >= 0.001:
		return fmt.Sprintf("%.2f ms", seconds*1e3)
	default:
		return fmt.Sprintf("%.0f µs", seconds*1e6)
	}
}

// whole rounds a count, and groups its digits.
func whole[N int | float64](n N) string {
	digits := strconv.Itoa(int(math.Round(float64(n))))
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// tenths shows an average count, which may be missing.
func tenths(n float64) string {
	if math.IsNaN(n) {
		return "–"
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64)
}
