package postgres

import (
	"errors"
	"reflect"

	"github.com/jackc/pgx/v5/pgconn"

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
	"55P03": driver.Locked,
	"42P01": driver.NoTable,
	"23505": driver.Duplicate,
	"23":    driver.Rejected,
	"22":    driver.Rejected,
	"P0001": driver.Rejected, // RAISE EXCEPTION
	"57014": driver.Refused,  // cancelled, and so rolled back
	"57":    driver.Broken,   // shutting down or starting up
	"08":    driver.Broken,
	"25P03": driver.Broken, // idle_in_transaction_session_timeout
	"25P04": driver.Broken, // transaction_timeout
	"40003": driver.Broken, // statement completion unknown
	"53":    driver.Broken, // out of connections, disk or memory
	"58":    driver.Broken,
	"XX":    driver.Broken,
}

// quiet lists the classes whose messages quote no values.
var quiet = map[string]bool{
	"08": true, "0A": true, "23": true, "25": true, "28": true, "3D": true,
	"3F": true, "40": true, "42": true, "53": true, "55": true, "57": true,
}

func diagnose(err error) (driver.Fault, string) {
	e, ok := errors.AsType[serverError](err)
	if !ok || len(e.SQLState()) != 5 {
		if errors.Is(err, pgconn.ErrConnClosed) {
			return driver.Broken, pgconn.ErrConnClosed.Error()
		}
		return driver.Unrelated, ""
	}
	state := e.SQLState()
	fault, ok := faults[state]
	if !ok {
		fault = max(faults[state[:2]], driver.Failed)
	}
	// The server rolls back after any error of its own, which names the routine that raised it.
	if fault == driver.Failed && routine(e) != "" {
		fault = driver.Refused
	}
	if !quiet[state[:2]] || routine(e) == "exec_stmt_raise" {
		return fault, "SQLSTATE " + state + ": errors.Unwrap has the message, which may quote a value"
	}
	return fault, e.Error()
}

// routine returns the server's function that raised the error. That of RAISE means a message
// of the user's, under any code. Both drivers have the field, but no method for it.
func routine(e serverError) string {
	if fields := reflect.Indirect(reflect.ValueOf(e)); fields.Kind() == reflect.Struct && fields.FieldByName("Routine").IsValid() {
		return fields.FieldByName("Routine").String()
	}
	return ""
}
