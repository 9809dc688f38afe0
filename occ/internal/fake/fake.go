// Package fake is a driver.Dialect in memory, for the unit tests of occ's internal packages. They can
// then lose a reply or move the clock at will: it keeps Go's time, so it works under testing/synctest.
//
//	db, s := fake.New()
//	db.Fail(fake.Unanswered) // the next commit is applied, and its reply is lost
//
// It runs one transaction at a time. What depends on an engine's locks is for the conformance suite.
package fake

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// An Account is a row of the one table.
type Account struct {
	ID      int64
	Owner   string
	Status  string
	Balance int64
	Version int64
}

// The columns of an Account.
const (
	ID = iota
	Owner
	Status
	Balance
	Version
)

// A DB starts with accounts 1 and 2, each with a balance of 100 at version 1.
type DB struct {
	driver.Dialect // what is not faked panics
	// Down has every piece of work fail to connect, and Begun counts them.
	Down  atomic.Bool
	Begun atomic.Int64

	data   chan *Data // empty while a piece of work has it
	faults chan Fault
}

// New returns a DB, and a session with no tenant on it.
func New() (*DB, session.Session) {
	db := &DB{data: make(chan *Data, 1), faults: make(chan Fault, 16)}
	db.data <- &Data{
		Accounts: map[int64]Account{1: {1, "a", "new", 100, 1}, 2: {2, "b", "new", 100, 1}},
		Keys:     map[string]driver.Key{}, Leases: map[string]driver.Lease{}, Reviews: map[string]Review{},
	}
	return db, session.Session{Dialect: db}
}

// With lets a test read or change what is committed.
func (db *DB) With(fn func(*Data)) {
	d := <-db.data
	defer func() { db.data <- d }()
	fn(d)
}

// Data returns a copy of what is committed.
func (db *DB) Data() (d *Data) {
	db.With(func(committed *Data) { d = committed.clone() })
	return d
}

func (d *Data) clone() *Data {
	return &Data{
		Accounts: maps.Clone(d.Accounts), Keys: maps.Clone(d.Keys), Leases: maps.Clone(d.Leases), Reviews: maps.Clone(d.Reviews),
		Entries: slices.Clone(d.Entries), Tickets: slices.Clone(d.Tickets), Reports: slices.Clone(d.Reports),
	}
}

// A Fault is what becomes of one commit that writes.
type Fault int

// The faults.
const (
	Deadlock   Fault = iota + 1 // it is rolled back, and says so
	Dropped                     // it never arrives, and the connection breaks
	Unanswered                  // it commits, and the connection breaks
)

// Fail gives the next commits their faults, in order.
func (db *DB) Fail(faults ...Fault) {
	for _, f := range faults {
		db.faults <- f
	}
}

// An Error is the fake driver's. Its message stands for one that quotes a value.
type Error driver.Fault

func (Error) Error() string { return "fake: the value was secret" }

// Diagnose implements driver.Dialect.
func (db *DB) Diagnose(err error) (driver.Fault, string) {
	e, _ := errors.AsType[Error](err)
	return driver.Fault(e), "the database failed"
}

// Begin implements driver.Dialect.
func (db *DB) Begin(ctx context.Context, access driver.Access) (driver.Conn, error) {
	db.Begun.Add(1)
	if db.Down.Load() {
		return nil, Error(driver.Broken)
	}
	select {
	case d := <-db.data:
		return &conn{db: db, mode: access.Mode, committed: d, data: d.clone()}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type conn struct {
	driver.Conn
	db              *DB
	mode            driver.Mode
	committed, data *Data
}

func (c *conn) Send(_ context.Context, steps ...*driver.Step) error {
	for _, s := range steps {
		s.Ran = true
		if s.Table != nil {
			s.Err = s.Table(c.data)
		} else if s.Store != nil {
			s.Err = s.Store(store{Data: c.data})
		}
		if s.Err != nil && !errors.Is(s.Err, sql.ErrNoRows) {
			return s.Err
		}
	}
	return nil
}

func (c *conn) Commit(ctx context.Context, steps ...*driver.Step) error {
	if err := c.Send(ctx, steps...); err != nil || c.mode == driver.Read {
		return err
	}
	var fault Fault
	select {
	case fault = <-c.db.faults:
	default:
	}
	if fault == 0 || fault == Unanswered {
		c.committed = c.data
	}
	switch fault {
	case 0:
		return nil
	case Deadlock:
		return &driver.DoubtError{Err: Error(driver.Transient)}
	}
	return &driver.DoubtError{Err: Error(driver.Broken)}
}

func (c *conn) Close(context.Context) {
	if c.committed != nil {
		c.db.data <- c.committed
		c.committed = nil
	}
}

// RunUserCode gives the user's code the *Data.
func (c *conn) RunUserCode(_ context.Context, _ *driver.Insertion, fn func(any)) error {
	fn(c.data)
	return nil
}

// Table returns a new definition of the accounts, as if wired by hand.
func Table() *row.Table {
	t := &row.Table{
		Name: "accounts", RowType: reflect.TypeFor[Account](), KeyType: reflect.TypeFor[int64](), Audit: true,
		Get: func(_ context.Context, tx, key any) (reflect.Value, error) {
			a, ok := tx.(*Data).Accounts[key.(int64)]
			return Row(a), found(ok)
		},
		Update: func(_ context.Context, tx any, r reflect.Value) (reflect.Value, error) {
			accounts, a := tx.(*Data).Accounts, r.Interface().(Account)
			if accounts[a.ID].Version != a.Version {
				return r, sql.ErrNoRows
			}
			a.Version++
			accounts[a.ID] = a
			return r, nil
		},
	}
	columns := []string{"id", "owner", "status", "balance", "version"}
	if err := t.MapColumns(columns, []string{"id"}, "version", columns[Owner:Version]); err != nil {
		panic(err)
	}
	t.Catalog.Columns = []driver.Column{{Type: "bigint"}, {Type: "text"}, {Type: "text"}, {Type: "bigint"}, {Type: "bigint"}}
	return t
}

// Row returns an account as package row has it.
func Row(a Account) reflect.Value { return reflect.ValueOf(&a).Elem() }

// Decide returns the update that a decision makes of an account as it is now.
func (db *DB) Decide(t *row.Table, id int64, decide func(*Account)) row.Change {
	seen := db.Data().Accounts[id]
	proposed := seen
	decide(&proposed)
	ch := row.Change{Ref: t.Ref(id), Op: row.Update, Seen: Row(seen), Proposed: Row(proposed), ReadAt: time.Now()}
	if err := ch.Compare(); err != nil {
		panic(err)
	}
	return ch
}

// Write changes an account from outside occ.
func (db *DB) Write(id int64, change func(*Account)) {
	db.With(func(d *Data) {
		a := d.Accounts[id]
		change(&a)
		a.Version++
		d.Accounts[id] = a
	})
}

func found(ok bool) error {
	if !ok {
		return sql.ErrNoRows
	}
	return nil
}
