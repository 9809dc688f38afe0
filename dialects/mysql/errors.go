package mysql

import (
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/occ/driver"
)

const (
	duplicateColumn   = 1060
	noSuchSavepoint   = 1305
	tooManyStatements = 1461
)

// known lists the errors that mean something to occ. Many of the server's
// messages quote a value, so one is passed on only if it has no text here.
var known = map[uint16]struct {
	fault driver.Fault
	text  string
}{
	1213:              {driver.Transient, ""}, // deadlock
	1020:              {driver.Transient, ""}, // MariaDB's snapshot isolation
	1615:              {driver.Transient, ""}, // a statement must be prepared again
	tooManyStatements: {driver.Transient, ""},

	1205: {driver.Locked, ""},
	3572: {driver.Locked, ""}, // NOWAIT
	3024: {driver.Locked, ""}, // max_execution_time
	1969: {driver.Locked, ""}, // MariaDB's max_statement_time

	1040: {driver.Broken, ""}, // too many connections
	1053: {driver.Broken, ""}, // shutting down
	1180: {driver.Broken, ""}, // error during commit
	1317: {driver.Broken, ""}, // interrupted
	1927: {driver.Broken, ""}, // connection killed
	4031: {driver.Broken, ""}, // disconnected as idle

	1146: {driver.NoTable, ""},
	1062: {driver.Duplicate, "a unique key already has this value"},
	1586: {driver.Duplicate, "a unique key already has this value"},

	1048: {driver.Rejected, ""}, // NULL
	1264: {driver.Rejected, ""}, // out of range
	1265: {driver.Rejected, ""}, // truncated
	1364: {driver.Rejected, ""}, // no default
	1406: {driver.Rejected, ""}, // too long
	1451: {driver.Rejected, ""}, // foreign key
	1452: {driver.Rejected, ""}, // foreign key
	3819: {driver.Rejected, ""}, // CHECK
	4025: {driver.Rejected, ""}, // MariaDB's CHECK
	1292: {driver.Rejected, "a value does not fit its column's type"},
	1366: {driver.Rejected, "a value does not fit its column's type"},
	3140: {driver.Rejected, "a value is not valid JSON"},
	1644: {driver.Rejected, "a trigger refused the write"},

	1044: {driver.Refused, ""}, // access denied
	1045: {driver.Refused, ""}, // access denied
	1046: {driver.Refused, ""}, // no database selected
	1049: {driver.Refused, ""}, // unknown database
	1054: {driver.Refused, ""}, // unknown column
	1142: {driver.Refused, ""}, // command denied
	1143: {driver.Refused, ""}, // column denied
	1153: {driver.Refused, ""}, // packet too large
	1290: {driver.Refused, ""}, // read-only
}

func diagnose(err error) (driver.Fault, string) {
	if errors.Is(err, mysql.ErrInvalidConn) {
		return driver.Broken, mysql.ErrInvalidConn.Error()
	}
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return driver.Unrelated, ""
	}
	k, ok := known[e.Number]
	switch {
	case !ok:
		k.fault, k.text = driver.Failed, "errors.Unwrap has the message, which may quote a value"
	case k.text == "":
		k.text = e.Message
	}
	return k.fault, fmt.Sprintf("MySQL error %d: %s", e.Number, k.text)
}

func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}
