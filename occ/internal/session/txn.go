package session

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A Txn is one use of a connection: a transaction, a savepoint in the caller's transaction, or
// statements that need neither.
//
// Statements are queued, each with a callback, and are sent together by Flush or Commit. The
// callbacks then run in order, up to the first error. The methods of the embedded Session, such as
// Get, send their statement at once, inside the same transaction.
type Txn struct {
	Session
	ctx   context.Context
	conn  driver.Conn
	queue []queued
	// commitsWrites says that Commit makes writes durable, and does not just release a savepoint.
	commitsWrites bool
	ended         bool
	// pathChecked holds the tables for which Use has queued its check.
	pathChecked map[string]bool
	// inUsersRole says that the role may be that of the user's queries, and not occ's own.
	inUsersRole bool
}

// queued is a statement that has not been sent yet, with its callback.
type queued struct {
	// step is nil for a callback alone.
	step *driver.Step
	// table is the one to name if the step fails. It may be nil.
	table *row.Table
	// then may be nil.
	then func(found bool) error
}

// failed reports whether the statement failed, or was not reached. To find no row is not a failure.
func (q queued) failed() bool {
	if q.step == nil {
		return false
	}
	if !q.step.Ran {
		return true
	}
	return q.step.Err != nil && !errors.Is(q.step.Err, sql.ErrNoRows)
}

// Then queues a callback, which runs once the statements before it have been answered.
func (t *Txn) Then(fn func() error) {
	t.queue = append(t.queue, queued{then: func(bool) error { return fn() }})
}

// Add queues a step. Its callback, which may be nil, is told whether the step found a row.
func (t *Txn) Add(step *driver.Step, then func(found bool) error) {
	t.queue = append(t.queue, queued{step: step, then: then})
}

// Store queues one query on the occ_ tables.
func (t *Txn) Store(query func(driver.Store) error, then func(found bool) error) {
	t.Add(&driver.Step{Store: query}, then)
}

// Now queues a read of the database's clock, as [driver.Commands.Now] gives it.
func (t *Txn) Now(into *int64) {
	t.Store(func(store driver.Store) (err error) {
		*into, err = store.Now(t.ctx)
		return err
	}, nil)
}

// getStep returns the step that runs a table's own get.
func (t *Txn) getStep(ref row.Ref, how driver.Statement, into *reflect.Value) *driver.Step {
	how = t.pastSnapshot(ref, how)
	how.Layout = ref.Table.Catalog.Layout
	table, key := ref.Table, ref.Key
	return &driver.Step{Statement: how, Table: func(tx any) (err error) {
		*into, err = table.Get(t.ctx, tx, key)
		return err
	}}
}

// pastSnapshot makes the read of a row a locking one, if it was given to [Session.WithLockedRows].
func (t *Txn) pastSnapshot(ref row.Ref, how driver.Statement) driver.Statement {
	if t.locked[ref.ID] {
		how.Lock = driver.Exclusive
	}
	return how
}

// Read queues the read of a row. If the row is not there, or is another tenant's, into gets the
// zero Value.
func (t *Txn) Read(ref row.Ref, how driver.Statement, into *reflect.Value) {
	t.Use(ref.Table)
	var got reflect.Value
	var reader *tenancy.Caller // nil if the caller sees every row
	if t.MayHide(ref.Table) {
		reader = new(t.Caller) // as it is now: SwitchTo may change it before the answer comes
	}
	table := ref.Table
	deliver := func(found bool) error {
		*into = reflect.Value{}
		if found && (reader == nil || reader.Sees(table, got)) {
			*into = got
		}
		return nil
	}
	t.queue = append(t.queue, queued{step: t.getStep(ref, how, &got), table: table, then: deliver})
}

