package occ

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// TableConfig holds the settings of a [Table]. Its zero value suits production.
type TableConfig[Row any] struct {
	// Rules hold for every write to the table that goes through occ.
	Rules []Rule[Row]
	// Effects run in the commit of every such write. That holds a connection, so they must
	// query through the tx that they are given, and not through the pool.
	Effects []TableEffect[Row]
	// AuditValues names the columns whose old and new values the audit trail
	// records. Of all others it records only the name.
	AuditValues []string
	// NoAudit turns the audit trail off. A write with no idempotency key then
	// leaves no trace, so a lost reply is more often [ErrUnknownOutcome]. With Ignore,
	// a touch is still recorded, since nothing else tells it from a write to an ignored column.
	NoAudit bool
	// Revertible has each write keep the values that it replaces in its audit entry, and a delete the whole
	// row, for [DB.Revert] and [Table.At]. No history shows them, unless they are in AuditValues.
	Revertible bool

	// TenantColumn names the column that says whose a row is: text, an integer or a UUID.
	// Each call then needs a tenant, from [WithTenant], and finds no other tenant's row.
	TenantColumn string
	// Ignore names columns that no decision looks at, such as a heartbeat. A change to
	// them costs nobody a decision or an approval, unless that writes the same column.
	Ignore []string
	// ShareCommits turns on group commit. It lets the updates of one process and tenant that queue on a row commit
	// in one transaction, and on SQLite those of different rows too. Each still has its own
	// UPDATE, rules, key, audit entry and result. Leave it off if a hook of the pool gives
	// callers of one tenant different rights, or if triggers rely on a transaction each.
	ShareCommits bool
}

// A Table reads and writes the rows of one table. It is safe for concurrent use.
// The type parameters are those of its [Spec].
type Table[Row, Key, DBTX any] struct {
	db  *DB
	def *row.Table
}

// A Result is a committed write.
type Result[Row any] struct {
	// Row is the row as stored, with what defaults and triggers did to it. After a
	// delete it is the row that was deleted. On a replay it is the row as it is
	// now, or zero if that is gone.
	Row Row
	// Version is the version that the write committed. After a decision that changed
	// nothing it is the version that was read, and after a delete it is 0.
	Version int64
	// Attempts counts the decisions that this call ran.
	Attempts int
	// Replayed reports that an earlier call with the same key made the write.
	Replayed bool
	// Edited is set on the replay of a [RowAction] whose input a reviewer has edited.
	Edited *Edited
}

// NewTable checks a table against the database's catalog, and defines it on db. A DB
// takes one definition of each table, so that no handle gets round its rules.
//
// Generated code calls NewTable. Call it yourself to wire a table by hand.
func NewTable[Row, Key, DBTX any](
	ctx context.Context, db *DB, spec Spec[Row, Key, DBTX], config TableConfig[Row],
) (*Table[Row, Key, DBTX], error) {
	t, err := define(ctx, db.pooled(), spec, config)
	if err != nil {
		return nil, err
	}
	return &Table[Row, Key, DBTX]{db, t}, nil
}

// Get returns a row as it is now, or [ErrNotFound].
func (t *Table[Row, Key, DBTX]) Get(ctx context.Context, key Key) (Row, error) {
	var none Row
	s, err := t.db.rowSession(ctx)
	if err != nil {
		return none, err
	}
	if err := s.RequireTenant(t.def); err != nil {
		return none, err
	}
	ref := t.def.Ref(key)
	found, err := s.Get(ctx, ref, driver.Statement{})
	if err == nil && !found.IsValid() {
		return none, ref.NotFound()
	}
	return rowOf[Row](found), err
}

