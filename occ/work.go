package occ

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/occkit/occkit/occ/driver"
)

// maxWorkRows is the most rows and statements that one Work may hold.
const maxWorkRows = 10_000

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
	place int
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
// commit, the rows that it wrote hold what was stored. A work may have 10,000 rows
// and statements.
func (db *DB) Work(ctx context.Context, decide func(ctx context.Context, w *Work) error, options ...Option) (WorkResult, error) {
	c := &call{db: db, op: OpWork}
	err := c.run(ctx, options, func(c *call, ctx context.Context) error { return c.work(ctx, decide) })
	return WorkResult{c.attempts, err == nil && c.replayed}, err
}

func (c *call) work(ctx context.Context, decide func(context.Context, *Work) error) error {
	return c.retry(ctx, func(ctx context.Context, lost *stale) error {
		if err := c.checkKey(ctx); err != nil {
			return err
		}
		var changed []string
		if lost != nil {
			for _, name := range lost.table.changedBetween(lost.seen, lost.current) {
				changed = append(changed, lost.table.name+"."+name)
			}
		}
		w := &Work{call: c, rows: map[rowID]*item{}}
		d, refusal := c.think(ctx, changed, func(ctx context.Context) error { return decide(ctx, w) })
		err := w.finish(ctx, d, refusal)
		if lost := c.lost(err); lost != nil {
			c.contested = []Ref{lost.Ref}
			for _, it := range w.items {
				if it.seen.IsValid() {
					c.contested = append(c.contested, it.Ref)
				}
			}
		}
		return err
	})
}

// finish ends an attempt whose decision has returned.
func (w *Work) finish(ctx context.Context, d *decision, refusal error) error {
	w.mu.Lock()
	failed := w.err
	w.err = invalid("a Work cannot be used once its decision has returned, nor from inside its commit")
	w.mu.Unlock()
	if failed != nil {
		return failed
	}
	if refusal != nil {
		return cmp.Or(w.verify(ctx, d), refusal)
	}

	slices.SortFunc(w.items, func(a, b *item) int { return a.place - b.place })
	changes, writes := make([]change, len(w.items)), false
	for i, it := range w.items {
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
	err := m.settle(ctx, m.send(ctx))
	for i, it := range w.items {
		if stored := m.last.changes[i].stored; err == nil && stored.IsValid() {
			it.result.Set(stored)
		} else if it.op == OpInsert {
			it.result.SetZero()
		}
	}
	if faultOf(err) == driver.Duplicate { // perhaps with a row that it read as absent
		return cmp.Or(w.verify(ctx, d), err)
	}
	return err
}

// verify checks that the rows were current together: each is still as it was read.
func (w *Work) verify(ctx context.Context, d *decision) error {
	for _, it := range w.items {
		if it.run != nil {
			continue
		}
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
func (w *Work) add(ch change) *item {
	switch {
	case w.err != nil:
	case len(w.items) == maxWorkRows:
		w.err = invalid("one Work holds at most %d rows and statements: split it", maxWorkRows)
	default:
		w.clock++
		w.items = append(w.items, &item{ch, w.clock})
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
	it := w.add(change{Ref: ref, op: opRead})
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
