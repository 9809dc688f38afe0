package postgres

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// A serverError is pgx's PgError or lib/pq's Error.
type serverError interface {
	error
	SQLState() string
}

// faults is keyed by SQLSTATE or by its class.
var faults = map[string]driver.Fault{
	"40001": driver.Transient, // serialization failure
	"40P01": driver.Transient, // deadlock
	"26000": driver.Transient, // a prepared statement is gone, and the driver now knows
	"55P03": driver.Locked,
	"42P01": driver.NoTable,
	"23505": driver.Duplicate,
	"22":    driver.Rejected,
	"23":    driver.Rejected,
	"44":    driver.Rejected, // WITH CHECK OPTION
	"54":    driver.Rejected, // too large, or nested too deeply
	"P0001": driver.Rejected, // RAISE EXCEPTION
	"57014": driver.Failed,   // cancelled
	"57":    driver.Broken,   // shutting down or starting up
	"08":    driver.Broken,
	"25P03": driver.Broken, // idle_in_transaction_session_timeout
	"25P04": driver.Broken, // transaction_timeout
	"40003": driver.Broken, // statement completion unknown
	"53":    driver.Broken, // out of connections, disk or memory
	"58":    driver.Broken,
}

// quotesNoValue lists the errors whose messages quote no values: by SQLSTATE, by its class, or by
// the routine that raises them. Class 42 needs the last, since a cast to tsquery or
// regclass reports a bad value as bad syntax or a missing table.
var quotesNoValue = map[string]bool{
	"08": true, "23": true, "25": true, "28": true, "3D": true, "40": true, "53": true, "55P03": true, "57": true,

	"aclcheck_error": true, "checkInsertTargets": true, "errorMissingColumn": true, "errorMissingRTE": true,
	"nextval_internal":     true,
	"ExecWithCheckOptions": true, "op_error": true, "ParseFuncOrColumn": true, "parserOpenTable": true,
	"RangeVarGetCreationNamespace": true, replan: true, "transformAssignedExpr": true, "transformUpdateTargetList": true,
}

// standbyRefuses lists the routines that refuse to read an unlogged table, and lib/pq's BEGIN READ WRITE.
var standbyRefuses = map[string]bool{"get_relation_info": true, "call_bool_check_hook": true}

// unprepared lists the errors of a driver that keeps statements behind a pooler.
var unprepared = map[string]bool{"26000": true, "42P05": true}

const poolerAdvice = "the server does not have the prepared statements that the driver expects: " +
	"through PgBouncer, give pgx default_query_exec_mode=cache_describe, and lib/pq binary_parameters=yes"

// replan raises "cached plan must not change result type". The driver then drops its statement.
const replan = "RevalidateCachedQuery"

// reasons says in words of our own what a SQLSTATE means, for when its message cannot be shown.
var reasons = map[string]string{
	"22000": "a value is not valid for its column's type",
	"22001": "a value is too long for its column",
	"22003": "a number is out of range for its column",
	"22007": "a date or a time is malformed",
	"22008": "a date or a time is out of range",
	"22009": "a time zone is out of range",
	"22015": "an interval is out of range",
	"22021": "a text is not valid in the database's encoding, or has a NUL",
	"22026": "a bit string has the wrong length for its column",
	"22P02": "a value is malformed for its column's type, or is not one of its enum's",
	"22P03": "a value is malformed for its column's type",
	"22P05": "a text has a character that the database cannot store, such as a NUL",
	"2202E": "an array is malformed",
	"23502": "a value is NULL where that is not allowed",
	"23503": "a foreign key constraint is broken",
	"23505": "a unique key already has this value",
	"23514": "a value breaks a check constraint",
	"23P01": "a value breaks an exclusion constraint",
	"54000": "a value is too large for its column, or for an index on it",
	"54001": "a value is nested too deeply",
	"P0001": "a trigger or a function refused the write",
}

func diagnose(err error) (driver.Fault, string) {
	if e, ok := errors.AsType[serverError](err); ok && len(e.SQLState()) == 5 {
		if isWrongSchema(e) {
			return driver.Rejected, wrongSchemaAdvice
		}
		return faultOf(e), describe(e)
	}
	switch {
	case errors.Is(err, pgconn.ErrConnClosed):
		return driver.Broken, pgconn.ErrConnClosed.Error()
	case errors.Is(err, pgconn.ErrReadOnlyConnection): // as in the middle of a failover
		return driver.Broken, "none of the pool's hosts is the primary"
	case unencodable(err):
		return driver.Rejected, statement.UnconvertedReason
	}
	return driver.Unrelated, ""
}

