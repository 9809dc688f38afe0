package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/occ/driver"
)

// The numbers of the server's errors.
const (
	nullValue            = 1048
	duplicateColumn      = 1060
	packetTooLarge       = 1153
	nullInLoad           = 1263
	outOfRange           = 1264
	truncated            = 1265
	wrongValue           = 1292
	invalidText          = 1300
	noSuchSavepoint      = 1305
	wrongValueForColumn  = 1366
	tooLong              = 1406
	malformedDefiner     = 1446
	noSuchDefiner        = 1449
	tooManyStatements    = 1461
	signalled            = 1644
	overflow             = 1690
	maxStatementTime     = 1969 // MariaDB's
	maxExecutionTime     = 3024
	unconvertibleText    = 3854
	impossibleConversion = 3988
)

// faults lists the errors whose SQLSTATE does not say enough. One that is in neither
// table may be a proxy's, and so proves nothing about a commit.
var faults = map[uint16]driver.Fault{
	1020:              driver.Transient, // MariaDB's snapshot isolation
	1213:              driver.Transient, // deadlock
	1412:              driver.Transient, // the table has been altered
	1615:              driver.Transient, // a statement must be prepared again
	1637:              driver.Transient, // too many transactions
	3101:              driver.Transient, // group replication rolled it back
	tooManyStatements: driver.Transient,

	1205:             driver.Locked,
	maxStatementTime: driver.Locked,
	maxExecutionTime: driver.Locked,
	3572:             driver.Locked, // NOWAIT

	1180: driver.Broken, // error during commit
	1203: driver.Broken, // too many connections of this user
	1317: driver.Broken, // interrupted
	1927: driver.Broken, // connection killed
	2002: driver.Broken, // a proxy cannot reach the server
	2003: driver.Broken,
	2006: driver.Broken, // a proxy has lost the server
	2013: driver.Broken,
	4031: driver.Broken, // disconnected as idle

	1146: driver.NoTable,

	1022: driver.Duplicate,
	1062: driver.Duplicate,
	1169: driver.Duplicate,
	1586: driver.Duplicate,
	1859: driver.Duplicate,

	1118: driver.Rejected, // row too large
	1153: driver.Rejected, // packet too large
	1265: driver.Rejected, // truncated
	1300: driver.Rejected, // not text of the column's character set
	1364: driver.Rejected, // no default
	1366: driver.Rejected, // not of the column's type
	1411: driver.Rejected, // not of a function's type
	1526: driver.Rejected, // no partition
	1644: driver.Rejected, // SIGNAL
	3819: driver.Rejected, // CHECK
	3854: driver.Rejected, // not text of the column's character set
	3988: driver.Rejected, // not text of the connection's character set

	1175: driver.Refused, // sql_safe_updates
	1290: driver.Refused, // read-only
	1442: driver.Refused, // a trigger writes its own table
	1446: driver.Refused, // a trigger's definer is gone
	1449: driver.Refused, // the same
	1836: driver.Refused, // read-only
}

// classes is keyed by the first two characters of a SQLSTATE.
var classes = map[string]driver.Fault{
	"08": driver.Broken,
	"22": driver.Rejected, // data
	"23": driver.Rejected, // constraints
	"45": driver.Rejected, // SIGNAL, with a number of its own
	"21": driver.Refused,  // too many rows
	"25": driver.Refused,  // the transaction's state
	"28": driver.Refused,  // access
	"3D": driver.Refused,  // no database
	"42": driver.Refused,  // syntax, names and privileges
}

// harmless holds the openings of the server's messages that quote no value. The number
// does not tell, since a trigger can signal a text of its own under any.
var harmless = []string{
	"Access denied for user", "Can't create more than", "Cannot add or update a child row: a foreign key constraint fails (`",
	"Cannot delete or update a parent row: a foreign key constraint fails (`", "Cannot execute statement", "Check constraint '",
	"Column '", "CONSTRAINT `", "Data too long for column", "Data truncated for column", "Deadlock found", "Field '",
	"Got a packet bigger than", "Lock wait timeout", "No database selected", "Out of range value for column",
	"Query execution was interrupted", "Record has changed", "Row size too large", "Server shutdown", "Statement aborted because",
	"Table '", "The MariaDB server is running with", "The MySQL server is running with", "Too many connections",
	"Unknown column", "Unknown database", "You are using safe update mode",
	"SELECT command denied", "INSERT command denied", "UPDATE command denied", "DELETE command denied",
	"CREATE command denied", "ALTER command denied", "INDEX command denied",
}

