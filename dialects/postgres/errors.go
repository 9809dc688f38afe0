package postgres

import (
	"cmp"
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

// quiet lists the errors whose messages quote no values: by SQLSTATE, by its class, or by
// the routine that raises them. Class 42 needs the last, since a cast to tsquery or
// regclass reports a bad value as bad syntax or a missing table.
var quiet = map[string]bool{
	"08": true, "23": true, "25": true, "28": true, "3D": true, "40": true, "53": true, "55P03": true, "57": true,

	"aclcheck_error": true, "checkInsertTargets": true, "errorMissingColumn": true, "errorMissingRTE": true,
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

func diagnose(err error) (driver.Fault, string) {
	e, ok := errors.AsType[serverError](err)
	if !ok || len(e.SQLState()) != 5 {
		if errors.Is(err, pgconn.ErrConnClosed) {
			return driver.Broken, pgconn.ErrConnClosed.Error()
		} else if errors.Is(err, pgconn.ErrReadOnlyConnection) { // as in the middle of a failover
			return driver.Broken, "none of the pool's hosts is the primary"
		}
		return driver.Unrelated, ""
	}
	if isWrongSchema(e) {
		return driver.Rejected, wrongSchemaAdvice
	}
	state, routine := e.SQLState(), field(e, "Routine")
	fault := cmp.Or(faults[state], faults[state[:2]], driver.Failed)
	switch {
	case routine == replan:
		fault = driver.Transient
	case fault == driver.Failed && routine != "":
		fault = driver.Refused // The server's own errors name their routine, and it rolls back after each.
	case state == "XX000":
		fault = driver.Broken // a pooler has lost the server
	}
	switch {
	case state == "25006", state == "0A000" && standbyRefuses[routine]:
		return fault, "SQLSTATE " + state + ": the server is a replica, or the transaction is read-only: " +
			"point the pool at the primary, and with several hosts add target_session_attrs=read-write"
	case unprepared[state]:
		return fault, "SQLSTATE " + state + ": " + poolerAdvice
	case field(e, "Where") == "" && (quiet[state] || quiet[state[:2]] || quiet[routine]): // a function may say anything, under any code
		return fault, e.Error()
	}
	return fault, "SQLSTATE " + state + ": errors.Unwrap has the message, which may quote a value"
}

// field returns a part of an error that both drivers have, but with no method for it.
func field(e serverError, name string) string {
	if fields := reflect.Indirect(reflect.ValueOf(e)); fields.Kind() == reflect.Struct && fields.FieldByName(name).IsValid() {
		return fields.FieldByName(name).String()
	}
	return ""
}
