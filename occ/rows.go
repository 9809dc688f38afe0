package occ

import (
	"context"
	"reflect"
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
	case w.err != nil:
	case t.db.shared != w.call.db.shared:
		w.err = invalid("table %s belongs to another DB than this Work", t.def.name)
	case t.db.joined:
		w.err = invalid("a Work joins a transaction as a whole: call WithTx on the DB, and not on table %s", t.def.name)
	}
	return Rows[Row, Key, DBTX]{t, w}
}

// Get returns a row, and the same one each time. Whatever the decision changes in it
// is written. If it changes nothing, the commit still checks that nobody else has.
//
// After [ErrNotFound], the commit checks that the row is still absent, but cannot
// lock it. To rely on what does not exist, guard it by a parent: see [Rows.Touch].
func (r Rows[Row, Key, DBTX]) Get(ctx context.Context, key Key) (*Row, error) {
	row, err := r.work.mention(ctx, r.table.Ref(key), opRead)
	return pointer[Row](row), err
}

// Touch is like Get, but raises the row's version even if nothing in it changes.
// If all who add or remove a parent's children touch it, or have a [Guarded] rule
// that does, then a work that gets the parent before it lists them can rely on the list.
func (r Rows[Row, Key, DBTX]) Touch(ctx context.Context, key Key) (*Row, error) {
	row, err := r.work.mention(ctx, r.table.Ref(key), OpTouch)
	return pointer[Row](row), err
}

// Delete deletes a row, if at the commit it is still as the work first read it.
func (r Rows[Row, Key, DBTX]) Delete(ctx context.Context, key Key) error {
	if r.table.def.remove == nil {
		return r.table.def.cannotDelete()
	}
	_, err := r.work.mention(ctx, r.table.Ref(key), OpDelete)
	return err
}

// Insert has create run in the commit, as in [Table.Insert]. The row that it returns
// is zero until create has run, in time for a later [Exec]. A replay leaves it zero.
func (r Rows[Row, Key, DBTX]) Insert(create func(ctx context.Context, tx DBTX) (Key, error)) *Row {
	row, ch := new(Row), r.table.insertion(create)
	ch.result = reflect.ValueOf(row).Elem()
	r.work.mu.Lock()
	defer r.work.mu.Unlock()
	r.work.add(ch)
	return row
}

// Exec has the service's own queries run in the work's commit: to add a row to an
// outbox, say. DBTX is sqlc's interface. Run is called again if the transaction has to
// be, so it should do nothing but use tx. Rules do not see what it writes.
func Exec[DBTX any](w *Work, run func(ctx context.Context, tx DBTX) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.add(change{op: opExec, run: func(ctx context.Context, handle any) (any, error) {
		tx, fits := handle.(DBTX)
		if !fits {
			return nil, invalid("the function of Exec takes a %s, where it should take sqlc's DBTX", reflect.TypeFor[DBTX]())
		}
		return nil, run(ctx, tx)
	}})
}
