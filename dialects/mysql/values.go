package mysql

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// values returns what keeps a value from being changed on its way, under the pool's settings.
func (s session) values() sqldb.Values {
	v := sqldb.Values{Argument: s.argument, Ambiguous: ambiguous, Mismatch: mismatch, Blame: s.blame}
	if !s.strict {
		v.CheckStored = checkWarnings
	}
	return v
}

// argument is sqldb.Values.Argument.
func (s session) argument(arg any) (_ any, replaced bool) {
	// What a Valuer gives is sent in its place, so that it is asked only once.
	_, isValuer := arg.(sqldriver.Valuer)
	value := statement.DriverValue(arg)
	if size(value) > s.maxPacket {
		// The server would close the connection, and with it a transaction of the caller's.
		return statement.Refused{Reason: s.tooLarge()}, true
	}
	if number, ok := value.(float64); ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
		return statement.Refused{Reason: "MySQL has no NaN and no infinity"}, true
	}
	t, isTime := value.(time.Time)
	switch {
	case !isTime:
		return value, isValuer
	case s.readsBackAsAnother(t):
		return statement.Refused{Reason: "the time lies in an hour that the DSN's loc has twice, and would be read back as the other: use loc=UTC"}, true
	case s.mariaDB && s.roundsTimes:
		return t.Round(time.Microsecond), true
	case s.mariaDB:
		// MariaDB drops the nanoseconds when it stores a time or selects by it, but
		// an UPDATE by the same time matches no row.
		return t.Truncate(time.Microsecond), true
	}
	return value, isValuer
}

// readsBackAsAnother reports whether a time is in the repeated hour at the end of daylight saving.
// The driver sends only the clock's reading, which stands for one of the two.
func (s session) readsBackAsAnother(t time.Time) bool {
	if s.zone == nil || t.IsZero() {
		return false
	}
	local := t.In(s.zone)
	year, month, day := local.Date()
	hour, minute, second := local.Clock()
	return !time.Date(year, month, day, hour, minute, second, local.Nanosecond(), s.zone).Equal(t)
}

func size(value any) int {
	switch value := value.(type) {
	case string:
		return len(value)
	case []byte:
		return len(value)
	}
	return 0
}

func (s session) tooLarge() string {
	return fmt.Sprintf("it is too large for the server's max_allowed_packet of %d bytes: "+
		"store less, or raise that limit and start the service again", s.maxPacket)
}

// ambiguous picks the arguments that may be a number for a label, or JSON with a long number.
func ambiguous(arg any) bool {
	switch arg := arg.(type) {
	case string:
		return isInteger(arg) || mayHaveLongNumber(arg)
	case []byte:
		return mayHaveLongNumber(arg)
	}
	return false
}

func isInteger(text string) bool {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "+")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

// mismatch says why a column would store something else than an argument, or returns "".
func mismatch(c driver.Column, arg any) string {
	labelled := strings.HasPrefix(c.Type, "enum(") || strings.HasPrefix(c.Type, "set(")
	if !labelled && c.Type != "json" {
		return ""
	}
	text, _ := statement.Argument{Value: arg}.Text()
	switch {
	case !labelled && roundsNumber(text):
		return "a number in the document has more digits than MySQL's JSON keeps: store it as a string"
	case labelled && isInteger(text) && !strings.Contains(c.Type, "'"+strings.TrimRight(text, " ")+"'"):
		// The server would take it for a place in the list, and store the label that is there.
		return "a value is not one of its column's labels"
	}
	return ""
}

// alteringWarnings are the warnings that a value was stored otherwise than it was given.
// In a strict sql_mode each is an error.
var alteringWarnings = []uint16{nullValue, nullInLoad, outOfRange, truncated, wrongValue, wrongValueForColumn, tooLong}

// checkWarnings makes up for a sql_mode that is not strict. It leaves the mode alone, since the
// service's own statements may rely on it in ways that lose nothing, such as implicit defaults.
func checkWarnings(ctx context.Context, tx sqldb.DBTX) error {
	warnings, err := catalog.SQL(tx)(ctx, "SHOW WARNINGS")
	for _, warning := range warnings {
		level, code, message := warning[0], warning[1], warning[2]
		number, _ := strconv.ParseUint(code, 10, 16)
		// A note is about a rounded fraction or trailing spaces, which a strict mode allows too.
		if level == "Note" || !slices.Contains(alteringWarnings, uint16(number)) {
			continue
		}
		if number == wrongValue && columnIn(message) == "" {
			continue // about a comparison
		}
		return &mysql.MySQLError{Number: uint16(number), SQLState: [5]byte([]byte("22000")), Message: message}
	}
	return err
}

