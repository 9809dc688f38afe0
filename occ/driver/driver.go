// Package driver is the seam between package occ, which holds all policy, and a
// dialect, which holds what differs between engines.
//
// occ asks a [Dialect] for a [Conn], which stands for one transaction, and sends it batches of
// steps. A [Step] is one call of a query that sqlc wrote, with a [Statement] that says how to
// alter it. An update of one row, for example, is:
//
//	conn := dialect.Begin(Access{Mode: Atomic})
//	conn.Send(update, get)   // the versioned UPDATE, and a read of what it stored
//	conn.Commit(key, entry)  // the idempotency key and the audit entry
//	conn.Close()
//
// Services do not import it. It changes whenever occ needs something new of the
// engines, so it is outside the promise that programs keep working.
package driver

import (
	"context"
	"sync/atomic"
	"time"
)

// SchemaVersion is the format of the occ_ tables that this release uses.
const SchemaVersion = 3

// A Dialect runs occ's statements on one pool. It retries nothing.
type Dialect interface {
	// Begin returns a connection, which the caller must close.
	Begin(ctx context.Context, access Access) (Conn, error)
	// Traits says what the engine and its driver can do.
	Traits() Traits
	// Diagnose classifies an error from the driver, and describes it in words
	// that hold no value of any column.
	Diagnose(err error) (Fault, string)
	// Migrate brings the occ_ tables from a format to SchemaVersion. Other
	// processes may be doing the same.
	Migrate(ctx context.Context, from int64, settings map[string]string) error
	// Close releases what the dialect holds, but not a pool of the service's.
	Close() error
}

// Traits are the differences between engines that policy has to know of.
type Traits struct {
	// Pipelines says that the steps of a batch all travel in one round trip. In the caller's
	// transaction they may not.
	Pipelines bool
	// WritableCTEs says that an update can insert its key and audit entry too: see [Statement.With].
	WritableCTEs bool
	// ConditionalBatches says that a batch on the pool can do the same, by stopping before its commit.
	ConditionalBatches bool
	// SingleWriter says that a transaction that writes locks the whole database.
	SingleWriter bool
	// Settings says that [Access.Settings] is supported.
	Settings bool
	// MaySkipRows says that a trigger or a policy can make a write or a lock pass over its row.
	MaySkipRows bool
	// LocksPastSnapshot says that a locking read returns a row as it is now, while the plain reads
	// of the same transaction still return it as it was in their snapshot. InnoDB does so.
	LocksPastSnapshot bool
	// MultiPrimary says that several nodes take writes. A lock holds on one of them, and two commits
	// conflict only on a row that both wrote, even if one then undid that, as by [Step.RollbackTo].
	MultiPrimary bool
	// ClockStep is the resolution of the database's clock, if that is coarser than a microsecond.
	ClockStep time.Duration
	// Standby is nil unless a commit may wait for a synchronous standby.
	Standby *Standby
	// Hooks says that the pool is known to set a connection up for each context, as with a tenant's
	// search path. NoHooks says that it is known not to. If neither is set, nobody knows.
	Hooks, NoHooks bool
}

// A Standby records whether a server has a synchronous standby, which it may be given at any
// time. If a commit's wait for one is cancelled, the commit succeeds and is seen all the same,
// and a failover may yet undo it.
type Standby struct{ seen atomic.Bool }

// Note records what the server has just said. A standby is never forgotten.
func (s *Standby) Note(has bool) {
	if s != nil && has {
		s.seen.Store(true)
	}
}

// Seen reports whether the server is known to have had one.
func (s *Standby) Seen() bool { return s != nil && s.seen.Load() }

// An Access says what a [Conn] is needed for.
type Access struct {
	Mode Mode
	// Settings hold for the Conn's statements, and for no others.
	Settings map[string]string
	// CallerKey is the same for all callers whose connections a hook of the pool, or the caller's
	// own transaction, sets up alike.
	CallerKey string
	// Joined has the statements run in a savepoint of Tx, which the caller owns.
	Joined bool
	Tx     any
	// Locate says that the first call will be Conn.Location, for no table. A dialect may then
	// find its answer as it sets the savepoint.
	Locate bool
	// PoolWait, if it is not zero, is the longest that Begin waits for a pool that is full.
	// It then takes a spare connection, which the dialect opens as the pool opens its own.
	// It is for the few short statements that keep a lease alive or end one.
	PoolWait time.Duration
}

// The limits of a dialect's spare connections: see [Access.PoolWait].
const (
	// SpareConns is more than one, so that a renewal which waits for a lock holds up no other.
	SpareConns = 2
	// SpareIdleTime is how long one stays open unused.
	SpareIdleTime = 30 * time.Second
)

// A Mode is the least isolation that a [Conn] needs.
type Mode int

// The modes, from the cheapest.
const (
	Read     Mode = iota // plain reads of committed data
	Write                // one statement that writes, sent by Conn.Commit
	Atomic               // a transaction whose first statement writes
	Isolated             // a transaction in which each statement sees all commits before it
	Locking              // the same, but it starts with Conn.Lock and waits for nothing before
)

