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
)

// A Txn is one piece of work. Its statements are queued, and go together on Flush or
// Commit. Then what was queued with them is called, in order, up to the first error.
// Its Session runs statements inside it at once.
type Txn struct {
	Session
	ctx    context.Context
	conn   driver.Conn
	queue  []queued
	writes bool // and its Commit is the database's
	ended  bool
	// pathChecked holds the tables for which Use has queued its check.
	pathChecked map[string]bool
	// inUsersRole says that the role may be that of the user's queries, and not occ's own.
	inUsersRole bool
}

type queued struct {
	step  *driver.Step // nil for a call alone
	table *row.Table
	then  func(found bool) error
}

// Then queues a call.
func (t *Txn) Then(fn func() error) {
	t.queue = append(t.queue, queued{then: func(bool) error { return fn() }})
}

// Add queues a step. Then may be nil.
func (t *Txn) Add(step *driver.Step, then func(found bool) error) {
	t.queue = append(t.queue, queued{step: step, then: then})
}

// Store queues one query on the occ_ tables.
func (t *Txn) Store(query func(driver.Store) error, then func(found bool) error) {
	t.Add(&driver.Step{Store: query}, then)
}

func (t *Txn) get(ref row.Ref, how driver.Statement, into *reflect.Value) *driver.Step {
	how.Layout = ref.Table.Catalog.Layout
	return &driver.Step{Statement: how, Table: func(tx any) (err error) {
		*into, err = ref.Table.Get(t.ctx, tx, ref.Key)
		return err
	}}
}

// Read queues a get. A row that is not there, or is another tenant's, is no row.
func (t *Txn) Read(ref row.Ref, how driver.Statement, into *reflect.Value) {
	t.Use(ref.Table)
	var got reflect.Value
	reader := t.Caller
	t.queue = append(t.queue, queued{t.get(ref, how, &got), ref.Table, func(found bool) error {
		*into = got
		if !found || !reader.Sees(ref.Table, got) {
			*into = reflect.Value{}
		}
		return nil
	}})
}

// Write queues the versioned update or delete of a change. Then gets what an update's
// query returned.
func (t *Txn) Write(ch *row.Change, how driver.Statement, then func(returned reflect.Value, found bool) error) {
	var returned reflect.Value
	table := ch.Table
	t.Use(table)
	how.Layout, how.Verb, how.Assign = table.Catalog.Layout, driver.Update, ch.Columns
	step := &driver.Step{Statement: how}
	if ch.Op == row.Delete {
		keyed := ch.RowWithKey(ch.Seen)
		step.Verb, step.Table = driver.Delete, func(tx any) error { return table.Delete(t.ctx, tx, keyed) }
	} else {
		keyed := ch.RowWithKey(ch.Proposed)
		step.Table = func(tx any) (err error) {
			returned, err = table.Update(t.ctx, tx, keyed)
			return err
		}
	}
	t.queue = append(t.queue, queued{step, table, func(found bool) error { return then(returned, found) }})
}

// Flush sends what is queued.
func (t *Txn) Flush() error { return t.send(t.conn.Send) }

// Commit is Flush, and ends the work. The calls that are queued come too late to stop it.
// A second call does nothing.
func (t *Txn) Commit() error {
	if t.ended {
		return nil
	}
	t.ended = true
	return t.send(func(ctx context.Context, steps ...*driver.Step) error {
		err := t.conn.Commit(ctx, steps...)
		if err == nil && t.Traits.Standby != nil && t.writes && ctx.Err() != nil { // which may have ended the wait for the standby
			return &driver.DoubtError{Err: ctx.Err()}
		}
		return err
	})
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

func (t *Txn) send(send func(context.Context, ...*driver.Step) error) error {
	t.resumeOwnRole()
	queue, steps := t.queue, make([]*driver.Step, 0, len(t.queue))
	t.queue = nil
	for _, q := range queue {
		if q.step != nil {
			steps = append(steps, q.step)
		}
	}
	failed := t.conceal(t.ctx, send(t.ctx, steps...))
	if failure.InDoubt(failed) {
		return failed
	}
	for _, q := range queue {
		switch s := q.step; {
		case s != nil && (!s.Ran || s.Err != nil && !errors.Is(s.Err, sql.ErrNoRows)):
			return locate(failed, q.table)
		case q.then != nil:
			if err := q.then(s != nil && s.Err == nil); err != nil {
				return err
			}
		}
	}
	return failed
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
		return t.get(ref, driver.Statement{}, new(reflect.Value))
	}
	return t.direct(ref.Table, driver.Statement{}, ref.Parts())
}