// Write queues the update or delete of a change, which finds its row only at the version that was
// read. The callback gets the row that an update returned, if its query returns one.
func (t *Txn) Write(ch *row.Change, how driver.Statement, then func(returned reflect.Value, found bool) error) {
	table := ch.Table
	t.Use(table)
	step := &driver.Step{Statement: how}
	step.Layout = table.Catalog.Layout
	step.Assign = ch.Columns

	var returned reflect.Value
	if ch.Op == row.Delete {
		keyed := ch.RowWithKey(ch.Seen)
		step.Verb = driver.Delete
		step.Table = func(tx any) error { return table.Delete(t.ctx, tx, keyed) }
	} else {
		keyed := ch.RowWithKey(ch.Proposed)
		step.Verb = driver.Update
		step.Table = func(tx any) (err error) {
			returned, err = table.Update(t.ctx, tx, keyed)
			return err
		}
	}
	deliver := func(found bool) error { return then(returned, found) }
	t.queue = append(t.queue, queued{step: step, table: table, then: deliver})
}

// Flush sends what is queued.
func (t *Txn) Flush() error { return t.send(t.conn.Send) }

// Commit sends what is queued, and commits. The callbacks run only afterwards, so they cannot
// stop it. A second call does nothing.
func (t *Txn) Commit() error {
	if t.ended {
		return nil
	}
	t.ended = true
	return t.send(t.sendAndCommit)
}

func (t *Txn) sendAndCommit(ctx context.Context, steps ...*driver.Step) error {
	if err := t.conn.Commit(ctx, steps...); err != nil {
		return err
	}
	// If a commit is cancelled while it waits for a standby, it succeeds, and a failover may yet undo it.
	mayWaitForStandby := t.Traits.Standby != nil && t.commitsWrites
	if mayWaitForStandby && ctx.Err() != nil {
		return &driver.DoubtError{Err: ctx.Err()}
	}
	return nil
}

// RollBackTo drops what is queued, and undoes all that has been done since a savepoint.
func (t *Txn) RollBackTo(savepoint string) error {
	t.queue = nil
	t.inside.pathChecked = nil   // a check may have been among what was queued
	t.inside.inUsersRole = false // since nothing may be sent before the rollback
	t.Add(&driver.Step{RollbackTo: savepoint}, nil)
	err := t.Flush()
	t.inside.inUsersRole = true // as it was at the savepoint, perhaps
	return err
}

// Close rolls back what has not been committed.
func (t *Txn) Close() {
	t.ended = true
	t.conn.Close(t.ctx)
}

// send empties the queue through Conn.Send or Conn.Commit, and runs the callbacks.
func (t *Txn) send(send func(context.Context, ...*driver.Step) error) error {
	t.resumeOwnRole()
	queue := t.queue
	t.queue = nil // a callback may queue more
	steps := make([]*driver.Step, 0, len(queue))
	for _, q := range queue {
		if q.step != nil {
			steps = append(steps, q.step)
		}
	}
	sendErr := t.conceal(t.ctx, send(t.ctx, steps...))
	if failure.InDoubt(sendErr) {
		return sendErr
	}
	// The callbacks before a failed statement still run. One may find a conflict, which explains it.
	for _, q := range queue {
		if q.failed() {
			return nameTableAndColumn(sendErr, q.table)
		}
		if q.then == nil {
			continue
		}
		found := q.step != nil && q.step.Err == nil
		if err := q.then(found); err != nil {
			return err
		}
	}
	return sendErr
}

// ReadText returns one column of some rows of a table, as text.
func (t *Txn) ReadText(column int, refs ...row.Ref) ([][]byte, error) {
	gets := make([]*driver.Step, len(refs))
	for i, ref := range refs {
		gets[i] = t.textStep(ref)
	}
	return t.readText(column, gets)
}

func (t *Txn) textStep(ref row.Ref) *driver.Step {
	if ref.Table.Generated() {
		return t.getStep(ref, driver.Statement{}, new(reflect.Value))
	}
	return t.directStep(ref.Table, t.pastSnapshot(ref, driver.Statement{}), ref.Parts())
}

func (t *Txn) readText(column int, gets []*driver.Step) ([][]byte, error) {
	if err := t.Flush(); err != nil {
		return nil, err
	}
	texts, err := t.conn.ReadText(t.ctx, column, gets...)
	return texts, t.conceal(t.ctx, err)
}