// A Conn is one transaction or, in the modes that need none, a few statements.
// It is not safe for concurrent use.
type Conn interface {
	// Send runs steps in order, in as few round trips as it can. It stops at the
	// first failure, and returns it. To find no row is not a failure.
	Send(ctx context.Context, steps ...*Step) error
	// Commit is Send, and then commits. An error from the message that commits is a
	// *DoubtError.
	Commit(ctx context.Context, steps ...*Step) error
	// Close rolls back unless Commit has succeeded, even after ctx has ended, and
	// gives the connection up. A second call does nothing.
	Close(ctx context.Context)

	// ReadText returns one column, as text, of each row that the steps would get. It is
	// nil for a NULL, and where there is no row.
	ReadText(ctx context.Context, column int, gets ...*Step) ([][]byte, error)
	// RunUserCode calls the user's code with a sqlc DBTX on the connection. Once a statement
	// has failed no other runs, and RunUserCode fails. Insertion may be nil.
	RunUserCode(ctx context.Context, insertion *Insertion, fn func(handle any)) error
	// Lock calls fn so that each of its locking reads waits at most for the given time.
	Lock(ctx context.Context, wait time.Duration, fn func() error) error

	// Describe reads a table from the catalog, and takes its generated queries apart.
	Describe(ctx context.Context, spec Spec) (Table, error)
	// TableID returns the [Table.ID] of a table, or "" if the connection finds none.
	TableID(ctx context.Context, schema, name string) (string, error)
	// Referrers returns the foreign keys that refer to a table.
	Referrers(ctx context.Context, schema, name string) ([]ForeignKey, error)
	// Location says where the connection finds a table, whose name may be empty.
	Location(ctx context.Context, schema, name string) (Location, error)
}

// A Step is one statement of a batch: one call of a method that sqlc wrote. A dialect
// may make that call twice, to learn the statement and then to have its reply scanned.
type Step struct {
	// Table calls a query of the user's table on a sqlc DBTX, as Statement says. A
	// write that affects no row fails with sql.ErrNoRows.
	Table func(tx any) error
	Statement
	// Store, instead of Table, calls a query on the occ_ tables.
	Store func(Store) error
	// Record marks a Store step as an INSERT … VALUES with no result, which may be
	// sent as one statement with its like beside it.
	Record bool
	// CheckDeferred, instead of either, has deferred constraints and triggers run from now on.
	CheckDeferred bool
	// Savepoint, instead of those, sets the savepoint of this name, and RollbackTo undoes all
	// that has been done since one. The savepoint stays until the transaction ends.
	Savepoint, RollbackTo string
	// CheckPath, instead of those, fails as Rejected if the search path in Access.Settings
	// leads past its first schema. It is only for a Conn that has such a setting.
	CheckPath *PathCheck
	// Set, instead of those, applies settings for the rest of the transaction. With ResetSettings,
	// all earlier settings end first. That is only for reads on the pool of a dialect that pipelines,
	// where such a step may also stand among those of Conn.ReadText.
	Set           map[string]string
	ResetSettings bool

	// Ran reports whether the step was reached, and Err is what it returned.
	Ran bool
	Err error
}

// A Statement says how to alter one of a table's queries.
type Statement struct {
	// Layout is nil for a query of the user's own, which runs as it is written.
	Layout *Layout
	Verb   Verb

	// Lock and NoWait make a get a locking read.
	Lock   Lock
	NoWait bool
	// Unless makes a generated get find nothing if one of these queries finds a row.
	Unless []func(Store) error

	// Assign lists the columns that a generated update assigns, in its order.
	Assign []int
	// Documents holds JSON to store instead of the row's own value, by column.
	Documents map[int][]byte
	// With lists rows of the occ_ tables to insert in the update's own statement, if it finds its row.
	// That statement is rejected unless it raises the version by one and keeps the key. With
	// ConditionalBatches it is several statements, and must be the first step of Conn.Commit.
	With []func(Store) error

	// Exact, if it is set, makes it a statement on exact values, and not one of the table's queries.
	Exact *Exact
}

// A Verb is one of a table's three queries.
type Verb int

// The verbs.
const (
	Get Verb = iota
	Update
	Delete
)

// A Lock is the strength of a locking read.
type Lock int

// The locks.
const (
	NoLock Lock = iota
	Shared
	Exclusive
)

// A PathCheck says what the first schema of a search path must have. The server passes over a
// schema or a table that does not exist, and would use another's rows.
type PathCheck struct {
	// Table must be in that schema, unless it is the only table of its name. It may be empty.
	Table string
}

// A Fault is a kind of error, as [Dialect.Diagnose] finds it.
type Fault int

// The faults. After those from Refused to Locked, a commit is known not to have happened.
const (
	Unrelated Fault = iota // not an error of this engine or driver
	Failed                 // an error of the database, or of a proxy, that occ does not know
	Refused                // the database refused, for no reason below
	Forbidden              // the role may not do this to a table of the service's
	Rejected               // a value broke a constraint or does not fit its column
	Duplicate              // a value broke a unique constraint
	NoTable                // a table does not exist
	Transient              // a deadlock or the like; the transaction is over
	Busy                   // the database is locked, and did not wait for long
	Locked                 // a lock was refused, or the wait for it ran out
	Broken                 // the connection failed
)

// A DoubtError is a failure of the message that commits. Unless its [Fault] says otherwise, the
// commit may have happened.
type DoubtError struct{ Err error }

// Error returns the text of Err.
func (e *DoubtError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *DoubtError) Unwrap() error { return e.Err }
