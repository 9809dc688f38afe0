package occ

import (
	"context"
	"reflect"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// Rows is one table's part in a [Work].
type Rows[Row, Key, DBTX any] struct {
	table *Table[Row, Key, DBTX]
	work  *Work
}

// In returns the table's part in a work.
func (t *Table[Row, Key, DBTX]) In(w *Work) Rows[Row, Key, DBTX] {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case t.db.shared != w.call.db.shared:
		w.fail(failure.Invalid("table %s belongs to another DB than this Work", t.def.Name))
	case t.db.joined:
		w.fail(failure.Invalid("a Work joins a transaction as a whole: call WithTx on the DB, and not on table %s", t.def.Name))
	default:
		w.fail(w.call.session.RequireTenant(t.def))
	}
	return Rows[Row, Key, DBTX]{t, w}
}

// Get returns a row, and the same one each time. Whatever the decision changes in it
// is written. If it changes nothing, the commit still checks that nobody else has.
//
// After [ErrNotFound], the commit checks that the row is still absent, but cannot
// lock it. To rely on what does not exist, guard it by a parent: see [Rows.Touch].
func (r Rows[Row, Key, DBTX]) Get(ctx context.Context, key Key) (*Row, error) {
	return r.one(ctx, row.Read, key)
}

func (r Rows[Row, Key, DBTX]) one(ctx context.Context, op row.Op, key Key) (*Row, error) {
	ref := r.table.def.Ref(key)
	found, err := r.work.mention(ctx, op, ref)
	if err != nil {
		return nil, err
	}
	if !found[0].IsValid() {
		return nil, ref.NotFound()
	}
	return pointer[Row](found[0]), nil
}

// GetMany is Get for many keys, in few round trips. The rows are in the keys' order, and
// nil where there is none.
func (r Rows[Row, Key, DBTX]) GetMany(ctx context.Context, keys []Key) ([]*Row, error) {
	refs := make([]row.Ref, len(keys))
	for i, key := range keys {
		refs[i] = r.table.def.Ref(key)
	}
	found, err := r.work.mention(ctx, row.Read, refs...)
	if err != nil {
		return nil, err
	}
	rows := make([]*Row, len(found))
	for i := range found {
		rows[i] = pointer[Row](found[i])
	}
	return rows, nil
}

// DependsOn is the option [DependsOn] for a row that this work has read. What it names
// adds up over several calls.
func (r Rows[Row, Key, DBTX]) DependsOn(got *Row, columns ...string) {
	w := r.work
	parts, err := r.table.def.Dependencies(columns)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
	it := w.byPointer[got]
	if it == nil {
		w.fail(failure.Invalid("DependsOn takes a row of %s that this Work has got", r.table.def.Name))
	}
	if w.err == nil {
		it.Depends = append(parts, it.Depends...)
	}
}

// Touch is like Get, but raises the row's version even if nothing in it changes.
// If all who add or remove a parent's children touch it, or have a [Guarded] rule
// that does, then a work that gets the parent before it lists them can rely on the list.
func (r Rows[Row, Key, DBTX]) Touch(ctx context.Context, key Key) (*Row, error) {
	return r.one(ctx, row.Touch, key)
}

// Delete deletes a row, if at the commit it is still as the work first read it.
func (r Rows[Row, Key, DBTX]) Delete(ctx context.Context, key Key) error {
	if r.table.def.Delete == nil {
		return cannotDelete(r.table.def)
	}
	_, err := r.one(ctx, row.Delete, key)
	return err
}

// Insert has create run in the commit, as in [Table.Insert]. The row that it returns
// is zero until create has run, in time for a later [Exec]. A replay leaves it zero, and has
// its key in [WorkResult.Rows].
func (r Rows[Row, Key, DBTX]) Insert(create func(ctx context.Context, tx DBTX) (Key, error)) *Row {
	made := new(Row)
	result := reflect.ValueOf(made).Elem()
	ch := r.table.insertion(create)
	ch.Inserted = result.Set
	r.work.mu.Lock()
	defer r.work.mu.Unlock()
	r.work.add(ch, result)
	return made
}

// Exec has the service's own queries run in the work's commit: to add a row to an
// outbox, say. DBTX is sqlc's interface. Run is called again if the transaction has to
// be, so it should do nothing but use tx. Rules see what it does to the work's rows, but
// judge no other row that it writes.
func Exec[DBTX any](w *Work, run func(ctx context.Context, tx DBTX) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.add(row.Change{Op: row.Exec, Run: func(ctx context.Context, handle any) (row.Output, error) {
		tx, fits := handle.(DBTX)
		if !fits {
			return row.Output{}, failure.Invalid("the function of Exec takes a %s, where it should take sqlc's DBTX", reflect.TypeFor[DBTX]())
		}
		return row.Output{}, run(ctx, tx)
	}}, reflect.Value{})
}