// reasons says in words of our own what an error means, for when its message cannot be shown.
var reasons = map[uint16]string{
	wrongValue:           "a value is malformed or out of range for its column's type",
	wrongValueForColumn:  "a value is not of its column's type, or is not text of its character set",
	invalidText:          "a text is not valid in its character set",
	unconvertibleText:    "a text is not valid in its character set",
	impossibleConversion: "a text has a character that its column's character set lacks",
	3140:                 "a value is not valid JSON",
	3141:                 "a value is not valid JSON",
	3157:                 "a document is nested too deeply",
	malformedDefiner:     definerGone,
	noSuchDefiner:        definerGone,
}

// A trigger runs with the rights of its definer, the user who created it.
const (
	definerAdvice = "`occ check` shows who that is: create the user again with its grants, " +
		"or drop the triggers and create them as a user that will last"
	definerGone   = "a trigger of this table was created by a user who no longer exists, so every write that fires it fails. " + definerAdvice
	definerDenied = "the user who created a trigger of this table has lost the TRIGGER privilege, so every write that fires it fails. " + definerAdvice
)

func diagnose(err error) (driver.Fault, string) {
	e, fromServer := errors.AsType[*mysql.MySQLError](err)
	switch {
	case errors.Is(err, mysql.ErrInvalidConn):
		return driver.Broken, mysql.ErrInvalidConn.Error()
	case isTooLarge(err):
		return driver.Rejected, "a value is larger than max_allowed_packet"
	case isYearOutOfRange(err):
		return driver.Rejected, "a time is outside the years 1 to 9999"
	case !fromServer:
		return driver.Unrelated, ""
	}
	state := string(e.SQLState[:])
	fault := cmp.Or(faults[e.Number], classes[state[:2]], driver.Failed)
	if state == "40001" && fault != driver.Locked { // which is how a trigger asks for another try
		fault = driver.Transient
	}
	_, committing := errors.AsType[*driver.DoubtError](err)
	timedOut := e.Number == maxExecutionTime || e.Number == maxStatementTime
	if committing && timedOut {
		fault = driver.Broken // a proxy that tires of waiting for the reply says the same
	}
	return fault, fmt.Sprintf("MySQL error %d: %s", e.Number, describe(e, fault))
}

// describe returns the server's message if that is known to quote no value.
func describe(e *mysql.MySQLError, fault driver.Fault) string {
	const hidden = "errors.Unwrap has the message, which may quote a value"
	switch {
	case isSignal(e):
		return "a trigger refused the write: " + hidden
	case slices.ContainsFunc(harmless, func(opening string) bool { return strings.HasPrefix(e.Message, opening) }):
		return e.Message
	case strings.HasPrefix(e.Message, "TRIGGER command denied"):
		return definerDenied
	case reasons[e.Number] != "":
		return reasons[e.Number]
	case fault == driver.Duplicate:
		return "a unique key already has this value"
	case fault == driver.Rejected:
		return "a value does not fit: " + hidden
	}
	return hidden
}

func isSignal(e *mysql.MySQLError) bool {
	return e.Number == signalled || string(e.SQLState[:2]) == "45"
}

func isTooLarge(err error) bool {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		parameterTooLarge := e.Number == 1105 && strings.Contains(e.Message, "mysql_send_long_data")
		return e.Number == packetTooLarge || parameterTooLarge
	}
	return errors.Is(err, mysql.ErrPktTooLarge)
}

// isYearOutOfRange knows by its text the driver's error for a time that it cannot spell.
func isYearOutOfRange(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "year is not in the range")
}

func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}
