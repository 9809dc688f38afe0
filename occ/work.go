package occ

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/occkit/occkit/occ/internal/action"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/locking"
	"github.com/occkit/occkit/occ/internal/row"
)

// maxWorkRows is the most rows and statements that one Work may hold.
const maxWorkRows = 10_000

var (
	errWorkSize = failure.Invalid("one Work holds at most %d rows and statements: split it", maxWorkRows)
	errWorkOver = failure.Invalid("a Work cannot be used once its decision has returned, nor from inside its commit")
)

// A Work is a unit of work: it collects what one decision reads and writes, in any tables of its
// DB. Reach them with [Table.In]. It is safe for concurrent use until the decision returns.
type Work struct {
	call *call
	// previous is the conflict of the attempt before, or nil.
	previous *conflict
	// visible, if it is not nil, hides rows from the decision.
	visible action.Visible
	// locks is nil unless the call has Lock.
	locks *locking.Set

	mu    sync.Mutex
	items []*item
	// Rows are known by each key that has found them, and by the one that they are stored
	// with. The two are apart: a key as it is given may spell another row's.
	byGivenKey  map[row.ID]*lookup
	byStoredKey map[row.ID]*item
	// byPointer knows them by the pointer that the decision was given.
	byPointer map[any]*item
	// mentions counts the times that the decision has asked for a row or added a statement.
	mentions int
	// err is the first failure. It ends the attempt even if the decision ignores it.
	err error
}

// An item is one change of a work.
type item struct {
	row.Change
	// lastMention gives its place in the order of writing.
	lastMention int
	// result is the row that the decision has been given, or none.
	result reflect.Value
}

// A lookup is the read of one key, which others who ask for it wait for.
type lookup struct {
	done chan struct{}
	item *item // nil if the work has failed, or the row is hidden from it
}

// Work runs a unit of work: it is [Table.Update] for any number of rows. Decide reads and changes them
// through w, with no transaction open. Its writes then commit together, if no row
// that it read has changed, and otherwise it runs again.
//
// An error from decide ends the call, unless the rows that it rests on have changed
// meanwhile: then they may never have been current together, and it is a conflict.
//
// Rows are written in the order in which decide last mentioned them. After the
// commit, the rows that it wrote hold what was stored. A work may have 10,000 rows
// and statements. With [Lock], each row is locked as decide gets it.
func (db *DB) Work(ctx context.Context, decide func(ctx context.Context, w *Work) error, options ...Option) (WorkResult, error) {
	c := db.workCall()
	err := c.run(ctx, options, func(ctx context.Context) error { return c.work(ctx, decide) })
	return c.workResult(err)
}

func (db *DB) workCall() *call { return &call{db: db, op: OpWork, decidesFirst: true} }

// work is the life of a unit of work: decide and commit, and after a conflict, take turns and start again.
func (c *call) work(ctx context.Context, decide func(context.Context, *Work) error) error {
	return c.retry(ctx, func(ctx context.Context, previous *conflict) error {
		w := &Work{
			call:        c,
			previous:    previous,
			visible:     action.VisibleFrom(ctx),
			byGivenKey:  map[row.ID]*lookup{},
			byStoredKey: map[row.ID]*item{},
			byPointer:   map[any]*item{},
		}
		return w.attempt(ctx, decide)
	})
}

// attempt runs the decision once, and commits what it has done.
func (w *Work) attempt(ctx context.Context, decide func(context.Context, *Work) error) error {
	c := w.call
	if err := c.request.Check(ctx, c.session); err != nil {
		return err
	}
	if c.locking {
		var err error
		if w.locks, err = c.newLocks(ctx); err != nil {
			return err
		}
		defer w.locks.Release()
		if err := w.lockKnownRows(ctx); err != nil {
			return err
		}
	}
	d, refusal := c.decide(ctx, w.previous, w.previous.changedColumns(), func(ctx context.Context) error { return decide(ctx, w) })
	err := w.finish(ctx, d, refusal)
	if lost := c.conflictIn(err); lost != nil {
		lost.read = w.changes()
	}
	return err
}

// finish acts on a decision that has returned, with a refusal or with nil.
func (w *Work) finish(ctx context.Context, d *decision, refusal error) error {
	if err := w.close(); err != nil {
		return err
	}
	if refusal == nil {
		return w.commit(ctx, d)
	}
	// The rows were read one after another. A refusal stands only if they were all current at one time.
	if err := w.verify(ctx); err != nil {
		return err
	}
	return refusal
}

// close ends the decision's use of the work, and returns its first failure. What follows runs
// under the work's locks, if it has any.
func (w *Work) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.locks != nil {
		w.call.session = w.locks.Hold(w.call.session)
	}
	failed := w.err
	w.err = errWorkOver
	return failed
}

func (w *Work) changes() []row.Change {
	changes := make([]row.Change, len(w.items))
	for i, it := range w.items {
		changes[i] = it.Change
	}
	return changes
}

// verify checks that the rows which the decision has read were current together.
func (w *Work) verify(ctx context.Context) error {
	read := slices.DeleteFunc(w.changes(), func(ch row.Change) bool { return ch.Run != nil })
	return w.call.verify(ctx, read)
}

// commit commits the work of a decision that has returned nil.
func (w *Work) commit(ctx context.Context, d *decision) error {
	c := w.call
	if err := w.findChanges(d); err != nil {
		return err
	}
	onlyReads := !slices.ContainsFunc(w.items, func(it *item) bool { return it.Op != row.Read })
	actionAsks := c.action != nil && d.asks.Load()
	isForPerson := actionAsks || c.approval != nil || c.action.isPreview()
	hasMoreToDo := c.request != nil || isForPerson
	if onlyReads && !hasMoreToDo {
		return w.verify(ctx)
	}

	if err := c.ready(); err != nil {
		return err
	}
	results, err := c.commit(ctx, d, w.changes()...)
	for i, it := range w.items {
		if err == nil && results[i].Stored.IsValid() {
			it.result.Set(results[i].Stored)
		} else if it.Op == row.Insert {
			it.result.SetZero()
		}
	}
	if errors.Is(err, ErrDuplicate) { // perhaps with a row that it read as absent
		return cmp.Or(w.verify(ctx), err)
	}
	return err
}

// findChanges finds out what the decision has changed in each row, and puts the items in the order
// of writing.
func (w *Work) findChanges(d *decision) error {
	if err := d.replaced.markWork(w); err != nil {
		return err
	}
	slices.SortFunc(w.items, func(a, b *item) int { return a.lastMention - b.lastMention })
	for _, it := range w.items {
		if it.Run != nil {
			it.Run = w.withReason(d, it.Run)
		} else if err := it.Compare(); err != nil {
			return err
		}
	}
	return nil
}

// withReason lets the user's code in the commit still give a reason, on the context of its decision.
func (w *Work) withReason(d *decision, run row.Code) row.Code {
	return func(ctx context.Context, tx any) (row.Output, error) {
		output, err := run(ctx, tx)
		output.Reason = w.call.author(ctx, d).Reason
		return output, err
	}
}

// fail ends the work, unless it has ended or err is nil. The caller holds the mutex.
func (w *Work) fail(err error) { w.err = cmp.Or(w.err, err) }

// add makes a change part of the work, unless that has failed. The caller holds the mutex.
func (w *Work) add(ch row.Change, result reflect.Value) *item {
	if len(w.items) == maxWorkRows {
		w.fail(errWorkSize)
	}
	if w.err != nil {
		return nil
	}
	w.mentions++
	it := &item{Change: ch, lastMention: w.mentions, result: result}
	w.items = append(w.items, it)
	return it
}
