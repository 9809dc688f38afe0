package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"reflect"
	"unsafe"

	"github.com/occkit/occkit/occ/driver"
)

// openSpare returns a small pool that connects exactly as the service's does, for
// [driver.Access.PoolWait]. It connects only when it is used.
//
// A *sql.DB cannot let one caller go ahead of the others, and has no method that returns its
// connector, so that is read from its field. If a release of Go renames the field there is no
// spare pool, and a test says so.
func openSpare(pool *sql.DB) *sql.DB {
	field := reflect.ValueOf(pool).Elem().FieldByName("connector")
	if !field.IsValid() || field.Type() != reflect.TypeFor[sqldriver.Connector]() {
		return nil
	}
	connector := *(*sqldriver.Connector)(unsafe.Pointer(field.UnsafeAddr())) //nolint:gosec // its type is checked, and it never changes

	// The wrapper hides any Close method, since the connector stays the service's to close.
	spare := sql.OpenDB(struct{ sqldriver.Connector }{connector})
	spare.SetMaxOpenConns(driver.SpareConns)
	spare.SetConnMaxIdleTime(driver.SpareIdleTime)
	return spare
}

// needsSpare reports whether the conn has a PoolWait, and would have to queue for a connection.
func (c *conn) needsSpare() bool {
	if c.PoolWait == 0 || c.spare == nil {
		return false
	}
	stats := c.pool.Stats()
	return stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
}

// connOrSpare returns a connection of the pool if one comes free in time, and otherwise a spare one.
func (c *conn) connOrSpare(ctx context.Context) (*sql.Conn, error) {
	briefly, cancel := context.WithTimeout(ctx, c.PoolWait)
	defer cancel()
	if conn, err := c.connect(briefly, c.pool); err == nil {
		return conn, nil
	}
	if conn, err := c.connect(ctx, c.spare); err == nil {
		return conn, nil
	}
	return c.connect(ctx, c.pool) // the server may allow no further connection
}
