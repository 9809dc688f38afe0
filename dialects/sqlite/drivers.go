package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"

	"modernc.org/sqlite"
)

// modernc is the package of the one driver that is known to end a wait for a lock with its
// context. It does so in the releases that go.mod allows.
const modernc = "modernc.org/sqlite"

// drivers are the packages of the connections that occ knows.
var drivers = []string{modernc, "github.com/mattn/go-sqlite3", "github.com/ncruces/go-sqlite3/driver"}

// resultCode returns SQLite's extended result code and the driver's error that has it, or nil.
func resultCode(err error) (code int, own error) {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code(), e
	}
	return foreignCode(err)
}

// foreignCode knows the errors of mattn's and ncruces's drivers by their shape.
// Importing the first would take cgo, and the two cannot be in one program.
func foreignCode(err error) (code int, own error) {
	if err == nil {
		return 0, nil
	}
	found := extendedCode(reflect.ValueOf(err))
	switch {
	case found.CanInt():
		return int(found.Int()), err
	case found.CanUint():
		return int(found.Uint()), err //nolint:gosec // a code has 16 bits
	}

	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			if code, own := foreignCode(err); own != nil {
				return code, own
			}
		}
	}
	return foreignCode(errors.Unwrap(err))
}

// extendedCode returns the part of an error that holds SQLite's code, or the zero Value.
func extendedCode(err reflect.Value) reflect.Value {
	method := err.MethodByName("ExtendedCode") // ncruces's
	if method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1 {
		return method.Call(nil)[0]
	}
	if err.Type().Name() == "ExtendedErrorCode" { // ncruces's, when SQLite has no more to say
		return err
	}
	if fields := reflect.Indirect(err); fields.Kind() == reflect.Struct { // mattn's
		return fields.FieldByName("ExtendedCode")
	}
	return reflect.Value{}
}

// checkDriver refuses a pool whose errors have no code that occ can read. It could
// not tell a busy database from a broken constraint, or from a lost commit.
func checkDriver(ctx context.Context, pool *sql.DB) error {
	if err := pool.PingContext(ctx); err != nil {
		return fmt.Errorf("occ: open SQLite: %w", err)
	}
	_, err := pool.ExecContext(ctx, "SELECT occ_no_such_function()")
	if _, own := resultCode(err); own != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("occ: cannot read the errors of the driver %T: open the pool with modernc.org/sqlite, "+
		"github.com/mattn/go-sqlite3 or github.com/ncruces/go-sqlite3, and with no wrapper that hides their errors", pool.Driver())
}
