package batching

import (
	"cmp"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/internal/sqllex"
)

// A family is column types that take the same kinds of literal.
type family int

const (
	otherColumn family = iota // such as BIT, whose parameters the server reads in a way of its own
	ownColumn                 // of the occ_ tables, which have only integers and bytes
	integerColumn
	floatColumn
	decimalColumn
	textColumn
	bytesColumn
	timeColumn
)

var families = map[string]family{
	"tinyint": integerColumn, "smallint": integerColumn, "mediumint": integerColumn, "int": integerColumn, "bigint": integerColumn,
	"float": floatColumn, "double": floatColumn, "decimal": decimalColumn,
	"char": textColumn, "varchar": textColumn, "enum": textColumn, "set": textColumn, "json": textColumn,
	"tinytext": textColumn, "text": textColumn, "mediumtext": textColumn, "longtext": textColumn,
	"binary": bytesColumn, "varbinary": bytesColumn,
	"tinyblob": bytesColumn, "blob": bytesColumn, "mediumblob": bytesColumn, "longblob": bytesColumn,
	"date": timeColumn, "datetime": timeColumn, "timestamp": timeColumn,
}

// familyOf returns the family of a type as the catalog spells it, such as "int(10) unsigned".
func familyOf(columnType string) family {
	if end := strings.IndexAny(columnType, "( "); end >= 0 {
		columnType = columnType[:end]
	}
	return families[columnType]
}

// appendStatement appends a statement with its arguments as literals. It reports false unless that is
// known to be one statement, which does the same as if it were prepared. ColumnTypes is as in sqldb.Statement.
func (s *session) appendStatement(text []byte, query string, args []sqldriver.NamedValue, columnTypes []string) (_ []byte, ok bool) {
	if !s.readsAsWritten(query) {
		return text, false
	}
	used := 0
	for {
		// Only these begin a parameter, or something in which a question mark is none.
		at := strings.IndexAny(query, "?'\"`#-/")
		if at < 0 {
			return append(text, query...), used == len(args)
		}
		text = append(text, query[:at]...)
		token := sqllex.MySQL.Next(query[at:])
		query = query[at+len(token.Text):]
		switch {
		case token.Unterminated, token.Kind == sqllex.VersionedComment, token.Kind == sqllex.Comment && query == "":
			return text, false // it might take in the next statement
		case token.Kind != sqllex.Parameter:
			text = append(text, token.Text...)
			continue
		case token.Text != "?" || used == len(args):
			return text, false
		}

		column := ownColumn
		if used < len(columnTypes) {
			column = familyOf(columnTypes[used])
		}
		if text, ok = s.appendLiteral(text, args[used].Value, column); !ok {
			return text, false
		}
		used++
	}
}

// readsAsWritten reports whether the server is sure to cut a text into one statement's tokens as sqllex does.
// A backslash depends on the sql_mode. And in a character set such as GBK, a byte outside ASCII may swallow a quote.
func (s *session) readsAsWritten(query string) bool {
	hasSpecial := strings.Contains(query, ";") || strings.Contains(query, `\`)
	return !hasSpecial && s.isText([]byte(query))
}

// isText reports whether bytes are known to be valid in the session's character set.
func (s *session) isText(b []byte) bool {
	if s.charset == "utf8mb4" {
		return utf8.Valid(b)
	}
	return s.charset != "" && !slices.ContainsFunc(b, func(c byte) bool { return c >= utf8.RuneSelf })
}

// appendLiteral appends a value for a column. It reports false for any pair that is not known to be
// stored and compared as a parameter is.
func (s *session) appendLiteral(text []byte, value sqldriver.Value, column family) (_ []byte, ok bool) {
	takesIntegers := column == integerColumn || column == ownColumn
	switch value := value.(type) {
	case nil:
		return append(text, "NULL"...), true
	case bool:
		if value {
			return append(text, '1'), takesIntegers
		}
		return append(text, '0'), takesIntegers
	case int64:
		return strconv.AppendInt(text, value, 10), takesIntegers
	case uint64:
		return strconv.AppendUint(text, value, 10), takesIntegers
	case float64:
		isFinite := !math.IsNaN(value) && !math.IsInf(value, 0)
		return strconv.AppendFloat(text, value, 'e', -1, 64), isFinite && column == floatColumn
	case time.Time:
		return s.appendTime(text, value, column)
	case string:
		return s.appendBytes(text, []byte(value), column)
	case json.RawMessage:
		return s.appendLiteral(text, []byte(value), column)
	case []byte:
		if value == nil {
			return append(text, "NULL"...), true
		}
		return s.appendBytes(text, value, column)
	}
	return text, false
}

func (s *session) appendBytes(text, value []byte, column family) (_ []byte, ok bool) {
	switch {
	case hex.EncodedLen(len(value)) > s.maxText:
		return text, false
	case column == bytesColumn, column == ownColumn:
		return appendHex(text, "binary", value), true
	case column == textColumn:
		return appendHex(text, s.charset, value), s.isText(value)
	case column == decimalColumn:
		return append(text, value...), isDecimal(value)
	}
	return text, false
}

func (s *session) appendTime(text []byte, value time.Time, column family) (_ []byte, ok bool) {
	if s.times == nil || column != timeColumn {
		return text, false
	}
	spelled, ok := s.times.append(nil, value)
	return appendHex(text, s.charset, spelled), ok
}

// appendHex appends a string in a character set. Without that, the server would take it for a number where one fits.
func appendHex(text []byte, charset string, value []byte) []byte {
	text = append(text, '_')
	text = append(text, charset...)
	text = append(text, " X'"...)
	text = hex.AppendEncode(text, value)
	return append(text, '\'')
}

// isDecimal reports whether a text is digits, with at most a sign and a point, and few enough for an exact literal.
func isDecimal(text []byte) bool {
	const maxWhole, maxFraction = 35, 30
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(string(text), "-"), ".")
	isDigits := func(s string, most int) bool { return s != "" && len(s) <= most && strings.Trim(s, "0123456789") == "" }
	return isDigits(whole, maxWhole) && (!hasPoint || isDigits(fraction, maxFraction))
}

// A timeFormat is how the driver spells a time: by the DSN's loc and timeTruncate.
type timeFormat struct {
	zone      *time.Location
	precision time.Duration
}

func timeFormatOf(config *mysql.Config) timeFormat {
	// Only its DSN shows a config's timeTruncate.
	dsn := config.FormatDSN()
	parameters, _ := url.ParseQuery(dsn[strings.LastIndex(dsn, "?")+1:])
	precision, _ := time.ParseDuration(parameters.Get("timeTruncate"))
	return timeFormat{zone: cmp.Or(config.Loc, time.UTC), precision: precision}
}

// append appends a time as the driver would send it. It reports false for one that the driver has other words for, or refuses.
func (f timeFormat) append(text []byte, t time.Time) (_ []byte, ok bool) {
	local := t.In(f.zone).Truncate(f.precision)
	layout := "2006-01-02 15:04:05.999999999"
	hour, minute, second := local.Clock()
	if hour+minute+second+local.Nanosecond() == 0 {
		layout = time.DateOnly
	}
	inRange := 1 <= local.Year() && local.Year() <= 9999
	return local.AppendFormat(text, layout), inRange && !t.IsZero()
}