// WriteDocument queues a write of one JSON column's text. It is for a table that is wired by hand,
// whose own update could only write the Go value. Current is the row, which must be locked.
func (t *Txn) WriteDocument(ref row.Ref, current reflect.Value, column int, document []byte) {
	spec := &ref.Table.Spec
	// The arguments are those of a generated update: the writable columns, the key and the version.
	values := make([]any, len(spec.Writes))
	values[slices.Index(spec.Writes, column)] = current.Field(column).Interface()
	args := slices.Concat(values, ref.Parts(), []any{ref.Table.Version(current)})
	how := driver.Statement{Verb: driver.Update, Assign: []int{column}, Documents: map[int][]byte{column: document}}
	t.Add(t.directStep(ref.Table, how, args), nil)
}

// directStep returns a step whose SQL is spelled from the catalog, for a table that is wired by hand.
func (t *Txn) directStep(table *row.Table, how driver.Statement, args []any) *driver.Step {
	how.Layout = table.Catalog.Direct
	return &driver.Step{Statement: how, Table: func(tx any) error { return table.Catalog.Send(t.ctx, tx, args...) }}
}

// TryUserCode runs the user's code in the transaction. If one of its statements has failed, that
// is returned as dbErr, whether or not the code passed it on. Any other error of the code is userErr.
func (t *Txn) TryUserCode(insertion *driver.Insertion, run func(tx any) error) (userErr, dbErr error) {
	t.Use(nil)
	if err := t.flushInUsersRole(); err != nil {
		return nil, err
	}
	dbErr = t.conn.RunUserCode(t.ctx, insertion, func(tx any) { userErr = run(tx) })
	if fault, _ := t.Dialect.Diagnose(userErr); fault != driver.Unrelated {
		dbErr = userErr
	}
	if dbErr != nil {
		return nil, t.Explain(t.ctx, dbErr)
	}
	return userErr, nil
}

// RunUserCode is TryUserCode for code whose own error ends the transaction.
func (t *Txn) RunUserCode(insertion *driver.Insertion, run func(tx any) error) error {
	userErr, dbErr := t.TryUserCode(insertion, run)
	if userErr != nil {
		return &failure.UserCodeError{Err: userErr}
	}
	return dbErr
}

// WithLockTimeout calls fn so that each of its locking reads waits at most for the given time.
func (t *Txn) WithLockTimeout(wait time.Duration, fn func() error) error {
	return t.Explain(t.ctx, t.conn.Lock(t.ctx, wait, fn))
}

// maxRelocks is how often Relock tries to lock a row that a plain read finds.
const maxRelocks = 5

// Relock looks again for a row that a locking read did not find, since on PostgreSQL that does not
// prove it absent. A read that waited while the row was deleted and inserted again finds neither
// of the two, and a policy may let a row be read but not locked.
func (t *Txn) Relock(ref row.Ref, how driver.Statement) (reflect.Value, error) {
	for range maxRelocks {
		visible, err := t.Get(t.ctx, ref, driver.Statement{})
		if err != nil || !visible.IsValid() {
			return visible, err
		}
		locked, err := t.Get(t.ctx, ref, how)
		if err != nil || locked.IsValid() {
			return locked, err
		}
	}
	location, err := t.Location(t.ctx, ref.Table.Spec.Schema, ref.Table.Spec.Name)
	if err != nil {
		return reflect.Value{}, err
	}
	if !location.RowSecurityApplies { // the row comes and goes, or only the caller's snapshot still has it
		return reflect.Value{}, nil
	}
	// It is invalid too, since a work that only reads the row can never succeed under such policies.
	kind := errors.Join(failure.ErrForbidden, failure.ErrInvalid)
	return reflect.Value{}, failure.New(kind, "row security lets %s be read, but not locked or written: "+
		"give the role an UPDATE policy for it, which is needed even where a unit of work only reads the row", ref)
}
