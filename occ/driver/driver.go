// Package driver is the seam between package occ, which holds all policy, and a
// dialect, which holds what differs between engines.
//
// Services do not import it. It changes whenever occ needs something new of the
// engines, so it is outside the promise that programs keep working.
package driver

import (
	"context"
	"time"
)

// SchemaVersion is the version of the occ_ tables that this release uses.
const SchemaVersion = 1

// A Dialect runs occ's work on one pool. It retries nothing.
type Dialect interface {
	// Run calls fn with a connection. A transaction is committed if fn returns nil,
	// and rolled back if it fails or panics. If a write may have been committed
	// although Run fails, the error is a *DoubtError.
	Run(ctx context.Context, mode Mode, fn func(Conn) error) error
	// Join calls fn inside a savepoint of a transaction that the caller owns.
	Join(ctx context.Context, tx any, fn func(Conn) error) error
	// Diagnose classifies an error from the driver, and describes it in words
	// that hold no value of any column.
	Diagnose(err error) (Fault, string)
	// Describe reads a table from the catalog.
	Describe(ctx context.Context, schema, name string) (Table, error)
	// Watch reads from the catalog what keeps a table's version rising.
	Watch(ctx context.Context, schema, name string, key []string, version string) (Watch, error)
	// Migrate brings the occ_ tables from a version to SchemaVersion. Other
	// processes may be doing the same.
	Migrate(ctx context.Context, from int64) error
	// Close releases what the dialect holds, but not the pool.
	Close() error
}

// A Mode is the least that a piece of work needs of its connection.
type Mode int

// The modes, from the cheapest.
const (
	Read     Mode = iota // plain reads of committed data
	Write                // one statement that writes
	Atomic               // a transaction whose first statement writes
	Isolated             // a transaction in which each statement sees all commits before it
	Locking              // the same, but it starts with Conn.Lock and waits for nothing before
)

// A Conn is valid during one call of Run or Join.
type Conn interface {
	// Store returns the queries on the occ_ tables.
	Store() Store
	// Handle returns a sqlc DBTX that runs a table's query as s says. A write that
	// affects no row fails with sql.ErrNoRows.
	Handle(s Statement) any
	// Lend calls the user's code with a sqlc DBTX on the transaction. Once a
	// statement has failed no other runs, and Lend fails.
	Lend(ctx context.Context, fn func(handle any)) error
	// Lock calls fn so that each of its locking reads waits at most for the given time.
	Lock(ctx context.Context, wait time.Duration, fn func() error) error
}

// A Statement says how to alter one of a table's queries. Its zero value alters
// nothing.
type Statement struct {
	// Lock and NoWait make a get a locking read.
	Lock   Lock
	NoWait bool
	// UnlessKey and UnlessQueue, if not nil, make a generated get find nothing
	// while that key is stored, or that queue has a ticket.
	UnlessKey, UnlessQueue []byte
	// Assign, if not nil, says which assignments of a generated update to keep.
	Assign []bool
	// Record makes a generated update store its key and audit entry too. It is
	// used only on a table that is Recording.
	Record *Record
}

// A Lock is the strength of a locking read.
type Lock int

// The locks.
const (
	NoLock Lock = iota
	Shared
	Exclusive
)

// A Record is the bookkeeping of one update. The new version is taken from the
// updated row.
type Record struct {
	VersionColumn string
	Key           *Key // may be nil
	KeyTTL        int64
	Entry         *Entry // may be nil
}

// A Fault is a kind of error.
type Fault int

// The faults.
const (
	Unrelated Fault = iota // not an error of this engine or driver
	Failed                 // the database refused, for no reason below
	Rejected               // a value broke a constraint or does not fit its column
	Duplicate              // a value broke a unique constraint
	NoTable                // a table does not exist
	Transient              // deadlock or serialization failure; the transaction is over
	Busy                   // the database is locked, and did not wait for long
	Locked                 // a lock was refused, or the wait for it ran out
	Broken                 // the connection failed
)

// A DoubtError is a failure after which a write may or may not be committed.
type DoubtError struct{ Err error }

func (e *DoubtError) Error() string { return e.Err.Error() }
func (e *DoubtError) Unwrap() error { return e.Err }
