package occ

import (
	"context"
	"reflect"

	"github.com/occkit/occkit/occ/internal/row"
)

// mention reads the rows that the work has not, and marks them all for op. It returns no row
// for one that is absent, or that the work has deleted.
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
		it := l.item
		if it == nil || !it.Seen.IsValid() || it.Op == row.Delete {
			continue
		}
		if op != row.Read {
			it.Op, it.Touches = op, op == row.Touch
		}
		w.mentions++
		it.lastMention = w.mentions
		rows[i] = it.Proposed
	}
	return rows, nil
}

// load returns the lookup of each key. Those that are new it reads together, without the mutex, so
// that the decision's goroutines read side by side.
func (w *Work) load(ctx context.Context, refs []row.Ref) []*lookup {
	lookups, started, changes, err := w.startLookups(refs)
	if len(started) == 0 {
		return lookups
	}
	defer func() {
		for _, l := range started {
			close(l.done)
		}
	}()
	if err == nil {
		err = w.read(ctx, changes)
	}
	hidden := w.findHidden(changes)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
	for i, ch := range changes {
		if !hidden[i] {
			started[i].item = w.itemFor(ch)
		}
	}
	return lookups
}

// read fills in the rows of some changes, under their locks or once it is the call's turn.
func (w *Work) read(ctx context.Context, changes []row.Change) error {
	if w.locks != nil {
		return w.readLocked(ctx, changes)
	}
	return w.call.turns.ReadMany(ctx, changes)
}

// findHidden returns the indexes of the rows that the decision is not to find. Those are no part of the
// work, so that no conflict on one can tell of it.
func (w *Work) findHidden(read []row.Change) map[int]bool {
	if w.visible == nil {
		return nil
	}
	hidden := map[int]bool{}
	for i, ch := range read {
		hidden[i] = ch.Seen.IsValid() && !w.visible(ch.Table.Name, ch.Table.Clone(ch.Seen).Interface())
	}
	return hidden
}

// startLookups returns the lookup of each key, and those of them that are new, with the change to
// read for each.
func (w *Work) startLookups(refs []row.Ref) (all, started []*lookup, changes []row.Change, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ref := range refs {
		l := w.byGivenKey[ref.ID]
		if l == nil && len(w.items)+len(started) >= maxWorkRows {
			w.fail(errWorkSize)
		}
		if w.err != nil {
			break
		}
		if l == nil {
			l = &lookup{done: make(chan struct{})}
			w.byGivenKey[ref.ID] = l
			started = append(started, l)
			changes = append(changes, row.Change{Ref: ref, Op: row.Read})
		}
		all = append(all, l)
	}
	if len(started) > 0 && w.err == nil {
		w.fail(w.call.ready())
	}
	return all, started, changes, w.err
}

// itemFor returns the item of a row that has been read. Another spelling of its key may have found
// it before. The caller holds the mutex.
func (w *Work) itemFor(ch row.Change) *item {
	found := ch.Seen.IsValid()
	if known := w.byStoredKey[ch.ID]; known != nil && found {
		return known
	}
	w.previous.noteOn(&ch)
	ch.Proposed = ch.Table.Clone(ch.Seen)
	it := w.add(ch, ch.Proposed)
	if it != nil && found {
		w.byStoredKey[ch.ID] = it
		w.byPointer[ch.Proposed.Addr().Interface()] = it
	}
	return it
}
