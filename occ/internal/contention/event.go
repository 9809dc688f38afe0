package contention

import (
	"reflect"

	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/validity"
)

// An Event is a conflict or a wait, of one call on one row.
type Event struct {
	queue.Origin
	Actor string
	// Shareable says that the call is a quick update, and that its table does not share commits.
	Shareable bool
}

// NoteConflict counts an attempt that has been lost.
func (r *Reporter) NoteConflict(e Event) {
	r.count(e.Origin, func(c *Counts) {
		c.Conflicts++
		e.addTo(c)
	})
}

// NoteWait counts a call that has found others ahead of it.
func (r *Reporter) NoteWait(e Event) {
	r.count(e.Origin, func(c *Counts) {
		c.Waits++
		e.addTo(c)
	})
}

func (e Event) addTo(c *Counts) {
	c.countActor(e.Actor)
	if e.Shareable {
		c.Shareable++
	}
}

// NoteCause counts the columns of a conflict. That is apart from NoteConflict, since a call often
// learns what has changed only from its next read. Lost is the change that could not be made.
func (r *Reporter) NoteCause(o queue.Origin, lost *row.Change, current reflect.Value) {
	t := lost.Table
	changed := t.Diff(lost.Seen, current)
	if len(changed) == 0 { // as after a touch
		return
	}
	overlaps := lost.Op == row.Delete || validity.WritesCollide(lost, current)
	// No setting spares a decision from a change to what it has said that it depends on.
	isSparable := lost.Depends == nil
	r.count(o, func(c *Counts) {
		for _, name := range t.Names(changed) {
			c.Changed[name]++
		}
		for _, name := range t.Names(lost.Columns) {
			c.Written[name]++
		}
		if isSparable && !overlaps {
			c.Disjoint++
		} else {
			c.Overlapping++
		}
	})
}

// count changes the counts of a row, and sees to it that they are reported.
func (r *Reporter) count(o queue.Origin, change func(*Counts)) {
	r.mu.Lock()
	r.endPeriodIfOver()
	if r.tally == nil {
		r.tally = newTally()
	}
	change(r.tally.track(o))
	r.mu.Unlock()
	r.wake()
}