func faultOf(e serverError) driver.Fault {
	state, routine := e.SQLState(), field(e, "Routine")
	fault := cmp.Or(faults[state], faults[state[:2]], driver.Failed)
	switch {
	case routine == replan:
		return driver.Transient
	case isCutAtNUL(e), isUnencodableCopy(e):
		return driver.Rejected
	case isForbidden(e):
		return driver.Forbidden
	case state[:2] == "42" && (boundParameter(e) > 0 || valueParsers[routine]):
		return driver.Rejected // Some types report a bad value as bad syntax.
	case fault == driver.Failed && routine != "":
		return driver.Refused // The server's own errors name their routine, and it rolls back after each.
	case state == "XX000":
		return driver.Broken // a pooler has lost the server
	}
	return fault
}

// isForbidden reports whether the server has denied a role something on a table of the service's.
// Any other lack of privilege is a fault in the service's set-up: on an occ_ table, on a sequence,
// on what a trigger writes, or to take the role at all.
func isForbidden(e serverError) bool {
	const insufficientPrivilege = "42501"
	if e.SQLState() != insufficientPrivilege {
		return false
	}
	switch field(e, "Routine") {
	case "ExecWithCheckOptions", "exec_stmt_raise": // a policy, or a trigger's RAISE
		return true
	case "aclcheck_error": // a grant
		inFunction := field(e, "Where") != ""
		return !inFunction && !ownTable.MatchString(field(e, "Message"))
	}
	return false
}

// ownTable finds the name of an occ_ table in a message of any language.
var ownTable = regexp.MustCompile(`\bocc_`)

// describe returns the server's message if that is known to quote no value.
func describe(e serverError) string {
	state, routine := e.SQLState(), field(e, "Routine")
	heading := "SQLSTATE " + state + ": "
	inFunction := field(e, "Where") != "" // which may say anything, under any code
	isSafeToShow := quotesNoValue[state] || quotesNoValue[state[:2]] || quotesNoValue[routine]
	switch {
	case state == "25006", state == "0A000" && standbyRefuses[routine]:
		return heading + "the server is a replica, or the transaction is read-only: " +
			"point the pool at the primary, and with several hosts add target_session_attrs=read-write"
	case unprepared[state]:
		return heading + poolerAdvice
	case isCutAtNUL(e):
		return heading + reasons["22021"]
	case isUnencodableCopy(e):
		return statement.UnconvertedReason
	case strings.HasPrefix(field(e, "Message"), copyFailed): // and the rest is the client's own error
		return heading + copyFailed + "errors.Unwrap has the message, which may quote a value"
	case isSafeToShow && !inFunction:
		return e.Error()
	case reasons[state] != "":
		return heading + reasons[state]
	}
	return heading + "errors.Unwrap has the message, which may quote a value"
}

// valueParsers lists the routines that read a tsquery, a tsvector or a jsonpath.
var valueParsers = map[string]bool{
	"makepol": true, "gettoken_query_standard": true, "prssyntaxerror": true, "gettoken_tsvector": true, "jsonpath_yyerror": true,
}

// isCutAtNUL reports whether the server has found the text of a query to end before its message
// does, and so has run none of it. In simple_protocol mode, pgx puts a value's NUL in that text.
func isCutAtNUL(e serverError) bool {
	return e.SQLState() == "08P01" && field(e, "Routine") == "pq_getmsgend"
}

const copyFailed = "COPY from stdin failed: "

// isUnencodableCopy reports whether pgx has given up a CopyFrom for a value that it cannot encode.
func isUnencodableCopy(e serverError) bool {
	return e.SQLState() == "57014" && strings.HasPrefix(field(e, "Message"), copyFailed+"unable to encode ")
}

// unencodable reports whether the driver could not encode an argument, and so has sent nothing.
func unencodable(err error) bool {
	if _, ok := statement.Unconverted(err); ok {
		return true
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if strings.HasPrefix(err.Error(), "unable to encode ") { // pgx, where it does not count the arguments
			return true
		}
	}
	return false
}

// field returns a part of an error that both drivers have, but with no method for it.
// pgx ends some of lib/pq's names with "Name".
func field(e serverError, name string) string {
	fields := reflect.Indirect(reflect.ValueOf(e))
	if fields.Kind() != reflect.Struct {
		return ""
	}
	for _, name := range []string{name, name + "Name"} {
		if found := fields.FieldByName(name); found.Kind() == reflect.String {
			return found.String()
		}
	}
	return ""
}
