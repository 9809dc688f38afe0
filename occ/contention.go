package occ

import (
	"cmp"
	"context"
	"reflect"

	"github.com/occkit/occkit/occ/internal/contention"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
)

// This file counts a call's conflicts and waits, for DB.HotRows.

// maxCountedConflicts limits the rows that one attempt of a large work counts as hot.
const maxCountedConflicts = 16

// ActorID implements turns.Caller.
func (c *call) ActorID() string { return c.actor.ID }

// noteContention counts the waits that came before an attempt, and its conflict if it has ended in one.
func (c *call) noteContention(ctx context.Context, err error) {
	for _, r := range c.turns.TakeWaits() {
		c.db.contention.NoteWait(c.eventOn(ctx, r))
	}
	if err == nil {
		return
	}
	cf := c.conflictIn(err)
	if cf == nil {
		return
	}

	cf.unexplained = map[row.ID]func(reflect.Value){}
	for _, lost := range cf.rows[:min(len(cf.rows), maxCountedConflicts)] {
		owner := c.session.Owning(lost.Table, cmp.Or(lost.Seen, lost.Current)).Scope
		// The caller's transaction may have chosen a schema, whose rows must not be reported in the pool's.
		mayBeInOtherSchema := c.session.Joined && lost.Table.Catalog.NameInOtherSchemas && owner == ""
		if mayBeInOtherSchema {
			continue
		}
		event := c.eventOn(ctx, queue.Row{ID: lost.ID, Owner: owner})
		c.db.contention.NoteConflict(event)
		cf.unexplained[lost.ID] = func(current reflect.Value) { c.db.contention.NoteCause(event.Origin, &lost.Change, current) }
		cf.explain(lost.ID, lost.Current)
	}
}

func (c *call) eventOn(ctx context.Context, r queue.Row) contention.Event {
	couldShareCommits := c.op == OpUpdate && !c.noTurn && !r.Table.SharesCommits
	return contention.Event{
		Origin:    queue.Origin{Row: r, Context: ctx, Session: c.session.Pooled()},
		Actor:     c.actor.ID,
		Shareable: couldShareCommits && c.turns.DecidesQuickly(),
	}
}

// explain counts the columns behind a row's conflict, the first time that its new state is known.
func (cf *conflict) explain(id row.ID, current reflect.Value) {
	noteCause := cf.unexplained[id]
	if noteCause != nil && current.IsValid() {
		delete(cf.unexplained, id)
		noteCause(current)
	}
}