func (t *Txn) readText(column int, gets []*driver.Step) ([][]byte, error) {
	if err := t.Flush(); err != nil {
		return nil, err
	}
	texts, err := t.conn.ReadText(t.ctx, column, gets...)
	return texts, t.conceal(t.ctx, err)
}

// WriteDocument queues a write of one document, past the update of a table that is wired by hand.
// Current is the row, which must be locked.
func (t *Txn) WriteDocument(ref row.Ref, current reflect.Value, column int, document []byte) {
	spec := &ref.Table.Spec
	args := make([]any, len(spec.Writes))
	args[slices.Index(spec.Writes, column)] = current.Field(column).Interface()
	how := driver.Statement{Verb: driver.Update, Assign: []int{column}, Documents: map[int][]byte{column: document}}
	t.Add(t.direct(ref.Table, how, slices.Concat(args, ref.Parts(), []any{ref.Table.Version(current)})), nil)
}

func (t *Txn) direct(table *row.Table, how driver.Statement, args []any) *driver.Step {
	how.Layout = table.Catalog.Direct
	return &driver.Step{Statement: how, Table: func(tx any) error { return table.Catalog.Send(t.ctx, tx, args...) }}
}

// TryUserCode runs the user's code in the transaction. It tells an error of that code's own
// from a failure of the database, whether or not the code passed that on.
func (t *Txn) TryUserCode(insertion *driver.Insertion, run func(tx any) error) (own, failed error) {
	t.Use(nil)
	if err := t.flushInUsersRole(); err != nil {
		return nil, err
	}
	failed = t.conn.RunUserCode(t.ctx, insertion, func(tx any) { own = run(tx) })
	if fault, _ := t.Dialect.Diagnose(own); fault != driver.Unrelated {
		failed = own
	}
	if failed != nil {
		return nil, t.Explain(t.ctx, failed)
	}
	return own, nil
}

// RunUserCode is Lend for code whose own error ends the work.
func (t *Txn) RunUserCode(insertion *driver.Insertion, run func(tx any) error) error {
	own, failed := t.TryUserCode(insertion, run)
	if own != nil {
		return &failure.UserCodeError{Err: own}
	}
	return failed
}

// WithLockTimeout calls fn so that each of its locking reads waits at most for the given time.
func (t *Txn) WithLockTimeout(wait time.Duration, fn func() error) error {
	return t.Explain(t.ctx, t.conn.Lock(t.ctx, wait, fn))
}

// Relock looks again for a row that a locking read did not find. On PostgreSQL, one that
// waited for a row to be deleted and inserted again finds neither, and a policy may let
// a row be read but not locked.
func (t *Txn) Relock(ref row.Ref, how driver.Statement) (found reflect.Value, err error) {
	for range 5 {
		if found, err = t.Get(t.ctx, ref, driver.Statement{}); err != nil || !found.IsValid() {
			return found, err
		}
		if found, err = t.Get(t.ctx, ref, how); err != nil || found.IsValid() {
			return found, err
		}
	}
	if place, err := t.Location(t.ctx, ref.Table.Spec.Schema, ref.Table.Spec.Name); err != nil || !place.RowSecurityApplies {
		return found, err // it comes and goes, or only a caller's snapshot still has it
	}
	return found, failure.Invalid("row security lets %s be read, but not locked or written: "+
		"give the role an UPDATE policy for it, which a row that a work only reads needs too", ref)
}
