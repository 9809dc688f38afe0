package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// PostgreSQL names a constraint, but hardly ever the column that a value does not fit. This
// file works that out from the error and the statement. It asks the server nothing, since
// the transaction has been aborted.

var sqlValues = sqldb.Values{
	Argument: guardArgument, // for pgx's stdlib driver
	Blame: func(_ context.Context, f sqldb.Failure) driver.Refusal {
		return blame(f.Err, f.Arguments, f.Tables)
	},
}

// blame names what the server or pgx has refused. Args are those of the statement that failed.
func blame(err error, args statement.Arguments, tables driver.Tables) driver.Refusal {
	e, fromServer := errors.AsType[serverError](err)
	if fromServer && !isUnencodableCopy(e) {
		return blameServerError(e, args, tables)
	}
	if !fromServer && !unencodable(err) {
		return driver.Refusal{}
	}
	if number, ok := statement.Unconverted(err); ok {
		args = args.Numbered(number)
	}
	args = args.Narrow(isRagged).Stored()
	refusal := args.Blame()
	if slices.ContainsFunc(args, isRagged) {
		refusal.Reason = raggedReason
	}
	return refusal
}

var (
	// These match the context of an error, in which the server says what it was reading.
	parameterContext = regexp.MustCompile(`(?m)^(?:unnamed portal|portal ".*") parameter \$(\d+)`)
	copyContext      = regexp.MustCompile(`^COPY ([^,]+), line \d+, column ([^:]+)`)
	// keyDetail matches the columns in "Key (a, b)=(1, 2) already exists."
	keyDetail = regexp.MustCompile(`^[^(]*\(([^()]*)\)=\(`)
)

// boundParameter returns the number of the parameter that the server was reading, or 0.
func boundParameter(e serverError) int {
	match := parameterContext.FindStringSubmatch(field(e, "Where"))
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	return number
}

func blameServerError(e serverError, args statement.Arguments, tables driver.Tables) driver.Refusal {
	fault := faultOf(e)
	if fault != driver.Rejected && fault != driver.Duplicate {
		return driver.Refusal{}
	}
	// The server's own routines fill these fields with names. RAISE may put anything there.
	routine := field(e, "Routine")
	fromFunction := routine == "exec_stmt_raise" || strings.HasPrefix(routine, "PL") || strings.HasPrefix(routine, "pl")
	if fromFunction {
		return driver.Refusal{Table: args.Blame().Table}
	}

	var refusal driver.Refusal
	where := field(e, "Where")
	copied := copyContext.FindStringSubmatch(where)
	switch {
	case field(e, "Table") != "":
		refusal = driver.Refusal{Table: field(e, "Table"), Columns: constrainedColumns(e)}
	case boundParameter(e) > 0:
		refusal = args.Numbered(boundParameter(e)).Blame()
	case copied != nil:
		refusal = driver.Refusal{Table: copied[1], Columns: []string{copied[2]}}
	case where != "" && !strings.HasPrefix(where, "JSON data"): // a statement of a trigger's
		refusal = driver.Refusal{Table: args.Blame().Table}
	default:
		refusal = suspects(e, args, tables).Blame()
	}
	refusal.Constraint = field(e, "Constraint")
	return refusal
}

// constrainedColumns returns the columns of the constraint that an error is about, if it tells.
func constrainedColumns(e serverError) (columns []string) {
	if column := field(e, "Column"); column != "" {
		return []string{column}
	}
	match := keyDetail.FindStringSubmatch(field(e, "Detail"))
	aboutKey := slices.Contains([]string{"23505", "23503", "23P01"}, e.SQLState())
	if match == nil || !aboutKey {
		return nil // the detail of any other quotes the whole row
	}
	// For a row that is still referred to, the table is the one that refers, and the key is not its own.
	if strings.Contains(field(e, "Detail"), "referenced from table") {
		return nil
	}
	for name := range strings.SplitSeq(match[1], ", ") {
		columns = append(columns, strings.Trim(name, `"`))
	}
	return columns
}

var (
	lengthLimit  = regexp.MustCompile(`\((\d+)\)`)
	numericLimit = regexp.MustCompile(`precision (\d+), scale (-?\d+)`)
)

