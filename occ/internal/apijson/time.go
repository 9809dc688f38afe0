package apijson

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

// farYear matches a year that Go prints but does not parse, and what follows it. PostgreSQL has
// years from 4713 BC to 5874897.
var farYear = regexp.MustCompile(`^(-\d{4}|\d{5,7})(-.*)$`)

// parseWithAnyYear is time.Parse for a layout that starts with the year.
func parseWithAnyYear(layout, s string) (time.Time, error) {
	parts := farYear.FindStringSubmatch(s)
	if parts == nil {
		return time.Parse(layout, s)
	}
	// The calendar repeats every 400 years.
	year, _ := strconv.Atoi(parts[1])
	alike := 2000 + year%400
	t, err := time.ParseInLocation(layout, strconv.Itoa(alike)+parts[2], time.UTC)
	return t.AddDate(year-alike, 0, 0), err
}

// parseTime returns UTC, since a column without a zone would drop the offset.
func parseTime(s string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := parseWithAnyYear(layout, s); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New(`must be a time with its zone, such as "2026-01-31T09:30:00Z"`)
}

// isInfinity reports whether JSON is one of the times that PostgreSQL has before and after all others.
func isInfinity(data []byte) bool {
	return string(data) == `"infinity"` || string(data) == `"-infinity"`
}
