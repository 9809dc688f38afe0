package occ

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/occkit/occkit/occ/driver"
)

// MaxWorkRows is the most rows and statements that one [Work] may hold.
const MaxWorkRows = 10_000

// A Work collects what one decision reads and writes, in any tables of its DB.
// Reach them with [Table.In]. It is safe for concurrent use until the decision returns.
type Work struct {
	call *call

	mu    sync.Mutex
	items []*item
	rows  map[rowID]*item
	clock int
	// err is the first failure. It ends the attempt even if the decision ignores it.
	err error
}

// An item is a change, with its place in the order of writing.
type item struct {
	change
	place  int
	result reflect.Value // the user's row, to fill in after the commit
}

// A WorkResult is a committed [DB.Work].
type WorkResult struct {
	Attempts int  // as in [Result]
	Replayed bool // as in [Result]
}

// Work is [Table.Update] for any number of rows. Decide reads and changes them
// through w, with no transaction open. Its writes then commit together, if no row
// that it read has changed, and otherwise it runs again.
//
// An error from decide ends the call, unless the rows that it rests on have changed
// meanwhile: then they may never have been current together, and it is a conflict.
//
// Rows are written in the order in which decide last mentioned them. After the
// commit, the rows that it wrote hold what was stored.
func (db *DB) Work(ctx context.Context, decide func(ctx context.Context, w *Work) error, options ...Option) (WorkResult, error) {
	c := &call{db: db, op: OpWork}
	err := c.run(ctx, options, func(c *call, ctx context.Context) error { return c.work(ctx, decide) })
	return WorkResult{c.attempts, err == nil && c.replayed}, err
}

func (c *call) work(ctx context.Context, decide func(context.Context, *Work) error) error {
	var changed []string
	for {
		if err := c.checkKey(ctx); err != nil {
			return err
		}
		w := &Work{call: c, rows: map[rowID]*item{}}
		err := c.attempt(ctx, func(ctx context.Context) error {
			d, refusal := c.think(ctx, changed, func(ctx context.Context) error { return decide(ctx, w) })
			return w.finish(ctx, d, refusal)
		})
		lost := c.lost(err)
		if lost == nil {
			return err
		}
		if c.attempts == c.maxAttempts {
			return c.giveUp(ctx, lost)
		}
		changed = nil
		for _, name := range lost.table.changedBetween(lost.seen, lost.current) {
			changed = append(changed, lost.table.name+"."+name)
		}
		refs := []Ref{lost.Ref}
		for _, it := range w.items {
			if it.seen.IsValid() {
				refs = append(refs, it.Ref)
			}
		}
		if err := c.stepBack(ctx, refs...); err != nil {
			return err
		}
	}
}

// finish ends an attempt whose decision has returned.
func (w *Work) finish(ctx context.Context, d *decision, refusal error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	failed := w.err
	if w.err = invalid("this Work's decision has returned"); failed != nil {
		return failed
	}
	if refusal != nil {
		return cmp.Or(w.verify(ctx, d), refusal)
	}

	items := slices.SortedFunc(slices.Values(w.items), func(a, b *item) int { return a.place - b.place })
	changes, writes := make([]change, len(items)), false
	for i, it := range items {
		if it.run == nil {
			if err := it.compare(); err != nil {
				return err
			}
		}
		changes[i], writes = it.change, writes || it.op != opRead
	}
	if !writes && w.call.receipt == nil {
		return w.verify(ctx, d)
	}
	m := w.call.newCommit(d, changes)
	if err := m.settle(ctx, m.send(ctx)); err != nil {
		return err
	}
	for i, it := range items {
		if stored := m.last.changes[i].stored; stored.IsValid() {
			it.result.Set(stored)
		}
	}
	return nil
}

// verify checks that the rows were current together. They were when the last was
// read, if all the others are still as they were.
func (w *Work) verify(ctx context.Context, d *decision) error {
	read := slices.DeleteFunc(slices.Clone(w.items), func(it *item) bool { return it.run != nil })
	for _, it := range read[:max(len(read)-1, 0)] {
		now, err := w.call.db.fetch(ctx, it.Ref, driver.Statement{})
		if err != nil {
			return err
		}
		if !it.table.unmoved(it.seen, now) {
			return &stale{change: it.change, call: w.call, decision: d, current: now}
		}
	}
	return nil
}

// add makes a change part of the work. The caller holds the mutex.
func (w *Work) add(ch change, result reflect.Value) *item {
	switch {
	case w.err != nil:
	case len(w.items) == MaxWorkRows:
		w.err = invalid("one Work holds at most %d rows and statements: split it", MaxWorkRows)
	case ch.table != nil && w.call.db.table(ch.table.name) != ch.table:
		w.err = invalid("table %s belongs to another DB than this Work", ch.table.name)
	default:
		w.clock++
		w.items = append(w.items, &item{ch, w.clock, result})
		return w.items[len(w.items)-1]
	}
	return nil
}

// mention reads a row, unless the work has, and marks it for op.
func (w *Work) mention(ctx context.Context, ref Ref, op Op) (reflect.Value, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	it := w.rows[ref.id()]
	if it == nil && w.err == nil {
		it = w.load(ctx, ref)
	}
	if w.err != nil {
		return reflect.Value{}, w.err
	}
	if !it.seen.IsValid() || it.op == OpDelete {
		return reflect.Value{}, ref.notFound()
	}
	if w.clock++; op != opRead {
		it.op = op
	}
	it.place = w.clock
	return it.proposed, nil
}

func (w *Work) load(ctx context.Context, ref Ref) *item {
	it := w.add(change{Ref: ref, op: opRead}, reflect.Value{})
	if it == nil {
		return nil
	}
	var row reflect.Value
	if row, w.err = w.call.read(ctx, ref); row.IsValid() {
		it.Ref, it.seen, it.proposed, it.result = ref.table.refOf(row), ref.table.clone(row), row, row
	}
	if known := w.rows[it.id()]; known != nil { // under another spelling of its key
		w.items, it = w.items[:len(w.items)-1], known
	}
	w.rows[ref.id()], w.rows[it.id()] = it, it
	return it
}

// Rows is one table's part in a [Work].
type Rows[Row, Key, DBTX any] struct {
	table *Table[Row, Key, DBTX]
	work  *Work
}

// In returns the table's part in a work.
func (t *Table[Row, Key, DBTX]) In(w *Work) Rows[Row, Key, DBTX] { return Rows[Row, Key, DBTX]{t, w} }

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
// is zero until then, and is not filled in on a replay.
func (r Rows[Row, Key, DBTX]) Insert(create func(ctx context.Context, tx DBTX) (Key, error)) *Row {
	row := new(Row)
	r.work.mu.Lock()
	defer r.work.mu.Unlock()
	r.work.add(r.table.insertion(create), reflect.ValueOf(row).Elem())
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
	}}, reflect.Value{})
}