// Find runs your own query for rows, under [Config.Settings], and leaves out any that are
// another tenant's. The query runs again after a transient error, so it should only read.
// A connection may be held while it runs, so it must use tx, and not the pool.
func (t *Table[Row, Key, DBTX]) Find(ctx context.Context, query func(ctx context.Context, tx DBTX) ([]Row, error)) (rows []Row, _ error) {
	s, err := t.db.rowSession(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.RequireTenant(t.def); err != nil {
		return nil, err
	}
	err = s.Do(ctx, driver.Read, func(txn *session.Txn) error {
		txn.Use(t.def)
		return txn.RunUserCode(nil, func(tx any) (err error) {
			rows, err = query(ctx, tx.(DBTX))
			return err
		})
	})
	if err != nil {
		return nil, failure.UnwrapUserError(err)
	}
	isAnotherTenants := func(r Row) bool { return !s.Sees(t.def, reflect.ValueOf(&r).Elem()) }
	return slices.DeleteFunc(slices.Clone(rows), isAnotherTenants), nil
}

// Update is a read-modify-write under optimistic locking. It reads a row, lets decide change it, and
// commits the columns that changed, if nobody else has written the row meanwhile. If somebody has, it reads and
// decides again, up to [MaxAttempts], and then returns [ErrConflict].
//
// No connection is held while decide runs. It may run more than once, so it should
// do nothing that cannot be repeated. An error from it ends the call, and nothing is
// written. It must not change the key or the version.
func (t *Table[Row, Key, DBTX]) Update(
	ctx context.Context, key Key, decide func(ctx context.Context, row *Row) error, options ...Option,
) (Result[Row], error) {
	return t.decide(ctx, OpUpdate, key, decide, options)
}

// Delete is like [Table.Update], but deletes the row if decide returns nil. A nil
// decide always agrees.
func (t *Table[Row, Key, DBTX]) Delete(
	ctx context.Context, key Key, decide func(ctx context.Context, row *Row) error, options ...Option,
) (Result[Row], error) {
	if decide == nil {
		decide = func(context.Context, *Row) error { return nil }
	}
	return t.decide(ctx, OpDelete, key, decide, options)
}

func (t *Table[Row, Key, DBTX]) decide(
	ctx context.Context, op Op, key Key, decide func(context.Context, *Row) error, options []Option,
) (Result[Row], error) {
	c := &call{db: t.db, op: op, ref: t.def.Ref(key), function: reflect.ValueOf(decide).Pointer()}
	err := c.run(ctx, options, func(ctx context.Context) error {
		return c.update(ctx, func(ctx context.Context, r reflect.Value) error { return decide(ctx, pointer[Row](r)) })
	})
	return resultOf[Row](c, err)
}

// Insert runs create, the service's own query, in a transaction with the table's
// rules, the idempotency key and the audit entry. Create inserts one new row on tx
// and returns its key. If the row exists the error is [ErrDuplicate], even for an upsert.
// Create runs again if the transaction has to, so it should do nothing else.
func (t *Table[Row, Key, DBTX]) Insert(
	ctx context.Context, create func(ctx context.Context, tx DBTX) (Key, error), options ...Option,
) (Result[Row], error) {
	c := &call{db: t.db, op: OpInsert, ref: row.Ref{ID: row.ID{Table: t.def}}}
	err := c.run(ctx, options, func(ctx context.Context) error { return c.insert(ctx, t.insertion(create)) })
	return resultOf[Row](c, err)
}

func (t *Table[Row, Key, DBTX]) insertion(create func(context.Context, DBTX) (Key, error)) row.Change {
	return row.Change{Ref: row.Ref{ID: row.ID{Table: t.def}}, Op: row.Insert, Run: func(ctx context.Context, tx any) (row.Output, error) {
		key, err := create(ctx, tx.(DBTX))
		return row.Output{Key: key}, err
	}}
}

// WithTx returns a view of the table that works inside the caller's transaction,
// which is a pgx.Tx or a *sql.Tx. Its calls run in a savepoint and never touch the
// pool. They make one attempt, take no turn and open no review. A nil error means
// written if the caller commits. After [ErrConflict], start the transaction again.
func (t *Table[Row, Key, DBTX]) WithTx(tx DBTX) *Table[Row, Key, DBTX] {
	return &Table[Row, Key, DBTX]{t.db.WithTx(tx), t.def}
}

// DB returns the DB that the table is defined on.
func (t *Table[Row, Key, DBTX]) DB() *DB { return t.db }

// Ref returns a reference to the row with a key, which need not exist.
func (t *Table[Row, Key, DBTX]) Ref(key Key) Ref { return Ref{t.def.Ref(key)} }

// Name returns the table's name as the audit trail has it, with the schema if the
// [Spec] has one.
func (t *Table[Row, Key, DBTX]) Name() string { return t.def.Name }

// Columns describes the fields of Row, in their order.
func (t *Table[Row, Key, DBTX]) Columns() (columns []Column) {
	for _, c := range t.def.Columns {
		columns = append(columns, Column(c))
	}
	return columns
}

// Next returns the states that the table's [Lifecycle] rules allow a row to go to.
func (t *Table[Row, Key, DBTX]) Next(from Row) (states []string) {
	for _, r := range t.def.Rules {
		if r.Next != nil {
			states = append(states, r.Next(reflect.ValueOf(&from).Elem())...)
		}
	}
	return states
}

// A Column describes one field of a table's row.
type Column struct {
	Name string
	// Key is the column's place in the key, counted from 1, or 0.
	Key int
	// Version marks the version column.
	Version bool
	// Tenant marks the [TableConfig.TenantColumn].
	Tenant bool
	// Writable reports whether a decision may change the column.
	Writable bool
	// Nullable reports whether the database allows NULL.
	Nullable bool
	// JSON reports whether the column holds a JSON document.
	JSON bool
	// SQLType is the column's type as the database spells it, in lower case, such as "numeric(10,2)".
	SQLType string
}

func pointer[Row any](r reflect.Value) *Row {
	if !r.IsValid() {
		return nil
	}
	p, _ := reflect.TypeAssert[*Row](r.Addr())
	return p
}

func rowOf[Row any](v reflect.Value) (r Row) {
	if v.IsValid() {
		r = *pointer[Row](v)
	}
	return r
}

func resultOf[Row any](c *call, err error) (Result[Row], error) {
	if err != nil {
		return Result[Row]{Attempts: c.attempts}, err
	}
	return Result[Row]{
		Row:      rowOf[Row](c.result.row),
		Version:  c.result.version,
		Attempts: c.attempts,
		Replayed: c.result.replayed,
		Edited:   c.result.edited,
	}, nil
}
