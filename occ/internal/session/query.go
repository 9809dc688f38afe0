package session

import (
	"context"
	"reflect"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
)

// This file has the calls that need a Txn for only one query.

// Query runs one of the queries on the occ_ tables, and returns its result.
func Query[T any](ctx context.Context, s Session, mode driver.Mode, fn func(driver.Store) (T, error)) (result T, err error) {
	err = s.Exec(ctx, mode, func(store driver.Store) (err error) {
		result, err = fn(store)
		return err
	})
	return result, err
}

// Find is Query for one row, and returns nil if there is none.
func Find[T any](ctx context.Context, s Session, fn func(driver.Store) (T, error)) (found *T, err error) {
	var result T
	err = s.Do(ctx, driver.Read, func(t *Txn) error {
		t.Store(func(store driver.Store) (err error) {
			result, err = fn(store)
			return err
		}, func(ok bool) error {
			if ok {
				found = &result
			}
			return nil
		})
		return nil
	})
	return found, err
}

// FindKey returns a row of occ_keys, or nil.
func (s Session) FindKey(ctx context.Context, name []byte) (*driver.Key, error) {
	return Find(ctx, s, func(store driver.Store) (driver.Key, error) { return store.GetKey(ctx, name) })
}

// Now returns the database's clock, as [driver.Commands.Now] gives it.
func (s Session) Now(ctx context.Context) (now int64, err error) {
	err = s.Do(ctx, driver.Read, func(t *Txn) error {
		t.Now(&now)
		return nil
	})
	return now, err
}

// Exec is Query without a result.
func (s Session) Exec(ctx context.Context, mode driver.Mode, fn func(driver.Store) error) error {
	return s.Do(ctx, mode, func(t *Txn) error {
		t.Store(fn, nil)
		return nil
	})
}

// Get reads a row. If there is none that the caller may see, it returns the zero Value and no error.
func (s Session) Get(ctx context.Context, ref row.Ref, how driver.Statement) (found reflect.Value, err error) {
	err = s.Do(ctx, driver.Read, func(t *Txn) error {
		t.Read(ref, how, &found)
		return nil
	})
	return found, err
}

// GetAll is Get for several rows, in as few round trips as the driver allows.
func (s Session) GetAll(ctx context.Context, refs []row.Ref) ([]reflect.Value, error) {
	found := make([]reflect.Value, len(refs))
	return found, s.Do(ctx, driver.Read, func(t *Txn) error {
		for i, ref := range refs {
			t.Read(ref, driver.Statement{}, &found[i])
		}
		return nil
	})
}

// Describe reads a table from the catalog.
func (s Session) Describe(ctx context.Context, spec driver.Spec) (table driver.Table, err error) {
	err = s.Do(ctx, driver.Read, func(t *Txn) (err error) {
		table, err = t.conn.Describe(ctx, spec)
		return s.Explain(ctx, err)
	})
	return table, err
}

// TableID returns the catalog's ID of a table, or "" if the caller finds no such table.
func (s Session) TableID(ctx context.Context, schema, name string) (id string, err error) {
	err = s.Do(ctx, driver.Read, func(t *Txn) (err error) {
		id, err = t.conn.TableID(ctx, schema, name)
		return s.conceal(ctx, err)
	})
	return id, err
}
