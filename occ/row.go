package occ

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/value"
)

// fetch reads a row outside any transaction of ours. No row is no error.
func (db *DB) fetch(ctx context.Context, ref Ref, s driver.Statement) (row reflect.Value, err error) {
	err = db.persist(ctx, func() error {
		return db.run(ctx, driver.Read, func(conn driver.Conn) error {
			row, err = db.get(ctx, conn, ref, s)
			return err
		})
	})
	return row, err
}

// get reads a row on a connection. No row is no error.
func (db *DB) get(ctx context.Context, conn driver.Conn, ref Ref, s driver.Statement) (reflect.Value, error) {
	row, err := ref.table.get(ctx, conn.Handle(s), ref.key)
	if errors.Is(err, sql.ErrNoRows) {
		return reflect.Value{}, nil
	} else if err != nil {
		return reflect.Value{}, db.conceal(ctx, err)
	}
	return row, nil
}

// getLocked is get with a lock. On PostgreSQL, a locking read that waited for a row
// to be deleted and inserted again finds neither, so an absence needs a second look.
func (db *DB) getLocked(ctx context.Context, conn driver.Conn, ref Ref, s driver.Statement) (reflect.Value, error) {
	for looks := 1; ; looks++ {
		row, err := db.get(ctx, conn, ref, s)
		if err != nil || row.IsValid() || looks == 5 {
			return row, err
		}
		if row, err = db.get(ctx, conn, ref, driver.Statement{}); !row.IsValid() {
			return row, err
		}
	}
}

// versionOf returns a row's version, or 0 for no row.
func (t *table) versionOf(row reflect.Value) int64 {
	if !row.IsValid() {
		return 0
	}
	v := row.Field(t.version)
	if v.CanUint() {
		return int64(v.Uint()) //nolint:gosec // versions stay below 2^53
	}
	return v.Int()
}

// unmoved reports whether two reads found the same version of a row, or both none.
func (t *table) unmoved(a, b reflect.Value) bool {
	return a.IsValid() == b.IsValid() && t.versionOf(a) == t.versionOf(b)
}

// clone returns a copy that shares nothing with row.
func (t *table) clone(row reflect.Value) reflect.Value {
	c := value.Addressable(row)
	for _, i := range t.deep {
		value.Detach(c.Field(i))
	}
	return c
}

// diff returns the columns in which two rows differ.
func (t *table) diff(a, b reflect.Value) (columns []int) {
	for i := range t.columns {
		if !value.Same(a.Field(i), b.Field(i)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// changedBetween names the columns that another writer changed from a to b.
func (t *table) changedBetween(a, b reflect.Value) []string {
	if !a.IsValid() || !b.IsValid() {
		return nil
	}
	return t.names(slices.DeleteFunc(t.diff(a, b), func(i int) bool { return i == t.version }))
}