// suspects returns the arguments that may have caused an error which names no parameter. That
// is one about a column's size, or any in pgx's simple_protocol mode, which has no parameters.
func suspects(e serverError, args statement.Arguments, tables driver.Tables) statement.Arguments {
	message := field(e, "Message")
	// ofType rules out the arguments whose column is known to be of another type.
	ofType := func(may func(driver.Column) bool) func(statement.Argument) bool {
		return func(a statement.Argument) bool {
			column, known := tables(a.Table).Column(a.Column)
			return !known || may(column)
		}
	}
	const tooLong, wrongBitLength, outOfRange = "22001", "22026", "22003"
	state := e.SQLState()
	limit := numericLimit.FindStringSubmatch(field(e, "Detail"))
	switch {
	case state == tooLong || state == wrongBitLength:
		length := 0
		if match := lengthLimit.FindStringSubmatch(message); match != nil {
			length, _ = strconv.Atoi(match[1])
		}
		args = args.Stored().Narrow(ofType(limitedTo(fmt.Sprintf("(%d)", length), stringTypes)))
		return args.Narrow(func(a statement.Argument) bool { return state == wrongBitLength || mayBeLonger(a, length) })
	case state == outOfRange && limit != nil:
		precision, _ := strconv.Atoi(limit[1])
		scale, _ := strconv.Atoi(limit[2])
		args = args.Stored().Narrow(ofType(limitedTo(fmt.Sprintf("(%d,%d)", precision, scale), numericTypes)))
		return args.Narrow(func(a statement.Argument) bool { return mayOverflow(a, precision, scale) })
	case isInvalidQueryText(e):
		return args.Narrow(isInvalidText).Stored()
	case field(e, "DataType") != "": // a domain's constraint
		return args.Stored().Narrow(ofType(func(c driver.Column) bool { return strings.Contains(c.Type, field(e, "DataType")) }))
	case strings.HasPrefix(field(e, "Where"), "JSON data"):
		return args.Stored().Narrow(ofType(func(c driver.Column) bool { return c.JSON || strings.HasSuffix(c.Type, "[]") }))
	}
	return args.Narrow(func(a statement.Argument) bool {
		text, ok := a.Text()
		return ok && strings.Contains(message, `"`+text+`"`)
	}).Stored()
}

// The types that can have a limit, by their names in the catalog and their OIDs.
var (
	stringTypes = typeFamily{
		names: []string{"character", "bit"},
		oids: []uint32{
			pgtype.VarcharOID, pgtype.BPCharOID, pgtype.BitOID, pgtype.VarbitOID,
			pgtype.VarcharArrayOID, pgtype.BPCharArrayOID, pgtype.BitArrayOID, pgtype.VarbitArrayOID,
		},
	}
	numericTypes = typeFamily{names: []string{"numeric"}, oids: []uint32{pgtype.NumericOID, pgtype.NumericArrayOID}}
)

type typeFamily struct {
	names []string
	oids  []uint32
}

// firstUserOID is the lowest OID of a type that is not built in.
const firstUserOID = 16384

// limitedTo returns a test of whether a column may be of a family and have a limit, such as
// "(10,2)". The limit of a domain, or of a composite type's field, does not show.
func limitedTo(limit string, family typeFamily) func(driver.Column) bool {
	return func(c driver.Column) bool {
		name, _, _ := strings.Cut(strings.NewReplacer("(", " ", "[", " ").Replace(c.Type), " ")
		if slices.Contains(family.names, name) {
			return strings.Contains(c.Type, limit)
		}
		return slices.Contains(family.oids, c.OID) || c.OID >= firstUserOID
	}
}

func mayBeLonger(a statement.Argument, length int) bool {
	text, known := a.Text()
	if !known {
		return statement.DriverValue(a.Value) != nil
	}
	return utf8.RuneCountInString(strings.TrimRight(text, " ")) > length
}

func mayOverflow(a statement.Argument, precision, scale int) bool {
	text, _ := a.Text()
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return statement.DriverValue(a.Value) != nil
	}
	largest := math.Pow10(precision-scale) - math.Pow10(-scale)
	return math.Abs(number) >= largest
}

// isInvalidQueryText reports whether the server could not read the very text of a query, into
// which pgx has put the arguments.
func isInvalidQueryText(e serverError) bool {
	return isCutAtNUL(e) || e.SQLState() == "22021" && field(e, "Where") == ""
}

func isInvalidText(a statement.Argument) bool {
	text, _ := statement.DriverValue(a.Value).(string)
	return !utf8.ValidString(text) || strings.ContainsRune(text, 0)
}
