package mysql

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// exactSyntax implements statement.ExactSyntax. An exact value is a column's bytes, or else its text. Two
// types lose something as text: a FLOAT has only six digits, and a TIMESTAMP is in the session's zone,
// where an hour may come twice. That is kept as the seconds since 1970.
type exactSyntax struct{}

var (
	integerType = regexp.MustCompile(`^(tiny|small|medium|big)?int\b`)
	textualType = regexp.MustCompile(`^((var)?char|(tiny|medium|long)?text|decimal|enum|set|json|time|uuid)\b`)
	bytesType   = regexp.MustCompile(`^((var)?binary|(tiny|medium|long)?blob|bit|vector|geo\w+|(multi)?(point|linestring|polygon))\b`)
)

func (exactSyntax) IsExact(c driver.Column, value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case bool, int64, uint64:
		return integerType.MatchString(c.Type)
	case float64:
		return c.Type == "double"
	case string:
		return textualType.MatchString(c.Type)
	case []byte:
		return c.JSON || bytesType.MatchString(c.Type)
	case time.Time: // in any other zone, Go moves a time that the zone skips
		return strings.HasPrefix(c.Type, "date") && value.Location() == time.UTC && value.Year() >= 1000
	}
	return false
}

func isTimestamp(c driver.Column) bool { return strings.HasPrefix(c.Type, "timestamp") }

func (exactSyntax) Select(c driver.Column, name string) string {
	switch {
	case bytesType.MatchString(c.Type):
		return "CAST(" + name + " AS BINARY)"
	case strings.HasPrefix(c.Type, "float"):
		name += " + 0e0"
	case isTimestamp(c):
		name = "UNIX_TIMESTAMP(" + name + ")"
	}
	return "CAST(" + name + " AS CHAR)"
}

func (exactSyntax) FromCell(c driver.Column, cell any) any {
	if text, isBytes := cell.([]byte); isBytes && !bytesType.MatchString(c.Type) {
		return string(text)
	}
	return cell
}

func (exactSyntax) Store(c driver.Column, value any) (string, []any) {
	switch value := value.(type) {
	case []byte:
		if c.JSON {
			return "?", []any{string(value)}
		}
		return "UNHEX(?)", []any{hex.EncodeToString(value)}
	case string:
		if isTimestamp(c) {
			return storeTimestamp(value)
		}
	}
	return "?", []any{value}
}

// storeTimestamp is Store for seconds since 1970. Where the session's zone has no time that means them, it
// gives one with an offset. MySQL takes that, and MariaDB refuses it.
func storeTimestamp(seconds string) (string, []any) {
	whole, fraction, _ := strings.Cut(seconds, ".")
	unix, _ := strconv.ParseInt(whole, 10, 64) // the server has spelled it
	if unix == 0 {
		return "'0000-00-00 00:00:00'", nil
	}
	withOffset := time.Unix(unix, 0).UTC().Format(time.DateTime) + "." + (fraction + "000000")[:6] + "+00:00"
	const (
		number = "CAST(? AS DECIMAL(20, 6))"
		local  = "CAST(FROM_UNIXTIME(" + number + ") AS CHAR)"
	)
	return "IF(UNIX_TIMESTAMP(" + local + ") = " + number + ", " + local + ", ?)", []any{seconds, seconds, seconds, withOffset}
}

func (exactSyntax) Insert() (verb, overriding string) { return "INSERT INTO", "" }

func (exactSyntax) BlockReferrers() string { return "FOR UPDATE" }
