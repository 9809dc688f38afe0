package occ

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/validity"
)

// maxWorkRows is the most rows and statements that one Work may hold.
const maxWorkRows = 10_000

// A Work collects what one decision reads and writes, in any tables of its DB.
// Reach them with [Table.In]. It is safe for concurrent use until the decision returns.
type Work struct {
	call *call
	lost *loss // of the attempt before, or nil

	mu    sync.Mutex
	items []*item
	// Rows are known by each key that has found them, and by the one that they are stored
	// with. The two are apart: a key as it is given may spell another row's.
	asked  map[row.ID]*lookup
	stored map[row.ID]*item
	clock  int
	// err is the first failure. It ends the attempt even if the decision ignores it.
	err error
}

// An item is a change, with its place in the order of writing.
type item struct {
	row.Change
	place  int
	result reflect.Value // the row that the user has been given, or none
}

// A lookup is the read of one key, which others who ask for it wait for.
type lookup struct {
	done chan struct{}
	item *item // nil if the work has failed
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
	err := c.run(ctx, options, func(ctx context.Context) error { return c.work(ctx, decide) })
	return WorkResult{c.attempts, err == nil && c.result.replayed}, err
}

func (c *call) work(ctx context.Context, decide func(context.Context, *Work) error) error {
	return c.retry(ctx, func(ctx context.Context, lost *loss) error {
		if err := c.checkKey(ctx); err != nil {
			return err
		}
		var changed []string
		if lost != nil {
			l := lost.rows[0]
			for _, name := range l.Table.Names(l.Table.Diff(l.Seen, l.Current)) {
				changed = append(changed, l.Table.Name+"."+name)
			}
		}
		w := &Work{call: c, lost: lost, asked: map[row.ID]*lookup{}, stored: map[row.ID]*item{}}
		d, refusal := c.think(ctx, lost, changed, func(ctx context.Context) error { return decide(ctx, w) })
		err := w.finish(ctx, d, refusal)
		if lost := c.lost(err); lost != nil {
			lost.read = w.changes()
		}
		return err
	})
}

func (w *Work) changes() []row.Change {
	changes := make([]row.Change, len(w.items))
	for i, it := range w.items {
		changes[i] = it.Change
	}
	return changes
}

// finish ends an attempt whose decision has returned.
func (w *Work) finish(ctx context.Context, d *decision, refusal error) error {
	w.mu.Lock()
	c, failed := w.call, w.err
	w.err = failure.Invalid("a Work cannot be used once its decision has returned, nor from inside its commit")
	w.mu.Unlock()
	if failed != nil {
		return failed
	}
	if refusal != nil {
		return cmp.Or(w.verify(ctx), refusal)
	}

	if err := d.replaced.markWork(w); err != nil {
		return err
	}
	slices.SortFunc(w.items, func(a, b *item) int { return a.place - b.place })
	acts := false
	for _, it := range w.items {
		if it.Run != nil {
			it.Run = c.withReason(d, it.Run)
		} else if err := it.Compare(); err != nil {
			return err
		}
		acts = acts || it.Op != row.Read
	}
	if !acts && c.request == nil {
		return w.verify(ctx)
	}
	u, err := c.unit(ctx, d, w.changes()...)
	if err != nil {
		return err
	}
	results, err := c.conclude(ctx, u, commit.Commit(ctx, c.session, u))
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

// withReason lets the user's code in a commit still give a reason, on the context of its decision.
func (c *call) withReason(d *decision, run func(context.Context, any) (row.Output, error)) func(context.Context, any) (row.Output, error) {
	return func(ctx context.Context, tx any) (row.Output, error) {
		output, err := run(ctx, tx)
		output.Reason = c.author(ctx, d).Reason
		return output, err
	}
}

// verify checks that the rows were current together: each is still as it was read.
func (w *Work) verify(ctx context.Context) error {
	read := slices.DeleteFunc(w.changes(), func(ch row.Change) bool { return ch.Run != nil })
	refs := make([]row.Ref, len(read))
	for i, ch := range read {
		refs[i] = ch.Ref
	}
	if len(refs) == 0 {
		return nil
	}
	now, err := w.call.session.GetAll(ctx, refs)
	if err != nil {
		return err
	}
	lost := &loss{call: w.call}
	for i, ch := range read {
		answer, err := validity.Check(ctx, &w.call.session, &ch, now[i])
		if err != nil {
			return err
		}
		if !answer.Valid() {
			lost.rows = append(lost.rows, commit.Conflict{Change: ch, Current: now[i]})
		}
	}
	if lost.rows == nil {
		return nil
	}
	return lost
}

// fail ends the work, unless it has ended. The caller holds the mutex, as for add.
func (w *Work) fail(err error) { w.err = cmp.Or(w.err, err) }

var errWorkSize = failure.Invalid("one Work holds at most %d rows and statements: split it", maxWorkRows)

// add makes a change part of the work.
func (w *Work) add(ch row.Change, result reflect.Value) *item {
	if len(w.items) == maxWorkRows {
		w.fail(errWorkSize)
	}
	if w.err != nil {
		return nil
	}
	w.clock++
	w.items = append(w.items, &item{ch, w.clock, result})
	return w.items[len(w.items)-1]
}

// mention reads the rows that the work has not, and marks them all for op. It returns no row
// for one that is absent.
func (w *Work) mention(ctx context.Context, op row.Op, refs ...row.Ref) ([]reflect.Value, error) {
	lookups := w.load(ctx, refs)
	for _, l := range lookups {
		<-l.done
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return nil, w.err
	}
	rows := make([]reflect.Value, len(refs))
	for i, l := range lookups {
		if it := l.item; it.Seen.IsValid() && it.Op != row.Delete {
			if w.clock++; op != row.Read {
				it.Op, it.Touches = op, op == row.Touch
			}
			it.place, rows[i] = w.clock, it.Proposed
		}
	}
	return rows, nil
}

// load returns the lookup of each key. Those that are new it makes together, without the
// mutex, so that goroutines read side by side.
func (w *Work) load(ctx context.Context, refs []row.Ref) (lookups []*lookup) {
	var (
		mine    []*lookup
		changes []row.Change
	)
	w.mu.Lock()
	for _, ref := range refs {
		if w.asked[ref.ID] == nil && len(w.items)+len(mine) >= maxWorkRows {
			w.fail(errWorkSize)
		}
		if w.err != nil {
			break
		}
		if w.asked[ref.ID] == nil {
			w.asked[ref.ID] = &lookup{done: make(chan struct{})}
			mine, changes = append(mine, w.asked[ref.ID]), append(changes, row.Change{Ref: ref, Op: row.Read})
		}
		lookups = append(lookups, w.asked[ref.ID])
	}
	err := w.err
	w.mu.Unlock()
	if mine == nil {
		return lookups
	}
	defer func() {
		for _, l := range mine {
			close(l.done)
		}
	}()
	if err == nil {
		err = w.call.readMany(ctx, changes)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
	for i, ch := range changes {
		if mine[i].item = w.stored[ch.ID]; mine[i].item == nil || !ch.Seen.IsValid() {
			w.lost.noteOn(&ch)
			ch.Proposed = ch.Table.Clone(ch.Seen)
			if mine[i].item = w.add(ch, ch.Proposed); ch.Seen.IsValid() {
				w.stored[ch.ID] = mine[i].item
			}
		}
	}
	return lookups
}
