package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"reflect"
)

// splitsStatements reports whether the pool is lib/pq's and reaches the server through a
// pooler. Unless it has binary_parameters, that driver parses a statement in one round trip
// and runs it in the next. Between the two, a pooler may hand it another connection, and so
// another client's statement. Only a transaction keeps them together.
//
// A pooler shows in that the process id which it announces is not the server's.
func splitsStatements(ctx context.Context, pool *sql.DB) (splits bool, err error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	var announced int64
	err = conn.Raw(func(raw any) error {
		// lib/pq has no method for either. If its fields change, the safe side is taken.
		c := reflect.Indirect(reflect.ValueOf(raw))
		if c.Type().PkgPath() != "github.com/lib/pq" {
			return nil
		}
		if pid := c.FieldByName("pid"); pid.CanInt() {
			announced = pid.Int()
		}
		config := c.FieldByName("cfg")
		hasBinaryParameters := config.Kind() == reflect.Struct && config.FieldByName("BinaryParameters").Equal(reflect.ValueOf(true))
		splits = !hasBinaryParameters
		return nil
	})
	if err != nil || !splits {
		return false, cmp.Or(err, conn.PingContext(ctx))
	}
	var backend int64
	err = conn.QueryRowContext(ctx, "SELECT pg_backend_pid()").Scan(&backend)
	return backend != announced, err
}