// The server's messages quote the value before the name, so these match only at the end.
var (
	columnInMessage = []*regexp.Regexp{
		regexp.MustCompile("for column (?:`[^`]+`\\.`[^`]+`\\.)?['`]([^'`]+)['`] at row \\d+$"),
		regexp.MustCompile(`(?s)^Invalid JSON text: .* in value for column '(?:[^'.]*\.)?([^']+)'\.?$`),
		regexp.MustCompile(`^(?:Column|Field) '([^']+)' (?:cannot be null|doesn't have a default value)$`),
	}
	duplicateKey = regexp.MustCompile(`(?s)^Duplicate entry '.*' for key '([^']+)'$`)
	failedCheck  = regexp.MustCompile("^(?:Check constraint '([^']+)' is violated|CONSTRAINT `([^`]+)` failed for)")
	foreignKey   = regexp.MustCompile("^Cannot (add|delete) or update a \\w+ row: a foreign key constraint fails " +
		"\\(`[^`]+`\\.`([^`]+)`, CONSTRAINT `([^`]+)` FOREIGN KEY \\(`([^)]+)`\\)")
)

// columnIn returns the column that a message of the server's names, or "".
func columnIn(message string) string {
	for _, pattern := range columnInMessage {
		if match := pattern.FindStringSubmatch(message); match != nil {
			return match[1]
		}
	}
	return ""
}

// blame is sqldb.Values.Blame.
func (s session) blame(_ context.Context, f sqldb.Failure) driver.Refusal {
	e, fromServer := errors.AsType[*mysql.MySQLError](f.Err)
	switch {
	case isYearOutOfRange(f.Err):
		return f.Arguments.Where(hasYearOutOfRange).Blame()
	case isTooLarge(f.Err), !fromServer && totalSize(f.Arguments) > s.maxPacket:
		return s.blameLargest(f.Arguments)
	case !fromServer:
		return driver.Refusal{}
	}
	if fault, _ := diagnose(e); fault != driver.Rejected && fault != driver.Duplicate {
		return driver.Refusal{}
	}
	_, table := syntax.Target(f.Query.SQL)
	if isSignal(e) { // its message is a trigger's own, and may look like any other
		return driver.Refusal{Table: table}
	}
	if refusal, ok := blameByMessage(e.Message, table, f.Tables); ok {
		return refusal
	}
	if len(f.Arguments) == 0 {
		return driver.Refusal{Table: table}
	}
	return suspects(e, f.Arguments).Blame()
}

// blameByMessage returns the column or the constraint that a message of the server's names, if any.
func blameByMessage(message, table string, tables driver.Tables) (_ driver.Refusal, ok bool) {
	if column := columnIn(message); column != "" {
		return driver.Refusal{Table: table, Columns: []string{column}}, true
	}
	if match := duplicateKey.FindStringSubmatch(message); match != nil {
		return blameIndex(table, match[1], tables), true
	}
	if match := failedCheck.FindStringSubmatch(message); match != nil {
		refusal := driver.Refusal{Table: table, Constraint: match[1] + match[2]}
		// MariaDB calls a column's own check, such as that of JSON, by the table and the column.
		if column, ok := strings.CutPrefix(refusal.Constraint, table+"."); ok {
			refusal.Columns = []string{column}
		}
		return refusal, true
	}
	if match := foreignKey.FindStringSubmatch(message); match != nil {
		return driver.Refusal{Table: match[2], Constraint: match[3], Columns: strings.Split(match[4], "`, `")}, true
	}
	return driver.Refusal{}, false
}

// blameIndex names a unique index and its columns. MySQL puts the table before the index's
// name, and MariaDB does not.
func blameIndex(table, index string, tables driver.Tables) driver.Refusal {
	if qualifier, name, ok := strings.Cut(index, "."); ok {
		table, index = qualifier, name
	}
	refusal := driver.Refusal{Table: table, Constraint: index}
	if t := tables(table); slices.Contains(t.Indexes, index) {
		refusal.Columns = t.Unique[slices.Index(t.Indexes, index)]
	}
	return refusal
}

// suspects returns the arguments that may have caused an error which names no column.
func suspects(e *mysql.MySQLError, args statement.Arguments) statement.Arguments {
	if e.Number != invalidText && e.Number != unconvertibleText && e.Number != impossibleConversion {
		return args.Stored()
	}
	beyondASCII := func(a statement.Argument) bool {
		text, _ := a.Text()
		return strings.ContainsFunc(text, func(r rune) bool { return r > 0x7f })
	}
	return args.Narrow(beyondASCII).Narrow(statement.Argument.InvalidText)
}

func hasYearOutOfRange(a statement.Argument) bool {
	t, isTime := statement.DriverValue(a.Value).(time.Time)
	atEdge := t.Year() <= 1 || t.Year() >= 9999 // the driver's zone may move it over
	return isTime && !t.IsZero() && atEdge
}

func totalSize(args statement.Arguments) (total int) {
	for _, a := range args {
		total += size(statement.DriverValue(a.Value))
	}
	return total
}

// blameLargest explains a statement that is too large. Its values may each fit by themselves.
func (s session) blameLargest(args statement.Arguments) driver.Refusal {
	total := totalSize(args)
	large := args.Where(func(a statement.Argument) bool {
		halfTheAverage := total / (2 * len(args))
		return size(statement.DriverValue(a.Value)) > halfTheAverage
	})
	refusal := large.Blame()
	refusal.Reason = s.tooLarge()
	if total < s.maxPacket*9/10 {
		refusal.Reason = "it is too large for the driver's maxAllowedPacket, or for the server's max_allowed_packet: store less, or raise them"
	}
	return refusal
}
